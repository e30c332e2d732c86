"""Adds a release's fixture to `releases/`: `python -m tests.upgrade.add_release COMMIT`.

That commit's code writes the data, with this interpreter's packages. It needs pg_dump, and the
PostgreSQL and Cassandra servers that `python -m dev.with_engines` provides.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="A released commit or tag. It names the fixture.")
    commit = parser.parse_args().commit
    archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
    with TemporaryDirectory() as source:
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        shutil.copytree(HERE, Path(source, "tests", "upgrade"), dirs_exist_ok=True)
        record = [sys.executable, "-m", "tests.upgrade.record", HERE / "releases" / commit]
        subprocess.run(record, cwd=source, env=os.environ | {"PYTHONPATH": source}, check=True)


if __name__ == "__main__":
    main()
