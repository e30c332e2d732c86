from pathlib import Path

from sqlalchemy import Column, Index, MetaData, SmallInteger, Table, text

from circulo.notification.v1.notification_pb2 import NOTIFICATION_KIND_FOLLOW
from circulo_core.events.consumer import Offsets
from circulo_core.events.erasure import Tombstones
from circulo_core.sql import ID, INT64
from circulo_core.storage.schema import Schema
from circulo_core.storage.stamps import Stamps

metadata = MetaData()
SCHEMA = Schema("notification", metadata, Path(__file__).with_name("migrations"))

tombstones = Tombstones(metadata, "notification_tombstones")
offsets = Offsets(metadata, "notification_places")
stamps = Stamps(metadata, "notification_stamps")

# The kinds REQUEST, APPROVAL and INVITATION, the only kinds whose `ref` can be a community.
IS_ABOUT_JOINING = text(f"kind > {NOTIFICATION_KIND_FOLLOW}")

# An act is one actor's follow, reaction, comment or the like, as told to `user_id`. Rows hold only
# ids. Acts are grouped into notifications when they are read, because which acts show can change.
acts = Table(
    "notification_acts",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("ref", ID, primary_key=True),
    Column("kind", SmallInteger, primary_key=True),
    Column("actor_id", ID, primary_key=True),
    # The act's order in streams.
    Column("position", INT64, nullable=False),
    Column("millis", INT64, nullable=False),
    # The act's order in lists: `position`, or higher for a repeated request. An undone act has 0,
    # and is kept so that doing it again is no news. Any other act is called standing.
    Column("inbox_position", INT64, nullable=False, server_default=text("0")),
    # A walk (paging through the inbox) scans the act if the walk began before this position. A
    # group's newest standing act is listed for ever, and an older act until it was replaced.
    Column("listed_until", INT64, nullable=False, server_default=text("0")),
    Index("notification_acts_all", "position"),
    Index("notification_acts_inbox", "user_id", "position"),
    Index("notification_acts_group", "user_id", "ref", "kind", "inbox_position"),
    Index("notification_acts_listed", "user_id", "listed_until", "inbox_position"),
    Index("notification_acts_age", "millis"),
    Index("notification_acts_by", "actor_id"),
    Index(
        "notification_acts_joining",
        "ref",
        sqlite_where=IS_ABOUT_JOINING,
        postgresql_where=IS_ABOUT_JOINING,
    ),
)

# The position up to which each user has read.
marks = Table(
    "notification_marks",
    metadata,
    Column("user_id", ID, primary_key=True),
    Column("position", INT64, nullable=False),
)
