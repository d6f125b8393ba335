"""The DuckDB macros in `sql/macros/`, which the catalog offers to SQL users too."""

DIARY_SPANS, SCANNED_ACTIONS = "macros/diary_spans", "macros/scanned_actions"
IS_CONTEXT_SENSOR = "macros/is_context_sensor"
IS_OVERLAY, IS_SYSTEM_APP = "macros/is_overlay", "macros/is_system_app"
ACTION_MACROS = (
    *(IS_CONTEXT_SENSOR, IS_OVERLAY, IS_SYSTEM_APP, "macros/in_front"),
    *("macros/screen_states", "macros/app_uses", "macros/activity_spans"),
)
"""Those that say what each reading is, and how long it lasted."""
MACROS = (
    *ACTION_MACROS,
    DIARY_SPANS,
    SCANNED_ACTIONS,
    "macros/plain_letters",
    "macros/search_diary",
)
"""Each may use those before it."""
