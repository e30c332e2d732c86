import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import grpc
import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from circulo.rules.v1 import rules_pb2
from circulo_core.api.auth.rules import Rule
from circulo_core.errors import UsageError
from tests import http_calls
from tests.client import RPCS, Client, reason_of, refused
from tests.rankers import ranker, scoring
from tests.tokens import SECRET, token

BACK_END = {"CreateUser", "DeleteUser", "WatchAllNotifications", "WatchEvents"}
ADMIN = {"SuspendUser", "UnsuspendUser", "RebuildIndex", "GetIndexStatus", "ExplainPost"}
NAMES = {"jwt_issuer": "https://id.example", "jwt_audience": "circulo"}
CLAIMS = {"iss": "https://id.example", "aud": "circulo"}


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def net(serve):
    server = serve(jwt_secret=SECRET)
    server.token = token("service")
    server.users("v", "a", "b")
    return server


def scopes_for(rpc):
    """As the contract words it."""
    service = rpc.containing_service.full_name
    if rpc.name in ("Rank", "Score"):
        return {"mesh", "service", "admin"}
    if ".internal." in service:
        return {"mesh"}
    if rpc.name in ADMIN or service.endswith(("ImportService", "FanoutService", "AdminService")):
        return {"admin"}
    return {"service", "admin"} if rpc.name in BACK_END else {"user", "service", "admin"}


def answer(net, rpc, bearer):
    """Why the call, made as v, was turned away; or None if it reached the RPC's own rules."""
    fields = {
        name: "v" for name in ("viewer_id", "actor_id") if name in rpc.input_type.fields_by_name
    }
    if rpc.name == "UpdateUser":
        fields["user"] = {"user_id": "v"}
    data = message_factory.GetMessageClass(rpc.input_type)(**fields).SerializeToString()
    path = f"/{rpc.containing_service.full_name}/{rpc.name}"
    options = Client(net.address, bearer).options()
    try:
        if net.http_url:
            response = http_calls.call(net.http_url, rpc, data, bearer)
            if rpc.server_streaming:
                next(response, None)
                response.cancel()
        elif rpc.server_streaming:
            next(net.channel.unary_stream(path)(data, **options), None)
        else:
            net.channel.unary_unary(path)(data, **options)
    except grpc.RpcError as error:
        if error.code().name != "INVALID_ARGUMENT":
            return error.code().name, reason_of(error)


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_every_rpc_gives_every_token_the_contracts_answer(net):
    paths = net.process.runtime.local_methods
    names = [path[1:].replace("/", ".") for path in paths]
    assert {rpc.full_name for rpc in RPCS.values()} < set(names)
    no_scope, wrong_user = (("PERMISSION_DENIED", r) for r in ("SCOPE_REQUIRED", "WRONG_USER"))
    for rpc in map(descriptor_pool.Default().FindMethodByName, names):
        scopes, everything = scopes_for(rpc), "user service admin mesh"
        expected = {
            "": ("UNAUTHENTICATED", "TOKEN_MISSING"),
            token(everything, "v", exp=time.time() - 1): ("UNAUTHENTICATED", "TOKEN_EXPIRED"),
            token(everything, "v", key=SECRET.upper()): ("UNAUTHENTICATED", "TOKEN_REJECTED"),
            token("user", "a"): wrong_user if "user" in scopes else no_scope,
            token("openid profile", "v"): no_scope,
            token("ranking"): None if rpc.name in ("Rank", "Score") else no_scope,
            **{token(s, "v"): None if s in scopes else no_scope for s in everything.split()},
        }
        if net.http_url and ".internal." in rpc.full_name:
            expected = dict.fromkeys(expected, ("UNIMPLEMENTED", None))
        assert {bearer: answer(net, rpc, bearer) for bearer in expected} == expected, rpc.full_name


@pytest.mark.parametrize(
    ("request_name", "options"),
    [
        ("FollowRequest", {}),
        ("FollowRequest", {rules_pb2.scope: rules_pb2.SCOPE_USER}),
        ("CreateUserRequest", {rules_pb2.scope: rules_pb2.SCOPE_USER, rules_pb2.rate: 1}),
    ],
    ids=["no scope", "no rate", "no actor"],
)
def test_an_rpc_without_a_whole_rule_is_refused_even_by_an_open_server(
    serve, monkeypatch, request, request_name, options
):
    name = f"circulo.graph.v1.{request_name}"
    file = FileDescriptorProto(name=request.node.name, package=f"test{id(options)}")
    file.dependency.append(RPCS[request_name.removesuffix("Request")].input_type.file.name)
    method = file.service.add(name="New").method.add(name="New", input_type=name, output_type=name)
    for option, value in options.items():
        method.options.Extensions[option] = value
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    rule = Rule.of(added.services_by_name["New"].methods[0])
    monkeypatch.setattr(Rule, "of", lambda _: rule)
    with refused("PERMISSION_DENIED", naming="no rule"):
        serve().users("a")


