"""What is particular to HTTP. The auth, hiding and generated-request tests run over it too."""

import gzip
import json
import socket
from contextlib import suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import grpc
import pytest

from circulo.contract import RPCS, path_of
from circulo_core.api import limits
from circulo_core.errors import UsageError
from tests.client import Client, refused, wait_for
from tests.http_calls import JSON, Messages, envelope, send
from tests.tokens import SECRET, token

STREAM = {"Content-Type": "application/connect+json"}
SITE = "https://app.example"


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def transport():
    return "http"


def post(net, name, body, headers=JSON):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    response = send(net.http_url, path_of(RPCS[name]), data, headers)
    return response.status, json.load(response)


def connect(net):
    place = urlsplit(net.http_url)
    return socket.create_connection((place.hostname, place.port), timeout=60)


def test_field_names_work_in_both_spellings_in_masks_too(net):
    for name, spelled in (("Snake", "display_name"), ("Camel", "displayName")):
        request = {"user": {"user_id": "v", spelled: name}, "updateMask": f"{spelled}, avatar_url"}
        assert post(net, "UpdateUser", request) == (
            200,
            {"user": {"userId": "v", "displayName": name}},
        )


def test_an_error_names_its_reason_in_plain_text(net):
    status, body = post(net, "GetHomeFeed", {"viewerId": "nobody"})
    assert (status, body["code"], body["message"]) == (
        404,
        "not_found",
        "viewer 'nobody' was not found",
    )
    assert body["details"][0]["debug"] == {"reason": "VIEWER_NOT_FOUND", "domain": "circulo"}


def test_bad_json_is_refused_with_its_place_and_stores_nothing(net):
    def in_post(text):
        return b'{"actor_id": "a", "post": {"text": "x", %s}}' % text

    for body, place in {
        b'{"actor_id": "a",\n "post": {"text": "x",}}': "line 2 column 23",
        b"actor_id=a": "line 1 column 1",
        b"[]": "must be a JSON object",
        b'{"actor_id": "\xff"}': "position 14",
        b'{"actorId": 42}': "actor_id must be a string",
        b'{"post": []}': "post must be a JSON object",
        in_post(b'"visibilty": 2'): "post.visibilty is no field; Post has post_id, author_id",
        in_post(b'"visibility": "followers"'): "post.visibility must be one of VISIBILITY_PUBLIC",
        in_post(b'"visibility": true'): "post.visibility must be one of",
        in_post(b'"visibility": 1.5'): "post.visibility must be one of",
        in_post(b'"visibility": 2, "visibility": null'): "'visibility' twice",
        in_post(b'"postId": "p", "post_id": "q"'): "post.post_id is given twice, once as postId",
        in_post(
            b'"media": [{}, {"alt_text": "", "altText": ""}]'
        ): "post.media[1].alt_text is given",
        in_post(b'"tags": "one"'): "post.tags must be a list",
        in_post(b'"tags": ["a", "b", "\\ud800", "c", 5]'): "post.tags[2] must be a string",
        in_post(b'"tags": [null]'): "post.tags[0] must be a string",
        in_post(b'"media": [{}, {"url": []}]'): "post.media[1].url must be a string",
        in_post(b'"createTime": "2024-01-01"'): "post.create_time must be a time such as",
        in_post(b'"custom": []'): "post.custom must be an object",
        in_post(b'"custom": {"a": NaN}'): "post.custom has a number",
        in_post(b'"custom": {"a": 1%s}' % (b"0" * 400)): "post.custom",
        in_post(b'"custom": {"a": %s}' % (b"[" * 200 + b"]" * 200)): "24 levels",
        in_post(b'"custom": {"a": %s}' % (b"[" * 5_000 + b"]" * 5_000)): "nested too deeply",
        in_post(b'"tags": [%s""]' % (b'"",' * limits.JSON_VALUES)): "50,000 JSON values",
        in_post(b'"\\ud800%s": 1' % (b"x" * 100_000)): "is no field",
    }.items():
        status, error = post(net, "CreatePost", body)
        assert (status, error["details"][0]["debug"]["reason"]) == (400, "INVALID_FIELD"), body
        assert place in error["message"]
        assert len(error["message"]) < 700
    assert net.home("a") == []


def test_an_import_may_be_large_and_a_bad_row_is_named(net):
    rows = [{"user_id": f"u{n}", "custom": {"bio": "a, b" * 100}} for n in range(3_000)]
    assert post(net, "ImportUsers", {"rows": rows}) == (200, {"report": {"added": 3_000}})
    for wrong, cause in (
        ([*rows, {"name": "x"}], "rows[3000].name is no field"),
        ([{}] * 600_000, "5,000 items"),
        ([{"custom": {"a": "x" * 2_000_000}}], "rows[0] isn't valid JSON, or is over the limit"),
        ([{}, 7], "rows[1] must be a JSON object"),
        ("u1", "rows must be a list"),
    ):
        assert cause in post(net, "ImportUsers", {"rows": wrong})[1]["message"]


