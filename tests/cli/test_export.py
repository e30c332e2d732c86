import json
import re
from contextlib import closing

import pytest

from circulo.bulk.v1.report_pb2 import ROW_OUTCOME_STORED_MORE_OPEN
from circulo.post.v1.moderation_pb2 import AUDIT_ACTION_EXPORT
from circulo_cli.commands.export import export
from circulo_cli.commands.imports import import_path
from circulo_cli.importing.options import ImportOptions, KindName
from circulo_core.runtime.clock import DAY
from circulo_core.runtime.settings import ClientSettings
from tests import engines
from tests.api.test_erasure import ID, WORD, holding, live_a_full_life
from tests.client import refused
from tests.processes import circulo, one_line_failure
from tests.server import Server
from tests.tokens import SECRET, token

# The tables that may be empty after an import: inboxes, and what a server makes again for itself.
REMADE_OR_LOST = "notification|inbox|feed_|fanout_|search_|sqlite_"


def read(folder):
    return {
        path.stem: [json.loads(line) for line in path.read_text().split("\n")[:-1]]
        for path in folder.glob("*.jsonl")
    }


def as_everyone_sees_it(net, user_ids):
    seen = {}
    for user_id in user_ids:
        who = {"viewer_id": user_id}
        home = net.rows("GetHomeFeed", "items", order="FEED_ORDER_CHRONOLOGICAL", **who)
        levels = [(item.post.post_id, "") for item in home]
        for post_id, parent in levels:
            seen[user_id, post_id, parent] = items = net.thread(user_id, post_id, parent)
            levels += [(post_id, item.comment.comment_id) for item in items if item.reply_count]
            seen[user_id, post_id] = net.ListReactions(post_id=post_id, **who)
        seen[user_id] = [
            home,
            net.BatchGetUsers(user_ids=user_ids, **who),
            net.BatchGetRelationships(user_ids=user_ids, **who),
            net.ListBlockedUsers(**who),
            net.ListMutedUsers(**who),
            net.ListFollowers(user_id="a", **who),
            net.ListFollowing(user_id=ID, state="FOLLOW_STATE_PENDING", **who),
            net.ListRemovals(**who),
            *(
                net.ListMembers(community_id=g, state=s, **who)
                for g in ("g", "closed")
                for s in (1, 2, 3)
            ),
        ]
    return seen


def in_any_order(files):
    return {kind: sorted(map(json.dumps, rows)) for kind, rows in files.items() if kind != "audit"}


def as_moderators_see_it(net):
    return [
        net.rows("ListReports", "reports", state=state, viewer_id="staff", as_admin=True)
        for state in (1, 2, 3)
    ]


