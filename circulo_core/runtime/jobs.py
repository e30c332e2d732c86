"""Background work, as steps that are repeated until the process stops."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from circulo_core.errors import ApiError, UsageError
from circulo_core.runtime.pacing import Pacer
from circulo_core.runtime.wakeups import Wakeup

logger = logging.getLogger(__name__)


# A job is stuck once it has tried for this long without finishing a step.
STUCK_SECONDS = 20


@dataclass
class Job:
    name: str
    # Returns whether more work is waiting.
    step: Callable[[], Awaitable[bool]]
    interval: float
    wakeup: Wakeup | None = None
    # Seconds after a step during which wake-ups wait, so that under load steps take larger batches.
    rest: float = 0
    _trying_since: float | None = field(default=None, init=False)

    @property
    def stalled_seconds(self) -> float:
        return 0 if self._trying_since is None else monotonic() - self._trying_since

    @property
    def is_stuck(self) -> bool:
        return self.stalled_seconds > STUCK_SECONDS

    async def run(self) -> None:
        woken = asyncio.Event()
        if self.wakeup:
            self.wakeup.listen(woken)
        failing = False
        while True:
            woken.clear()
            self._trying_since, pacer = self._trying_since or monotonic(), Pacer()
            try:
                more = await self.step()
                self._trying_since = None
                if failing:
                    logger.info("%s is working again", self.name)
                failing = False
            except Exception as error:
                # Logged once for each outage, with a traceback only for an unexpected error.
                if not failing and isinstance(error, ApiError | UsageError):
                    logger.warning("%s is held up: %s", self.name, error)
                elif not failing:
                    logger.exception("%s is held up", self.name)
                more, failing = False, True
            if more:
                await pacer.rest()
                await asyncio.sleep(0)
            elif failing:
                await asyncio.sleep(min(self.interval, 1))
            else:
                await asyncio.sleep(self.rest)
                with suppress(TimeoutError):
                    async with asyncio.timeout(self.interval - self.rest):
                        await woken.wait()
