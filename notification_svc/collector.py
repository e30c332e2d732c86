"""Copies the notification events in one service's log into inboxes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from circulo_core.clients.logs import LogClient
from circulo_core.events.consumer import LogConsumer
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database, Work
from notification_svc import store, tables


class Collector:
    def __init__(self, source: LogClient, database: Database, clock: Clock, wakeup: Wakeup) -> None:
        self._clock = clock
        self._wakeup = wakeup
        self._has_news = False
        self._consumer = LogConsumer[Any](
            source,
            database,
            tables.offsets,
            self._digest,
            weigh=lambda e: len(e.notices) or 1,
            keep_for="notification",
        )

    async def step(self) -> bool:
        self._has_news = False
        has_more = await self._consumer.step()
        if self._has_news:
            self._wakeup.notify()
        return has_more

    async def _digest(self, events: Sequence[Any]) -> Work:
        to_add = [each for event in events for each in event.notices]
        self._has_news = bool(to_add)
        return partial(store.add, now=self._clock(), events=to_add) if to_add else lambda _: None
