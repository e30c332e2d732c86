"""What other people's controllers need of the rendered manifests. None of them runs here."""

import re

import pytest
import yaml

from circulo_core.runtime.settings import Settings
from tests.deploy.conftest import MANUAL
from tests.deploy.manifests import COMPONENTS, K8S, of_kind, render, run
from tests.deploy.test_manifests import selects


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return render("production", tmp_path_factory.mktemp("everything"), COMPONENTS)


def ports_open_to_anywhere(objects, deployment):
    labels = of_kind(objects, "Deployment")[deployment]["spec"]["template"]["metadata"]["labels"]
    return {
        (port["port"], port.get("protocol", "TCP"))
        for policy in of_kind(objects, "NetworkPolicy").values()
        if selects(policy["spec"]["podSelector"], labels)
        for rule in policy["spec"].get("egress", ())
        if "to" not in rule
        for port in rule["ports"]
    }


@pytest.mark.parametrize(
    ("overlay", "deployment"), [("production", "circulo-feed"), ("replicated", "circulo")]
)
def test_servers_reach_dns_on_the_host_and_stores_outside_the_cluster(overlay, deployment):
    stores = {(port, "TCP") for port in (5432, 6432, 25060, 6379, 6380, 9042)}
    assert ports_open_to_anywhere(render(overlay), deployment) > {(53, "UDP"), (53, "TCP"), *stores}


def build_from_the_manual(folder, *markers):
    """Joins the manual's YAML blocks that have the markers into a kustomization."""
    blocks = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    chosen = [next(block for block in blocks if marker in block) for marker in markers]
    (folder / "k8s").symlink_to(K8S)
    (folder / "deploy").mkdir()
    (folder / "deploy/kustomization.yaml").write_text("".join(chosen))
    return list(yaml.safe_load_all(run("kustomize", "build", folder / "deploy")))


def test_the_manuals_patch_opens_another_port(tmp_path):
    objects = build_from_the_manual(tmp_path, "overlays/production", "out-to-postgresql")
    assert (12691, "TCP") in ports_open_to_anywhere(objects, "circulo-graph")


@pytest.mark.parametrize("overlay", ["production", "replicated"])
def test_postgresql_has_a_connection_for_every_pod_at_the_height_of_a_rollout(tmp_path, overlay):
    objects = render(overlay, tmp_path, ["postgresql"])
    (cluster,) = of_kind(objects, "Cluster").values()
    (config,) = of_kind(objects, "ConfigMap").values()
    each = int(config["data"].get("CIRCULO_DATABASE_CONNECTIONS", Settings.database_connections))
    # The migration has a pool too, and PostgreSQL and its operator keep some for themselves.
    pods, reserved = 1, 20
    for name, deployment in of_kind(objects, "Deployment").items():
        if "circulo-db-app" in str(deployment):
            most = of_kind(objects, "HorizontalPodAutoscaler")[name]["spec"]["maxReplicas"]
            # A pod that is stopping no longer counts towards the surge.
            pods += most + 2 * deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"]
    assert pods > 10
    assert pods * each + reserved <= int(
        cluster["spec"]["postgresql"]["parameters"]["max_connections"]
    )
    assert cluster["spec"]["postgresql"]["synchronous"]["failoverQuorum"] is True


def test_scylladb_is_a_supported_release_with_a_rack_for_each_copy_and_pinned_cpus(everything):
    spec = of_kind(everything, "ScyllaCluster")["circulo"]["spec"]
    versions = [[*map(int, spec[name].split("."))] for name in ("version", "agentVersion")]
    assert versions[0] >= [2025, 1]
    assert versions[1] >= [3, 7]
    racks = spec["datacenter"]["racks"]
    assert len(racks) == Settings.scylla_replication
    for resources in (rack[name] for rack in racks for name in ("resources", "agentResources")):
        assert resources["requests"] == resources["limits"]


def test_the_gateway_lets_streams_run_and_speaks_tls_to_servers_that_require_it(everything):
    (route,) = of_kind(everything, "GRPCRoute").values()
    timeouts = of_kind(everything, "BackendTrafficPolicy")["circulo"]["spec"]
    assert [(ref["kind"], ref["name"]) for ref in timeouts["targetRefs"]] == [
        (kind, name) for kind in ("GRPCRoute", "HTTPRoute") for name in of_kind(everything, kind)
    ]
    assert timeouts["timeout"]["http"]["requestTimeout"] == "0s"
    assert "grpc.reflection.v1.ServerReflection" in str(route)
    backends = {ref["name"] for rule in route["spec"]["rules"] for ref in rule["backendRefs"]}
    tls = of_kind(everything, "BackendTLSPolicy")["circulo"]["spec"]
    assert {ref["name"] for ref in tls["targetRefs"]} == backends
    assert "h2c" not in str(of_kind(everything, "Service"))


@pytest.mark.parametrize(
    ("overlay", "components"),
    [("production", COMPONENTS), ("production", []), ("replicated", ["redis"]), ("single", [])],
)
def test_staging_shares_no_object_and_no_address_with_production(
    everything, tmp_path, overlay, components
):
    def names(objects):
        return {(o["kind"], o["metadata"].get("namespace"), o["metadata"]["name"]) for o in objects}

    staging = render(overlay, tmp_path, [*components, "staging"])
    assert names(staging).isdisjoint(names(everything))
    namespaces = {namespace for _, namespace, _ in names(staging)} - {None}
    assert namespaces == of_kind(staging, "Namespace").keys()
    text = yaml.dump_all(staging)
    assert not re.search(r'circulo-scylla|metadata\.name: circulo\n|namespace="circulo"', text)
    assert ("circulo-client.circulo-staging-scylla" in text) == ("scylladb" in components)
    assert "PrometheusRule" not in text
    for deployment in of_kind(staging, "Deployment").values():
        for source in deployment["spec"]["template"]["spec"]["containers"][0].get("envFrom", ())[
            :1
        ]:
            assert source["configMapRef"]["name"] in of_kind(staging, "ConfigMap")


def test_the_manuals_staging_builds(tmp_path):
    objects = build_from_the_manual(tmp_path, "components/staging")
    assert of_kind(objects, "Namespace").keys() == {"circulo-staging"}
