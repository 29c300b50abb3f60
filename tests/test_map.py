"""The map, in headless Chromium with the network turned off."""

import pytest
from harness import BINARY, FAILED, WRONG_USAGE, run
from maps import PIXEL, colours, drag, point_at, press, settle, show, tooltip, zoom
from rainfall import load, station, write

MARKUP = "</script><img src=x onerror=alert(1)> <b>A&amp;B</b> <a href='x'>%{x}</a> <!--"
STATIONS = {
    "A/A.csv": station(MARKUP, -3.2, 54.5, inches=lambda year, month: year - 1959 + month / 4),
    "B/B.csv": station("KEW", -0.3, 51.5, years=[1960], inches=lambda year, month: 0 if month == 5 else ""),
    "C/C.csv": station("OLD", -4.2, 57.5, years=[1700]),
    "D/D.csv": station("NOWHERE", "", ""),
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    return load("stations", write(folder / "in", STATIONS), folder / "out").out


def test_pointing_stepping_zooming_and_panning(dataset, page, tmp_path):
    said = show(page, dataset, tmp_path, "--year", "1960", "--month", "5")
    assert "3 stations, 2 with a value" in said and "1 station without a position" in said
    assert (page.title(), page.text_content("#label")) == ("Rainfall in May 1960", "Rainfall (inches)")
    assert colours(page, [(-0.3, 51.5), (-4.2, 57.5)]).tolist() == [[253, 231, 37, 255], [196, 196, 196, 255]]
    assert point_at(page, (-4.2, 57.5)) == ["OLD", "station 12/1", "no value"]
    assert point_at(page, (-3.2, 54.5)) == [MARKUP, "station 12/1", "2.25 in"]
    assert page.locator("img, a").count() == 0

    # A finger leaves the tooltip where it is, so that must follow the month.
    press(page, "Next month")
    assert page.title() == "Rainfall in June 1960"
    assert (tooltip(page) if page.has_touch else point_at(page, (-3.2, 54.5)))[2] == "2.5 in"

    x, y = page.evaluate(PIXEL, (-3.2, 54.5))
    drag(page, (200, 300), (230, 350))
    zoom(page, (-3.2, 54.5))
    page.get_by_label("Year", exact=True).fill("1700")
    page.keyboard.press("Enter")
    settle(page)
    assert page.title() == "Rainfall in June 1700"
    assert page.evaluate(PIXEL, (-3.2, 54.5)) == pytest.approx([x + 30, y + 50], abs=8)


def test_the_buttons_stand_in_one_row(dataset, page, tmp_path):
    show(page, dataset, tmp_path)
    boxes = [
        page.get_by_label(it, exact=True).bounding_box() for it in ("Previous month", "Month", "Year", "Next month")
    ]
    assert len({round(box["y"] + box["height"] / 2) for box in boxes}) == 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_stations_at_one_position_can_each_be_seen(page, tmp_path, out):
    files = {f"{name}/{name}.csv": station(name, -2, 53) for name in ("A", "B", "C")}
    show(page, load("stations", write(tmp_path / "in", files), out).out, tmp_path)
    degrees = 6 / page.evaluate("view.yScale")
    around = [(-2 + 1.7 * degrees * east, 53 + degrees * north) for east, north in [(1, 0), (-0.5, 0.9), (-0.5, -0.9)]]
    assert {point_at(page, position)[0] for position in around} == {"A", "B", "C"}


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--month", "13"], WRONG_USAGE, "from 1 to 12"),
        (["--year", "31"], FAILED, "from 1700 to 1960"),
        (["-o", "part.parquet"], WRONG_USAGE, "must end in .html"),
    ],
)
def test_a_wrong_request(options, status, cause, dataset, tmp_path):
    assert cause in run([BINARY, "map", dataset, *options], status, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_default_month_has_the_most_values(dataset, tmp_path):
    assert "in 1960-05" in run([BINARY, "map", dataset], cwd=tmp_path).stderr
    assert "no file can be drawn" in run([BINARY, "map", tmp_path], FAILED, cwd=tmp_path).stderr


def test_more_months_than_a_page_can_hold(tmp_path, out):
    content = station(years=[1500, 2200])
    load("stations", write(tmp_path, {f"S/{number}.csv": content for number in range(4800)}), out)
    assert "limit of 40000000" in run([BINARY, "map", out], FAILED, cwd=tmp_path).stderr
