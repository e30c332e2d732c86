"""Chooses the posts to rank, from their summaries alone. No post is loaded or admitted here."""

from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from circulo_core.api.limits import RANK_CANDIDATES
from circulo_core.domain.keys import ABOVE_ALL, BELOW_ALL, first_key
from circulo_core.domain.post_summary import AUTHOR_COLUMN, SHOWN, source_code
from circulo_core.runtime import metrics
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.pacing import Pacer
from feed_svc.caches.columns import SUMMARY, KeyArray, Summaries, is_among
from feed_svc.caches.recent_posts import RecentPosts
from feed_svc.caches.viewers import may_be_among
from feed_svc.candidates.scan import FeedKeys, Scan
from feed_svc.keys import Keys, Span
from feed_svc.metrics import DropReason
from feed_svc.query import EVERYTHING, FeedQuery
from feed_svc.reader import Reader

MOST_CANDIDATES = RANK_CANDIDATES
# A source's newest posts up to this number go before any other source's surplus.
SOURCE_QUOTA = 20
# With this share of the candidates, replacing those that masks dropped isn't worth another round.
_ENOUGH = 0.9
# How much further back to look for quiet sources' posts when busy sources fill the candidates.
_REACH = first_key(7 * DAY * 1000)
_SOURCES_AT_ONCE = 10_000


class Candidates(NamedTuple):
    """Posts that probably belong in a feed, newest first."""

    keys: KeyArray
    summaries: Summaries

    def only(self, chosen: NDArray[np.intp]) -> "Candidates":
        return Candidates(self.keys.take(chosen), self.summaries.take(chosen))

    def followed_by(self, more: "Candidates") -> "Candidates":
        if not len(self.keys):
            return more
        summaries = np.concatenate((self.summaries, more.summaries), dtype=SUMMARY)
        return Candidates(np.concatenate((self.keys, more.keys)), summaries)


_NONE = Candidates(np.zeros(0, np.int64), np.zeros(0, SUMMARY))


class Selection(NamedTuple):
    candidates: Candidates
    # If the candidates include every post of the feed from some key up, that key. Otherwise 0.
    complete_from: int


@dataclass(frozen=True)
class Selector:
    feed_keys: FeedKeys
    recent_posts: RecentPosts

    async def select(self, reader: Reader, query: FeedQuery) -> Selection:
        rounds, newest = Scan(self.feed_keys, reader, query, ABOVE_ALL, MOST_CANDIDATES), _NONE
        while len(newest.keys) < _ENOUGH * MOST_CANDIDATES and (keys := await rounds.next_keys()):
            newest = newest.followed_by(await self._masked(reader, query, keys))
        # Authors are compared by checksum, so their mask may have dropped a post that belongs.
        is_complete = reader.cached.unwanted_authors is None
        if len(newest.keys) > MOST_CANDIDATES:
            newest = newest.only(np.arange(MOST_CANDIDATES))
            reached, is_complete = int(newest.keys[-1]), False
        else:
            reached = rounds.reached
        if reached and _is_drowned(newest.summaries["source"]):
            return Selection(await self._with_quiet_sources(reader, query, newest, reached), 0)
        return Selection(newest, (reached or BELOW_ALL) if is_complete else 0)

    async def _masked(self, reader: Reader, query: FeedQuery, keys: Keys) -> Candidates:
        array, viewer = np.frombuffer(keys, np.int64), reader.cached
        summaries = await self.recent_posts.summaries(array, reader.refs)
        masks = {DropReason.HIDDEN: summaries["state"] == SHOWN}
        if viewer.source_codes is not None:
            masks[DropReason.OTHER_SOURCE] = may_be_among(summaries["source"], viewer.source_codes)
        if (unwanted := viewer.unwanted_authors) is not None:
            authors = summaries["features"][:, AUTHOR_COLUMN]
            masks[DropReason.MUTED] = ~is_among(authors, unwanted)
        if query.filter is not EVERYTHING:
            masks[DropReason.FILTER] = query.filter.may_keep(summaries)
        found, kept = Candidates(array, summaries), reduce(and_, masks.values()).nonzero()[0]
        if len(kept) == len(keys):
            return found
        if metrics.is_on:
            first_failed = np.array([*masks.values()]).argmin(axis=0)
            for index, count in Counter(np.delete(first_failed, kept).tolist()).items():
                reader.notes.note([*masks][index], count)
        return found.only(kept)

    async def _with_quiet_sources(
        self, reader: Reader, query: FeedQuery, newest: Candidates, reached: int
    ) -> Candidates:
        """Puts older posts of quiet sources in the place of loud sources' surplus."""
        sources = newest.summaries["source"]
        order = sources.argsort(kind="stable")
        surplus = np.sort(order[SOURCE_QUOTA:][_is_surplus(sources.take(order))])
        loud = set(sources.take(surplus).tolist())
        quiet, pacer = list[str](), Pacer()
        for some in chunks(reader.viewer.sources, _SOURCES_AT_ONCE):
            quiet += [source for source in some if source_code(source) not in loud]
            await pacer.rest()
        span = Span(reached - _REACH, reached, MOST_CANDIDATES - len(sources) + len(surplus))
        if not (keys := await self.feed_keys.timelines.pull(quiet, span, SOURCE_QUOTA)):
            return newest
        older = await self._masked(reader, query, keys)
        replaced = surplus[span.limit - len(older.keys) :]
        return newest.only(np.delete(np.arange(len(sources)), replaced)).followed_by(older)


def _is_drowned(sources: NDArray[np.uint32]) -> bool:
    """Whether over half of the places would be free if each source kept only its quota."""
    surplus = int(np.count_nonzero(_is_surplus(np.sort(sources))))
    return surplus > 0 and len(sources) - surplus < MOST_CANDIDATES // 2


def _is_surplus(ascending: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """For each post but the first `SOURCE_QUOTA`, whether that many of its source precede it."""
    is_surplus: NDArray[np.bool_] = ascending[SOURCE_QUOTA:] == ascending[:-SOURCE_QUOTA]
    return is_surplus
