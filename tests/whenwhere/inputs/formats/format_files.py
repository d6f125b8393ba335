"""Invented files in a lifelog format, and their reading."""

from tests.whenwhere.inputs.staged import Staged

TEN, ELEVEN = "2024-01-02T10:00:00Z", "2024-01-02T11:00:00Z"


def read(tmp_path, format_name, files, timezone="UTC"):
    settings = (
        f'timezone = "{timezone}"\nshards = 1\n'
        f'[[lifelog.sources]]\npath = "in"\nformat = "{format_name}"'
    )
    return Staged(tmp_path, settings, files={f"in/{name}": text for name, text in files.items()})


def track(points):
    return (
        '<?xml version="1.0"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1">'
        f'<metadata><time>{ELEVEN}</time></metadata><wpt lat="9" lon="9"/><trk><trkseg>\n'
        + "".join(
            f'<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>\n'
            for time, lat, lon in points
        )
        + "</trkseg></trk></gpx>"
    )
