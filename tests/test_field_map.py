"""The map of a gridded load shows each value of one field at its place."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from gribs import T2M, grid, message
from harness import BINARY, FAILED, load, run
from maps import PIXEL, hover
from netcdfs import HOURS, cube, save
from places import geojson
from test_sql import old_table


def draw(out, *options):
    """The title, and the value at each latitude and longitude."""
    run([BINARY, "map", out, "-o", page := out.with_name("map.html"), *options])
    data = json.loads(re.search('id="data"[^>]*>(.*?)</script>', page.read_text())[1])
    y, x, values = (np.frombuffer(base64.b64decode(data[it]), "<f4") for it in ("latitudes", "longitudes", "values"))
    points = dict(zip(zip(y.tolist(), x.tolist(), strict=True), values.tolist(), strict=True))
    assert len(points) == len(values)
    return data["title"], points


@pytest.mark.parametrize(
    ("name", "options"),
    [("out", []), ("out", ["--cluster_by", "latitude", "longitude"]), ("one.parquet", ["--overwrite"])],
)
def test_the_time_level_and_member_are_chosen_in_the_current_version(name, options, tmp_path, out):
    out = out.with_name(name)

    def write(offset):
        keys = {"productDefinitionTemplateNumber": 1, "paramId": 130, "typeOfLevel": "isobaricInhPa"}
        axes = [(level, number, step) for level in (500, 850) for number in (0, 1) for step in (0, 6)]
        fields = [
            message(keys | {"level": a, "number": b, "step": c}, offset + a + 100 * b + 10 * c) for a, b, c in axes
        ]
        (tmp_path / "a.grib").write_bytes(b"".join(fields) + message(T2M))
        load(tmp_path, out, *options)

    write(5000), write(0)
    title, points = draw(out, "-v", "t", "--time", "2020-01-01T06", "--level", "850", "--at", "number=1")
    assert points == {(50 - row, 10 + column): 1010 + 3 * row + column for row in (0, 1) for column in (0, 1, 2)}
    assert title == "t, time 2020-01-01T00:00Z, step 21600, valid_time 2020-01-01T06:00Z, number 1, isobaricInhPa 850"
    assert draw(out, "--variable", "t")[1][50, 10] == 500 and draw(out, "--variable", "t2m")[1][49, 12] == 5
    assert "no value of t" in run([BINARY, "map", out, "-v", "t", "--level", "700"], FAILED, cwd=tmp_path).stderr
    assert "did you mean t2m?" in run([BINARY, "map", out, "-v", "tm2"], FAILED, cwd=tmp_path).stderr


def test_sites_of_two_loads_of_one_file_are_drawn_together(tmp_path, out):
    save(cube(), tmp_path / "a.nc")
    for name, position in {"a": "50,10", "b": "49,11"}.items():
        (tmp_path / "sites.csv").write_text(f"name,latitude,longitude\n{name},{position}\n")
        load(tmp_path / "a.nc", out, "--points", tmp_path / "sites.csv")
    assert draw(out)[1] == {(50, 10): 50010, (49, 11): 49011}


def test_an_old_table_is_drawn_in_its_current_version(out):
    old_table(out)
    for time, is_corrected in (("2020-01-01T00", True), ("2020-01-01T06", False)):
        values = draw(out, "-v", "t2m", "--time", time)[1].values()
        assert [value > 1000 for value in values] == [is_corrected] * 25


def test_a_field_is_drawn_whole_from_a_table_that_is_clustered_by_place(tmp_path, out):
    dataset = cube(np.arange(60, 20, -1), np.arange(40), pd.date_range("2020", periods=400, freq="h"))
    dataset = dataset.assign_coords(row=("latitude", np.arange(40)))
    load(save(dataset, tmp_path / "a.nc"), out, "--cluster_by", "latitude", "longitude")
    points = draw(out, "--time", "2020-01-09T03")[1]
    assert points == {(y, x): 1000 * y + x for y in range(21, 61) for x in range(40)}


@pytest.mark.parametrize("order", [("z", "y", "x"), ("y", "x", "z")])
def test_coordinates_of_places_are_told_from_levels(order, tmp_path, out):
    y, x = np.mgrid[:3, :4]
    values = np.stack([np.where(x > 0, np.nan, y), 100 + 10 * y + x])
    where = {
        "latitude": (("y", "x"), 50.0 + y + x / 4),
        "longitude": (("y", "x"), 1.0 * x),
        "z": [1, 2],
        "x": [0, 1, 2, 3],
    }
    load(save(xr.Dataset({"v": (("z", "y", "x"), values)}, where).transpose(*order), tmp_path / "a.nc"), out)
    assert draw(out) == ("v, z 1", {(50, 0): 0, (51, 0): 1, (52, 0): 2})
    assert draw(out, "--level", "2")[1] == {(50 + a + b / 4, b): 100 + 10 * a + b for a in range(3) for b in range(4)}


def test_a_million_points_as_cells_and_then_one_by_one(page, tmp_path, out):
    dataset = cube(np.arange(90, -90.1, -0.25), np.arange(0, 360, 0.25), HOURS[:1])
    dataset.v.attrs["long_name"] = "</script><b>v</b>"
    load(save(dataset, tmp_path / "a.nc"), out)
    assert "1,038,240 points" in run([BINARY, "map", out, "-o", tmp_path / "map.html"]).stderr
    page.goto((tmp_path / "map.html").as_uri())
    page.wait_for_selector(".cbtitle")
    assert page.text_content(".cbtitle") == "</script><b>v</b>" and not page.is_visible("#slider")
    assert float(hover(page, (200, -40))[1].replace("−", "-").replace("k", "e3")) == pytest.approx(-39800, abs=1500)
    page.evaluate("Plotly.relayout('map', {'xaxis.range': [0, 8], 'yaxis.range': [0, 4]}) && 0")
    page.wait_for_function("document.getElementById('map').data[0].type == 'scatter'")
    assert hover(page, (3.25, 2.5)) == ["2.5°, 3.25°", "2503.25"]


def test_an_area_across_the_seam_is_in_one_piece(page, tmp_path, out):
    (tmp_path / "a.grib").write_bytes(message(T2M | {"grid": grid(36, 2, (55, 0), (-5, 10))}))
    load(tmp_path, out, "--area", 60, -10, 40, 10)
    draw(out)
    page.goto(out.with_name("map.html").as_uri())
    page.wait_for_selector(".cbtitle")
    assert hover(page, (-10, 55)) == ["55°, -10°", "35"]


def test_regions_are_filled_and_named(page, tmp_path, out):
    with_hole = shapely.box(9.6, 47.6, 11.4, 50.4) - shapely.box(9.9, 49.6, 10.5, 50.1)
    regions = geojson(out.parent, {"<b>west</b>": with_hole, "east": shapely.box(11.5, 48.5, 12.5, 49.5)})
    load(save(cube(), tmp_path / "a.nc"), out, "--regions", regions)
    run([BINARY, "map", out, "-o", tmp_path / "map.html"])
    page.goto((tmp_path / "map.html").as_uri())
    page.wait_for_selector(".js-fill")
    assert hover(page, [12, 49]) == ["east", "49012"] and hover(page, [10.5, 49])[0] == "<b>west</b>"

    def is_filled(position):
        inside = """([x, y]) => [...document.querySelectorAll('.js-fill')].some(
            it => it.isPointInFill(new DOMPoint(x, y).matrixTransform(it.getScreenCTM().inverse())))"""
        return page.evaluate(inside, page.evaluate(PIXEL, position))

    assert [is_filled(it) for it in ([9.7, 47.7], [12.4, 49.4], [10.2, 49.8], [12, 50])] == [True, True, False, False]
