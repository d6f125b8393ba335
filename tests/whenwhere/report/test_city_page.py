import datetime as dt
import re
import shutil
from urllib.parse import quote

import numpy as np
import pytest

from tests.browser import Visit
from tests.support import ask, build, write_project
from whenwhere.report import load
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.report.prediction import MODELS
from whenwhere.report.project import project_page
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables
from whenwhere.tables import TABLES
from whenwhere.usage.predict import predictors

NASTY = "</script><img src=x onerror=alert(1)>"
TOTALS = 'timezone = "Europe/Rome"\nshards = 1\n[usage]\npath = "load.csv"\nbin_minutes = 60\n'


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Four weeks of an office, a home with an outage on its last Thursday, and an even tower."""
    rng, lines = np.random.default_rng(0), ["time,location_id,count"]
    for hour in range(28 * 24):
        time = dt.datetime(2024, 1, 1) + dt.timedelta(hours=hour)
        is_working = time.weekday() < 5 and 9 <= time.hour < 17
        is_out = time.day == 25 and 18 <= time.hour < 23
        means = {"office": 900 if is_working else 50, NASTY: 0 if is_out else 300}
        lines += [f"{time},{name},{rng.poisson(mean)}" for name, mean in means.items()]
        lines.append(f"{time},__proto__,100")
    folder = write_project(tmp_path_factory.mktemp("network"), TOTALS, load="\n".join(lines))
    build(folder)
    return folder


@pytest.fixture(scope="module")
def city_page(city, browser):
    """The page takes seconds to draw, so it is shared by tests that each change another view."""
    yield (page := Visit(browser, city / "report.html"))
    page.close()


def test_the_city_opens_with_findings_and_draws_every_chart(city, city_page):
    page = city_page
    assert page.texts("body > *")[0].startswith("This page holds personal data")
    of_usage = ["Load", "People by zone", "Patterns", "Prediction", "Privacy"]
    assert page.texts("h2") == [*of_usage, "People", "The input"]
    assert len(page.texts("#findings li")) == 7
    assert any("largely noise" in text for text in page.texts("#attention li"))
    assert [text.split()[0] for text in page.texts(".lead")[-3:]] == ["Use", "Share", "The"]
    page.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    charts = page(".chart").evaluate_all("all => all.map((chart, n) => (chart.id = `c${n}`))")
    assert len(charts) >= 20
    assert [chart for chart in charts if not page.marks(f"#{chart}")] == []
    explained = page.texts("dt") + page.texts("td:first-child")
    assert set(ask(city, "select model from prediction_scores")["model"]) <= set(explained)
    assert "BC, the Bhattacharyya coefficient" in page.texts("main")[0]


def test_every_model_has_its_explanation():
    assert MODELS.keys() == predictors.MODELS.keys()


def test_the_map_follows_the_hour_and_a_circle_opens_its_location(city, city_page):
    page, view = city_page, "[data-view=load]"
    page(f"{view} @hour").fill("8")
    busiest = ask(
        city,
        "select location_id, sum(uses) / 10 from location_load where hour(local_time) = 8"
        " and isodow(local_date) < 6 group by all order by 2 desc limit 1",
    ).row(0)
    name, *_, amount = page.texts("@ranked button")[0].split()
    assert (name, float(amount)) == (busiest[0], pytest.approx(busiest[1], rel=0.05))
    moves = ask(
        city, "select max(moves) from hourly_flows where local_hour = 8 and day_type = 'weekday'"
    )
    assert f": {moves.item()} move" in page.texts("@flows li")[0]

    page("@ranked button").nth(1).click()
    second = page.texts(f"{view} @name")
    page(f"{view} @map").scroll_into_view_if_needed()
    circle = max(page.marks(f"{view} @map"), key=area_of_circle)
    page.page.mouse.click(circle["x"] + circle["width"] / 2, circle["y"] + circle["height"] * 0.8)
    (heading,) = page.texts(f"{view} @name")
    assert re.fullmatch(rf"Location {busiest[0]} \(.*Phoenix\)", heading)
    assert [heading] != second

    page(f"{view} @play").click()
    page("@clock:text('09:00')").wait_for()
    page(f"{view} @play").click()


def test_a_click_on_a_flow_reaches_the_tower_under_it(city, visit):
    page, view = visit(city / "report.html"), "[data-view=load]"
    page(f"{view} @hour").fill("8")
    page(f"{view} @map").get_by_label("Show all").click()
    # A flow starts at the very centre of its origin.
    start = "line => (({ e, f }) => [e, f])(line.getScreenCTM())"
    starts = page(f"{view} @map .flow line").evaluate_all(f"all => all.map({start})")
    origins = [text.split()[0] for text in page.texts("@flows li")]
    left, top = map(page(f"{view} @map").bounding_box().get, "xy")
    for (x, y), origin in zip(starts[:3], origins[:3], strict=True):
        page(f"{view} @map").click(position={"x": x - left - 1, "y": y - top - 1})
        assert page.texts(f"{view} @name")[0].startswith(f"Location {origin} ")


def test_back_and_a_reload_keep_the_view(city, visit, tmp_path):
    page, (load, zones) = visit(city / "report.html"), ("[data-view=load]", "[data-view=zones]")

    def seen():
        values = page(f":is({load}, {zones}) :is(input, select)").evaluate_all(
            "all => all.map(control => control.value)"
        )
        return values, page.texts(f"{load}, {zones}")

    at_first = seen()
    page.page.evaluate("history.replaceState({ ...history.state, other: 1 }, '')")
    for view, text in ((load, "T000"), (zones, "Phoenix")):
        page(f"{view} @dayType").select_option("Weekends")
        page(f"{view} @hour").fill("11")
        page(f"{view} @find").fill(text)
        page(f"{view} @ranked button").nth(1).click()
    page("@bin").fill("7")
    page("@shade").select_option("change")
    assert page.page.evaluate("history.state.other") == 1
    # This makes a new entry of the history.
    page("nav a").last.click()
    chosen = seen()
    assert chosen != at_first
    (tmp_path / "other.html").write_text("<link rel=icon href=data:,>")
    page.page.goto((tmp_path / "other.html").as_uri())
    page.page.go_back()
    assert seen() == chosen
    page.page.reload()
    assert seen() == chosen


def test_zones_show_their_people_and_trips_through_the_day(city, city_page):
    page, view = city_page, "[data-view=zones]"
    page(f"{view} @hour").fill("9")
    on_weekdays = "local_hour = 9 and isodow(local_date) < 6"
    people = ask(
        city,
        f"select zone_id, sum(people) / 10 from zone_presence where {on_weekdays}"
        " group by all order by 2 desc",
    )
    listed = [text.split()[-2:] for text in page.texts(f"{view} @ranked button")]
    assert {zone: float(count) for zone, count in listed if float(count)} == pytest.approx(
        dict(people.rows()), rel=0.05
    )
    assert page.texts(f"{view} @ranked button")[0].split()[-3] == "Phoenix"
    trips = ask(
        city,
        f"select sum(trips) / 10 from zone_trips where {on_weekdays}"
        " and origin_zone_id != destination_zone_id"
        " group by origin_zone_id, destination_zone_id order by 1 desc limit 1",
    )
    assert f": {trips.item():.2g} trip" in page.texts("@trips li")[0]
    areas = page(f"{view} .area path")
    assert areas.count() == len(ask(city, "select distinct zone_id from zone_presence"))
    assert len(set(areas.evaluate_all("all => all.map(area => area.getAttribute('fill'))"))) > 1
    before = page.texts(f"{view} @name")
    areas.first.click()
    assert page.texts(f"{view} @name") != before
    assert page.marks(f"{view} @typical")


def area_of_circle(box):
    return box["width"] if abs(box["width"] - box["height"]) < 0.1 and box["width"] < 60 else 0


def test_a_pattern_is_chosen_by_keyboard(city, city_page):
    page, view = city_page, "[data-view=patterns]"
    number, name = ask(city, "select pattern_id, name from patterns order by share desc").row(1)
    page("@list button").first.focus()
    page.page.keyboard.press("Tab")
    page.page.keyboard.press("Enter")
    assert page.texts(f"{view} @name") == [f"Pattern {number}: {name}"]
    assert page.texts("@list :focus")[0].startswith(name)
    app = ask(
        city,
        "select app_id from usage_records join record_patterns using (user_id, bin_start)"
        f" where pattern_id = {number} group by all order by sum(count) desc, app_id",
    )["app_id"][0]
    assert page.texts("@shares div:has(h4:text-is('Apps')) li")[0].startswith(app)
    assert page.marks(f"{view} @map")


def test_it_fits_a_phone_and_prints_what_is_folded(city, visit):
    page = visit(city / "report.html", width=390)
    page("body")
    assert page.page.evaluate("document.documentElement.scrollWidth") == 390
    assert [slider.bounding_box()["width"] for slider in page("[type=range]").all()] == [358] * 3
    shrinking = "svg => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width"
    assert min(page(".chart > svg:visible").evaluate_all(f"all => all.map({shrinking})")) > 0.85
    count = "window.printed = document.querySelectorAll('details[open]').length"
    page.page.evaluate(f"addEventListener('beforeprint', () => {count})")
    page.page.pdf()
    assert page.page.evaluate("window.printed") == page("details").count() == 3


def test_without_positions_a_list_stands_in_and_text_stays_text(network, visit):
    page = visit(network / "report.html")
    assert page.texts("h2") == ["Load", "The input"]
    assert len(page.texts("#findings li")) == 5
    assert "had a drop on 2024-01-25 at 18:00, for 5 h" in page.texts("#attention")[0]
    assert not page("@map").is_visible()
    page("@hour").fill("10")
    assert [text.split()[0] for text in page.texts("@ranked button")][::2] == [
        "office",
        "__proto__",
    ]
    page("@dayType").select_option("Weekends")
    assert page.texts("@ranked button")[1] == "__proto__ 100"
    page("@find").fill("script")
    page("@ranked button").click()
    assert page.texts("@name") == [f"Location {NASTY}"]
    (outage,) = page.texts("@anomalies li")
    assert outage.startswith("A drop on Thu 25 Jan 2024 at 18:00, for 5 h: 0 uses, where 1,")
    assert len(page.marks("@daily")) == 28
    shaded, past, band, forecast = page.marks("@weeks")
    assert past["left"] < shaded["left"] < past["right"] < forecast["left"] + 3
    assert forecast["width"] == pytest.approx(past["width"] / 2, rel=0.02)
    assert band["height"] > forecast["height"]
    assert page("img").count() == 0


def test_mondays_forecast_is_read_by_keyboard_and_by_pointer(network, visit):
    page = visit(network / "report.html", width=390)
    page("@ranked button:has-text('office')").click()

    def expected(day, hour):
        amounts = ask(
            network,
            "select uses, uses_low, uses_high from load_forecast"
            f" where location_id = 'office' and local_time = '2024-01-{day} {hour}:00'",
        )
        return [day, 2024, hour, 0, hour + 1, 0, *amounts.row(0)]

    def read():
        numbers = re.findall(r"[\d.]*\d", page.texts("@reading")[0].replace(",", ""))
        return pytest.approx([float(number) for number in numbers], abs=0.6)

    page("@day").select_option(label="Mon 29 Jan 2024")
    page("@bin").focus()
    for key in ("End", *["ArrowLeft"] * 5):
        page.page.keyboard.press(key)
    assert read() == expected(29, 18)
    assert " uses forecast, likely " in page.texts("@reading")[0]
    assert {"06:00", "18:00"} <= set(page("@oneDay svg text").all_text_contents())
    assert any(text.startswith("Mon") for text in page("@weeks svg text").all_text_contents())

    def spot(chart, share):
        page(chart).scroll_into_view_if_needed()
        band = page.marks(chart)[-2]
        return band["x"] + share * band["width"], band["y"] + 5

    page.page.mouse.move(*spot("@oneDay", 10.5 / 24))
    assert read() == expected(29, 10)
    cursor = page("@oneDay line[stroke='#d55e00']").bounding_box()
    assert cursor["x"] == pytest.approx(spot("@oneDay", 10.5 / 24)[0], abs=2)
    page.page.mouse.move(0, 0)
    assert read() == expected(29, 18)
    page.page.mouse.click(*spot("@weeks", 1.5 / 7))
    page.page.mouse.move(0, 0)
    assert page.texts("@reading")[0].startswith("Tue 30 Jan 2024, 1")


def test_a_link_opens_a_location_at_its_anomaly(network, visit):
    page = visit(network / "report.html", width=390)

    def is_at_the_outage():
        marked = page("@anomalies mark").bounding_box()
        return (
            page.texts("@name") == [f"Location {NASTY}"]
            and 0 <= marked["y"] <= 800 - marked["height"]
            and page.texts("@reading") == ["Thu 25 Jan 2024, 18:00 to 19:00: 0 uses."]
        )

    (row,) = page.texts("@recentAnomalies tbody tr")
    assert row.startswith(f"{NASTY} drop Thu 25 Jan 2024 18:00 5 h 0 1,")
    # The second click is on a link to the address that is open already.
    for _ in range(2):
        page("@ranked button:has-text('office')").click()
        page("@recentAnomalies a").click()
        page("@anomalies mark").wait_for()
        assert is_at_the_outage()
    address = (network / "report.html").as_uri()
    page.page.goto("about:blank")
    page.page.goto(f"{address}#location={quote(NASTY, safe='')}&time=2024-01-25T18%3A00%3A00")
    assert is_at_the_outage()
    page.page.goto(f"{address}#location=nowhere&time=soon")
    page("@missing:has-text('no location “nowhere”')").wait_for()


@pytest.mark.usefixtures("without_dagster")
def test_a_tooltip_is_text_and_a_large_network_says_what_it_leaves_out(
    network, tmp_path, visit, monkeypatch
):
    monkeypatch.setattr(load, "MAX_LOCATIONS", 1)
    monkeypatch.setattr(load, "MAX_LOCATIONS_IN_DETAIL", 2)
    monkeypatch.setattr(load, "_MAX_NUMBERS_IN_DETAIL", 1000)
    towers = f"location_id,latitude,longitude\noffice,-17,179.99\n{NASTY},-17,-179.99\n"
    folder = shutil.copytree(network, tmp_path / "placed")
    build(write_project(folder, TOTALS + 'locations = "towers.csv"', towers=towers))
    page = visit(folder / "report.html")
    # The busiest location is also the one with an anomaly, so it is all that the page holds.
    assert "Of 3 locations, the page holds the 1 with the most load" in page.texts("@note")[0]
    monkeypatch.setattr(load, "MAX_LOCATIONS", 3)
    (folder / "report.html").unlink()
    build(folder)
    page = visit(folder / "report.html")
    assert "1 location with no position" in page.texts("@note")[0]
    # The two lie 2 km apart, across the date line.
    assert page("@map svg text").last.text_content().startswith("500 m")
    page("@map .named path").hover()
    assert page.texts("#vg-tooltip-element")[0].startswith(f"{NASTY}: ")
    page("@ranked button:has-text('office')").click()
    assert "of only the 1 location with" in page.texts("@about")[0]
    assert page.marks("@typical")
    assert page("img").count() == 0


def test_the_report_does_without_a_release_and_says_what_waits(city):
    drawn = ("releases", "synthetic_traces", "fidelity_", "privacy_metrics", "private_")
    others = [table for name, table in TABLES.items() if not name.startswith(drawn)]
    with open_tables(Project(city), others) as connection:
        tables = Tables(connection, Project(city).settings, can_release=True)
        sentences = findings(tables)
        page = project_page(tables, sentences)
    (waiting,) = sentences.filter(topic="Synthetic traces")["sentence"]
    assert "wait for `whenwhere run`, or a run launched in the UI" in waiting
    assert ">Prediction</h2>" in page
    assert "Share synthetic_traces" not in page
