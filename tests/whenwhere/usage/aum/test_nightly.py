"""Fits that go on from night to night."""

import datetime as dt
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import planted_records, records
from tests.whenwhere.usage.aum.held_out import chances_by_pattern, log_likelihoods
from tests.whenwhere.usage.aum.test_fitting import FailsMidway
from tests.whenwhere.usage.steps import building, put, warehouse_in
from whenwhere.base.shards import user_keys
from whenwhere.resources.carried_fit import fit_and_carry
from whenwhere.resources.compute import Threads
from whenwhere.settings import AumSettings
from whenwhere.store.index import Index
from whenwhere.tables.internal import FITTED_RECORDS
from whenwhere.tables.usage import PATTERNS, USAGE_RECORDS
from whenwhere.usage.aum import fitting
from whenwhere.usage.aum.chain import Chain
from whenwhere.usage.aum.fitting import FitSettings
from whenwhere.usage.aum.gibbs import count_bins
from whenwhere.usage.aum.later_records import likeliest_patterns
from whenwhere.usage.aum.matching import match_ids
from whenwhere.usage.aum.model import count_user_patterns
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.aum.personal_traces import synthesise
from whenwhere.usage.records import RECORD, bin_records

NOWHERE = pl.DataFrame(schema={"location_id": str, "latitude": float, "longitude": float})
SETTINGS = FitSettings(30, "UTC", AumSettings(), "best", 0)
LOG = planted_records((8, 20), users=120, days=14)
DAY = pl.col("local_date").dt.day()


def night(folder, table, shards=1, compute=None, work=None, is_refit=False, **changes):
    """The fit, and the rows with their patterns. The folder keeps what is carried."""
    put(warehouse := warehouse_in(folder, shards), USAGE_RECORDS, table)
    with building(warehouse, PATTERNS, None, compute, work, is_refit) as step:
        fit = fit_and_carry(step, SETTINGS._replace(**changes))
    parts = [table.filter(user_keys(table["user_id"]) % shards == n) for n in range(shards)]
    assigned = pl.concat(fit.assigned(n, part) for n, part in enumerate(parts))
    return fit, assigned.sort(RECORD, maintain_order=True)


def kept_share(before, after, on=RECORD):
    both = before.join(after, on=on)
    return (both["pattern_id"] == both["pattern_id_right"]).mean()


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    # Ids that a fresh fit would not come to by itself.
    warehouse_in(folder).files(FITTED_RECORDS).commit(Index(facts={"next_id": 100}))
    return folder, night(folder, LOG.filter(DAY <= 10))[1]


@pytest.fixture
def folder(first_night, tmp_path):
    return shutil.copytree(first_night[0], tmp_path / "later")


@pytest.mark.parametrize("method", ["best", "paper"])
def test_a_first_night_is_the_fit_in_memory(tmp_path, method):
    table = LOG.filter(DAY <= 3)
    fit, assigned = night(tmp_path, table, shards=2, method=method)
    patterns, expected = fitting.fit(table, 30, method=method)
    assert_frame_equal(assigned, expected)
    shards = user_keys(table["user_id"]) % 2
    stored = pl.concat(fit.record_patterns(n, table.filter(shards == n)) for n in range(2))
    assert_frame_equal(stored.sort(RECORD), fitting.record_patterns(patterns, expected))


def test_with_nothing_new_no_record_moves_even_if_some_are_gone(folder, first_night):
    stays = (DAY > 2) & (pl.col("user_id") != "u1")
    _, assigned = night(folder, LOG.filter(DAY <= 10, stays), shards=3)
    assert_frame_equal(assigned, first_night[1].filter(stays))
    carried = warehouse_in(folder, 3).scan(FITTED_RECORDS).collect()
    assert_frame_equal(
        carried.select(RECORD).sort(RECORD), assigned.select(RECORD).unique().sort(RECORD)
    )


def test_a_night_is_short_keeps_ids_and_does_not_depend_on_shards(folder, first_night, tmp_path):
    other = shutil.copytree(folder, tmp_path / "other")
    fit, assigned = night(folder, LOG.filter(DAY <= 11))
    assert fit.chain().sweeps == 10
    assert kept_share(first_night[1], assigned) > 0.98
    assert_frame_equal(night(other, LOG.filter(DAY <= 11), 5, Threads(2))[1], assigned)


@pytest.mark.parametrize("rounds", [0, 1, 2, 7, 13, 14])
def test_a_night_that_is_cut_short_ends_as_one_that_is_not(folder, tmp_path, monkeypatch, rounds):
    table = LOG.filter(DAY <= 11)
    _, expected = night(shutil.copytree(folder, tmp_path / "whole"), table)
    monkeypatch.setattr(fitting, "_SMALL_LOG_RECORDS", 0)
    with pytest.raises(KeyboardInterrupt):
        night(folder, table, 2, FailsMidway(rounds), "work")
    # The second is after a kill between handing the fit on and publishing its table.
    for _ in range(2):
        assert_frame_equal(night(folder, table, 2, work="work")[1], expected)
    warehouse_in(folder).store.publish()
    assert len(list(folder.glob("*/fitted_records/*.parquet"))) == 2


@pytest.mark.parametrize(
    "change", [{"is_refit": True}, {"seed": 1}, {"aum": AumSettings(initial_patterns=12)}]
)
def test_a_fresh_fit_takes_over_the_old_ids(folder, first_night, change):
    fit, assigned = night(folder, LOG.filter(DAY <= 11), **change)
    assert fit.chain().sweeps == 50
    assert kept_share(first_night[1], assigned) > 0.9


