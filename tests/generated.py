"""Seeded requests for any RPC: mostly about things that exist, and now and then wrong."""

import random

from google.protobuf.descriptor import FieldDescriptor

from circulo_core.api.limits import is_map
from circulo_core.domain.ranking_features import FEATURES
from tests.client import request_type

USERS, COMMUNITIES = ["v", "a", "b", "c", "private"], ["g", "closed"]
POSTS, COMMENTS = [f"p{n}" for n in range(6)], [f"c{n}" for n in range(6)]

_TEXTS = [
    "text",
    "a",
    "like",
    "日本語 é",
    "' OR 1=1 --",
    '"a" NEAR(* & !',
    "%_\\",
    "{}",
    "😀\u202e",
    " ",
]
_ODD_TEXTS = ["", "\x00", "\x1b[2J", "\n", " a", "u:a", "\uffff", "x" * 129, "é" * 40_000]
_INTEGERS = [
    0,
    1,
    2,
    3,
    100,
    101,
    2**31 - 1,
    -1,
    -(2**31),
    2**32 - 1,
    2**63 - 1,
    -(2**63),
    2**64 - 1,
]
_REALS = [0, 0.05, 0.5, 1, 50, 100, 100.5, 1e30, 1e308, -1, float("inf"), float("nan")]
_SECONDS = [0, 1e9, 1e9, 7_258_118_399, 7_258_118_400, -1, 2**62]
_CUSTOM = [
    {},
    {"a": [1, None, {"b": "é"}]},
    {"": True},
    {"n": 2**53},
    {"\x00": 1},
    {"s": "x" * 17_000},
]
_PATHS = {
    "user": ["display_name", "is_private", "custom", "service_custom"],
    "community": ["description", "is_closed", "is_hidden", "posting_role", "custom"],
    "post": ["text", "tags", "media", "visibility", "mentioned_user_ids", "custom"],
    "comment": ["text", "mentioned_user_ids"],
    "Policy": ["push_threshold", "adaptive", "paused"],
    "FeedPolicy": ["shadow_percent", "materialized_percent", "variants"],
}
# Those that a right request seldom sets, or may well leave out.
_SELDOM = (
    "anonymous",
    "as_admin",
    "standing",
    "author_id",
    "create_time",
    "update_time",
    "visibility",
)
_SELDOM += (
    "page_token",
    "since_token",
    "resume_token",
    "parent_comment_id",
    "state",
    "only_user_id",
)


