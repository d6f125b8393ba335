"""A project whose files come and go, and what it holds after each night."""

import datetime as dt
import gzip
from collections import Counter

from whenwhere.inputs.staging.accounting import account_for, list_statuses
from whenwhere.inputs.staging.manifest import Manifest
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.pipelines.commands import kept_files
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project

START_S, HOUR_S, DAY_S = 1_704_067_200, 3600, 86_400


def uses(day=0, users="abcde", app="mail", every_s=1800, at_s=0):
    """Rows of (user, seconds since the first midnight, app), in the order of time."""
    times = range(day * DAY_S + at_s, (day + 1) * DAY_S + at_s, every_s)
    return [(user, time + ord(user), app) for time in times for user in users]


def moved(rows, seconds):
    return [(user, time + seconds, app) for user, time, app in rows]


def as_app(rows, app):
    return [(user, time, app) for user, time, _ in rows]


class Nights:
    def __init__(self, folder, shards=2, more="", top='timezone = "UTC"'):
        self.folder = folder
        self.set(shards, more, top)

    def set(self, shards=2, more="", top='timezone = "UTC"'):
        text = f'{top}\nshards = {shards}\n[usage]\npath = "logs/**"\n{more}'
        (self.folder / "whenwhere.toml").write_text(text)

    def path(self, name):
        return self.folder / "logs" / name

    def write(self, name, rows):
        lines = (f"{user},{START_S + time},tower,{app}\n" for user, time, app in rows)
        text = ("user_id,time,location_id,app_id\n" + "".join(lines)).encode()
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)

    def compress(self, name):
        self.path(f"{name}.gz").write_bytes(gzip.compress(self.path(name).read_bytes()))
        self.path(name).unlink()

    def ask(self, request, name):
        """As `--drop`, `--replace` or `--restore`, with the run that follows."""
        project = Project(self.folder)
        getattr(kept_files, request)(project, [f"logs/{name}"])
        return self._stage(project)

    def wait(self, days):
        area = Project(self.folder).staged("usage")
        manifest = Manifest.load(area)
        for rows in (rows for file in manifest.files for rows in file.set_aside.values()):
            rows.since -= dt.timedelta(days)
        manifest.commit(area)

    def __call__(self, files=None, gone=()):
        """Deletes some files, writes others, and returns the rows that count."""
        for name in [gone] if isinstance(gone, str) else gone:
            self.path(name).unlink()
        for name, rows in (files or {}).items():
            self.write(name, rows)
        return self._stage(Project(self.folder))

    def _stage(self, project):
        project.stage("usage", Threads(1))
        project.store.publish()
        self.news, files = " | ".join(project.news), project.staged_files("usage")
        assert Project(self.folder).staging_area("usage").is_current
        statuses = list_statuses(files, Threads(1)).lazy()
        self.account = account_for(files, statuses).select("^rows_.*$").sum().row(0, named=True)
        assert 2 * self.account["rows_read"] == sum(self.account.values())
        rows = Counter()
        for number in files.shard_numbers:
            kept = kept_rows(files, number).collect()
            seconds = kept["time"].dt.epoch("s") - START_S
            rows.update(zip(kept["user_id"], seconds, kept["app_id"], strict=True))
        assert self.account["rows_kept"] == rows.total()
        return rows
