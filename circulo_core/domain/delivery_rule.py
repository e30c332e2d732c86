"""When adaptive fan-out pulls a source. Fan-out applies this, and `circulo plan` predicts it."""

# A busier source is pulled: in a lease's three days it would write most of the entries ever read.
BUSY_POSTS_A_DAY = 60
# Searching a larger audience for readers would miss the five-second delivery goal of communities.
_MOST_SEARCHED_MEMBERS = 100_000


def smallest_pulled_audience(threshold: int) -> int:
    """An audience of this size is pulled, however few of its members read."""
    return threshold and max(threshold, _MOST_SEARCHED_MEMBERS)
