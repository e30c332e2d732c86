from datetime import UTC, datetime

import pytest

from circulo_cli.importing.dates import AmbiguousDate, Dates
from circulo_cli.importing.options import DateOrder, ImportOptions


def read(text, **options):
    return Dates(ImportOptions(**options)).read(text)


@pytest.mark.parametrize(
    "text",
    [
        "2010-11-25T17:58:53Z",
        "2010-11-25 17:58:53",
        "2010-11-25 18:58:53+01",
        "2010-11-25 17:58:53 UTC",
        "2010/11/25 17:58:53",
        "25.11.2010 17:58:53",
        "11/25/2010 5:58:53 PM",
        "25-Nov-10 17:58:53",
        "Thu, 25 Nov 2010 12:58:53 -0500",
        "Thu Nov 25 17:58:53 +0000 2010",
        "Thu Nov 25 2010 18:58:53 GMT+0100 (Central European Standard Time)",
        "1290707933",
        "1290707933.0",
        "1290707933000",
        "1290707933000000",
    ],
)
def test_spellings_of_one_time(text):
    assert read(text) == datetime(2010, 11, 25, 17, 58, 53, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["01/02/2024", "1.2.24 10:00", "24-05-13 09:30", "2024-01-02 10:00 CST"]
)
def test_an_ambiguous_time_is_never_guessed(text):
    with pytest.raises(AmbiguousDate):
        read(text)


def test_options_settle_the_order_and_the_zone():
    assert read("01/02/2024", date_order=DateOrder.dmy).month == 2
    assert read("01/02/2024", date_order=DateOrder.mdy).month == 1
    assert read("24/05/13", date_order=DateOrder.ymd) == datetime(2024, 5, 13, tzinfo=UTC)
    assert read("2024/01/02", date_order=DateOrder.dmy).month == 1
    assert read("2024-07-01 12:00", timezone="Europe/Paris").astimezone(UTC).hour == 10
    assert read("2024-07-01 12:00Z", timezone="Europe/Paris").astimezone(UTC).hour == 12


@pytest.mark.parametrize(
    "text", ["yesterday", "10:30", "March 2010", "40507.25", "201011250558", "1969-12-31", "2010"]
)
def test_what_is_no_whole_time_is_refused(text):
    with pytest.raises(ValueError, match=r"time|lacks|1970"):
        read(text)


def test_a_date_that_contradicts_the_given_order_is_refused():
    with pytest.raises(ValueError, match="--date-order"):
        read("11/25/2010", date_order=DateOrder.dmy)
