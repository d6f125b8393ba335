"""`whenwhere report --user`."""

from pathlib import Path

from resources.project import Project
from whenwhere.errors import UserError
from whenwhere.files import replacing
from whenwhere.report.built_tables import Tables
from whenwhere.report.page import person_page
from whenwhere.store.queries import open_tables


def write_person_page(project: Project, user_id: str, out: Path | None) -> Path:
    """Without `out`, it goes into the store, where `forget` reaches it."""
    with open_tables(project) as connection:
        tables = Tables(connection)
        if not tables.has("report"):
            raise UserError("The tables are not all built. Build them with `whenwhere run`.")
        has_rows = (
            connection.sql(f"from {name} where user_id = ? limit 1", params=[user_id]).fetchall()
            for name in ("events", "user_patterns")
            if tables.has(name)
        )
        if not any(has_rows):
            raise UserError(f"There is no user {user_id!r}.")
        page = person_page(tables, user_id)
    path = out or project.store / "pages" / "person.html"
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_text(page, encoding="utf-8")
    return path
