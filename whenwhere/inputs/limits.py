"""What an input may not exceed. docs/reference/inputs.md states each."""

from whenwhere.base.errors import UserError, impersonal

LINE_BYTES = 1 << 20
NESTING_DEPTH = 1000
EXPANSION_RATIO = 250
# Below this, a file is read however well it was compressed.
EXPANSION_FREE_BYTES = 8 << 20
WORKBOOK_BYTES = 1 << 30
MAP_BYTES = 1 << 30
ZIP_MEMBERS = 500_000
ZIP_DIRECTORY_BYTES = 64 << 20
# A zip may hold zips, as Garmin's export does, but those may not.
ZIP_DEPTH = 2
# One entry of a JSON document, or one tag or text of XML.
ENTRY_BYTES = 32 << 20
# The times of a KML track come before its positions, and wait for them in memory.
TRACK_POINTS = 1_000_000
FIT_BYTES = 256 << 20
# A clock that loses its time starts again in 1970, 1980 or 2000.
FIRST_YEAR, LAST_YEAR = 2001, 2099
SPAN_YEARS = 30
ACTION_DAYS = 366
SESSION_DAYS = 31


def exceeded(what: str, limit: int, unit: str) -> UserError:
    """Returns the error for a file past a limit, such as "has a line of over 100 bytes"."""
    return UserError(impersonal(f"{what} over {limit:,} {unit}, the limit."))
