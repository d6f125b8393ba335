"""What a project's assets, groups, job and resources are called in Dagster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg

from whenwhere.base.errors import UserError


@dataclass(frozen=True)
class Names:
    """Names things in Dagster, under a prefix that keeps projects apart. Our own UI has none."""

    prefix: Sequence[str] = ()

    def __post_init__(self) -> None:
        for part in self.prefix:
            if not re.fullmatch(r"\w+", part, re.ASCII):
                raise UserError(f"key_prefix takes letters, digits and _, and not {part!r}.")

    def asset(self, table: str) -> dg.AssetKey:
        """Returns the key of a table's asset, such as `city/usage_records`."""
        return dg.AssetKey([*self.prefix, table])

    def group(self, stage: str) -> str:
        """Returns the name of a stage's group of assets, such as `city/usage/records`."""
        return "/".join([*self.prefix, stage])

    def definition(self, name: str) -> str:
        """Returns the name of a job, schedule or sensor, such as `city_build_all`."""
        return "_".join([*self.prefix, name])

    def resource(self, name: str) -> str:
        """Returns a resource's key: `city_project`, or `whenwhere_project` with no prefix."""
        return "_".join([*(self.prefix or ["whenwhere"]), name])
