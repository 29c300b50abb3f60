"""The positions of projected grids are rounded to within a metre, unless the grid is fine or the table is older."""

import json

import numpy as np
import pytest
import rasterio
from gribs import T2M, message, points, weather
from harness import FAILED, actions, load

METRES_PER_DEGREE = 111_700


def lambert(hour=0, side=400):
    keys = {
        "gridDefinitionTemplateNumber": 30,
        "shapeOfTheEarth": 6,
        "Nx": side,
        "Ny": side,
        "scanningMode": 64,
        "DxInMetres": 3000,
        "DyInMetres": 3000,
        "latitudeOfFirstGridPointInDegrees": 5.1,
        "longitudeOfFirstGridPointInDegrees": 237.3,
        "LoVInDegrees": 262.5,
        "LaDInDegrees": 38.5,
        "Latin1InDegrees": 38.5,
        "Latin2InDegrees": 38.5,
    }
    return message(T2M | {"sample": "GRIB2", "grid": keys, "dataTime": 100 * hour, "values": weather(side * side)})


def metres_off(table, encoded):
    expected = points(encoded)[2]
    north = np.array(table.values("latitude")) - expected["latitude"]
    east = (np.array(table.values("longitude")) - expected["longitude"]) * np.cos(np.radians(expected["latitude"]))
    return np.hypot(north, east).max() * METRES_PER_DEGREE


def test_rounded_positions_are_within_a_metre_and_far_smaller(tmp_path, out):
    (tmp_path / "a.grib").write_bytes(encoded := lambert())
    rounded = load(tmp_path, out / "rounded")
    exact = load(tmp_path, out / "exact", "--positions", "exact")
    assert metres_off(exact, encoded) < 0.01 < metres_off(rounded, encoded) < 1
    assert rounded.arrow().schema == exact.arrow().schema and rounded.values("t2m") == exact.values("t2m")
    assert rounded.parts[0].stat().st_size < 0.5 * exact.parts[0].stat().st_size


def test_sites_and_areas_give_the_positions_of_a_whole_load(tmp_path, out):
    (tmp_path / "a.grib").write_bytes(lambert(side=50))
    query = "SELECT latitude, longitude, t2m FROM w"
    whole = load(tmp_path, out / "whole")
    area = load(tmp_path, out / "area", "--area", 6.1, 237.4, 5.6, 237.9)
    within = "latitude BETWEEN 5.6 AND 6.1 AND longitude BETWEEN 237.4 AND 237.9"
    assert area.sql(query) == whole.sql(f"{query} WHERE {within}")
    assert load(tmp_path, out / "site", "--points", "5.8,237.6").one(query) in area.sql(query)


def test_a_table_from_before_the_rounding_keeps_exact_positions(tmp_path, out):
    (tmp_path / "a.grib").write_bytes(lambert(side=5))
    load(tmp_path, out, "--positions", "exact")
    changed = 0
    for path in (out / "_weather-mv").rglob("*.json"):
        commit = json.loads(path.read_text())
        for conventions in actions(commit, "set_conventions") if "actions" in commit else []:
            changed += conventions.pop("positions") == "exact"
            path.write_text(json.dumps(commit))
    assert changed == 1

    (tmp_path / "b.grib").write_bytes(lambert(hour=6, side=5))
    assert "--positions" in load(tmp_path, out, "--positions", "rounded", expect=FAILED).stderr
    assert load(tmp_path, out).one("SELECT count(*), count(DISTINCT (latitude, longitude)) FROM w") == (50, 25)


@pytest.mark.parametrize(("metres", "is_rounded"), [(0.5, False), (1000, True)])
def test_a_fine_raster_keeps_every_point_apart(metres, is_rounded, tmp_path, out):
    layout = {"width": 20, "height": 20, "count": 1, "dtype": "float32", "crs": "EPSG:32631"}
    transform = rasterio.Affine(metres, 0, 400_000, 0, -metres, 5_000_000)
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **layout) as raster:
        raster.write(np.ones((1, 20, 20), "f4"))
    query = "SELECT count(DISTINCT (latitude, longitude)), bool_and(latitude * 65536 = round(latitude * 65536)) FROM w"
    assert load(tmp_path, out).one(query) == (400, is_rounded)
