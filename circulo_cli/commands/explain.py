import json

from circulo.feed.v1 import feed_pb2 as pb
from circulo_cli.client import connect
from circulo_cli.output import plain
from circulo_cli.terminal import one_line
from circulo_core.domain.ranking_features import MODEL_FEATURES
from circulo_core.runtime.settings import ClientSettings

_NO_SCORE = "none: their variant is chronological, or the ranker failed"
_REASONS = {
    pb.EXPLAIN_REASON_NO_SUCH_POST: "the post is deleted, or never existed",
    pb.EXPLAIN_REASON_REMOVED: "a moderator or admin removed it",
    pb.EXPLAIN_REASON_AUTHOR_DELETED: "its author is deleted",
    pb.EXPLAIN_REASON_AUTHOR_SUSPENDED: "its author is suspended",
    pb.EXPLAIN_REASON_COMMUNITY_DELETED: "its community is deleted",
    pb.EXPLAIN_REASON_BLOCKED: "one of them has blocked the other",
    pb.EXPLAIN_REASON_MEMBERS_ONLY: "it is for its community's members, and they aren't one",
    pb.EXPLAIN_REASON_FOLLOWERS_ONLY: "it is for approved followers, and they aren't one",
    pb.EXPLAIN_REASON_NOT_SUBSCRIBED: "they neither follow nor are in its source",
    pb.EXPLAIN_REASON_MUTED: "they have muted its author",
    pb.EXPLAIN_REASON_LOST_FROM_STORE: "the feed store has lost it; call ResetFeeds",
}
_DELIVERIES = {
    pb.DELIVERY_PUSHED: "pushed to their stored feed",
    pb.DELIVERY_STORED_AT_REBUILD: "pulled when their stored feed was built",
    pb.DELIVERY_BACKLOG: "still in fan-out's backlog, and merged from there",
    pb.DELIVERY_PULLED: "pulled from its source when they read",
    pb.DELIVERY_ALL_PULLED: "pulled with all their sources, as no stored feed reaches it",
}
_PLACEMENTS = {
    pb.PLACEMENT_OWN_AND_NEW: "first, as their own post of the last ten minutes",
    pb.PLACEMENT_UNSEEN: "by its score, among the unseen posts",
    pb.PLACEMENT_OWN: "behind the unseen posts, as their own",
    pb.PLACEMENT_ACTED_ON: "behind the unseen posts, as they have reacted or commented",
    pb.PLACEMENT_SEEN: "behind the unseen posts, as it was marked seen",
}


def explain(settings: ClientSettings, user_id: str, post_id: str, as_json: bool) -> None:
    with connect(settings) as client:
        answer = client.explain_post(viewer_id=user_id, post_id=post_id)
    if as_json:
        print(json.dumps(plain(answer)))
        return
    why_not = f"no: {_REASONS.get(answer.reason)}"
    print("May see it: ", "yes" if answer.may_see else why_not)
    print("In the feed:", "yes" if answer.in_feed else why_not if answer.may_see else "no")
    if answer.in_feed:
        print("Delivery:   ", _DELIVERIES[answer.delivery])
        print("Score:      ", f"{answer.score:.4f}" if answer.HasField("score") else _NO_SCORE)
    is_linear = set(answer.terms) == set(MODEL_FEATURES)
    for name, value in sorted(answer.terms.items(), key=lambda term: (-term[1], term[0])):
        feature = answer.features.get(name)
        product = f" = {value / feature + 0:.3g} x {feature:.4g}" if feature and is_linear else ""
        print(f"  {one_line(name):<18}{value + 0:8.4f}{product}")
    if answer.placement:
        print("Place:      ", _PLACEMENTS[answer.placement])
    if answer.variant:
        print("Variant:    ", answer.variant)
