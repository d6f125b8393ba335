"""Android's usage events, with planted uses."""

import random

import polars as pl
import pytest

from tests.whenwhere.inputs.formats.format_files import read
from tests.whenwhere.inputs.formats.test_aware import TEN_MS
from tests.whenwhere.inputs.formats.test_screen_and_battery import SECONDS
from whenwhere.inputs.formats import android_events

CHRONICLE = "participant_id,interaction_type,app_package_name,event_timestamp,timezone\n"
LSAPP = "user_id\tsession_id\ttimestamp\tapp_name\tevent_type\n"
SECOND = pl.col("time").dt.epoch("s") - TEN_MS // 1000


def chronicle(rows):
    lines = (f"{user},{kind},{app},{TEN_MS + 1000 * at},UTC\n" for at, user, kind, app in rows)
    return {"events.csv": CHRONICLE + "".join(lines)}


@pytest.mark.parametrize("order", [1, -1])
def test_planted_uses(tmp_path, order):
    chance, planted, rows = random.Random(0), [], []
    for user in "pq":
        for start in range(0, 30_000, 1000):
            app, seconds = chance.choice("ab"), chance.choice([10, 300, None])
            planted.append((user, start, app, seconds))
            own = [(start, "Activity Resumed")] * chance.choice([1, 2])
            if chance.random() < 0.5:
                # A change between two of the app's own screens.
                own += [(start + 5, "Unknown importance: 2"), (start + 5, "Move to Foreground")]
                own += [(start + 6, "Activity Stopped")]
            own += [(start + seconds, "Activity Paused")] if seconds else []
            rows += [(at, user, kind, app) for at, kind in own]
    staged = read(tmp_path, "android_events", chronicle(rows[::order]))
    assert sorted(staged.rows.select("user_id", SECOND, "value", SECONDS).rows()) == planted
    assert staged.account == [(len(rows), len(planted), len(rows) - len(planted), 0, 0)]


def test_the_screen_ends_a_use_whose_pause_is_lost(tmp_path):
    kinds = ["Screen Interactive", "Keyguard Hidden", "Activity Resumed", "Unknown importance: 16"]
    kinds += ["Keyguard Shown", "Notification Seen", "Activity Paused", "Sneeze"]
    rows = [(10 * at, "p", kind, "a") for at, kind in enumerate(kinds)]
    staged = read(tmp_path, "android_events", chronicle(rows))
    assert staged.rows.select("sensor", "value", SECONDS).rows() == [
        ("screen", "on", None),
        ("screen", "unlock", None),
        ("app", "a", 10),
        ("screen", "off", None),
        ("screen", "lock", None),
    ]
    assert staged.rejected == [(9, "is not a known kind of event")]


def test_lsapp_pairs_within_a_session(tmp_path):
    rows = [(1, 0, "Opened"), (1, 1, "User Interaction"), (1, 2, "Closed")]
    rows += [(1, 5, "Opened"), (2, 40, "Closed")]
    text = "".join(f"0\t{s}\t2024-01-02 10:{at:02}:00\tMail\t{kind}\n" for s, at, kind in rows)
    staged = read(tmp_path, "android_events", {"lsapp.tsv": LSAPP + text})
    assert staged.rows.select(SECOND, SECONDS).rows() == [(0, 120), (300, None)]


@pytest.mark.parametrize(
    "text",
    [
        "user_id,timestamp,app_name,event_type,tower\nu,1,a,Opened,t\n",
        "user_id,timestamp,app_name,event_type\nu,1,a,launch\n",
        CHRONICLE.replace("timezone", "latitude"),
        CHRONICLE.replace("timezone", "app_duration_seconds"),
    ],
)
def test_other_logs_of_apps_stay_plain_tables(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    assert not android_events.recognises(tmp_path / "log.csv")
