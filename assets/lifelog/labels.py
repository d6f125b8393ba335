"""The user's labels, with the ids in them that `keep_days` has outdated brought up to date."""

import polars as pl

from resources.build.step import Step
from whenwhere.lifelog.places.former_ids import ANCHORS, move_anchors, renew_labels
from whenwhere.tables.schema import Table


def carry_labels(step: Step, members: pl.DataFrame, id_column: str) -> pl.DataFrame | None:
    """For the builder of places or of routines. It hands their anchors on to the next night."""
    labels, table = step.side_table("lifelog.labels"), step.recipe.table
    anchors = step.carried_rows(table)
    if anchors is None and id_column == "place_id" and (stored := step.earlier_rows()) is not None:
        anchors = stored.with_columns(id="place_id", minute="place_id").select(ANCHORS.names())
    anchors = move_anchors(anchors, members, labels, id_column)
    step.carry(anchors)
    return renew_labels(labels, anchors, members, id_column)


def current_labels(
    step: Step, events: pl.DataFrame, id_columns: dict[Table, str]
) -> pl.DataFrame | None:
    """The labels as the builders of these tables used them."""
    labels = step.side_table("lifelog.labels")
    for table, id_column in id_columns.items():
        labels = renew_labels(labels, step.carried_rows(table), events, id_column)
    return labels
