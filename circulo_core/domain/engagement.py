"""What ranking knows of the acts on a post and by a viewer, and which reactions are negative."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from circulo.internal.interaction.v1.interaction_pb2 import Activity

DEFAULT_KIND = "like"
# A viewer's affinities are learned from this many of their latest acts.
LATEST_REACTIONS, LATEST_COMMENTS = 200, 100
# An emoji can be followed by a presentation selector or by one of five skin tones.
_EMOJI_SUFFIXES = ("", "\ufe0f", *map(chr, range(0x1F3FB, 0x1F400)))


class Counts(NamedTuple):
    """The counts of a post or comment. The last two are kept for posts alone."""

    reactions: int = 0
    # A post's comments, or a comment's replies.
    comments: int = 0
    negative_reactions: int = 0
    # The reactions of any kind and the distinct commenters, both without the post's author.
    participants: int = 0
    # When someone other than the author last made their first comment or their first reaction, if
    # that wasn't negative. In Unix seconds, or 0. Nobody can renew it by acting again.
    active_seconds: int = 0

    @classmethod
    def of_act(
        cls, is_comment: bool, is_negative: bool, is_participant: bool, first_micros: int = 0
    ) -> "Counts":
        """`is_participant` says that the act adds its user to the participants. `first_micros` is
        its time, if they have never made such an act on the post before.
        """
        seconds = first_micros // 10**6 if is_participant and not is_negative else 0
        return cls(
            int(not is_comment), int(is_comment), int(is_negative), int(is_participant), seconds
        )

    def undone(self) -> "Counts":
        return Counts(-self.reactions, -self.comments, -self.negative_reactions, -self.participants)

    def stored(self) -> tuple[int, int, int, int]:
        """The columns of a row of counts. Negative reactions are summed from the kinds' rows."""
        return self.reactions, self.comments, self.participants, self.active_seconds

    def plus(self, other: "Counts") -> "Counts":
        return Counts(
            self.reactions + other.reactions,
            self.comments + other.comments,
            self.negative_reactions + other.negative_reactions,
            self.participants + other.participants,
            max(self.active_seconds, other.active_seconds),
        )


# An act's time in microseconds, the features that it teaches, its target's ref and its kind.
Act = tuple[int, bytes, str, str]


def activity_of(
    reactions: Sequence[Act], comments: Sequence[Act], negative: Collection[str]
) -> Activity:
    """Takes a user's latest acts, up to `LATEST_REACTIONS` and `LATEST_COMMENTS`."""
    limits = (reactions, LATEST_REACTIONS), (comments, LATEST_COMMENTS)
    ends = [min(acts)[0] + 1 for acts, limit in limits if len(acts) == limit]
    acts = [*reactions, *comments]
    return Activity(
        micros=[act[0] for act in acts],
        features=[b"" if act[3] in negative else act[1] for act in acts],
        refs=[act[2] for act in acts],
        kinds=[act[3] for act in reactions],
        has_all_reactions=len(reactions) < LATEST_REACTIONS,
        complete_from_micros=max(ends, default=0),
    )


def negative_kinds(setting: str) -> frozenset[str]:
    """The kinds in a comma-separated list, in their usual letter cases and with any skin tone."""
    given = filter(None, map(str.strip, setting.split(",")))
    return frozenset(
        spelling + suffix
        for kind in given
        for spelling in (kind, kind.lower(), kind.upper(), kind.capitalize())
        for suffix in ([""] if kind.isascii() else _EMOJI_SUFFIXES)
    )
