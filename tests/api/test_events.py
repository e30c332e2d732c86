"""The event stream says what happened, by whom and to what, once, and resumes anywhere."""

import pytest

from circulo.contract import RPCS
from circulo.events.v1.events_pb2 import EventKind
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_WATCH_RESOURCES
from circulo_core.api import limits
from circulo_core.errors import Unavailable
from circulo_core.runtime.clock import DAY
from circulo_core.storage import import_slices
from tests.client import Client, at, refused
from tests.event_copy import EventCopy, present_token
from tests.tokens import SECRET, token

IDS = ("actor_id", "user_id", "community_id", "post_id", "comment_id")
READS = ("Get", "BatchGet", "List", "Search", "Count", "Watch", "Explain", "Export", "Rank")
SILENT = {
    "MarkSeen": "it only reorders one person's feed",
    "MarkRead": "it only changes one person's inbox",
    **dict.fromkeys(
        ["UpdatePolicy", "UpdateFeedPolicy", "ResetFeeds", "RebuildIndex"],
        "it is an operator's, and changes no user's data",
    ),
    **dict.fromkeys(["VerifyFeeds", "SampleTraffic"], "it changes nothing"),
}
G, STAFF = {"community_id": "g"}, {"actor_id": "staff", "as_admin": True}
P, K = {"post_id": "p"}, {"comment_id": "k"}
OLD = {"create_time": at(1e9)}


def mask(*paths):
    return {"update_mask": {"paths": paths}}


def pair(actor_id, user_id):
    return {"actor_id": actor_id, "user_id": user_id}


