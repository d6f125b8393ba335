import datetime as dt
import http.server
import shutil
import threading

import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, ask, build, command, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.forget import forget
from whenwhere.pipelines.commands.report import write_person_page
from whenwhere.report import diary
from whenwhere.report.built_tables import Tables
from whenwhere.report.person_places import ask_with_names
from whenwhere.report.tiles import Tiles
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables
from whenwhere.tables import TABLES
from whenwhere.tables.internal import CONDENSED_ACTIONS

pytestmark = pytest.mark.usefixtures("module_without_dagster")

NASTY = "=</script><img src=x onerror=alert(1)>"
SETTINGS = """timezone = "Europe/Berlin"
shards = 1
[lifelog]
{}
[[lifelog.sources]]
path = "gps*.csv"
sensor = "location"
"""
APPS = '[[lifelog.sources]]\npath = "apps.csv"\nsensor = "app"\n'
HOME, WORK, CABIN = 0, 1500, -3000


def fixes(user, days=21):
    """From Monday 22 January 2024. A weekday has a walk of 20 minutes to work at 08:00, and back at
    17:00. The night to 4 February is spent at a cabin, and the phone is off on 7 and 8 February."""
    turns = [(0, HOME)]
    for day in range(days):
        if day % 7 < 5:
            turns += [(24 * day + h, m) for h, m in ((8, HOME), (8 + 1 / 3, WORK), (17, WORK))]
            turns.append((24 * day + 17 + 1 / 3, HOME))
        elif day == 12:
            turns += [
                (288 + h, m) for h, m in ((15, HOME), (15.67, CABIN), (34, CABIN), (34.67, HOME))
            ]
    minutes = np.arange(0, days * 1440, 2)
    minutes = minutes[(minutes < 16 * 1440) | (minutes >= 18 * 1440)]
    north_m = np.interp(minutes / 60, *zip(*turns, strict=True))
    times = np.datetime64("2024-01-22", "ms") + minutes.astype("m8[m]")
    rows = {"time": times, "latitude": 52.5 + north_m / METRES_PER_DEGREE, "longitude": 13.4}
    return pl.DataFrame(rows).with_columns(user_id=pl.lit(user)).write_csv()


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    folder = tmp_path_factory.mktemp("life")
    build(write_project(folder, SETTINGS.format(""), gps=fixes(NASTY)))
    return folder


def test_a_personal_export_opens_on_its_calendar_and_a_day_is_told_in_order(life, visit):
    page = visit(life / "report.html", width=390)
    assert page.texts("h1") == ["Your diary"]
    assert not page.texts("a:text('The whole report')")
    assert "has 1 of them away from home" in page.texts("#findings")[0]
    assert page.texts("@calendar h4") == ["January 2024", "February 2024"]
    page("[aria-label^='Tue 23 Jan 2024']").click()
    assert page.texts("@date") == ["Tuesday 23 January 2024 · 3 km"]
    titles = page.texts("@events .what")
    assert titles[::2] == ["1 · Home", "2 · Work", "1 · Home"]
    assert titles[1::2] == ["Trip on foot, 1.5 km"] * 2
    starts = [dt.datetime.strptime(text, "%H:%M") for text in page.texts("@events time")[1:]]
    minutes = [60 * start.hour + start.minute for start in starts]
    assert minutes == pytest.approx([480, 500, 1020, 1040], abs=3)
    assert page.page.evaluate("document.documentElement.scrollWidth") == 390

    home, work, *_ = page.marks("[data-view=days] .named")
    bar = page("[data-view=days] @map .mark-rule line").last.bounding_box()
    assert page("[data-view=days] @map text").last.text_content().startswith("500 m")
    assert 500 * (home["y"] - work["y"]) / bar["width"] == pytest.approx(1500, rel=0.05)
    assert "of the day's 720 readings" in page.texts("@legend")[0]
    page("[data-view=days] @map").press("+")
    assert page("[data-view=days] @map text").last.text_content().startswith("200 m")


