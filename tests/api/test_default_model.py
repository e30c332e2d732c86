"""The default order, in the situations that its training logs say nothing about."""

import pytest

from circulo_core.runtime.clock import DAY, HOUR
from tests.client import RANKED, at, refused

pytestmark = pytest.mark.usefixtures("patient")
CROWD = [f"u{n}" for n in range(40)]


@pytest.fixture
def posted(net):
    """Makes posts of the given ages, each by another author whom v follows."""

    def post(**ages):
        for post_id, age in ages.items():
            net.users(f"by {post_id}")
            net.follow("v", f"by {post_id}")
            net.post(f"by {post_id}", post_id, create_time=at(net.now() - age), tags=[post_id])

    net.users(*CROWD)
    return post


def explained(net, post_id):
    return net.ExplainPost(viewer_id="v", post_id=post_id)


@pytest.mark.parametrize("act", ["reaction", "comment"])
def test_either_kind_of_act_lifts_a_post(net, posted, act):
    posted(older=3 * HOUR, newer=2 * HOUR)
    assert net.home("v", order=RANKED) == ["newer", "older"]
    for user in CROWD[:3]:
        net.react("older", user) if act == "reaction" else net.comment(user, "older", user)
    assert net.home("v", order=RANKED) == ["older", "newer"]


def test_one_account_gains_nothing_by_acting_again(net, posted):
    posted(pushed=5 * HOUR, same=5 * HOUR)
    for post_id in ("pushed", "same"):
        net.comment("a", post_id, f"first on {post_id}")
        net.react(post_id, "a")
    net.clock_offset += 3 * HOUR
    net.DeleteComment(actor_id="a", comment_id="first on pushed")
    for number in range(20):
        net.comment("a", "pushed", f"k{number}")
    net.DeleteReaction(actor_id="a", post_id="pushed")
    net.react("pushed", "a")
    net.SetReaction(actor_id="a", post_id="pushed", kind="love")
    net.comment("by pushed", "pushed", "by its author")
    net.react("pushed", "by pushed")
    for _ in ("from the log", "from the tables"):
        assert explained(net, "pushed").score == pytest.approx(
            explained(net, "same").score, abs=0.01
        )
        net.restart()


def test_people_stop_counting_when_their_acts_go(net, posted):
    posted(p=HOUR)

    def people():
        return round(explained(net, "p").features["log_people"], 1)

    net.comment("a", "p", "k1")
    net.comment("a", "p", "k2")
    net.comment("b", "p", "k3")
    net.react("p", "c")
    assert people() == 1.4
    net.DeleteComment(actor_id="a", comment_id="k1")
    assert people() == 1.4
    net.RemoveComment(actor_id="v", comment_id="k2", as_admin=True)
    assert people() == 1.1
    net.RestoreComment(actor_id="v", comment_id="k2", as_admin=True)
    assert people() == 1.4
    for user in "abc":
        net.DeleteUser(user_id=user)
    net.erase()
    assert people() == 0


@pytest.mark.parametrize("age", [365 * DAY, 730 * DAY])
def test_no_crowd_brings_an_old_thread_back_to_the_top(net, posted, age):
    posted(old=age, recent=3 * DAY, quiet=30 * DAY)
    for user in CROWD:
        net.comment(user, "old", user)
        net.react("old", user)
    assert net.home("v", order=RANKED) == ["recent", "quiet", "old"]


@pytest.mark.parametrize("model", ["default", "formula"])
@pytest.mark.parametrize("kind", ["dislike", "Downvote", "👎", "👎🏽"])
def test_a_negative_reaction_raises_no_score_and_no_affinity(net, posted, model, kind):
    net.feed_policy(model={"name": model})
    posted(hated=3 * HOUR, same=3 * HOUR)
    net.GetHomeFeed(viewer_id="v")
    for user in ("v", *CROWD[:5]):
        net.SetReaction(actor_id=user, post_id="hated", kind=kind)
    for _ in ("from the log", "from the tables"):
        assert explained(net, "hated").score == pytest.approx(
            explained(net, "same").score, abs=1e-3
        )
        assert net.GetHomeFeed(viewer_id="v").items[1].reaction_count == 6
        net.restart()


