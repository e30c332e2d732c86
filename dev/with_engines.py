"""Runs a command beside each installed engine that no `CIRCULO_TEST_*` variable names."""

import os
import subprocess
import sys

from dev import engines

_VARIABLES = {
    "postgresql": "CIRCULO_TEST_DATABASE_URL",
    "cassandra": "CIRCULO_TEST_SCYLLA_HOSTS",
    "redis": "CIRCULO_TEST_REDIS_URL",
}


def main() -> int:
    needed = [engine for engine, variable in _VARIABLES.items() if variable not in os.environ]
    with engines.running(needed) as started:
        variables = {f"CIRCULO_TEST_{k.upper()}": v for k, v in started.settings().items()}
        return subprocess.run(sys.argv[1:], env={**os.environ, **variables}).returncode


if __name__ == "__main__":
    sys.exit(main())
