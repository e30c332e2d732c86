"""Keeps a SQLite table of all posts in step with Circulo, from an export onwards.

    circulo export backup
    python examples/copy_posts.py backup posts.sqlite

It resumes where it stopped. A server with a key needs an `admin` token in CIRCULO_TOKEN.
"""

import os
import sqlite3
import sys
from pathlib import Path

from google.protobuf.json_format import Parse

from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.client import Client, Event, EventKind, Post

SCHEMA = """
CREATE TABLE IF NOT EXISTS posts (post_id PRIMARY KEY, author_id, community_id, text, is_removed);
CREATE TABLE IF NOT EXISTS progress (resume_token);
"""


def put(copy: sqlite3.Connection, post: Post) -> None:
    if post.standing != STANDING_DELETED:
        row = post.post_id, post.author_id, post.community_id, post.text, bool(post.standing)
        copy.execute("REPLACE INTO posts VALUES (?, ?, ?, ?, ?)", row)


def apply(copy: sqlite3.Connection, event: Event) -> None:
    if event.HasField("post"):
        put(copy, event.post)
    elif event.kind == EventKind.EVENT_KIND_POST_DELETED:
        copy.execute("DELETE FROM posts WHERE post_id = ?", [event.post_id])
    elif event.kind == EventKind.EVENT_KIND_USER_DELETED:
        copy.execute("DELETE FROM posts WHERE author_id = ?", [event.user_id])
    elif event.kind == EventKind.EVENT_KIND_COMMUNITY_DELETED:
        copy.execute("DELETE FROM posts WHERE community_id = ?", [event.community_id])
    elif event.kind == EventKind.EVENT_KIND_IMPORTED:
        sys.exit("Rows were imported. Export again, and begin a new copy.")


def main(export: Path, copy: sqlite3.Connection) -> None:
    copy.executescript(SCHEMA)
    if not copy.execute("SELECT * FROM progress").fetchone():
        with copy, (export / "posts.jsonl").open(encoding="utf-8") as lines:
            for line in lines:
                put(copy, Parse(line, Post()))
            first_token = (export / "resume_token.txt").read_text().strip()
            copy.execute("INSERT INTO progress VALUES (?)", [first_token])
    (token,) = copy.execute("SELECT * FROM progress").fetchone()
    target = os.environ.get("CIRCULO_TARGET", "127.0.0.1:50051")
    client = Client(target, token=os.environ.get("CIRCULO_TOKEN"))
    for message in client.watch_events(resume_token=token, with_resources=True):
        # Events and their token commit together, so a crash neither loses nor repeats one.
        with copy:
            for event in message.events:
                apply(copy, event)
            copy.execute("UPDATE progress SET resume_token = ?", [message.resume_token])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sqlite3.connect(sys.argv[2]))
