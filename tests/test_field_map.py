"""The map of a gridded load shows each value of its fields at its place, in filled cells."""

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from gribs import T2M, grid, message, points, weather
from harness import BINARY, FAILED, REJECTED, ROOT, load, run
from maps import PIXEL, colours, drag, point_at, press, settle, show, stored_fields, tooltip, zoom
from netcdfs import HOURS, cube, save
from places import geojson
from test_positions import lambert
from test_sql import old_table


def draw(out, *options):
    """The title, and the value at each latitude and longitude."""
    run([BINARY, "map", out, "-o", page := out.with_name("map.html"), *options])
    title, fields = stored_fields(page)
    return title, fields[title]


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
    title, values = draw(out, "-v", "t", "--time", "2020-01-01T06", "--level", "850", "--at", "number=1")
    assert values == {(50 - row, 10 + column): 1010 + 3 * row + column for row in (0, 1) for column in (0, 1, 2)}
    assert title == "t, 2020-01-01 06:00 UTC (+6 h from the run of 2020-01-01 00:00), member 1, 850 hPa"
    assert len(stored_fields(out.with_name("map.html"))[1]) == 9
    assert draw(out, "-v", "t", "--level", "850", "--at", "number=1", "--at", "step=6h") == (title, values)
    assert draw(out, "--variable", "t")[1][50, 10] == 500 and draw(out, "--variable", "t2m")[1][49, 12] == 5
    for wrong, listed in [
        ("--level=700", "500 or 850"),
        ("--at=step=5h", "0h or 6h"),
        ("--at=x=1", "valid_time, number"),
    ]:
        assert listed in run([BINARY, "map", out, "-v", "t", wrong], FAILED, cwd=tmp_path).stderr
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
    values = draw(out, "--time", "2020-01-09T03")[1]
    assert values == {(y, x): 1000 * y + x for y in range(21, 61) for x in range(40)}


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


def test_raw_files_with_their_variables_and_times(page, tmp_path):
    assert "with 24 fields" in show(page, ROOT / "samples", tmp_path)
    page.get_by_label("Variable", exact=True).select_option("msl")
    settle(page)
    for _ in range(5):
        press(page, "Next time")
    expected = xr.open_dataset(ROOT / "samples/2020-01-02.nc").msl.sel(latitude=55, longitude=-3)[1]
    position, value = point_at(page, (-3, 55))
    assert page.title() == "msl, 2020-01-02 06:00 UTC" and position == "55°N, 3°W"
    assert value.endswith(" Pa") and float(value.split()[0]) == pytest.approx(float(expected), rel=1e-7)
    if page.has_touch:
        press(page, "Previous time")
        assert tooltip(page)[0] == position and tooltip(page)[1] != value


def test_a_bad_file_among_raw_files_is_named(tmp_path):
    save(cube(), tmp_path / "a.nc")
    (tmp_path / "b.nc").write_text("junk")
    assert "b.nc" in run([BINARY, "map", "*.nc"], REJECTED, cwd=tmp_path).stderr


def test_levels_and_members_have_controls(page, tmp_path):
    keys = {"productDefinitionTemplateNumber": 1, "paramId": 130, "typeOfLevel": "isobaricInhPa"}
    fields = [
        message(keys | {"level": level, "number": number}, level + 10 * number)
        for level in (500, 850)
        for number in (0, 1)
    ]
    (tmp_path / "a.grib").write_bytes(b"".join(fields))
    show(page, tmp_path / "a.grib", tmp_path)
    press(page, "Next level")
    press(page, "Next member")
    assert point_at(page, (10, 50)) == ["50°N, 10°E", "860 K"] and page.get_by_label("Time", exact=True).count() == 0


def polar():
    keys = {"Nx": 61, "Ny": 61, "DxInMetres": 100_000, "DyInMetres": 100_000, "scanningMode": 64, "LaDInDegrees": 60}
    keys |= {
        "latitudeOfFirstGridPointInDegrees": 51,
        "longitudeOfFirstGridPointInDegrees": 315,
        "orientationOfTheGridInDegrees": 0,
    }
    return message(T2M | {"sample": "polar_stereographic_sfc_grib2", "grid": keys, "values": weather(61 * 61)})


GRIDS = {
    "small": (lambda: message(T2M), (9.6, 12.4, 48.6, 50.4)),
    "lambert": (lambda: lambert(side=300), (237.3, 242, 7, 11)),
    "reduced": (lambda: message(T2M | {"sample": "reduced_gg_pl_32_grib2", "grid": {}}), (-180, 180, -89.9, 89.9)),
    "polar": (polar, (-180, 180, 67, 89.4)),
}


