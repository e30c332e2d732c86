"""A network's history in a temporary SQLite file, so that memory doesn't grow with it.

Every question names a moment, and its answer holds only what happened strictly before it.
"""

import json
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from time import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from circulo.graph.v1.community_pb2 import MEMBERSHIP_STATE_ACTIVE
from circulo.graph.v1.follow_pb2 import FOLLOW_STATE_ACTIVE
from circulo_core.domain.content_features import taught_features
from circulo_core.domain.engagement import (
    DEFAULT_KIND,
    LATEST_COMMENTS,
    LATEST_REACTIONS,
    Counts,
    activity_of,
)
from circulo_core.domain.post_summary import summary_of
from circulo_core.domain.sources import community_source, item_ref, post_source, user_source
from circulo_core.runtime.clock import is_too_far_ahead
from feed_svc.caches.activity import Activity
from feed_svc.caches.columns import COUNTS, NO_CODES, SUMMARY
from feed_svc.ranking.features import feature_matrix
from feed_svc.ranking.placement import placements
from feed_svc.ranking.selection import MOST_CANDIDATES

# The time of a follow, membership, block or mute whose row gives none.
_ALWAYS = -(2**62)
_TIMED = ("posts", "comments", "reactions")
_PACKED_COUNTS = struct.Struct(f"<{COUNTS}I")
_NO_COUNTS = bytes(_PACKED_COUNTS.size)

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -100000;
    CREATE TABLE given_posts (ref TEXT UNIQUE, micros INT, source, author, summary, taught);
    CREATE TABLE given_comments (ref TEXT UNIQUE, post_ref TEXT, user TEXT, micros INT);
    CREATE TABLE given_reactions (user TEXT, ref TEXT, micros INT, kind TEXT, UNIQUE (user, ref));
    CREATE TABLE subscriptions (user TEXT, source TEXT, micros INT, UNIQUE (user, source, micros));
    CREATE TABLE hidden (user TEXT, author TEXT, micros INT, UNIQUE (user, author, micros));
    -- Each post's counts after each moment at which they changed.
    CREATE TABLE counts (post INT, micros INT, packed, PRIMARY KEY (post, micros)) WITHOUT ROWID;
"""
_DERIVED = """
    -- Posts are numbered in the order of a chronological feed.
    CREATE TABLE posts (
        number INTEGER PRIMARY KEY, ref TEXT, micros INT, source TEXT, author TEXT, summary, taught
    );
    INSERT INTO posts SELECT NULL, * FROM given_posts ORDER BY micros, rowid;
    DROP TABLE given_posts;
    CREATE INDEX posts_by_ref ON posts (ref);
    CREATE INDEX posts_by_time ON posts (micros);
    CREATE INDEX posts_by_source ON posts (source, number, author);

    -- A comment has no kind, a reaction to a comment has no post, and an act on one's own content
    -- teaches nothing.
    CREATE TABLE acts AS
        SELECT user, c.micros, '' AS kind, p.ref, number AS post,
               iif(user = author, x'', taught) AS taught
        FROM given_comments c JOIN posts p ON p.ref = post_ref
        UNION ALL
        SELECT user, r.micros, kind, ref, number, iif(user = author, x'', taught)
        FROM given_reactions r JOIN posts USING (ref)
        UNION ALL
        SELECT r.user, r.micros, kind, ref, NULL, taught_features(r.user, c.user)
        FROM given_reactions r JOIN given_comments c USING (ref);
    CREATE INDEX acts_by_user ON acts (user, kind = '', micros);
