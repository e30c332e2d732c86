"""Keeps the ranked order, but gives a source over half a page only when no other has posts left."""

from typing import Any

from numpy.typing import NDArray

from feed_svc.caches.columns import KeyArray


def spread(best_first: KeyArray, sources: NDArray[Any], size: int, behind: int) -> KeyArray:
    """Reorders the keys for the next page alone, because most walks never reach a later one.

    The last `behind` keys never overtake the others.
    """
    quota = (size + 1) // 2
    # With this many sources on the page, none can be over its quota.
    if len(set(sources[:size].tolist())) > size - quota:
        return best_first
    if (ahead := len(sources) - behind) >= size:
        sources, ahead = sources[:ahead], 0
    taken: dict[int, int] = {}
    page: list[int] = []
    surplus: list[int] = []
    for index, source in enumerate(sources.tolist()):
        count = taken[source] = taken.get(source, 0) + 1
        (page if count <= quota or index < ahead else surplus).append(index)
        if len(page) == size:
            break
    if not surplus:
        return best_first
    room, reordered = size - len(page), best_first.copy()
    order = sorted(page + surplus[:room]) + surplus[room:]
    reordered[: len(order)] = best_first.take(order)
    return reordered
