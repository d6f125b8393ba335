"""Tells a study's table of participants from its logs."""

import re
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers.layout import columns_named
from whenwhere.setup.columns import guess_columns, time_candidates

# The likeliest first. `pid`, `start_date` and `end_date` are RAPIDS's.
_NAMES = {
    "user_id": ("userid", "user|(participant|subject|person|patient|student)(id)?|pid|uid"),
    "device_id": ("deviceid", "deviceids|device|phoneid|(aware|beiwe)id"),
    "from": ("from", "(start|from|enroll?ment|first)(date|day)|start|enrolled(on|at)?"),
    "to": ("to", "(end|to|exit|last)(date|day)|end|until"),
    "timezone": ("timezone", "tz|home(time)?zone"),
}
_FILE_NAME = re.compile(r"participants|participant_?files?|roster|enroll?ments?", re.I)
OF_READINGS = {"sensor", "value", "app_id", "location_id", "latitude"}
"""Columns of which a log has at least one."""
# A person may be given one device twice, but a log has many rows for each.
_MAX_ROWS_PER_DEVICE = 1.5


def participant_columns(path: Path, sample: pl.DataFrame) -> dict[str, str] | None:
    """Maps our columns to a table's if it lists people with devices, or is named as such a list."""
    columns = {}
    for ours, patterns in _NAMES.items():
        if names := columns_named(sample.columns, *patterns):
            columns[ours] = names[0]
    is_named = _FILE_NAME.search(path.name)
    if "user_id" not in columns or not (is_named or "device_id" in columns):
        return None
    ids = [sample[columns[ours]] for ours in ("user_id", "device_id") if ours in columns]
    if sample.height > _MAX_ROWS_PER_DEVICE * pl.DataFrame(ids).n_unique():
        return None
    others = pl.DataFrame([column for column in sample if column.name not in columns.values()])
    has_readings = guess_columns(sample, {"user_id": columns["user_id"]}).keys() & OF_READINGS
    has_times = time_candidates(others, {})
    is_log = (has_readings and has_times) if is_named else (has_readings or has_times)
    return None if is_log else columns
