import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum
import pytest

from kubedag.worker import xcom


@pytest.mark.parametrize(
    "value",
    [
        {"a": [1, 2.5, None, True, "안녕"]},
        datetime(2024, 1, 2, 3, 4, 5, 6, UTC),
        datetime(2024, 11, 3, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York")),
        pendulum.datetime(2024, 1, 2, tz="Asia/Seoul"),
        pendulum.naive(2024, 1, 2),
        date(2024, 1, 2),
        timedelta(days=-1, microseconds=1),
        Decimal("1.10"),
        {1, (2, 3)},
        b"\xff",
        UUID(int=7),
        Path("/a"),
        float("inf"),
        {xcom.TAG: "date", "value": "mine"},
        {date(2024, 1, 2): 1},
    ],
    ids=repr,
)
def test_a_value_comes_back_as_it_went(value):
    back = xcom.loads(xcom.dumps(value))
    assert (type(back), str(back)) == (type(value), str(value)) or (isinstance(value, set) and back == value)


def test_a_pendulum_duration_keeps_its_length():
    assert xcom.loads(xcom.dumps(pendulum.duration(weeks=1, hours=-2))) == timedelta(weeks=1, hours=-2)


def test_what_cannot_be_stored_or_read_is_named():
    with pytest.raises(TypeError, match="type object cannot be stored"):
        xcom.dumps([object()])
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="contain itself"):
        xcom.dumps(loop)
    with pytest.raises(ValueError, match="cannot be read"):
        xcom.revive({xcom.TAG: "unknown", "value": 1})


@pytest.mark.parametrize(("value", "length"), [([1, 2], 2), ({"a": 1}, 1), ([], 0), ("ab", None), ({1}, None)])
def test_only_lists_and_dicts_have_a_length(value, length):
    assert xcom.length(json.loads(xcom.dumps(value))) == length


@pytest.mark.parametrize("text", ["", "42 rows", "[1,", '{"a" 1}'])
def test_text_that_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"not JSON|Expecting"):
        xcom.loads(text)
