"""Each input file is read once, whatever the number of shards, and its rows accounted for."""

import polars as pl

from assets.registry import builds
from resources.recipes import Step
from whenwhere.inputs import accounting
from whenwhere.inputs.sources import LIFELOG_ROLES, USAGE_ROLES
from whenwhere.tables.inputs import LIFELOG_FILES, REJECTED_ROWS, USAGE_FILES


def every_row_is_accounted_for(step: Step) -> str | None:
    """Rows read = kept + skipped + duplicate + rejected, in every file."""
    fates = pl.sum_horizontal("rows_kept", "rows_skipped", "rows_duplicate", "rows_rejected")
    return (
        ", ".join(step.read(step.recipe.table).filter(fates != pl.col("rows_read"))["file"]) or None
    )


@builds(USAGE_FILES, graph="usage", files=USAGE_ROLES, checks=[every_row_is_accounted_for])
@builds(LIFELOG_FILES, graph="lifelog", files=LIFELOG_ROLES, checks=[every_row_is_accounted_for])
def staged_files(step: Step) -> pl.DataFrame:
    """Reads new and changed files, and stages their rows by shard."""
    given = {role: step.files(role) for role in step.recipe.files if step.files(role)}
    for role, files in given.items():
        step.staging_area(role).stage(files, step.compute)
        accounting.refuse_mostly_rejected(files)
    for role in step.recipe.files:
        step.staging_area(role).keep_only(step.files(role))
    return pl.concat(map(accounting.account_for, given.values()))


@builds(REJECTED_ROWS, graph=None, files=USAGE_ROLES + LIFELOG_ROLES)
def rejected_rows(step: Step) -> pl.LazyFrame:
    """Gathers the rows that staging rejected."""
    given = filter(None, map(step.files, step.recipe.files))
    return pl.concat(map(accounting.rejected_rows, given))
