"""Arguments and options that several commands take."""

import datetime as dt
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Folder = Annotated[Path, Argument(metavar="DIR", help="The project folder.")]
AsCsv = Annotated[bool, Option("--csv", help="Print every row, as CSV.")]
User = Annotated[str | None, Option(help="Only this user.")]
DATE = {"formats": ["%Y-%m-%d"], "metavar": "YYYY-MM-DD"}
FromDate = Annotated[dt.datetime | None, Option("--from", help="The first local date.", **DATE)]
ToDate = Annotated[dt.datetime | None, Option("--to", help="The last local date.", **DATE)]
HERE = Path()
