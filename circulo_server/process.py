"""One process: its services, their stores and background work, behind gRPC and maybe HTTP."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from circulo.targets import SERVICES
from circulo_core.api.auth.keys import REFRESH_SECONDS, Keys
from circulo_core.api.auth.rates import Rates
from circulo_core.api.auth.tokens import Verifier
from circulo_core.clients.tls import ServerCertificate
from circulo_core.errors import Unavailable, UsageError
from circulo_core.runtime.clock import Clock
from circulo_core.runtime.jobs import Job
from circulo_core.runtime.settings import Settings
from circulo_core.wiring import Runtime, Service
from circulo_server.addresses import check_listen
from circulo_server.grpc.server import serving
from circulo_server.health import Health, Watched


@dataclass(frozen=True)
class Process:
    address: str
    services: Sequence[str]
    runtime: Runtime
    jobs: Sequence[Job]
    # Such as `http://127.0.0.1:50080`. Empty without `--http-listen`.
    http_url: str


def create_services(runtime: Runtime, names: Collection[str]) -> dict[str, Service]:
    if unknown := [name for name in names if name not in SERVICES]:
        raise UsageError(f"there is no service {unknown[0]!r}; there are {', '.join(SERVICES)}")
    return {n: import_module(f"{n}_svc.app").create(runtime) for n in SERVICES if n in names}


@asynccontextmanager
async def running(
    settings: Settings, named: Sequence[str] = (), clock: Clock = time.time, run_jobs: bool = True
) -> AsyncIterator[Process]:
    check_listen("--listen", settings.listen, settings.has_keys)
    if settings.http_listen:
        check_listen("--http-listen", settings.http_listen, settings.has_keys)
    elif settings.http_origins or settings.console:
        raise UsageError("--http-origins and --console need --http-listen, such as 127.0.0.1:50080")
    names = {*named} or {name for name in SERVICES if not settings.target_of(name)}
    if "feed" in names and not settings.ranking_target:
        names.add("ranking")
    if not names:
        raise UsageError("every service has a target elsewhere; name those to run here")
    if not settings.has_keys and (
        settings.jwt_other_secret or settings.jwt_issuer or settings.jwt_audience
    ):
        raise UsageError(
            "the --jwt-* settings need a key, such as --jwt-secret, or it would be open"
        )
    keys = Keys(settings, settings.call_timeout) if settings.has_keys else None
    async with AsyncExitStack() as resources:
        runtime = Runtime(settings, names, clock, resources)
        services = create_services(runtime, names)
        apis = [api for service in services.values() for api in service.apis]
        for api in apis:
            runtime.local_methods.update(api.methods())
        for store in runtime.stores.values():
            # An unreachable store may come up later, but a misconfigured store stops the start.
            with suppress(Unavailable):
                await store.check()
        certificate = ServerCertificate(settings)
        runtime.certificate_reloads.append(certificate.reload)
        jobs = [
            *(job for service in services.values() for job in service.jobs),
            *(Job(f"watching {s.title}", s.watch, interval=1) for s in runtime.stores.values()),
            *_redis_jobs(runtime),
            Job("reloading certificates", partial(_reload_certificates, runtime), interval=5),
            *([Job("refreshing keys", keys.refresh, REFRESH_SECONDS)] if keys else []),
        ]
        watched: dict[str, Watched] = {
            **runtime.stores,
            **({"redis": runtime.redis} if runtime.redis else {}),
        }
        health = Health(services, runtime.remotes, watched, [*jobs])
        await health.update()
        jobs += [Job("health", health.update, 0.1), Job("job gauges", health.measure_jobs, 1)]
        if run_jobs:
            resources.push_async_callback(_cancel, [asyncio.create_task(j.run()) for j in jobs])
        verifier = Verifier(settings, keys) if keys else None
        # Beside the feed service, the internal calls that pages wait for stay within the process.
        rates, serves_the_mesh = Rates(settings, runtime.redis), "feed" not in names
        server = serving(
            settings, apis, health.servicer, verifier, rates, certificate, serves_the_mesh
        )
        # Each server has a stack of its own, so that both can stop at once.
        of_grpc, of_http = [await resources.enter_async_context(AsyncExitStack()) for _ in range(2)]
        (address, dispatcher), http_url = await of_grpc.enter_async_context(server), ""
        if settings.http_listen:
            # The HTTP libraries take a fifth of a second to import.
            from circulo_server.http.server import serving_http

            http = serving_http(settings, apis, dispatcher, certificate)
            http_url = await of_http.enter_async_context(http)
        try:
            yield Process(address, list(services), runtime, jobs, http_url)
        finally:
            # Health turns to not serving first, and clients get the drain time to notice.
            await health.servicer.enter_graceful_shutdown()
            await asyncio.sleep(settings.drain_seconds)
            dispatcher.end_streams()
            await asyncio.gather(of_grpc.aclose(), of_http.aclose())


async def _reload_certificates(runtime: Runtime) -> bool:
    """Until new files are whole and valid, the step fails and the old certificates stay."""
    await asyncio.gather(*(reload() for reload in runtime.certificate_reloads))
    return False


def _redis_jobs(runtime: Runtime) -> Iterable[Job]:
    if not runtime.redis:
        return ()
    from circulo_core.events.redis_wakeups import RedisWakeups

    watch = Job("watching Redis", runtime.redis.watch, interval=1)
    return [watch, *RedisWakeups(runtime.redis, runtime.wakeups).jobs()]


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    """Cancels repeatedly, because the Redis client can swallow a cancellation."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=1)
