"""Every point of every kind of grid is where ecCodes, or for a projection PROJ, puts it."""

import itertools

import eccodes
import netCDF4
import numpy as np
import pytest
from gribs import T2M, U10, assert_holds, grid, message, opened, write
from harness import REJECTED, load
from pyproj import Proj

EDITIONS = pytest.mark.parametrize("edition", [1, 2])
GAUSSIAN = list(eccodes.codes_get_gaussian_latitudes(8))
OCTAHEDRAL = [*range(20, 52, 4), *range(48, 16, -4)]


def gaussian(kind, edition, rows, west, east, **keys):
    corners = {
        "N": 8,
        "Nj": len(GAUSSIAN[rows]),
        "latitudeOfFirstGridPointInDegrees": GAUSSIAN[rows][0],
        "latitudeOfLastGridPointInDegrees": GAUSSIAN[rows][-1],
        "longitudeOfFirstGridPointInDegrees": west,
        "longitudeOfLastGridPointInDegrees": east,
    }
    return T2M | {"sample": f"{kind}_sfc_grib{edition}", "grid": corners | keys}


def octahedral(edition, rows, west, east):
    count = sum(sum(west <= 360 * i / n <= east + 1e-6 for i in range(-n, n)) for n in OCTAHEDRAL[rows])
    return gaussian("reduced_gg", edition, rows, west, east, pl=OCTAHEDRAL[rows]) | {"values": np.arange(count)}


@EDITIONS
def test_gaussian_grids_whole_and_in_part(edition, tmp_path, out):
    fields = [
        gaussian("regular_gg", edition, slice(None), 0, 348.75, Ni=32, iDirectionIncrementInDegrees=11.25),
        gaussian("regular_gg", edition, slice(2, 7), 22.5, 90, Ni=7, iDirectionIncrementInDegrees=11.25),
        octahedral(edition, slice(None), 0, 352.5),
        octahedral(edition, slice(3, 10), 10, 100),
        octahedral(edition, slice(3, 10), -40, 35),
    ]
    for index, keys in enumerate(fields):
        path = write(tmp_path / "in", keys)
        assert_holds(load(path, out / str(index)).arrow(), path)


@EDITIONS
def test_a_reduced_grid_of_latitudes_and_longitudes(edition, tmp_path, out):
    path = write(tmp_path / "in", T2M | {"sample": f"reduced_ll_sfc_grib{edition}", "grid": {}})
    assert_holds(load(path, out).arrow(), path)


@EDITIONS
@pytest.mark.parametrize("pole", [(-40, 10), (-22, 320), (-90, 0)])
def test_a_rotated_grid(edition, pole, tmp_path, out):
    rotation = {"latitudeOfSouthernPoleInDegrees": pole[0], "longitudeOfSouthernPoleInDegrees": pole[1]}
    path = write(
        tmp_path / "in", T2M | {"sample": f"rotated_ll_sfc_grib{edition}", "grid": grid(9, 7, (5, 2)) | rotation}
    )
    assert_holds(load(path, out, "--positions", "exact").arrow(), path, degrees=1e-5)


FIRST = {"latitudeOfFirstGridPointInDegrees": 40, "longitudeOfFirstGridPointInDegrees": 250}
STEPS = {"Nx": 7, "Ny": 5, "DxInMetres": 30000, "DyInMetres": 20000}
CONE = {"LoVInDegrees": 265, "Latin1InDegrees": 33, "Latin2InDegrees": 45}
PROJECTIONS = {
    "lambert": (STEPS | CONE, "+proj=lcc +lon_0=265 +lat_1=33 +lat_2=45"),
    "polar_stereographic": (
        STEPS | {"orientationOfTheGridInDegrees": 255, "projectionCentreFlag": 0},
        "+proj=stere +lat_0=90 +lat_ts=60 +lon_0=255",
    ),
    "mercator": (
        {"Ni": 7, "Nj": 5, "DiInMetres": 30000, "DjInMetres": 20000, "LaDInDegrees": 20},
        "+proj=merc +lat_ts=20 +lon_0=250",
    ),
    "lambert_azimuthal_equal_area": (
        {"Nx": 7, "Ny": 5, "xDirectionGridLengthInMillimetres": 30_000_000}
        | {"yDirectionGridLengthInMillimetres": 20_000_000, "standardParallelInDegrees": 52}
        | {"centralLongitudeInDegrees": 260},
        "+proj=laea +lat_0=52 +lon_0=260",
    ),
}
GIVEN_RADIUS = {"scaleFactorOfRadiusOfSphericalEarth": 0, "scaledValueOfRadiusOfSphericalEarth": 6371200}
GIVEN_AXES = {"scaleFactorOfEarthMajorAxis": 0, "scaledValueOfEarthMajorAxis": 6377563}
GIVEN_AXES |= {"scaleFactorOfEarthMinorAxis": 1, "scaledValueOfEarthMinorAxis": 63562569}
EARTHS = {
    1: [({}, "+R=6367470"), ({"earthIsOblate": 1}, "+a=6378160 +b=6356775")],
    2: [
        ({"shapeOfTheEarth": 0}, "+R=6367470"),
        ({"shapeOfTheEarth": 1} | GIVEN_RADIUS, "+R=6371200"),
        ({"shapeOfTheEarth": 2}, "+a=6378160 +b=6356775"),
        ({"shapeOfTheEarth": 4}, "+ellps=GRS80"),
        ({"shapeOfTheEarth": 5}, "+ellps=WGS84"),
        ({"shapeOfTheEarth": 6}, "+R=6371229"),
        ({"shapeOfTheEarth": 7} | GIVEN_AXES, "+a=6377563 +b=6356256.9"),
        ({"shapeOfTheEarth": 8}, "+R=6371200"),
    ],
}


