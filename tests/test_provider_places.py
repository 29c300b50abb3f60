"""Positions that files give in other ways than CF's plain axes."""

import gribs
import h5py
import numpy as np
import pyproj
import pytest
from harness import REJECTED, load
from netcdfs import AXES, EAST, NORTH, characters, written
from numpy import float32, int32

SQUARE = float32([[1, 2], [3, 4]])
ON_AXES = [[50, 10, 1], [50, 11, 2], [49, 10, 3], [49, 11, 4]]
TWO_POINTS = [[45, 10, 1], [-30, 150, 2]]
LATITUDES, LONGITUDES = float32([[50, 50], [49, 49]]), float32([[10, 11], [10, 11]])


def assert_placed(table, name, expected, degrees=1e-5):
    np.testing.assert_allclose(table.placed(name), expected, rtol=0, atol=degrees)
    assert "no latitude" not in table.stderr


@pytest.mark.parametrize("axes", [AXES, {name: (*axis[:2], {}) for name, axis in AXES.items()}])
def test_data_in_degrees_north_are_not_the_latitude(axes, tmp_path, out):
    others = {"sat_lat": ("lat lon", -SQUARE, NORTH), "sat_lon": ("lat lon", SQUARE, EAST)}
    table = load(written(tmp_path / "a.nc", axes | others | {"t": ("lat lon", SQUARE, {})}), out, "-v", "t", "sat_lat")
    assert_placed(table, "t", ON_AXES)
    assert table.values("sat_lat") == [-1, -2, -3, -4] and "sat_lon" not in table.columns()


@pytest.mark.parametrize("station", [{}, {"lat": ("", 50.0, NORTH), "lon": ("", 10.0, EAST)}])
def test_a_wind_direction_is_not_the_latitude(station, tmp_path, out):
    table = load(written(tmp_path / "a.nc", station | {"wdir": ("obs", [270.0], {"units": "degrees_N"})}), out)
    assert table.values("wdir") == [270]
    assert table.values("latitude") == [50] if station else "latitude" not in table.columns()


def test_declared_positions_win_over_nominal_axes(tmp_path, out):
    true = {"geolat": ("lat lon", LATITUDES + 1, NORTH), "geolon": ("lat lon", LONGITUDES + 1, EAST)}
    source = written(tmp_path / "a.nc", AXES | true | {"t": ("lat lon", SQUARE, {"coordinates": "geolon geolat"})})
    assert_placed(load(source, out), "t", np.add(ON_AXES, [1, 1, 0]))


def radians(dimension, latitude, longitude, **attributes):
    def angles(degrees, name):
        return (dimension, np.radians(degrees), {key: text.format(name) for key, text in attributes.items()})

    return {latitude: angles([45, -30], "latitude"), longitude: angles([10, 150], "longitude")}


ICON = radians("cell", "clat", "clon", units="radian", standard_name="{}")
TOPOLOGY = {"cf_role": "mesh_topology", "node_coordinates": "node_x node_y"}


@pytest.mark.parametrize(
    "positions",
    [
        ICON,
        radians("cell", "latCell", "lonCell", units="rad"),
        radians("cell", "latEdge", "lonEdge"),
        radians("cell", "node_y", "node_x", units="radians") | {"mesh": ("", 0, TOPOLOGY)},
        {"latc": ("cell", [45.0, -30], NORTH), "lonc": ("cell", [10.0, 150], EAST)},
    ],
    ids=["icon", "mpas", "old mpas", "ugrid", "fvcom"],
)
def test_meshes(positions, tmp_path, out):
    source = written(tmp_path / "a.nc", positions | {"v": ("cell", [1.0, 2], {})})
    assert_placed(load(source, out), "v", TWO_POINTS)
    assert load(source, tmp_path / "area", "--area", 50, 0, 40, 20).values("v") == [1]


def test_a_mesh_in_a_file_of_its_own(tmp_path, out):
    source = written(tmp_path / "a.nc", {"v": ("ncells", [1.0, 2], {})})
    assert "along ncells have no latitude and longitude" in load(source, tmp_path / "plain").stderr
    assert_placed(load(source, out, "--grid_file", written(tmp_path / "grid.nc", ICON)), "v", TWO_POINTS)


