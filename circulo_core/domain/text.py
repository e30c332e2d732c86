"""Normalizes text for tags and search, so that spellings that people treat as equal match.

Folding takes time linear in the length of the text, whatever the text holds.
"""

import unicodedata
from functools import lru_cache
from hashlib import sha256

import regex

# Raise this when `fold` or `search_svc.words` changes a result. The search index then rebuilds.
_RULES = 2

# Unicode has letters and symbols in its first four planes, and invisible characters in plane 14.
_CHARACTERS = "".join(map(chr, [*range(0x40000), *range(0xE0000, 0xE1000)]))

# `regex` has Unicode tables of its own and no version for them, so their size stands in for one.
_ASSIGNED = len(regex.sub(r"\p{Unassigned}+", "", _CHARACTERS))
FOLDING_VERSION = f"{_RULES} {unicodedata.unidata_version} {_ASSIGNED}"

# The invisible letters that follow a black flag to make the flag of a region, such as Wales.
FLAG_TAGS = r"\U000e0020-\U000e007f"

# Not every combining mark is an accent: those of Japanese, Thai or Hindi make other letters.
_IGNORED = regex.compile(
    r"[[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20f0\ufe20-\ufe2f\N{ARABIC TATWEEL}"
    r"[\p{Mn}&&[\p{scx=Hebrew}\p{scx=Arabic}]]\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}]"
    rf"--[\N{{COMBINING ENCLOSING KEYCAP}}\N{{ZERO WIDTH JOINER}}{FLAG_TAGS}]]",
    regex.V1,
)
# Not decomposed, because that would turn these into other letters or signs of another meaning.
_KEPT_WHOLE = "йїў™℠‼⁉ℹ≠∉"
# Each plain spelling, and the characters that people type for it but Unicode doesn't map to it.
_VARIANTS = {
    "'": "`´‘’‛′ʹʻʼʾʿ\N{HEBREW PUNCTUATION GERESH}",
    '"': "“”„\N{HEBREW PUNCTUATION GERSHAYIM}",
    "-": "‐‒–—−",
    "/": "\N{FRACTION SLASH}",
    "#": "\N{MUSIC SHARP SIGN}",
    " ": "\N{ZERO WIDTH SPACE}",
    "ae": "æ",
    "d": "đð",
    "h": "ħ",
    "i": "ı",
    "l": "ł",
    "o": "ø",
    "oe": "œ",
    "th": "þ",
    "\N{ARABIC LETTER ALEF}": "\N{ARABIC LETTER ALEF WASLA}",
    "\N{ARABIC LETTER HEH}": (
        "\N{ARABIC LETTER TEH MARBUTA}\N{ARABIC LETTER TEH MARBUTA GOAL}"
        "\N{ARABIC LETTER HEH GOAL}\N{ARABIC LETTER AE}"
    ),
    "\N{ARABIC LETTER KAF}": "\N{ARABIC LETTER KEHEH}",
    "\N{ARABIC LETTER YEH}": "\N{ARABIC LETTER FARSI YEH}\N{ARABIC LETTER ALEF MAKSURA}",
}
_SPELLINGS = {variant: plain for plain, variants in _VARIANTS.items() for variant in variants}

# Persian sets the parts of a word apart with a non-joiner, as English does with an apostrophe.
_HALF_SPACE = regex.compile(r"(?<=\p{scx=Arabic})\u200c+(?=\p{scx=Arabic})")
_JOINERS_OUTSIDE_EMOJI = regex.compile(
    r"\u200d(?:(?<!\p{Extended_Pictographic}.)|(?!\p{Extended_Pictographic}))"
    rf"|[{FLAG_TAGS}](?<![🏴{FLAG_TAGS}].)[{FLAG_TAGS}]*"
)
# No language stacks more than 30 marks, by Unicode's stream-safe format.
_EXCESS_MARKS = regex.compile(r"(\p{M}{30})\p{M}+")
_INNER_APOSTROPHE = regex.compile(r"'(?<=\w')(?=\w)")
_LONGEST_TAG_KEY = 256


def fold(text: str) -> str:
    """Removes case, width, accents and skin tones, and unifies variants of digits and letters."""
    if not text.isascii():
        text = _composed(text)
        if "\u200c" in text:
            text = _HALF_SPACE.sub("'", text)
    text = text.translate(_FOLDED)
    return text if text.isascii() else _composed(_JOINERS_OUTSIDE_EMOJI.sub("", text))


def fold_phrase(text: str) -> str:
    """For comparing whole names and tags, where spacing and a word's apostrophes don't count."""
    folded = " ".join(fold(text).split())
    return _INNER_APOSTROPHE.sub("", folded) if "'" in folded else folded


@lru_cache(maxsize=4_096)
def tag_key(tag: str) -> str:
    """Two tags are the same if their keys are equal."""
    folded = fold_phrase(tag)
    key = folded.lstrip("#") or folded or tag
    # One ligature can fold to 18 letters, and feeds hold the keys of thousands of posts.
    return key if len(key) <= _LONGEST_TAG_KEY else sha256(key.encode()).hexdigest()


def _composed(text: str) -> str:
    # Python takes quadratic time to put a run of marks in order.
    return unicodedata.normalize("NFC", _EXCESS_MARKS.sub(r"\1", text))


def _fold_character(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.lower() in _KEPT_WHOLE:
        return character.lower()
    if character.isdecimal():
        return str(int(character))
    parts = unicodedata.normalize("NFKD", character).casefold()
    if parts != character:
        return unicodedata.normalize("NFC", "".join(map(_fold_character, parts)))
    return "" if _IGNORED.match(character) else character


_FOLDED = {
    ord(character): _fold_character(character)
    for character in {
        *_SPELLINGS,
        *_IGNORED.findall(_CHARACTERS),
        *regex.findall(r"[\p{Cased}\p{Nd}]", _CHARACTERS),
        *filter(unicodedata.decomposition, _CHARACTERS),
    }
}
