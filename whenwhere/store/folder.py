"""A project folder's settings and stored state. Looking at it changes nothing."""

import re
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.object_storage.paths import refuse_url_as_project
from whenwhere.settings.loading import load_settings
from whenwhere.store.earlier_formats import JOURNAL_FILE
from whenwhere.store.state import FORMAT_VERSION, State
from whenwhere.store.store import Store
from whenwhere.store.warehouse import Warehouse

# An earlier store, which may be read before it is migrated, has no `State.erased`.
_FIRST_FORMAT_WITH_ERASED = 2
_UNUSABLE_SIGNS = {
    r"\?": "a question mark",
    r"\\": "a backslash",
    r"%[0-9a-fA-F]{2}": "a percent sign before two digits",
    r"[\ud800-\udfff]": "bytes that are not UTF-8",
}


class ProjectFolder:
    """Holds a project's paths, and its settings and state as they were when last loaded."""

    def __init__(self, folder: Path) -> None:
        refuse_url_as_project(folder)
        self.folder = folder.expanduser().resolve()
        for sign, name in _UNUSABLE_SIGNS.items():
            if re.search(sign, self.folder.as_posix()):
                raise UserError(
                    f"The path {str(self.folder)!a} has {name} in it, which DuckDB or Dagster "
                    "cannot work with. Rename the folder."
                )
        self.settings = load_settings(self.folder)
        self.store = Store(self.folder / ".whenwhere")
        self.forgotten_path = self.folder / "whenwhere.forgotten"
        self.report_path = self.folder / "report.html"
        self.pages = self.store.folder / "pages"
        self.reload()

    def reload(self) -> None:
        """Reads the state and the forgotten users again, since a run may have changed them."""
        self.state = State.load(self.store)
        if self.format_version > FORMAT_VERSION:
            raise UserError(f"{self.folder} was built by a newer whenwhere. Upgrade to open it.")
        try:
            self._forgotten_lines = self.forgotten_path.read_text("utf-8-sig").splitlines()
        except FileNotFoundError:
            self._forgotten_lines = []
        except UnicodeDecodeError as error:
            raise UserError(f"{self.forgotten_path} is damaged. Restore it.") from error
        self.forgotten = tuple(int(key) for key in self._forgotten_lines if key.strip().isdecimal())

    @property
    def format_version(self) -> int:
        """Returns the store's format, which is an earlier one until the store is migrated."""
        return self.state.format_version if self.state else FORMAT_VERSION

    @property
    def is_erasing(self) -> bool:
        """Returns whether the store may still hold a forgotten user."""
        if self.state is None or self.format_version < _FIRST_FORMAT_WITH_ERASED:
            return False
        return not set(self.forgotten) <= set(self.state.erased)

    @property
    def is_half_migrated(self) -> bool:
        """Returns whether a migration has begun to move the store's files, and has not ended."""
        return self.format_version < FORMAT_VERSION and (self.store.folder / JOURNAL_FILE).exists()

    def delete_pages(self) -> None:
        """Deletes the report and the stored pages of people."""
        for path in (self.report_path, *self.pages.glob("*")):
            path.unlink(missing_ok=True)

    def last_warehouse(self, *, sees_pending: bool = False) -> Warehouse:
        """Returns the tables as the last run published them. Raises if none may be read yet."""
        if not self.state:
            raise UserError(f"Nothing is built in {self.folder} yet. Start with `whenwhere run`.")
        if self.is_erasing:
            raise UserError(f"A `forget` in {self.folder} is unfinished. `whenwhere run` ends it.")
        if self.is_half_migrated:
            raise UserError(
                f"The upgrade of {self.folder} is unfinished. `whenwhere status` ends it."
            )
        return Warehouse(Store(self.store.folder, sees_pending), self.state.shards or 1)
