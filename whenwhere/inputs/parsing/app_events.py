"""Logs of app events, in which only an app's coming to the foreground is a use."""

import re
from collections.abc import Sequence

import polars as pl

from whenwhere.inputs.containers.layout import folded

EVENT_TYPE = "event_type"
_EVENT_COLUMN = re.compile(
    r"(app)?(usage)?((event|interaction|record|action)(type|name|kind|code)?(id|name)?|type|kind)"
    r"|appstate"
)
# The constants of Android's UsageEvents.Event, which Chronicle writes in words, and then the
# words of LSApp, RADAR-base and their like. All are without case, spaces and underscores.
NOT_A_USE = (
    r"^(?:movetobackground|activity(?:paused|stopped|destroyed)|endofday|continuepreviousday"
    r"|configurationchange|(?:system|user)interaction|shortcutinvocation|chooseraction"
    r"|notification.*|standbybucketchanged|slicepinned.*|screen(?:non)?interactive"
    r"|keyguard(?:shown|hidden)|.*foregroundservice.*|flushtodisk|device(?:shutdown|startup)"
    r"|user(?:unlocked|stopped)|locusidset|appcomponentused|unknownimportance(?:[02-9]|\d\d+)"
    r"|(?:app)?(?:closed?|background(?:ed)?|paused?|stop(?:ped)?|exit(?:ed)?|(?:un)?install(?:ed)?)"
    r"|movedtobackground|broken|config|interaction|shortcut|screen(?:on|off))$"
)
_RESUMED, _PAUSED, _STOPPED, _LAST_CODE = 1, 2, 23, 31
# Codes that Android keeps to itself, so that a column with them counts something else.
_INTERNAL_CODES = {3, 4}


def event_fields(header: Sequence[str], taken: Sequence[int]) -> dict[str, int]:
    """Returns the columns that may hold the kind of an event, as fields for `is_no_use`."""
    return {
        f"event_{at}": at
        for at, name in enumerate(header)
        if at not in taken and _EVENT_COLUMN.fullmatch(folded(name))
    }


def event_word(text: pl.Expr) -> pl.Expr:
    """Strips a kind of event of case, spaces, underscores and the name of its Java class."""
    return text.str.to_lowercase().str.replace_all(r"^(?:\w+\.)+|[\W_]", "")


def is_no_use(columns: Sequence[str], app: pl.Expr) -> pl.Expr:
    """Tells whether a row is another kind of event than an app's coming to the foreground.

    A number is Android's code beside the name of a package, or in the field `EVENT_TYPE`.
    """
    is_android = app.str.contains(r"^(?:android|[A-Za-z]\w*(?:\.\w+)+)$") | app.is_null()
    signs = [pl.lit(False)]
    for name in (name for name in columns if name.startswith("event_")):
        text = pl.col(name).str.strip_chars()
        is_other_code = text.cast(pl.Float64, strict=False) != _RESUMED
        signs += [
            event_word(text).str.contains(NOT_A_USE),
            is_other_code & (is_android | (name == EVENT_TYPE)),
        ]
    return pl.any_horizontal(signs).fill_null(False)


def holds_android_codes(values: pl.Series) -> bool:
    """Returns whether values can be Android's event codes, with apps both coming and going."""
    codes = set(values.drop_nulls().cast(pl.Int64, strict=False).unique())
    is_possible = codes <= set(range(_LAST_CODE + 1)) - _INTERNAL_CODES
    return is_possible and _RESUMED in codes and bool(codes & {_PAUSED, _STOPPED})
