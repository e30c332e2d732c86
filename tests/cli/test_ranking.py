"""`circulo ranking`, and serving what it trains."""

import gzip
import json
import shutil

import pytest

from tests.client import RANKED
from tests.processes import circulo, one_line_failure

RANKERS = ["chronological", "formula", "default", "trained"]


@pytest.fixture
def dartpost(shared_data):
    return shared_data / "engagement" / "dartpost"


def report_of(*arguments):
    result = circulo("ranking", *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def small_history(folder, comments="k,p,b,2024-01-03,x\n", joined="2024-01-01"):
    (folder / "posts.csv").write_text("id,author_id,created_at,body\np,a,2024-01-02,x\n")
    (folder / "follows.csv").write_text(f"follower_id,followee_id,created_at\nb,a,{joined}\n")
    (folder / "comments.csv").write_text(f"id,post_id,author_id,created_at,body\n{comments}")
    return folder


@pytest.mark.usefixtures("patient")
def test_a_model_is_trained_rolled_out_and_explained(net, dartpost, tmp_path):
    out, target = tmp_path / "model.json", ("--target", net.address)
    trained = circulo("ranking", "train", dartpost, "--out", out)
    assert [line.split()[0] for line in trained.stdout.splitlines()[5:9]] == RANKERS
    assert f"circulo policy --variant trained=10,model={out}" in trained.stdout
    weights = json.loads(out.read_text())["weights"]

    net.post("v", "p")
    for flags, shown in (
        (("--variant", f"new=100,model={out}"), "Variant: new=100,model=model.json"),
        (("--no-variants", "--model", out), "Model: model.json"),
    ):
        assert shown in circulo("policy", *flags, *target).stdout
        answer = net.ExplainPost(viewer_id="v", post_id="p")
        assert answer.terms["log_age"] == pytest.approx(
            weights["log_age"] * answer.features["log_age"]
        )
    explained = circulo("explain", "v", "p", *target).stdout
    assert all(f"  {name} " in explained for name in weights)
    assert "first, as their own post" in explained
    assert "Model: formula" in circulo("policy", "--model", "formula", *target).stdout
    assert net.GetHomeFeed(viewer_id="v").order == RANKED


def test_a_server_and_files_however_saved_give_the_same_figures(serve, dartpost, tmp_path):
    net, resaved = serve(), tmp_path / "resaved"
    resaved.mkdir()
    for kind in ("communities", "members", "posts", "comments", "reactions"):
        path = dartpost / f"{kind}.csv.gz"
        assert circulo("import", kind, path, "--target", net.address).returncode == 0
        header, *rows = gzip.decompress(path.read_bytes()).decode().replace(",", "\t").splitlines()
        lines = ["An export", header.upper(), "", *(rows if kind == "posts" else reversed(rows))]
        (resaved / f"{kind.title()}.TSV").write_text("\r\n".join(lines), "utf-8-sig")
    expected = report_of("evaluate", dartpost)
    assert list(expected["rankers"]) == RANKERS
    assert report_of("evaluate", "--target", net.address) == expected
    assert report_of("evaluate", resaved) == expected

    net.feed_policy(model={"name": "mine", "weights": expected["weights"]})
    again = report_of("evaluate", "--target", net.address)
    assert (expected["is_better"], again["is_better"]) == (True, False)
    assert "no better than the policy's model" in again["verdict"]


def test_a_model_that_is_no_better_is_not_recommended(shared_data, tmp_path):
    out = tmp_path / "model.json"
    result = circulo("ranking", "train", shared_data / "engagement" / "se-ai", "--out", out)
    assert "The trained model is no better than" in result.stdout
    assert "circulo policy" not in result.stdout
    rankers = report_of("evaluate", shared_data / "engagement" / "se-ai", "--model", out)["rankers"]
    assert rankers[f"file {out}"] == rankers["trained"]


def test_too_little_history_trains_nothing_and_says_why(tmp_path):
    out = tmp_path / "out.json"
    result = circulo("ranking", "train", small_history(tmp_path), "--out", out)
    assert (result.returncode, "too little history" in result.stderr) == (1, True)
    assert not out.exists()
    report = report_of("evaluate", tmp_path)
    assert (report["test_cases"], list(report["rankers"])) == (1, RANKERS[:3])


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ({"comments": ""}, "no comments"),
        ({"comments": "k,p,b,2150-01-01,x\n"}, "with a time in the past"),
        ({"joined": "2025-01-01"}, "with times before the acts"),
        ({"comments": "k,p,b,01/02/2024,x\n"}, "--date-order"),
    ],
)
def test_a_history_that_cannot_be_replayed_names_the_cause(tmp_path, history, cause):
    result = circulo("ranking", "evaluate", small_history(tmp_path, **history))
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]


def test_a_file_that_is_not_read_is_named(tmp_path):
    (small_history(tmp_path) / "likes.csv").write_text("user_id,post_id\nb,p\n")
    assert "likes.csv: Not read" in circulo("ranking", "evaluate", tmp_path).stderr


def test_a_folder_must_have_one_file_of_posts(tmp_path):
    assert "no file of posts" in one_line_failure(circulo("ranking", "evaluate", tmp_path))
    shutil.copy(small_history(tmp_path) / "posts.csv", tmp_path / "posts.tsv")
    assert "keep one" in one_line_failure(circulo("ranking", "evaluate", tmp_path))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "can't read the model"),
        ("[1]", "must be JSON such as"),
        ('{"weights": {"recency": "high"}}', "'recency' that isn't a number"),
        ('{"weights": {"recency": 1,}}', "line 1 column"),
        ('{"weights": {"likes": 1}}', "'likes', which isn't one of"),
        ('{"weights": {"recency": NaN}}', "beyond"),
    ],
)
def test_a_bad_model_file_is_refused_before_any_call(tmp_path, content, cause):
    path = tmp_path / "model.json"
    if content:
        path.write_text(content)
    assert cause in one_line_failure(circulo("policy", "--model", path, "--target", "127.0.0.1:1"))
