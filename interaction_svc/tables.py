from pathlib import Path

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

from circulo.internal.interaction.v1.interaction_pb2 import ReadLogResponse
from circulo_core.events.consumer import Offsets
from circulo_core.events.erasure import Tombstones
from circulo_core.events.log import Log
from circulo_core.sql import ID, INT64, ROW_KEY
from circulo_core.storage.schema import Schema
from circulo_core.storage.stamps import Stamps

metadata = MetaData()
SCHEMA = Schema("interaction", metadata, Path(__file__).with_name("migrations"))

log = Log(metadata, "interaction_log", ReadLogResponse)
# Holds deleted posts and comments, besides the graph's deleted users and communities.
tombstones = Tombstones(metadata, "interaction_tombstones")
offsets = Offsets(metadata, "interaction_places")
stamps = Stamps(metadata, "interaction_stamps")

# A reaction that was taken back stays, with no kind and a negative time, so no import revives it.
reactions = Table(
    "reactions",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("ref", ID, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("micros", INT64, nullable=False),
    Column("traits", LargeBinary, nullable=False),
    Index("reactions_to", "ref", "micros", "user_id"),
    Index("reactions_by", "user_id", "micros"),
)

# A deleted comment keeps its row, with an empty body. Erasure also empties its author or its post.
comments = Table(
    "comments",
    metadata,
    Column("comment_id", ID, primary_key=True),
    Column("post_id", ID, nullable=False),
    Column("parent_id", ID, nullable=False),
    Column("author_id", ID, nullable=False),
    Column("micros", INT64, nullable=False),
    Column("depth", SmallInteger, nullable=False),
    # True if the comment is neither deleted nor removed, or if it has a listed reply.
    Column("is_listed", Boolean, nullable=False),
    Column("removed_by", SmallInteger, nullable=False),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("traits", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("comments_under", "post_id", "parent_id", "is_listed", "micros", "comment_id"),
    Index("comments_by", "author_id", "micros"),
    Index("comments_on_by", "post_id", "author_id", "removed_by", "fingerprint"),
)

mentions = Table(
    "comment_mentions",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("comment_id", ID, primary_key=True),
)

# `comments` counts a post's comments that aren't deleted or removed, or a comment's listed replies.
# `circulo_core.domain.engagement.Counts` defines the other columns.
counts = Table(
    "interaction_counts",
    metadata,
    Column("ref", ID, primary_key=True),
    Column("reactions", INT64, nullable=False),
    Column("comments", INT64, nullable=False),
    Column("participants", INT64, nullable=False, server_default=text("0")),
    Column("active_seconds", INT64, nullable=False, server_default=text("0")),
)

# Negative reactions are summed from these when they are read, so that the setting can change. The
# default kind has no rows, which spares most reactions a write.
kind_counts = Table(
    "reaction_kind_counts",
    metadata,
    Column("ref", ID, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("reactions", INT64, nullable=False),
)

deltas = Table(
    "interaction_deltas",
    metadata,
    Column("ref", ID, nullable=False),
    Column("reactions", INT64, nullable=False),
    Column("comments", INT64, nullable=False),
    Column("participants", INT64, nullable=False, server_default=text("0")),
    Column("active_seconds", INT64, nullable=False, server_default=text("0")),
)

# Audit entries that the post service has yet to acknowledge.
decisions = Table(
    "interaction_decisions",
    metadata,
    Column("position", ROW_KEY, primary_key=True, autoincrement=False),
    Column("entry", LargeBinary, nullable=False),
)
