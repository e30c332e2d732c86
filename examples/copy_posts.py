"""Keeps a SQLite table of all posts in step with Circulo, and resumes where it stopped.

Run `python examples/copy_posts.py posts.sqlite`. It calls CIRCULO_TARGET, and for a server with a
key needs an `admin` token in CIRCULO_TOKEN.
"""

import os
import sqlite3
from argparse import ArgumentParser
from contextlib import closing, suppress

from circulo.bulk.v1.standing_pb2 import STANDING_DELETED
from circulo.client import Client, EventKind, OutOfRange, Post

SCHEMA = """
CREATE TABLE IF NOT EXISTS posts (post_id PRIMARY KEY, author_id, community_id, text, is_removed);
CREATE TABLE IF NOT EXISTS progress (resume_token);
"""


def put(copy: sqlite3.Connection, post: Post) -> None:
    if post.standing != STANDING_DELETED:
        row = post.post_id, post.author_id, post.community_id, post.text, bool(post.standing)
        copy.execute("REPLACE INTO posts VALUES (?, ?, ?, ?, ?)", row)


def export(client: Client, copy: sqlite3.Connection) -> None:
    """The token is taken first, so that every change that the export lacks comes after it."""
    with copy, closing(client.watch_events()) as stream:
        copy.execute("DELETE FROM posts")
        copy.execute(
            "REPLACE INTO progress (rowid, resume_token) VALUES (1, ?)", [next(stream).resume_token]
        )
        for part in client.export_posts():
            for post in part.posts:
                put(copy, post)


def follow(client: Client, copy: sqlite3.Connection, token: str) -> None:
    """Returns after an import, whose rows have no events."""
    for message in client.watch_events(resume_token=token, with_resources=True):
        if any(event.kind == EventKind.EVENT_KIND_IMPORTED for event in message.events):
            return
        # Events and their token commit together, so a crash neither loses nor repeats one.
        with copy:
            for event in message.events:
                if event.HasField("post"):
                    put(copy, event.post)
                elif event.kind == EventKind.EVENT_KIND_POST_DELETED:
                    copy.execute("DELETE FROM posts WHERE post_id = ?", [event.post_id])
                elif event.kind == EventKind.EVENT_KIND_USER_DELETED:
                    copy.execute("DELETE FROM posts WHERE author_id = ?", [event.user_id])
                elif event.kind == EventKind.EVENT_KIND_COMMUNITY_DELETED:
                    copy.execute("DELETE FROM posts WHERE community_id = ?", [event.community_id])
            copy.execute("UPDATE progress SET resume_token = ?", [message.resume_token])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("file")
    copy = sqlite3.connect(parser.parse_args().file)
    copy.executescript(SCHEMA)
    target = os.environ.get("CIRCULO_TARGET", "127.0.0.1:50051")
    client = Client(target, token=os.environ.get("CIRCULO_TOKEN"))
    while True:
        if saved := copy.execute("SELECT resume_token FROM progress").fetchone():
            with suppress(OutOfRange):
                follow(client, copy, saved[0])
        export(client, copy)


if __name__ == "__main__":
    main()
