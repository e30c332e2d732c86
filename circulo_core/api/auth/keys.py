"""The keys that verify tokens. A key's type limits its algorithms, whatever a token says."""

import asyncio
import re
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from circulo_core.api.auth.signing import checked_secret
from circulo_core.errors import Unavailable, UsageError
from circulo_core.runtime.batching import Batcher
from circulo_core.runtime.settings import KeySettings

REFRESH_SECONDS = 60
# The shortest time between two fetches of the JWKS, however many tokens name an unknown key.
REFETCH_SECONDS = 5
_ALGORITHMS: dict[type, list[str]] = {
    rsa.RSAPublicKey: ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
    ec.EllipticCurvePublicKey: ["ES256", "ES384", "ES512"],
    ed25519.Ed25519PublicKey: ["EdDSA"],
}
_PEM = re.compile(rb"-----BEGIN .+?-----END [A-Z ]+-----", re.DOTALL)
_SAFE_URL = re.compile(r"https://|http://(127\.0\.0\.1|localhost)[:/]")


class Key(NamedTuple):
    material: Any
    algorithms: list[str]
    key_id: str | None = None


class Keys:
    def __init__(self, settings: KeySettings, timeout: float) -> None:
        secrets = {
            "--jwt-secret": settings.jwt_secret,
            "--jwt-other-secret": settings.jwt_other_secret,
        }
        self._secrets = [
            Key(checked_secret(secret, flag), ["HS256", "HS384", "HS512"])
            for flag, secret in secrets.items()
            if secret
        ]
        self._path = settings.jwt_public_key_file
        self._from_file = _read_keys(self._path) if self._path else []
        self._provider = _provider(settings, timeout) if settings.jwt_jwks_url else None
        self._from_provider: list[Key] | None = None
        self._failure = ""
        self._fetch_time = -float("inf")
        self._fetch = Batcher(self._fetch_once, capacity=100_000, concurrency=1)

    async def refresh(self) -> bool:
        """Reloads the key file and the JWKS, as a job's step. A failure keeps the old keys."""
        if self._path:
            self._from_file = _read_keys(self._path)
        if self._provider and not await self._fetch(None):
            raise UsageError(f"can't fetch --jwt-jwks-url: {self._failure}")
        return False

    async def candidates(self, algorithm: object, key_id: object) -> list[Key]:
        def fitting(keys: list[Key]) -> list[Key]:
            return [
                key
                for key in keys
                if algorithm in key.algorithms
                and (None in (key_id, key.key_id) or key_id == key.key_id)
            ]

        own = fitting(self._secrets + self._from_file)
        if not self._provider or not any(algorithm in each for each in _ALGORITHMS.values()):
            return own
        if not fitting(self._from_provider or []):
            await self._fetch(None)
        if self._from_provider is None and not own:
            raise Unavailable("the list of keys that tokens are checked with")
        return own + fitting(self._from_provider or [])

    async def _fetch_once(self, waiting: list[None]) -> list[bool]:
        if self._provider and monotonic() > self._fetch_time + REFETCH_SECONDS:
            try:
                found = await asyncio.to_thread(self._provider.get_signing_keys, True)
            except (jwt.PyJWTError, OSError, ValueError) as error:
                self._failure = str(error)
                return [False] * len(waiting)
            finally:
                self._fetch_time = monotonic()
            self._from_provider = [Key(k.key, _algorithms_of(k.key), k.key_id) for k in found]
        return [self._from_provider is not None] * len(waiting)


def _provider(settings: KeySettings, timeout: float) -> jwt.PyJWKClient:
    if not _SAFE_URL.match(settings.jwt_jwks_url):
        raise UsageError("--jwt-jwks-url must begin with https://")
    if not (settings.jwt_issuer and settings.jwt_audience):
        raise UsageError(
            "--jwt-jwks-url needs --jwt-issuer and --jwt-audience, or tokens that the provider "
            "made for other applications would be accepted"
        )
    return jwt.PyJWKClient(settings.jwt_jwks_url, cache_jwk_set=False, timeout=timeout)


def _algorithms_of(key: object) -> list[str]:
    return next((names for kind, names in _ALGORITHMS.items() if isinstance(key, kind)), [])


def _read_keys(path: str) -> list[Key]:
    try:
        keys = [load_pem_public_key(pem) for pem in _PEM.findall(Path(path).read_bytes())]
    except OSError as error:
        raise UsageError(f"can't read --jwt-public-key-file: {error.strerror}") from None
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    if not (keys and all(map(_algorithms_of, keys))):
        raise UsageError("--jwt-public-key-file must hold RSA, EC or Ed25519 public keys, as PEM")
    return [Key(key, _algorithms_of(key)) for key in keys]
