import json
import subprocess
from contextlib import ExitStack
from itertools import product

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from circulo.contract import service_of
from circulo.targets import SERVICES
from dev.daemon import Daemon, free_port
from tests.client import RPCS, Client, wait_for
from tests.deploy.manifests import COMPONENTS, ROOT, Pod, of_kind, render, run
from tests.engines import program
from tests.processes import environment, one_line_failure
from tests.tokens import SECRET, token

CALLS = {
    "graph": "",
    "post": "graph interaction",
    "fanout": "graph post",
    "ranking": "",
    "interaction": "graph post",
    "feed": "graph post interaction ranking",
    "notification": "graph post interaction",
    "search": "graph post feed",
}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Gives the command that reaches a real kube-apiserver."""
    folder, (store, peers, port) = (
        tmp_path_factory.mktemp("cluster"),
        (free_port() for _ in range(3)),
    )
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    key = rsa.generate_private_key(65537, 2048).private_bytes(*pem, serialization.NoEncryption())
    (folder / "key").write_bytes(key)
    (folder / "tokens").write_text(f"{SECRET},admin,1,system:masters\n")
    etcd = f"""--listen-client-urls=http://127.0.0.1:{store} --listen-peer-urls=http://127.0.0.1:{peers}
        --advertise-client-urls=http://127.0.0.1:{store}"""
    api = f"""--etcd-servers=http://127.0.0.1:{store} --bind-address=127.0.0.1 --secure-port={port}
        --advertise-address=127.0.0.1 --cert-dir=certificates --token-auth-file=tokens
        --service-account-key-file=key --service-account-signing-key-file=key
        --service-account-issuer=test --endpoint-reconciler-type=none
        --disable-admission-plugins=ServiceAccount"""
    command = ["kubectl", f"--server=https://127.0.0.1:{port}", f"--token={SECRET}"]
    command += ["--insecure-skip-tls-verify", "--kubeconfig=/dev/null", f"--cache-dir={folder}"]
    with ExitStack() as stack:
        for name, flags, its_port in (("etcd", etcd, store), ("kube-apiserver", api, port)):
            daemon = Daemon([program(name), *flags.split()], its_port, folder / f"{name}.log")
            daemon.start()
            stack.callback(daemon.stop)
            daemon.wait_until_ready()
        program("kubectl")
        wait_for(
            lambda: (
                not subprocess.run(
                    [*command, "get", "--raw=/readyz"], capture_output=True
                ).returncode
            )
        )
        yield [*command, "apply", "--warnings-as-errors", "--validate=strict", "--filename=-"]


@pytest.mark.parametrize(
    ("overlay", "components"),
    [
        ("single", []),
        ("replicated", []),
        ("production", []),
        ("production", COMPONENTS),
        ("production", [*COMPONENTS, "staging"]),
    ],
)
def test_a_real_api_server_accepts_it_in_a_restricted_namespace(
    kubectl, tmp_path, overlay, components
):
    objects = render(overlay, tmp_path, components)
    is_built_in = [
        each["apiVersion"].partition("/")[0]
        in ("v1", "apps", "batch", "policy", "autoscaling", "networking.k8s.io")
        for each in objects
    ]
    assert all(is_built_in) or components
    assert not of_kind(objects, "Secret")
    run(*kubectl, input=yaml.dump_all(of_kind(objects, "Namespace").values()))
    built_in = [each for each, is_known in zip(objects, is_built_in, strict=True) if is_known]
    run(*kubectl, "--dry-run=server", input=yaml.dump_all(built_in))

    privileged = next(iter(of_kind(objects, "Deployment").values()))
    del privileged["spec"]["template"]["spec"]["securityContext"]
    with pytest.raises(AssertionError, match="restricted"):
        run(*kubectl, "--dry-run=server", input=yaml.dump(privileged))


@pytest.mark.parametrize("component", COMPONENTS)
def test_each_component_builds_by_itself(tmp_path, component):
    assert render("production", tmp_path, [component]) != render("production")


