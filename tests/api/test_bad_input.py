import grpc
import pytest
from google.protobuf.struct_pb2 import Struct
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from circulo_core.api.validation import field_check
from tests.client import RPCS, refused, request_type
from tests.fields import each_field, is_id, is_message, is_string, nested, with_value


def test_every_field_has_a_limit():
    assert all(field_check(path[-1]) for _, path, _ in each_field(lambda _: True))


@pytest.mark.parametrize(
    ("wanted", "values"),
    [
        (is_string, ["a\x00b", "x" * 70_000]),
        (is_id, ["é" * 64 + "x", " a", "a\u00a0", "a\nb", "a\x7f", "a\x85b"]),
        (lambda field: field.enum_type, [99, -1]),
        (lambda field: field.name in ("page_size", "push_threshold"), [-1]),
        (is_message("Timestamp"), [{"seconds": -1}, {"seconds": 2**62}, {"nanos": 10**9}]),
        (
            is_message("Struct"),
            [{"a\x00": 1}, {"a": ["\x00"]}, {"a": -(2**53)}, {"a": float("nan")}, nested(25)],
        ),
    ],
    ids=["strings", "ids", "enums", "numbers", "times", "custom"],
)
def test_a_bad_value_in_any_field_is_refused_by_name_before_any_query(net, wanted, values):
    cases = list(each_field(wanted))
    assert cases
    with net.statements() as statements:
        for name, path, spelled in cases:
            for value in values:
                with refused("INVALID_ARGUMENT", "INVALID_FIELD", naming=spelled + " "):
                    getattr(net, name)(**with_value(path, value))
    assert statements == []


def test_every_rpc_with_a_viewer_or_actor_requires_one(net):
    for name, rpc in RPCS.items():
        for who in {"viewer_id", "actor_id"} & set(rpc.input_type.fields_by_name):
            with refused("INVALID_ARGUMENT", naming=f"{who} is required"):
                getattr(net, name)()
    with refused("INVALID_ARGUMENT", naming="anonymous"):
        net.GetUser(viewer_id="v", anonymous=True, user_id="a")


@pytest.mark.parametrize("paths", [[], ["*"], ["author_id"], ["text", "custom.key"]])
def test_a_bad_mask_is_refused(net, paths):
    net.post("a", "p")
    with refused("INVALID_ARGUMENT", naming="update_mask"):
        net.UpdatePost(
            actor_id="a", post={"post_id": "p", "text": "x"}, update_mask={"paths": paths}
        )


@pytest.mark.parametrize(
    ("post", "field"),
    [
        ({}, "post.text"),
        ({"text": "x", "author_id": "b"}, "post.author_id"),
        ({"media": [{"url": "u"}]}, "post.media[0].kind"),
        ({"text": "x", "tags": [""]}, "post.tags[0]"),
        ({"text": "x", "visibility": "VISIBILITY_COMMUNITY"}, "post.visibility"),
        ({"text": "x", "visibility": "VISIBILITY_FOLLOWERS", "community_id": "g"}, "visibility"),
    ],
)
def test_a_malformed_post_is_refused(net, post, field):
    with refused("INVALID_ARGUMENT", naming=field):
        net.CreatePost(actor_id="a", post=post)


def test_bytes_that_do_not_parse_are_refused(net):
    with refused("INVALID_ARGUMENT", naming="UTF-8"):
        net.send("DeleteUser", b"\x0a\x02\xff\xfe")


def test_an_empty_request_is_never_an_internal_error(net):
    for name in RPCS:
        try:
            net.send(name, request_type(name)().SerializeToString())
            code = grpc.StatusCode.OK
        except grpc.RpcError as error:
            code = error.code()
        assert code.name in ("OK", "INVALID_ARGUMENT"), name


def test_no_exception_text_leaves_the_server(net, monkeypatch):
    monkeypatch.setattr("post_svc.store.load_small", lambda *_: {}["secret"])
    with pytest.raises(grpc.RpcError) as caught:
        net.GetPost(viewer_id="v", post_id="p")
    assert caught.value.code() == grpc.StatusCode.INTERNAL
    assert "secret" not in str(caught.value)


def test_every_service_has_health_and_reflection(net):
    services = {rpc.containing_service.full_name for rpc in RPCS.values()}
    assert services <= set(ProtoReflectionDescriptorDatabase(net.channel).get_services())
    for service in ["", *services]:
        request = health_pb2.HealthCheckRequest(service=service)
        status = health_pb2_grpc.HealthStub(net.channel).Check(request).status
        assert status == health_pb2.HealthCheckResponse.SERVING


def test_unknown_fields_are_stored_nowhere(net):
    """Python's parser keeps a Struct's entry as unknown if it has an unknown field of its own.
    Other parsers read it, so it would pass by every check, `service_custom`'s too.
    """
    entry = Struct(fields={"smuggled": {"bool_value": True}}).SerializeToString()[2:] + b"\x18\x01"
    smuggling = Struct.FromString(bytes([10, len(entry)]) + entry)
    profile = {"custom": smuggling, "service_custom": smuggling}
    post = {"author_id": "a", "text": "x", "custom": smuggling, "create_time": {"seconds": 10**9}}
    for name, request in {
        "CreateCommunity": {"actor_id": "a", "community": {"community_id": "g", **profile}},
        "UpdateUser": {"user": {"user_id": "a", **profile}, "update_mask": {"paths": [*profile]}},
        "ImportUsers": {"rows": [{"user_id": "new", **profile}]},
        "CreatePost": {"actor_id": "a", "post": post},
        "ImportPosts": {"rows": [{"post_id": "p", **post}]},
    }.items():
        data = request_type(name)(**request).SerializeToString()
        assert b"smuggled" in data
        net.send(name, data)
    assert not [row for rows in net.every_row().values() for row in rows if b"smuggled" in row]