# A story: each call, with its events. An event is its kind and its five ids.
WRITES = [
    ("CreateUser", {"user": {"user_id": "n"}}, "USER_CHANGED - n - - -"),
    (
        "UpdateUser",
        {"user": {"user_id": "n", "is_private": True}, **mask("is_private")},
        "USER_CHANGED - n - - -",
    ),
    ("SuspendUser", {"user_id": "n"}, "USER_CHANGED - n - - -"),
    ("UnsuspendUser", {"user_id": "n"}, "USER_CHANGED - n - - -"),
    ("Follow", pair("v", "n"), "FOLLOW_CHANGED v n - - -"),
    ("ApproveFollower", pair("n", "v"), "FOLLOW_CHANGED v n - - -"),
    ("RemoveFollower", pair("n", "v"), "FOLLOW_CHANGED v n - - -"),
    ("Follow", pair("v", "a"), "FOLLOW_CHANGED v a - - -"),
    ("Unfollow", pair("v", "a"), "FOLLOW_CHANGED v a - - -"),
    ("Follow", pair("v", "a"), "FOLLOW_CHANGED v a - - -"),
    ("Block", pair("a", "v"), "BLOCK_CHANGED a v - - -", "FOLLOW_CHANGED v a - - -"),
    ("Unblock", pair("a", "v"), "BLOCK_CHANGED a v - - -"),
    ("Mute", pair("b", "c"), "MUTE_CHANGED b c - - -"),
    ("Unmute", pair("b", "c"), "MUTE_CHANGED b c - - -"),
    (
        "CreateCommunity",
        {"actor_id": "a", "community": {**G, "is_closed": True}},
        "COMMUNITY_CHANGED a - g - -",
        "MEMBERSHIP_CHANGED a a g - -",
    ),
    ("JoinCommunity", {"actor_id": "b", **G}, "MEMBERSHIP_CHANGED b b g - -"),
    ("ApproveMember", pair("a", "b") | G, "MEMBERSHIP_CHANGED a b g - -"),
    ("SetMemberRole", pair("a", "b") | G | {"role": 2}, "MEMBERSHIP_CHANGED a b g - -"),
    (
        "UpdateCommunity",
        {"actor_id": "a", "community": G, **mask("is_closed")},
        "COMMUNITY_CHANGED a - g - -",
    ),
    ("RemoveMember", STAFF | G | {"user_id": "n", "ban": True}, "MEMBERSHIP_CHANGED staff n g - -"),
    ("UnbanMember", pair("a", "n") | G, "MEMBERSHIP_CHANGED a n g - -"),
    ("InviteMember", pair("a", "n") | G, "MEMBERSHIP_CHANGED a n g - -"),
    ("CreatePost", {"actor_id": "b", "post": P | G | {"text": "x"}}, "POST_CREATED b b g p -"),
    (
        "UpdatePost",
        {"actor_id": "b", "post": P | {"text": "y"}, **mask("text")},
        "POST_UPDATED b b g p -",
    ),
    (
        "CreateComment",
        {"actor_id": "v", "comment": P | K | {"text": "x"}},
        "COMMENT_CREATED v v g p k",
    ),
    (
        "UpdateComment",
        {"actor_id": "v", "comment": K | {"text": "y"}, **mask("text")},
        "COMMENT_UPDATED v v g p k",
    ),
    ("SetReaction", {"actor_id": "c", **P}, "REACTION_SET c b g p -"),
    ("SetReaction", {"actor_id": "c", **K}, "REACTION_SET c v g p k"),
    ("DeleteReaction", {"actor_id": "c", **P}, "REACTION_DELETED c b g p -"),
    ("RemoveComment", {"actor_id": "a", **K}, "COMMENT_REMOVED a v g p k"),
    ("RestoreComment", {"actor_id": "a", **K}, "COMMENT_RESTORED a v g p k"),
    ("CreateReport", {"actor_id": "c", **K}, "REPORT_CREATED c v g - k"),
    ("ResolveReport", STAFF, "REPORT_RESOLVED staff v g - k"),
    ("DeleteComment", {"actor_id": "b", **K}, "COMMENT_DELETED b v g p k"),
    ("CreateReport", {"actor_id": "c", **P}, "REPORT_CREATED c b g p -"),
    ("RemovePost", {"actor_id": "a", **P}, "POST_REMOVED a b g p -", "REPORT_RESOLVED a b g p -"),
    ("CreateAppeal", {"actor_id": "b", **P}, "REPORT_CREATED b b g p -"),
    ("RemovePost", STAFF | P, "POST_REMOVED staff b g p -", "REPORT_UPDATED staff b - p -"),
    ("RestorePost", STAFF | P, "POST_RESTORED staff b g p -", "REPORT_RESOLVED staff b - p -"),
    ("DeletePost", {"actor_id": "b", **P}, "POST_DELETED b b g p -"),
    ("LeaveCommunity", {"actor_id": "b", **G}, "MEMBERSHIP_CHANGED b b g - -"),
    ("DeleteCommunity", STAFF | G, "COMMUNITY_DELETED staff - g - -"),
    ("DeleteUser", {"user_id": "n"}, "USER_DELETED - n - - -"),
]
# Each has a row that takes a transaction's other paths: a removal, or a user who is only named.
IMPORTS = {
    "ImportUsers": [{"user_id": "x"}, {"user_id": "y", "standing": "STANDING_SUSPENDED"}],
    "ImportFollows": [{"follower_id": "x", "followee_id": id_} for id_ in ("a", "named")],
    "ImportBlocks": [pair("a", "x"), pair("b", "x")],
    "ImportMutes": [pair("a", "x"), pair("b", "x")],
    "ImportCommunities": [{"community": {"community_id": id_}, "owner_id": "a"} for id_ in "hi"],
    "ImportMembers": [{"community_id": id_, "user_id": "b"} for id_ in "hi"],
    "ImportPosts": [
        {"post_id": "q", "author_id": "unknown", "text": "x", **OLD},
        {"post_id": "r", "author_id": "a", "text": "x", "standing": "STANDING_REMOVED", **OLD},
    ],
    "ImportComments": [
        {"comment_id": id_, "post_id": "q", "author_id": "b", "text": "x", "standing": n, **OLD}
        for id_, n in (("l", 0), ("m", "STANDING_REMOVED"))
    ],
    "ImportReactions": [{"user_id": id_, "post_id": "q"} for id_ in ("a", "another")],
    "ImportReports": [
        {"report_id": id_, "user_id": "a", "reporter_id": "b", **OLD} for id_ in "12"
    ],
    "ImportAuditEntries": [{"entry_id": id_, "action": 5, **OLD} for id_ in "12"],
}


@pytest.fixture(autouse=True)
def _impatient_streams(monkeypatch):
    monkeypatch.setattr("notification_svc.events.servicer.QUIET_SECONDS", 0.005)


def line(event):
    kind = EventKind.Name(event.kind).removeprefix("EVENT_KIND_")
    return " ".join([kind, *(getattr(event, name) or "-" for name in IDS)])


class Consumer:
    def __init__(self, net, **request):
        self.net, self.request, self.token = net, request, present_token(net)

    def messages(self):
        """Connects, and reads all that has happened since the last time."""
        end, found = present_token(self.net), []
        with self.net.WatchEvents(resume_token=self.token, **self.request) as stream:
            assert (stream.first.events, stream.first.resume_token) == ([], self.token)
            while self.token != end:
                found.append(next(stream))
                self.token = found[-1].resume_token
        return found

    def events(self):
        return [event for message in self.messages() for event in message.events]

    def lines(self):
        return list(map(line, self.events()))


