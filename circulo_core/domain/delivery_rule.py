"""When adaptive fan-out pulls a source. Fan-out applies this, and `circulo plan` predicts it."""

# Over a lease's three days, a busier source alone would write most of the entries that are read.
BUSY_POSTS_A_DAY = 60
# Looking for readers among more members than this would miss a community's five seconds.
_MOST_SEARCHED_MEMBERS = 100_000


def smallest_pulled_audience(threshold: int) -> int:
    """An audience of this size is pulled, however few of its members read."""
    return threshold and max(threshold, _MOST_SEARCHED_MEMBERS)
