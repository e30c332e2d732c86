from circulo_core.runtime.clock import DAY, Clock
from circulo_core.runtime.pacing import StepSize
from circulo_core.storage.database import Database
from notification_svc import store

STEP_ACTS = 500
_LARGEST_TRUSTED_LEAP = 2 * DAY


class Retention:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._size = StepSize(STEP_ACTS)
        self._last_time = clock()

    async def step(self) -> bool:
        last_time, now = self._last_time, self._clock()
        self._last_time = now
        # Deleting can't be undone, so a clock that has leapt is believed only at the next step.
        if now > last_time + _LARGEST_TRUSTED_LEAP:
            return False
        with self._size.step() as limit:
            return await self._database.write(store.trim, now, limit) == limit
