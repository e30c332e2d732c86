"""The peer's statements. `$1` is always the viewer or the actor."""

import json

from ranking_svc.scoring import DEFAULT_MODEL_FILE

_SOURCES = "ARRAY (SELECT source_id FROM subscriptions WHERE user_id = $1)"
_HIDDEN = "ARRAY (SELECT other_id FROM hidden WHERE user_id = $1)"
_BLOCKED = "ARRAY (SELECT other_id FROM hidden WHERE user_id = $1 AND is_block)"
_INSIDE = "EXISTS (SELECT FROM subscriptions WHERE user_id = $1 AND source_id = {})"
_POSTS = "posts p JOIN sources a ON a.id = p.author_id JOIN sources s ON s.id = p.source_id"
_EXISTS = "NOT (p.is_removed OR a.is_gone OR s.is_gone)"
_IS_OPEN = f"(p.is_public AND NOT s.is_restricted OR {_INSIDE.format('s.id')})"


def _shown(source: str) -> str:
    """A user's outline is the same as their whole here, since none has `custom`."""
    is_open = f"NOT {source}.is_restricted OR {_INSIDE.format(source + '.id')}"
    return f"CASE WHEN {is_open} THEN {source}.whole ELSE {source}.outline END"


def _items(condition: str) -> str:
    return f"""
        SELECT p.id, p.body, {_shown("a")}, CASE WHEN s.id <> a.id THEN {_shown("s")} END,
               p.reactions, p.comments,
               (SELECT kind FROM reactions WHERE user_id = $1 AND post_id = p.id)
        FROM {_POSTS} WHERE {_EXISTS} AND {_IS_OPEN} AND {condition}
        ORDER BY p.id DESC LIMIT 21"""


def _within(limit: int) -> str:
    """The newest ids below `$2` and no more than `$3` below it."""
    return f"""ARRAY (
        SELECT id FROM posts WHERE source_id = ANY ({_SOURCES}) AND id < $2
          AND id >= (SELECT least(max(id), $2) - $3 FROM posts)
        ORDER BY id + 0 DESC LIMIT {limit})"""


_WANTED = f"p.author_id <> ALL ({_HIDDEN})"

# Only the sources that posted last can be on a first page. Three spare ones allow for hidden posts.
FIRST_PAGE = _items(f"""{_WANTED} AND p.id = ANY (ARRAY (
    WITH top AS MATERIALIZED (
        SELECT source_id, last_id FROM heads WHERE source_id = ANY ({_SOURCES})
        ORDER BY last_id DESC LIMIT 24),
    bound AS (SELECT CASE WHEN count(*) = 24 THEN min(last_id) ELSE 0 END AS lowest FROM top)
    SELECT newest.id FROM top CROSS JOIN LATERAL (
        SELECT id FROM posts WHERE source_id = top.source_id AND id >= (SELECT lowest FROM bound)
        ORDER BY id DESC LIMIT 24) newest
    ORDER BY newest.id DESC LIMIT 24))""")
LATER_PAGE = _items(f"{_WANTED} AND p.id = ANY ({_within(60)})")
BY_ID = _items(f"{_WANTED} AND p.id = ANY ($2::bigint[])")
COMMUNITY = _items(f"""{_WANTED} AND p.source_id = $3 AND p.id < $2
    AND (SELECT NOT is_restricted OR {_INSIDE.format("$3")} FROM sources WHERE id = $3)""")
PROFILE = _items(f"""p.author_id = $3 AND p.id < $2 AND $3 <> ALL ({_BLOCKED})
    AND (SELECT NOT is_restricted OR {_INSIDE.format("$3")} FROM sources WHERE id = $3)""")

