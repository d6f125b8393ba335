"""A project as `init` makes it."""

import tomllib

from tests.support import write_project
from tests.whenwhere.inputs.staged import Staged
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project


def init(tmp_path, files, **options):
    write_project(tmp_path, "", files={f"in/{name}": text for name, text in files.items()})
    (tmp_path / "whenwhere.toml").unlink()
    text, _ = init_project(tmp_path, [tmp_path / "in"], Options(**options))
    return tomllib.loads(text)


def as_proposed(folder, **files):
    return Staged(folder, "shards = 1\n" + (folder / "whenwhere.toml").read_text(), **files)
