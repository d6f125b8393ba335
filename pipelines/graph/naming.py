"""What a project's assets, groups, job and resources are called in Dagster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import dagster as dg

from whenwhere.base.errors import UserError


@dataclass(frozen=True)
class Names:
    """A prefix keeps several projects apart in one Dagster. Our own UI has none."""

    prefix: Sequence[str] = ()

    def __post_init__(self) -> None:
        for part in self.prefix:
            if not re.fullmatch(r"\w+", part, re.ASCII):
                raise UserError(f"key_prefix takes letters, digits and _, and not {part!r}.")

    def asset(self, table: str) -> dg.AssetKey:
        """Such as `city/usage_records`."""
        return dg.AssetKey([*self.prefix, table])

    def group(self, stage: str) -> str:
        """Such as `city/usage/records`."""
        return "/".join([*self.prefix, stage])

    def definition(self, name: str) -> str:
        """That of a job, schedule or sensor, such as `city_build_all`."""
        return "_".join([*self.prefix, name])

    def resource(self, name: str) -> str:
        """Such as `city_project`, or `whenwhere_project` where there is no prefix."""
        return "_".join([*(self.prefix or ["whenwhere"]), name])
