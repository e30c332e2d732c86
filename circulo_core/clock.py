"""Time is injected, so that tests can move it."""

from collections.abc import Callable

# Seconds since 1970, like `time.time`.
Clock = Callable[[], float]

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
