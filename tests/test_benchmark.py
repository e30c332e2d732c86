"""The benchmarks must measure what they say: the same pages as the peer's, and every RPC."""

from itertools import islice

import pytest

from bench import stage, systems
from bench.bounds.__main__ import capped_server, measure, require_every_rpc
from bench.bounds.cases import Case, all_cases
from bench.calls import data
from bench.calls.cases import cases_of
from bench.load import closed_loop
from bench.network import Network
from bench.work import WORKLOADS, Crowd
from circulo.contract import RPCS
from circulo_core.api.validation import check_message
from dev import engines
from tests.client import request_type
from tests.engines import empty_stores


@pytest.mark.long
async def test_both_systems_give_the_same_pages_and_take_the_mix():
    with empty_stores("postgresql"):
        pass
    network = Network(users=300, posts=3_000)
    with engines.running(["postgresql"]) as started:
        await stage.seed(started, network)
        with (
            systems.peer(started, Crowd(network)) as peer,
            systems.one_process(started, Crowd(network), systems.FEEDS_ALONE) as circulo,
        ):
            await stage.take_leases(circulo, network)
            await stage.post_latest(circulo, network)
            assert await stage.require_same_pages(peer, circulo, network) > 600
            for system in (peer, circulo):
                outcome = await closed_loop(
                    system, islice(system.crowd.requests(WORKLOADS["mix"]), 600), in_flight=4
                )
                assert (outcome.count, len(outcome.milliseconds)) == (600, 5)


def test_the_table_of_calls_has_a_case_for_every_rpc(shared_data):
    labels = cases_of(0, data.subjects())
    assert {label.partition(",")[0] for label in labels} == RPCS.keys()
    for label, fields in labels.items():
        if not callable(fields):
            check_message(request_type(label.partition(",")[0])(**fields))


def test_the_bounds_benchmark_needs_a_case_for_every_rpc():
    cases = all_cases()
    require_every_rpc(cases)
    with pytest.raises(SystemExit, match=r"has no case for Follow$"):
        require_every_rpc([case for case in cases if case.rpc != "Follow"])


def test_the_bounds_benchmark_reports_a_wrong_acceptance_or_refusal(monkeypatch):
    monkeypatch.setattr("bench.bounds.__main__.TRIM_SECONDS", 0)
    cases = [
        Case("CreatePost", "fine", {"actor_id": "writer", "post": {"text": "x"}}),
        Case("GetPost", "missing", {"viewer_id": "reader", "post_id": "none"}),
        Case("GetPolicy", "small", refusal="the limit"),
    ]
    with engines.running([]) as started, capped_server(started) as server:
        figures = measure(server, cases)
    assert [failure.split(": ")[:2] for failure in figures["failures"]] == [
        ["GetPost, missing", "NOT_FOUND"],
        ["GetPolicy, small", "it was accepted"],
    ]
    assert figures["survived"]
    assert figures["requests"] > 15
    assert 0 < figures["megabytes"]["before"] <= figures["megabytes"]["peak"]
