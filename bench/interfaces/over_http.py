"""The same server, called with JSON."""

from types import SimpleNamespace
from typing import Any

import pyqwest
from google.protobuf.json_format import MessageToJson

from bench.systems import System
from circulo.contract import RPCS, path_of

_HEADERS = {"content-type": "application/json"}


class OverHttp(System):
    def __init__(self, over_grpc: System, url: str) -> None:
        super().__init__(over_grpc.crowd, over_grpc.servers, over_grpc.engines)
        self._url, self._client = url, pyqwest.Client()

    async def call(self, request: Any) -> Any:
        url = self._url + path_of(RPCS[request.DESCRIPTOR.name.removesuffix("Request")])
        response = await self._client.post(url, _HEADERS, MessageToJson(request).encode())
        page: Any = response.json()
        if response.status != 200 or not page["items"]:
            raise RuntimeError(f"a call failed: {page}")
        return SimpleNamespace(degradations=page.get("degradations"))
