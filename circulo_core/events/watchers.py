"""Wakes the streams that a change concerns. A waiting stream holds only a flag, never a queue."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Set
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from weakref import WeakValueDictionary

# Streams that build a message at once: enough to share queries, too few to stall the event loop.
STREAMS_AT_ONCE = 16
# The server sets this for each stream, so that messages aren't built faster than they are read.
client_keeping_up = ContextVar[Callable[[], AbstractAsyncContextManager[None]]](
    "client_keeping_up", default=nullcontext
)


class Watchers:
    def __init__(self) -> None:
        self._by_topic: dict[str, set[Watch]] = {}
        self._turns = asyncio.Semaphore(STREAMS_AT_ONCE)
        self._user_locks = WeakValueDictionary[str, asyncio.Lock]()

    def __bool__(self) -> bool:
        return bool(self._by_topic)

    @contextmanager
    def watching(self, *topics: str) -> Iterator["Watch"]:
        watch = Watch(self._by_topic)
        try:
            watch.follow(frozenset(topics))
            yield watch
        finally:
            watch.follow(frozenset())

    @asynccontextmanager
    async def turn(self, user_id: str = "") -> AsyncIterator[None]:
        """Holds a slot while a stream builds a message. One user's streams get one at a time."""
        own = self._user_locks.setdefault(user_id, asyncio.Lock()) if user_id else nullcontext()
        async with own:
            async with client_keeping_up.get()():
                await self._turns.acquire()
            try:
                yield
            finally:
                self._turns.release()

    def wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for watch in self._by_topic.get(topic, ()):
                watch.woken.set()

    def wake_all(self) -> None:
        self.wake(self._by_topic)


class Watch:
    def __init__(self, by_topic: dict[str, set["Watch"]]) -> None:
        self.woken = asyncio.Event()
        self._by_topic = by_topic
        self._topics: Set[str] = frozenset()

    def follow(self, topics: Set[str]) -> bool:
        """Replaces the topics. Returns whether any is new, and so may have changed unnoticed."""
        added = topics - self._topics
        for topic in added:
            self._by_topic.setdefault(topic, set()).add(self)
        for topic in self._topics - topics:
            self._by_topic[topic].remove(self)
            if not self._by_topic[topic]:
                del self._by_topic[topic]
        self._topics = topics
        return bool(added)

    async def wait(self) -> None:
        await self.woken.wait()
        self.woken.clear()
