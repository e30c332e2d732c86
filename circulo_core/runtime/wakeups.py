"""Hints to jobs that there is work. Jobs also poll, so a lost wake-up only causes a delay."""

import asyncio


class Wakeup:
    def __init__(self) -> None:
        self._listeners: list[asyncio.Event] = []
        # Whether other processes have yet to be told.
        self.is_unsent = False

    def listen(self, event: asyncio.Event) -> None:
        self._listeners.append(event)

    def notify(self, from_elsewhere: bool = False) -> None:
        self.is_unsent |= not from_elsewhere
        for listener in self._listeners:
            listener.set()
