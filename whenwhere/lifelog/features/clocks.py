"""Each person's own clock, which follows them from zone to zone."""

from collections.abc import Callable, Mapping

import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.lifelog.actions.zones import BEFORE_ALL
from whenwhere.tables.schema import INSTANT, WALL_CLOCK


class Clocks:
    """Converts between instants and people's wall clocks.

    Someone with no readings is in their zone of `home_zones`, or else in `home`.
    """

    def __init__(
        self, lifelog_actions: Rows, home: str = "UTC", home_zones: Mapping[str, str] | None = None
    ) -> None:
        self._zones = query("features/zones", {"lifelog_actions": lifelog_actions})
        self._home = pl.col("user_id").replace_strict(
            home_zones or {}, default=pl.lit(home), return_dtype=pl.String
        )

    def instants(self, users: pl.Series, clocks: pl.Series) -> pl.Series:
        """Returns when each user's clock first reaches that time, so that days never overlap.

        Times past midnight do not count if a flight to the west then returns to the date before.
        """
        zones = self._zones.unique(["user_id", "until_clock"], keep="first", maintain_order=True)
        rows = _in_zones(users, clocks.cast(WALL_CLOCK), zones, "until_clock", is_end=True)
        instants = self._converted(rows, from_the_wall, INSTANT)
        return rows.select(pl.max_horizontal(instants, "since")).to_series()

    def wall_clocks(self, users: pl.Series, instants: pl.Series) -> pl.Series:
        """Returns what each user's clock shows at that instant."""
        zones = self._zones.with_columns(pl.col("since").fill_null(BEFORE_ALL))
        rows = _in_zones(users, instants, zones, "since", is_end=False)
        return self._converted(rows, on_the_wall, WALL_CLOCK)

    def _converted(
        self, rows: pl.DataFrame, convert: Callable[[pl.Series, str], pl.Series], to: pl.DataType
    ) -> pl.Series:
        """Applies `convert` to each row's `time`, in its zone or else its user's home zone."""
        times = rows["time"].to_physical().cast(to)
        for (zone,), own in rows.group_by(pl.col("timezone").fill_null(self._home)):
            times.scatter(own["row"], convert(own["time"], str(zone)))
        return times


def _in_zones(
    users: pl.Series, times: pl.Series, zones: pl.DataFrame, bound: str, *, is_end: bool
) -> pl.DataFrame:
    """Returns each time with the row of `zones` that holds it, in the given order."""
    rows = pl.DataFrame({"user_id": users, "time": times}).with_row_index("row").sort("time")
    return rows.join_asof(
        zones.sort(bound),
        left_on="time",
        right_on=bound,
        by="user_id",
        strategy="forward" if is_end else "backward",
        allow_exact_matches=not is_end,
        check_sortedness=False,
    ).sort("row")
