import json
import shlex
import shutil
import socket
import subprocess
from functools import partial

import pytest

from tests.client import wait_for
from tests.engines import missing
from tests.processes import Process, circulo, one_line_failure


def test_feed_prints_users_text_as_text(net):
    net.update("UpdateUser", "user", "a", display_name="[red]A\nB")
    net.post("a", "p", text="[bold]hi\x1b[2J\x9b\u202e\nsecond line", tags=["t"])
    output = circulo("feed", "a", "--target", net.address).stdout
    assert "[red]A\\nB @a" in output
    assert "[bold]hi\\x1b[2J\\x9b\\u202e" in output
    assert output.replace("\n", "").isprintable()


def test_every_flag_is_a_variable(net):
    net.posts("a", "p", 2)
    variables = {
        "CIRCULO_TARGET": net.address,
        "CIRCULO_JSON": "1",
        "CIRCULO_ORDER": "chronological",
    }
    page = json.loads(circulo("feed", "a", **variables).stdout)
    assert [item["post"]["post_id"] for item in page["items"]] == ["p1", "p0"]
    assert page["order"] == "FEED_ORDER_CHRONOLOGICAL"


def test_policy_changes_only_what_is_given(net):
    def policy(*flags):
        return json.loads(circulo("policy", *flags, "--target", net.address, "--json").stdout)

    assert policy("--paused") == {"push_threshold": 15_000, "adaptive": False, "paused": True}
    assert policy("--push-threshold", 0) == {"push_threshold": 0, "adaptive": False, "paused": True}
    assert not policy("--no-paused")["paused"]


def test_a_refusal_is_one_line(net):
    line = one_line_failure(circulo("feed", "nobody", "--target", net.address))
    assert line == (
        "circulo: viewer 'nobody' was not found; ids are case-sensitive, "
        "and `circulo import users` adds users"
    )


def test_a_server_that_is_not_there_is_one_line():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{unused.getsockname()[1]}"
        assert f"no server answers at {target}" in one_line_failure(
            circulo("policy", "--target", target)
        )


def test_a_port_in_use_or_a_held_data_folder_is_one_line(net, tmp_path):
    taken = circulo("serve", "--listen", net.address, "--data-dir", tmp_path / "other")
    assert "is in use" in one_line_failure(taken)
    folder = net.settings.data_dir
    held = circulo("serve", CIRCULO_LISTEN="127.0.0.1:0", CIRCULO_DATA_DIR=str(folder))
    assert "another server holds" in one_line_failure(held)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "0.0.0.0:0"], "without authentication"),
        (["--listen", "[::]:0"], "without authentication"),
        (["--listen", "50051"], "HOST:PORT"),
        (["--listen", "127.0.0.1:0", "--ranking-target", "http://127.0.0.1:1"], "HOST:PORT"),
        (["graf", "--listen", "127.0.0.1:0"], "there is no service 'graf'"),
        (["post", "--listen", "127.0.0.1:0"], "pass --graph-target"),
        (["graph", "post", "feed", "--listen", "127.0.0.1:0"], "can't share SQLite"),
        (["--listen", "127.0.0.1:0", "--redis-url", "127.0.0.1:1"], "redis://"),
        (["--call-timeout", "0"], "--call-timeout"),
        (["--recency-weight", "nan"], "--recency-weight"),
    ],
)
def test_serve_refuses_bad_settings(tmp_path, flags, cause):
    assert cause in one_line_failure(circulo("serve", "--data-dir", tmp_path, *flags))


def test_a_damaged_data_file_is_one_line_and_is_left_alone(tmp_path):
    (tmp_path / "post.sqlite").write_text("not a database" * 100)
    result = circulo("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path)
    assert "post.sqlite" in one_line_failure(result)
    assert (tmp_path / "post.sqlite").read_text() == "not a database" * 100


def test_the_demos_grpcurl_and_curl_lines_work_as_printed():
    if not shutil.which("grpcurl"):
        missing("grpcurl")
    with Process("demo", "--listen", "127.0.0.1:0") as demo:
        assert "is pushed" in demo.output
        assert "is pulled" in demo.output
        lines = [line for line in demo.output.splitlines() if line.startswith("  grpcurl")]
        listing, created, home, marked, community, commented = (
            subprocess.run(shlex.split(line), capture_output=True, text=True, check=True).stdout
            for line in lines[:-2]
        )
        told, found = (
            partial(subprocess.check_output, shlex.split(n), text=True) for n in lines[-2:]
        )
        wait_for(lambda: json.loads(commented)["comment"]["text"] in told())
        wait_for(lambda: len(json.loads(found()).get("items", ())) == 2)
        (curl,) = (line for line in demo.output.splitlines() if line.startswith("  curl"))
        assert len(json.loads(subprocess.check_output(curl, shell=True))["items"]) == 2
        demo.process.terminate()
        assert demo.process.wait() == 0
    assert "circulo.feed.v1.FeedService" in listing
    assert json.loads(home)["items"][0]["post"] == json.loads(created)["post"]
    assert json.loads(marked) == {}
    assert len(json.loads(community)["items"]) == 2
