from collections.abc import Sequence

from circulo.search.v1 import search_pb2 as pb
from circulo_core.domain.visibility import shown_community, shown_user
from search_svc.indexer import Indexer
from search_svc.names import NameSearch
from search_svc.posts import PostSearch
from search_svc.store import COMMUNITIES, USERS


class SearchServicer:
    def __init__(self, posts: PostSearch, names: NameSearch, indexers: Sequence[Indexer]) -> None:
        self._posts = posts
        self._names = names
        self._indexers = indexers

    async def SearchPosts(self, request: pb.SearchPostsRequest) -> pb.SearchPostsResponse:
        return await self._posts.search(request)

    async def SearchUsers(self, request: pb.SearchUsersRequest) -> pb.SearchUsersResponse:
        users, token = await self._names.search(request, USERS, shown_user)
        return pb.SearchUsersResponse(users=users, next_page_token=token)

    async def SearchCommunities(
        self, request: pb.SearchCommunitiesRequest
    ) -> pb.SearchCommunitiesResponse:
        communities, token = await self._names.search(request, COMMUNITIES, shown_community)
        return pb.SearchCommunitiesResponse(communities=communities, next_page_token=token)

    async def RebuildIndex(self, _: pb.RebuildIndexRequest) -> pb.RebuildIndexResponse:
        for indexer in self._indexers:
            await indexer.rebuild()
        return pb.RebuildIndexResponse()

    async def GetIndexStatus(self, _: pb.GetIndexStatusRequest) -> pb.GetIndexStatusResponse:
        rebuilding = [await indexer.is_rebuilding() for indexer in self._indexers]
        return pb.GetIndexStatusResponse(is_rebuilding=any(rebuilding))
