import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from circulo.client import CirculoError, Client
from circulo_cli.client import connect
from circulo_cli.importing.kinds import KINDS
from circulo_cli.output import plain
from circulo_cli.terminal import warn
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import ClientSettings

_OF_ONE_PERSON = ("removals", "notifications")
_ENDED = [
    f"ended_{kind}" for kind in ("follows", "blocks", "mutes", "members", "comments", "reactions")
]


def export(settings: ClientSettings, folder: Path, user_id: str, as_json: bool) -> None:
    """The files are moved into `folder` only once all of them are complete."""
    kinds = [*KINDS, *(_OF_ONE_PERSON if user_id else [*_ENDED, "policy"])]
    counts = Counter[str](dict.fromkeys(kinds, 0))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UsageError(f"{folder} isn't empty; name a new folder")
        with tempfile.TemporaryDirectory(prefix="partial-", dir=folder) as partial:
            paths = {kind: Path(partial, f"{kind}.jsonl") for kind in counts}
            with connect(settings) as client, ExitStack() as stack:
                files = {
                    k: stack.enter_context(p.open("w", encoding="utf-8")) for k, p in paths.items()
                }
                if not user_id and (token := _resume_token(client)):
                    Path(partial, "resume_token.txt").write_text(token + "\n")
                for kind, values in _rows(client, user_id):
                    print(json.dumps(values, ensure_ascii=False), file=files[kind])
                    counts[kind] += 1
            for path in [*Path(partial).iterdir()]:
                path.chmod(0o600)
                shutil.move(path, folder)
    except OSError as error:
        raise UsageError(f"can't write to {folder}: {error.strerror}") from None
    lines = (f"{count:>12,} {kind}" for kind, count in counts.items())
    print(json.dumps(counts) if as_json else "\n".join(lines))


def _resume_token(client: Client) -> str:
    """Taken before any row is read, so that every change that the rows lack comes after it."""
    try:
        with closing(client.watch_events()) as stream:
            return next(stream).resume_token
    except CirculoError as error:
        if error.reason or error.code.name != "UNIMPLEMENTED":
            raise
        warn(f"circulo: the export has no resume_token.txt, because {error}")
        return ""


def _rows(client: Client, user_id: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if not user_id:
        fanout, feed = client.get_policy().policy, client.get_feed_policy().policy
        yield "policy", {"fanout": plain(fanout), "feed": plain(feed)}
    for part in _parts(client, user_id):
        for field, rows in part.ListFields():
            for row in rows if field.is_repeated else ():
                yield field.name, MessageToDict(row, preserving_proto_field_name=True)


def _parts(client: Client, user_id: str) -> Iterator[Message]:
    """Dependent rows are exported first, so that everything they refer to is exported too."""
    yield from client.export_interactions(only_user_id=user_id)
    yield from client.export_posts(only_user_id=user_id)
    yield from client.export_graph(only_user_id=user_id)
    if user_id:
        yield from client.list_removals.pages(viewer_id=user_id, page_size=100)
        yield from client.list_notifications.pages(viewer_id=user_id, page_size=100)