def test_every_write_has_its_events_or_a_reason_to_be_silent():
    writes = {name for name in RPCS if not name.startswith(READS)}
    classified = {*(rpc for rpc, *_ in WRITES), *IMPORTS, *SILENT}
    assert writes == classified, "add these RPCs to WRITES, IMPORTS or SILENT"


def test_each_change_is_one_event_and_its_retry_is_none(net):
    consumer, report_id = Consumer(net), ""
    for rpc, request, *expected in WRITES:
        named = {"report_id": report_id} if rpc == "ResolveReport" else {}
        for _ in range(2):
            getattr(net, rpc)(**request, **named)
        events = consumer.events()
        assert list(map(line, events)) == expected, rpc
        assert all(abs(event.event_time.ToSeconds() - net.now()) < 600 for event in events)
        assert not any(event.WhichOneof("resource") for event in events)
        report_id = events[0].report_id


def test_what_is_listed_as_silent_is(net):
    net.post("a", "p", mentioned_user_ids=["v"])
    net.notify()
    consumer = Consumer(net)
    net.MarkSeen(actor_id="v", post_ids=["p"])
    net.MarkRead(actor_id="v", read_token=net.ListNotifications(viewer_id="v").read_token)
    net.policy(paused=True)
    net.feed_policy(shadow_percent=5)
    for rpc in (net.ResetFeeds, net.RebuildIndex, net.VerifyFeeds, net.SampleTraffic):
        rpc()
    assert consumer.lines() == []


def test_an_import_call_is_one_event_however_many_transactions_it_takes(net, monkeypatch):
    for name in ("_SLICE_WORK", "_SLICE_WORK_IN_USE"):
        monkeypatch.setattr(import_slices, name, 1)
    consumer = Consumer(net)
    for rpc, rows in IMPORTS.items():
        assert net.load(rpc, rows) == len(rows)
        assert consumer.lines() == ["IMPORTED - - - - -"], rpc


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize(
    ("rpc", "failing"),
    [
        ("ImportUsers", "circulo_core.storage.import_slices.report"),
        ("ImportReports", "circulo_core.storage.import_slices.report"),
        # These two have only created the users that their rows name.
        ("ImportPosts", "post_svc.writes.add"),
        ("ImportReactions", "interaction_svc.reactions.apply"),
    ],
)
def test_an_import_that_is_cut_short_is_told_of_a_minute_later(net, monkeypatch, rpc, failing):
    def fail(*_, **__):
        raise Unavailable("the server")

    net.post("a", "q")
    start = present_token(net)
    monkeypatch.setattr(failing, fail)
    with refused("UNAVAILABLE"):
        net.load(rpc, IMPORTS[rpc])
    with net.WatchEvents(resume_token=start) as stream:
        while (message := next(stream)).resume_token == start:
            pass
        assert not message.events
    net.clock_offset += 61
    with net.WatchEvents(resume_token=message.resume_token) as stream:
        while not (message := next(stream)).events:
            pass
    assert list(map(line, message.events)) == ["IMPORTED - - - - -"]
    assert message.resume_token == present_token(net)


def test_a_user_is_erased_when_the_last_service_is_done_and_the_cascade_has_no_events(net):
    net.follow("v", "a")
    net.post("a", "p", text="zebra")
    net.comment("a", "p", "k")
    net.announce_erasures()
    consumer = Consumer(net)
    net.DeleteUser(user_id="a")
    services = ["post erasure", "interaction erasure", "notification erasure", "erasing seen marks"]
    for job in [*services, "index erasure", "indexing names", "index erasure"]:
        net.finish(job)
        net.finish("announcing erasures")
    assert consumer.lines() == ["USER_DELETED - a - - -"]
    for job in ("indexing posts", "index erasure", "announcing erasures", "announcing erasures"):
        net.finish(job)
    assert consumer.lines() == ["USER_ERASED - a - - -"]


@pytest.mark.parametrize(
    "late", ["post erasure", "interaction erasure", "notification erasure", "erasing seen marks"]
)
@pytest.mark.parametrize("engine", ["sqlite"])
def test_no_user_is_erased_while_one_service_has_not_begun(net, monkeypatch, late):
    consumer, finish = Consumer(net), net.finish
    net.DeleteUser(user_id="a")
    with monkeypatch.context() as patch:
        patch.setattr(net, "finish", lambda job: job == late or finish(job))
        net.announce_erasures()
    assert consumer.lines() == ["USER_DELETED - a - - -"]
    net.announce_erasures()
    assert consumer.lines() == ["USER_ERASED - a - - -"]


