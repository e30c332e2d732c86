"""What every store offers to whoever runs it."""

import logging
from abc import ABC, abstractmethod

from circulo_core.errors import Unavailable, UsageError
from circulo_core.storage.schema import Version

logger = logging.getLogger(__name__)


class Store(ABC):
    def __init__(self, title: str, version: int) -> None:
        self.title = title
        self.version = version
        # As of the last check.
        self.is_up = False
        self._is_checked = False
        self.last_failure = ""

    async def check(self) -> None:
        """Raises `Unavailable` if the store is away, and `UsageError` if it is set up wrongly."""
        found = await self._stored_version()
        self._is_checked = False
        found.check(self.title, self.version)
        self.is_up, self._is_checked, self.last_failure = True, True, ""

    async def watch(self) -> bool:
        """A job's step, which keeps `is_up` true to the facts."""
        try:
            await self.check()
        except (Unavailable, UsageError) as error:
            self.is_up = False
            if isinstance(error, UsageError):
                self._unavailable(error)
        return False

    @abstractmethod
    async def migrate(self) -> Version:
        """Returns the version that it found."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _stored_version(self) -> Version: ...

    async def _require_check(self) -> None:
        """A store that was away when the server started is checked before its first use."""
        if not self._is_checked:
            try:
                await self.check()
            except UsageError as error:
                raise self._unavailable(error) from None

    def _unavailable(self, cause: object) -> Unavailable:
        """The cause goes to the log, once while it lasts, and never to callers."""
        if (text := str(cause) or type(cause).__name__) != self.last_failure:
            logger.error("%s failed: %s", self.title, text)
            self.last_failure = text
        return Unavailable(self.title)