def selects(selector, labels):
    conditions = [{"key": k, "values": [v]} for k, v in selector.get("matchLabels", {}).items()]
    return all(
        labels.get(c["key"]) in c["values"]
        for c in conditions + selector.get("matchExpressions", [])
    )


def test_network_policies_open_just_the_calls_that_services_make():
    objects = render("production")
    policies = [policy["spec"] for policy in of_kind(objects, "NetworkPolicy").values()]
    pods = {
        name.removeprefix("circulo-"): each["spec"]["template"]["metadata"]["labels"]
        for name, each in of_kind(objects, "Deployment").items()
    }

    def allows(own, direction, peers, other):
        return any(
            {"port": 50051} in rule["ports"] and selects(peer["podSelector"], other)
            for policy in policies
            if selects(policy["podSelector"], own)
            for rule in policy.get(direction, ())
            for peer in rule.get(peers, ())
        )

    assert {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]} in policies
    for caller, callee in product(SERVICES, repeat=2):
        is_made = callee in CALLS[caller].split()
        assert allows(pods[caller], "egress", "to", pods[callee]) == is_made
        assert allows(pods[callee], "ingress", "from", pods[caller]) == is_made
    for name, labels in pods.items():
        assert allows(labels, "ingress", "from", {"circulo-caller": "true"}) == (name != "ranking")
        assert not allows(labels, "ingress", "from", {})


def test_the_gateway_routes_each_public_service_to_its_own_pods(tmp_path):
    objects = render("production", tmp_path, ["gateway"])
    (route,), (http,) = (of_kind(objects, kind).values() for kind in ("GRPCRoute", "HTTPRoute"))
    routed = {
        match["method"]["service"]: rule["backendRefs"][0]["name"]
        for rule in route["spec"]["rules"]
        for match in rule["matches"]
        if match["method"]["service"].startswith("circulo.")
    }
    public = [rpc for name, rpc in RPCS.items() if name != "Rank"]
    assert routed == {r.containing_service.full_name: f"circulo-{service_of(r)}" for r in public}
    assert {
        match["path"]["value"]: rule["backendRefs"]
        for rule in http["spec"]["rules"]
        for match in rule["matches"]
    } == {f"/{service}": [{"name": name, "port": 50080}] for service, name in routed.items()}


@pytest.mark.parametrize(
    ("secrets", "flag"),
    [({}, "-file"), ({"circulo-jwt": {"secret": SECRET}}, "--database-url-file")],
)
def test_a_missing_secret_stops_the_start_with_one_line(tmp_path, secrets, flag):
    objects = render("production")
    pod = Pod(of_kind(objects, "Deployment")["circulo-graph"], objects, tmp_path, secrets)
    assert f"{flag}: No such file" in one_line_failure(pod.run())


def test_the_single_overlay_serves_from_its_volume(tmp_path):
    objects = render("single")
    (deployment,) = of_kind(objects, "Deployment").values()
    pod = Pod(deployment, objects, tmp_path, {"circulo-jwt": {"secret": SECRET}})
    pod.daemon.start()
    try:
        pod.daemon.wait_until_ready()
        client = Client(pod.daemon.address, token("service"))
        client.users("a")
        client.http_url = f"http://127.0.0.1:{pod.http_port}"
        assert client.post("a", "p").author_id == "a"
        assert Client(f"127.0.0.1:{pod.health_port}").health("live")
    finally:
        pod.daemon.stop()
    assert list(pod.folder.glob("data/*/graph.sqlite"))


def test_compose_has_every_service_publishes_on_loopback_and_needs_its_secrets():
    command = ("docker-compose", "--file", ROOT / "compose.yaml", "config", "--format=json")
    with pytest.raises(AssertionError, match="openssl rand"):
        run(*command, env=environment())
    secrets = environment(CIRCULO_JWT_SECRET=SECRET, POSTGRES_PASSWORD="x")
    services = json.loads(run(*command, env=secrets))["services"]
    assert all(services[name]["command"] == ["serve", name] for name in SERVICES)
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {
        "127.0.0.1"
    }
