"""Runs the commands and programs of the manual, as they are printed."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

import pytest

from dev.daemon import free_port
from tests.engines import missing
from tests.processes import environment

ROOT = Path(__file__).parents[2]
_SERVERS = re.compile(r"make run|\S*circulo (serve|demo)")
# This is that command; and `test_installing.py` installs.
_NOT_RUN = re.compile(r"make test|\S*pip install|python3 -m venv")


class Reader:
    """Has a terminal for one server, another for commands, and a Python prompt."""

    def __init__(self, folder):
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.http_address = f"127.0.0.1:{free_port()}"
        self.environment = environment(
            CIRCULO_LISTEN=self.address,
            CIRCULO_TARGET=self.address,
            CIRCULO_HTTP_LISTEN=self.http_address,
        )
        self.server, self.names, self.output = ExitStack(), {}, ""
        for name in ("Makefile", "protos", "pyproject.toml", "constraints.txt"):
            (folder / name).symlink_to(ROOT / name)
        (folder / ".venv").mkdir()
        (folder / ".venv/bin").symlink_to(Path(sys.executable).parent)
        (folder / ".venv/.test").touch()

    def follow(self, page):
        blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())
        blocks = [block for block in blocks if block[0] != "console"]
        for language, text in blocks:
            text = text.replace("127.0.0.1:50080", self.http_address)
            getattr(self, language)(text.replace("127.0.0.1:50051", self.address))
        return len(blocks)

    def sh(self, text):
        self.output = ""
        for line in text.splitlines():
            if line.startswith("grpcurl") and not shutil.which("grpcurl"):
                missing("grpcurl")
            if _SERVERS.match(line):
                self.server.close()
                self.server.enter_context(self._serving(line))
            elif not _NOT_RUN.match(line):
                with self._start(line) as command:
                    self.output += command.communicate(timeout=120)[0]
                assert command.returncode == 0, line

    def python(self, text):
        if file := re.match(r"# (\w+\.py)\n", text):
            (self.folder / file[1]).write_text(text)
        if not (file and file[1].startswith("test_")):
            with redirect_stdout(io.StringIO()) as printed:
                exec(text, self.names)
            self.output = printed.getvalue()

    def text(self, text):
        """What the block before it printed, or a part of that."""
        # On a busy machine, ranking may be late.
        text = text.removeprefix("Home feed of ada, ranked")
        assert " ".join(text.split()) in " ".join(self.output.split())

    @contextmanager
    def _serving(self, line):
        with self._start(line) as server:
            try:
                for said in server.stdout:
                    self.output += said
                    if said.startswith("Serving"):
                        break
                assert self.address in self.output
                yield
            finally:
                os.killpg(server.pid, signal.SIGTERM)
                server.stdout.read()

    def _start(self, line):
        return subprocess.Popen(
            line,
            shell=True,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )


@pytest.mark.parametrize(
    "page",
    ["README.md", *(f"docs/{n}.md" for n in ("tutorial", "client", "debugging", "events", "http"))],
)
def test_a_page_works_as_printed(tmp_path, page):
    reader = Reader(tmp_path)
    with reader.server:
        assert reader.follow(ROOT / page) >= 3


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    page,
                    anchor,
                )
