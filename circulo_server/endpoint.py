"""One RPC as the dispatcher sees it: its handler, its rule, and how its request is parsed."""

from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor

from circulo.ranking.v1.ranking_pb2 import RankRequest
from circulo_core.api import limits, wire
from circulo_core.api.auth.caller import Caller
from circulo_core.api.auth.rules import Rule
from circulo_core.api.rpc import Api
from circulo_core.api.validation import check_message
from circulo_core.runtime.pacing import Pacer


class Endpoint:
    def __init__(self, api: Api, rpc: MethodDescriptor) -> None:
        self.name = f"{api.descriptor.full_name}/{rpc.name}"
        self.is_public = api.is_public
        self.is_stream = rpc.server_streaming
        self.is_import = rpc.name.startswith("Import")
        # An export's messages are lists of rows and nothing else, whereas a watch's have a token.
        self.is_export = rpc.server_streaming and all(f.is_repeated for f in rpc.output_type.fields)
        self.handler = getattr(api.servicer, rpc.name)
        self.rule = Rule.of(rpc)
        self.labels = {"service": api.descriptor.name, "rpc": rpc.name}
        self.request_name = rpc.input_type.name
        self.rpc = rpc
        self.most_bytes = limits.request_bytes(rpc)
        self._fields = rpc.input_type.fields_by_name
        self._request_type = message_factory.GetMessageClass(rpc.input_type)

    async def request(self, data: bytes, who: Caller) -> Any:
        """Parses and validates a request. An import's handler checks its own `Rows`."""
        if not self.is_public:
            return wire.parse(self._request_type, data, limits.LARGEST_REQUEST_BYTES)
        wire.check_size(self.request_name, len(data), self.most_bytes)
        if self.is_import:
            return wire.Rows(self._fields["rows"], data)
        if len(data) > limits.REQUEST_BYTES and self._request_type is RankRequest:
            return await self._large_rank_request(data)
        request = wire.parse(self._request_type, data, self.most_bytes)
        self.rule.apply(who, request)
        check_message(request)
        return wire.compacted(request, len(data))

    async def _large_rank_request(self, data: bytes) -> RankRequest:
        """Parsed whole, a bad request of this size could take hundreds of megabytes."""
        viewers, pacer = wire.Rows[Any](self._fields["viewers"], data), Pacer()
        request = RankRequest()
        for index in range(len(viewers)):
            request.viewers.append(viewers.checked(index))
            await pacer.rest()
        return request
