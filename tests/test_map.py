"""The map, in headless Chromium with the network turned off."""

import pytest
from harness import BINARY, FAILED, WRONG_USAGE, run
from maps import PIXEL, hover
from rainfall import load, station, write

MARKUP = "</script><img src=x onerror=alert(1)> <b>A&amp;B</b> <a href='x'>%{x}</a> <!--"
STATIONS = {
    "A/A.csv": station(MARKUP, -3.2, 54.5, inches=lambda year, month: year - 1959 + month / 4),
    "B/B.csv": station("KEW", -0.3, 51.5, years=[1960], inches=lambda year, month: 0 if month == 5 else ""),
    "C/C.csv": station("OLD", -4.2, 57.5, years=[1700]),
    "D/D.csv": station("NOWHERE", "", ""),
}
TRACES = "document.getElementById('map').data.slice(1).map(trace => [trace.x, trace.marker.color])"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    return load("stations", write(folder / "in", STATIONS), folder / "out").out


def test_hovering_stepping_zooming_and_panning(dataset, page, tmp_path):
    done = run([BINARY, "map", dataset, "--year", "1960", "--month", "5", "-o", tmp_path / "map.html"])
    assert "3 stations, 2 with a value" in done.stderr and "1 station without a position" in done.stderr
    page.goto((tmp_path / "map.html").as_uri())
    page.wait_for_selector(".cbtitle")
    assert (page.title(), page.text_content(".cbtitle")) == ("Rainfall in May 1960", "Rainfall (inches)")
    assert page.evaluate(TRACES) == [[[-4.2], "#d4d4d4"], [[-0.3, -3.2], [0, 2.25]]]
    assert hover(page, (-3.2, 54.5)) == [MARKUP, "station 12/1", "2.25 in"]
    assert hover(page, (-4.2, 57.5)) == ["OLD", "station 12/1", "no value"]
    assert page.locator("#map img, .hovertext a").count() == 0

    before = page.evaluate(PIXEL, (-3.2, 54.5))
    page.mouse.down()
    page.mouse.move(500, 300, steps=3)
    page.mouse.up()
    page.wait_for_function(f"({PIXEL})([-3.2, 54.5])[1] != {before[1]}")
    span = "Math.abs(document.getElementById('map').layout.yaxis.range.reduce((a, b) => a - b))"
    wide = page.evaluate(span)
    page.mouse.wheel(0, -300)
    page.wait_for_function(f"{span} < {wide - 0.1}")

    page.click("#next")
    page.wait_for_function(f"{TRACES}[1][1] == 2.5")
    assert page.title() == "Rainfall in June 1960" and page.evaluate(span) < wide - 0.1
    page.fill("#year", "1700")
    page.press("#year", "Enter")
    page.wait_for_function(f"{TRACES}[1][0] == -4.2")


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
    assert "not a folder with tables" in run([BINARY, "map", tmp_path], FAILED, cwd=tmp_path).stderr


def test_more_months_than_a_page_can_hold(tmp_path, out):
    content = station(years=[1500, 2200])
    load("stations", write(tmp_path, {f"S/{number}.csv": content for number in range(4800)}), out)
    assert "limit of 40000000" in run([BINARY, "map", out], FAILED, cwd=tmp_path).stderr