def test_an_export_imports_into_another_engine_with_nothing_lost(net, tmp_path, monkeypatch):
    monkeypatch.setattr("graph_svc.exports.NODES", 3)
    monkeypatch.setattr("graph_svc.exports.ROWS", 3)
    monkeypatch.setattr("interaction_svc.exports.BATCH_POSTS", 3)
    live_a_full_life(net)
    net.update("UpdateUser", "user", "b", service_custom={"verified": True})
    net.community("official", "b", service_custom={"since": {"$date": 2020}})
    net.community("doomed", "b")
    net.post("b", "in doomed", community_id="doomed", text="hidden at once")
    net.post("c", "of c", text="hidden at once")
    net.comment("c", "p", "by c", text="hidden at once")
    net.comment("b", "p", "under c", "by c", text='"quoted"\r\nNULL \u2028 \\N')
    net.posts("a", "same time", 3, create_time={"seconds": 10**9}, custom={"n": [1, 0.5, None]})
    net.JoinCommunity(actor_id="v", community_id="g")
    net.SetMemberRole(actor_id="a", community_id="g", user_id="v", role="ROLE_MODERATOR")
    net.RemoveMember(actor_id="a", community_id="g", user_id="e", ban=True)
    net.RemovePost(actor_id="staff", as_admin=True, post_id="mine1")
    net.RemovePost(actor_id="v", post_id="in g1", reason="first")
    appeal = net.CreateAppeal(actor_id=ID, post_id="in g1", reason="why?").report
    net.ResolveReport(actor_id="v", report_id=appeal.report_id, reason="no")
    net.RestorePost(actor_id="v", post_id="in g1")
    net.RemovePost(actor_id="v", post_id="in g1", reason="second")
    net.RemovePost(actor_id="staff", as_admin=True, post_id="in g1", reason="third")
    net.post("b", "removed, then deleted", community_id="own")
    net.RemovePost(actor_id="staff", as_admin=True, post_id="removed, then deleted", reason="spam")
    net.CreateAppeal(actor_id="b", post_id="removed, then deleted")
    net.DeletePost(actor_id="b", post_id="removed, then deleted")
    net.react("p", "v", kind=" spaced ")
    net.CreateReport(actor_id="v", comment_id="under c", reason="rude")
    net.DeleteComment(actor_id="b", comment_id="mine0/3")
    net.DeleteReaction(actor_id="b", post_id="p")
    for end in (net.Unfollow, net.Unblock, net.Unmute):
        end(actor_id="b", user_id="a")
    net.LeaveCommunity(actor_id="b", community_id="closed")
    net.policy(push_threshold=7)
    net.feed_policy(
        shadow_percent=0, variants=[{"name": "x", "percent": 0.5, "chronological": True}]
    )
    net.post("d", "of d")
    net.SuspendUser(user_id="d")
    net.DeleteUser(user_id="c")
    net.DeleteCommunity(actor_id="b", community_id="doomed")

    assert circulo("export", tmp_path / "out", "--target", net.address).returncode == 0
    assert "hidden at once" not in str(read(tmp_path / "out"))
    net.erase()
    with engines.empty_stores("postgresql") as stores, closing(Server(tmp_path, **stores)) as new:
        for _ in range(2):
            result = circulo("import", "all", tmp_path / "out", "--target", new.address)
            assert (result.returncode, result.stderr) == (0, "")
        new.erase()
        export(ClientSettings(target=new.address), tmp_path / "again", "", as_json=True)
        before, after = (read(tmp_path / name) for name in ("out", "again"))
        assert in_any_order(after) == in_any_order(before)
        assert all(before.values())
        # The new trail goes on with the import's suspension of d, and with the second export.
        trail, later = (
            after["audit"][: len(before["audit"])],
            after["audit"][len(before["audit"]) :],
        )
        assert trail == before["audit"]
        assert [entry["action"][13:] for entry in later] == ["SUSPEND", "EXPORT", "EXPORT"]
        assert as_moderators_see_it(new) == as_moderators_see_it(net)
        new.index()
        emptied = holding(net, "") - holding(new, "")
        assert [table for table in emptied if not re.match(REMADE_OR_LOST, table)] == []
        users = ["v", "a", "b", "d", "e", ID]
        assert as_everyone_sees_it(new, users) == as_everyone_sees_it(net, users)
        for create in (
            lambda: new.users("c"),
            lambda: new.post("a", "mine3"),
            lambda: new.community("doomed", "a"),
            lambda: new.comment("a", "p", "deleted/1"),
        ):
            with refused("ALREADY_EXISTS", "ID_DELETED"):
                create()
        for server in (net, new):
            server.UnsuspendUser(user_id="d")
            server.RestoreComment(actor_id="v", comment_id="p/2")
            server.RestorePost(actor_id="v", post_id="in g0")
            server.RestorePost(actor_id="staff", as_admin=True, post_id="mine1")
        assert as_everyone_sees_it(new, users) == as_everyone_sees_it(net, users)


def test_what_was_written_while_the_clock_was_ahead_exports_and_imports(net, serve, tmp_path):
    for post_id, jump in (("during", 30 * DAY), ("after", 0)):
        net.clock_offset = jump
        net.post("a", post_id)
        net.comment("a", post_id, post_id)
    export(ClientSettings(target=net.address), tmp_path / "out", "", as_json=True)
    new = serve()
    there = ClientSettings(target=new.address)
    assert import_path(KindName.all, tmp_path / "out", ImportOptions(), there, as_json=True)
    assert {new.item("v", post_id).comment_count for post_id in new.home("a")} == {1}
    assert sorted(new.home("a")) == ["after", "during"]
    assert new.item("v", "during").post.update_time.ToSeconds() < new.now() + 600


