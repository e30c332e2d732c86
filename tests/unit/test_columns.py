import random

import numpy as np
import pytest

from circulo.post.v1.post_pb2 import Post
from circulo_core.domain import post_summary
from circulo_core.domain.content_features import author_feature, media_feature, tag_feature
from feed_svc.caches.columns import COUNTS, SUMMARY, PostColumns


def summaries(keys, version=1):
    rows = np.zeros(len(keys), SUMMARY)
    rows["source"], rows["state"] = keys, version
    return rows


def test_a_packed_summary_reads_back_as_columns():
    post = Post(author_id="a", community_id="g", tags=["#Réd", "red"], media=[{"kind": 2}])
    post.create_time.FromMilliseconds(1_500)
    (row,) = np.frombuffer(post_summary.summary_of(post, is_hidden=True), SUMMARY)
    features = [author_feature("a"), tag_feature("red"), 0, 0, 0, media_feature(2), 0]
    assert (row["create_seconds"], row["features"].tolist()) == (1.5, features)
    assert row["source"] == post_summary.source_code("c:g")
    assert (row["folding"], row["state"]) == (post_summary.FOLDING, post_summary.HIDDEN)


@pytest.mark.parametrize("capacity", [0, 1, 7, 40])
def test_a_row_is_always_its_own_posts_and_current_whatever_moves(monkeypatch, capacity):
    monkeypatch.setattr("feed_svc.caches.columns.MOST_ROWS_MOVED", 10)
    chance, columns = random.Random(capacity), PostColumns(capacity, older_capacity=5)
    versions, counts, highest = dict.fromkeys(range(10, 1_000, 10), 1), {}, 1_000
    columns.clear(floor=highest + 1)
    for _ in range(2_000):
        some = np.array(chance.sample(sorted(versions)[-60:], 3))
        match chance.choice(["new", "new", "backdated", "edit", "count", "fetch", "fill"]):
            case "new" | "backdated" as kind:
                keys = {highest + chance.randint(-80 * (kind != "new"), 90) for _ in range(3)}
                keys = np.array([*keys - versions.keys()], np.int64)
                versions |= dict.fromkeys(keys.tolist(), 1)
                highest = max(versions)
                columns.add_new(keys, summaries(keys))
                if capacity and kind == "new" and highest in keys:
                    assert columns.summaries_of(np.array([highest]))["state"] == 1
            case "edit":
                versions |= dict.fromkeys(some.tolist(), version := chance.randint(1, 999))
                columns.set_summaries(some, summaries(some, version))
            case "count":
                counts |= dict.fromkeys(some.tolist(), count := chance.randint(1, 999))
                columns.set_counts(some, np.full((3, COUNTS), count))
            case "fetch":
                columns.make_rows(some)
                columns.set_summaries(some, summaries(some, [versions[k] for k in some.tolist()]))
            case "fill":
                keys = sorted(key for key in versions if key < columns.floor)[-4:]
                columns.prepend(
                    np.array(keys, np.int64), summaries(keys, [*map(versions.get, keys)])
                )
        keys = np.array(sorted(versions)[-80:])
        rows, (held_counts, stale) = columns.summaries_of(keys), columns.counts_of(keys)
        for index, key in enumerate(keys.tolist()):
            assert not rows[index]["state"] or rows[index][["source", "state"]].item() == (
                key,
                versions[key],
            )
            assert index in stale or held_counts[index, 0] == counts.get(key, 0)
    assert len(columns) == max(capacity, 1)
