"""Positions from grid mappings, and what is built on positions: areas, sites and shapes."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import xarray as xr
from gribs import T2M, assert_holds, grid, hourly, write
from harness import FAILED, WRONG_USAGE, load
from netcdfs import cube, save
from pyproj import CRS, Geod, Transformer
from test_grib_grids import octahedral, projected

SPHERE = Geod(a=6371008.8, b=6371008.8)
HEIGHT = 35786023.0
MAPPINGS = {
    "lambert_conformal_conic": "+proj=lcc +lat_1=33 +lat_2=45 +lat_0=40 +lon_0=-97 +x_0=1000 +R=6371229",
    "polar_stereographic": "+proj=stere +lat_0=-90 +lat_ts=-71 +ellps=WGS84",
    "transverse_mercator": "+proj=tmerc +lat_0=49 +lon_0=-2 +k=0.9996 +x_0=400000 +y_0=-100000 +ellps=airy",
    "lambert_azimuthal_equal_area": "+proj=laea +lat_0=52 +lon_0=10 +ellps=GRS80",
    "albers_conical_equal_area": "+proj=aea +lat_1=29.5 +lat_2=45.5 +lat_0=23 +lon_0=-96 +ellps=GRS80",
    "mercator": "+proj=merc +lat_ts=20 +lon_0=140 +R=6371000",
    "geostationary": f"+proj=geos +h={HEIGHT} +lon_0=-75 +sweep=x +ellps=GRS80",
    "geostationary-y": f"+proj=geos +h={HEIGHT} +lon_0=0 +sweep=y +ellps=WGS84",
    "rotated": "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +o_lon_p=0 +lon_0=18 +R=6371229",
}


def mapped(name):
    """A dataset with a grid mapping and no positions, and the positions that PROJ gives."""
    crs = CRS(MAPPINGS[name])
    scale, units, meaning = 1e-3, "km", ("projection_x_coordinate", "projection_y_coordinate")
    x, y = np.linspace(-4e5, 8e5, 13), np.linspace(5e5, -3e5, 9)
    if name.startswith("geostationary"):
        x, y, scale, units = 7 * x, 10 * y, 1 / HEIGHT, "rad"
    if name == "rotated":
        x, y, scale, units, meaning = x / 1e5, y / 1e5, 1, "degrees", ("grid_longitude", "grid_latitude")
    axes = zip("xy", (x, y), meaning, strict=True)
    axes = {axis: (axis, values * scale, {"units": units, "standard_name": word}) for axis, values, word in axes}
    mapping = {key: value for key, value in crs.to_cf().items() if key != "crs_wkt"}
    mapping |= {key: value * scale for key, value in mapping.items() if key.startswith("false_")}
    values = (("y", "x"), np.arange(117.0).reshape(9, 13), {"grid_mapping": "crs"})
    geographic = crs.source_crs if name == "rotated" else crs.geodetic_crs
    lon, lat = Transformer.from_crs(crs, geographic, always_xy=True).transform(*np.meshgrid(x, y))
    return xr.Dataset({"v": values, "crs": ((), 0, mapping)}, axes), lat.ravel(), lon.ravel()


@pytest.mark.parametrize("name", MAPPINGS)
def test_positions_from_a_grid_mapping(name, tmp_path, out):
    dataset, lat, lon = mapped(name)
    found = load(save(dataset, tmp_path / "a.nc"), out, "--positions", "exact").arrow().to_pandas().sort_values("v")
    on_earth = np.isfinite(lat)
    np.testing.assert_allclose(found["latitude"], np.where(on_earth, lat, np.nan), rtol=0, atol=1e-6)
    np.testing.assert_allclose((found["longitude"] - lon + 180)[on_earth] % 360, 180, rtol=0, atol=1e-6)


def test_a_false_easting_in_metres_under_axes_in_kilometres(tmp_path, out):
    dataset, lat, _ = mapped("transverse_mercator")
    dataset["crs"].attrs = CRS(MAPPINGS["transverse_mercator"]).to_cf(wkt_version="WKT1_GDAL")
    assert load(save(dataset, tmp_path / "a.nc"), out).one("SELECT list(latitude ORDER BY v) FROM w") == pytest.approx(
        lat
    )


def curvilinear():
    dataset, lat, lon = mapped("lambert_conformal_conic")
    positions = {"XLAT": (lat, "degree_north"), "XLONG": (lon, "degree_east")}
    coordinates = {name: (("y", "x"), it.reshape(9, 13), {"units": units}) for name, (it, units) in positions.items()}
    return xr.Dataset({"v": (("y", "x"), dataset["v"].values)}, coordinates)


GLOBAL = T2M | {"grid": grid(24, 13, (90, 0), (-15, 15))}
GRIDS = {
    "regular": lambda path: write(path, *hourly(GLOBAL, GLOBAL)),
    "reduced": lambda path: write(path, octahedral(2, slice(None), 0, 352.5)),
    "lambert": lambda path: write(path, projected(2, "lambert", scanningMode=64, DxInMetres=2e5, DyInMetres=2e5)),
    "mapped": lambda path: save(mapped("lambert_conformal_conic")[0], path),
    "curvilinear": lambda path: save(curvilinear(), path),
    "netcdf": lambda path: save(cube(np.arange(30, 50), np.arange(-110, -80)), path),
}
POINTS = "SELECT latitude, longitude, COLUMNS('^(v|t2m)$') FROM w"


@pytest.mark.parametrize("name", GRIDS)
def test_an_area_has_exactly_the_rows_inside_it(name, tmp_path, out):
    path = GRIDS[name](tmp_path / "in")
    inside = " WHERE latitude BETWEEN 37 AND 47.5 AND (longitude + 360) % 360 BETWEEN 255 AND 266"
    expected = load(path, out / "all").sql(POINTS + inside)
    assert expected and sorted(load(path, out / "area", "--area", 47.5, -105, 37, -94).sql(POINTS)) == sorted(expected)


@pytest.mark.parametrize("name", GRIDS)
def test_each_site_gets_its_nearest_point(name, tmp_path, out):
    path, random = GRIDS[name](tmp_path / "in"), np.random.default_rng(1)
    sites = {f"site {n}": (random.uniform(41, 44), random.uniform(-101, -97)) for n in range(30)}
    (tmp_path / "sites.csv").write_text("name,lat,lon\n" + "".join(f"{n},{a},{b}\n" for n, (a, b) in sites.items()))
    points = np.array(load(path, out / "all").sql(POINTS))
    table = load(path, out / "sites", "--points", tmp_path / "sites.csv")
    for site, (lat, lon) in sites.items():
        metres = SPHERE.inv(points[:, 1], points[:, 0], np.full(len(points), lon), np.full(len(points), lat))[2]
        assert sorted(table.sql(f"{POINTS} WHERE site_name = '{site}'")) == sorted(
            map(tuple, points[metres == metres.min()])
        )
        distance = table.one(f"SELECT DISTINCT site_distance_km FROM w WHERE site_name = '{site}'")
        assert distance == pytest.approx(metres.min() / 1000, abs=1e-3)


def test_the_nearest_of_many_scattered_stations(tmp_path, out):
    random = np.random.default_rng(1)
    lat, lon = np.degrees(np.arcsin(random.uniform(-1, 1, 5000))), random.uniform(0, 360, 5000)
    dataset = xr.Dataset({"v": ("i", np.arange(5000))}, {"lat": ("i", lat), "lon": ("i", lon)})
    sites = np.stack([(lat[:300] + 0.4).clip(-90, 90), lon[:300] - 0.3], axis=1)
    (tmp_path / "sites.csv").write_text("".join(f"{n},{a},{b}\n" for n, (a, b) in enumerate(sites)))
    table = load(save(dataset, tmp_path / "a.nc"), out, "--points", tmp_path / "sites.csv")
    found = table.sql("SELECT site_name::int, v FROM w")
    assert len(found) > 250
    for site, station in found:
        assert station == SPHERE.inv(lon, lat, *np.tile(sites[site, ::-1], (5000, 1)).T)[2].argmin()


@pytest.mark.parametrize("name", ["lambert", "mapped", "curvilinear", "netcdf"])
def test_sites_outside_the_grid_are_reported(name, tmp_path, out):
    path, sites = GRIDS[name](tmp_path / "in"), tmp_path / "sites.csv"
    sites.write_text("Inside,42,-99\nMiami,25.8,-80.2\nOpposite,-42,81\n")
    table = load(path, out / "some", "--points", sites)
    assert table.sql("SELECT DISTINCT site_name FROM w") == [("Inside",)]
    assert "Miami, Opposite" in table.stderr
    sites.write_text("Miami,25.8,-80.2\n")
    assert "Miami" in load(path, out / "none", "--points", sites, expect=FAILED).stderr


@pytest.mark.parametrize(
    "content",
    [
        "name,latitude,longitude\nBär,49.1,10.9\n".encode("utf-16"),
        "\ufeffMy sites;;\r\n\r\nLongitude (°E);Station Name;LAT\r\n10,9;Bär;49,1\r\n;;\r\n".encode(),
        "Bär\t49.1° N\t10.9 E".encode(),
    ],
)
def test_sites_as_people_save_them(content, tmp_path, out):
    table = load(save(cube(), tmp_path / "a.nc"), out, "--points", write(tmp_path / "sites.csv", content))
    assert table.one("SELECT DISTINCT site_name, v FROM w") == ("Bär", 49011)


@pytest.mark.parametrize(("row", "cause"), [("A,north,1", "line 2"), ("A,100,1", "off the Earth"), (",1,1", "no name")])
def test_a_bad_site_is_named(row, cause, tmp_path, out):
    sites = write(tmp_path / "sites.csv", f"name,lat,lon\n{row}\n".encode())
    refusal = load(save(cube(), tmp_path / "a.nc"), out, "--points", sites, expect=WRONG_USAGE).stderr
    assert "sites.csv" in refusal and cause in refusal


def rings(wkb):
    """The longitudes and latitudes of a polygon, or of each in a multipolygon."""
    kind, count = np.frombuffer(wkb, "<u4", 2, 1)
    at, count = (9, count) if kind == 6 else (0, 1)
    for _ in range(count):
        corners = int.from_bytes(wkb[at + 9 : at + 13], "little")
        yield np.frombuffer(wkb, "<f8", 2 * corners, at + 13).reshape(-1, 2)
        at += 13 + 16 * corners


def cells(table):
    """The rings of each row, which must be closed, counterclockwise and on the map, and the area of all."""
    shapes, total = [list(rings(wkb)) for (wkb,) in table.sql("SELECT DISTINCT ST_AsWKB(geo_polygon) FROM w")], 0
    for ring in (ring for shape in shapes for ring in shape):
        area, _ = SPHERE.polygon_area_perimeter(*ring.T)
        assert area > 0 and (ring[0] == ring[-1]).all() and (np.abs(ring) <= (180, 90)).all()
        assert len(np.unique(ring, axis=0)) == len(ring) - 1
        total += area
    return shapes, total


@pytest.mark.parametrize(("name", "tolerance"), [("regular", 1e-9), ("reduced", 2e-3)])
def test_the_cells_of_a_global_grid_cover_the_earth_once(name, tolerance, tmp_path, out):
    path = GRIDS[name](tmp_path / "in")
    table = load(path, out, "--geometry", "polygon")
    assert cells(table)[1] == pytest.approx(4 * np.pi * SPHERE.a**2, rel=tolerance)
    assert_holds(table.arrow(), path)


@pytest.mark.parametrize("name", ["mapped", "curvilinear"])
def test_the_cells_of_a_regional_grid_share_their_corners(name, tmp_path, out):
    shapes, area = cells(load(GRIDS[name](tmp_path / "in"), out, "--geometry", "polygon"))
    assert len(np.unique(np.concatenate([ring for (ring,) in shapes]), axis=0)) == 14 * 10
    assert area == pytest.approx(117 * 1e10, rel=0.02)


@pytest.mark.parametrize("name", GRIDS)
def test_points_are_geoparquet(name, tmp_path, out):
    table = load(GRIDS[name](tmp_path / "in"), out, "--geometry", "point", "--area", 60, 170, 39, -95)
    for lat, lon, wkb in table.sql("SELECT latitude, longitude, ST_AsWKB(geo_point) FROM w"):
        assert np.frombuffer(wkb, "<f8", 2, 5) == pytest.approx((lon - 360 * (lon > 180), lat))
    described = json.loads(pq.read_metadata(table.parts[0]).metadata[b"geo"])
    assert (described["primary_column"], list(described["columns"])) == ("geo_point", ["geo_point"])
