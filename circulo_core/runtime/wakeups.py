"""Hints that there is work. Losing one costs time, never an answer."""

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
