"""Applies a store's Alembic migrations."""

from dataclasses import dataclass
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, MetaData


@dataclass(frozen=True)
class Schema:
    name: str
    metadata: MetaData
    migrations: Path

    def upgrade(self, connection: Connection) -> None:
        """Runs in the caller's transaction."""
        config = Config(attributes={"connection": connection, "schema": self})
        for option, value in {
            "script_location": Path(__file__).with_name("alembic"),
            "version_locations": self.migrations,
            "path_separator": "newline",
        }.items():
            config.set_main_option(option, str(value).replace("%", "%%"))
        command.upgrade(config, "head")
