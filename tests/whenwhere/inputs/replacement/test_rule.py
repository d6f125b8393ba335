"""Adding is the default, and each kind of evidence replaces only what it speaks for."""

import random
import shlex
from collections import Counter

import polars as pl
import pytest

from tests.support import command
from tests.whenwhere.inputs.replacement.nights import DAY_S, HOUR_S, Nights, as_app, moved, uses
from tests.whenwhere.inputs.staged import Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs.replacement.partitions import dated_partition
from whenwhere.resources.project import Project

DAY, DT = uses(), "dt=2024-01-01/"
CROWD = [chr(code) for code in range(0x100, 0x180)]


@pytest.fixture
def night(tmp_path):
    return Nights(tmp_path)


def held_up(rows, share):
    late = set(random.Random(1).sample(range(len(rows)), int(share * len(rows))))
    return [[row for n, row in enumerate(rows) if (n in late) == is_late] for is_late in (0, 1)]


def to_the_hour(rows):
    return [(user, time - time % HOUR_S, app) for user, time, app in rows]


LOGS = {
    "seconds": DAY,
    "one user": uses(users="a", every_s=300),
    "many equal rows an hour": to_the_hour(uses(every_s=240)),
    "two apps an hour": to_the_hour(
        uses(users=CROWD, every_s=HOUR_S) + uses(0, CROWD, "b", HOUR_S)
    ),
}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize(
    ("first", "second", "share"),
    [("a.csv", "a.csv", 0.04), ("a.csv", "b.csv", 0.25), (f"{DT}a.csv", f"{DT}b.csv", 0.25)],
)
def test_late_rows_are_added(night, log, first, second, share):
    on_time, late = held_up(LOGS[log], share)
    night({first: on_time})
    assert night({second: late}, gone=first) == Counter(LOGS[log])
    assert not night.account["rows_replaced"]


@pytest.mark.parametrize("apps", ["m", "mxyz"])
def test_many_late_rows_at_the_instants_of_a_coarse_clock_are_added(night, apps):
    choose = random.Random(0).choice
    rows = [(user, time, choose(apps)) for user, time, _ in LOGS["many equal rows an hour"]]
    on_time, late = held_up(rows, 0.42)
    night({"a.csv": on_time})
    assert night({"b.csv": late}, gone="a.csv") == Counter(rows)


def test_an_app_is_taken_out_of_a_log_with_a_coarse_clock(night):
    mail, maps, bot = (to_the_hour(uses(app=app)) for app in ("mail", "maps", "bot"))
    night({"a.csv": mail + maps + bot})
    assert night({"a.csv": mail + maps}) == Counter(mail + maps)


def test_a_batch_of_late_rows_does_not_replace_the_batch_before_it(night):
    first, second = moved(DAY[::7], 5), moved(DAY[::7], 9)
    night({f"{DT}day.csv": DAY, f"{DT}late.csv": first})
    assert night({f"{DT}late.csv": second}) == Counter(DAY + first + second)


def test_late_rows_in_the_next_days_file_are_added_without_a_word(night):
    on_time, late = held_up(DAY, 0.2)
    night({"latest.csv": on_time})
    assert (night({"latest.csv": late + uses(1)}), night.news) == (Counter(DAY + uses(1)), "")


