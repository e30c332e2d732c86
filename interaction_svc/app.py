from functools import partial

from circulo.interaction.v1 import imports_pb2, interaction_pb2
from circulo.internal.interaction.v1 import interaction_pb2 as internal_pb2
from circulo_core.api.paging import Pages
from circulo_core.api.rpc import apis
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.loaders import PostLoader
from circulo_core.clients.logs import post_log
from circulo_core.domain.engagement import DEFAULT_KIND, negative_kinds
from circulo_core.errors import UsageError
from circulo_core.events.consumer import LogConsumer
from circulo_core.events.erasure import Erasure
from circulo_core.events.log import LogServer
from circulo_core.runtime.jobs import Job
from circulo_core.wiring import Runtime, Service
from interaction_svc import effects, tables
from interaction_svc.access import Access
from interaction_svc.comments import Comments
from interaction_svc.erasure import DeletedPosts, erase
from interaction_svc.exports import InteractionExport
from interaction_svc.imports import InteractionImport
from interaction_svc.outbox import Outbox
from interaction_svc.reactions import Reactions
from interaction_svc.servicer import InteractionInternalServicer, InteractionServicer
from interaction_svc.store import counts


def create(runtime: Runtime) -> Service:
    database, clock = runtime.database(tables.SCHEMA), runtime.clock
    graph, post = runtime.channel("graph"), runtime.channel("post")
    facts, posts, wakeup = (
        GraphFacts(graph),
        PostLoader(post, outline_large=True),
        runtime.wakeups["interactions"],
    )
    access, outbox, pages = Access(database, posts, facts), Outbox(database, post), Pages.of(graph)
    negative_reactions = runtime.settings.negative_reactions
    if DEFAULT_KIND in negative_kinds(negative_reactions):
        raise UsageError(f"--negative-reactions can't hold `{DEFAULT_KIND}`, the default kind")
    new_effects = partial(effects.Effects, clock, negative_kinds(negative_reactions))
    log = LogServer(tables.log, database, clock)
    export = InteractionExport(database, facts, posts, outbox, clock)
    servicer = InteractionServicer(
        Reactions(database, access, pages, new_effects, wakeup),
        Comments(database, access, facts, outbox, pages, clock, new_effects, wakeup),
        InteractionImport(database, graph, facts, posts, outbox, clock, new_effects),
        export,
        log,
    )
    deleted = DeletedPosts(database, posts)
    consumer = LogConsumer(post_log(post), database, tables.offsets, deleted.digest, deleted.rescan)

    erasure = Erasure(
        "interaction", database, tables.tombstones, graph, partial(erase, new_effects)
    )

    async def fold_counts() -> bool:
        if await database.read(counts.has_deltas):
            await database.write(effects.fold_counts, new_effects)
        return False

    return Service(
        apis(servicer, interaction_pb2, imports_pb2)
        + apis(
            InteractionInternalServicer(database, log, export, negative_reactions), internal_pb2
        ),
        jobs=[
            Job("folding counts", fold_counts, interval=1),
            Job("reporting decisions", outbox.send, interval=5),
            Job("noting deleted posts", consumer.step, interval=2),
            Job("interaction erasure", erasure.step, interval=2),
            log.trimming,
        ],
        store=database,
        needs=["graph", "post"],
    )
