"""Totals within a period and over all time, worked out by hand."""

import datetime as dt
import math

import pytest

from whenwhere.base.errors import UserError
from whenwhere.privacy.core.account import Account, planned_spending
from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.guarantee import describe_guarantee
from whenwhere.privacy.core.periods import finished_periods, latest_period, stated_period
from whenwhere.privacy.core.release import Spending, Terms

TERMS = Terms(epsilon=1, delta=1e-9, timezone="UTC", bin_minutes=30)
COST = Budget(TERMS, {"users": 1}, selections=0).cost


def date(days):
    return dt.date(2024, 1, 1) + dt.timedelta(days)


def spent(first, last):
    return Spending(COST, (date(first), date(last)), users=1000)


def test_a_year_of_daily_releases_runs_out_only_for_a_person_over_all_time():
    daily = [spent(day, day) for day in range(366)]
    assert "the total ε is" in Account(daily).why_personal()
    assert Account(daily, "day").worst_period == (1, 1e-9)
    assert Account(daily, "week").worst_period == Account(daily[:7]).overall
    assert Account(daily, "month").worst_period == Account(daily[:31]).overall
    assert Account(daily, "month").why_personal() is None


def test_one_period_that_is_drawn_again_and_again_runs_out():
    again = [spent(40, 40), *[spent(3, 3)] * 120]
    assert "within one period, the total ε is" in Account(again, "day").why_personal()


def test_a_release_of_several_periods_counts_twice_in_each_that_it_touches():
    account = Account([spent(20, 40), spent(31, 59), spent(60, 90)], "month")
    assert account.worst_period == pytest.approx((3, (2 + math.e) * 1e-9), rel=1e-9, abs=0)
    assert account.worst_period_on((date(0), date(5)))[0] == 2
    assert account.worst_period_on((date(60), date(90))) == (1, 1e-9)


def test_a_first_date_that_is_chosen_rests_on_every_date():
    terms = TERMS.model_copy(update={"first_date": date(2), "last_date": date(3), "keep_days": 40})
    assert Account([planned_spending(terms, COST), spent(99, 99)], "month").worst_period[0] == 3


def test_the_datasheet_gives_both_totals_and_what_an_id_stands_for():
    text = describe_guarantee(TERMS, COST, Account([spent(0, 6), spent(7, 13)], "week", "day"))
    assert "**one user's rows within one week**" in text
    assert "on any one week | epsilon = 1, delta = 1e-09 |" in text
    assert "over all weeks | epsilon = 1.409, delta = 2e-09" in text
    assert "at most one day of a person's rows" in text


def test_the_dates_of_periods():
    assert stated_period(date(35), None, "month") == (date(35), date(59))
    assert stated_period(None, date(9), "week") == (date(7), date(9))
    with pytest.raises(UserError, match="this one ends on 2024-01-07"):
        stated_period(date(5), date(8), "week")
    logged = [*map(date, range(3, 21))]
    assert latest_period(logged, "week") == (date(14), date(20))
    assert latest_period(logged[:-1], "week") == (date(7), date(13))
    assert latest_period(logged, "month") == (date(0), date(30))
    assert finished_periods(logged, "week", after=date(6)) == [(date(7), date(13))]
