from whenwhere.settings.loading import parse_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project

LOG = "user_id,time,sensor,value\na,2024-03-01 10:00,app,mail\n"
PLACED = "participant,timestamp,latitude,longitude,value\n"
TWICE_A_DAY = PLACED + "a,14/03/2024 09:00,48.8,2.3,4\na,14/03/2024 20:00,48.8,2.3,2\n"


def proposed(folder, files, **options):
    for name, text in {"log.csv": LOG, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    text, left_out = init_project(folder, [folder], Options(timezone="UTC", **options))
    return parse_settings(text, "").lifelog, text, left_out


def test_answers_with_a_position_are_no_log_and_keep_their_way_of_writing_times(tmp_path):
    lifelog, _, left_out = proposed(tmp_path, {"EMA_1.csv": TWICE_A_DAY}, input_timezone="UTC")
    assert (len(lifelog.sources), left_out) == (1, [])
    assert lifelog.surveys.columns == {"user_id": "participant", "time": "timestamp"}
    assert (lifelog.surveys.time_format, lifelog.surveys.input_timezone) == (
        "%d/%m/%Y %H:%M",
        "UTC",
    )


def test_the_fixes_of_a_travel_survey_are_a_log_and_the_settings_say_so(tmp_path):
    fixes = TWICE_A_DAY.replace("20:00", "09:01")
    lifelog, text, _ = proposed(tmp_path, {"travel_survey.csv": fixes})
    assert (lifelog.surveys, len(lifelog.sources)) == (None, 2)
    assert "Named as a survey, but read as a log" in text


def test_surveys_that_cannot_be_used_are_named(tmp_path):
    files = {
        "EMA/mood.csv": "uid,time,mood\na,2024-03-01 10:00,3\na,2024-03-02 10:00,4\n",
        "EMA/sleep.csv": "uid,date,hours\na,2024-03-01,7\n",
        "answers.csv": "who,time,mood\na,2024-03-01 10:00,3\n",
    }
    lifelog, _, left_out = proposed(tmp_path, files)
    assert lifelog.surveys.path == ["EMA/mood.csv"]
    assert "answers.csv is named as a survey, but has no column of users" in left_out[0]
    assert "sleep.csv is a survey that names its user or time otherwise" in left_out[1]
