"""Defines what a word is and when a text matches a query, in the same way on every engine."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from operator import add
from typing import Self
from zlib import crc32

import regex

from circulo_core.domain.text import FLAG_TAGS, fold
from circulo_core.runtime.batching import chunks
from circulo_core.runtime.pacing import Pacer, slices

_LETTER = r"\p{L}\p{N}\p{Mn}\p{Mc}"
# Scripts in which spaces don't set words apart.
_UNSPACED_SCRIPTS = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
)
_UNSPACED = rf"[[{_LETTER}]&&[{_UNSPACED_SCRIPTS}]]"
# `a-z0-9` spares most letters the slow look-up of scripts. Unicode calls one emoji a letter.
_SPACED = rf"[a-z0-9[[{_LETTER}]--[{_UNSPACED_SCRIPTS}\N{{INFORMATION SOURCE}}]]]"
_PIECES = regex.compile(
    rf"""
      [0-9\#*]\u20e3                                       # A keycap.
    | [a-z]\#(?![a-z\#])                                   # C#, and not the a of #a#b.
    | {_SPACED}++(?:'{_SPACED}++)*+                        # A word, with its apostrophes,
      (?:\+\+(?![a-z])|\+(?!{_SPACED}))?                   # and the signs of C++ or A+.
    | {_UNSPACED}++
    | \p{{Regional_Indicator}}{{2}} | 🏴[{FLAG_TAGS}]++    # A flag.
    | \p{{Extended_Pictographic}}(?:\u200d\p{{Extended_Pictographic}})*+
    | [[\p{{So}}\p{{Sc}}\p{{Sm}}]--\p{{ASCII}}]            # Any other symbol, such as € or ∞.
    | \$(?=[a-z0-9]) | (?<=[0-9])[$%]                      # Elsewhere, these are punctuation.
    """,
    regex.V1 | regex.VERBOSE,
)
_IS_RUN = regex.compile(_UNSPACED, regex.V1).match
# Ligatures that each stand for several words.
_PHRASES = "\ufdfa\ufdfb"
_LONGEST_PREFIX = 12
# The index only proposes, and more terms than these would slow it without narrowing it much.
_MOST_QUERY_TERMS = 32
_CHARACTERS_AT_ONCE = 8_192
_TERMS_AT_ONCE = 8_192


@dataclass(frozen=True)
class Words:
    spaced: Set[str]
    # Stretches of unspaced text, any part of which may be a word.
    runs: Set[str]

    @classmethod
    def of_query(cls, query: str) -> Self:
        words, runs = _split(query)
        return cls({word.replace("'", "") for word in words}, runs)

    @classmethod
    async def of_texts(cls, texts: Iterable[str], pacer: Pacer) -> Self:
        """Returns the texts' words, in every spelling by which a query may ask for them."""
        spaced, runs = set[str](), set[str]()
        for some in slices(texts, len, _CHARACTERS_AT_ONCE):
            words, more_runs = _split(" ".join(some))
            runs |= more_runs
            await pacer.rest()
            spaced.update(filter(str.isalnum, words))
            for word in words - spaced:
                spaced.update(_spellings(word))
            await pacer.rest()
        return cls(spaced, runs)

    def are_in(self, text: Self, by_prefix: bool) -> bool:
        if by_prefix:
            words = " " + " ".join(text.spaced)
            has_words = all(f" {word}" in words for word in self.spaced)
        else:
            has_words = self.spaced <= text.spaced
        runs = " ".join(text.runs)
        return has_words and all(run in runs for run in self.runs)

    def index_terms(self, by_prefix: bool) -> set[str]:
        """Returns every term that a query which matches this text may ask for."""
        terms = {*"".join(self.runs)}
        for run in self.runs:
            terms.update(_pairs(run))
        if by_prefix:
            sizes = range(1, _LONGEST_PREFIX + 1)
            return terms | {word[:size] for word in self.spaced for size in sizes}
        return terms.union(self.spaced)

    def query_terms(self, by_prefix: bool) -> list[str]:
        terms = {term for run in self.runs for term in (_pairs(run) if run[1:] else run)}
        terms.update(word[:_LONGEST_PREFIX] if by_prefix else word for word in self.spaced)
        return sorted(terms, key=lambda term: (-len(term), term))[:_MOST_QUERY_TERMS]


async def encoded(terms: Iterable[str], pacer: Pacer) -> str:
    """Joins the terms' checksums with spaces. Checksums avoid each engine's parser, syntax and
    limits, and keep text out of the index: FTS5 keeps deleted terms until it merges its segments.
    """
    parts = []
    for some in chunks(terms, _TERMS_AT_ONCE):
        await pacer.rest()
        parts.append(" ".join(map(checksum, some)))
    return " ".join(parts)


def checksum(term: str) -> str:
    return f"{crc32(term.encode()):08x}"


def _split(text: str) -> tuple[set[str], set[str]]:
    """Returns the text's words, and its runs of unspaced text."""
    for phrase in _PHRASES:
        if phrase in text:
            # Folding could make each ligature 18 characters long, so only one copy is kept.
            text = f"{text.replace(phrase, ' ')} {phrase}"
    tokens = set(fold(text).split())
    words = {token for token in tokens if token.isascii() and token.isalnum()}
    pieces = set(_PIECES.findall(" ".join(tokens - words)))
    runs = set(filter(_IS_RUN, pieces))
    return words | (pieces - runs), runs


def _spellings(word: str) -> list[str]:
    """`obrien` and `brien` find O'Brien's, and `disney` finds Disney+, but `c` is not C++."""
    spellings = [word.replace("'", "")]
    bare = word.rstrip("+")
    if len(bare) > 1 or bare.isdigit():
        parts = bare.split("'")
        spellings += ["".join(parts), "".join(parts[1:]), "".join(parts[:-1]), *parts]
        spellings.append(word.rpartition("'")[2])
    return [*filter(None, spellings)]


def _pairs(run: str) -> Iterator[str]:
    return map(add, run, run[1:])