def projected(edition, kind, **keys):
    keys = {"gridType": kind} | FIRST | PROJECTIONS[kind][0] | keys
    if edition == 2 and kind == "polar_stereographic":
        keys["LaDInDegrees"] = 60
    return T2M | {"edition": edition, "grid": keys, "values": np.arange(35)}


@pytest.mark.parametrize(
    ("edition", "kind"), [*((1, it) for it in list(PROJECTIONS)[:3]), *((2, it) for it in PROJECTIONS)]
)
def test_projections_in_every_scanning_mode_on_every_earth(edition, kind, tmp_path, out):
    """ecCodes ignores the scanning mode of some projections, so the positions follow from PROJ and flag table 3.4."""
    modes = itertools.product((0, 1), repeat=3)
    for index, (mode, (earth, axes)) in enumerate(zip(modes, itertools.cycle(EARTHS[edition]))):
        westward, northward, by_column = mode
        path = write(
            tmp_path / "in",
            projected(edition, kind, scanningMode=128 * westward + 64 * northward + 32 * by_column, **earth),
        )
        found = load(path, out / str(index), "--positions", "exact").arrow().to_pandas().sort_values("t2m")
        column, row = divmod(np.arange(35), 5) if by_column else divmod(np.arange(35), 7)[::-1]
        proj = Proj(f"{PROJECTIONS[kind][1]} {axes}")
        x, y = proj(250, 40)
        lon, lat = proj(x + 30000 * column * (-1) ** westward, y - 20000 * row * (-1) ** northward, inverse=True)
        np.testing.assert_allclose(found["latitude"], lat, rtol=0, atol=1e-6)
        np.testing.assert_allclose(found["longitude"] % 360, lon % 360, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("lambert", {"LaDInDegrees": 33}),
        ("lambert", {"Latin1InDegrees": -30, "Latin2InDegrees": -30, "LaDInDegrees": -30, "projectionCentreFlag": 128}),
        ("polar_stereographic", {}),
        ("lambert_azimuthal_equal_area", {}),
    ],
)
def test_projections_as_centres_use_them(kind, keys, tmp_path, out):
    path = write(tmp_path / "in", projected(2, kind, scanningMode=64, shapeOfTheEarth=6, **keys))
    assert_holds(load(path, out, "--positions", "exact").arrow(), path)


def icon(tmp_path, uuid):
    keys = {"gridDefinitionTemplateNumber": 101, "numberOfDataPoints": 4, "uuidOfHGrid": "ab" * 16}
    with netCDF4.Dataset(tmp_path / "grid.nc", "w") as file:
        file.uuidOfHGrid = uuid
        file.createDimension("cell", 4)
        file.createVariable("clat", "f8", ("cell",))[:] = np.radians([10, 20, -30, 40])
        file.createVariable("clon", "f8", ("cell",))[:] = np.radians([1, -2, 3, 4])
    return write(tmp_path / "in", T2M | {"grid": keys, "values": [5, 6, 7, 8]}), tmp_path / "grid.nc"


def test_an_unstructured_grid_has_cells_and_with_its_grid_file_positions(tmp_path, out):
    path, grid_file = icon(tmp_path, "abababab-abab-abab-abab-abababababab")
    assert load(path, out / "bare").sql("SELECT cell, t2m FROM w") == [(0, 5), (1, 6), (2, 7), (3, 8)]
    table = load(path, out / "placed", "--grid_file", grid_file, "--area", 50, -10, 15, 10)
    assert table.sql("SELECT cell, round(latitude, 9), round(longitude, 9), t2m FROM w") == [
        (1, 20, -2, 6),
        (3, 40, 4, 8),
    ]


def test_the_grid_file_of_another_grid_is_refused(tmp_path, out):
    path, grid_file = icon(tmp_path, "cd" * 16)
    assert "it is for the grid cdcd" in load(path, out, "--grid_file", grid_file, expect=REJECTED).stderr


def test_a_spectral_field_is_refused_with_the_way_to_leave_it_out(tmp_path, out):
    handle = eccodes.codes_grib_new_from_samples("sh_ml_grib2")
    path = write(tmp_path / "in", eccodes.codes_get_message(handle), U10)
    with opened(eccodes.codes_get_message(handle)) as get:
        name = get("cfVarName")
    refusal = load(path, out, expect=REJECTED).stderr
    assert f"field {name} " in refusal and "spectral" in refusal and f'"drop_variables":["{name}"]' in refusal
    table = load(path, out, "--xarray_open_dataset_kwargs", f'{{"drop_variables":["{name}"]}}')
    assert table.one("SELECT count(u10) FROM w") == 6
    assert "Took 1 of the files' 2 fields" in table.stderr


def test_the_wide_layout_has_a_column_for_each_level(tmp_path, out):
    aloft = [{"typeOfLevel": "isobaricInhPa", "level": level, "paramId": 130} for level in (500, 850)]
    table = load(write(tmp_path / "in", T2M, *aloft), out, "--grib_layout", "wide")
    names = "heightAboveGround_2_00_instant_t2m, isobaricInhPa_500_instant_t, isobaricInhPa_850_instant_t"
    assert table.one(f"SELECT count(*), min(COLUMNS([{', '.join(map(repr, names.split(', ')))}])) FROM w") == (
        6,
        100,
        200,
        300,
    )
    assert "isobaricInhPa" not in table.columns()


@pytest.mark.parametrize("ending", [b"G", bytes(range(128, 256)) + b"7777"])
def test_leftovers_after_the_last_message_are_reported(ending, tmp_path, out):
    table = load(write(tmp_path / "in", message(T2M), ending), out)
    assert table.one("SELECT count(t2m) FROM w") == 6
    assert "after its last GRIB message" in table.stderr
