"""A source's own marks for an invalid fix, a repeated one, and a radio that found nothing.

A reader passes a mark on as a column of text, named `sent_time` or as in `MARK_COLUMNS`. A number
may follow the latter, since a table can have several of a kind.
"""

import re

import polars as pl

from whenwhere.inputs.formats.android_codes import NO_ADDRESS
from whenwhere.inputs.formats.known_tables import skipping
from whenwhere.inputs.shapes import POSITION

_OF_A_FIX = "(gps|gnss|fix|position|pos|location|nmea|rmc)"
MARK_COLUMNS = {
    "is_valid": re.compile(
        rf"(is|has)?{_OF_A_FIX}?(is)?valid(ity|fix|flag)?|(has)?(gps|gnss)?fix(ok)?|(gps|gnss)lock"
    ),
    "is_invalid": re.compile(rf"(is)?{_OF_A_FIX}?invalid|(is)?(from)?mock(ed|location|provider)?"),
    "fix_quality": re.compile(r"(gps|gnss|fix|gpsfix)qual(ity)?(indicator)?"),
    "fix_type": re.compile(r"(gps|gnss)?fix(type|mode)|(gps|gnss)mode"),
    "fix_status": re.compile(rf"{_OF_A_FIX}{{1,2}}(status|state)"),
    "status": re.compile("status"),
}
"""The pattern of each mark's name in a table."""
# A server's time of receipt is none of these: a fix that was uploaded twice has two.
SENT_COLUMN = re.compile(r"devicetime|(sent|reported)(at|time)|(send|report)time")
_NO_FIX = ["nofix", "notfixed", "fixnotavailable", "invalid", "notvalid", "void", "nogps", "nolock"]
_NO, _YES = ["false", "f", "no", "n", "0"], ["true", "t", "yes", "y", "1"]
_WORDS = {
    "is_valid": [*_NO_FIX, *_NO, "none", "-1", "estimatedmode"],
    "is_invalid": _YES,
    "fix_quality": [*_NO_FIX, "none", "0"],
    "fix_type": [*_NO_FIX, "none", "0"],
    # Some receivers write 0 where all is well.
    "fix_status": [*_NO_FIX, "none", "false", "-1"],
    "status": _NO_FIX,
}
# In these formats, an accuracy is the phone's own number.
_FROM_A_PHONE = ("aware", "beiwe", "owntracks")
# -1, and the largest numbers of 16, 28, 31, 32 and 63 bits, after any network and area.
_NO_CELL = (
    r"(?i)^(-?\d+[-_:/|.,; ])*(-1|65535|268435455|2147483647|4294967295|9223372036854775807)(\.0)?$"
    r"|^(0x)?(7fffffff|f{4}|f{7,8})$|^0([-_:/]0)+$|^(unknown|null|none|no ?(cell|service|signal))$"
)
_SENSOR, _VALUE = pl.col("sensor"), pl.col("value")


def without_placeholders(rows: pl.DataFrame, format_name: str) -> pl.DataFrame:
    """Takes the marked positions and ids out of a sensor log, and skips rows that had no more."""
    is_invalid = _is_invalid(rows, format_name).fill_null(False)
    rows = skipping(rows, is_invalid & (_SENSOR == "location")).with_columns(
        pl.when(~is_invalid).then(pl.col(*POSITION, "accuracy_m"))
    )
    sensors = rows["sensor"].unique()
    if "cell" in sensors:
        is_no_cell = ((_SENSOR == "cell") & _VALUE.str.contains(_NO_CELL)).fill_null(False)
        rows = skipping(rows, is_no_cell & pl.col("latitude").is_null())
        rows = rows.with_columns(pl.when(~is_no_cell).then(_VALUE))
    if format_name == "table" and ("wifi" in sensors or "bluetooth" in sensors):
        is_radio = _SENSOR.is_in(["wifi", "bluetooth"])
        rows = skipping(rows, is_radio & _VALUE.str.contains(rf"^({NO_ADDRESS}|<unknown ssid>)$"))
    return rows


def with_repeats_as_sent(rows: pl.DataFrame, sent: pl.Series) -> pl.DataFrame:
    """Dates each repeat of a fix by when it was `sent`: a phone at rest reports its last one."""
    fix = ("batch", "user_id", "device", "sensor", "time", *POSITION)
    sent_time = pl.col("sent_time")
    is_repeat = (sent_time > sent_time.min().over(fix)) & (sent_time > pl.col("time"))
    time = pl.when(is_repeat, _SENSOR == "location").then(sent_time).otherwise("time")
    return rows.with_columns(sent_time=sent).with_columns(time=time)


def _is_invalid(rows: pl.DataFrame, format_name: str) -> pl.Expr:
    """Tells whether the source marks a row's fix as invalid, by a column or by its accuracy."""
    accuracy = pl.col("accuracy_m")
    # That is how iOS marks a fix. A file with no other accuracy only says that it knows none.
    is_stated = (accuracy >= 0).any().over("batch") | (format_name in _FROM_A_PHONE)
    signs = [(accuracy < 0) & is_stated] if (rows["accuracy_m"] < 0).any() else []
    for column in rows.columns:
        if (name := column.rstrip("_0123456789")) not in _WORDS or not rows[column].count():
            continue
        text = pl.col(column).str.to_lowercase().str.replace_all(r"[\s_]|[.,]0+$", "")
        word = text.str.replace(r"(\w)-", "$1")
        signs.append(word.is_in(_WORDS[name]))
        if name != "is_invalid":
            # NMEA's letters are A for a fix and V for none.
            is_nmea = word.is_in(["a", "v", ""]).all() & ((word == "a").any() | (name != "status"))
            signs.append((word == "v") & is_nmea.over("batch"))
        if name == "fix_type":
            # Where 3 is a fix in three dimensions, 1 is none. Elsewhere it is an ordinary fix.
            signs.append((word == "1") & (word == "3").any().over("batch"))
        if name == "fix_status":
            is_one_good = word.is_in(["1", "3"]).mean() > 0.5
            signs.append((word == "0") & is_one_good.over("batch"))
    return pl.any_horizontal(False, *signs)