@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
def test_a_correction_replaces_only_its_users_and_their_spans(night, name):
    def is_within(row):
        return row[0] in "ab" and 6 * HOUR_S < row[1] < (12 if row[0] == "a" else 18) * HOUR_S

    night({"a.csv": DAY})
    fixed = as_app([row for row in DAY if is_within(row) and row[1] // HOUR_S != 9], "maps")
    assert night({name: fixed}, gone="a.csv") == Counter(
        fixed + [r for r in DAY if not is_within(r)]
    )
    assert night.account["rows_replaced"] == 12 + 24
    assert "replaced 36 rows of logs/a.csv. They are set aside for 30 days" in night.news


def test_a_complete_file_replaces_the_few_rows_that_came_first(night):
    night({"a.csv": DAY[::7]})
    assert night({"a.csv": DAY}) == Counter(DAY)


def test_a_rolling_export_loses_nothing_when_it_is_cut_within_a_user(night):
    def export(first):
        return sorted(row for day in range(first, first + 2) for row in uses(day))

    night({"a.csv": export(0)})
    night({"a.csv": export(1)[:110]})
    assert night({"a.csv": export(2)}) == Counter(export(0) + export(2))


def test_late_rows_do_not_widen_a_rolling_export(night):
    on_time, late = held_up(DAY, 0.1)
    night({"a.csv": on_time + late[::2] + uses(1)})
    assert night({"a.csv": late + uses(1) + uses(2)}) == Counter(DAY + uses(1) + uses(2))
    assert "unclear" not in night.news


def test_files_that_part_within_an_instant_keep_both_halves(night):
    night({"a.csv": [*DAY, ("a", DAY_S, "first"), ("b", DAY_S, "first")]})
    rows = night({"a.csv": [("a", DAY_S, "second"), ("b", DAY_S, "second"), *uses(1)]})
    assert rows.total() == 2 * len(DAY) + 4


def test_an_instant_that_both_exports_include_counts_once(night):
    midnight = [(user, DAY_S, "mail") for user in "abc"]
    night({"a.csv": DAY + midnight})
    assert night({"a.csv": midnight + uses(1)}) == Counter(DAY + midnight + uses(1))


def test_totals_are_corrected_by_location(tmp_path):
    def totals(towers, count):
        return "location_id,time,count\n" + "".join(f"{t},2024-01-01,{count}\n" for t in towers)

    Staged(tmp_path, log=totals("xyz", 1))
    rows = Staged(tmp_path, log=totals("xy", 5)).rows
    assert sorted(rows.select("location_id", "count").rows()) == [("x", 5), ("y", 5), ("z", 1)]


def test_a_feed_that_is_sent_again_does_not_correct_its_parallel_feed(night):
    other = as_app(DAY, "maps")
    night({"a.csv": DAY, "b.csv": other})
    night({"a.csv": DAY + uses(1)})
    assert night(gone="b.csv") == Counter(DAY + uses(1) + other)


@pytest.mark.parametrize("is_gone_at_once", [True, False])
def test_a_correction_spares_a_parallel_feed_with_the_same_instants(night, is_gone_at_once):
    other, fixed = as_app(DAY, "maps"), as_app(DAY, "chat")
    night({"a.csv": DAY, "b.csv": other})
    if not is_gone_at_once:
        night({"a.csv": fixed})
    assert night({"a.csv": fixed}, gone="b.csv") == Counter(fixed + other)


def test_a_night_with_an_empty_folder_does_not_make_the_outdated_file_the_newest(night):
    files = {"a.csv": DAY, "fixed.csv": as_app(DAY, "maps")}
    night({"a.csv": DAY})
    night(files)
    night(gone=files)
    night(files)
    assert night(gone=files) == Counter(files["fixed.csv"])


def test_going_back_to_an_earlier_version_is_a_correction_too(night):
    for rows in (DAY, as_app(DAY, "maps"), DAY, as_app(DAY, "chat"), DAY + uses(1)):
        assert night({"a.csv": rows}) == Counter(rows)


@pytest.mark.parametrize("shift_s", [7, 8 * HOUR_S])
def test_an_exchanged_partition_is_replaced_whole(night, shift_s):
    night(
        {f"{DT}0.csv": DAY[::2], f"{DT}1.csv": DAY[1::2], "dt=2024-01-02/0.csv": uses(1, at_s=60)}
    )
    fixed = moved(uses(users="abcd"), shift_s)
    night({f"{DT}2.csv": fixed[::3]}, gone=[f"{DT}0.csv", f"{DT}1.csv", "dt=2024-01-02/0.csv"])
    rest = {f"{DT}3.csv": fixed[1::3], f"{DT}4.csv": fixed[2::3]}
    assert night(rest) == Counter(fixed + uses(1, at_s=60))
    assert night.ask("drop", f"{DT}[234].csv") == Counter(DAY + uses(1, at_s=60))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (DAY[:120], DAY[120:]),
        (uses(users="abc"), uses(users="def")),
        (DAY[::9], [row for n, row in enumerate(DAY) if n % 9]),
    ],
    ids=["the next hours", "other users", "the bulk after a trickle"],
)
def test_a_partition_that_is_cleared_as_it_fills_is_not_exchanged(night, first, second):
    night({f"{DT}a.csv": first})
    assert night({f"{DT}b.csv": second}, gone=f"{DT}a.csv") == Counter(first + second)


def test_parts_that_stood_together_are_not_exchanged_when_one_is_rotated(night):
    night({f"{DT}a.csv": DAY[::2]})
    night({f"{DT}b.csv": DAY[1::2]})
    assert night(gone=f"{DT}a.csv") == Counter(DAY)


def test_which_folders_name_a_date():
    dated = ["dt=2024-01-31", "20240131", "2024/01/31/eu", "year=2024/month=1/day=9/hour=03"]
    others = ["logs", "export-2024-01-31", "month=2024-01", "2024", "12345678", "user=20241399"]
    assert [name for name in dated + others if dated_partition(f"{name}/2024-01-31.csv")] == dated


@pytest.mark.usefixtures("without_dagster")
def test_a_doubt_is_said_once_with_the_command_that_replaces(night):
    def run():
        return command("run", night.folder, "--select", "usage_files")

    night({"a.csv": DAY})
    night.path("a.csv").unlink()
    night.write("it's new.csv", fixed := moved(uses(users="abcd"), 7))
    said = run()
    assert "whether the 192 rows of logs/it's new.csv add to 240 earlier rows" in said
    assert "unclear" not in run()
    assert "unclear" in command("status", night.folder)
    assert night() == Counter(DAY + fixed)
    arguments = shlex.split(said.split("`")[1])[1:]
    assert "0 duplicate, 240 replaced" in command(*arguments, "--select", "usage_files")
    assert night() == Counter(fixed)
    assert "unclear" not in command("status", night.folder)


