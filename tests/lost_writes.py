"""A database loses a write that readers have cached, and another write takes its log position.

The fault suite plays this with a real standby, and `api/test_replaced_logs.py` by restoring tables.
Each case loses one write to one log, because noticing one replaced log could cover for the other.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import grpc

from tests.client import RANKED, ids, wait_for

# `reader` follows `author` and `friend`, and `stranger` follows nobody. Each poster has one public
# post, whose id and text are the poster's id.
POSTERS = ["author", "friend", "other", "another"]
VIEWERS = ["reader", "stranger"]


def follow_other(net, the):
    net.Follow(actor_id=the.reader, user_id=the.other)


def post_as_friend(net, the):
    net.post(the.friend, the.lost, text=the.lost)


def block(net, the):
    net.Block(actor_id=the.author, user_id=the.reader)


def go_private(net, the):
    net.update("UpdateUser", "user", the.author, is_private=True)


def suspend(net, the):
    net.SuspendUser(user_id=the.author)


def follow_another(net, the):
    net.Follow(actor_id=the.reader, user_id=the.another)


def delete(net, the):
    net.DeletePost(actor_id=the.author, post_id=the.author)


def remove(net, the):
    net.RemovePost(actor_id="root", as_admin=True, post_id=the.author, reason="Spam")


def narrow(net, the):
    net.update("UpdatePost", "post", the.author, the.author, visibility="VISIBILITY_FOLLOWERS")


def post_as_author(net, the):
    net.post(the.author, the.new, text=the.new)


class Case(NamedTuple):
    lost: Callable
    replacement: Callable
    # Afterwards: the reader's home feed, and from whom the author's first post is hidden.
    home: list[str]
    hidden_from: list[str]


CASES = {
    case.replacement.__name__: case
    for case in [
        Case(follow_other, block, ["friend"], ["reader"]),
        Case(follow_other, go_private, ["friend", "author"], ["stranger"]),
        Case(follow_other, suspend, ["friend"], VIEWERS),
        Case(follow_other, follow_another, ["another", "friend", "author"], []),
        Case(post_as_friend, delete, ["friend"], VIEWERS),
        Case(post_as_friend, remove, ["friend"], VIEWERS),
        Case(post_as_friend, narrow, ["friend", "author"], ["stranger"]),
        Case(post_as_friend, post_as_author, ["new", "friend", "author"], []),
    ]
}


def play(name, site):
    """`site` has a client for each feed replica in `replicas`, and these methods:

    `run_jobs()` steps background work, if that doesn't run by itself. `log_heads()` gives the last
    position of each log. The writes after `start_losing()` are gone within `recovered()`, during
    which nobody reads a log.
    """
    lost, replacement, home, hidden_from = CASES[name]
    net, prefix = site.replicas[0], name.replace("_", "")
    names = {role: prefix + role for role in [*POSTERS, *VIEWERS, "lost", "new", "later"]}
    the = SimpleNamespace(**names)

    def look(feed):
        """The reader's home feed, and the viewers who can't find the author's first post."""
        newest_first, hidden = feed.home(the.reader), []
        assert sorted(feed.home(the.reader, RANKED)) == sorted(newest_first)
        for role in VIEWERS:
            got = ids(feed.BatchGetFeedItems(viewer_id=names[role], post_ids=[the.author]))
            assert (the.author in _profile_feed(feed, names[role], the.author)) == bool(got)
            if not got:
                hidden.append(role)
        return [post_id.removeprefix(prefix) for post_id in newest_first], hidden

    def look_until_stored(*expected):
        """Each answer must be right, until all is delivered and replicas rely on stored feeds."""

        def is_stored(feed):
            assert look(feed) == expected
            site.run_jobs()
            verified = feed.VerifyFeeds(user_ids=[the.reader])
            assert not verified.differences
            return verified.stored

        wait_for(lambda: all([*map(is_stored, site.replicas), not net.GetStatus().pending_posts]))

    net.users(*(names[role] for role in POSTERS + VIEWERS))
    net.follow(the.reader, the.author, the.friend)
    for role in POSTERS:
        net.post(names[role], names[role], text=names[role])
    look_until_stored(["friend", "author"], [])

    site.start_losing()
    lost(net, the)
    gained = "other" if lost is follow_other else "lost"
    look_until_stored([gained, "friend", "author"], [])
    wait_for(lambda: net.search(the.reader, names[gained]))

    heads = site.log_heads()
    with site.recovered():
        assert site.log_heads() < heads
        replacement(net, the)
        assert site.log_heads() == heads

    look_until_stored(home, hidden_from)
    if replacement is post_as_author:
        assert wait_for(lambda: net.search(the.reader, the.new)) == [the.new]
    if replacement is follow_another:
        (follow,) = wait_for(lambda: net.inbox(the.another))
        assert follow.actors[0].user_id == the.reader
    assert net.search(the.reader, the.lost) == []
    for role in hidden_from:
        assert net.search(names[role], the.author) == []

    if replacement is not suspend:
        net.post(the.author, the.later, visibility="VISIBILITY_FOLLOWERS")
        look_until_stored(home if replacement is block else ["later", *home], hidden_from)


def _profile_feed(net, viewer, user_id):
    """A user who is hidden from the viewer isn't found."""
    try:
        return net.walk("GetProfileFeed", viewer_id=viewer, user_id=user_id)
    except grpc.RpcError as error:
        if error.code() is not grpc.StatusCode.NOT_FOUND:
            raise
        return []
