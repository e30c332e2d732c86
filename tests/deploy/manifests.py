"""Renders the manifests, and runs their containers as local processes."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from dev.daemon import Daemon, free_port
from dev.mesh import is_serving
from tests.engines import program
from tests.processes import environment

ROOT = Path(__file__).parents[2]
K8S = ROOT / "k8s"
COMPONENTS = sorted({path.name for path in (K8S / "components").iterdir()} - {"staging"})


def run(name, *arguments, **options):
    command = [program(name), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def render(overlay, folder=None, components=()):
    """With a folder, as a user does: from a kustomization of their own."""
    path = K8S / "overlays" / overlay
    if folder:
        own = {
            "resources": [os.path.relpath(path, folder)],
            "components": [os.path.relpath(K8S / "components" / c, folder) for c in components],
        }
        (folder / "kustomization.yaml").write_text(yaml.dump(own))
    return list(yaml.safe_load_all(run("kustomize", "build", folder or path)))


def of_kind(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


class Pod:
    """A workload's container, with its own command and environment, but local addresses and files.

    `addresses` replaces whole values, and `secrets` has the keys of each Secret that exists.
    """

    def __init__(self, workload, objects, folder, secrets, addresses=None, port=None):
        spec = workload["spec"]["template"]["spec"]
        (container,) = spec["containers"]
        self.port, self.health_port, self.metrics_port = (
            port or free_port(),
            free_port(),
            free_port(),
        )
        self.http_port = free_port()
        self.folder = folder / f"{workload['metadata']['name']}-{self.port}"
        self.folder.mkdir()
        assert container["command"] == ["circulo"]
        self.circulo = [sys.executable, "-m", "circulo_cli"]
        self.command = [*self.circulo, *container["args"]]

        variables = {}
        for source in container["envFrom"]:
            if "configMapRef" in source:
                variables |= of_kind(objects, "ConfigMap")[source["configMapRef"]["name"]]["data"]
            else:
                variables |= secrets.get(source["secretRef"]["name"], {})
        variables |= {each["name"]: each["value"] for each in container["env"]}
        local = {
            "0.0.0.0:50051": f"127.0.0.1:{self.port}",
            "0.0.0.0:50080": f"127.0.0.1:{self.http_port}",
            "0.0.0.0": "127.0.0.1",
            "9464": str(self.metrics_port),
            **(addresses or {}),
        }
        if probe := container.get("readinessProbe"):
            local[f"0.0.0.0:{probe['grpc']['port']}"] = f"127.0.0.1:{self.health_port}"
        variables = {name: local.get(value, value) for name, value in variables.items()}

        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        given = dict(variables)
        for mount in container["volumeMounts"]:
            place = self.folder / mount["name"]
            place.mkdir()
            secret_name = volumes[mount["name"]].get("secret", {}).get("secretName")
            for key, value in secrets.get(secret_name, {}).items():
                (place / key).write_text(value)
            for name, value in given.items():
                if value.startswith(mount["mountPath"] + "/"):
                    variables[name] = str(place) + value.removeprefix(mount["mountPath"])
        self.environment = environment(**variables)
        self.daemon = Daemon(
            self.command,
            self.port,
            self.folder / "log",
            lambda _: is_serving(self.health_port),
            self.environment,
        )

    def run(self, *arguments):
        """The container's own command, or another as `kubectl exec` would run it."""
        command = [*self.circulo, *arguments] if arguments else self.command
        return subprocess.run(
            command,
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )
