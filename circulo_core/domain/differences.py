from bisect import bisect_left
from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)


class Differences(NamedTuple, Generic[T]):
    missing: list[T]
    extra: list[T]
    out_of_order: list[T]


def differences(expected: Sequence[T], served: Sequence[T]) -> Differences[T]:
    index_of, served_items = {item: index for index, item in enumerate(expected)}, set(served)
    common = [item for item in served if item in index_of]
    in_order = _longest_rising([index_of[item] for item in common])
    return Differences(
        [item for item in expected if item not in served_items],
        [item for item in served if item not in index_of],
        [item for index, item in enumerate(common) if index not in in_order],
    )


def _longest_rising(values: Sequence[int]) -> set[int]:
    """The indexes of a longest rising subsequence. difflib would take quadratic time."""
    # The index that ends the best subsequence of each length, and the index before each index.
    ends: list[int] = []
    before: list[int] = []
    for index, value in enumerate(values):
        length = bisect_left(ends, value, key=values.__getitem__)
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    indexes, index = set(), ends[-1] if ends else -1
    while index >= 0:
        indexes.add(index)
        index = before[index]
    return indexes
