"""Connects to Redis, which is optional, and turns its failures into `Unavailable`."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import RedisError
from redis.asyncio import Redis

from circulo_core.errors import Unavailable, UsageError


def connect(url: str, timeout: float) -> Redis:
    try:
        return Redis.from_url(
            url, decode_responses=True, socket_timeout=timeout, socket_connect_timeout=timeout
        )
    except ValueError:
        raise UsageError("--redis-url must be redis://HOST:PORT or rediss://HOST:PORT") from None


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        raise Unavailable(f"Redis ({error})") from error
