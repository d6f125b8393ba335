"""Prints as Markdown the fidelity of private traces, which may be handed out, by ε and users.

Usage: python benchmarks/privacy.py DIR, where `usage_records` and `locations` are built.
Where DIR has too few users, each pretend user is a random 60% of a real one's records.
For the lists "selected cells", each location becomes the H3 cell of its position, as in a log of
coordinates. For "selected towers", the locations keep their ids and fall back on their districts.
Name lists after DIR to measure only those.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import polars_h3

from whenwhere.privacy.audit.comparison import Comparison, real_rows, synthetic_rows, with_released
from whenwhere.privacy.audit.fidelity import fidelity_metrics
from whenwhere.privacy.audit.profiles import Profile, Tallies
from whenwhere.privacy.core.release import OTHER, Listing, Terms
from whenwhere.privacy.traces.districts import districts_of_towers
from whenwhere.privacy.traces.invented_people import InventedPeople
from whenwhere.privacy.traces.mechanism import draw_release
from whenwhere.privacy.traces.users_needed import users_needed
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.tables.usage import LOCATIONS, USAGE_RECORDS
from whenwhere.usage.features import cell_centres
from whenwhere.usage.records import RECORD

CASES = [
    *((users, 1.0, "public") for users in (1000, 5000, 20_000, 100_000)),
    *((20_000, epsilon, "public") for epsilon in (0.25, 4.0)),
    *(
        (users, 1.0, lists)
        for lists in ("selected cells", "selected ids")
        for users in (5000, 20_000, 100_000)
    ),
    (20_000, 1.0, "selected towers"),
]
SHOWN = (
    "hour_bc",
    "location_bc",
    "app_bc",
    "hour_app_bc",
    "location_app_bc",
    "hourly_visits_bc_busiest",
    "location_entropy_ks",
    "radius_of_gyration_km_ks",
    "other_share",
    "district_bc",
)
COMPARED_USERS = 20_000
H3_RESOLUTION = 8


def resample_users(records: pl.DataFrame, users: int) -> pl.DataFrame:
    """Draws that many users. If some must repeat, each keeps a random 60% of their records."""
    rng = np.random.default_rng(0)
    ids = records["user_id"].unique().sort()
    chosen = ids.sample(users, with_replacement=users > len(ids), seed=0)
    rows = chosen.to_frame().with_row_index("copy").join(records, on="user_id")
    rows = rows.with_columns(user_id=pl.col("copy").cast(pl.String)).sort(*RECORD)
    if users <= len(ids):
        return rows
    record = rows.select(pl.struct(RECORD).rle_id()).to_series().to_numpy()
    return rows.filter(rng.random(record[-1] + 1)[record] < 0.6)


def as_cells(records: pl.DataFrame, locations: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns both tables with each location replaced by the H3 cell in which it lies."""
    cell = polars_h3.latlng_to_cell("latitude", "longitude", H3_RESOLUTION, pl.String)
    cells = locations.select(cell.alias("location_id"))
    renamed = pl.col("location_id").replace_strict(locations["location_id"], cells["location_id"])
    return records.with_columns(renamed), cells.unique().with_columns(cell_centres())


def district_bc(comparison: Comparison, districts: dict[str, str]) -> float:
    """The BC of locations, once every tower on both sides has become its district."""
    district, weight = pl.col("location_id").replace(districts), pl.col("weight")
    real, synthetic = (
        rows.group_by(district).agg(weight.sum()).with_columns(weight / weight.sum())
        for rows in comparison
    )
    both = real.join(synthetic, on="location_id")
    return float((both["weight"] * both["weight_right"]).sqrt().sum())


def measure(project: Project, users: int, epsilon: float, lists: str) -> list[str]:
    """Draws one release, and returns the cells of its row in the printed table."""
    records = project.warehouse.read_by_user(USAGE_RECORDS, None)
    locations = project.warehouse.scan(LOCATIONS).collect()
    if lists == "selected cells":
        records, locations = as_cells(records, locations)
    public = {
        "location": Listing.of(locations.select("location_id", "latitude", "longitude")),
        "app": Listing.of(records.select("app_id").unique()),
    }
    clock = project.settings.lookup("usage.bin_minutes"), project.settings.timezone
    terms = Terms(
        epsilon=epsilon,
        delta=1e-9,
        bin_minutes=clock[0],
        timezone=clock[1],
        public=public if lists == "public" else {},
        locations_are_cells=lists == "selected cells",
        h3_resolution=H3_RESOLUTION if lists == "selected cells" else None,
        towers_have_districts=lists == "selected towers",
    )
    real = resample_users(records, users)
    release = draw_release([real], terms, Threads(), (), districts_of_towers(locations))
    traces = InventedPeople(release, 0).traces(np.arange(min(release.people, COMPARED_USERS)))
    locations = with_released(locations, release)
    comparison = Comparison(
        real_rows(real.filter(pl.col("copy") < COMPARED_USERS)),
        synthetic_rows(traces, traces["user_id"], *clock),
    )
    profiles = (Profile.of([Tallies.of(rows, locations)]) for rows in comparison)
    values = {metric.metric: metric.value for metric in fidelity_metrics(*profiles)}
    values["other_share"] = (traces["location_id"] == OTHER).sum() / traces.height
    values["district_bc"] = district_bc(comparison, districts_of_towers(locations))
    return [
        lists,
        f"{users:,}",
        f"{epsilon:g}",
        *("" if values[name] is None else f"{values[name]:.2f}" for name in SHOWN),
        f"{users_needed(release):,}",
    ]


if __name__ == "__main__":
    print("| Lists | Users | ε |", " | ".join(SHOWN), "| users_needed |")
    for case in (case for case in CASES if case[2] in sys.argv[2:] or not sys.argv[2:]):
        print("|", " | ".join(measure(Project(Path(sys.argv[1])), *case)), "|", flush=True)
