"""Matches the column names in a file to the columns of the kind of row being imported."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

from circulo_core.errors import UsageError

CUSTOM_PREFIX = "custom."
# Column names that databases commonly use, folded. `id` also matches the kind's `own_id`.
_USUAL_NAMES = {
    "createdat": "create_time",
    "updatedat": "update_time",
    "body": "text",
    "content": "text",
}
# What pandas calls a column of row numbers.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__")


def fold(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


def is_unnamed(name: str) -> bool:
    return not name or bool(_UNNAMED.fullmatch(name))


@dataclass(frozen=True)
class Columns:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    # Whether a plain edge list of the two required columns needs no header, and no --no-header.
    may_be_bare: bool = False
    # The column that identifies a row, if one does.
    own_id: str = ""
    # From `--map` and `--ignore`, by folded name. An ignored column maps to None.
    chosen: Mapping[str, str | None] = field(default_factory=dict)

    def with_flags(self, maps: Sequence[str], ignores: Sequence[str]) -> Self:
        """Takes the values of `--map` and `--ignore`, each of which may be a list with commas."""
        chosen: dict[str, str | None] = dict.fromkeys(map(fold, _items(ignores)))
        for item in _items(maps):
            source, _, given = (part.strip() for part in item.rpartition("="))
            is_custom = "custom" in self.optional and re.match(r"custom\..", given)
            target = given if is_custom else self._own_names.get(fold(given))
            if not (source and target):
                raise UsageError(f"--map {item!r} isn't FROM=TO, where TO is {self._targets}")
            if chosen.setdefault(fold(source), target) != target:
                raise UsageError(f"--map and --ignore name {source!r} more than once")
        return replace(self, chosen=chosen)

    def match(self, name: str) -> str | None:
        return self._all_names.get(fold(name))

    def match_all(self, names: Sequence[str]) -> list[str | None]:
        """A usual name such as `id` gives way to a column that has the field's own name."""
        matches = list(map(self.match, names))
        if len(set(matches)) == len(matches):
            return matches
        usual = {*_USUAL_NAMES, "id"} - self.chosen.keys()
        pairs = [(own, fold(name) in usual) for own, name in zip(matches, names, strict=True)]
        return [None if is_usual and (own, False) in pairs else own for own, is_usual in pairs]

    def by_position(self, count: int) -> list[str]:
        """Names a headerless file's columns by number, or as the required column in that place.

        A column that is left out may be a row number in front, so then nothing is assumed.
        """
        names = [str(number) for number in range(1, count + 1)]
        leaves_one_out = any(self.chosen.get(name, "") is None for name in names)
        for index, required in enumerate(self.required):
            if required in self.chosen.values():
                continue
            if leaves_one_out or names[index] in self.chosen:
                raise UsageError(f"say which column is {required}, as in --map 2={required}")
            names[index] = required
        return names

    def check_mapped(self, found: Iterable[str]) -> None:
        """A mapped column that the file lacks might have said who may see each row."""
        folded = set(map(fold, found))
        for source, target in self.chosen.items():
            if target and source not in folded:
                raise UsageError(f"the file lacks the column that --map reads as {target}")

    def is_passed_over(self, name: str) -> bool:
        """For a name that matches no column: whether rows may be imported without it."""
        return fold(name) in self._all_names

    def unknown_columns_error(self, names: Sequence[str], line: int) -> UsageError:
        """An unknown column might say who may see its row, so no row is imported without it."""
        # A comma would split a name in a flag, and names match without their punctuation.
        name, *_ = for_flags = [each.replace(",", " ") for each in names]
        close = get_close_matches(fold(name), self._own_names, 1)
        target = self._own_names[close[0]] if close else "COLUMN"
        way_out = (
            f"pass --map {shlex.quote(f'{name}={target}')} to read it as {self._targets}; "
            f"or pass --ignore {shlex.quote(','.join(for_flags))} to leave it out, "
            "once any rows that it hides are removed"
        )
        others = f" (nor is {', '.join(map(repr, names[1:]))})" * (len(names) > 1)
        return UsageError(
            f"line {line}: the column {names[0]!r} isn't known{others}, and might say who may see "
            f"the row; {way_out}"
        )

    @cached_property
    def _own_names(self) -> dict[str, str]:
        return {fold(name): name for name in self.required + self.optional}

    @cached_property
    def _all_names(self) -> dict[str, str | None]:
        usual = {**_USUAL_NAMES, "id": self.own_id}
        matches = {name: self._own_names.get(fold(column)) for name, column in usual.items()}
        return {**matches, **self._own_names, **self.chosen}

    @property
    def _targets(self) -> str:
        custom = [f"{CUSTOM_PREFIX}NAME"] * ("custom" in self.optional)
        return "one of " + ", ".join([*self.required, *self.optional, *custom])


def _items(flags: Sequence[str]) -> list[str]:
    return [item for flag in flags for item in flag.split(",") if item.strip()]


def is_prose(column: str) -> bool:
    """Whether the column holds people's own words, which may happen to spell a null."""
    return column in ("text", "display_name", "description") or column.startswith(CUSTOM_PREFIX)
