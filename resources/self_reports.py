"""What people say themselves: their labels, corrections and survey answers, as a build needs them.

An id in a label or a correction may be outdated. It is brought up to date by the anchors that each
build hands to the next, which `lifelog/places/former_ids.py` explains.
"""

import polars as pl

from whenwhere.lifelog.corrections.places import named_ids, renew_corrections
from whenwhere.lifelog.places.former_ids import ANCHORS, move_anchors, renew_labels
from whenwhere.lifelog.saved_files import oldest_file_first
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import PLACE_ANCHORS, ROUTINE_ANCHORS


def read_corrections(step: Step) -> pl.DataFrame | None:
    """Returns the corrections as they were given, with a `file` that sorts as they apply."""
    return _read_in_order(step, "lifelog.corrections")


def carry_labels(step: Step, members: pl.DataFrame, id_column: str) -> pl.DataFrame | None:
    """Returns the labels with current ids, and stores the anchors of the places or routines."""
    labels = _read_labels(step)
    anchors = _carry_anchors(step, members, labels, id_column)
    return renew_labels(labels, anchors, members, id_column)


def carry_corrections(step: Step, detected: pl.DataFrame) -> pl.DataFrame | None:
    """Returns the corrections with current ids, and stores the anchors of the detected places.

    Anchors are stored with no corrections too, since the first will name an id of an earlier night.
    """
    corrections = read_corrections(step)
    ids = None if corrections is None else named_ids(corrections)
    return renew_corrections(corrections, _carry_anchors(step, detected, ids, "place_id"), detected)


def current_labels(step: Step, diary: pl.DataFrame) -> pl.DataFrame | None:
    """Returns the labels with the ids that the builders of places and of routines used."""
    labels = renew_labels(_read_labels(step), step.carried_rows(PLACE_ANCHORS), diary, "place_id")
    return renew_labels(labels, step.carried_rows(ROUTINE_ANCHORS), diary, "cluster_id")


def shard_answers(step: Step) -> pl.DataFrame:
    """Returns the survey answers of this shard's users, including users with no readings."""
    rows = step.side_table("lifelog.surveys")
    if rows is None:
        return pl.DataFrame(schema={"user_id": pl.String})
    return step.own_rows(rows).sort("file", "line")


def _carry_anchors(
    step: Step, members: pl.DataFrame, named: pl.DataFrame | None, id_column: str
) -> pl.DataFrame:
    """Updates, stores and returns the anchors of the step's table. Ids in `named` never expire."""
    (table,) = step.recipe.carries
    anchors = step.carried_rows(table)
    if anchors is None and table == PLACE_ANCHORS and (stored := step.earlier_rows()) is not None:
        anchors = stored.with_columns(id="place_id", minute="place_id").select(ANCHORS.names())
    anchors = move_anchors(anchors, members, named, id_column)
    step.carry(table, anchors)
    return anchors


def _read_labels(step: Step) -> pl.DataFrame | None:
    return _read_in_order(step, "lifelog.labels")


def _read_in_order(step: Step, role: str) -> pl.DataFrame | None:
    rows = step.side_table(role)
    return None if rows is None else oldest_file_first(rows)