def test_a_gap_looks_like_one_and_the_keyboard_walks_the_calendar(life, visit):
    page = visit(life / "report.html")
    page("[aria-label^='Tue 30 Jan 2024']").click()
    for key in ("ArrowDown", "ArrowRight"):
        page.page.keyboard.press(key)
    assert (
        page("@calendar :focus").get_attribute("aria-label") == "Wed 7 Feb 2024: nothing recorded"
    )
    assert page.texts("@events .what") == ["Not recorded"]
    assert "No position was read" in page.texts("@legend")[0]
    page("@next").click()
    assert page.texts("@date")[0].startswith("Friday 9 February")


def test_the_week_the_totals_and_the_day_that_differed(life, visit):
    page = visit(life / "report.html")
    assert "Place 3, Berlin" in page.texts("#findings")[0]
    week = page("figure:has-text('Where the week goes') .mark-text.role-mark text")
    assert week.all_text_contents().count("Work") == 5
    months = page("[aria-label='By month'] tr").all_inner_texts()
    header, january, february = (row.split("\t") for row in months)
    totals = [dict(zip(header, row, strict=True)) for row in (january, february)]
    assert [month["Days recorded"] for month in totals] == ["10", "9"]
    assert [month["New places"] for month in totals] == ["2", "1"]
    assert [month["Nights away"] for month in totals] == ["0", "1"]
    assert [float(month["On foot"]) for month in totals] == pytest.approx([24, 21], rel=0.03)
    page("[data-view=differences] button:text('Sat 3 Feb 2024')").click()
    assert page.texts("@date")[0].startswith("Saturday 3 February")
    assert page.texts("@events .unusual")


def test_a_route_has_a_direction_and_is_tied_to_its_trip_both_ways(life, visit):
    page = visit(life / "report.html")
    page("[aria-label^='Tue 23 Jan 2024']").click()
    script = "marks => marks.map(mark => mark.__data__.datum).filter(row => 'trip' in row)"

    def arrows():
        return page("[data-view=days] .named path").evaluate_all(script)

    def marked():
        """The starts of the trips that are marked on the map, and of those marked in the list."""
        lines = page("[data-view=days] path[stroke='#f0e442']").evaluate_all(script)
        hours = ([row["tooltip"][4:] for row in lines], page.texts("@events .marked time"))
        return [[round(int(at[:2]) + int(at[3:5]) / 60) for at in each] for each in hours]

    # Work is due north of home.
    headings = {(row["tooltip"][0], abs(round(row["angle"]))) for row in arrows()}
    assert headings == {("A", 0), ("B", 180)}
    assert marked() == [[], []]
    page("@events .trip").first.hover()
    assert marked() == [[8], [8]]
    page("@date").hover()
    page("[aria-label='Show B on the map']").focus()
    assert marked() == [[17], [17]]
    page("[aria-label='Find A in the list']").press("Enter")
    assert page(":focus").get_attribute("aria-label") == "Show A on the map"
    assert marked() == [[8], [8]]
    last = max(n for n, row in enumerate(arrows()) if row["tooltip"][0] == "B")
    page("[data-view=days] .named path").nth(2 + last).click()
    assert marked() == [[17], [17]]
    assert page(":focus").get_attribute("aria-label") == "Show B on the map"


def save_names(page, folder, names, file_name=None):
    for old, new in names.items():
        page(f"[aria-label='Name of {old}']").fill(new)
        page.page.keyboard.press("Tab")
    with page.page.expect_download() as download:
        page("@save").click()
    saved = folder / (file_name or download.value.suggested_filename)
    download.value.save_as(saved)
    return saved


def place_labels(folder):
    return ask(folder, "select label from places order by rank")["label"].to_list()