def test_a_user_cannot_reach_further_through_a_field(net):
    net.post("a", "p")
    user = Client(net.address, token("user", "v"))
    assert user.GetPost(anonymous=True, post_id="p").post.post_id == "p"
    with refused("PERMISSION_DENIED", "SCOPE_REQUIRED", "allow_missing"):
        user.UpdateUser(user={"user_id": "v"}, allow_missing=True)
    for client in (user, net):
        with refused("PERMISSION_DENIED", "SCOPE_REQUIRED", "as_admin"):
            client.RemovePost(actor_id="v", post_id="p", as_admin=True)
        with refused("PERMISSION_DENIED", "ROLE_REQUIRED"):
            client.RemovePost(actor_id="v", post_id="p")


def test_only_the_back_end_writes_service_custom(net):
    user, badge = Client(net.address, token("user", "v")), {"verified": True}
    user.community("g", "v", service_custom={})
    for write in (
        lambda client: client.update("UpdateUser", "user", "v", service_custom=badge),
        lambda client: client.community("official", "v", service_custom=badge),
        lambda client: client.update(
            "UpdateCommunity", "community", "g", "v", service_custom=badge
        ),
    ):
        with refused("PERMISSION_DENIED", "SCOPE_REQUIRED", "service_custom"):
            write(user)
        write(net)
    with refused("PERMISSION_DENIED", "SCOPE_REQUIRED", "service_custom"):
        user.update("UpdateUser", "user", "v", service_custom={})
    forged = {"user_id": "v", "custom": {"k": 1}, "service_custom": {"staff": True}}
    stored = user.UpdateUser(user=forged, update_mask={"paths": ["custom"]}).user
    assert (dict(stored.custom), dict(stored.service_custom)) == ({"k": 1}, badge)


def test_an_admins_token_moderates_everything_under_its_name(net):
    net.post("a", "p")
    admin = Client(net.address, token("admin", "ops"))
    admin.RemovePost(actor_id="ops", post_id="p")
    admin.SuspendUser(user_id="a")
    entries = admin.ListAuditEntries(viewer_id="ops").entries
    assert [(entry.actor_id, entry.as_admin) for entry in entries] == [("ops", True)] * 2


@pytest.mark.parametrize(
    ("bearer", "cause"),
    [
        ("not a token", "well-formed"),
        (token("service", exp=None), "no `exp`"),
        (token("service", exp="soon"), "well-formed"),
        (token("service", nbf=time.time() + 3000), "valid yet"),
        (token("service", aud="elsewhere"), "--jwt-audience"),
        (token("user"), "no `sub`"),
        (token("service", key=None, algorithm="none"), "isn't signed"),
    ],
    ids=lambda value: value[-20:] if " " in value else "",
)
def test_a_token_is_refused_with_its_cause(net, bearer, cause):
    with refused("UNAUTHENTICATED", "TOKEN_REJECTED", cause):
        Client(net.address, bearer).home("v")


def test_issuer_audience_and_two_secrets(serve):
    net = serve(jwt_secret=SECRET, jwt_other_secret=SECRET.upper(), **NAMES)
    for key in (SECRET, SECRET.upper()):
        Client(net.address, token(["service"], key=key, **CLAIMS)).users("a")
    for claims in ({"iss": "other"}, {"iss": None}, {"aud": "other"}, {"aud": None}):
        with refused("UNAUTHENTICATED", "TOKEN_REJECTED"):
            Client(net.address, token("service", **CLAIMS | claims)).users("a")


def test_a_stream_ends_when_its_token_expires_and_so_does_a_remembered_token(net):
    user = Client(net.address, token("user", "v", exp=int(time.time()) + 3))
    with user.WatchHomeFeed(viewer_id="v") as stream, refused("UNAUTHENTICATED", "TOKEN_EXPIRED"):
        next(stream)
    with refused("UNAUTHENTICATED", "TOKEN_EXPIRED"):
        user.home("v")


def test_health_needs_no_token_and_reflection_needs_any(net):
    def services(client):
        reflect = reflection_pb2_grpc.ServerReflectionStub(client.channel).ServerReflectionInfo
        request = reflection_pb2.ServerReflectionRequest(list_services="")
        return next(reflect(iter([request]), **client.options())).list_services_response.service

    assert Client(net.address).health()
    assert services(Client(net.address, token("user", "v")))
    with refused("UNAUTHENTICATED", "TOKEN_MISSING"):
        services(Client(net.address))