def test_an_import_of_a_folder_names_the_files_that_it_did_not_reach(net, tmp_path):
    (tmp_path / "members.jsonl").write_text('{"community_id": "none", "user_id": "a"}')
    (tmp_path / "posts.jsonl").touch()
    result = circulo("import", "all", tmp_path, "--target", net.address)
    assert result.returncode == 1
    assert result.stderr.endswith("these files were not imported: posts.jsonl\n")


def test_an_export_by_an_admin_whose_name_is_no_id_imports(serve, tmp_path):
    old, new = serve(jwt_secret=SECRET), serve()
    admin = ClientSettings(target=old.address, token=token("admin", " ops team" * 20))
    export(admin, tmp_path / "out", "", as_json=True)
    there = ClientSettings(target=new.address)
    assert import_path(KindName.all, tmp_path / "out", ImportOptions(), there, as_json=True)
    entries = new.ListAuditEntries(viewer_id="staff", as_admin=True).entries
    assert entries[0].actor_id.startswith("%20ops%20team")


def test_only_a_full_export_has_what_was_reported(net, tmp_path):
    net.post("a", "p", text="cheap watches")
    net.CreateReport(actor_id="v", post_id="p")
    net.DeletePost(actor_id="a", post_id="p")
    for folder, user_id in (("all", ""), ("v", "v"), ("a", "a")):
        export(ClientSettings(target=net.address), tmp_path / folder, user_id, as_json=True)
        assert ("cheap watches" in str(read(tmp_path / folder))) == (folder == "all")


def test_one_persons_export_has_what_is_theirs_and_is_audited(net, tmp_path):
    live_a_full_life(net)
    export(ClientSettings(target=net.address), tmp_path / "out", ID, as_json=True)
    files = read(tmp_path / "out")
    assert {kind: len(rows) for kind, rows in files.items() if kind != "notifications"} == {
        **{"users": 1, "follows": 3, "blocks": 1, "mutes": 0, "communities": 1, "members": 4},
        **{"posts": 6, "comments": 4, "reactions": 4, "reports": 2, "removals": 2, "audit": 4},
    }
    assert [entry for entry in files["audit"] if "actor_id" in entry] == []
    assert (files["users"][0]["display_name"], bool(files["notifications"])) == (WORD, True)
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "out").iterdir()} == {0}
    entries = net.ListAuditEntries(viewer_id="staff", as_admin=True).entries
    assert [entry.user_id for entry in entries if entry.action == AUDIT_ACTION_EXPORT] == [ID] * 3


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--user", "nobody"], "not found"), (["--user", ""], "is empty")]
)
def test_an_export_that_fails_leaves_no_files(net, tmp_path, arguments, cause):
    result = circulo("export", tmp_path / "out", *arguments, "--target", net.address)
    assert cause in one_line_failure(result)
    assert list(tmp_path.glob("out/*")) == []


def test_a_row_that_would_hide_what_is_stored_openly_is_refused(net):
    net.post("a", "p")
    net.comment("a", "p", "k")
    row = {"post_id": "p", "author_id": "a", "text": "x", "create_time": {"seconds": 10**9}}
    reports = [
        *(net.ImportPosts(rows=[{**row, "standing": s}]).report for s in (1, 3)),
        *(
            net.ImportComments(rows=[{**row, "comment_id": "k", "standing": s}]).report
            for s in (1, 3)
        ),
        *(net.ImportUsers(rows=[{"user_id": "a", "standing": s}]).report for s in (1, 2)),
    ]
    assert [report.left_out[0].outcome for report in reports] == [ROW_OUTCOME_STORED_MORE_OPEN] * 6
    with refused("INVALID_ARGUMENT", naming="post.standing"):
        net.post("a", "q", standing="STANDING_REMOVED")
