"""The people of a study, one row each."""

import polars as pl

from whenwhere.inputs.staging.roster import EARLIEST, LATEST, Roster
from whenwhere.tables.participants import PARTICIPANTS


def list_participants(roster: Roster) -> pl.DataFrame:
    """Returns the table `participants`: each person's dates, zone, devices and attributes."""
    start, end, value = pl.col("local_start").min(), pl.col("local_end").max(), pl.col("value")
    people = roster.periods.group_by("user_id").agg(
        first_date=pl.when(start > EARLIEST).then(start.dt.date()),
        last_date=pl.when(end < LATEST).then((end - pl.duration(microseconds=1)).dt.date()),
        timezone=pl.first("home_zone"),
        device_ids=pl.col("device_id").unique(maintain_order=True),
    )
    attributes = (
        roster.periods.select("user_id", "attributes")
        .explode("attributes")
        .unnest("attributes")
        .drop_nulls("name")
        .group_by("user_id", "name", maintain_order=True)
        .agg(value.drop_nulls().unique(maintain_order=True).str.join("; "))
        .group_by("user_id")
        .agg(attributes=pl.struct("name", value.replace("", None)))
    )
    none = pl.lit([], PARTICIPANTS.schema["attributes"])
    people = people.join(attributes, on="user_id", how="left")
    return people.with_columns(pl.col("attributes").fill_null(none)).sort("user_id")
