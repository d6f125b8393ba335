"""The user's labels and corrections, with the outdated ids in them brought up to date."""

import polars as pl

from whenwhere.lifelog.corrections.places import named_ids, renew_corrections
from whenwhere.lifelog.places.former_ids import ANCHORS, move_anchors, renew_labels
from whenwhere.lifelog.places.labels import oldest_file_first
from whenwhere.resources.engine.step import Step
from whenwhere.tables.lifelog import EVENTS
from whenwhere.tables.schema import Table


def carry_labels(step: Step, members: pl.DataFrame, id_column: str) -> pl.DataFrame | None:
    """For the builder of places or of routines. It hands their anchors on to the next night."""
    labels, table = _labels(step), step.recipe.table
    anchors = step.carried_rows(table)
    if anchors is None and id_column == "place_id" and (stored := step.earlier_rows()) is not None:
        anchors = stored.with_columns(id="place_id", minute="place_id").select(ANCHORS.names())
    anchors = move_anchors(anchors, members, labels, id_column)
    step.carry(anchors)
    return renew_labels(labels, anchors, members, id_column)


def carry_corrections(step: Step, detected: pl.DataFrame) -> pl.DataFrame | None:
    """For the builder of events. Its anchors are of the places as they were detected.

    They are kept with no corrections too, since the first one will name an id of an earlier night.
    """
    corrections, anchors = step.side_table("lifelog.corrections"), step.carried_rows(EVENTS)
    ids = None if corrections is None else named_ids(corrections)
    anchors = move_anchors(anchors, detected, ids, "place_id")
    step.carry(anchors)
    return renew_corrections(corrections, anchors, detected)


def current_labels(
    step: Step, events: pl.DataFrame, id_columns: dict[Table, str]
) -> pl.DataFrame | None:
    """The labels as the builders of these tables used them."""
    labels = _labels(step)
    for table, id_column in id_columns.items():
        labels = renew_labels(labels, step.carried_rows(table), events, id_column)
    return labels


def _labels(step: Step) -> pl.DataFrame | None:
    labels = step.side_table("lifelog.labels")
    return None if labels is None else oldest_file_first(labels)