def test_saved_names_are_read_beside_the_projects_own_and_the_newest_stands(life, tmp_path, visit):
    folder = shutil.copytree(life, tmp_path / "life")
    home, work = ask(folder, "select place_id from places order by rank limit 2")["place_id"]
    write_project(
        folder,
        SETTINGS.format('labels = "own.csv"'),
        own=f"user_id,place_id,label\n{NASTY},{work},Old name\n",
    )
    build(folder)
    drawn = shutil.copy(folder / "report.html", tmp_path / "drawn.html")
    page, cabin = visit(drawn), '=1+1, "Åsa\'s" <b>'
    assert page.texts("@rows tr")[1].split()[:6] == ["Berlin", "·", "id", str(work), "13", "113"]
    first = save_names(page, folder, {"Place 3, Berlin": cabin, "Old name": "Office"})
    assert cabin in page.texts("[data-view=differences] @days")[0]
    assert ",\"'=1+1" in first.read_text()
    with (folder / "own.csv").open("a") as own:
        own.write(f"{NASTY},{home},Flat\n")
    build(folder, "places")
    assert place_labels(folder) == ["Flat", "Office", cabin]
    # This name sorts before the first one.
    save_names(page, folder, {"Place 3, Berlin": "Hut", "Old name": ""}, f"{first.stem} (1).csv")
    assert page("[aria-label='Name of Old name']").input_value() == "Work"
    build(folder, "places")
    assert place_labels(folder) == ["Flat", "Work", "Hut"]
    # The page still shows "Old name" once it is opened again, and must not bring that back.
    save_names(visit(drawn), folder, {"Home": "House"}, f"{first.stem} (2).csv")
    build(folder, "places")
    assert place_labels(folder) == ["House", "Work", "Hut"]


def test_saved_names_need_no_setting_and_outlast_a_page_that_does_not_know_them(
    life, tmp_path, visit
):
    folder = shutil.copytree(life, tmp_path / "life")
    for number, names in enumerate(({"Work": "Lab"}, {"Place 3, Berlin": "Hut"})):
        name = f"labels_2025-03-03T09450{number}Z.csv"
        save_names(visit(life / "report.html"), folder, names, name)
    build(folder, "places")
    assert place_labels(folder) == ["Home", "Lab", "Hut"]
    write_project(folder, SETTINGS.format('labels = "labels*.csv"'))
    build(folder, "places", "lifelog_files")
    assert place_labels(folder) == ["Home", "Lab", "Hut"]
    files = ask(folder, "select rows_kept from lifelog_files where file like 'labels%'")
    assert files["rows_kept"].to_list() == [1, 1]


def test_a_name_is_saved_straight_after_typing_and_the_keyboard_keeps_its_place(life, visit):
    page = visit(life / "report.html")
    page("[aria-label='Name of Work']").press_sequentially("Lab ")
    assert page.texts("@unsaved") == ["1 changed name to save"]
    with page.page.expect_download() as download:
        page("@save").click()
    assert download.value.path().read_text().count(',"Lab Work",') == 1
    assert page.texts("@unsaved") == [""]

    page("[aria-label^='Sat 10 Feb 2024']").click()
    page("@next").press("Enter")
    assert page(":focus").get_attribute("data-part") == "previous"


def test_googles_id_for_a_place_is_no_name_in_the_places_or_the_routines(life):
    with open_tables(Project(life)) as connection:
        for table in ("places", "event_clusters"):
            renamed = "replace(label, 'Work', 'ChIJ' || repeat('x-', 11))"
            other = f", {renamed} as name, 'name' as label_source" * (table == "places")
            rows = connection.sql(f"select * replace ({renamed} as label{other}) from {table}").pl()
            connection.execute(f"drop view {table}").register(table, rows)
        routines = ask_with_names(Tables(connection, Project(life).settings), "routines", NASTY)
    assert {"at Place 2, Berlin", "on the way (Home to Place 2, Berlin)"} <= set(routines["doing"])


