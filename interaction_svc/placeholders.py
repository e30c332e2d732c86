"""Decides whether a hidden comment stays as a placeholder for the replies under it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from circulo_core.clients.graph_facts import BATCH_SOURCES
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.database import Database
from interaction_svc.access import Access, AccessContext
from interaction_svc.store import StoredComment, trees

# The most comments that one statement reads.
STEP_REPLIES = 10_000
# A page ends early once its searches have read this many comments. A statement counts as 100 more.
SEARCH_BUDGET = 30_000
# Nearly every search ends within this many comments.
_FIRST_REPLIES = 10
_PARENTS_A_STEP = 500


class ReplySearch:
    """Searches under hidden comments for a visible reply, within the budget of one page."""

    def __init__(self, database: Database, access: Access) -> None:
        self._database = database
        self._access = access
        self._pacer = Pacer()
        self._work = 0

    def is_spent(self) -> bool:
        return self._work >= SEARCH_BUDGET

    async def finds_visible_reply(self, context: AccessContext, hidden: StoredComment) -> bool:
        checked: set[str] = set()
        async with aclosing(self._authors_under(hidden)) as steps:
            async for authors in steps:
                for user_ids in chunks(authors - checked, BATCH_SOURCES):
                    people = await self._access.about_people(context, user_ids)
                    if any(map(people.sees_comments_by, user_ids)):
                        return True
                checked |= authors
                await self._pacer.rest()
        return False

    async def _authors_under(self, root: StoredComment) -> AsyncGenerator[set[str], None]:
        """Yields, in steps, the authors of a thread's comments that aren't deleted or removed."""
        for limit in (min(_FIRST_REPLIES, STEP_REPLIES), STEP_REPLIES):
            found = await self._database.read(trees.subtree, root.comment_id, limit)
            self._work += 100 + len(found)
            yield {author_id for author_id, shows in found if shows}
            if len(found) < limit:
                return
        # One recursive statement can't resume, so a larger thread is read a level at a time.
        waiting = [trees.RepliesAfter(root.comment_id)]
        while parents := waiting[-_PARENTS_A_STEP:]:
            del waiting[-_PARENTS_A_STEP:]
            authors, unread = await self._database.read(
                trees.next_replies, root.post_id, parents, STEP_REPLIES
            )
            waiting += unread
            self._work += STEP_REPLIES
            yield authors