def populate(net):
    net.users("private", is_private=True)
    net.follow("v", "a", "b")
    net.community("g", "a", "v", "b")
    net.community("closed", "a", "b", is_closed=True)
    for user_id in ("b", "c"):
        net.Follow(actor_id=user_id, user_id="private")
    net.JoinCommunity(actor_id="c", community_id="closed")
    for n, (post_id, comment_id) in enumerate(zip(POSTS, COMMENTS, strict=True)):
        net.post("ab"[n % 2], post_id, community_id="g" * (n > 1), mentioned_user_ids=["v"])
        net.comment("ab"[n % 2], POSTS[n // 3 * 2], comment_id)
        net.react(post_id, "v", "c")
    net.RemovePost(actor_id="a", post_id="p5")
    return [net.CreateReport(actor_id="v", post_id=id_).report.report_id for id_ in POSTS[2:5]]


class Requests:
    def __init__(self, seed, report_ids, own_address):
        self.chance = random.Random(seed)
        self.tokens = ["x"]
        self._ids = {
            "community": COMMUNITIES,
            "post": POSTS,
            "comment": COMMENTS,
            "report": report_ids,
        }
        # The server dials a ranker, so no other address may be generated.
        self._rankers = ["", "not a target", own_address]

    def make(self, name):
        self._oddness = self.chance.choice([0, 0, 0.03, 0.3])
        self._is_creating = name.startswith(("Create", "Import"))
        request = request_type(name)()
        self._fill(request)
        if {*request.DESCRIPTOR.fields_by_name} >= {"post_id", "comment_id"} and not self._is_odd():
            names = [n for n in ("post_id", "comment_id", "user_id") if getattr(request, n, "")]
            for other in self.chance.sample(names, max(len(names) - 1, 0)):
                request.ClearField(other)
        return request

    def same_viewer(self, name, request):
        """The same request, or for another RPC one of the same person."""
        if isinstance(request, request_type(name)):
            return type(request).FromString(request.SerializeToString())
        return request_type(name)(
            **{"actor_id" if name == "MarkRead" else "viewer_id": request.viewer_id}
        )

    def damaged(self, text):
        at = self.chance.randrange(len(text))
        others = self.chance.choice(["", "A", "=", "é", text])
        return self.chance.choice([text[:at], text[:at] + others + text[at + 1 :], text[::-1]])

    def forged(self, cursor):
        """A copy with one field changed, as anyone can make who has read the source."""
        copy = type(cursor).FromString(cursor.SerializeToString())
        self._oddness = 1
        self._set(copy, self.chance.choice(copy.DESCRIPTOR.fields))
        return copy

    def _is_odd(self):
        return self.chance.random() < self._oddness

    def _fill(self, message):
        is_row = (
            self._is_creating
            and "author_id" in message.DESCRIPTOR.fields_by_name
            and self.chance.random() < 0.5
        )
        for field in message.DESCRIPTOR.fields:
            is_needed = is_row and field.name in ("author_id", "create_time")
            is_seldom = field.name in _SELDOM and not is_needed
            if self.chance.random() < (0.1 if is_seldom else 1) and not self._is_odd():
                self._set(message, field)

    def _set(self, message, field):
        for _ in range(self.chance.randrange(3) if field.is_repeated else 1):
            if is_map(field):
                key, values = self.chance.choice([*FEATURES, ""]), getattr(message, field.name)
                value_field = field.message_type.fields_by_name["value"]
                if value_field.message_type:
                    self._fill_part(values[key], message)
                else:
                    values[key] = self._scalar(value_field, message)
                continue
            if field.message_type:
                part = getattr(message, field.name)
                self._fill_part(part.add() if field.is_repeated else part, message)
                continue
            try:
                if field.is_repeated:
                    getattr(message, field.name).append(self._scalar(field, message))
                else:
                    setattr(message, field.name, self._scalar(field, message))
            except ValueError:
                # The number doesn't fit the field's type.
                continue

    def _fill_part(self, part, parent):
        choice, is_odd = self.chance.choice, self._is_odd()
        match part.DESCRIPTOR.name:
            case "Timestamp":
                part.seconds = int(choice(_SECONDS if is_odd else _SECONDS[:3]))
                part.nanos = choice([-1, 10**9, 999_999_999]) if is_odd else 0
            case "Struct":
                part.update(choice(_CUSTOM if is_odd else _CUSTOM[:3]))
            case "FieldMask":
                (resource,) = (
                    f
                    for f in parent.DESCRIPTOR.fields
                    if f.message_type and f.name != "update_mask"
                )
                paths = _PATHS.get(resource.name) or _PATHS[resource.message_type.name]
                part.paths.extend(self.chance.sample(paths + ["*", "custom.a"] * is_odd, 2))
            case _:
                self._fill(part)

    def _scalar(self, field, message):
        choice, is_odd = self.chance.choice, self._is_odd()
        if field.name == "ranker_target":
            return choice(self._rankers)
        if field.enum_type:
            return choice([0, -1, 99]) if is_odd else choice(field.enum_type.values[1:]).number
        match field.cpp_type:
            case FieldDescriptor.CPPTYPE_BOOL:
                return self.chance.random() < 0.5
            case FieldDescriptor.CPPTYPE_DOUBLE | FieldDescriptor.CPPTYPE_FLOAT:
                return choice(_REALS if is_odd else _REALS[:5])
            case FieldDescriptor.CPPTYPE_STRING if field.type == field.TYPE_BYTES:
                return self.chance.randbytes(self.chance.randrange(20))
            case FieldDescriptor.CPPTYPE_STRING:
                return choice(_ODD_TEXTS + _TEXTS) if is_odd else self._string(field.name, message)
        return choice(_INTEGERS if is_odd else _INTEGERS[:4])

    def _string(self, name, message):
        if name.endswith("_token"):
            return self.chance.choice(self.tokens)
        if not name.endswith(("_id", "_ids")):
            return self.chance.choice(_TEXTS)
        kind = name.removeprefix("parent_").partition("_")[0]
        if (
            self._is_creating
            and message.DESCRIPTOR.name.lower() == kind
            and self.chance.random() < 0.7
        ):
            return f"new{self.chance.randrange(50)}"
        # The owner is the one who may do most.
        return self.chance.choice(self._ids.get(kind, USERS + ["a"] * 3 * (name == "actor_id")))
