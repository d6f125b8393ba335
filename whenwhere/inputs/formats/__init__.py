"""The formats that users bring. Each reader yields batches of text in one of the input shapes."""

from pathlib import Path

from whenwhere.inputs.formats import (
    android_events,
    aware,
    beiwe,
    device_analyzer,
    fitbit,
    geolife,
    outlines,
    studentlife,
    table,
    tsinghua,
    ubiqlog,
    zip_export,
)
from whenwhere.inputs.reading import Format

# `table` is last, because it recognises most of the others' files too.
FORMATS: dict[str, Format[Path]] = {
    "beiwe": beiwe,
    "geolife": geolife,
    "tsinghua": tsinghua,
    "ubiqlog": ubiqlog,
    "device_analyzer": device_analyzer,
    "studentlife": studentlife,
    "aware": aware,
    "fitbit": fitbit,
    "android_events": android_events,
    outlines.FORMAT: outlines,
    **zip_export.PERSONAL_FORMATS,
    "zip": zip_export,
    "table": table,
}
PERSONAL = (*zip_export.PERSONAL_FORMATS, "zip")
# Formats whose rows name their user, and those whose times never need `input_timezone`.
USER_IN_ROWS = ("aware", "tsinghua", "fitbit", "android_events")
WITH_OFFSETS = (
    *("aware", "studentlife", "beiwe", "geolife"),
    *("google_timeline", "owntracks", "polarsteps", "fit"),
)
USER_IN_NAME = {
    "ubiqlog": ubiqlog.user_of,
    "device_analyzer": device_analyzer.user_of,
    "studentlife": studentlife.user_of,
    "beiwe": beiwe.user_of,
    "geolife": geolife.user_of,
    "fitbit": fitbit.user_of,
}
