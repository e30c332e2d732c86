"""A server's settings. Each is a flag of `circulo serve`, and a `CIRCULO_*` variable."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypeVar

from circulo_core.errors import UsageError

T = TypeVar("T")

DEFAULT_ADDRESS = "127.0.0.1:50051"


def _setting(default: T, help: str) -> T:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Settings:
    listen: str = _setting(DEFAULT_ADDRESS, "HOST:PORT to listen on. Loopback only.")
    data_dir: Path = _setting(Path("circulo-data"), "Folder for the SQLite files.")  # noqa: RUF009
    ranking_target: str = _setting("", "HOST:PORT of your own RankingService.")
    recency_weight: float = _setting(0.4, "Weight of a post's recency in its score.")
    engagement_weight: float = _setting(0.3, "Weight of its reactions and comments.")
    affinity_weight: float = _setting(0.2, "Weight of the viewer's affinity with its author.")
    preference_weight: float = _setting(0.1, "Weight of the viewer's taste for its content.")
    cache_megabytes: int = _setting(192, "Memory for the feed service's caches.")

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(value, int | float) and not 0 <= value <= 1e6:
                flag = "--" + setting.name.replace("_", "-")
                raise UsageError(f"{flag} must be from 0 to 1,000,000, not {value}")