def test_ugrid_faces_are_at_the_centres_of_their_nodes(tmp_path, out):
    mesh = {
        "mesh": ("", 0, TOPOLOGY | {"face_node_connectivity": "nodes"}),
        "node_x": ("node", [179.0, -179, -179, 179, -178], EAST),
        "node_y": ("node", [-1.0, -1, 1, 1, 0], NORTH),
        "nodes": ("face corner", int32([[1, 2, 3, 4], [2, 5, 3, -9]]), {"start_index": 1, "_FillValue": -9}),
        "v": ("face", [1.0, 2], {"mesh": "mesh", "location": "face"}),
    }
    found = load(written(tmp_path / "a.nc", mesh), out, "-v", "v").placed("v")
    np.testing.assert_allclose(np.abs(found), [[0, 180, 1], [0, 178.6667, 2]], atol=1e-3)


def test_wrf_geogrid(tmp_path, out):
    grid = "Time south_north west_east"
    variables = {
        "XLAT_M": (grid, [LATITUDES], {"units": "degrees latitude"}),
        "XLONG_M": (grid, [LONGITUDES], {"units": "degrees longitude"}),
        "CLAT": (grid, [-LATITUDES], {"units": "degree_north"}),
        "HGT_M": (grid, [SQUARE], {}),
    }
    assert_placed(load(written(tmp_path / "a.nc", variables), out), "HGT_M", ON_AXES)


@pytest.mark.parametrize(
    ("kind", "angles", "projection"),
    [
        (2, [33.0, 45.0, -97.0], "+proj=lcc +lat_1=33 +lat_2=45 +lat_0=40 +lon_0=-97"),
        (6, [1.0, 45.0, -98.0], "+proj=stere +lat_0=90 +lat_ts=45 +lon_0=-98"),
        (7, [20.0, 0.0, -90.0], "+proj=merc +lat_ts=20 +lon_0=-90"),
    ],
)
def test_cmaq_grids(kind, angles, projection, tmp_path, out):
    grid = dict(zip(["P_ALP", "P_BET", "P_GAM"], angles, strict=True)) | {"GDTYP": kind, "XCENT": -97.0, "YCENT": 40.0}
    grid |= {"XORIG": -24e3, "YORIG": 48e3, "XCELL": 12e3, "YCELL": 12e3}
    variables = {
        "TFLAG": ("TSTEP VAR DATE-TIME", int32([[[2016366, 233000]]]), {}),
        "O3": ("TSTEP LAY ROW COL", [[SQUARE]], {}),
    }
    table = load(written(tmp_path / "a.nc", variables, grid), out)
    proj = pyproj.Proj(f"{projection} +R=6370000")
    x, y = proj(-97, 40)
    longitudes, latitudes = proj(x + np.array([-18e3, -6e3] * 2), y + np.repeat([54e3, 66e3], 2), inverse=True)
    assert_placed(table, "O3", np.c_[latitudes, longitudes, SQUARE.ravel()])
    assert table.times() == ["2016-12-31 23:30:00"] and table.one("SELECT count(*) FROM w") == 4


def test_positions_in_a_sister_group(tmp_path, out):
    variables = {
        "geophysical_data/aot": ("line pixel", SQUARE, {}),
        "navigation_data/latitude": ("line pixel", LATITUDES, NORTH),
        "navigation_data/longitude": ("line pixel", LONGITUDES, EAST),
    }
    table = load(written(tmp_path / "a.nc", variables), out)
    assert_placed(table, "geophysical_data_aot", ON_AXES)
    assert table.one("SELECT count(*) FROM w") == 4


def test_each_swath_of_hdf_eos5_takes_its_own_positions(tmp_path, out):
    with h5py.File(tmp_path / "a.he5", "w") as file:
        for shift, swath in enumerate("AB"):
            group = file.create_group(f"HDFEOS/SWATHS/{swath}")
            group["Geolocation Fields/Latitude"] = np.pad(LATITUDES + shift, [(0, 0), (0, 1)])
            group["Geolocation Fields/Longitude"] = np.pad(LONGITUDES, [(0, 0), (0, 1)])
            # Ten leap seconds came between 1993 and 2020.
            group["Geolocation Fields/Time"] = np.array([851_990_410.0, 851_990_412.0])
            group["Geolocation Fields/Time"].attrs["Units"] = np.bytes_("s")
            group["Data Fields/O3"] = np.pad(2 * SQUARE, [(0, 0), (0, 1)])
            group["Data Fields/O3"].attrs.update({"MissingValue": float32(0), "ScaleFactor": 0.5, "Offset": 0.0})
    table = load(tmp_path / "a.he5", out)
    assert_placed(table, "HDFEOS_SWATHS_A_Data_Fields_O3", ON_AXES)
    assert_placed(table, "HDFEOS_SWATHS_B_Data_Fields_O3", np.add(ON_AXES, [1, 0, 0]))
    assert table.times() == ["2020-01-01 00:00:00", "2020-01-01 00:00:02"]


