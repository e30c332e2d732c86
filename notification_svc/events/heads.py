"""Polls the ends of the logs for all of a process's event streams, and wakes them."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from circulo_core.clients.logs import LogClient
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.events.watchers import Watch, Watchers
from circulo_core.runtime.clock import HOUR
from circulo_core.runtime.jobs import Job
from circulo_core.runtime.wakeups import Wakeup

# Polling reaches other processes without Redis. It runs only while a stream is open.
_POLL_SECONDS = 0.03

# A log's last position, and the id of the entry there.
Head = tuple[int, int]


async def read_head(log: LogClient, known: Head = (ABOVE_ALL, 0)) -> Head:
    response = await log.read(*known, limit=1)
    return response.head, response.head_id


class Heads:
    def __init__(self, logs: Sequence[LogClient]) -> None:
        self.watchers = Watchers()
        # By the log's name. A log that hasn't been polled yet is missing.
        self.latest: dict[str, Head] = {}
        self._opened = Wakeup()
        # Each log has a job of its own, so that a service that is down delays only its own events.
        self.jobs = [
            Job(f"live {log.name} events", partial(self._poll, log), HOUR, self._opened)
            for log in logs
        ]

    @contextmanager
    def watching(self) -> Iterator[Watch]:
        with self.watchers.watching("") as watch:
            self._opened.notify()
            yield watch

    async def _poll(self, log: LogClient) -> bool:
        if not self.watchers:
            return False
        known = self.latest.get(log.name)
        if (head := await (read_head(log, known) if known else read_head(log))) != known:
            self.latest[log.name] = head
            self.watchers.wake_all()
        await asyncio.sleep(_POLL_SECONDS)
        return True
