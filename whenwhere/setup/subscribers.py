"""Tells an operator's table of subscribers from its logs."""

from collections.abc import Mapping

import polars as pl

from whenwhere.inputs.containers.layout import columns_named
from whenwhere.setup.columns import guess_columns
from whenwhere.setup.participants import OF_READINGS

_TYPES = ("devicetype", "(device|terminal|equipment|handset|ue|tac)(type|class|category|kind)")
# A subscriber may have had two devices, but a log has many rows for each.
_MAX_ROWS_PER_USER = 1.5


def subscriber_columns(sample: pl.DataFrame, chosen: Mapping[str, str]) -> dict[str, str] | None:
    """Maps our columns to a table's if it lists users with their types of device."""
    types = columns_named(sample.columns, *_TYPES)
    if not (types or "device_type" in chosen):
        return None
    columns = guess_columns(sample, {"device_type": "".join(types[:1]), **chosen})
    if not columns.keys() >= {"user_id", "device_type"} or columns.keys() & OF_READINGS:
        return None
    if sample.height > _MAX_ROWS_PER_USER * sample[columns["user_id"]].n_unique():
        return None
    return {ours: columns[ours] for ours in ("user_id", "device_type")}