def test_dislikes_of_a_post_with_batched_counts_raise_nothing(net, posted, monkeypatch):
    monkeypatch.setattr("interaction_svc.store.counts.HOT", 1)
    posted(p=HOUR)
    net.comment("a", "p", "k")
    before = explained(net, "p").features["log_people"]
    net.react("p", "b", "c", kind="dislike")
    net.finish("folding counts")
    assert explained(net, "p").features["log_people"] == before


def test_a_reaction_that_changes_its_kind_counts_as_the_new_kind(net, posted):
    posted(p=HOUR)

    def after(kind):
        net.SetReaction(actor_id="v", post_id="p", kind=kind)
        features = explained(net, "p").features
        names = ("negative_reactions", "log_people", "author_affinities")
        return [features[name] > 0 for name in names]

    for kind in ("dislike", "like", "dislike", "love", "downvote", "dislike"):
        is_negative = kind.startswith("d")
        assert after(kind) == [is_negative, not is_negative, not is_negative]


def test_which_kinds_are_negative_is_a_setting_that_covers_stored_reactions(serve):
    net = serve()
    net.users("v", "a", "b")
    net.post("v", "p")
    net.SetReaction(actor_id="a", post_id="p", kind="angry")
    net.SetReaction(actor_id="b", post_id="p", kind="angry")
    net.SetReaction(actor_id="v", post_id="p", kind="dislike")
    assert explained(net, "p").features["negative_reactions"] == 1
    net.restart(negative_reactions="angry, boring")
    assert explained(net, "p").features["negative_reactions"] == 2
    assert net.GetFeedStatus().negative_reactions == "angry, boring"


@pytest.mark.parametrize("is_mesh", [False, True])
def test_the_terms_of_a_score_are_its_weighted_features(net, posted):
    posted(p=HOUR, q=HOUR)
    net.react("p", *CROWD)
    weights = {"standout": 2, "log_age": -1}
    net.feed_policy(model={"name": "mine", "weights": weights})
    answer = explained(net, "p")
    assert answer.features["standout"] == pytest.approx(1.52, abs=0.01)
    terms = {name: term for name, term in answer.terms.items() if term}
    assert terms == pytest.approx({n: w * answer.features[n] for n, w in weights.items()})
    assert answer.score == pytest.approx(sum(terms.values()))


def test_the_policy_a_variant_and_the_services_weights_choose_the_model(serve):
    def model_of(net, **policy):
        net.feed_policy(**policy)
        terms = explained(net, "p").terms
        return "formula" if "engagement" in terms else "default" if terms["log_age"] else "mine"

    net = serve()
    net.users("v")
    net.post("v", "p")
    mine, everyone = {"name": "m", "weights": {"recency": 1}}, {"name": "x", "percent": 100}
    assert model_of(net, variants=[]) == "default"
    assert model_of(net, model={"name": "formula"}) == "formula"
    assert model_of(net, model=mine) == "mine"
    assert model_of(net, variants=[everyone]) == "mine"
    assert model_of(net, variants=[everyone | {"weights": {"recency": 0.4}}]) == "formula"
    assert model_of(net, variants=[everyone | {"model": {"name": "default"}}]) == "default"
    assert model_of(net, variants=[], model={}) == "default"
    net.restart(recency_weight=0.4)
    assert model_of(net, variants=[]) == "formula"
    assert model_of(net, model={"name": "default"}) == "default"


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ({"name": "best"}, "name"),
        ({"name": "default", "weights": {"recency": 1}}, "name"),
        ({"weights": {"reaction_counts": 1}}, "weights"),
        ({"weights": {"recency": float("nan")}}, "weights"),
        ({"weights": {"recency": 1e300}}, "weights"),
    ],
)
def test_a_model_that_could_not_score_is_refused(net, model, field):
    with refused("INVALID_ARGUMENT", naming=f"policy.model.{field}"):
        net.feed_policy(model=model)
    with refused("INVALID_ARGUMENT", naming=f"policy.variants[0].model.{field}"):
        net.feed_policy(variants=[{"name": "x", "percent": 1, "model": model}])
