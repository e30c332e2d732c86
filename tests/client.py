"""A client for tests: every public RPC by its name, through gRPC or HTTP, and a few shorthands."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime

import grpc
import pytest
from google.protobuf import message_factory
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status

from circulo.contract import RPCS, path_of
from circulo.feed.v1 import feed_pb2
from tests import http_calls

RANKED, CHRONOLOGICAL = feed_pb2.FEED_ORDER_RANKED, feed_pb2.FEED_ORDER_CHRONOLOGICAL


def request_type(name):
    return message_factory.GetMessageClass(RPCS[name].input_type)


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def ids(page):
    return [item.post.post_id for item in page.items]


def reason_of(error):
    if isinstance(error, http_calls.HttpError):
        return error.reason
    status = rpc_status.from_call(error)
    info = ErrorInfo()
    return info.reason if status and status.details[0].Unpack(info) else None


@contextmanager
def refused(code, reason=None, naming=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    error = caught.value
    assert error.code().name == code, error.details()
    assert naming in error.details()
    assert reason in (None, reason_of(error))


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def once_available(call):
    """Repeats the call while it fails with UNAVAILABLE."""

    def attempt():
        try:
            return [call()]
        except grpc.RpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE:
                raise

    return wait_for(attempt)[0]


class Stream:
    """Waits for the first message, so that a refusal is raised where the call is made."""

    def __init__(self, call):
        self.call = call
        self.first = next(call, None)

    def __next__(self):
        return next(self.call)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call.cancel()


class Client:
    timeout = 60
    token = ""
    # If set, RPCs go over HTTP.
    http_url = ""

    def __init__(self, address, token="", options=(), credentials=None):
        self.token = token
        self.connect(address, options, credentials)

    def connect(self, address, options=(), credentials=None):
        self.address = address
        options = [
            *options,
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.max_reconnect_backoff_ms", 200),
        ]
        if credentials:
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)

    def options(self):
        metadata = [("authorization", f"Bearer {self.token}")] if self.token else []
        return {"timeout": self.timeout, "metadata": metadata}

    def __getattr__(self, name):
        if name not in RPCS:
            raise AttributeError(name)
        return lambda **fields: self.send(name, request_type(name)(**fields).SerializeToString())

    def send(self, name, data):
        if self.http_url:
            answer = http_calls.call(self.http_url, RPCS[name], data, self.token)
            return Stream(answer) if RPCS[name].server_streaming else answer
        parse = message_factory.GetMessageClass(RPCS[name].output_type).FromString
        if RPCS[name].server_streaming:
            call = self.channel.unary_stream(path_of(RPCS[name]), response_deserializer=parse)
            return Stream(call(data, **self.options()))
        return parse(self.channel.unary_unary(path_of(RPCS[name]))(data, **self.options()))

    def health(self, service=""):
        request = health_pb2.HealthCheckRequest(service=service)
        status = (
            health_pb2_grpc.HealthStub(self.channel).Check(request, timeout=self.timeout).status
        )
        return status == health_pb2.HealthCheckResponse.SERVING

    def users(self, *user_ids, **fields):
        for user_id in user_ids:
            self.CreateUser(user={"user_id": user_id, **fields})

    def follow(self, actor, *user_ids):
        for user_id in user_ids:
            if self.Follow(actor_id=actor, user_id=user_id).state == 2:
                self.ApproveFollower(actor_id=user_id, user_id=actor)

    def community(self, community_id, owner, *members, **fields):
        self.CreateCommunity(actor_id=owner, community={"community_id": community_id, **fields})
        for member in members:
            self.JoinCommunity(actor_id=member, community_id=community_id)
            self.ApproveMember(actor_id=owner, community_id=community_id, user_id=member)

    def post(self, author, post_id, **fields):
        post = {"post_id": post_id, "text": f"text of {post_id}", **fields}
        return self.CreatePost(actor_id=author, post=post).post

    def posts(self, author, prefix, count, **fields):
        """Live posts. Returns their ids, newest first."""
        return [self.post(author, f"{prefix}{n}", **fields).post_id for n in range(count)][::-1]

    def history(self, author, prefix, count, start=1e9, **fields):
        """Imported posts, a second apart. Returns their ids, newest first."""
        rows = [
            {
                "post_id": f"{prefix}{n}",
                "author_id": author,
                "text": "old",
                "create_time": at(start + n),
                **fields,
            }
            for n in range(count)
        ]
        assert self.load("ImportPosts", rows) == count
        return [row["post_id"] for row in reversed(rows)]

    def comment(self, author, post_id, comment_id, parent="", **fields):
        comment = {"comment_id": comment_id, "post_id": post_id, "parent_comment_id": parent}
        comment |= {"text": f"text of {comment_id}", **fields}
        return self.CreateComment(actor_id=author, comment=comment).comment

    def react(self, post_id, *user_ids, **fields):
        for user_id in user_ids:
            self.SetReaction(actor_id=user_id, post_id=post_id, **fields)

    def item(self, viewer, post_id):
        return self.BatchGetFeedItems(viewer_id=viewer, post_ids=[post_id]).items[0]

    def rows(self, rpc, name, **fields):
        """The field `name` of all pages."""
        return [row for page in self.pages(rpc, **fields) for row in getattr(page, name)]

    def thread(self, viewer, post_id, parent="", **fields):
        request = {"viewer_id": viewer, "post_id": post_id, "parent_comment_id": parent}
        return self.rows("ListComments", "items", **request, **fields)

    def inbox(self, viewer, **fields):
        return self.rows("ListNotifications", "notifications", viewer_id=viewer, **fields)

    def search(self, viewer, query, **fields):
        return self.walk("SearchPosts", viewer_id=viewer, query=query, **fields)

    def load(self, rpc, rows):
        chunks = (rows[start : start + 2000] for start in range(0, len(rows), 2000))
        return sum(getattr(self, rpc)(rows=chunk).report.added for chunk in chunks)

    def update(self, rpc, resource, id_, actor=None, **fields):
        request = {resource: {f"{resource}_id": id_, **fields}, "update_mask": {"paths": [*fields]}}
        if actor:
            request["actor_id"] = actor
        return getattr(getattr(self, rpc)(**request), resource)

    def policy(self, **fields):
        return self.UpdatePolicy(policy=fields, update_mask={"paths": [*fields]}).policy

    def feed_policy(self, **fields):
        return self.UpdateFeedPolicy(policy=fields, update_mask={"paths": [*fields]}).policy

    def pages(self, rpc, page_token="", **fields):
        while True:
            page = getattr(self, rpc)(page_token=page_token, **fields)
            yield page
            if not (page_token := page.next_page_token):
                return

    def walk(self, rpc, **fields):
        return [post_id for page in self.pages(rpc, **fields) for post_id in ids(page)]

    def home(self, viewer, order=CHRONOLOGICAL, page_size=100, **fields):
        return self.walk(
            "GetHomeFeed", viewer_id=viewer, order=order, page_size=page_size, **fields
        )
