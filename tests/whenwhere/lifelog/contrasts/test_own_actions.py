import polars as pl

from whenwhere.lifelog.contrasts.own_actions import own_actions

SYSTEM = [
    "com.sec.android.app.launcher", "com.google.android.apps.nexuslauncher", "com.miui.home",
    "com.android.launcher3", "One UI Home", "com.apple.springboard", "com.android.systemui",
    "com.google.android.inputmethod.latin", "com.google.android.packageinstaller", "android",
    "com.apple.Preferences", "com.aware.phone", "org.beiwe.app",
]  # fmt: skip
CHOSEN = [
    "com.android.chrome", "com.apple.Home", "com.apple.mobilesafari", "com.rocketlauncher.game",
    "com.google.android.gm", "com.awareness.meditation", "Maps", None,
]  # fmt: skip


def test_system_apps_and_surroundings_are_no_actions():
    rows = [("app", app) for app in SYSTEM + CHOSEN] + [("wifi", "Maps"), ("sms", "android")]
    readings = pl.LazyFrame(rows, ["sensor", "value"], orient="row")
    assert own_actions(readings).collect()["value"].to_list() == [*CHOSEN, "android"]
