"""The DuckDB macros in `sql/macros/`, which the catalog offers to SQL users too."""

DIARY_SPANS, SCANNED_ACTIONS = "macros/diary_spans", "macros/scanned_actions"
MACROS = (DIARY_SPANS, SCANNED_ACTIONS, "macros/search_diary")
"""Each may use those before it."""
