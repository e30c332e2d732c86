"""Verifies a call's JWT and turns it into a `Caller`."""

import time
from contextlib import suppress
from typing import Any

import jwt
from cachetools import TTLCache

from circulo.reasons import Reason
from circulo_core.api.auth.caller import Caller, expired
from circulo_core.api.auth.keys import REFRESH_SECONDS, Keys
from circulo_core.errors import ApiError
from circulo_core.runtime.settings import KeySettings

_PROBLEMS: dict[type, str] = {
    jwt.ImmatureSignatureError: "isn't valid yet",
    jwt.InvalidAudienceError: "has an `aud` that isn't the server's --jwt-audience",
    jwt.InvalidIssuerError: "has an `iss` that isn't the server's --jwt-issuer",
    jwt.exceptions.InvalidSubjectError: "has a `sub` that isn't a string",
}


class Verifier:
    def __init__(self, settings: KeySettings, keys: Keys) -> None:
        self._settings = settings
        self._keys = keys
        # Verified tokens are cached only briefly, so that a withdrawn key soon stops working.
        self._known: TTLCache[str, Caller] = TTLCache(20_000, REFRESH_SECONDS)

    async def caller(self, authorization: str) -> Caller:
        if not (caller := self._known.get(authorization)):
            scheme, _, token = authorization.partition(" ")
            if scheme.lower() != "bearer" or not token:
                raise ApiError(Reason.TOKEN_MISSING, "send a token as `authorization: Bearer …`")
            caller = self._known[authorization] = await self._verify(token.strip())
        if caller.expiry <= time.time():
            raise expired()
        return caller

    async def _verify(self, token: str) -> Caller:
        try:
            header = jwt.get_unverified_header(token)
            for key in await self._keys.candidates(header.get("alg"), header.get("kid")):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError):
                    claims = jwt.decode(
                        token,
                        key.material,
                        key.algorithms,
                        # An issuer's clock may be a little ahead of ours.
                        options={"require": ["exp"], "verify_iat": False},
                        audience=self._settings.jwt_audience or None,
                        issuer=self._settings.jwt_issuer or None,
                    )
                    return _caller_of(claims, is_own=isinstance(key.material, bytes))
        except jwt.ExpiredSignatureError:
            raise expired() from None
        except jwt.MissingRequiredClaimError as error:
            raise _rejected(f"has no `{error.claim}`") from None
        except (jwt.PyJWTError, OverflowError, RecursionError, TypeError) as error:
            raise _rejected(_PROBLEMS.get(type(error), "isn't a well-formed JWT")) from None
        raise _rejected("isn't signed by a key that this server knows")


def _caller_of(claims: dict[str, Any], is_own: bool) -> Caller:
    scope, subject = claims.get("scope"), claims.get("sub", "")
    scopes = scope.split() if isinstance(scope, str) else scope if isinstance(scope, list) else []
    if "user" in scopes and not subject:
        raise _rejected("has the scope `user` and no `sub`")
    # Services sign with the shared secret, so `mesh` is ignored in any other issuer's token.
    granted = frozenset(str(each) for each in scopes if is_own or each != "mesh")
    return Caller(granted, subject, float(claims["exp"]))


def _rejected(problem: str) -> ApiError:
    return ApiError(Reason.TOKEN_REJECTED, f"the token {problem}")
