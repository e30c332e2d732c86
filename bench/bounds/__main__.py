"""`python -m bench.bounds [postgresql]` prints JSON, and exits 1 if anything failed."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import psutil

from bench.bounds.bystanders import Wait, bystanders
from bench.bounds.calls import request_of, send
from bench.bounds.cases import Case, all_cases
from bench.bounds.past_limits import past_limits
from circulo.contract import RPCS
from circulo_server.memory import TRIM_SECONDS
from dev import engines, mesh
from dev.daemon import Daemon, free_port

CAP_BYTES = 2**30
# Background work that a request leaves counts as that request's, for up to this long.
_SETTLE_SECONDS = 10
_LOOK_SECONDS = 0.15
# The bystanders alone keep the server below this share of a core.
_QUIET_PERCENT = 50


@dataclass
class Step:
    name: str
    began: float
    ended: float
    peak_mb: int


class Run:
    def __init__(self, server: Daemon) -> None:
        self.steps: list[Step] = []
        self.failures: list[str] = []
        self.requests = 0
        self._server = server
        self._process = psutil.Process(server.process.pid)
        options = [("grpc.max_receive_message_length", -1)]
        self._channel = grpc.insecure_channel(server.address, options)
        self._answers: dict[str, Any] = {}

    @property
    def is_alive(self) -> bool:
        return self._server.process.poll() is None

    def megabytes(self, kind: str = "VmRSS") -> int:
        """0 once the process has died."""
        lines = Path(f"/proc/{self._process.pid}/status").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(kind)) // 1024

    def take(self, case: Case) -> None:
        fields = case.fields(self._answers) if callable(case.fields) else case.fields
        request, is_first = request_of(case.rpc, fields), case.rpc not in self._answers
        data = request.SerializeToString()
        with self.step(f"{case.rpc}: {case.what}".removesuffix(": ")):
            self._call(case.rpc, case.what, data, case.refusal)
            self._settle()
        if is_first and self.is_alive:
            with self.step(f"{case.rpc}: past its limits"):
                for what, data, limit in past_limits(RPCS[case.rpc], request):
                    self._call(case.rpc, f"past the limit of {what}", data, f"{limit:,}")

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        # This resets the kernel's record of the process's peak.
        Path(f"/proc/{self._process.pid}/clear_refs").write_text("5")
        began = time.monotonic()
        yield
        self.steps.append(Step(name, began, time.monotonic(), self.megabytes("VmHWM")))

    def _call(self, rpc: str, what: str, data: bytes, refusal: str) -> None:
        self.requests += 1
        try:
            self._answers[rpc] = send(self._channel, rpc, data)
            problem = refusal and "it was accepted"
        except grpc.RpcError as error:
            problem = f"{error.code().name}: {error.details()}"
            # Past the largest size gRPC itself refuses, and writes numbers without commas.
            if refusal and refusal.replace(",", "") in problem.replace(",", ""):
                problem = ""
        if problem:
            self.failures.append(f"{rpc}, {what or 'valid'}: {problem}")
            print(self.failures[-1], file=sys.stderr)

    def _settle(self) -> None:
        end = time.monotonic() + _SETTLE_SECONDS
        while self._process.cpu_percent(_LOOK_SECONDS) > _QUIET_PERCENT and time.monotonic() < end:
            pass


@contextmanager
def capped_server(started: engines.Engines) -> Iterator[Daemon]:
    port = free_port()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CIRCULO_")}
    environment |= {f"CIRCULO_{k.upper()}": v for k, v in started.settings().items()}
    if started.daemons:
        subprocess.run([*mesh.CIRCULO, "migrate"], env=environment, check=True, stdout=sys.stderr)
    command = [*mesh.CIRCULO, "serve", "--listen", f"127.0.0.1:{port}"]
    server = Daemon(command, port, started.folder / "circulo.log", mesh.is_serving, environment)
    server.start()
    try:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        server.wait_until_ready()
        yield server
    finally:
        server.stop()
        print(server.log.read_text()[-4_000:], file=sys.stderr)


def longest_waits(steps: Sequence[Step], waits: Sequence[Wait], who: str) -> dict[str, int]:
    """Milliseconds by step, longest first. A wait belongs to the step that it overlaps most."""
    longest: dict[str, int] = {}
    for wait in sorted((w for w in waits if w.who == who), key=lambda w: w.began - w.ended):
        step = max(steps, key=lambda s: min(s.ended, wait.ended) - max(s.began, wait.began))
        longest.setdefault(step.name, round((wait.ended - wait.began) * 1000))
    return longest


def measure(server: Daemon, cases: Sequence[Case]) -> dict[str, Any]:
    run = Run(server)
    with bystanders(server.address) as waits:
        with run.step("nothing"):
            time.sleep(2)
        before = run.megabytes()
        for case in cases:
            if not run.is_alive:
                break
            run.take(case)
        if run.is_alive:
            with run.step("afterwards"):
                time.sleep(2 * TRIM_SECONDS)
        after = run.megabytes() if run.is_alive else None
    peak = max(run.steps, key=lambda step: step.peak_mb)
    reader, writer = (longest_waits(run.steps, waits, who) for who in ("reader", "writer"))
    for step in run.steps:
        waited = f"{reader.get(step.name, 0):6} ms {writer.get(step.name, 0):6} ms"
        took = f"{step.ended - step.began:5.1f} s {step.peak_mb:5} MB"
        print(f"{took} {waited}  {step.name}", file=sys.stderr)
    return {
        "survived": run.is_alive,
        "last_step": run.steps[-1].name,
        "requests": run.requests,
        "megabytes": {
            "before": before,
            "peak": peak.peak_mb,
            "peak_during": peak.name,
            "after": after,
        },
        "readers_longest_waits_ms": dict([*reader.items()][:10]),
        "writers_longest_waits_ms": dict([*writer.items()][:10]),
        "failures": run.failures + sorted({f"the {w.who}: {w.error}" for w in waits if w.error}),
    }


def require_every_rpc(cases: Sequence[Case]) -> None:
    if missing := RPCS.keys() - {case.rpc for case in cases if not case.refusal}:
        sys.exit(f"bench/bounds/cases.py has no case for {', '.join(sorted(missing))}")


def main() -> None:
    if (wanted := sys.argv[1:]) not in ([], ["postgresql"]):
        sys.exit(__doc__)
    cases = all_cases()
    require_every_rpc(cases)
    with engines.running(wanted) as started:
        if len(started.daemons) < len(wanted):
            sys.exit("This run needs PostgreSQL.")
        with capped_server(started) as server:
            figures = measure(server, cases)
    print(json.dumps(figures, indent=2))
    sys.exit(bool(figures["failures"]) or not figures["survived"])


if __name__ == "__main__":
    main()
