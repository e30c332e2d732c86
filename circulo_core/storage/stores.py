"""The base class of databases and the CQL session: health checks, migration and closing."""

import logging
from abc import ABC, abstractmethod

from circulo_core.errors import Unavailable, UsageError
from circulo_core.storage.schema import Version

logger = logging.getLogger(__name__)


class Store(ABC):
    def __init__(self, title: str, version: int) -> None:
        self.title = title
        self.version = version
        # Whether the last check succeeded.
        self.is_up = False
        self._is_checked = False
        self.last_failure = ""

    async def check(self) -> None:
        """Raises `Unavailable` if the store is unreachable, and `UsageError` if misconfigured."""
        found = await self._stored_version()
        self._is_checked = False
        found.check(self.title, self.version)
        self.is_up, self._is_checked, self.last_failure = True, True, ""

    async def watch(self) -> bool:
        """A job's step that keeps `is_up` current."""
        try:
            await self.check()
        except (Unavailable, UsageError) as error:
            self.is_up = False
            if isinstance(error, UsageError):
                self._unavailable(error)
        return False

    @abstractmethod
    async def migrate(self) -> Version:
        """Returns the store's version from before the migration."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _stored_version(self) -> Version: ...

    async def _require_check(self) -> None:
        """A store that was unreachable when the server started is checked before its first use."""
        if not self._is_checked:
            try:
                await self.check()
            except UsageError as error:
                raise self._unavailable(error) from None

    def _unavailable(self, cause: object) -> Unavailable:
        """Logs the cause, once while it lasts, and returns an error that hides it from callers."""
        if (text := str(cause) or type(cause).__name__) != self.last_failure:
            logger.error("%s failed: %s", self.title, text)
            self.last_failure = text
        return Unavailable(self.title)
