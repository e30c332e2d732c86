"""A hidden community answers outsiders exactly as one that never existed does."""

import grpc
import pytest

from circulo.bulk.v1.report_pb2 import ROW_OUTCOME_STORED_MORE_OPEN
from circulo.contract import RPCS
from tests.client import at, reason_of, refused

pytestmark = pytest.mark.parametrize(
    ("engine", "is_mesh"),
    [("sqlite", False), pytest.param("postgresql", True, marks=pytest.mark.long)],
)

NAME = "Zebra club"
G = {"community_id": "g"}


def hide(net):
    net.update("UpdateCommunity", "community", "g", "m", is_closed=True, is_hidden=True)


def requests_about(community_id):
    """By RPC, a request of v's that names the community."""
    of = {"community_id": community_id}
    by_v, for_v = {"actor_id": "v", **of}, {"viewer_id": "v", **of}
    of_a = {**by_v, "user_id": "a"}
    return {
        **dict.fromkeys(("GetCommunity", "GetCommunityFeed", "ListMembers"), for_v),
        **dict.fromkeys(("ListReports", "ListAuditEntries"), for_v),
        **dict.fromkeys(("InviteMember", "ApproveMember", "RemoveMember", "UnbanMember"), of_a),
        "SetMemberRole": {**of_a, "role": "ROLE_MEMBER"},
        "UpdateCommunity": {"actor_id": "v", "community": of, "update_mask": {"paths": ["custom"]}},
        "CreatePost": {"actor_id": "v", "post": {"post_id": "p", "text": "x", **of}},
        **dict.fromkeys(("DeleteCommunity", "JoinCommunity", "LeaveCommunity"), by_v),
    }


def refusal(net, rpc, community_id):
    try:
        getattr(net, rpc)(**requests_about(community_id)[rpc])
    except grpc.RpcError as error:
        return error.code(), reason_of(error), error.details().replace(repr(community_id), "it")
    return None


def places_with_the_name(net):
    answers = {
        "search": net.SearchCommunities(viewer_id="v", query="zebra"),
        "search by id": net.SearchCommunities(viewer_id="v", query="g"),
        "inbox": net.ListNotifications(viewer_id="v"),
        "own post": net.BatchGetFeedItems(viewer_id="v", post_ids=["own"]),
        "a member's list": net.ListUserCommunities(viewer_id="v", user_id="a"),
    }
    # A suspended user has no lists.
    if net.BatchGetUsers(anonymous=True, user_ids=["v"]).users:
        for state in range(1, 5):
            own = net.ListUserCommunities(viewer_id="v", user_id="v", state=state)
            answers[f"own list {state}"] = own
    return {place for place, each in answers.items() if NAME.encode() in each.SerializeToString()}


def by_m(rpc, **fields):
    return lambda net: getattr(net, rpc)(actor_id="m", user_id="v", **G, **fields)


def by_v(rpc):
    return lambda net: getattr(net, rpc)(actor_id="v", **G)


def suspend(net):
    net.SuspendUser(user_id="v")


def write_a_post(net):
    net.post("v", "own", **G)


JOINED = [by_v("JoinCommunity"), by_m("ApproveMember"), write_a_post, hide]
OUTSIDERS = {
    "a stranger": [hide],
    "one who had asked": [by_v("JoinCommunity"), hide],
    "one who left": [*JOINED, by_v("LeaveCommunity")],
    "one who was removed": [*JOINED, by_m("RemoveMember")],
    "one who was banned": [*JOINED, by_m("RemoveMember", ban=True)],
    "a suspended member": [*JOINED, suspend],
    "one who declined": [hide, by_m("InviteMember"), by_v("LeaveCommunity")],
    "one whose invitation was withdrawn": [hide, by_m("InviteMember"), by_m("RemoveMember")],
    "a suspended guest": [hide, by_m("InviteMember"), suspend],
}


@pytest.fixture
def club(net):
    net.users("m")
    net.community("g", "m", "a", display_name=NAME, is_closed=True)
    net.post("a", "p", **G)
    net.index()
    return net


