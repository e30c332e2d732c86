"""The small network in a release's fixture. It has rows in every table, in each of their states.

It is written through the API by the release itself, so it may use only what that release has.
"""

from datetime import UTC, datetime
from unittest.mock import patch

from tests.client import CHRONOLOGICAL, refused

FANS = [f"fan{n}" for n in range(14)]
# One month is left out, so that PostgreSQL's monthly partitions have a gap.
MONTHS = [datetime(2025, month, 1, tzinfo=UTC) for month in range(1, 13) if month != 7]
# All that the user `leaver` wrote has this word, and is still stored when the fixture is saved.
UNERASED = "zanzibar"


def write(net):
    """Returns the tokens that clients would be holding."""
    net.finish_all_jobs()
    net.policy(push_threshold=5)
    _people(net)
    _communities(net)
    _history(net)
    net.finish_all_jobs()
    # These reads store feeds, so that later posts are pushed.
    for viewer in ("ann", "bob", "cy"):
        net.home(viewer)
    _posts(net)
    _conversations(net)
    net.DeleteUser(user_id="gone")
    net.DeleteCommunity(actor_id="bob", community_id="defunct")
    _moderation(net)
    net.finish_all_jobs()
    tokens = _tokens(net)
    net.policy(push_threshold=6, adaptive=True)
    variant = {"name": "plain", "percent": 10, "chronological": True}
    net.feed_policy(shadow_percent=0.5, variants=[variant])
    _unfinished_work(net)
    return tokens


def _people(net):
    net.users("ann", display_name="Ann Müller", avatar_url="https://example.org/a.png")
    net.users("bob", display_name="Bob", custom={"level": 3, "badges": ["early"]})
    net.users("pia", display_name="Пия", is_private=True)
    net.users("leaver", display_name=UNERASED)
    net.users("cy", "troll", "loud", "spammer", "gone", *FANS)
    net.update("UpdateUser", "user", "cy", display_name="Cy 山田")
    net.follow("ann", "bob", "pia", "loud", "spammer", "gone", "leaver", "cy")
    net.follow("bob", "ann")
    net.follow("cy", "ann", "bob")
    net.follow("leaver", "ann")
    for fan in FANS:
        net.follow(fan, "ann")
    net.Follow(actor_id="bob", user_id="pia")
    net.Unfollow(actor_id="ann", user_id="cy")
    net.Mute(actor_id="ann", user_id="loud")
    net.Block(actor_id="ann", user_id="troll")
    net.Block(actor_id="bob", user_id="loud")
    net.Unblock(actor_id="bob", user_id="loud")


def _communities(net):
    net.community("knit", "ann", "bob", "cy", "troll", "loud", display_name="Knitting circle")
    net.community("den", "bob", "ann", is_closed=True, description="Quiet", custom={"floor": 2})
    net.community("defunct", "bob", "ann")
    net.SetMemberRole(actor_id="ann", community_id="knit", user_id="bob", role="ROLE_MODERATOR")
    net.RemoveMember(actor_id="bob", community_id="knit", user_id="troll", ban=True)
    net.LeaveCommunity(actor_id="loud", community_id="knit")
    net.JoinCommunity(actor_id="cy", community_id="den")


def _history(net):
    """Only these imports name the user `named`."""
    net.ImportFollows(rows=[{"follower_id": "cy", "followee_id": "named"}])
    old = [
        {"post_id": f"old{t.month}", "author_id": "named", "text": f"{t:%B}", "create_time": t}
        for t in MONTHS
    ]
    net.ImportPosts(rows=old)
    then = {"post_id": "old1", "create_time": MONTHS[1]}
    net.ImportComments(rows=[{"comment_id": "early", "author_id": "cy", "text": "First", **then}])
    net.ImportReactions(rows=[{"user_id": "cy", "kind": "like", **then}])


def _posts(net):
    net.post("ann", "hello", text="Hello wool", mentioned_user_ids=["bob", "leaver"])
    media = [{"kind": "MEDIA_KIND_IMAGE", "url": "https://example.org/p.jpg", "alt_text": "A cat"}]
    net.post("bob", "photo", media=media, custom={"place": {"lat": 52.5}})
    net.post("bob", "scripts", text="Café 東京 привет", tags=["Café", "編み物", "вязание", "c#"])
    net.post("bob", "backdated", create_time=datetime(2019, 2, 28, 23, 59, 59, tzinfo=UTC))
    net.post("bob", "edited", text="A draft")
    net.update("UpdatePost", "post", "edited", "bob", text="Final wool", tags=["news"])
    net.post("bob", "narrow", visibility="VISIBILITY_FOLLOWERS")
    net.post("bob", "deleted")
    net.post("bob", "secret", community_id="den")
    net.post("bob", "orphan", community_id="defunct")
    for post_id in ("pattern", "removed", "restored"):
        net.post("cy", post_id, community_id="knit")
    for author in ("pia", "loud", "troll", "spammer", "gone"):
        net.post(author, f"by-{author}")
    net.post("leaver", "by-leaver", text=UNERASED)


