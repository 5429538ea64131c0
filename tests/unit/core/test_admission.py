from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from kubedag.core.admission import Demand, Ledger, Limit

CAPACITY = {"run a": 3, "run b": 3, "pool": 2, "cluster": 4}


def demand(run, priority=1, pool_slots=0):
    amounts = {run: 1, "cluster": 1} | ({"pool": pool_slots} if pool_slots else {})
    limits = tuple(Limit(key, CAPACITY[key], amount, key) for key, amount in amounts.items())
    return Demand(limits, priority, datetime(2024, 1, 1, tzinfo=UTC))


def test_priority_goes_first_and_then_the_run_that_has_least():
    ledger = Ledger()
    for name in ("a1", "a2", "a3"):
        ledger.join(name, demand("run a"))
    ledger.join("urgent", demand("run a", priority=9))
    ledger.join("b1", demand("run b"))

    assert ledger.grant() == ["urgent", "b1", "a1", "a2"]


def test_one_whose_priority_was_lowered_loses_its_place():
    ledger = Ledger()
    ledger.join("lowered", demand("run a", priority=9))
    ledger.join("other", demand("run a", priority=5))
    ledger.join("lowered", demand("run a", priority=1))

    assert ledger.grant() == ["other", "lowered"]


def test_a_full_pool_holds_up_no_one_else():
    ledger = Ledger()
    ledger.join("too large", demand("run a", priority=9, pool_slots=3))
    ledger.join("unrelated", demand("run a"))

    assert ledger.grant() == ["unrelated"]


DEMANDS = st.builds(demand, st.sampled_from(["run a", "run b"]), st.integers(0, 2), st.integers(0, 3))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.none() | DEMANDS), min_size=20))
def test_no_limit_is_passed_and_no_one_who_fits_is_left_waiting(steps):
    ledger, asked = Ledger(), {}
    for who, wanted in steps:
        if wanted is None:
            ledger.leave(who)
            asked.pop(who, None)
        elif not ledger.holds(who):
            ledger.join(who, asked.setdefault(who, wanted))
        ledger.grant()

        held = [limit for each in asked if ledger.holds(each) for limit in asked[each].limits]
        assert all(
            ledger.used(key) == sum(each.amount for each in held if each.key == key) <= most
            for key, most in CAPACITY.items()
        )
        assert all(ledger.holds(each) or ledger.obstacle(asked[each].limits) for each in asked)
