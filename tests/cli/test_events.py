"""`circulo events`, the token of an export, and the consumer in `examples/`."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from circulo_cli.commands.export import export
from circulo_core.runtime.settings import ClientSettings
from tests.client import wait_for
from tests.processes import COMMAND, circulo, environment, one_line_failure

EXAMPLE = Path(__file__).parents[2] / "examples/copy_posts.py"


@pytest.fixture
def net(serve):
    server = serve(run_jobs=True)
    server.users("a", "b")
    return server


@contextmanager
def running(net, *command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(CIRCULO_TARGET=net.address), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_events_are_lines_of_json_that_resume_from_a_printed_token(net):
    with running(net, *COMMAND, "events", "--kinds", "post_created", "--with-resources") as events:
        assert "--resume-token" in events.stderr.readline()
        net.follow("b", "a")
        net.post("a", "p", text="\x1b[2J\x9b\u202e")
        line = events.stdout.readline()
        events.send_signal(signal.SIGINT)
        assert events.communicate() == ("", "")
    first = json.loads(line)
    assert line.isascii()
    assert (first["kind"], first["post"]["text"]) == (
        "EVENT_KIND_POST_CREATED",
        "\x1b[2J\x9b\u202e",
    )
    net.DeletePost(actor_id="a", post_id="p")
    with running(net, *COMMAND, "events", "--resume-token", first["resume_token"]) as events:
        assert any("POST_DELETED" in events.stdout.readline() for _ in range(2))
        # As under `| head`.
        events.stdout.close()
        wait_for(
            lambda: net.CreatePost(actor_id="a", post={"text": "x"}) and events.poll() is not None
        )
        assert len(events.stderr.readlines()) == 1


def test_an_unknown_kind_is_refused_with_the_known_ones():
    assert "POST_CREATED" in one_line_failure(circulo("events", "--kinds", "post_made"))


def test_the_example_keeps_a_copy_through_a_kill_and_an_import(net, tmp_path):
    def copied():
        with closing(sqlite3.connect(tmp_path / "copy")) as copy:
            has_table = copy.execute("SELECT * FROM sqlite_master").fetchone()
            return has_table and dict(copy.execute("SELECT post_id, text FROM posts"))

    for author, post_id in ("a", "kept"), ("a", "deleted"), ("b", "orphan"):
        net.post(author, post_id, text="old")
    command = sys.executable, EXAMPLE, tmp_path / "copy"
    with running(net, *command):
        wait_for(copied)
        net.DeletePost(actor_id="a", post_id="deleted")
        net.post("a", "live", text="new")
        wait_for(lambda: copied() == {"kept": "old", "orphan": "old", "live": "new"})
    net.update("UpdatePost", "post", "kept", "a", text="edited")
    net.DeleteUser(user_id="b")
    with running(net, *command):
        wait_for(lambda: copied() == {"kept": "edited", "live": "new"})
        net.history("a", "imported", 1)
        wait_for(lambda: copied() == {"kept": "edited", "live": "new", "imported0": "old"})


def test_an_exports_token_leads_to_the_changes_since(net, tmp_path):
    export(ClientSettings(target=net.address), tmp_path / "export", "", as_json=True)
    net.post("a", "later")
    token = (tmp_path / "export/resume_token.txt").read_text()
    with running(net, *COMMAND, "events", "--resume-token", token) as events:
        assert json.loads(events.stdout.readline())["post_id"] == "later"


def test_a_deployment_without_notifications_still_exports(serve, tmp_path, capsys):
    net = serve("graph", "post", "fanout", "interaction", "feed")
    export(ClientSettings(target=net.address), tmp_path / "export", "", as_json=True)
    assert "no resume_token.txt" in capsys.readouterr().err
    assert (tmp_path / "export/users.jsonl").exists()