@pytest.mark.parametrize("who", OUTSIDERS)
def test_a_hidden_community_does_not_exist_for(club, who):
    assert places_with_the_name(club) == {"search", "search by id"}
    for step in OUTSIDERS[who]:
        step(club)
        club.notify()
    assert places_with_the_name(club) == set()
    for rpc in requests_about("g"):
        # Leaving stays safe to retry, for someone who knew of the community.
        if rpc != "LeaveCommunity" or who == "a stranger":
            assert refusal(club, rpc, "g") == refusal(club, rpc, "unknown") is not None, rpc
    with refused("NOT_FOUND", "COMMUNITY_NOT_FOUND"):
        club.GetCommunity(anonymous=True, **G)


def test_a_guest_sees_the_outline_and_a_member_everything(club):
    hide(club)
    club.InviteMember(actor_id="m", user_id="v", **G)
    club.notify()
    assert places_with_the_name(club) == {"search", "search by id", "inbox", "own list 4"}
    assert club.GetCommunity(viewer_id="v", **G).viewer_membership.state == 4
    assert club.walk("GetCommunityFeed", viewer_id="v", **G) == []
    assert not club.ListMembers(viewer_id="v", **G).members
    assert club.JoinCommunity(actor_id="v", **G).state == 1
    write_a_post(club)
    assert places_with_the_name(club) == {
        *("search", "search by id", "own post", "a member's list", "own list 1")
    }
    assert club.home("v") == club.walk("GetCommunityFeed", viewer_id="v", **G) == ["own", "p"]
    for _ in range(2):
        club.LeaveCommunity(actor_id="v", **G)
    assert club.item("v", "own").post.community_id == "g"


def test_an_admin_runs_a_hidden_community(club):
    hide(club)
    admin = {"actor_id": "staff", "as_admin": True}
    shown = club.UpdateCommunity(community=G, update_mask={"paths": ["custom"]}, **admin).community
    assert shown.display_name == NAME
    club.RemoveMember(user_id="a", **admin, **G)
    club.SuspendUser(user_id="m")
    club.SetMemberRole(user_id="v", role="ROLE_OWNER", **admin, **G)
    assert club.InviteMember(actor_id="v", user_id="b", **G).state == 4
    assert len(club.ListAuditEntries(viewer_id="staff", as_admin=True, **G).entries) == 3


def test_a_hidden_community_must_be_closed(club):
    hide(club)
    hidden = {"community_id": "h", "is_hidden": True}
    for write in (
        lambda: club.CreateCommunity(actor_id="m", community=hidden),
        lambda: club.ImportCommunities(rows=[{"community": hidden}]),
        lambda: club.update("UpdateCommunity", "community", "g", "m", is_closed=False),
    ):
        with refused("INVALID_ARGUMENT", naming="is_hidden must be false unless"):
            write()
    assert club.GetCommunity(viewer_id="m", **G).community.is_closed
    club.update("UpdateCommunity", "community", "g", "m", is_closed=False, is_hidden=False)
    assert club.GetCommunity(anonymous=True, **G).community.display_name == NAME


def test_an_import_says_when_it_would_have_hidden_more(club):
    club.InviteMember(actor_id="m", user_id="v", **G)
    row = {"display_name": NAME, "is_closed": True, "is_hidden": True, **G}
    reports = (
        club.ImportCommunities(rows=[{"community": row, "owner_id": "m"}]),
        club.ImportMembers(rows=[{"user_id": "v", "state": 2, "create_time": at(1), **G}]),
    )
    for each in reports:
        assert [row.outcome for row in each.report.left_out] == [ROW_OUTCOME_STORED_MORE_OPEN]


def test_every_request_of_a_user_that_names_a_community_is_tried(engine, is_mesh):
    def names_one(rpc):
        fields = set(rpc.input_type.fields_by_name)
        return fields & {"community", "community_id"} and fields & {"actor_id", "viewer_id"}

    naming = {name for name, rpc in RPCS.items() if names_one(rpc)}
    # An id that is taken must be refused, so ids themselves are no secret.
    assert naming - {"CreateCommunity"} == requests_about("g").keys() - {"CreatePost"}
