"""One recording in each personal format. A point is (Unix seconds, latitude, longitude)."""

import datetime as dt
import io
import json
import struct
import zipfile

from fitdecode.utils import compute_crc

START = 1_704_189_600  # 2024-01-02 10:00 UTC
POINTS = [(START, 48.85, 2.35), (START + 60, 48.851, -2.35)]
FIT_EPOCH = 631_065_600
FIT_ACTIVITY, FIT_COURSE, FIT_NO_POSITION = 4, 6, 0x7FFFFFFF


def iso(seconds):
    return f"{dt.datetime.fromtimestamp(seconds, dt.UTC):%FT%TZ}"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def gpx(points, sport="running"):
    rate = (
        "<extensions><x:TrackPointExtension><x:hr>120</x:hr></x:TrackPointExtension></extensions>"
    )
    body = "".join(
        f'<trkpt lat="{lat:.5f}" lon="{lon:.5f}"><time>{iso(time)}</time>{rate}</trkpt>\n'
        for time, lat, lon in points
    )
    return f"<gpx><trk><type>{sport}</type><trkseg>{body}</trkseg></trk></gpx>"


def tcx_points(points):
    return "".join(
        f"<Trackpoint><Time>{iso(time)}</Time><Position><LatitudeDegrees>{lat}</LatitudeDegrees>"
        f"<LongitudeDegrees>{lon}</LongitudeDegrees></Position>"
        "<HeartRateBpm><Value>120</Value></HeartRateBpm></Trackpoint>\n"
        for time, lat, lon in points
    )


def tcx(points, sport="Running", more=""):
    return (
        f'<TrainingCenterDatabase><Activities><Activity Sport="{sport}"><Lap><Cadence>7</Cadence>'
        "<AverageHeartRateBpm><Value>99</Value></AverageHeartRateBpm>"
        f"<Track>{tcx_points(points)}{more}</Track></Lap></Activity></Activities>"
        "</TrainingCenterDatabase>"
    )


def fit_messages(number, fields, *rows):
    """`fields` goes from each one's number to its code in `struct`, such as `I` or `8B`."""
    types = {"B": 0x02, "H": 0x84, "i": 0x85, "I": 0x86, "s": 0x0D}
    definition = struct.pack("<BBBHB", 0x40, 0, 0, number, len(fields)) + b"".join(
        bytes([field, struct.calcsize(code), types[code[-1]]]) for field, code in fields.items()
    )
    layout = "<B" + "".join(fields.values())
    return definition + b"".join(struct.pack(layout, 0, *row) for row in rows)


def fit_file(*messages):
    body = b"".join(messages)
    content = struct.pack("<BBHI4s", 12, 0x20, 2100, len(body), b".FIT") + body
    return content + struct.pack("<H", compute_crc(content))


def fit(points, sport=1, file_type=FIT_ACTIVITY, manufacturer=1, sessions=None):
    """Sport 1 is running, and 2 cycling. Manufacturer 1 is Garmin.

    A session is its first and last time, its sport and its sub-sport.
    """

    def semicircles(degrees):
        return FIT_NO_POSITION if degrees is None else round(degrees * 2**31 / 180)

    records = [(time - FIT_EPOCH, *map(semicircles, at), 120) for time, *at in points]
    spans = [
        (first - FIT_EPOCH, (last - first) * 1000, *sports)
        for first, last, *sports in sessions or [(points[0][0], points[-1][0], sport, 0)]
    ]
    return fit_file(
        fit_messages(0, {0: "B", 1: "H"}, (file_type, manufacturer)),
        fit_messages(20, {253: "I", 0: "i", 1: "i", 3: "B"}, *records),
        fit_messages(18, {2: "I", 7: "I", 5: "B", 6: "B"}, *spans),
    )


def kml(*placemarks):
    body = "".join(f"<Placemark>{placemark}</Placemark>\n" for placemark in placemarks)
    return f"<kml><Document><name>A day</name>{body}</Document></kml>"


def kml_track(points):
    times = "".join(f"<when>{iso(time)}</when>" for time, _, _ in points)
    positions = "".join(f"<gx:coord>{lon} {lat} 30</gx:coord>" for _, lat, lon in points)
    return kml(f"<gx:Track>{times}{positions}</gx:Track>")


def feature(coordinates, shape="Point", **properties):
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def geojson(points):
    return collection(*(feature([lon, lat, 30], time=iso(time)) for time, lat, lon in points))


def owntracks(points):
    return [
        {"_type": "location", "tst": time, "lat": lat, "lon": lon, "tid": "ab"}
        for time, lat, lon in points
    ]


def rec(messages):
    return "".join(f"{iso(START)}\t*      \t{json.dumps(message)}\n" for message in messages)


def polarsteps(points):
    fixes = [{"lat": lat, "lon": lon, "time": float(time)} for time, lat, lon in points]
    return json.dumps({"locations": fixes})


def e7(latitude, longitude):
    return {"latE7": round(latitude * 1e7), "lngE7": round(longitude * 1e7)}


def timeline_edits(points, *more):
    positions = ({"point": e7(*at), "timestamp": iso(time)} for time, *at in points)
    edits = [{"rawSignal": {"signal": {"position": position}}} for position in positions]
    return json.dumps({"timelineEdits": [*edits, *more]})
