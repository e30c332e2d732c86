from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

# The key, and the dictionary's own records.
_ENTRY_BYTES = 200


class FifoCache(Generic[K, V]):
    """A dictionary bounded in bytes. A page makes hundreds of lookups, so `get` runs no Python.

    Noting which entries were used, as an LRU cache does, costs more than loading some twice.
    """

    def __init__(self, size_of: Callable[[V], int], max_bytes: int) -> None:
        self._values = OrderedDict[K, V]()
        self._size_of = size_of
        self._max_bytes = self._room = max_bytes
        self.get = self._values.get

    def __contains__(self, key: K) -> bool:
        return key in self._values

    def put(self, key: K, value: V) -> None:
        self.drop(key)
        if (size := _ENTRY_BYTES + self._size_of(value)) <= self._max_bytes:
            self._values[key] = value
            self._room -= size
        while self._room < 0:
            self.drop(next(iter(self._values)))

    def drop(self, key: K) -> None:
        if key in self._values:
            self._room += _ENTRY_BYTES + self._size_of(self._values.pop(key))

    def clear(self) -> None:
        self._values.clear()
        self._room = self._max_bytes