@pytest.mark.parametrize("name", GRIDS)
def test_cells_are_filled_at_every_zoom_and_show_their_own_point(name, page, tmp_path):
    make, (west, east, south, north) = GRIDS[name]
    (tmp_path / "a.grib").write_bytes(encoded := make())
    expected = points(encoded)[2]
    show(page, tmp_path / "a.grib", tmp_path)
    random = np.random.default_rng(1)
    middle = np.array([west + east, south + north]) / 2 + 0.1
    for scale in (1, 1 / 4, 1 / 16):
        positions = middle + scale * (random.uniform((west, south), (east, north), (400, 2)) - middle)
        opacities = colours(page, positions)[:, 3]
        assert len(opacities) > 100 and (opacities == 255).all()

        position, value = point_at(page, middle.tolist())
        latitude, longitude = (float(it[:-2]) * (-1 if it[-1] in "SW" else 1) for it in position.split(", "))
        off = np.hypot(expected["latitude"] - latitude, (expected["longitude"] - longitude + 180) % 360 - 180)
        assert off.min() < 1e-4 and np.float32(value.removesuffix(" K")) == expected["value"][off.idxmin()]
        zoom(page, middle.tolist())


def test_missing_values_and_what_lies_outside_stay_blank(page, tmp_path):
    (tmp_path / "a.grib").write_bytes(
        message(T2M | {"grid": grid(3, 3, (-30, 330)), "values": [1] * 4 + [np.nan] + [1] * 4})
    )
    show(page, tmp_path / "a.grib", tmp_path)
    assert colours(page, [(-30, -31), (-29, -31), (-30.6, -31)])[:, 3].tolist() == [255, 0, 0]
    assert point_at(page, (-29, -31)) == ["31°S, 29°W", "no value"]


def test_a_global_grid_wraps_and_keeps_its_view_when_resized(page, tmp_path):
    dataset = cube(np.arange(90, -90.1, -0.25), np.arange(0, 360, 0.25), HOURS[:1])
    dataset.v.attrs["long_name"] = "</script><b>v</b>"
    assert "1,038,240 points" in show(page, save(dataset, tmp_path / "a.nc"), tmp_path)
    assert page.text_content("#label") == "</script><b>v</b>"

    # The coast of Antarctica lies on the darkest colours.
    coast = colours(page, [(100, latitude) for latitude in np.arange(-70, -62, 0.1)])
    assert coast[:, :3].sum(axis=1).max() > coast[0, :3].sum() + 100

    x, y = page.evaluate(PIXEL, (0, 0))
    drag(page, (x + 150, y), (x - 150, y))
    zoom(page, (180, 0), times=2)
    assert point_at(page, (179.75, 0)) == ["0°N, 179.75°E", "179.75"]
    zoom(page, (180, 0))
    assert point_at(page, (180.25, 0.5)) == ["0.5°N, 179.75°W", "680.25"]

    before, size = page.evaluate("view.key"), page.viewport_size
    for width in (size["width"] - 100, size["width"]):
        page.set_viewport_size(size | {"width": width})
        page.wait_for_function(f"() => view.width == {width}")
    assert page.evaluate("view.key") == before


def test_an_area_across_the_seam_is_in_one_piece(page, tmp_path, out):
    (tmp_path / "a.grib").write_bytes(message(T2M | {"grid": grid(36, 2, (55, 0), (-5, 10))}))
    show(page, load(tmp_path, out, "--area", 60, -10, 40, 10).out, tmp_path)
    assert point_at(page, (-10, 55)) == ["55°N, 10°W", "35 K"] and abs(page.evaluate("view.longitude")) < 1


def test_a_page_that_cannot_have_all_fields_has_those_near_the_first(tmp_path):
    dataset = cube([1, 2], [3, 4], pd.date_range("2020", periods=1500, freq="h"))
    save(dataset.assign(w=dataset.v + 1), tmp_path / "a.nc")
    said = run([BINARY, "map", "a.nc", "--time", "2020-03-01"], cwd=tmp_path).stderr
    _, fields = stored_fields(tmp_path / "map.html")
    assert "do not fit" in said and len(fields) == 2000
    assert {"v, 2020-03-01 00:00 UTC", "v, 2020-03-03 11:00 UTC", "w, 2020-03-01 00:00 UTC"} <= set(fields)


def test_regions_are_filled_and_named(page, tmp_path, out):
    with_hole = shapely.box(9.6, 47.6, 11.4, 50.4) - shapely.box(9.9, 49.6, 10.5, 50.1)
    regions = geojson(out.parent, {"<b>west</b>": with_hole, "east": shapely.box(11.5, 48.5, 12.5, 49.5)})
    show(page, load(save(cube(), tmp_path / "a.nc"), out, "--regions", regions).out, tmp_path)
    assert point_at(page, [12.3, 49.3]) == ["east", "49012"] and point_at(page, [10.5, 49])[0] == "<b>west</b>"
    assert colours(page, [(9.8, 48.2), (12.4, 49.4), (10.2, 49.8), (12, 50)])[:, 3].tolist() == [255, 255, 0, 0]