@pytest.mark.parametrize(
    ("bin_minutes", "timezone", "keeps_clock"),
    [(60, "UTC", True), (30, "Etc/GMT-12", True), (30, "Etc/GMT-12", False)],
)
def test_ids_follow_records_into_other_bins_and_zones(
    folder, first_night, bin_minutes, timezone, keeps_clock
):
    """The two patterns are 12 hours apart, so pairing records the wrong way would swap them."""
    log = LOG.filter(DAY <= 10).with_columns(time="bin_start")
    if keeps_clock:
        log = log.with_columns(time=pl.col("local_time").dt.replace_time_zone(timezone))
    else:
        log = log.with_columns(pl.col("local_time") + dt.timedelta(hours=12))
    table = bin_records(log, bin_minutes, timezone)
    _, assigned = night(folder, table, bin_minutes=bin_minutes, timezone=timezone)
    assert kept_share(first_night[1], assigned, ["user_id", "location_id"]) > 0.9


def test_ids_outlast_a_log_that_is_wholly_replaced(folder, first_night):
    _, assigned = night(folder, LOG.filter(DAY > 10))
    assert kept_share(first_night[1], assigned, ["user_id", "location_id"]) > 0.9


def test_established_patterns_do_not_merge_even_by_way_of_a_small_one():
    packed = pack_records(planted_records((8,), users=60, days=4), 30, "best")
    user = np.repeat(np.arange(60), np.diff(packed.user_start))
    z = np.where(user < 2, 0, 1 + user % 2).astype(np.int16)
    start = Chain.start([count_bins(packed, z, 96, 3)], 30, 20, AumSettings(), "best", 0)

    def patterns_left(established):
        chain = replace(start, merging_sweeps=[1, 2, 3], redrawn_share=0, established=established)
        columns = z
        for _ in range(3):
            columns, totals = chain.sweep(packed, columns, is_old=user >= 0)
            chain = chain.advanced([totals])
        return len(chain.pattern_columns())

    assert (patterns_left([]), patterns_left([1, 2])) == (1, 2)


def test_replaced_records_are_drawn_again(folder):
    replaced = pl.when(DAY == 10).then(pl.lit("other")).otherwise("app_id")
    fit, _ = night(folder, LOG.filter(DAY <= 10).with_columns(app_id=replaced))
    assert fit.chain().redrawn_share == pytest.approx(0.1, abs=0.001)


def test_the_id_of_a_pattern_that_is_gone_is_not_used_again(folder, first_night):
    is_morning = pl.col("local_time").dt.hour() < 14
    night(folder, LOG.filter(DAY <= 10, is_morning))
    _, assigned = night(folder, LOG.filter(DAY <= 10), is_refit=True)
    evening = assigned.filter(~is_morning)["pattern_id"].mode().item()
    assert evening > first_night[1]["pattern_id"].max()


def test_nights_find_a_new_pattern_and_fit_as_well_as_a_fresh_fit(folder, first_night, tmp_path):
    rng = np.random.default_rng(1)
    rows = [
        (f"u{user}", 24 * day + 14 + rng.normal(), "gym", "music", 1)
        for user in range(0, 120, 2)
        for day in range(10, 14)
    ]
    log = pl.concat([LOG, records(rows, 30)]).sort(RECORD)
    for day in (11, 12, 13):
        fit, assigned = night(folder, log.filter(day >= DAY))
    found = assigned.filter(location_id="gym")["pattern_id"]
    assert found.mode().item() > first_night[1]["pattern_id"].max()
    assert (found == found.mode().item()).mean() > 0.9

    fresh, fresh_assigned = night(tmp_path / "fresh", log.filter(DAY <= 13))
    ours = log_likelihoods(fit.patterns(), assigned, log.filter(DAY == 14)).mean()
    theirs = log_likelihoods(fresh.patterns(), fresh_assigned, log.filter(DAY == 14)).mean()
    assert ours > theirs - 0.01 * abs(theirs)


def test_likelihoods_of_all_possible_records_add_up_to_one():
    # Hours vary, since a density that is narrower than a bin does not add up over the bins.
    uses = [(24 * d + h + d % 4, f"l{h}", f"a{d % 2}") for d in range(40) for h in (8, 20)]
    table = records([("u", *use, 1) for use in uses])
    patterns, assigned = fitting.fit(table, 60)
    weekday_and_weekend = [*range(24), *range(120, 144)]
    chances = (
        np.exp(
            log_likelihoods(
                patterns, assigned, records([("u", h, place, app, 1) for h in weekday_and_weekend])
            )
        )
        for place in ("l8", "l20")
        for app in ("a0", "a1")
    )
    assert sum(chances).sum() == pytest.approx(1, abs=0.001)
    joint = chances_by_pattern(patterns, assigned, table)
    found = likeliest_patterns(patterns, assigned, table)["probability"].to_numpy()
    assert found == pytest.approx(joint.max(axis=1) / joint.sum(axis=1))


def test_what_is_made_of_a_fit_does_not_depend_on_its_ids(tmp_path):
    table = LOG.filter(DAY <= 3)
    fit, _ = night(tmp_path, table)

    def made():
        patterns, assigned = fit.patterns(), fit.assigned(0, table)
        traces = synthesise(patterns, count_user_patterns(assigned), table, NOWHERE, "UTC", 0)
        return traces, likeliest_patterns(patterns, assigned, table)

    traces, likeliest = made()
    fit.renumber(1000 - 7 * fit.patterns().ids)
    assert_frame_equal(made()[0], traces)
    assert_frame_equal(
        made()[1], likeliest.with_columns(pattern_id=1000 - 7 * pl.col("pattern_id"))
    )


def test_ids_go_to_the_likest_groups_and_not_to_a_stranger():
    shared = np.array([[5, 90, 0], [60, 8, 9], [30, 0, 0], [5, 2, 1]])
    assert match_ids(shared, np.array([3, 7, 9]), 20).tolist() == [7, 3, 20, 21]