@pytest.mark.parametrize(
    "rewritten", [DAY[:-20], uses(users="abcd"), uses(users="vwxyz")], ids=["cut", "fewer", "ids"]
)
def test_what_a_rewritten_file_leaves_behind_is_in_doubt(night, rewritten):
    night({"a.csv": DAY})
    assert night({"a.csv": rewritten}) == Counter(DAY) | Counter(rewritten)
    assert "--replace logs/a.csv" in night.news
    night({"a.csv": uses(1)})
    assert night.ask("replace", "a.csv") == Counter(rewritten + uses(1))


def test_a_source_that_always_adds(night):
    night.set(more='new_files = "add"')
    night({"a.csv": DAY})
    assert (night({"a.csv": as_app(DAY, "b")}), night.news) == (Counter(DAY + as_app(DAY, "b")), "")


def test_a_source_that_always_replaces_its_dates_spares_those_that_it_only_touches(night):
    # Its files hold UTC days, which are parts of two local dates.
    night.set(more='new_files = "replace"', top='timezone = "Asia/Tokyo"')
    for day in range(3):
        night({"a.csv": uses(day)})
    fixed, late = moved(uses(1, "ab"), 7), [("a", 5, "late")]
    assert night({"a.csv": fixed + late}) == Counter(DAY + fixed + late + uses(2))


def stored_rows(night):
    return pl.read_parquet(night.folder / ".whenwhere/*/staged.usage/[0-9]*.parquet")


def test_replaced_rows_wait_for_thirty_days_from_their_run(night):
    night({"a.csv": DAY})
    night({"a.csv": as_app(DAY, "maps")})
    night.wait(30)
    night({"b.csv": uses(1)})
    assert stored_rows(night).height == 3 * len(DAY)
    night.wait(1)
    night()
    assert (stored_rows(night).height, night.account["rows_replaced"]) == (2 * len(DAY), 0)
    with pytest.raises(UserError, match="nothing to restore"):
        night.ask("restore", "a.csv")


def test_replaced_rows_follow_new_settings_and_come_back(night):
    night({"a.csv": DAY})
    night({"b.csv": as_app(DAY, "maps")}, gone="a.csv")
    night.set(shards=3, top='timezone = "Asia/Tokyo"')
    night.compress("b.csv")
    night()
    assert (night.ask("drop", "b.csv.gz"), night.news) == (
        Counter(DAY),
        "usage: 240 replaced rows came back",
    )


def test_restoring_keeps_both_for_good(night):
    night({"a.csv": DAY})
    night({"b.csv": as_app(DAY, "maps")}, gone="a.csv")
    assert (
        night.ask("restore", "a.csv") == night(gone="b.csv") == Counter(DAY + as_app(DAY, "maps"))
    )
    assert night.ask("replace", "b.csv") == Counter(as_app(DAY, "maps"))


@pytest.mark.usefixtures("without_dagster")
def test_forget_and_keep_days_reach_replaced_rows(night):
    night({"a.csv": DAY + uses(1)})
    night({"a.csv": as_app(DAY + uses(1), "maps")})
    night.set(top='timezone = "UTC"\nkeep_days = 1')
    command("forget", night.folder, "a")
    assert stored_rows(night).height == 2 * len(uses(1, "bcde"))
    assert night.ask("drop", "a.csv") == Counter(uses(1, "bcde"))


@pytest.mark.parametrize(("name", "later"), [("a.csv", "old/a.1.csv.gz"), ("a.csv.gz", "a.csv")])
def test_a_drop_outlasts_compression_and_an_empty_folder_until_it_is_restored(night, name, later):
    night({name: DAY, "b.csv": uses(1)})
    night.ask("drop", name)
    night(gone=[name, "b.csv"])
    assert night({later: DAY}) == Counter(uses(1))
    assert night.ask("restore", later) == Counter(DAY + uses(1))


def test_a_compressed_file_is_the_same_file(night):
    night({"a.csv": DAY, "b.csv": uses(1)})
    night({"a.csv.gz": DAY})
    assert (night(gone="a.csv"), night.news) == (Counter(DAY + uses(1)), "")
    assert night.ask("drop", "a.csv.gz") == Counter(uses(1))


def test_dropping_one_of_two_copies_leaves_the_other_when_it_is_compressed(night):
    night({"a.csv": DAY, "copy.csv": DAY})
    night.ask("drop", "copy.csv")
    night.compress("a.csv")
    assert night(gone="copy.csv") == Counter(DAY)


def test_declaring_how_files_add_reads_none_again(night):
    night({"a.csv": DAY})
    night.set(more='new_files = "add"')
    assert Project(night.folder).staging_area("usage").is_current
