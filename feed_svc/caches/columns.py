"""Posts' summaries and counts as NumPy columns: the newest posts, and some older ones in use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from circulo_core.domain.engagement import Counts
from circulo_core.domain.keys import ABOVE_ALL
from circulo_core.domain.post_summary import FIELDS

SUMMARY = np.dtype(FIELDS)
Summaries = NDArray[Any]
KeyArray = NDArray[np.int64]
# A row for each post, with the fields of `Counts`.
CountRows = NDArray[np.uint32]
COUNTS = len(Counts._fields)
# Checksums that stand for posts or authors.
Codes = NDArray[np.uint32]
NO_CODES: Codes = np.zeros(0, np.uint32)
# A backdated post that would move more rows than this is left out, and fetched when it is needed.
MOST_ROWS_MOVED = 20_000
# An older post's row, with its entry in the dictionary that finds it.
OLDER_ROW_BYTES = SUMMARY.itemsize + 4 * (COUNTS + 1) + 120
# The last slot is never written: its summary has the state 0, and its counts are never current.
_NO_SLOT = -1


def is_among(codes: Codes, ascending: Codes) -> NDArray[np.bool_]:
    """Like `np.isin`, in a fifth of its time. `ascending` must not be empty."""
    found: NDArray[np.bool_] = ascending.take(ascending.searchsorted(codes), mode="clip") == codes
    return found


class PostColumns:
    """Only a cache: any post may lack a row, and a row may lack its summary or current counts.

    The newest posts have their keys in order in one array, and their rows in a ring of slots. Older
    posts are found by a dictionary, and take turns in the slots after the ring.
    """

    def __init__(self, capacity: int, older_capacity: int) -> None:
        self._capacity, self._older_capacity = max(capacity, 1), max(older_capacity, 1)
        # The spare sixteenth lets keys be appended for a while before they all move down.
        self._keys = np.zeros(self._capacity + self._capacity // 16, np.int64)
        slots = self._capacity + self._older_capacity + 1
        self._summaries = np.zeros(slots, SUMMARY)
        # The counts, and then the generation in which they were last known to be current.
        self._counts = np.zeros((slots, COUNTS + 1), np.uint32)
        self.generation = 1
        self.clear(ABOVE_ALL)

    def __len__(self) -> int:
        return self._end - self._start

    @property
    def is_full(self) -> bool:
        return len(self) == self._capacity

    def clear(self, floor: int) -> None:
        # Posts from this key up join the ring as they are created, and lower ones by `prepend`.
        self.floor = floor
        self._start = self._end = self._capacity
        self._first_slot = 0
        self._older: dict[int, int] = {}
        self._older_keys: list[int] = []
        self._older_turn = 0

    def summaries_of(self, keys: KeyArray) -> Summaries:
        """A copy, in which a summary that isn't held has the state 0."""
        return self._summaries.take(self._slots_of(keys))

    def counts_of(self, keys: KeyArray) -> tuple[CountRows, NDArray[np.intp]]:
        """Each post's last known counts, and the indexes of those not current."""
        held = self._counts.take(self._slots_of(keys), 0)
        return held[:, :COUNTS], (held[:, COUNTS] != self.generation).nonzero()[0]

    def set_summaries(self, keys: KeyArray, summaries: Summaries) -> None:
        """Updates the posts that have a row."""
        slots = self._slots_of(keys)
        self._summaries[slots[slots != _NO_SLOT]] = summaries[slots != _NO_SLOT]

    def set_counts(self, keys: KeyArray, counts: NDArray[Any]) -> None:
        """Updates the posts that have a row."""
        slots = self._slots_of(keys)
        chosen = slots != _NO_SLOT
        slots = slots[chosen]
        self._counts[slots, :COUNTS], self._counts[slots, COUNTS] = counts[chosen], self.generation

    def make_rows(self, keys: KeyArray) -> None:
        """Gives each post that has no row an empty one, in place of the oldest such row."""
        slots = []
        for key in keys[self._slots_of(keys) == _NO_SLOT].tolist():
            if (turn := self._older_turn) == len(self._older_keys):
                self._older_keys.append(0)
            if self._older.get(self._older_keys[turn]) == (slot := self._capacity + turn):
                del self._older[self._older_keys[turn]]
            self._older[key], self._older_keys[turn] = slot, key
            self._older_turn = (turn + 1) % self._older_capacity
            slots.append(slot)
        self._summaries["state"][slots], self._counts[slots] = 0, 0

    def add_new(self, keys: KeyArray, summaries: Summaries) -> None:
        """Adds posts that were just created, without counts.

        A new post can have reactions already: the interaction log is read beside the post log, and
        a post that a restore lost can be created again.
        """
        lowest = self._keys[self._end - MOST_ROWS_MOVED] if len(self) > MOST_ROWS_MOVED else 0
        chosen = (keys >= max(self.floor, lowest)) & self._search_ring(keys)[1]
        if not len(keys := keys[chosen]):
            return
        new_counts = np.zeros((len(keys), COUNTS + 1), np.uint32)
        self._drop_older(keys)
        kept = int(self._keys[self._start : self._end].searchsorted(keys.min()))
        moved = self._ring_slots(np.arange(kept, len(self)))
        keys = np.concatenate((self._keys[self._start + kept : self._end], keys))
        summaries = np.concatenate((self._summaries.take(moved), summaries[chosen]), dtype=SUMMARY)
        new_counts = np.concatenate((self._counts.take(moved, 0), new_counts))
        self._end, order = self._start + kept, keys.argsort()[-self._capacity :]
        self._append(keys.take(order), summaries.take(order), new_counts.take(order, 0))

    def prepend(self, keys: KeyArray, summaries: Summaries) -> None:
        """Adds as many of the posts below `floor` as there is room for. `keys` are ascending."""
        end = int(keys.searchsorted(self.floor))
        if (start := max(end - (self._capacity - len(self)), 0)) == end:
            return
        keys, count = keys[start:end], end - start
        self._drop_older(keys)
        self._keys[self._start - count : self._start] = keys
        self._start, self._first_slot = self._start - count, self._first_slot - count
        slots = self._ring_slots(np.arange(count))
        self._summaries[slots], self._counts[slots] = summaries[start:end], 0
        self.floor = int(keys[0])

    def _append(self, keys: KeyArray, summaries: Summaries, counts: NDArray[np.uint32]) -> None:
        count = len(keys)
        dropped = max(len(self) + count - self._capacity, 0)
        self._start, self._first_slot = self._start + dropped, self._first_slot + dropped
        if self._end + count > len(self._keys):
            # The room that `prepend` may still need stays free below the keys.
            start, end = self._capacity - count - len(self), self._capacity - count
            self._keys[start:end] = self._keys[self._start : self._end]
            self._start, self._end = start, end
        slots = self._ring_slots(np.arange(len(self), len(self) + count))
        self._summaries[slots], self._counts[slots] = summaries, counts
        self._keys[self._end : self._end + count] = keys
        self._end += count
        if self.is_full:
            self.floor = int(self._keys[self._start])

    def _slots_of(self, keys: KeyArray) -> NDArray[np.intp]:
        indexes, is_absent = self._search_ring(keys)
        slots, absent = self._ring_slots(indexes), is_absent.nonzero()[0]
        if len(absent):
            slots[absent] = [self._older.get(key, _NO_SLOT) for key in keys[absent].tolist()]
        return slots

    def _search_ring(self, keys: KeyArray) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each key's index among the ring's keys, and whether the key is absent from them."""
        held = self._keys[self._start : self._end]
        indexes = held.searchsorted(keys)
        return indexes, held.take(indexes, mode="clip") != keys if len(held) else indexes == 0

    def _ring_slots(self, indexes: NDArray[np.intp]) -> NDArray[np.intp]:
        return (indexes + self._first_slot) % self._capacity

    def _drop_older(self, keys: KeyArray) -> None:
        """A post has one row, or its other row would be stale once the ring had dropped it."""
        for key in self._older.keys() & keys.tolist():
            del self._older[key]