def test_a_long_history_is_thinned_to_fit(life):
    with open_tables(Project(life), [*TABLES.values(), CONDENSED_ACTIONS]) as connection:
        tables = Tables(connection, Project(life).settings)
        whole = diary.diary_rows(tables, NASTY)
        thinned = diary.diary_rows(tables, NASTY, max_bytes=7000)
    assert thinned["events"] == whole["events"]
    minutes = [np.cumsum(rows["fixes"]["+minute"]) for rows in (whole, thinned)]
    assert len(minutes[1]) < len(minutes[0]) / 3
    assert set(minutes[1] // 1440) == set(minutes[0] // 1440)


def test_routes_are_simplified_until_they_fit_and_keep_their_ends():
    zigzag = [{"latitude": n / 1000, "longitude": n % 2 * 0.0004} for n in range(51)]
    legs = pl.DataFrame({"leg": [0, 1], "route": [zigzag, None]})
    assert [len(diary.route_points(legs, most)[0]) for most in (51, 10, 0)] == [51, 2, 2]
    points, tolerance_m = diary.route_points(legs, 10)
    assert (points["latitude"].to_list(), tolerance_m) == ([0, 5000], 90)


def test_a_persons_page_needs_only_the_diary_and_shows_their_apps(tmp_path, visit):
    apps = "user_id,time,value\n" + f"ann,2024-01-22 10:00,{NASTY}\nann,2024-01-22 11:00,{NASTY}\n"
    log = '[usage]\npath = "log.csv"\n'
    rows = "user_id,time,location_id,app_id\nann,2024-01-22 09:00,t,a\n"
    write_project(
        tmp_path, SETTINGS.format("") + APPS + log, gps=fixes("ann", 1), apps=apps, log=rows
    )
    page = visit(write_person_page(Project(tmp_path), "ann"))
    assert f"{NASTY} ×2" in page.texts("@events li")[2]
    assert page.texts("[data-view=differences] .note")[0].startswith("It takes 10 days")
    assert not (tmp_path / "whenwhere.releases").exists()
    with pytest.raises(UserError, match="usage_records is not built"):
        ask(tmp_path, "from usage_records")


def test_a_user_who_is_in_no_log_has_no_page(life):
    with pytest.raises(UserError, match="no user 'nobody'"):
        write_person_page(Project(life), "nobody")


def test_a_study_links_each_page_and_forgetting_removes_it(tmp_path, visit):
    write_project(
        tmp_path, SETTINGS.format(""), gps_1=fixes("../zebedee", 2), gps_2=fixes("bob", 5)
    )
    assert "Wrote 2 pages" in command("report", tmp_path, "--all-users")
    page = visit(tmp_path / "report.html")
    assert page.texts("@people li") == ["../zebedee 40% 23 Jan 2024", "bob 100% 26 Jan 2024"]
    assert "../zebedee has sent nothing since 2024-01-23" in page.texts("#attention")[0]
    heights = [round(cell["height"]) for cell in page.marks("@grid")]
    assert heights == [18, 18, 6, 6, 6] + [18] * 5
    page("@find").fill("zeb")
    page("@people a").click()
    page.page.wait_for_url("**/pages/*")
    assert page.texts("h1") == ["The diary of ../zebedee"]
    page("a:text('The whole report')").click()
    page.page.wait_for_url((tmp_path / "report.html").as_uri())
    sent = write_person_page(Project(tmp_path), "bob", tmp_path.parent / "sent.html")
    assert "report.html" not in sent.read_text()

    pages = tmp_path / ".whenwhere/pages"
    write_project(tmp_path, SETTINGS.format(""), gps_2=fixes("bob", 6))
    build(tmp_path)
    assert "to 2024-01-27" in next(pages.glob("bob*")).read_text()
    forget(tmp_path, ["../zebedee"])
    assert [path for path in tmp_path.rglob("*.html") if "zebedee" in path.read_text()] == []


def test_tiles_come_only_when_asked_for(life, tmp_path, browser):
    asked = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    folder = shutil.copytree(life, tmp_path / "life")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        said = command("report", folder, "--tiles", origin + "/{z}/{x}/{y}.png")
        page = browser.new_page()
        page.goto((folder / "report.html").as_uri())
        page.wait_for_function("() => document.images.length && document.images[0].complete")
        assert "learns the reader's address" in page.inner_text(".notice")
        page.close()
        server.shutdown()
    assert f"from {origin}. That server learns" in said
    # Berlin is in this tile at zoom 10, by OpenStreetMap's formula.
    tiles = [[int(number) for number in path[1:-4].split("/")] for path in asked]
    assert (550, 335) in {(x >> z - 10, y >> z - 10) for z, x, y in tiles}
    command("report", folder)
    assert origin not in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    "url",
    [
        "tiles.test/{z}/{x}/{y}",
        "https://{s}.tiles.test/{z}/{x}/{y}",
        "https://a;b/{z}/{x}/{y}",
        "https://a/",
    ],
)
def test_an_address_that_is_not_of_tiles_is_refused(url):
    with pytest.raises(UserError, match="--tiles needs an address"):
        Tiles.at(url)
