"""Random histories through the public API, checked against the plain definition."""

from dataclasses import dataclass, field

from hypothesis import strategies as st
from hypothesis.stateful import rule

from feed_svc.candidates import scan
from tests.client import CHRONOLOGICAL, RANKED, ids
from tests.model.definition import ACTIVE
from tests.model.writing_machine import WritingMachine, picks

orders = st.sampled_from([CHRONOLOGICAL, RANKED])
sizes = st.sampled_from([1, 2, 3, 20])
tag_filters = st.sampled_from([(), (), (), ("RED",), ("#re\u0301d",)])
# Spellings of the one tag that the filters ask for.
REDS = {"red", "Réd", "#ｒｅｄ"}


@dataclass
class OpenWalk:
    request: dict
    token: str
    # The posts that have been in the feed at every step since the first page.
    owed: set
    seen: list = field(default_factory=list)


class FeedMachine(WritingMachine):
    def compare(self, rpc, define, order=None, tags=(), **fields):
        request = {**fields, "filter": {"tags": tags}, **({"order": order} if order else {})}
        pages, posts = self.agree(lambda: list(self.net.pages(rpc, **request)), define)
        if pages is None:
            return None
        got = [(i.post.post_id, i.post.text, i.post.visibility) for p in pages for i in p.items]
        expected = [
            (post.post_id, post.text, post.visibility)
            for post in posts
            if not tags or REDS.intersection(post.tags)
        ]
        assert (sorted(got) == sorted(expected)) if order == RANKED else (got == expected)
        assert not any(page.degradations for page in pages)
        return pages

    @rule(viewer=picks, order=orders, size=sizes, tags=tag_filters)
    def check_home(self, viewer, order, size, tags):
        viewer_id = self.user(viewer)
        request = {"viewer_id": viewer_id, "page_size": size}
        pages = self.compare(
            "GetHomeFeed", lambda: self.model.home(viewer_id), order, tags, **request
        )
        if pages:
            assert len({page.since_token for page in pages}) == 1
            # With no live post yet, a backdated one is the newest there is, and so counts as new.
            if self.live_ids:
                self.moments.setdefault(viewer_id, (pages[0].since_token, len(self.live_ids)))

    @rule()
    def check_everyone(self):
        for viewer in range(len(self.users)):
            self.check_home(viewer, CHRONOLOGICAL, 20, ())

    @rule(viewer=picks, size=sizes)
    def check_what_is_new(self, viewer, size):
        viewer_id = self.user(viewer)
        if viewer_id in self.moments and viewer_id in self.model.users:
            token, known = self.moments.pop(viewer_id)
            new = [p for p in self.model.home(viewer_id) if p.post_id in self.live_ids[known:]]
            request = {"viewer_id": viewer_id, "since_token": token}
            self.compare("GetHomeFeed", lambda: new, page_size=size, **request)
            if len(self.post_ids) <= scan.SCAN_BUDGET:
                assert self.net.CountNewPosts(**request).count == len(new)

    @rule(viewer=st.none() | picks, subject=picks, size=sizes, tags=tag_filters)
    def check_other_surfaces(self, viewer, subject, size, tags):
        viewer_id = "" if viewer is None else self.user(viewer)
        who = {"viewer_id": viewer_id, "anonymous": not viewer_id}
        user_id, community_id, model = self.user(subject), self.community(subject), self.model
        for rpc, define, of in (
            ("GetProfileFeed", model.profile_feed, {"user_id": user_id}),
            ("GetCommunityFeed", model.community_feed, {"community_id": community_id}),
        ):
            feed = lambda d=define, s=of: d(viewer_id, *s.values())  # noqa: E731
            self.compare(rpc, feed, tags=tags, page_size=size, **who, **of)
        for rpc in (self.net.BatchGetPosts, self.net.BatchGetFeedItems):
            answer, visible = self.agree(
                lambda rpc=rpc: rpc(post_ids=self.post_ids[-200:], **who),
                lambda: model.visible(viewer_id),
            )
            if answer is not None:
                hidden = set(self.post_ids[-200:]) - {post.post_id for post in visible}
                assert set(answer.missing_post_ids) == hidden
        if model.is_there(user_id):
            user = self.net.GetUser(anonymous=True, user_id=user_id).user
            active = [pair for pair, state in model.follows.items() if state == ACTIVE]
            assert user.follower_count == sum(followee == user_id for _, followee in active)
            assert user.following_count == sum(follower == user_id for follower, _ in active)

    @rule(viewer=picks, order=orders, size=st.integers(1, 2))
    def begin_walk(self, viewer, order, size):
        viewer_id = self.user(viewer)
        if viewer_id in self.model.users:
            request = {"viewer_id": viewer_id, "order": order, "page_size": size}
            self.walks.append(
                OpenWalk(request, "", {p.post_id for p in self.model.home(viewer_id)})
            )
            self.continue_walk(-1, 1)

    @rule(pick=picks, pages=st.sampled_from([1, 2, 100]))
    def continue_walk(self, pick, pages):
        self.walks = [w for w in self.walks if w.request["viewer_id"] in self.model.users]
        if not self.walks:
            return
        walk = self.walks[pick % len(self.walks)]
        feed = [post.post_id for post in self.model.home(walk.request["viewer_id"])]
        for _ in range(pages):
            page = self.net.GetHomeFeed(page_token=walk.token, **walk.request)
            assert set(ids(page)) <= set(feed) - set(walk.seen)
            walk.seen += ids(page)
            self.net.MarkSeen(actor_id=walk.request["viewer_id"], post_ids=ids(page))
            walk.token = page.next_page_token
            if not walk.token:
                self.walks.remove(walk)
                assert walk.owed <= set(walk.seen)
                if walk.request["order"] == CHRONOLOGICAL:
                    assert [p for p in walk.seen if p in feed] == [
                        p for p in feed if p in walk.seen
                    ]
                return
