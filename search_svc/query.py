"""One search's words, and the work that it may spend on checking what the index proposes."""

from collections.abc import Iterable

from google.protobuf.message import Message

from circulo_core.runtime.pacing import Pacer
from search_svc.words import Words, checksum

# More than a page holds, so that only large candidates that don't match can cut a page short.
MOST_CHECKED_BYTES = 4_000_000


class Query:
    def __init__(self, text: str, by_prefix: bool) -> None:
        self._words = Words.of_query(text)
        self._by_prefix = by_prefix
        self._pacer = Pacer()
        self._checked_bytes = 0
        self.terms = [*map(checksum, self._words.query_terms(by_prefix))]

    async def is_in(self, texts: Iterable[str], loaded: Message) -> bool:
        """Tells whether the texts match. `loaded`, fetched to get them, counts against a budget."""
        self._checked_bytes += loaded.ByteSize()
        words = await Words.of_texts(texts, self._pacer)
        return bool(self.terms) and self._words.are_in(words, self._by_prefix)

    def is_spent(self) -> bool:
        return self._checked_bytes > MOST_CHECKED_BYTES
