"""Makes imports and exports give way to ordinary calls, and lets them run flat out otherwise."""

import asyncio
from time import monotonic, thread_time

_BUSY_SECONDS = 0.015
# Long enough for gRPC to hand over the calls that have arrived.
_LOOK_SECONDS = 0.001
_LONGEST_REST = 0.05
_RECENT_SECONDS = 1.0


class _Calls:
    count = 0
    _last_end = -_RECENT_SECONDS

    def __enter__(self) -> None:
        self.count += 1

    def __exit__(self, *_: object) -> None:
        self.count -= 1
        self._last_end = monotonic()

    def are_recent(self) -> bool:
        return bool(self.count) or monotonic() - self._last_end < _RECENT_SECONDS


# The server holds this during each public call that isn't an import.
ordinary_calls = _Calls()


class BulkPacer:
    """Bulk work calls `rest` after each piece. On a busy server it then gets half of the time."""

    def __init__(self) -> None:
        self._rested_at = thread_time()

    async def rest(self) -> None:
        if (busy := thread_time() - self._rested_at) < _BUSY_SECONDS:
            return
        end = monotonic() + min(busy, _LONGEST_REST)
        await asyncio.sleep(_LOOK_SECONDS)
        while ordinary_calls.count and monotonic() < end:  # noqa: ASYNC110
            await asyncio.sleep(_LOOK_SECONDS)
        self._rested_at = thread_time()
