"""Runs inside a release's source, for `add_release.py`, and writes that release's fixture."""

import json
import shutil
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from circulo_core.storage.feedstore import tables as feed_tables
from tests import engines
from tests.client import RPCS, request_type
from tests.upgrade import dumps, network, questions
from tests.upgrade.replay import ServerInThePast, answer, as_json

_MAY_BE_EMPTY = {
    # One process runs fan-out, and so it has no heartbeat.
    "sqlite": {"fanout_workers"},
    # PostgreSQL's feed store is unused beside the keyspace.
    "cassandra": set(feed_tables.metadata.tables),
}


class RecordingServer(ServerInThePast):
    """Each call takes a second. Those that a client might send again are noted."""

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.clock_offset = -3600
        self.creates = []

    def send(self, name, data):
        self.clock_offset += 1
        # Repeating a report that has been resolved files a new one.
        if name.startswith(("Create", "Import")) and name != "CreateReport":
            self.creates.append((name, as_json(request_type(name).FromString(data))))
        return super().send(name, data)


def record(engine, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with TemporaryDirectory() as data_dir, engines.empty_stores(engine) as stores:
        # Redis keeps nothing, and a step of the job that listens to it waits for a message.
        stores.pop("redis_url", None)
        with closing(RecordingServer(Path(data_dir), **stores)) as server:
            tokens = network.write(server)
            assert server.clock_offset < 0
            empty = {table for table, rows in server.every_row().items() if not rows}
            assert empty <= _MAY_BE_EMPTY.get(engine, set()), f"network.py leaves {empty} empty"
        dumps.save(server.settings, folder)
        with closing(ServerInThePast(Path(data_dir), **stores)) as restarted:
            calls = _ask(restarted, tokens, server.creates)
    _write(folder / "answers.json", calls)


def _ask(server, tokens, creates):
    def ask(rpc, request):
        return {"rpc": rpc, "request": request, "answer": answer(server, rpc, request)}

    reads = [ask(*question) for question in questions.reads()]
    server.finish_all_jobs()
    for call in reads:
        if (later := ask(call["rpc"], call["request"])["answer"]) != call["answer"]:
            call["after_jobs"] = later
    return {
        "reads": reads,
        "tokens": [ask(*question) for question in questions.with_tokens(tokens)],
        "retries": [ask(*question) for question in [*creates, *questions.REPEATS]],
    }


def _write(path, calls):
    """A call to a line, so that the file can be searched."""

    def lines(rows):
        return ",\n".join(json.dumps(r, ensure_ascii=False, separators=(",", ":")) for r in rows)

    sections = [f'"{name}": [\n{lines(rows)}\n]' for name, rows in calls.items()]
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n", "utf-8")


def _known_fields():
    """By message. A later release's answers may have more."""
    known, waiting = {}, [rpc.output_type for rpc in RPCS.values()]
    while waiting:
        if (message := waiting.pop()).full_name not in known:
            known[message.full_name] = " ".join(field.name for field in message.fields)
            waiting += [field.message_type for field in message.fields if field.message_type]
    return {name: fields for name, fields in sorted(known.items()) if fields}


if __name__ == "__main__":
    release = Path(sys.argv[1])
    try:
        for name in engines.ENGINES:
            record(name, release / name)
    finally:
        engines.drop_everything()
    (release / "fields.json").write_text(json.dumps(_known_fields(), indent=0) + "\n")