def pem(key):
    return key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def test_public_keys_come_from_a_file_that_may_change(serve, tmp_path):
    keys = {
        "RS256": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
    }
    path = tmp_path / "keys.pem"
    path.write_bytes(b"".join(map(pem, keys.values())))
    net = serve(jwt_public_key_file=str(path))
    for algorithm, key in keys.items():
        Client(net.address, token("service", key=key, algorithm=algorithm, kid="any")).users("a")
    with refused("UNAUTHENTICATED", "TOKEN_REJECTED"):
        Client(net.address, token("service")).users("a")
    read_log = descriptor_pool.Default().FindMethodByName(
        "circulo.internal.post.v1.PostInternalService.ReadLog"
    )
    assert answer(net, read_log, token("mesh", key=keys["EdDSA"], algorithm="EdDSA"))
    path.write_bytes(pem(keys["ES256"]))
    net.step("refreshing keys")
    with refused("UNAUTHENTICATED", "TOKEN_REJECTED"):
        Client(net.address, token("service", key=keys["RS256"], algorithm="RS256")).users("a")


@contextmanager
def provider(published, fetches):
    class Keys(BaseHTTPRequestHandler):
        def do_GET(self):
            fetches.append(self.path)
            listed = [
                jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
                for kid, key in published.items()
            ]
            self.send_response(200 if listed else 503)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": listed}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Keys) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/keys"
        finally:
            server.shutdown()


def test_a_providers_keys_rotate_and_outlast_its_outage(serve, monkeypatch):
    monkeypatch.setattr("circulo_core.api.auth.keys.REFETCH_SECONDS", 0)
    keys = {kid: ec.generate_private_key(ec.SECP256R1()) for kid in ("old", "new")}
    published, fetches = {}, []

    def call(kid):
        Client(
            net.address, token("service", key=keys[kid], algorithm="ES256", kid=kid, **CLAIMS)
        ).users("a")

    with provider(published, fetches) as url:
        net = serve(jwt_jwks_url=url, **NAMES)
        with refused("UNAVAILABLE"):
            call("old")
        published["old"] = keys["old"]
        call("old")
        published.clear()
        published["new"] = keys["new"]
        call("new")
        monkeypatch.setattr("circulo_core.api.auth.keys.REFETCH_SECONDS", 1e9)
        fetches.clear()
        for _ in range(5):
            with refused("UNAUTHENTICATED", "TOKEN_REJECTED"):
                call("old")
        assert fetches == []
    call("new")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"jwt_secret": "x" * 31}, "at least 32 bytes"),
        ({"jwt_secret": SECRET, "jwt_other_secret": "short"}, "--jwt-other-secret"),
        ({"jwt_secret": "-----BEGIN PUBLIC KEY-----" + SECRET}, "--jwt-public-key-file"),
        ({"jwt_other_secret": SECRET}, "need a key"),
        ({"tls": True}, "needs --tls-cert-file"),
        ({"jwt_public_key_file": __file__}, "public keys"),
        ({"jwt_jwks_url": "http://id.example/keys", **NAMES}, "https://"),
        ({"jwt_jwks_url": "https://id.example/keys"}, "--jwt-audience"),
        (
            {"jwt_jwks_url": "https://id.example/keys", "graph_target": "127.0.0.1:1", **NAMES},
            "takes --jwt-secret",
        ),
    ],
)
def test_unsafe_keys_stop_the_start(serve, settings, cause):
    with pytest.raises(UsageError, match=cause):
        serve(**settings)


def test_services_sign_for_each_other_and_say_so_when_their_secrets_differ(net, serve, caplog):
    net.post("a", "p")
    elsewhere = {"graph_target": net.address, "post_target": net.address}
    feed = serve(jwt_secret=SECRET, **elsewhere)
    assert Client(feed.address, token("user", "a")).home("a") == ["p"]
    with refused("UNAVAILABLE"):
        serve(**elsewhere).home("a")
    assert "refuses our token" in caplog.text


@pytest.mark.usefixtures("patient")
def test_a_users_own_ranker_gets_a_token_that_opens_nothing_else(serve):
    seen = []

    def rank(request, context):
        seen.append(dict(context.invocation_metadata())["authorization"].split()[1])
        return scoring(len)(request, context)

    with ranker(rank) as address:
        net = serve(jwt_secret=SECRET, ranking_target=address)
        net.token = token("service")
        net.users("a")
        net.post("a", "p")
        net.GetHomeFeed(viewer_id="a")
    assert jwt.decode(seen[0], SECRET, ["HS256"])["scope"] == "ranking"
