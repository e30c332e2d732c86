import time
from collections.abc import Callable

import jwt
from cachetools import TTLCache, cached

from circulo_core.errors import UsageError
from circulo_core.runtime.clock import HOUR, MINUTE
from circulo_core.runtime.settings import SigningSettings

# RFC 7518 requires an HS256 secret to be at least as long as the hash.
_SECRET_BYTES = 32


def checked_secret(secret: str, flag: str) -> bytes:
    encoded = secret.encode(errors="surrogateescape")
    if len(encoded) < _SECRET_BYTES:
        raise UsageError(
            f"{flag} must be at least {_SECRET_BYTES} bytes; make one with `openssl rand -hex 32`"
        )
    if b"-----BEGIN" in encoded:
        raise UsageError(f"{flag} holds a PEM key; give a public one to --jwt-public-key-file")
    return encoded


def sign(settings: SigningSettings, scope: str, subject: str, seconds: float) -> str:
    now = int(time.time())
    names = {"sub": subject, "iss": settings.jwt_issuer, "aud": settings.jwt_audience}
    claims = {"scope": scope, "iat": now, "exp": now + int(seconds)}
    claims |= {claim: name for claim, name in names.items() if name}
    return jwt.encode(claims, checked_secret(settings.jwt_secret, "--jwt-secret"), "HS256")


def renewing(settings: SigningSettings, scope: str) -> Callable[[], str]:
    """Returns a getter for a service's own token, which is signed anew long before it expires."""
    return cached(TTLCache(1, 10 * MINUTE))(lambda: sign(settings, scope, "", HOUR))
