"""What an input may not exceed. docs/inputs.md states each."""

LINE_BYTES = 1 << 20
NESTING_DEPTH = 1000
EXPANSION_RATIO = 250
# Below this, a file is read however well it was compressed.
EXPANSION_FREE_BYTES = 8 << 20
WORKBOOK_BYTES = 1 << 30
# A clock that loses its time starts again in 1970, 1980 or 2000.
FIRST_YEAR, LAST_YEAR = 2001, 2099
SPAN_YEARS = 30
ACTION_DAYS = 366