def test_hdf5_with_some_dimension_scales(tmp_path, out):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data/v"] = SQUARE
        for axis, (name, (_, degrees, attributes)) in enumerate(AXES.items()):
            file[name] = degrees
            file[name].attrs.update(attributes)
            file[name].make_scale(name)
            file["data/v"].dims[axis].attach_scale(file[name])
        file["time"] = [1.0]
        file["time"].attrs["units"] = "days since 2020-01-01"
    table = load(tmp_path / "a.h5", out)
    assert_placed(table, "data_v", ON_AXES)
    assert table.times() == ["2020-01-02 00:00:00"]


STATIONS = {
    "name": ("station letters", characters("AAA", "BBB"), {"cf_role": "timeseries_id"}),
    "lat": ("station", [50.0, 60], NORTH),
    "lon": ("station", [10.0, 20], EAST),
}
DAYS = {"units": "days since 2020-01-01"}


@pytest.mark.parametrize(
    ("link", "names"),
    [
        (("station", int32([2, 1]), {"sample_dimension": "obs"}), ["AAA", "AAA", "BBB"]),
        (("obs", int32([1, 0, 0]), {"instance_dimension": "station"}), ["BBB", "AAA", "AAA"]),
    ],
)
def test_ragged_series(link, names, tmp_path, out):
    samples = {"link": link, "time": ("obs", [0.0, 1, 2], DAYS), "flow": ("obs", [1.0, 2, 3], {})}
    source = written(tmp_path / "a.nc", STATIONS | samples)
    table = load(source, out)
    assert table.values("name") == names and table.values("flow") == [1, 2, 3]
    assert table.values("latitude") == [{"AAA": 50, "BBB": 60}[name] for name in names]
    (tmp_path / "sites.csv").write_text("name,lat,lon\nnear,50.1,10\n")
    assert load(source, tmp_path / "site", "--points", tmp_path / "sites.csv").values("name") == ["AAA", "AAA"]


def test_ragged_series_of_profiles(tmp_path, out):
    profiles = {
        "count": ("profile", int32([1, 2]), {"sample_dimension": "obs"}),
        "index": ("profile", int32([1, 0]), {"instance_dimension": "station"}),
        "time": ("profile", [0.0, 1], DAYS),
        "t": ("obs", [1.0, 2, 3], {}),
    }
    table = load(written(tmp_path / "a.nc", STATIONS | profiles), out)
    assert table.sql("SELECT name, latitude, day(time), t FROM w") == [
        ("BBB", 60, 1, 1),
        ("AAA", 50, 2, 2),
        ("AAA", 50, 2, 3),
    ]


def test_counts_that_do_not_fit_their_samples(tmp_path, out):
    samples = {"count": ("station", int32([2, 2]), {"sample_dimension": "obs"}), "flow": ("obs", [1.0, 2, 3], {})}
    assert "adds up to 4 samples" in load(written(tmp_path / "a.nc", STATIONS | samples), out, expect=REJECTED).stderr


def test_compression_by_gathering(tmp_path, out):
    land = {"land": ("land", int32([1, 2]), {"compress": "lat lon"}), "soil": ("land", [2.0, 3], {})}
    assert_placed(load(written(tmp_path / "a.nc", AXES | land), out), "soil", ON_AXES[1:3])


def healpix(side, ordering):
    keys = {"gridDefinitionTemplateNumber": 150, "Nside": side, "longitudeOfFirstGridPointInDegrees": 45}
    keys |= {"gridPointPosition": 4, "orderingConvention": ordering, "numberOfDataPoints": 12 * side**2}
    return {"sample": "GRIB2", "grid": keys}


@pytest.mark.parametrize("grids", [[(1, "nested"), (3, "ring")], [(8, "ring"), (8, "nested"), (32, "nested")]])
def test_healpix(grids, tmp_path, out):
    source = gribs.write(tmp_path / "a.grib2", *gribs.hourly(*(healpix(*grid) for grid in grids)))
    gribs.assert_holds(load(source, out).arrow(), source)


@pytest.mark.parametrize("edition", [1, 2])
def test_a_last_row_that_is_clipped_to_the_pole(edition, tmp_path, out):
    grid = gribs.grid(2, 27, (90, 0), (-7, 7)) | {"latitudeOfLastGridPointInDegrees": -90}
    table = load(gribs.write(tmp_path / "a.grib", {"edition": edition, "grid": grid}), out)
    assert table.values("latitude")[::2] == [*range(90, -90, -7), -90]


