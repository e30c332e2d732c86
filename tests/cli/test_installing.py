"""Installs the project as users do. That needs a package registry."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(tmp_path, source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--quiet", package, cwd=tmp_path)
    assert "Home feed of ada, ranked" in run("venv/bin/circulo", "demo", "--exit", cwd=tmp_path)


def test_the_client_package_has_the_servers_version_and_some_of_its_requirements():
    whole, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client")
    )
    assert client["version"] == whole["version"]
    assert set(client["dependencies"]) < set(whole["dependencies"])


@pytest.mark.long
@pytest.mark.parametrize(
    "source", [ROOT / "client", f"git+{ROOT.as_uri()}#subdirectory=client"], ids=["folder", "git"]
)
def test_the_client_package_calls_a_server_and_installs_no_driver(
    tmp_path, circulo_address, source
):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--quiet", source, cwd=tmp_path)
    installed = run("venv/bin/pip", "freeze", cwd=tmp_path).lower()
    assert not any(name in installed for name in ("asyncpg", "scylla", "numpy", "sqlalchemy"))
    program = f"""
from circulo.client import Client, User
print(Client("{circulo_address}").create_user(user=User(user_id="ann")).user.user_id)
"""
    assert run("venv/bin/python", "-c", program, cwd=tmp_path) == "ann\n"
