"""A GeoTIFF gives the values that rasterio reads, at the centres of its pixels."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from harness import REJECTED, command, load, peak_megabytes
from pyproj import Transformer
from rasterio.transform import Affine
from test_places import rings

DEGREES = Affine(0.25, 0, -3, 0, -0.5, 55)
UTM, TO_DEGREES = Affine(30, 0, 6e5, 0, -30, 57e5), Transformer.from_crs(32630, 4326, always_xy=True)
VALUES = np.arange(2 * 37 * 41).reshape(2, 37, 41) % 120


def save(path, crs="EPSG:4326", transform=DEGREES, dtype="float32", tags=None, finish=lambda file: None, **profile):
    with rasterio.open(path, "w", "GTiff", 41, 37, 2, crs, transform, dtype, **profile) as file:
        file.write(VALUES.astype(dtype))
        file.update_tags(**tags or {})
        finish(file)
    return path


def assert_matches(table, path, degrees=1e-7):
    found = table.arrow().to_pandas()
    with rasterio.open(path) as file:
        for band in file.indexes:
            expected = file.read(band, masked=True).astype(float).filled(np.nan).ravel()
            np.testing.assert_allclose(found[f"band_{band}"], expected * file.scales[band - 1] + file.offsets[band - 1])
        x, y = file.xy(*np.indices(file.shape).reshape(2, -1))
        lon, lat = Transformer.from_crs(file.crs.to_wkt(), "EPSG:4326", always_xy=True).transform(x, y)
    np.testing.assert_allclose(found["latitude"], lat, rtol=0, atol=degrees)
    np.testing.assert_allclose((found["longitude"] - lon + 180) % 360, 180, rtol=0, atol=degrees)


@pytest.mark.parametrize(
    "profile",
    [
        {"dtype": "uint8", "nodata": 7},
        {"dtype": "int16", "compress": "lzw", "predictor": 2, "interleave": "band"},
        {"dtype": "float32", "compress": "deflate", "predictor": 3, "tiled": True, "blockxsize": 16, "blockysize": 16},
        {"dtype": "float64", "compress": "zstd", "bigtiff": "yes", "endianness": "big"},
        {"dtype": "uint32", "compress": "packbits", "tags": {"AREA_OR_POINT": "Point"}},
        {
            "dtype": "int16",
            "finish": lambda file: (setattr(file, "scales", (0.5, 2)), setattr(file, "offsets", (1, 0))),
        },
        {"dtype": "uint8", "finish": lambda file: file.write_mask(VALUES[0] > 9)},
        {"finish": lambda file: file.build_overviews([2])},
    ],
)
def test_types_layouts_and_compression(profile, tmp_path, out):
    path = save(tmp_path / "a.tif", **profile)
    assert_matches(load(path, out, "--positions", "exact"), path)


@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [
        ("EPSG:32630", 500_000, 5_700_000),
        ("EPSG:32756", 300_000, 6_200_000),
        ("EPSG:3857", -300_000, 7_000_000),
        ("EPSG:3035", 4_000_000, 3_000_000),
        ("EPSG:3413", -20_000, 20_000),
        ("EPSG:3031", 100_000, 900_000),
        ("EPSG:5070", -500_000, 2_000_000),
        ("EPSG:6933", 900_000, 2_000_000),
        ("EPSG:2154", 600_000, 6_800_000),
        ("EPSG:27700", 400_000, 300_000),
        ("EPSG:2056", 2_600_000, 1_200_000),
        ("EPSG:28992", 150_000, 450_000),
        ("EPSG:2263", 1_000_000, 200_000),
        ("ESRI:54009", 1_000_000, 2_000_000),
        ("+proj=sinu +R=6371007.181", 1_000_000, 5_000_000),
        ("+proj=lcc +lat_1=25 +lat_2=45 +lat_0=30 +lon_0=-95 +datum=WGS84", 100_000, 200_000),
    ],
)
def test_coordinate_systems(crs, x, y, tmp_path, out):
    """Shifts between datums are known to a few metres."""
    path = save(tmp_path / "a.tif", crs, Affine(1000, 0, x, 0, -1000, y))
    assert_matches(load(path, out, "--positions", "exact"), path, degrees=5e-5)


def test_a_turned_image(tmp_path, out):
    path = save(tmp_path / "a.tif", "EPSG:32630", Affine(800, 600, 500_000, 600, -800, 5_700_000))
    assert_matches(load(path, out, "--positions", "exact"), path)


def test_turned_images_that_differ_only_in_their_shape(tmp_path, out):
    turned = Affine(800, 600, 500_000, 600, -800, 5_700_000)
    for rows, columns in [(4, 6), (6, 4)]:
        with rasterio.open(
            tmp_path / f"{rows}.tif", "w", "GTiff", columns, rows, 1, "EPSG:32630", turned, "int32"
        ) as file:
            file.write(np.arange(24).reshape(1, rows, columns))
    table = load(tmp_path, out, "--positions", "exact")
    for rows, columns in [(4, 6), (6, 4)]:
        found = table.sql(f"SELECT longitude, latitude FROM w WHERE data_uri LIKE '%{rows}.tif' ORDER BY band_1")
        down, right = np.divmod(np.arange(24), columns)
        expected = TO_DEGREES.transform(*(turned @ (right + 0.5, down + 0.5)))
        np.testing.assert_allclose(np.transpose(found), expected, rtol=0, atol=1e-7)


def numbered(path, rows, columns, **profile):
    """An image in UTM whose pixels hold their own numbers, unless it is sparse."""
    with rasterio.open(path, "w", "GTiff", columns, rows, 1, "EPSG:32630", UTM, "int32", **profile) as file:
        if not profile:
            file.write(np.arange(rows * columns, dtype="i4").reshape(1, rows, columns))
    return path


def test_sites_and_cells_of_a_large_projected_image(tmp_path, out):
    """It is searched in bands of 2^20 pixels, and its cells are made 2^17 at a time."""
    path = numbered(tmp_path / "a.tif", 1100, 1000)
    pixels = np.array([0, 999, 2**17 - 1, 2**17, 2**20 - 1000, 2**20 - 1, 2**20, 2**20 + 999, 1_099_999])

    def positions(right, down):
        return TO_DEGREES.transform(*(UTM @ (pixels % 1000 + right, pixels // 1000 + down)))

    sites = "".join(f"{it},{lat},{lon}\n" for it, lon, lat in zip(pixels, *positions(0.9, 0.1), strict=True))
    (tmp_path / "sites.csv").write_text(sites)
    near = load(path, out / "sites", "--points", tmp_path / "sites.csv", "--geometry", "polygon")
    assert near.sql("SELECT site_name::int, band_1 FROM w ORDER BY 1") == [(it, it) for it in pixels]
    query = f"SELECT ST_AsWKB(geo_polygon) FROM w WHERE band_1 IN {pixels.tolist()} ORDER BY band_1"
    cells = load(path, out / "all", "--geometry", "polygon").sql(query)
    corners = np.array([positions(right, down) for right in (0, 1) for down in (0, 1)]).transpose(2, 0, 1)
    for (wkb,), expected in zip(cells, corners, strict=True):
        np.testing.assert_allclose(np.sort(next(rings(wkb))[:4], 0), np.sort(expected, 0), rtol=0, atol=1e-7)
    assert near.sql(query) == cells


def test_the_positions_of_a_projected_image_are_never_all_in_memory(tmp_path, out):
    """Those of its 12 million pixels would take 192 MB."""
    path, sites = numbered(tmp_path / "a.tif", 3000, 4000, tiled=True), tmp_path / "sites.csv"
    sites.write_text("A,51,-1")
    assert peak_megabytes(command(path, out, "--points", sites)) < 190


def test_an_area_of_a_large_projected_image(tmp_path, out):
    numbered(tmp_path / "a.tif", 1500, 1500)
    totals = "SELECT count(*), sum(band_1) FROM w"
    inside = " WHERE latitude BETWEEN 51.1 AND 51.3 AND longitude BETWEEN -1.4 AND -1.3"
    expected = load(tmp_path / "a.tif", out / "all").one(totals + inside)
    assert (
        expected[0] and load(tmp_path / "a.tif", out / "area", "--area", 51.3, -1.4, 51.1, -1.3).one(totals) == expected
    )


def test_names_and_times_come_from_tags(tmp_path, out):
    tags = {"start": "1577836800000", "end": "2020-01-01T06:00:00Z"}
    path = save(tmp_path / "a.tif", tags=tags, finish=lambda file: file.set_band_description(1, "rain rate"))
    table = load(path, out, "--tif_metadata_for_start_time", "start", "--tif_metadata_for_end_time", "end")
    times = (pd.Timestamp("2020-01-01", tz="UTC"), pd.Timestamp("2020-01-01T06", tz="UTC"))
    assert table.one("SELECT time, valid_time, sum(rain_rate) FROM w GROUP BY ALL") == (*times, VALUES[0].sum())
    assert "begin" in load(path, out / "b", "--tif_metadata_for_start_time", "begin", expect=REJECTED).stderr


def test_an_image_that_is_nowhere_has_no_positions(tmp_path, out):
    table = load(save(tmp_path / "a.tif", None, None), out)
    assert "not georeferenced" in table.stderr and "latitude" not in table.columns()
