"""The production manifests, as local processes."""

import json
import re
import subprocess
from time import monotonic

import pytest

from circulo.targets import SERVICES
from tests.client import Client, refused, wait_for
from tests.deploy.conftest import MANUAL
from tests.engines import program
from tests.faults.workload import Workload
from tests.processes import environment


def test_the_manuals_grpcurl_lines_work_and_nothing_does_without_a_token(production):
    program("grpcurl")
    forwards = re.findall(r"port-forward svc/circulo-(\w+) (\d+):", MANUAL)
    addresses = {f"127.0.0.1:{port}": production.pods[s][0].daemon.address for s, port in forwards}
    outputs = [
        subprocess.check_output(
            re.sub(r"127\.0\.0\.1:\d+", lambda match: addresses[match[0]], line),
            shell=True,
            env=environment(TOKEN=production.token),
        )
        for line in MANUAL.splitlines()
        if line.startswith("grpcurl")
    ]
    assert json.loads(outputs[-1])["items"][0]["post"]["text"] == "Hello"
    with refused("UNAUTHENTICATED"):
        Client(production.pods["feed"][0].daemon.address).home("ann")


@pytest.mark.long
@pytest.mark.parametrize("together", [True, False], ids=["services together", "one by one"])
def test_every_replica_is_replaced_under_load_and_no_call_fails(production, together):
    replicas = zip(*(production.pods[service] for service in SERVICES), strict=True)
    waves = [[pod.daemon for pod in pods] for pods in replicas]
    if not together:
        waves = [[daemon] for wave in waves for daemon in wave]
    with Workload({service: [production.client(service)] for service in SERVICES}) as load:
        for wave in waves:
            for daemon in wave:
                daemon.process.terminate()
            assert [daemon.process.wait() for daemon in wave] == [0] * len(wave)
            for daemon in wave:
                daemon.start()
            for daemon in wave:
                daemon.wait_until_ready()
            since = monotonic()
            wait_for(lambda since=since: load.has_progressed(since))
    assert (load.history.failures, load.history.violations()) == ([], [])
    load.conversations.check_at_rest()
