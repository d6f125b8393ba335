"""Fits the model of mobile access points, and prints its scores on recordings that are left out.

Usage: python fitting/mobile_access_points.py SCANS.csv

It rewrites whenwhere/lifelog/events/mobile_weights.py. The file has a row for each access point of
each scan: `user_id` (the recording), `time`, `value` (the access point), `scene`, and `truth`,
which is `moving` or `stationary` for a whole recording.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from whenwhere.api.readings import as_actions
from whenwhere.base.arrays import arrays
from whenwhere.lifelog.events import mobile_weights
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.events.mobile_access_points import find_contacts
from whenwhere.tables.schema import INSTANT

FEATURES = ["log_steady_per_scan", "log_share_with_transients"]
THINNINGS = (1, 3, 10)  # every nth scan is kept, so that the weights suit any rate of scanning
# The recorded stays are nearly all among many access points. Each also serves as four stays with a
# quarter of them, which together weigh half as much.
QUARTER, QUARTER_WEIGHT = pl.col("value").rank("dense").over("user_id") % 4, 1 / 8
SCAN = pl.col("time").rank("dense").over("user_id").cast(pl.Int64) - 1
HEADER = '''"""The log-odds that a contact is with a mobile access point. Do not edit.

Written by fitting/mobile_access_points.py from the PILOT dataset (Jana Koteich et al., Inria),
whose collectors labelled each recording as static or mobile.
"""
'''


def sparse_stays(scans: pl.DataFrame) -> pl.DataFrame:
    """Returns the stationary recordings, with their access points dealt into four by `quarter`."""
    return scans.filter(truth="stationary").with_columns(quarter=QUARTER.cast(str))


def examples(scans: pl.DataFrame) -> pl.DataFrame:
    """Returns the contacts that the model would be asked about, with their labels and weights."""
    whole = scans.partition_by("user_id")
    quarters = sparse_stays(scans).partition_by("user_id", "quarter")
    return pl.concat(
        [
            *(_recording_examples(own, 1) for own in whole),
            *(_recording_examples(own, QUARTER_WEIGHT) for own in quarters),
        ]
    )


def _recording_examples(recording: pl.DataFrame, weight: float) -> pl.DataFrame:
    """Returns one recording's labelled contacts, at each of the `THINNINGS`."""
    parts = []
    for step in THINNINGS:
        for offset in range(min(step, recording["time"].n_unique())):
            rows = recording.filter(SCAN % step == offset).select(
                time_us=pl.col("time").dt.epoch("us"),
                scan=SCAN,
                access_point=pl.col("value").rank("dense").cast(pl.Int64),
            )
            contact, contacts = find_contacts(*arrays(rows, *rows.columns))
            parts.append(contacts[contact].with_columns(weight=weight / step / len(rows)))
    labels = recording.select("user_id", "scene", "truth").head(1)
    return pl.concat(parts).filter("has_transients").join(labels, how="cross")


def fit(rows: pl.DataFrame) -> dict[str, object]:
    """Fits the logistic model to examples, and returns the constants of `mobile_weights`."""
    model = LogisticRegression().fit(rows[FEATURES], rows["truth"] == "moving", rows["weight"])
    weights = dict(zip(FEATURES, model.coef_[0].round(2).tolist(), strict=True))
    return {"INTERCEPT": model.intercept_.round(2).item(), "WEIGHTS": weights}


def detected(scans: pl.DataFrame) -> pl.DataFrame:
    """Detects events, and returns each scan with the `state` of its event."""
    readings = scans.select("user_id", "time", "value", sensor=pl.lit("wifi"))
    actions, _ = as_actions(readings, "UTC", False)
    events = detect_events(actions).select("user_id", "state", time="start_time")
    moments = scans.unique(["user_id", "time"]).sort("time")
    return moments.join_asof(events, on="time", by="user_id", check_sortedness=False)


def left_out(scans: pl.DataFrame, rows: pl.DataFrame, group: str) -> pl.DataFrame:
    """Detects each group's events with weights that were fitted on the other groups."""
    parts = []
    for (name,), recordings in scans.group_by(group):
        own = recordings.with_columns(user_id=pl.concat_str(pl.col("^(user_id|quarter)$")))
        with patch.multiple(mobile_weights, **fit(rows.filter(pl.col(group) != name))):
            parts.append(detected(own))
    return pl.concat(parts)


def scores(moments: pl.DataFrame) -> str:
    """Returns the F1 of moving / stationary as table cells, with trains and without."""
    pairs = (
        f1_score(part["truth"], part["state"], labels=["moving", "stationary"], average=None)
        for part in (moments, moments.filter(pl.col("scene") != "Train"))
    )
    return " | ".join(f"{moving:.2f} / {stationary:.2f}" for moving, stationary in pairs)


def read(path: str) -> pl.DataFrame:
    """Reads the labelled scans, in time order."""
    scans = pl.read_csv(path, infer_schema=False)
    return scans.with_columns(pl.col("time").str.to_datetime().cast(INSTANT)).sort("time")


if __name__ == "__main__":
    scans = read(sys.argv[1])
    rows = examples(scans)
    constants = "".join(f"\n{name} = {value}" for name, value in fit(rows).items())
    Path(mobile_weights.__file__).write_text(HEADER + constants.replace("'", '"') + "\n")
    print("| Left out | Scans kept | F1 | F1 without trains |")
    for group, name in (("user_id", "A recording"), ("scene", "A scene")):
        for step in THINNINGS:
            found = left_out(scans.filter(SCAN % step == 0), rows, group)
            print(f"| {name} | 1 in {step} | {scores(found)} |", flush=True)
    is_wrong = left_out(sparse_stays(scans), rows, "user_id")["state"] == "moving"
    print(f"Stays with a quarter of their access points: {is_wrong.mean():.0%} called moving")