# Circulo's default score, and its rules for own, seen and acted-on posts. `$4` is the time.
_SCORE = """
    {author_affinities} * coalesce(a / (a + 5), 0)
    + {tag_preferences} * coalesce(t, 0) / (SELECT total + 5 FROM viewer)
    + {recency} * exp(age / -24)
    + {log_age} * ln(age + 5 / 60::float8)
    + {log_idle} * ln(age + 5 / 60::float8 - active_age * freshness)
    + freshness * ({log_people} * log_people
        + {standout} * greatest(log_people - avg(log_people) OVER () - ln(1.4::float8), 0))
    + {log_acts_since} * ln((SELECT acts + 1 FROM viewer)::float8
        - width_bucket(seconds, (SELECT times FROM viewer)))
""".format_map(json.loads(DEFAULT_MODEL_FILE.read_bytes())["weights"])
RANKED = f"""
    WITH latest AS MATERIALIZED (
        SELECT post_id, seconds, author_id, tag, 0.5::float8 ^ (($4 - seconds) / 1209600) AS weight
        FROM reactions WHERE user_id = $1 AND author_id <> $1 ORDER BY seconds DESC LIMIT 200),
    viewer AS (
        SELECT count(*) AS acts, coalesce(sum(weight), 0) AS total,
               coalesce(array_agg(seconds ORDER BY seconds), '{{}}') AS times FROM latest),
    candidates AS (
        SELECT id, source_id, author_id, tag, seconds, ($4 - seconds) / 3600 AS age,
               greatest(active_seconds - seconds, 0) / 3600 AS active_age,
               exp((seconds - max(seconds) OVER ()) / 2592000) AS freshness,
               CASE WHEN people > 0 THEN ln(people + 1::float8) ELSE 0 END AS log_people
        FROM posts p WHERE id = ANY ({_within(200)}) AND {_WANTED} AND NOT is_removed)
    SELECT array_agg(id), array_agg(source_id) FROM (
        SELECT id, source_id FROM candidates
        LEFT JOIN (SELECT author_id, sum(weight) a FROM latest GROUP BY 1) a USING (author_id)
        LEFT JOIN (SELECT tag, sum(weight) t FROM latest WHERE tag > 0 GROUP BY 1) t USING (tag)
        ORDER BY CASE
                WHEN author_id = $1 THEN CASE WHEN seconds > $4 - 600 THEN 0 ELSE 2 END
                WHEN id IN (
                    SELECT post_id FROM latest UNION ALL
                    SELECT unnest(post_ids) FROM (
                        SELECT post_ids FROM seen WHERE user_id = $1 AND seconds > $4 - 259200
                        ORDER BY seconds DESC LIMIT 500) marks) THEN 2
                ELSE 1 END,
            {_SCORE} DESC, id DESC) best"""
MARK_SEEN = """
    INSERT INTO seen SELECT id, $2, $3 FROM sources WHERE id = $1 AND NOT is_gone RETURNING true"""

NEXT_POST_ID = "SELECT nextval('post_ids')"
POST = f"""
    WITH new AS (
        INSERT INTO posts SELECT $2, $3, $4, $1, 0, 0, 0, 0, $5, $6, false, $7
        WHERE {_INSIDE.format("$4")}
          AND NOT EXISTS (SELECT FROM sources WHERE id IN ($1, $4) AND is_gone)
        RETURNING id, source_id)
    INSERT INTO heads SELECT source_id, id FROM new
    ON CONFLICT (source_id) DO UPDATE SET last_id = greatest(heads.last_id, excluded.last_id)
    RETURNING true"""
REACT = f"""
    WITH seen AS (
        SELECT p.* FROM {_POSTS}
        WHERE p.id = $2 AND {_EXISTS} AND {_IS_OPEN} AND p.author_id <> ALL ({_BLOCKED})
          AND NOT (SELECT is_gone FROM sources WHERE id = $1)
          AND NOT EXISTS (SELECT FROM bans WHERE user_id = $1 AND source_id = p.source_id)),
    put AS (
        INSERT INTO reactions SELECT id, $4, $1, author_id, tag, $3 FROM seen
        ON CONFLICT (user_id, post_id) DO UPDATE SET kind = excluded.kind
        RETURNING xmax = 0 AS is_new),
    counted AS (
        UPDATE posts SET reactions = reactions + 1, people = people + (author_id <> $1)::int,
            active_seconds = CASE WHEN author_id <> $1 THEN $4 ELSE active_seconds END
        WHERE id = $2 AND (SELECT is_new FROM put))
    SELECT true FROM put"""
