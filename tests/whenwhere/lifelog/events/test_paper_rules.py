import functools

from tests.whenwhere.lifelog import diaries
from tests.whenwhere.lifelog.diaries import track

spans = functools.partial(diaries.spans, method="paper")


def test_the_papers_half_hour_with_two_access_points_is_moving():
    rows = [
        (722, "call", "1800"),
        (724, "wifi", "b1"),
        (724, "activity", "walk"),
        (746, "wifi", "bx"),
    ]
    assert spans(rows) == [("unknown", 722, 724), ("moving", 724, 746)]


def test_the_papers_three_unique_access_points_are_moving():
    assert spans(track("wifi", "xyz", step=10)) == [("moving", 0, 20)]


def test_the_papers_hour_of_repeated_access_points_is_stationary():
    assert spans(track("wifi", "xyaxby", step=12)) == [("stationary", 0, 60)]


def test_more_than_an_hour_without_wifi_is_unknown():
    rows = track("wifi", "xx") + track("wifi", "xx", start=66)
    assert spans(rows) == [("stationary", 0, 5), ("unknown", 5, 66), ("stationary", 66, 71)]


def test_a_repeat_from_an_earlier_hour_is_no_stay():
    assert spans(track("wifi", "xyzxw", step=30)) == [("moving", 0, 120)]


def test_fixes_move_when_more_than_delta_d_apart():
    rows = track("location", [0, 790, 1600, 1600])
    assert spans(rows) == [("stationary", 0, 5), ("moving", 5, 10), ("stationary", 10, 15)]
    assert spans(rows, delta_d_m=500) == [("moving", 0, 10), ("stationary", 10, 15)]


def test_dense_fixes_are_compared_over_delta_t():
    assert spans(track("location", range(0, 4001, 200), step=1)) == [("moving", 0, 20)]


def test_silence_longer_than_delta_t_is_unknown():
    rows = track("location", [0, 0, 0], step=20)
    assert spans(rows) == [("unknown", 0, 40)]
    assert spans(rows, delta_t_minutes=30) == [("stationary", 0, 40)]


def test_figure_3a_a_handoff_between_cells_is_no_move():
    assert spans(track("cell", [0, 0, 900, 0, 0])) == [("stationary", 0, 20)]
    assert ("moving", 5, 15) in spans(track("location", [0, 0, 900, 0, 0]))


def test_figure_3a_cells_add_up_over_three_points():
    assert spans(track("cell", [0, 500, 1000, 1500])) == [("stationary", 0, 5), ("moving", 5, 15)]
    assert spans(track("location", [0, 500, 1000, 1500])) == [("stationary", 0, 15)]


def test_figure_3b_has_four_events():
    gps, cells = (
        track("location", [0, 900, 1800]),
        track("cell", [3000, 3900, 4500, 4200], start=30),
    )
    assert [state for state, *_ in spans(gps + cells)] == [
        "moving",
        "unknown",
        "moving",
        "stationary",
    ]


def test_coordinates_outrank_wifi_which_fills_their_gaps():
    rows = track("location", [0, 900, 1800], start=10) + track("wifi", "x" * 9)
    assert spans(rows) == [("stationary", 0, 10), ("moving", 10, 20), ("stationary", 20, 40)]


def test_cell_ids_without_coordinates_are_read_like_access_points():
    assert spans(track("cell", "abcdefghh", step=10)) == [
        ("moving", 0, 60),
        ("stationary", 60, 80),
    ]
