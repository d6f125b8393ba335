"""Commits a manifest, and notices when the one in a folder is not the last that was committed."""

import shutil
from pathlib import Path

from whenwhere.base.files import make_folder, sync
from whenwhere.inputs.discovery.known_layouts import LAYOUTS_FILE
from whenwhere.inputs.staging.file_groups import DESCRIPTION_FILE
from whenwhere.inputs.staging.hashes import HASHES_FILE
from whenwhere.inputs.staging.manifest import MANIFEST_FILE, Manifest, unusable_manifest
from whenwhere.inputs.staging.overlaps import COMPARISONS_FILE
from whenwhere.inputs.staging.rows import CLOCKS_FILE

# They hold no row and no name, and are worked out again if they are missing.
DERIVED_FILES = (LAYOUTS_FILE, COMPARISONS_FILE, CLOCKS_FILE)
# An empty file has this name and the number of the last commit.
_MARK = "commit-"


def begin(area: Path, manifest: Manifest) -> None:
    """Readies the folder for new file groups, which a kill may leave there without a manifest."""
    make_folder(area)
    (area / f"{_MARK}{manifest.commits}").touch()


def commit(area: Path, manifest: Manifest) -> None:
    """Saves the manifest as the next commit, less its empty file groups, and deletes all else."""
    kept = [file_group for file_group in manifest.file_groups if file_group.files]
    manifest = manifest.model_copy(update={"file_groups": kept, "commits": manifest.commits + 1})
    manifest.save(area)
    begin(area, manifest)
    listed = {
        MANIFEST_FILE,
        HASHES_FILE,
        f"{_MARK}{manifest.commits}",
        *DERIVED_FILES,
        *(file_group.name for file_group in manifest.file_groups),
    }
    for path in [path for path in area.iterdir() if path.name not in listed]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for file_group in manifest.file_groups:
        # From now on, only the manifest names the group's files.
        (area / file_group.name / DESCRIPTION_FILE).unlink(missing_ok=True)
    sync(area)


def last_commit(area: Path) -> Manifest:
    """Returns the manifest, which is empty before the first commit.

    It raises if that is missing, damaged or outdated, since the next commit would delete kept rows.
    """
    # The marks are read first, since a run may commit meanwhile.
    marks = [int(path.name.removeprefix(_MARK)) for path in area.glob(f"{_MARK}*[0-9]")]
    has_rows = max(marks) > 0 if marks else any(area.glob("*/*.parquet"))
    manifest = Manifest.load(area)
    if manifest is None and has_rows:
        raise unusable_manifest(area, "is missing")
    if manifest and manifest.commits < max(marks, default=0):
        raise unusable_manifest(area, "is older than the rows beside it")
    return manifest or Manifest()
