"""The extract, which is read once for each version of its file."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.extract import Extract
from whenwhere.tables.maps import OSM_EXTRACT


def extract_has_lines(step: Step) -> str | None:
    """The extract has streets, railways or water, which come after all its nodes."""
    problem = "The extract osm has no street, railway or water. It may be cut short"
    return None if step.read(OSM_EXTRACT)["lines"].item() else impersonal(problem)


@builds(OSM_EXTRACT, graph="osm", settings=["osm"], warnings=[extract_has_lines])
def osm_extract(step: Step, osm: Extract) -> pl.DataFrame:
    """Keeps the extract's POIs and lines in files from which any area is quick to take."""
    # A project without an extract imports this module too, but never pyosmium.
    from whenwhere.osm.digest import digest_extract

    return digest_extract(osm.path, step.work_folder(OSM_EXTRACT))
