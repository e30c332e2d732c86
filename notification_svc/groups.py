"""Finds each group's newest acts that its recipient may see, checking as few acts as it can."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from circulo.graph.v1.community_pb2 import Community
from circulo.graph.v1.user_pb2 import User
from circulo_core.api import paging
from circulo_core.domain.sources import user_source
from circulo_core.domain.visibility import shown_community, shown_user
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.pacing import Pacer
from circulo_core.storage.database import Database
from notification_svc import store
from notification_svc.checks import Checks, Recipient, Subject
from notification_svc.store import Act, Span

ACTORS_SHOWN = 3
# A group of up to this many acts is checked whole, which makes its counts exact.
SMALL_GROUP = 8
ROUND_ACTS = 250


@dataclass
class Group:
    """What has been found out so far about the acts of one notification."""

    # The act by which the group was found, which may itself be hidden.
    found_by: Act
    subject: Subject
    # The acts below this position are unchecked. 0 means that no unchecked act can show.
    unchecked_below: int
    checked: int = 0
    # The visible acts, newest first. The first sets the row's position, time and unread state.
    shown: list[Act] = field(default_factory=list)
    actors: list[User] = field(default_factory=list)
    reaction_kind: str = ""
    community: Community | None = None

    @property
    def position(self) -> int:
        return self.shown[0].inbox_position if self.shown else 0


class GroupReader:
    """Reads the groups for one list, count or stream message, from the acts up to position `high`.

    A group with no visible act above `newer_than` is passed over. Unless `is_whole`, the reader
    finds only each group's position, and no actors or content.
    """

    def __init__(
        self,
        database: Database,
        checks: Checks,
        clock: Clock,
        *,
        high: int,
        newer_than: int = 0,
        is_whole: bool,
    ) -> None:
        self._database = database
        self._checks = checks
        self._expired_millis = store.expired_millis(clock())
        self.high = high
        self.newer_than = newer_than
        self.is_whole = is_whole
        self._work = 0
        self._pacer = Pacer()

    @property
    def is_budget_spent(self) -> bool:
        return self._work >= paging.SCAN_BUDGET

    async def read(self, acts: Iterable[Act], may_stop: bool = False) -> list[Group]:
        """Returns the acts' groups, in order. With `may_stop`, a spent budget ends the list."""
        firsts: dict[store.GroupKey, Act] = {}
        for act in acts:
            firsts.setdefault(act.group, act)
        subjects = await self._checks.subjects({a.ref for a in firsts.values()}, self.is_whole)
        groups = [
            Group(act, subjects[act.ref], self.high + 1)
            if act.ref in subjects
            else Group(act, Subject(), 0)
            for act in firsts.values()
        ]
        self._work += sum(not group.unchecked_below for group in groups)
        for index, group in enumerate(groups):
            if may_stop and index and self.is_budget_spent and not self._is_settled(group):
                return groups[:index]
            while not self._is_settled(group):
                alike = [each for each in groups[index:] if each.checked <= group.checked]
                await self._check_more([each for each in alike if not self._is_settled(each)])
        await self._pacer.rest()
        return groups

    def _is_settled(self, group: Group) -> bool:
        if not group.unchecked_below:
            return True
        if group.position > self.newer_than:
            return not self.is_whole or len(group.shown) >= ACTORS_SHOWN or self.is_budget_spent
        # No budget ends this search, or a crowd of hidden actors could bury a visible actor.
        return group.unchecked_below <= self.newer_than + 1

    async def _check_more(self, groups: Sequence[Group]) -> None:
        """Checks the next acts of the first group, and of as many others as fit in one round."""
        first_depth = ACTORS_SHOWN if self.is_whole else 1
        depth = min(4 * groups[0].checked, ROUND_ACTS) or first_depth
        groups = groups[: max(ROUND_ACTS // depth, 1)]
        taken = await self._take_acts(groups, depth)
        kept = [act for acts in taken for act in acts if act.millis > self._expired_millis]
        standing = await self._checks.standing(kept)
        sources = defaultdict[str, set[str]](set)
        for group, acts in zip(groups, taken, strict=True):
            actors = (user_source(act.actor_id) for act in acts if act in standing)
            sources[group.found_by.user_id].update(group.subject.sources(), actors)
        recipients = await self._checks.recipients(sources)
        for group, acts in zip(groups, taken, strict=True):
            recipient = recipients.get(group.found_by.user_id)
            if recipient and recipient.may_hear_of(group.found_by.kind, group.subject):
                for act in acts:
                    if act in standing and recipient.may_hear_from(act.actor_id):
                        self._show(group, act, standing[act], recipient)
            else:
                group.shown, group.unchecked_below = [], 0
        await self._pacer.rest()

    async def _take_acts(self, groups: Sequence[Group], depth: int) -> list[list[Act]]:
        """Returns each group's next acts, which count as checked from here on."""
        spans = [
            Span(group.found_by.group, 0, group.unchecked_below)
            for group in groups
            if group.found_by.is_grouped
        ]
        small = SMALL_GROUP if self.is_whole else 0
        found = await self._database.snapshot(store.newest_in, spans, depth, small) if spans else {}
        taken = []
        for group in groups:
            first = group.found_by
            acts = found.get(first.group, []) if first.is_grouped else [first]
            has_more = first.is_grouped and len(acts) == depth
            group.unchecked_below = acts[-1].position if has_more else 0
            group.checked += len(acts)
            self._work += len(acts)
            taken.append(acts)
        return taken

    def _show(self, group: Group, act: Act, reaction_kind: str, recipient: Recipient) -> None:
        viewer, profiles = recipient
        group.shown.append(act)
        if not self.is_whole or len(group.shown) > ACTORS_SHOWN:
            return
        if actor := shown_user(viewer, user_source(act.actor_id), profiles):
            group.actors.append(actor)
        group.reaction_kind = group.reaction_kind or reaction_kind
        if group.subject.community:
            group.community = shown_community(viewer, group.subject.community, profiles)
