"""The DuckDB macros in `sql/macros/`, which the catalog offers to SQL users too."""

DIARY_SPANS, SCANNED_ACTIONS = "macros/diary_spans", "macros/scanned_actions"
IS_CONTEXT_SENSOR = "macros/is_context_sensor"
IS_SYSTEM_APP = "macros/is_system_app"
SCREEN_STATES, APP_USES = "macros/screen_states", "macros/app_uses"
MACROS = (
    *(IS_CONTEXT_SENSOR, IS_SYSTEM_APP, DIARY_SPANS, SCREEN_STATES, APP_USES, SCANNED_ACTIONS),
    "macros/search_diary",
)
"""Each may use those before it."""