"""
_ACTS_BY_POST = """
    SELECT post, micros, kind, taught <> x''
        AND row_number() OVER (PARTITION BY post, user, kind = '' ORDER BY micros) = 1
    FROM acts WHERE post ORDER BY post, micros"""
_FIRST_ACTS = """
    SELECT micros, user, post FROM (
        SELECT min(micros) AS micros, user, post, kind FROM acts
        WHERE post AND taught <> x'' GROUP BY user, post)
    WHERE kind NOT IN (SELECT value FROM json_each(?)) ORDER BY shuffled(user, post) LIMIT ?"""
_HOME_FEED = """
    SELECT number FROM posts
    WHERE source IN (
            SELECT source FROM subscriptions WHERE user = :user AND micros < :now
            UNION ALL SELECT :own_source)
        AND number <= (
            SELECT number FROM posts WHERE micros < :now ORDER BY micros DESC, number DESC)
        AND author NOT IN (SELECT author FROM hidden WHERE user = :user AND micros < :now)
    ORDER BY number DESC LIMIT :limit"""
_POSTS = """
    SELECT ref, summary, coalesce(
        (SELECT packed FROM counts WHERE post = number AND micros < :now ORDER BY micros DESC),
        :none)
    FROM posts WHERE number IN (SELECT value FROM json_each(:numbers)) ORDER BY number DESC"""
_LATEST_ACTS = """
    SELECT micros, taught, ref, kind FROM acts
    WHERE user = ? AND (kind = '') = ? AND micros < ? ORDER BY micros DESC LIMIT ?"""
_ACTED = """
    SELECT DISTINCT ref FROM acts
    WHERE user = ? AND (kind = '') IN (0, 1) AND micros >= ? AND micros < ?"""


class FirstAct(NamedTuple):
    """A user's first reaction to, or comment on, someone else's post."""

    micros: int
    user_id: str
    post: int


class Moment(NamedTuple):
    """The candidates of one ranked walk, newest first."""

    refs: tuple[str, ...]
    features: NDArray[np.float32]
    placements: NDArray[np.int8]


class History:
    def __init__(self, rows: Iterable[tuple[str, Any]], negative_kinds: Collection[str]) -> None:
        """`rows` are rows as they are imported and exported, each with its kind, in any order."""
        self._negative_kinds = negative_kinds
        # An empty name makes a file in the temporary folder, which goes when it is closed.
        self._database = database = sqlite3.connect("")
        database.create_function("taught_features", 2, taught_features)
        database.create_function("shuffled", 2, _shuffled)
        database.executescript(_TABLES)
        # The rows that were read by kind, and `untimed`: those with no time or a future one.
        self.counts = Counter[str]()
        for kind, row in rows:
            for table, values in self._rows_for(kind, row):
                marks = ", ".join("?" * len(values))
                database.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", values)
        database.executescript(_DERIVED)
        database.executemany("REPLACE INTO counts VALUES (?, ?, ?)", self._running_counts())

    def close(self) -> None:
        self._database.close()

    def first_acts(self, limit: int) -> Iterator[FirstAct]:
        """A random sample that is the same on every run. A negative reaction is no such act."""
        negative = json.dumps([*self._negative_kinds])
        return map(FirstAct._make, self._database.execute(_FIRST_ACTS, (negative, limit)))

    def home_feed(self, user_id: str, micros: int) -> list[int]:
        """The numbers of the newest posts of a home feed, as many as a walk ranks."""
        values = {"user": user_id, "own_source": user_source(user_id), "now": micros}
        rows = self._database.execute(_HOME_FEED, values | {"limit": MOST_CANDIDATES})
        return [number for (number,) in rows]

    def moment(self, user_id: str, micros: int, home_feed: list[int]) -> Moment:
        """Hands what the feed service would have known to the code that it ranks with."""
        query, now = self._database.execute, micros / 1e6
        values = {"now": micros, "numbers": json.dumps(home_feed), "none": _NO_COUNTS}
        refs, packed_summaries, packed_counts = zip(*query(_POSTS, values), strict=True)
        summaries = np.frombuffer(b"".join(packed_summaries), SUMMARY)
        counts = np.frombuffer(b"".join(packed_counts), "<u4").reshape(-1, COUNTS)
        reactions = query(_LATEST_ACTS, (user_id, False, micros, LATEST_REACTIONS)).fetchall()
        comments = query(_LATEST_ACTS, (user_id, True, micros, LATEST_COMMENTS)).fetchall()
        activity = Activity(activity_of(reactions, comments, self._negative_kinds), now)
        if (oldest := float(summaries["create_seconds"][-1])) < activity.acted_from:
            acted = query(_ACTED, (user_id, int(oldest * 1e6), micros))
            activity.note_acted([ref for (ref,) in acted], oldest)
        return Moment(
            refs,
            feature_matrix(summaries, counts, activity.affinities(now), now),
            placements(summaries, user_id, activity.acted(), NO_CODES, now),
        )

    def _rows_for(self, kind: str, row: Any) -> Iterator[tuple[str, tuple[Any, ...]]]:
        """What has been deleted, removed or ended is left out, since no row says when it was."""
        if kind == "communities":
            if row.owner_id:
                source = community_source(row.community.community_id)
                yield "subscriptions", (row.owner_id, source, _ALWAYS)
            return
        if row.standing:
            return
        self.counts[kind] += 1
        micros = row.create_time.ToMicroseconds() if row.HasField("create_time") else _ALWAYS
        if kind in _TIMED and (micros == _ALWAYS or is_too_far_ahead(row.create_time, time())):
            self.counts["untimed"] += 1
        elif kind == "posts":
            ref, source = item_ref(row.post_id, ""), post_source(row.author_id, row.community_id)
            taught = taught_features("", row.author_id, row)
            yield "given_posts", (ref, micros, source, row.author_id, summary_of(row), taught)
        elif kind == "comments":
            refs = item_ref(row.post_id, row.comment_id), item_ref(row.post_id, "")
            yield "given_comments", (*refs, row.author_id, micros)
        elif kind == "reactions":
            ref = item_ref(row.post_id, row.comment_id)
            yield "given_reactions", (row.user_id, ref, micros, row.kind or DEFAULT_KIND)
        elif kind == "follows" and row.state in (0, FOLLOW_STATE_ACTIVE):
            yield "subscriptions", (row.follower_id, user_source(row.followee_id), micros)
        elif kind == "members" and row.state in (0, MEMBERSHIP_STATE_ACTIVE):
            yield "subscriptions", (row.user_id, community_source(row.community_id), micros)
        elif kind in ("mutes", "blocks"):
            yield "hidden", (row.actor_id, row.user_id, micros)
            if kind == "blocks":
                yield "hidden", (row.user_id, row.actor_id, micros)

    def _running_counts(self) -> Iterator[tuple[int, int, bytes]]:
        for post, acts in groupby(self._database.execute(_ACTS_BY_POST), itemgetter(0)):
            total = Counts()
            for _, micros, kind, is_new_participant in acts:
                is_negative = kind in self._negative_kinds
                total = total.plus(Counts.of_act(not kind, is_negative, is_new_participant, micros))
                yield post, micros, _PACKED_COUNTS.pack(*total)


def _shuffled(user_id: str, post: int) -> bytes:
    return blake2b(f"{user_id} {post}".encode(), digest_size=8).digest()