def test_rows_are_read_as_any_other_json_would_be(net):
    for body, expected in {
        b"{}": {},
        b'{"rows": [ ]}': {},
        b'\xef\xbb\xbf {\r\n"rows" : [ {"user_id": "]},"} ,\n{"user_id": "\xc3\xa9"} ]\n}\n': {
            "added": 2
        },
        b'{"rows":[{"user_id":"long","custom":{"a":"%s"}}]}' % (b"\\u00e9" * 5_000): {"added": 1},
    }.items():
        assert post(net, "ImportUsers", body) == (200, {"report": expected})
    row = b'{"user_id": "never"}'
    for end in (b"", b",]}", b"]", b"]}}", b'], "rows": []}', b" {}]}", b", {]}"):
        error = post(net, "ImportUsers", b'{"rows": [' + row + end)[1]
        assert "line 1 column" in error["message"]
    assert net.BatchGetUsers(anonymous=True, user_ids=["never"]).missing_user_ids


def test_a_client_that_sends_all_before_it_reads_gets_the_refusal(net, monkeypatch):
    monkeypatch.setattr("circulo_server.http.connect._LINGER_SECONDS", 60)
    assert "the limit is" in post(net, "CreatePost", b" " * 20_000_000)[1]["message"]


def test_a_body_has_a_limit_of_chunks(net):
    start = f"POST {path_of(RPCS['GetPolicy'])} HTTP/1.1\r\nHost: localhost\r\n"
    start += "Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n"
    for more, end, answer in (-1, "0\r\n\r\n", b"200 OK"), (0, "", b"400 Bad"):
        with connect(net) as connection:
            connection.sendall((start + "1\r\n \r\n" * (limits.BODY_CHUNKS + more) + end).encode())
            assert answer in connection.recv(100)


def test_a_stream_is_freed_even_if_its_client_sent_more_before_leaving(serve):
    def has_room():
        with suppress(grpc.RpcError), net.WatchEvents():
            return True

    net = serve(max_streams=1)
    net.users("v")
    body = envelope(b'{"viewer_id": "v"}')
    start = f"POST {path_of(RPCS['WatchHomeFeed'])} HTTP/1.1\r\nHost: localhost\r\n"
    start += f"Content-Type: application/connect+json\r\nContent-Length: {len(body)}\r\n\r\n"
    with connect(net) as connection:
        connection.sendall(start.encode() + body)
        wait_for(lambda: b"sinceToken" in connection.recv(1_000))
        connection.sendall(b"\r\n")
        assert not has_room()
    wait_for(has_room)


def test_a_body_has_the_limit_of_its_rpc_and_is_refused_unread(net):
    too_long = {**JSON, "Content-Length": limits.REQUEST_BYTES + 1}
    assert "the limit is 1,048,576" in post(net, "CreatePost", b"", too_long)[1]["message"]
    chunks = iter([b" " * limits.REQUEST_BYTES, b"{}"])
    response = send(net.http_url, path_of(RPCS["CreatePost"]), chunks)
    assert "the limit is 1,048,576" in json.load(response)["message"]


def test_a_request_may_be_gzipped_within_its_limit(net):
    headers = {**JSON, "Content-Encoding": "gzip", "Accept-Encoding": "gzip"}
    request = gzip.compress(b'{"anonymous": true, "user_id": "a"}')
    assert post(net, "GetUser", request, headers) == (200, {"user": {"userId": "a"}})
    for body in (
        request[:-9],
        request * 2,
        b"{}",
        gzip.compress(b" " * (limits.REQUEST_BYTES + 1)),
    ):
        assert "isn't gzip data of up to" in post(net, "GetUser", body, headers)[1]["message"]


def test_a_token_is_checked_before_the_body_arrives(serve):
    net = serve(jwt_secret=SECRET)
    status, error = post(net, "ImportUsers", b"", {**JSON, "Content-Length": 30_000_000})
    assert (status, error["details"][0]["debug"]["reason"]) == (401, "TOKEN_MISSING")


def test_a_large_answer_is_the_same_as_over_grpc(net):
    custom = {"n": [1, 0.5, None, True, {"é": '\u2028"\\'}], "empty": {}}
    post_ids = net.posts("a", "p", 30, text="😀\n" * 2_000, custom=custom)
    request = {"viewer_id": "v", "post_ids": [*post_ids, "absent", "missing"]}
    assert net.BatchGetFeedItems(**request) == Client(net.address).BatchGetFeedItems(**request)


def test_what_reaches_no_rpc_is_told_why(serve):
    net = serve("graph")
    create = path_of(RPCS["CreateUser"])
    for status, cause, path, options in (
        (404, "--console", "/", {"method": "GET"}),
        (404, "no such RPC", "/circulo.internal.graph.v1.GraphInternalService/GetFacts", {}),
        (404, create, "/GraphService/CreateUser", {}),
        (404, create, "/circulo.graph.v1.GraphService.CreateUser", {}),
        (404, "the feed service", path_of(RPCS["GetHomeFeed"]), {}),
        (405, "POST", create, {"method": "GET"}),
        (415, "application/json", create, {"headers": {"Content-Type": "text/plain"}}),
        (415, "application/json", create, {"headers": {}}),
        (415, "application/connect+json", path_of(RPCS["ExportGraph"]), {}),
        (431, "36,864 bytes", create, {"headers": {**JSON, "Cookie": "x" * 40_000}}),
        (501, "compression", create, {"headers": {**JSON, "Content-Encoding": "br"}}),
    ):
        response = send(net.http_url, path, **options)
        assert response.status == status, cause
        assert cause in json.load(response)["message"]


