"""The HTTP port's front door: which sites' pages may call, and whether a path is the console's."""

import re
from http import HTTPStatus
from importlib.resources import files
from ipaddress import ip_address
from typing import Any

from circulo_core.api import limits
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import Settings
from circulo_server.http.asgi import Receive, Refusal, Scope, Send, encoded, respond
from circulo_server.http.connect import ConnectRpcs

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?")
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_CONTENT_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
# Media may come from any site, and the console loads them only when asked to. With Trusted Types
# and no policy, the browser refuses every attempt to turn a string into markup.
_CONSOLE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src http: https:; media-src http: https:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_ALWAYS = encoded([("x-content-type-options", "nosniff"), ("cache-control", "no-store")])


class Site:
    def __init__(self, settings: Settings, rpcs: ConnectRpcs) -> None:
        self._rpcs = rpcs
        self._has_keys = settings.has_keys
        self._origins = {_origin(text) for text in settings.http_origins.split(",") if text.strip()}
        self._console = _console_files() if settings.console else {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        origin, added = headers.get("origin", ""), _ALWAYS
        if origin in self._origins:
            allowed = ("access-control-allow-origin", origin)
            added = added + encoded([allowed, ("access-control-expose-headers", "retry-after")])

        async def send_with_headers(message: Any) -> None:
            if "headers" in message:
                message["headers"] += added
            await send(message)

        try:
            self._check(headers)
            if scope["method"] == "OPTIONS":
                await _allow_preflight(send_with_headers, headers)
            elif scope["method"] in ("GET", "HEAD") and scope["path"] in self._console:
                await _send_file(send_with_headers, *self._console[scope["path"]])
            else:
                await self._rpcs(scope, headers, receive, send_with_headers)
        except Refusal as refusal:
            await refusal.send(send_with_headers)

    def _check(self, headers: dict[str, str]) -> None:
        if sum(map(len, [*headers, *headers.values()])) > limits.METADATA_BYTES:
            problem = f"the headers are over the limit of {limits.METADATA_BYTES:,} bytes"
            raise Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, "resource_exhausted", problem)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        # Another site can point its own name at 127.0.0.1, and its pages then have our origin.
        if not (self._has_keys or _is_loopback(host)):
            problem = "a server without a JWT key answers only to localhost and loopback addresses"
            raise Refusal(HTTPStatus.FORBIDDEN, "permission_denied", problem)
        # The scheme isn't compared, because a gateway may have taken TLS off.
        if origin not in (None, f"http://{host}", f"https://{host}", *self._origins):
            problem = "pages of this origin may not call the server; list it in --http-origins"
            raise Refusal(HTTPStatus.FORBIDDEN, "permission_denied", problem)


def _console_files() -> dict[str, tuple[bytes, str]]:
    """Each file's bytes and content type, by its path."""
    return {
        "/" + file.name.removesuffix("index.html"): (file.read_bytes(), content_type)
        for file in (files("circulo_server") / "console").iterdir()
        if (content_type := _CONTENT_TYPES.get(file.name.rpartition(".")[2]))
    }


async def _allow_preflight(send: Send, headers: dict[str, str]) -> None:
    allowed = [
        ("access-control-allow-methods", "POST"),
        ("access-control-allow-headers", headers.get("access-control-request-headers", "")),
        ("access-control-max-age", "7200"),
    ]
    await respond(send, HTTPStatus.NO_CONTENT, allowed)


async def _send_file(send: Send, body: bytes, content_type: str) -> None:
    headers = [
        ("content-type", f"{content_type}; charset=utf-8"),
        ("content-security-policy", _CONSOLE_POLICY),
        ("referrer-policy", "no-referrer"),
    ]
    await respond(send, HTTPStatus.OK, headers, body)


def _is_loopback(host: str) -> bool:
    name = re.sub(r":\d+$", "", host).strip("[]")
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


def _origin(given: str) -> str:
    """An origin as browsers send it: in lower case, without a default port or a last slash."""
    if not (parts := _ORIGIN.fullmatch(given.strip().lower())):
        raise UsageError(
            f"--http-origins takes each site like https://HOST or http://HOST:PORT, not {given!r}"
        )
    scheme, host, port = parts.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS.get(scheme)) else f":{port}")
