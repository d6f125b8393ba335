import codecs

import pytest

from tests.whenwhere.inputs.formats.format_files import ELEVEN, TEN, read, track
from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import xml_text
from whenwhere.inputs.formats import gpx

WALK = track([(TEN, 1, 2), (ELEVEN, 3, 4)]).replace("<trk>", "<trk><name>Café</name>")
PLAN = "<trk><trkseg>" + '<trkpt lat="7" lon="7"/>' * 3 + "</trkseg></trk>"


def point(tag, latitude, time, more=""):
    return f'<{tag} lat="{latitude}" lon="2"><time>{time}</time>{more}</{tag}>'


def declared(encoding):
    return WALK.replace("?>", f' encoding="{encoding}"?>')


@pytest.mark.parametrize(
    ("content", "first_line"),
    [
        (codecs.BOM_UTF8 + WALK.encode(), 3),
        ("\r\n \n" + WALK, 5),
        ("\ufeff" + "\n" * 120 + WALK, 123),
        (declared("ISO-8859-1").encode("latin-1"), 3),
        (declared("UTF-16").encode("utf-16"), 3),
        (declared("UTF-16"), 3),
        (WALK.replace("</time>", "</time><extensions><x:time>9</x:time></extensions>"), 3),
    ],
    ids=["mark", "blank", "many blank", "latin-1", "utf-16", "wrong declaration", "bare prefix"],
)
def test_a_track_is_read_however_it_was_saved(tmp_path, monkeypatch, content, first_line):
    monkeypatch.setattr(xml_text, "_FIRST_CHUNK_BYTES", 50)
    assert read(tmp_path, "gpx", {"a.gpx": content}).readings("latitude", "value", "line") == [
        ("2024-01-02 10:00:00", 1, None, first_line),
        ("2024-01-02 11:00:00", 3, "track_end", first_line + 1),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"<gpx><metadata><time>{TEN}</time></metadata>{PLAN}</gpx>",
        f"<gpx>{point('wpt', 1, TEN)}<rte>{point('rtept', 1, TEN)}</rte></gpx>",
        "<gpx/>",
        "",
    ],
)
def test_a_file_without_a_recording_is_left_out(tmp_path, text):
    staged = read(tmp_path, "gpx", {"odd.gpx": text, "walk.gpx": WALK})
    assert not gpx.recognises(tmp_path / "in/odd.gpx")
    assert staged.rows["file"].to_list() == ["in/walk.gpx"] * 2


def test_a_long_plan_before_the_recording_is_skipped(tmp_path):
    staged = read(tmp_path, "gpx", {"a.gpx": WALK.replace("<trk>", PLAN * 3000 + "<trk>")})
    assert staged.account == [(9003, 2, 9001, 0, 0)]


def test_a_track_ends_at_its_last_real_fix(tmp_path):
    points = point("trkpt", 1, TEN, "<fix>3d</fix>") + point("trkpt", 1, ELEVEN, "<fix>none</fix>")
    staged = read(tmp_path, "gpx", {"a.gpx": f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>"})
    assert staged.readings("value") == [("2024-01-02 10:00:00", "track_end")]
    assert staged.account == [(2, 1, 1, 0, 0)]


def test_a_recording_that_is_cut_short_is_an_error(tmp_path):
    with pytest.raises(UserError, match=r"a\.gpx .*cut short: .* in line 6"):
        read(tmp_path, "gpx", {"a.gpx": "\n" + WALK[:-9]}).check()
