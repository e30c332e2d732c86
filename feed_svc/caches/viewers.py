"""A viewer as the cache holds them: their relations, and codes for masking columns with them."""

from collections.abc import Collection
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from circulo_core.domain.content_features import author_feature
from circulo_core.domain.sources import source_id
from circulo_core.domain.visibility import ANONYMOUS, Viewer

# A short string, and its slot in a set.
NAME_BYTES = 90
# Up to this many sources are held as one text, in a tenth of the memory that their set takes.
_MOST_PACKED = 400
# With more relations of a kind than this, a mask would cost more than it saves.
_MOST_MASKED = 10_000
_marked = np.zeros(2**16, bool)


def may_be_among(codes: NDArray[Any], wanted: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """Compares the low 16 bits of source codes, so it is never wrong where it says False."""
    _marked.put(wanted, True)
    found: NDArray[np.bool_] = _marked.take(codes.astype(np.uint16, copy=False))
    _marked.put(wanted, False)
    return found


class CachedViewer(NamedTuple):
    relations: Viewer
    # The viewer's sources, one a line, if they were moved out of `relations` to save memory.
    packed_sources: str
    # The low 16 bits of each source's code, or None if there are too many.
    source_codes: NDArray[np.uint16] | None
    # The features of the authors whom the viewer has muted or has a block with, in order.
    unwanted_authors: NDArray[np.uint32] | None

    @classmethod
    def of(cls, viewer: Viewer) -> Self:
        sources, codes, unwanted = viewer.sources, None, None
        if len(sources) <= _MOST_MASKED:
            # This is `source_code`, without a call of Python for each source.
            whole = np.fromiter(map(crc32, map(str.encode, sources)), np.uint32, len(sources))
            codes = whole.astype(np.uint16)
        if 0 < len(viewer.mutes) + len(viewer.blocks) <= _MOST_MASKED:
            authors = map(source_id, viewer.mutes | viewer.blocks)
            unwanted = np.array(sorted(map(author_feature, authors)), np.uint32)
        if len(sources) > _MOST_PACKED:
            return cls(viewer, "", codes, unwanted)
        return cls(viewer.with_sources(ANONYMOUS.sources), "\n".join(sources), codes, unwanted)

    def unpacked(self) -> Viewer:
        if not self.packed_sources:
            return self.relations
        return self.relations.with_sources(frozenset(self.packed_sources.split("\n")))

    def size(self) -> int:
        viewer = self.relations
        sets = (
            *(viewer.sources, viewer.blocks, viewer.mutes),
            *(viewer.bans, viewer.moderates, viewer.invitations),
        )
        codes = 0 if self.source_codes is None else self.source_codes.nbytes
        return 600 + codes + sum(map(_bytes_of, filter(None, sets))) + len(self.packed_sources)


NOBODY = CachedViewer(ANONYMOUS, "", None, None)


def _bytes_of(names: Collection[str]) -> int:
    return 200 + NAME_BYTES * len(names) + sum(map(len, names))
