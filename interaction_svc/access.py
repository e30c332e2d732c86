"""Asks the post and graph services what someone may see of a post, its comments and reactions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from circulo.post.v1.post_pb2 import Post
from circulo.reasons import Reason
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import LoadedPost, PostLoader
from circulo_core.domain.sources import user_source
from circulo_core.domain.visibility import Profiles, Viewer, may_meet, may_see, may_see_comment
from circulo_core.errors import ApiError, NotFound
from circulo_core.storage.database import Database
from interaction_svc import store
from interaction_svc.store import StoredComment


@dataclass(frozen=True)
class AccessContext:
    """A post, perhaps one of its comments, and a viewer's facts. Post or comment may not exist."""

    post_id: str
    comment_id: str
    loaded: LoadedPost | None
    stored: StoredComment | None
    viewer: Viewer
    profiles: Profiles

    def sees_post(self) -> bool:
        return self.loaded is not None and may_see(self.viewer, self.loaded.origin, self.profiles)

    def meets(self, user_id: str) -> bool:
        return may_meet(self.viewer, user_source(user_id), self.profiles)

    def sees(self, comment: StoredComment) -> bool:
        return comment.shows and self.sees_comments_by(comment.author_id)

    def sees_comments_by(self, user_id: str) -> bool:
        return self.loaded is not None and may_see_comment(
            self.viewer, self.loaded.origin, user_source(user_id), self.profiles
        )

    def post(self) -> Post:
        if self.loaded and self.sees_post():
            return self.loaded.post
        # If the caller named only a comment, the error mustn't reveal the id of its post.
        raise NotFound(*(("post", self.post_id) if self.post_id else ("comment", self.comment_id)))

    def comment(self) -> StoredComment:
        post = self.post()
        if self.stored and self.stored.post_id == post.post_id and self.sees(self.stored):
            return self.stored
        raise NotFound("comment", self.comment_id)

    def require(self) -> None:
        """Raises NotFound unless the viewer sees the post, and the comment if one was named."""
        self.post()
        if self.comment_id:
            self.comment()

    def require_may_answer(self) -> None:
        """Raises unless the viewer may react or comment. A block stops even a moderator."""
        self.require()
        authors = [self.post().author_id, *([self.stored.author_id] if self.stored else [])]
        if not all(map(self.meets, authors)):
            raise ApiError(Reason.BLOCKED, f"a block keeps {self.viewer.user_id!r} from answering")
        if self.loaded and self.loaded.origin.source in self.viewer.bans:
            community_id = self.loaded.post.community_id
            raise ApiError(
                Reason.BANNED, f"{self.viewer.user_id!r} is banned from {community_id!r}"
            )


class Access:
    def __init__(self, database: Database, posts: PostLoader, facts: GraphFacts) -> None:
        self._database = database
        self._posts = posts
        self._facts = facts

    async def of_viewer(
        self, viewer_id: str, post_id: str, comment_id: str, people: Iterable[str] = ()
    ) -> AccessContext:
        """Loads a viewer's context. `people` wrote the comments or reactions just read."""
        loaded, stored = await self.load(post_id, comment_id)
        sources = {*map(user_source, people), *_sources(loaded, stored)}
        facts = await self._facts.about(viewer_id, sources)
        return AccessContext(post_id, comment_id, loaded, stored, *facts)

    async def of_actor(self, actor_id: str, post_id: str, comment_id: str) -> AccessContext:
        loaded, stored = await self.load(post_id, comment_id)
        facts = await self._facts.actor(actor_id, _sources(loaded, stored))
        return AccessContext(post_id, comment_id, loaded, stored, *facts)

    async def of_deleter(self, actor_id: str, post_id: str, comment_id: str) -> AccessContext:
        """Works as `of_actor`, but admits a suspended user, who may delete what is theirs."""
        loaded, stored = await self.load(post_id, comment_id)
        facts = await self._facts.about(actor_id, _sources(loaded, stored), called="actor")
        return AccessContext(post_id, comment_id, loaded, stored, *facts)

    async def about_people(self, context: AccessContext, user_ids: Iterable[str]) -> AccessContext:
        """Returns the context with the facts that decide whether these users' comments show."""
        sources = {*map(user_source, user_ids), *_sources(context.loaded, None)}
        viewer, profiles = await self._facts.about(context.viewer.user_id, sources)
        return replace(context, viewer=viewer, profiles=profiles)

    async def load(
        self, post_id: str, comment_id: str
    ) -> tuple[LoadedPost | None, StoredComment | None]:
        stored = await self._database.read(store.get_comment, comment_id) if comment_id else None
        post_id = post_id or (stored.post_id if stored else "")
        return (await self._posts.load([post_id])).get(post_id) if post_id else None, stored


def _sources(loaded: LoadedPost | None, stored: StoredComment | None) -> set[str]:
    sources = set(loaded.origin.profiles if loaded else ())
    return sources | {user_source(stored.author_id)} if stored else sources
