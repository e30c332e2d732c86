"""What pushing and pulling a source cost, in microseconds of CPU a day.

Adaptive fan-out and `circulo plan` both choose by these. Only their ratios matter.
"""

from typing import NamedTuple

# Listing one member of an audience, and looking for their lease.
_MEMBER = 6
# Writing one entry, and expiring it.
ENTRY_IN_SQL, ENTRY_IN_CQL = 25, 100
# Writing a mark, and loading the source's recent keys again.
_MARK, _RELOAD = 100, 500
# Merging those keys into one page.
_MERGE = 15

# Where nothing has measured it.
USUAL_OPENS_A_DAY = 10.0


class Traffic(NamedTuple):
    audience: float
    # Those of them who hold a lease.
    readers: float
    posts_a_day: float

    def push_cost(self, entry: float) -> float:
        return self.posts_a_day * (_MEMBER * self.audience + entry * self.readers)

    def pull_cost(self, opens_a_day: float) -> float:
        opens = self.readers * opens_a_day
        return _MARK * self.posts_a_day + _RELOAD * min(self.posts_a_day, opens) + _MERGE * opens
