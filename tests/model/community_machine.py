"""Adds invitations, hidden communities and posting roles to the definition and to histories."""

from dataclasses import dataclass, field

from hypothesis import strategies as st
from hypothesis.stateful import rule

from tests.model.definition import ACTIVE, BANNED, MEMBER, MODERATOR, OWNER, PENDING, need
from tests.model.social_definition import APPROVAL, SocialDefinition
from tests.model.social_machine import SocialMachine
from tests.model.writing_machine import picks

INVITED, INVITATION = 4, 8
# The first user owns the first community.
mostly_first = st.just(0) | picks


@dataclass
class CommunityDefinition(SocialDefinition):
    told_again = (*SocialDefinition.told_again, INVITATION)

    hidden: set = field(default_factory=set)
    posting_roles: dict = field(default_factory=dict)

    def knows(self, viewer, community):
        is_let_in = self.state(community, viewer) in (ACTIVE, INVITED)
        is_known = community not in self.hidden or (is_let_in and viewer not in self.suspended)
        return community in self.communities and is_known

    def _as(self, actor_id, community_id, role=0, as_admin=False):
        if not as_admin:
            self.acting(actor_id)
            need(self.knows(actor_id, community_id), "NOT_FOUND")
        super()._as(actor_id, community_id, role, as_admin)

    def _remove(self, community_id, user_id, ban):
        super()._remove(community_id, user_id, ban)
        self.members.setdefault((community_id, user_id), (0, 0))

    def community_feed(self, viewer, community):
        need(self.knows(viewer, community), "NOT_FOUND")
        return super().community_feed(viewer, community)

    def members_of(self, viewer, community, state, role):
        need(viewer in self.users and self.knows(viewer, community), "NOT_FOUND")
        is_open = not self.communities[community] or self.is_insider(viewer, community, "")
        sees_all = is_open if state == ACTIVE else self.moderates(viewer, community)
        return {
            user
            for user in self.users
            if (sees_all or (state != ACTIVE and user == viewer))
            and (self.is_there(user) or state == BANNED)
            and self.state(community, user) == state
            and role in (0, self.role(community, user))
        }

    def own_communities(self, user, state):
        need(self.is_there(user), "NOT_FOUND")
        return {
            (community, self.role(community, user))
            for community in self.communities
            if self.state(community, user) == state and self.knows(user, community)
        }

    def UpdateCommunity(self, actor_id, community_id, is_closed, **values):
        self._as(actor_id, community_id, OWNER)
        is_hidden = values.get("is_hidden", community_id in self.hidden)
        need(is_closed or not is_hidden, "INVALID_ARGUMENT")
        self.communities[community_id] = is_closed
        (self.hidden.add if is_hidden else self.hidden.discard)(community_id)
        if "posting_role" in values:
            self.posting_roles[community_id] = values["posting_role"]

    def InviteMember(self, actor_id, community_id, user_id):
        self._as(actor_id, community_id, MODERATOR)
        need(self.is_there(user_id), "NOT_FOUND")
        state = self.state(community_id, user_id)
        need(state != BANNED and not self.in_block(actor_id, user_id), "PERMISSION_DENIED")
        if state in (0, PENDING):
            self._enter(community_id, user_id, ACTIVE if state else INVITED)
            self._tell(user_id, APPROVAL if state else INVITATION, community_id, actor_id)

    def JoinCommunity(self, actor_id, community_id):
        self._as(actor_id, community_id)
        if self.state(community_id, actor_id) == INVITED:
            self._enter(community_id, actor_id, ACTIVE)
        super().JoinCommunity(actor_id, community_id)

    def LeaveCommunity(self, actor_id, community_id):
        if community_id in self.communities and (community_id, actor_id) in self.members:
            self.acting(actor_id)
            return self._remove(community_id, actor_id, ban=False)
        super().LeaveCommunity(actor_id, community_id)

    def SetMemberRole(self, actor_id, community_id, user_id, role, as_admin=False):
        is_outsider = self.is_there(user_id) and self.state(community_id, user_id) in (0, INVITED)
        if as_admin and is_outsider and community_id in self.hidden & self.communities.keys():
            self._enter(community_id, user_id, ACTIVE)
        super().SetMemberRole(actor_id, community_id, user_id, role, as_admin)

    def CreatePost(self, post):
        if post.community:
            self._as(post.author, post.community, self.posting_roles.get(post.community, MEMBER))
        super().CreatePost(post)

    def _stands(self, user, kind, about, actor):
        if about in self.communities and not self.knows(user, about):
            return False
        if kind == INVITATION:
            return about in self.communities and self.state(about, user) == INVITED
        return super()._stands(user, kind, about, actor)


class CommunityMachine(SocialMachine):
    definition = CommunityDefinition

    @rule(
        actor=mostly_first,
        community=mostly_first,
        is_closed=st.sampled_from([True, True, False]),
        is_hidden=st.sampled_from([True, True, False]),
        posting_role=st.sampled_from([MEMBER, MEMBER, MODERATOR, OWNER]),
    )
    def restrict_community(self, actor, community, **values):
        actor_id, id_ = self.user(actor), self.community(community)
        self.agree(
            lambda: self.net.update("UpdateCommunity", "community", id_, actor_id, **values),
            lambda: self.model.UpdateCommunity(actor_id, id_, **values),
        )
        self.check_communities(community)

    @rule(
        actor=mostly_first,
        community=mostly_first,
        guests=st.lists(
            st.tuples(picks, st.sampled_from([None, "JoinCommunity", "LeaveCommunity"])), max_size=3
        ),
    )
    def invite(self, actor, community, guests):
        of = {"actor_id": self.user(actor), "community_id": self.community(community)}
        for guest, answer in guests:
            self.write("InviteMember", user_id=self.user(guest), **of)
            if answer:
                self.join_or_leave(answer, guest, community)
        self.check_communities(community)
        self.check_society(20)

    @rule(community=mostly_first)
    def check_communities(self, community):
        id_, model = self.community(community), self.model
        self.net.index()
        for pick, viewer_id in enumerate(self.users):
            self.check_other_surfaces(pick, community, 20, ())
            if viewer_id not in model.users:
                continue
            found = self.net.SearchCommunities(viewer_id=viewer_id, query=id_).communities
            assert (id_ in [each.community_id for each in found]) == model.knows(viewer_id, id_)
            for state, role in (ACTIVE, 0), (ACTIVE, MEMBER), (ACTIVE, OWNER), (INVITED, 0):
                self.check_members(viewer_id, id_, state, role)
            for state in ACTIVE, PENDING, BANNED, INVITED:
                self.check_own_communities(viewer_id, state)

    def check_members(self, viewer_id, community_id, state, role):
        request = {"viewer_id": viewer_id, "community_id": community_id}
        page, expected = self.agree(
            lambda: self.net.ListMembers(state=state, role=role, **request),
            lambda: self.model.members_of(viewer_id, community_id, state, role),
        )
        assert page is None or {member.user.user_id for member in page.members} == expected

    def check_own_communities(self, user_id, state):
        page, expected = self.agree(
            lambda: self.net.ListUserCommunities(viewer_id=user_id, user_id=user_id, state=state),
            lambda: self.model.own_communities(user_id, state),
        )
        if page is not None:
            rows = zip(page.communities, page.memberships, strict=True)
            assert {(each.community_id, member.role) for each, member in rows} == expected
