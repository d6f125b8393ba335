from whenwhere.pipelines.commands.output import table_line


def test_one_row_is_singular_and_stays_aligned():
    assert table_line("events", 1, True) == "events" + " " * 33 + "1 row"
    assert table_line("events", 1200, False) == "events" + " " * 29 + "1,200 rows, unchanged"
