from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class KindName(StrEnum):
    users = "users"
    follows = "follows"
    blocks = "blocks"
    mutes = "mutes"
    communities = "communities"
    members = "members"
    posts = "posts"
    comments = "comments"
    reactions = "reactions"
    audit = "audit"
    reports = "reports"
    policy = "policy"
    # A folder that `circulo export` wrote.
    all = "all"


class Format(StrEnum):
    csv = "csv"
    copy = "copy"
    # The two writers of `copy`, which differ only in how they spell a null.
    postgresql = "postgresql"
    mysql = "mysql"


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


@dataclass(frozen=True)
class ImportOptions:
    dry_run: bool = False
    skip_bad_rows: bool = False
    date_order: DateOrder | None = None
    timezone: str = "UTC"
    encoding: str = "utf-8"
    map: Sequence[str] = ()
    ignore: Sequence[str] = ()
    no_header: bool = False
    format: Format | None = None

    @property
    def is_dump(self) -> bool:
        return self.format not in (None, Format.csv)