def _conversations(net):
    net.react("hello", *FANS, "leaver", "gone")
    net.react("photo", "ann", kind="❤️")
    net.react("photo", "cy")
    net.DeleteReaction(actor_id="cy", post_id="photo")
    net.comment("bob", "hello", "top", mentioned_user_ids=["cy"])
    net.comment("cy", "hello", "middle", "top")
    net.comment("ann", "hello", "leaf", "middle")
    net.DeleteComment(actor_id="cy", comment_id="middle")
    net.update("UpdateComment", "comment", "top", "bob", text="Edited")
    net.SetReaction(actor_id="ann", comment_id="top", kind="laugh")
    net.comment("gone", "hello", "of-gone")
    net.comment("bob", "hello", "to-gone", "of-gone")
    net.comment("leaver", "hello", "of-leaver", text=UNERASED)
    for comment_id in ("rude", "reported"):
        net.comment("cy", "pattern", comment_id)
    net.comment("bob", "pattern", "ruder")
    net.comment("ann", "deleted", "under-deleted")
    net.DeletePost(actor_id="bob", post_id="deleted")


def _moderation(net):
    def resolve(report, state):
        state = f"REPORT_STATE_{state}"
        net.ResolveReport(actor_id="bob", report_id=report.report_id, state=state, reason="Seen")

    def report(actor, **target):
        return net.CreateReport(actor_id=actor, reason=f"Says {actor}", **target).report

    resolve(report("ann", post_id="removed"), "UPHELD")
    resolve(report("fan0", post_id="pattern"), "DISMISSED")
    report("fan1", comment_id="reported")
    report("fan1", post_id="pattern")
    report("fan2", post_id="pattern")
    report("ann", user_id="spammer")
    net.RemovePost(actor_id="bob", post_id="removed", reason="Off topic")
    net.CreateAppeal(actor_id="cy", post_id="removed", reason="It is on topic")
    net.RemovePost(actor_id="root", as_admin=True, post_id="restored", reason="Spam")
    net.RestorePost(actor_id="root", as_admin=True, post_id="restored", reason="Not spam")
    net.RemovePost(actor_id="root", as_admin=True, post_id="by-troll", reason="Abuse")
    net.RemoveComment(actor_id="bob", comment_id="rude", reason="Rude")
    net.SuspendUser(user_id="spammer")


def _tokens(net):
    """Bob has read his inbox. Ann has listed hers, and has yet to mark it read."""
    net.MarkRead(actor_id="bob", read_token=net.ListNotifications(viewer_id="bob").read_token)
    with net.WatchNotifications(viewer_id="bob") as own, net.WatchAllNotifications() as everyone:
        tokens = {
            "since": net.GetHomeFeed(viewer_id="ann", order=CHRONOLOGICAL).since_token,
            "read": net.ListNotifications(viewer_id="ann").read_token,
            "resume": own.first.resume_token,
            "resume_all": everyone.first.resume_token,
        }
    net.post("bob", "newer", mentioned_user_ids=["ann"])
    net.comment("cy", "newer", "unread")
    net.finish_all_jobs()
    return tokens


def _unfinished_work(net):
    """No job runs after this, except one that leaves an erasure half done."""
    net.DeleteUser(user_id="leaver")
    net.finish("notification erasure")
    net.post("bob", "undelivered", text="Fresh wool")
    net.react("undelivered", "ann")
    net.users("newcomer", display_name="Newcomer")
    # A popular post's count waits to be added up, and thousands of reactions would be too many.
    with patch("interaction_svc.store.counts.HOT", len(FANS)):
        net.react("hello", "newcomer")
    net.follow("newcomer", "bob")
    net.SuspendUser(user_id="fan11")
    # The comment is removed, and its audit entry stays in the outbox.
    with net.without_tables("post", "moderation_audit"), refused("UNAVAILABLE"):
        net.RemoveComment(actor_id="ann", comment_id="ruder", reason="Ruder")
