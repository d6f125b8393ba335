"""Learns rules from requests whose app is known, and keeps those that hold on a held-out part."""

from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.inputs.app_rules.matching import Rule, conditions_met, identify_apps
from whenwhere.inputs.shapes import REQUEST

_HELD_OUT_SHARE = 1 / 3
_MIN_USERS_TO_HOLD_OUT_WHOLE = 30
_MIN_TRAINING_ROWS, _MIN_HELD_OUT_ROWS = 3, 2
_MIN_PRECISION = 0.98
_SNIPPET = r"[a-z][a-z0-9._-]{2,}[a-z0-9]"
# Domains such as com and co.uk are nobody's.
_PUBLIC_SUFFIX = r"^([^.]*|(com?|org?|net?|ac|edu|gov?)\.[a-z]{2})$"
_PREFIX_LENGTHS = (24, 32, 48)


class LearnedRules(NamedTuple):
    """Holds rules, the share of held-out rows that they name, and how often they are right."""

    rules: pl.DataFrame
    held_out_rows: int
    identified_share: float
    precision: float


def learn_rules(sample: pl.DataFrame, seed: int = 0) -> LearnedRules:
    """Learns rules that name apps from a sample, and keeps those that hold on held-out rows.

    `sample` has `user_id`, `app_id` and the request. A null app is traffic of no known app.
    """
    if sample.is_empty():
        raise UserError("The sample has no rows.")
    sample = sample.with_columns(is_held_out=_held_out(sample["user_id"], seed))
    requests = (
        sample.group_by(*REQUEST, "app_id", "is_held_out").len("rows").with_row_index("request")
    )
    words = pl.col("user_agent").str.to_lowercase().str.extract_all(_SNIPPET).explode()
    snippets = sample.filter(~pl.col("is_held_out")).select(words.drop_nulls().unique()).to_series()
    met = (
        conditions_met(requests, snippets.to_list(), _PREFIX_LENGTHS)
        .filter(~pl.col("host").str.contains(_PUBLIC_SUFFIX).fill_null(False))
        .filter(pl.any_horizontal(pl.col(REQUEST).is_not_null()))
        .join(requests.drop(REQUEST), on="request")
    )
    training, held_out = (met.filter(is_held_out=flag) for flag in (False, True))
    chosen = _widest_for_each_request(training, _reliable(training, _MIN_TRAINING_ROWS))
    confirmed = _reliable(held_out, _MIN_HELD_OUT_ROWS).rename({"support": "held_out_rows"})
    rules = chosen.join(confirmed, on=Rule._fields, nulls_equal=True).sort(Rule._fields)
    if rules.is_empty():
        raise UserError("No rule held on the held-out rows. Label more requests of each app.")
    test = sample.filter("is_held_out")
    found = identify_apps(
        test.select(REQUEST), [Rule(*row) for row in rules.select(Rule._fields).rows()]
    )
    right = int((found == test["app_id"]).sum())
    return LearnedRules(rules, test.height, found.count() / test.height, right / found.count())


def _held_out(user_ids: pl.Series, seed: int) -> pl.Series:
    """Picks the rows to hold out: whole users if enough, so that no rule rests on one phone."""
    by_user = user_ids.n_unique() >= _MIN_USERS_TO_HOLD_OUT_WHOLE
    unit = user_ids.rank("dense").fill_null(0).to_numpy() if by_user else np.arange(len(user_ids))
    draws = np.random.default_rng(seed).random(len(user_ids) + 1)
    return pl.Series(draws[unit] < _HELD_OUT_SHARE)


def _reliable(met: pl.DataFrame, min_rows: int) -> pl.DataFrame:
    """Returns the rules that cover at least `min_rows` rows, and are nearly always right."""
    support = pl.col("support")
    return (
        met.group_by(Rule._fields)
        .agg(support=pl.col("rows").sum())
        .filter(support >= min_rows, support >= _MIN_PRECISION * support.sum().over(REQUEST))
        .drop_nulls("app_id")
    )


def _widest_for_each_request(met: pl.DataFrame, reliable: pl.DataFrame) -> pl.DataFrame:
    """Returns the reliable rules that cover the most rows, one for each request."""
    # Of rules that cover as much, the narrowest is safest. Addresses change, so they come last.
    preference = (
        pl.col("support"),
        pl.col("host").str.len_chars().fill_null(0),
        pl.col("user_agent").is_not_null(),
        pl.col("destination").is_null(),
        # A word that few other requests have is likelier to be the app's own name.
        -pl.len().over("user_agent").cast(pl.Int64),
        *map(pl.col, REQUEST),
    )
    return (
        met.join(reliable, on=Rule._fields, nulls_equal=True)
        .sort(preference, descending=True)
        .unique("request", keep="first")
        .select(*Rule._fields, training_rows="support")
        .unique()
    )
