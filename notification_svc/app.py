from circulo.events.v1 import events_pb2
from circulo.notification.v1 import notification_pb2
from circulo_core.api.paging import Pages
from circulo_core.api.rpc import apis
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.clients.logs import graph_log, interaction_log, post_log
from circulo_core.events.erasure import Erasure
from circulo_core.runtime.clock import HOUR
from circulo_core.runtime.jobs import Job
from circulo_core.wiring import Runtime, Service
from notification_svc import store, tables
from notification_svc.checks import Checks
from notification_svc.collector import Collector
from notification_svc.events.heads import Heads
from notification_svc.events.servicer import EventServicer
from notification_svc.inbox import Inbox
from notification_svc.live import Live
from notification_svc.retention import Retention
from notification_svc.servicer import NotificationServicer

# Without wake-ups, an act waits for two polls (log, then inbox) and must arrive within a second.
_POLL_SECONDS = 0.25
_REST_SECONDS = 0.1


def create(runtime: Runtime) -> Service:
    database, clock, wakeups = runtime.database(tables.SCHEMA), runtime.clock, runtime.wakeups
    graph, post, interaction = map(runtime.channel, ("graph", "post", "interaction"))
    facts = GraphFacts(graph)
    inbox = Inbox(database, Checks(graph, facts, post, interaction), Pages.of(graph), clock)
    live, arrived = Live(database, inbox), wakeups["notifications"]
    sources = {
        "graph": graph_log(graph),
        "posts": post_log(post),
        "interactions": interaction_log(interaction),
    }
    jobs = [
        Job(
            f"notifying of {name}",
            Collector(source, database, clock, arrived).step,
            _POLL_SECONDS,
            wakeups[name],
            _REST_SECONDS,
        )
        for name, source in sources.items()
    ]
    erasure = Erasure("notification", database, tables.tombstones, graph, store.erase)
    jobs += [
        Job("live notifications", live.poll, _POLL_SECONDS, arrived, _REST_SECONDS),
        Job("notification erasure", erasure.step, interval=2),
        Job("inbox trim", Retention(database, clock).step, HOUR),
    ]
    servicer = NotificationServicer(inbox, live, facts)
    heads = Heads(logs := [*sources.values()])
    return Service(
        apis(servicer, notification_pb2)
        + apis(EventServicer(logs, heads, post, clock), events_pb2),
        jobs + heads.jobs,
        database,
        needs=["graph", "post"],
    )