def test_a_stream_takes_one_request_in_an_envelope(net):
    request = b'{"viewer_id": "v"}'
    for body in (request, envelope(request)[:-1], envelope(request) * 2):
        response = send(net.http_url, path_of(RPCS["WatchHomeFeed"]), body, STREAM)
        with refused("INVALID_ARGUMENT", "INVALID_FIELD", "envelope"):
            next(Messages(response, json.loads))


def test_both_transports_share_a_users_rate(serve):
    net = serve(jwt_secret=SECRET, user_reads_per_minute=2)
    Client(net.address, token("service")).users("v")
    net.token = token("user", "v")
    for client in (net, Client(net.address, net.token)):
        client.GetUser(viewer_id="v", user_id="v")
    headers = {**JSON, "Authorization": f"Bearer {net.token}"}
    response = send(net.http_url, path_of(RPCS["GetUser"]), headers=headers)
    assert response.status == 429
    assert 0 < int(response.headers["Retry-After"]) <= 120


def test_a_call_inherits_nothing_from_the_one_before_it_on_its_connection(serve):
    net = serve(jwt_secret=SECRET)
    connection, statuses = HTTPConnection(urlsplit(net.http_url).netloc), []
    for headers in ({"Authorization": f"Bearer {token('admin')}", "X-Odd": "\xff"}, {}):
        connection.request("POST", path_of(RPCS["GetPolicy"]), b"", JSON | headers)
        with connection.getresponse() as response:
            statuses.append((response.status, bool(response.read())))
    assert statuses == [(200, True), (401, True)]


def test_a_stream_is_freed_when_its_client_leaves_and_ended_when_the_server_stops(serve):
    net = serve(max_streams=1)
    with net.WatchEvents(), refused("RESOURCE_EXHAUSTED", "OVERLOADED"):
        Client(net.address).WatchEvents()

    def reopened():
        response = send(net.http_url, path_of(RPCS["WatchEvents"]), envelope(b"{}"), STREAM)
        return b"resumeToken" in response.read(response.read(5)[-1]) and response

    response = wait_for(reopened)
    net.restart()
    with refused("UNAVAILABLE", naming="stopping"):
        next(Messages(response, json.loads))


def test_a_connection_that_never_finishes_its_headers_is_closed(serve, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.2)
    net = serve("graph")
    for start in (b"", b"POST / HTTP/1.1\r\nHost: local"):
        with connect(net) as connection:
            connection.sendall(start)
            assert connection.recv(1) == b""


@pytest.mark.parametrize("secret", ["", SECRET])
def test_only_a_listed_origin_is_answered(serve, secret):
    net = serve(jwt_secret=secret, http_origins="HTTPS://App.Example:443/, http://localhost:3000")
    path, bearer = path_of(RPCS["GetPolicy"]), {"Authorization": f"Bearer {token('admin')}"}
    for origin, expected in {
        SITE: (200, SITE),
        "http://localhost:3000": (200, "http://localhost:3000"),
        net.http_url: (200, None),
        **dict.fromkeys(
            ["http://app.example", f"{SITE}.evil.example", "http://127.0.0.1:1", "null", ""],
            (403, None),
        ),
    }.items():
        response = send(net.http_url, path, headers={**JSON, **bearer, "Origin": origin})
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == expected


def test_a_server_without_a_key_answers_only_to_loopback_names(serve):
    path, bearer = path_of(RPCS["GetPolicy"]), {"Authorization": f"Bearer {token('admin')}"}
    hosts = ["LOCALHOST:1", "[::1]:1", "127.0.0.2", "evil.example", "127.0.0.1.evil.example:1"]
    for secret, expected in (("", [200, 200, 200, 403, 403]), (SECRET, [200] * 5)):
        url = serve(jwt_secret=secret).http_url
        statuses = [send(url, path, headers={**JSON, **bearer, "Host": h}).status for h in hosts]
        assert statuses == expected


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"http_listen": "0.0.0.0:0"}, "--http-listen 127.0.0.1"),
        ({"http_listen": "8080"}, "--http-listen takes HOST:PORT"),
        ({"http_listen": "", "console": True}, "need --http-listen"),
        ({"http_origins": "*"}, "https://HOST"),
        ({"http_origins": f"{SITE}/page"}, "https://HOST"),
    ],
)
def test_unsafe_or_mistyped_settings_stop_the_start(serve, settings, cause):
    with pytest.raises(UsageError, match=cause):
        serve("graph", **settings)