def space_view(scanning):
    keys = {"gridDefinitionTemplateNumber": 90, "shapeOfTheEarth": 5, "Nx": 9, "Ny": 7, "numberOfDataPoints": 63}
    keys |= {"latitudeOfSubSatellitePoint": 0, "longitudeOfSubSatellitePoint": 9_500_000, "dx": 9, "dy": 9}
    keys |= {"Xp": 5000, "Yp": 4000, "Xo": 1, "Yo": 1, "orientationOfTheGrid": 0, "Nr": 6_610_700}
    return {"sample": "GRIB2", "grid": keys | {"scanningMode": scanning}}


@pytest.mark.parametrize("scanning", [0, 192])
def test_a_space_view(scanning, tmp_path, out):
    # ecCodes ignores the scanning mode here. The grid is centred, so from the south-east it has the reverse order.
    expected = gribs.points(gribs.message(space_view(0)))[2][:: -1 if scanning else 1]
    found = load(gribs.write(tmp_path / "a.grib2", space_view(scanning)), out).arrow().to_pandas()
    is_on_earth = found["latitude"].notna().to_numpy()
    assert 55 < is_on_earth.sum() < 63
    np.testing.assert_allclose(found["latitude"][is_on_earth], expected["latitude"][is_on_earth], atol=1e-4)
    np.testing.assert_allclose(found["longitude"][is_on_earth] % 360, expected["longitude"][is_on_earth], atol=1e-4)


def test_the_native_grid_of_rap(tmp_path, out):
    rotated = pyproj.Proj("+proj=ob_tran +o_proj=longlat +o_lat_p=36 +o_lon_p=0 +lon_0=254 +R=6371229")
    x, y = np.meshgrid(np.radians([-58.0, 0, 58]), np.radians([-50.0, 50]))
    longitudes, latitudes = rotated(x.ravel(), y.ravel(), inverse=True)
    corners = {"La1": latitudes[0], "Lo1": longitudes[0] % 360, "La2": latitudes[-1], "Lo2": longitudes[-1] % 360}
    keys = {"centre": 7, "gridDefinitionTemplateNumber": 32769, "Ni": 3, "Nj": 2, "scanningMode": 64}
    encoded = bytearray(gribs.message({"sample": "GRIB2", "grid": keys} | gribs.T2M, 1))
    start = encoded.index(gribs.sections(bytes(encoded))[3])
    for octet, degrees in zip([47, 51, 73, 77, 56, 60], [*corners.values(), 54, 254], strict=True):
        encoded[start + octet - 1 : start + octet + 3] = (round(abs(degrees) * 1e6) | int(degrees < 0) << 31).to_bytes(
            4
        )
    table = load(gribs.write(tmp_path / "a.grib2", bytes(encoded)), out)
    assert_placed(table, "t2m", np.c_[latitudes, longitudes, np.arange(1, 7)])


@pytest.mark.parametrize("is_turned", [False, True])
def test_a_mercator_grid_that_names_an_orientation(is_turned, tmp_path, out):
    mercator = pyproj.Proj("+proj=merc +lat_ts=20 +R=6371200")
    x, y = mercator(-68, 17)
    longitude, latitude = mercator(x + 19 * 1250, y + (-1 if is_turned else 1) * 9 * 1250, inverse=True)
    keys = {"gridDefinitionTemplateNumber": 10, "shapeOfTheEarth": 8, "Ni": 20, "Nj": 10, "scanningMode": 64}
    keys |= {"LaDInDegrees": 20, "DiInMetres": 1250, "DjInMetres": 1250, "orientationOfTheGridInDegrees": 295}
    keys |= {"latitudeOfFirstGridPointInDegrees": 17, "longitudeOfFirstGridPointInDegrees": 292}
    keys |= {"latitudeOfLastGridPointInDegrees": latitude, "longitudeOfLastGridPointInDegrees": longitude + 360}
    source = gribs.write(tmp_path / "a.grib2", {"sample": "GRIB2", "grid": keys} | gribs.T2M)
    if is_turned:
        assert "Mercator grid is turned" in load(source, out, expect=REJECTED).stderr
    else:
        np.testing.assert_allclose(
            load(source, out, "--positions", "exact").placed("t2m")[-1, :2], [latitude, longitude + 360]
        )
