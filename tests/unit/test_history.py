"""The fault suite's checker must see each thing that it is there to catch."""

import pytest

from tests.client import CHRONOLOGICAL
from tests.faults.history import History, Page, Walk, Written

POSTS = {
    "old": Written(("v",), 1, 2),
    "new": Written(("v",), 3, 4),
    "revoked": Written(("v",), 5, 6, 7, 8),
    "in doubt": Written(("v",), 9),
}


@pytest.mark.parametrize(
    ("seen", "violation"),
    [
        (["new", "old"], None),
        (["in doubt", "new", "old"], None),
        (["new"], "old was acknowledged, and is missing"),
        (["new", "new", "old"], "new came twice"),
        (["revoked", "new", "old"], "revoked was shown to someone who may not see it"),
        (["old", "new"], "old is above the later new"),
    ],
)
def test_the_checker(seen, violation):
    walk = Walk("v", CHRONOLOGICAL, 10, 11, [Page(10, seen, CHRONOLOGICAL, set())])
    assert History(POSTS, [walk]).violations() == ([violation] if violation else [])