@pytest.mark.parametrize(("engine", "is_mesh"), [("postgresql", True)])
def test_a_copy_that_is_kept_by_events_equals_an_export_after_every_write(net):
    copy, report_id = EventCopy(net), ""
    for rpc, request, *_ in WRITES:
        named = {"report_id": report_id} if rpc == "ResolveReport" else {}
        answer = getattr(net, rpc)(**request, **named)
        report_id = answer.report.report_id if rpc == "CreateReport" else ""
        copy.check()
    assert len(copy.event_ids) == sum(len(write) - 2 for write in WRITES) + 1


def test_a_resource_is_as_it_is_now_so_deleted_text_is_never_sent(net):
    consumer = Consumer(net, with_resources=True, kinds=["EVENT_KIND_POST_CREATED"])
    for post_id, author in (("edited", "a"), ("deleted", "a"), ("orphan", "b")):
        net.post(author, post_id, text="zebra")
    net.update("UpdatePost", "post", "edited", "a", text="horse")
    net.DeletePost(actor_id="a", post_id="deleted")
    net.DeleteUser(user_id="b")
    found = [(e.post_id, e.HasField("post"), e.post.text) for e in consumer.events()]
    assert found == [("edited", True, "horse"), ("deleted", False, ""), ("orphan", False, "")]


def test_resources_are_for_admins_and_are_audited(serve):
    net = serve(jwt_secret=SECRET)
    with refused("PERMISSION_DENIED", "SCOPE_REQUIRED", "with_resources"):
        Client(net.address, token("service")).WatchEvents(with_resources=True)
    net.token = token("admin", "warehouse")
    for with_resources in (False, True):
        net.WatchEvents(with_resources=with_resources).call.cancel()
    entries = net.ListAuditEntries(viewer_id="warehouse").entries
    assert [(e.action, e.actor_id) for e in entries] == [
        (AUDIT_ACTION_WATCH_RESOURCES, "warehouse")
    ]


@pytest.mark.parametrize("engine", ["postgresql"])
def test_a_stream_resumes_on_another_replica_in_the_middle_of_a_transaction(
    net, serve, monkeypatch
):
    monkeypatch.setattr("notification_svc.events.reader.STEP_CHANGES", 2)
    consumer, replicas = Consumer(net), [net, serve()]
    start = consumer.token
    net.post("a", "p")
    for user_id in "vbc":
        net.CreateReport(actor_id=user_id, post_id="p")
    net.RemovePost(post_id="p", **STAFF)
    whole, pieced = consumer.events(), []
    while len(pieced) < len(whole):
        replicas.reverse()
        with replicas[0].WatchEvents(resume_token=start) as stream:
            while not (message := next(stream)).events:
                pass
        pieced, start = [*pieced, *message.events], message.resume_token
    assert pieced == whole
    assert len({event.event_id for event in whole}) == 8


def test_no_message_is_over_the_limit_unless_it_has_one_event(net):
    consumer = Consumer(net, with_resources=True)
    post_ids = net.posts("a", "p", 12, text="é" * 32_000)
    messages = consumer.messages()
    assert [e.post.post_id for message in messages for e in message.events] == post_ids[::-1]
    assert limits.MESSAGE_BYTES / 2 < max(m.ByteSize() for m in messages) <= limits.MESSAGE_BYTES


def test_an_open_stream_goes_on_while_another_service_is_away(net, monkeypatch):
    with net.WatchEvents() as stream:
        net.follow("v", "a")
        net.wake_event_streams()
        while not next(stream).events:
            pass
        # By its next quiet message, the stream has been to the end of every log.
        assert not next(stream).events
        with net.without_internal_calls("interaction"):
            net.post("a", "p")
            net.step("live post events")
            while not (events := next(stream).events):
                pass
    assert list(map(line, events)) == ["POST_CREATED a a - p -"]


def test_a_token_outlasts_a_week_only_if_nothing_was_missed(net):
    filtering, away = Consumer(net, kinds=["EVENT_KIND_USER_DELETED"]), Consumer(net)
    net.post("a", "p")
    assert filtering.lines() == []
    net.notify()
    net.notify()
    net.clock_offset += 8 * DAY
    net.finish("post log trim")
    net.DeleteUser(user_id="c")
    assert filtering.lines() == ["USER_DELETED - c - - -"]
    with refused("OUT_OF_RANGE", "EVENTS_LOST", "seven days"):
        away.lines()


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_token_of_another_log_is_out_of_range_even_at_the_same_positions(serve):
    one, other = serve(), serve()
    for net in (one, other):
        net.users("a")
    with refused("OUT_OF_RANGE", "EVENTS_LOST", "replaced"):
        other.WatchEvents(resume_token=present_token(one))
    with refused("INVALID_ARGUMENT", "INVALID_TOKEN", "resume_token"):
        other.WatchEvents(resume_token="nonsense")
