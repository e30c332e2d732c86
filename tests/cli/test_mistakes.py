"""What a newcomer gets wrong. The tests of each command have more."""

import subprocess
import sys

import pytest
from typer.main import get_command

from circulo_cli.main import app
from circulo_cli.variables import leaf_commands
from tests.processes import circulo, one_line_failure
from tests.tokens import SECRET, token


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["fed", "ann"], "Did you mean 'feed'?"),
        (["feed"], "Missing argument 'user'; see `circulo feed --help`"),
        (["--target", "x", "feed", "ann"], "flags go after the command"),
        (["import", "follows.csv", "follows"], "'follows.csv' is not one of 'users'"),
        (["feed", "ann", "--\x1b[2J"], "\\x1b[2J"),
        (["feed", "\udcff"], "isn't UTF-8"),
        (["feed", "ann", "--target", "50051"], "give HOST:PORT"),
    ],
)
def test_a_wrong_command_line_is_one_line(arguments, said):
    result = circulo(*arguments)
    (line,) = result.stderr.splitlines()
    assert (bool(result.returncode), said in line) == (True, True), line


@pytest.mark.parametrize("variable", ["CIRCULO_JWT_SECERT", "circulo_jwt_secret"])
def test_a_mistyped_variable_stops_the_command(variable):
    line = one_line_failure(circulo("plan", "--users", 100, **{variable: SECRET}))
    assert (
        line == f"circulo: {variable} is no setting; rename it to CIRCULO_JWT_SECRET, or unset it"
    )


def test_another_variable_draws_a_warning_unless_kubernetes_made_it():
    links = {"CIRCULO_PORT": "tcp://feeds:50051", "CIRCULO_FEED_SERVICE_HOST": "feeds"}
    result = circulo("plan", "--users", 100, CIRCULO_DB="x", CIRCULO_DATA_DIR="x", **links)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, line.startswith("circulo: CIRCULO_DB is no setting")) == (0, True)


def test_a_users_token_is_told_which_one_an_admins_command_needs(serve):
    flags = "--target", serve(jwt_secret=SECRET).address, "--token", token("user", "ann")
    assert "`circulo token --scope admin`" in one_line_failure(circulo("policy", *flags))


def test_swapped_columns_are_named_as_a_likely_cause():
    rows = "post_id,author_id,create_time,text\n" + "p,bob,Hello,2024-05-01T09:30:00Z\n" * 2
    result = circulo("import", "posts", "-", "--dry-run", stdin=rows)
    assert "all 2 rows are malformed; check that no columns are swapped" in result.stderr


def test_every_example_in_the_help_parses():
    for name, command in leaf_commands(get_command(app)).items():
        examples = [line.split()[1:] for line in command.epilog.splitlines()[2:]]
        words = name.split()
        assert examples
        for example in examples:
            assert example[: len(words)] == words
            command.make_context(name, example[len(words) :])


def test_help_imports_nothing_that_is_slow():
    command = [sys.executable, "-X", "importtime", "-m", "circulo_cli", "serve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "circulo serve --data-dir" in result.stdout
    assert imported & {"typer", "grpc", "sqlalchemy", "google.protobuf", "rich"} == {"typer"}
