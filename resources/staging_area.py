"""Where input files are staged, under names made from their content and how they are read."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resources.compute import Threads
from resources.provenance import code_fingerprint, digest
from whenwhere.errors import UserError
from whenwhere.files import replacing
from whenwhere.inputs.reading import InputFile
from whenwhere.inputs.staging import StagedFile, originals, sha256_of, stage
from whenwhere.progress import track
from whenwhere.shards import Compute


@dataclass(frozen=True)
class StagingArea:
    """The staged files of one setting, such as `usage.pois`."""

    folder: Path
    shard_count: int

    def locate(self, files: Sequence[InputFile]) -> list[StagedFile]:
        """Only files that are new, or were touched, are hashed."""
        known = self._known_hashes()
        paths = {stamp_of(file.path): file.path for file in files}
        found = Threads().map(lambda stamp: known.get(stamp) or sha256_of(paths[stamp]), paths)
        hashes = dict(zip(paths, track(found, "hashing", len(paths), "file"), strict=True))
        if hashes != known:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._hashes_path) as path:
                path.write_text(json.dumps(hashes))
        return [self._located(file, _hash_of(file, hashes)) for file in files]

    def stage(self, files: Sequence[StagedFile], compute: Compute) -> None:
        new = [file for file in originals(files) if not file.is_staged]
        for _ in track(compute.map(self._stage_unchanged, new), "reading", len(new), "file"):
            pass

    def has_seen(self, files: Sequence[InputFile]) -> bool:
        """Whether exactly these files are staged, as they now are."""
        known = self._known_hashes()
        if known.keys() != {stamp_of(file.path) for file in files}:
            return False
        staged = {self._located(file, _hash_of(file, known)).folder for file in files}
        return staged == set(self.folder.glob("*/"))

    def keep_only(self, files: Sequence[StagedFile]) -> None:
        for folder in set(self.folder.glob("*/")) - {file.folder for file in files}:
            shutil.rmtree(folder)

    @property
    def _hashes_path(self) -> Path:
        return self.folder / "hashes.json"

    def _known_hashes(self) -> dict[str, str]:
        return dict(json.loads(self._hashes_path.read_text())) if self._hashes_path.exists() else {}

    def _located(self, file: InputFile, sha256: str) -> StagedFile:
        key = digest([sha256, file.reading, self.shard_count, code_fingerprint(None)])
        return StagedFile(file, sha256, self.folder / key, self.shard_count)

    def _stage_unchanged(self, file: StagedFile) -> None:
        """Rows must never be stored under the hash of other bytes."""
        stage(file)
        if self._known_hashes().get(stamp_of(file.source.path)) != file.content_sha256:
            shutil.rmtree(file.folder)
            raise _changed(file.source)


def _hash_of(file: InputFile, hashes: dict[str, str]) -> str:
    if sha256 := hashes.get(stamp_of(file.path)):
        return sha256
    raise _changed(file)


def _changed(file: InputFile) -> UserError:
    return UserError(f"{file.name} changed while it was being read. Run again once it is complete.")


def stamp_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
