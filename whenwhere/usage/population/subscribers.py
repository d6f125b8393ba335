"""Which subscribers are machines, by the `device_type` that `usage.subscribers` gives them."""

import polars as pl

from whenwhere.base.errors import counted, summarised

# A type is known by its words. The GSMA's types of device are all among them.
_MACHINES = (
    r"m2m|iot|nbiot|miot|machine|(smart)?meter|metering|telemetry|telematics?|module|modem|router"
    r"|dongle|gateway|cpe|fwa|hotspot|mifi|tracker|sensor|alarm|camera|vehicle|car|pos|atm"
    r"|point of sale|payment terminal|data card|automatic processing"
)
# These are carried, but mostly by somebody whose phone is counted already.
_SECOND_DEVICES = r"tablet|ipad|(smart)?watch|wearable|e ?book|e ?reader|laptop|computer|notebook"
_PHONES = r"(smart|feature|cell|basic|mobile)?phone|iphone|handset|handheld|pda|phablet|portable"
_PEOPLE = rf"{_PHONES}|mobile|person|human"
_MAX_NAMED = 10


def machine_ids(subscribers: pl.DataFrame | None) -> pl.Series:
    """Returns the `user_id` of each subscriber who has only devices that count as no person."""
    if subscribers is None:
        return pl.Series("user_id", dtype=pl.String)
    types = _types(subscribers).filter("is_machine")["device_type"]
    is_machine = pl.col("device_type").is_in(types.implode())
    users = subscribers.lazy().filter(is_machine).select("user_id").unique()
    people = subscribers.lazy().filter(~is_machine)
    return users.join(people, on="user_id", how="anti").sort("user_id").collect()["user_id"]


def name_unknown_types(subscribers: pl.DataFrame | None) -> str | None:
    """Names the types of device that count as people only because they are not known."""
    if subscribers is None:
        return None
    unknown = _types(subscribers).filter(~pl.col("is_known"))
    unknown = unknown.sort("len", "device_type", descending=[True, False])
    if unknown.is_empty():
        return None
    rows = unknown.head(_MAX_NAMED).select("device_type", "len").rows()
    names = ", ".join(f"{name[:40]!r} ({counted(count, 'row')})" for name, count in rows)
    more = f" and {unknown.height - _MAX_NAMED:,} more" * (unknown.height > _MAX_NAMED)
    message = (
        f"usage.subscribers has types of device that are not known, and count as people: {names}"
        f"{more}. Call them phone or m2m"
    )
    return summarised(message, counted(unknown.height, "unknown type") + " of device")


def _types(subscribers: pl.DataFrame) -> pl.DataFrame:
    """Returns each `device_type` with its number of rows, `is_machine` and `is_known`."""
    words = pl.col("device_type").str.replace_all(r"([a-z]{3})([A-Z])", "$1 $2").str.to_lowercase()
    words = words.str.replace_all(r"[\W_]+", " ")

    def says(pattern: str) -> pl.Expr:
        return words.str.contains(rf"\b({pattern})s?\b")

    is_machine = says(f"{_MACHINES}|{_SECOND_DEVICES}") & ~says(_PHONES) & ~says("non|not")
    types = subscribers.drop_nulls("device_type").group_by("device_type").len()
    return types.with_columns(is_machine=is_machine, is_known=is_machine | says(_PEOPLE))
