import tomllib

import polars as pl
import pytest

from whenwhere.simulator import simulate


class SimulatedFolder:
    """Reads a simulation's files the way its settings describe them."""

    def __init__(self, folder, **options):
        self.folder = folder
        self.rows = simulate(folder, **options)
        self.settings = tomllib.loads((folder / "whenwhere.toml").read_text())

    def table(self, entry):
        entry = {"path": entry} if isinstance(entry, str) else entry
        renames = {theirs: ours for ours, theirs in entry.get("columns", {}).items()}
        return pl.read_csv(self.folder / entry["path"]).rename(renames)

    def usage(self):
        local = pl.col("time").str.to_datetime().dt.replace_time_zone(self.settings["timezone"])
        return self.table(self.settings["usage"]).with_columns(local.dt.convert_time_zone("UTC"))

    def sensor(self, name):
        (source,) = (s for s in self.settings["lifelog"]["sources"] if s["sensor"] == name)
        times = pl.col("^(end_)?time$")
        return self.table(source).with_columns(
            (times * 1_000_000).cast(pl.Datetime("us", "UTC")),
        )

    def truth(self, name):
        return pl.read_parquet(self.folder / "truth" / name)

    def during(self, readings, name="diary"):
        """Each reading beside the latest event, or gap, that had started by its time."""
        return readings.sort("time").join_asof(
            self.truth(name).sort("start_time"),
            left_on="time",
            right_on="start_time",
            by="user_id",
            suffix="_true",
            check_sortedness=False,
        )

    def local(self, column):
        return pl.col(column).dt.convert_time_zone(self.settings["timezone"])

    @staticmethod
    def distance_m(latitude="latitude_true", longitude="longitude_true"):
        """From `latitude` and `longitude` to another pair of columns."""
        north = pl.col("latitude") - pl.col(latitude)
        east = (pl.col("longitude") - pl.col(longitude)) * pl.col("latitude").radians().cos()
        return (north**2 + east**2).sqrt() * 111_195


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return lambda **options: SimulatedFolder(tmp_path_factory.mktemp("simulated"), **options)


@pytest.fixture(scope="session")
def town(simulated):
    """Both logs, for long enough to cross from one period of the simulation into the next."""
    return simulated(users=12, days=35, seed=1)


@pytest.fixture(scope="session")
def city(simulated):
    """A week of usage, for enough people to need two batches."""
    return simulated(users=1_100, days=7, seed=2, only="usage")
