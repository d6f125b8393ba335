"""The fitted model that a project holds."""

import polars as pl

from resources.project import Project
from whenwhere.database import scan
from whenwhere.errors import UserError
from whenwhere.tables.usage import PATTERNS, USER_PATTERNS
from whenwhere.usage.fitting import StoredFit
from whenwhere.usage.model import Patterns


def load_model(project: Project) -> tuple[Patterns, pl.LazyFrame]:
    """The shared patterns and `user_patterns`, provided that all come from one fit."""
    warehouse = project.last_warehouse()
    fit = warehouse.provenance(PATTERNS, None)
    shards = [warehouse.provenance(USER_PATTERNS, part) for part in warehouse.parts(USER_PATTERNS)]
    if not fit or not all(
        shard and shard.inputs[PATTERNS.name] == fit.fingerprint for shard in shards
    ):
        raise UserError(
            "The model is not fitted, or is being fitted again. "
            "Build it with `whenwhere run --select predictions`."
        )
    patterns = StoredFit(project.work_folder(PATTERNS, fit)).patterns()
    return patterns, scan(warehouse.paths(USER_PATTERNS))
