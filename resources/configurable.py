"""The project and the compute back end, as resources that a team configures in its own Dagster."""

import dagster as dg
import polars as pl
from pydantic import Field

from whenwhere.api import project as built
from whenwhere.base.shards import Compute
from whenwhere.resources.compute import Cluster, Threads
from whenwhere.resources.project import Project


class ProjectResource(dg.ConfigurableResource["ProjectResource"]):
    """Names a whenwhere project, and lets the assets downstream of its tables read them."""

    folder: str = Field(description="The folder that holds whenwhere.toml.")

    def table(self, name: str) -> pl.DataFrame:
        """Returns a whole table, such as `usage_records`."""
        return built.open(self.folder).table(name)

    def sql(self, query: str) -> pl.DataFrame:
        """Returns the result of one DuckDB query that only reads."""
        return built.open(self.folder).sql(query)


class ComputeResource(dg.ConfigurableResource["ComputeResource"]):
    """Says where a table's shards are built. If it is empty, the project's settings decide."""

    threads: int | None = Field(default=None, ge=1, description="How many threads a step may use.")
    scheduler: str | None = Field(
        default=None, description="The address of a Dask scheduler, to use in place of threads."
    )

    def back_end(self, project: Project) -> Compute:
        """Returns the cluster or the threads to build this project on."""
        if self.scheduler:
            return Cluster(self.scheduler, project.folder)
        return Threads(self.threads) if self.threads else project.compute
