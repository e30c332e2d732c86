"""Names the function behind each RPC, and whether it reads or writes."""

import hmac
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from circulo.graph.v1 import imports_pb2 as bulk
from circulo.internal.graph.v1 import graph_pb2 as internal
from circulo.internal.log.v1.log_pb2 import ReadLogRequest
from circulo_core.api.auth import caller
from circulo_core.api.paging import Pages
from circulo_core.events.log import LogServer
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.wakeups import Wakeup
from circulo_core.storage.database import Database
from graph_svc import (
    communities,
    deletion,
    erasure,
    facts,
    follows,
    imports,
    lookups,
    names,
    notification_events,
    store,
    users,
)
from graph_svc.change import Change
from graph_svc.exports import GraphExport, load_resources
from graph_svc.lists import Lists

Q = TypeVar("Q")
A = TypeVar("A")


class GraphServicer:
    """Serves GraphService, GraphImportService, GraphAdminService and GraphInternalService."""

    def __init__(
        self,
        database: Database,
        log: LogServer[internal.ReadLogResponse],
        clock: Clock,
        wakeup: Wakeup,
    ) -> None:
        self._database = database
        self._log = log
        self._clock = clock
        self._wakeup = wakeup
        read, write, lists = self._reader, self.writer, Lists(database, Pages(self.GetPageKey))

        self.CreateUser = write(users.create)
        self.UpdateUser = write(users.update)
        self.GetUser = read(lookups.get_user)
        self.BatchGetUsers = read(lookups.batch_get_users)
        self.DeleteUser = write(deletion.delete_user)
        self.SuspendUser = write(users.suspend)
        self.UnsuspendUser = write(users.unsuspend)

        self.Follow = write(follows.follow)
        self.Unfollow = write(follows.unfollow)
        self.ApproveFollower = write(follows.approve)
        self.RemoveFollower = write(follows.remove_follower)
        self.Block = write(follows.block)
        self.Unblock = write(follows.unblock)
        self.Mute = write(follows.mute)
        self.Unmute = write(follows.unmute)
        self.ListFollowers = lists.followers
        self.ListFollowing = lists.following
        self.ListBlockedUsers = lists.blocked_users
        self.ListMutedUsers = lists.muted_users
        self.BatchGetRelationships = read(lookups.batch_get_relationships)

        self.CreateCommunity = write(communities.create)
        self.UpdateCommunity = write(communities.update)
        self.GetCommunity = read(lookups.get_community)
        self.DeleteCommunity = write(deletion.delete_community)
        self.JoinCommunity = write(communities.join)
        self.LeaveCommunity = write(communities.leave)
        self.InviteMember = write(communities.invite)
        self.ApproveMember = write(communities.approve)
        self.RemoveMember = write(communities.remove)
        self.UnbanMember = write(communities.unban)
        self.SetMemberRole = write(communities.set_role)
        self.ListMembers = lists.members
        self.ListUserCommunities = lists.user_communities

        def load(store_slice: imports.StoreSlice, response_type: type) -> object:
            rpc = imports.rpc(partial(write, is_import=True), store_slice, response_type)
            return log.import_rpc(rpc)

        self.ImportUsers = load(imports.import_users, bulk.ImportUsersResponse)
        self.ImportFollows = load(imports.import_follows, bulk.ImportFollowsResponse)
        self.ImportBlocks = load(imports.import_blocks, bulk.ImportBlocksResponse)
        self.ImportMutes = load(imports.import_mutes, bulk.ImportMutesResponse)
        self.ImportCommunities = load(imports.import_communities, bulk.ImportCommunitiesResponse)
        self.ImportMembers = load(imports.import_members, bulk.ImportMembersResponse)

        export = GraphExport(database, audit=write(Change.audit))
        self.ExportGraph = export.run
        self.ListUserIds = export.user_ids
        self.GetGraphShape = export.shape

        self.GetFacts = lambda request: database.read(facts.get_facts, request)
        self.ListRelations = lambda request: database.read(facts.list_relations, request)
        self.ReadAudiences = lambda request: database.read(facts.read_audiences, request)
        self.ListNames = read(names.list_names)
        self.CheckNotices = read(notification_events.check)
        self.LoadResources = read(load_resources)
        self.ReportErasure = partial(erasure.note_progress, database)

    async def ReadLog(self, request: ReadLogRequest) -> internal.ReadLogResponse:
        return await self._log.read(request)

    async def ListTombstones(
        self, request: internal.ListTombstonesRequest
    ) -> internal.ListTombstonesResponse:
        found = await self._database.read(store.tombstones_after, request.after)
        return internal.ListTombstonesResponse(tombstones=found)

    async def GetPageKey(self, _: internal.GetPageKeyRequest) -> internal.GetPageKeyResponse:
        key = await self._database.read(store.read_page_key)
        # A copy of this database has the same key, and another location.
        deployment_id = hmac.digest(key, self._database.location.encode(), "sha256")[:8].hex()
        return internal.GetPageKeyResponse(key=key, deployment_id=deployment_id)

    async def EnsureUsers(
        self, request: internal.EnsureUsersRequest
    ) -> internal.EnsureUsersResponse:
        await self.writer(users.ensure, is_import=True)(request.user_ids)
        return internal.EnsureUsersResponse()

    def writer(
        self, action: Callable[[Change, Q], A], is_import: bool = False
    ) -> Callable[[Q], Awaitable[A]]:
        def transact(connection: Connection, request: Q, caller_id: str) -> tuple[A, bool]:
            change = Change(connection, self._clock(), caller_id, is_import)
            answer = action(change, request)
            change.log()
            return answer, bool(change.event.notices)

        async def write(request: Q) -> A:
            answer, has_notices = await self._database.write(
                transact, request, caller.current.get().subject
            )
            if has_notices:
                self._wakeup.notify()
            return answer

        return write

    def _reader(self, query: Callable[[Connection, Q], A]) -> Callable[[Q], Awaitable[A]]:
        return lambda request: self._database.snapshot(query, request)
