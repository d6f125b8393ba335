"""The `whenwhere.toml` that describes the simulated files."""

from collections.abc import Sequence

from whenwhere.simulator.clock import TIMEZONE

APPS = 'apps = { path = "inputs/apps.csv", columns = { app_id = "app" } }'

USAGE = f"""
# A network operator's log: a row each time that an app uses the network, in local time.
[usage]
path = "inputs/usage/*.csv"
# Our name for a column = the file's name for it.
columns = {{ user_id = "subscriber", time = "local_time", location_id = "tower", \
app_id = "app", bytes = "traffic_bytes" }}
locations = {{ path = "inputs/towers.csv", columns = {{ location_id = "tower" }} }}
pois = "inputs/pois.csv"  # points of interest, each with a category
{APPS}

[privacy]
public_side_tables = true  # the lists of towers and apps were not made from the log
"""

LIFELOG = f"""
# What the phones recorded themselves: a folder for each sensor, in Unix seconds.
[lifelog]
labels = "inputs/labels.csv"  # the names that the first few people give to their places
{APPS}
"""

SENSOR_COLUMNS = {
    "location": {"accuracy_m": "accuracy"},
    "wifi": {"value": "bssid", "rssi": "level"},
    "cell": {"value": "tower"},
    "app": {"value": "app"},
    "call": {"value": "contact", "end_time": "ended", "direction": "type"},
    "sms": {"value": "contact", "direction": "type"},
    "activity": {"value": "activity"},
}


def settings_text(seed: int, logs: Sequence[str]) -> str:
    """Returns the text of commented settings that read the logs which were simulated."""
    sections = [
        "# A simulated city. What was planted in it is under truth/.\n"
        f'timezone = "{TIMEZONE}"  # of times of day, nights and dates\n'
        f"seed = {seed}\n"
    ]
    if "usage" in logs:
        sections.append(USAGE)
    if "lifelog" in logs:
        sections += [LIFELOG, *map(_source_text, SENSOR_COLUMNS)]
    return "".join(sections)


def _source_text(sensor: str) -> str:
    """Returns the settings' entry for the files of one sensor."""
    columns = {"user_id": "participant", "time": "timestamp", **SENSOR_COLUMNS[sensor]}
    pairs = ", ".join(f'{ours} = "{theirs}"' for ours, theirs in columns.items())
    return (
        "\n[[lifelog.sources]]\n"
        f'path = "inputs/{sensor}/*.csv"\n'
        f'sensor = "{sensor}"\n'
        f"columns = {{ {pairs} }}\n"
    )
