import pytest

from whenwhere.base.errors import UserError
from whenwhere.inputs.shapes import Shape
from whenwhere.inputs.small_tables import read_small_table

ANSWERS = Shape(required=("user_id", "time"), keeps_others=True)


def attributes(tmp_path, text):
    (path := tmp_path / "answers.csv").write_text(text)
    rows = read_small_table(path, ANSWERS)["attributes"].to_list()
    return [[(entry["name"], entry["value"]) for entry in row] for row in rows]


def test_other_columns_stay_text_in_the_order_of_the_file(tmp_path):
    text = "mood,user_id,time,^a.*$,\n007,a,2024-01-01 10:00, x ,\n,b,2024-01-01 11:00,NA,\n"
    assert attributes(tmp_path, text) == [
        [("mood", "007"), ("^a.*$", "x")],
        [("mood", None), ("^a.*$", "NA")],
    ]
    assert attributes(tmp_path, "user_id,time\na,2024-01-01 10:00\n") == [[]]


def test_two_other_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(UserError, match="2 columns named 'mood'"):
        attributes(tmp_path, "user_id,time,mood,mood\na,2024-01-01 10:00,1,2\n")
