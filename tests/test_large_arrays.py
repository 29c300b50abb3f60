"""Chunks and coordinates that are too large for one slice give the right rows, in little memory."""

import os

import netCDF4
import numcodecs
import numpy as np
import pytest
import rasterio
import xarray as xr
from harness import REJECTED, command, load, peak_megabytes
from netcdfs import save

SHAPE, CHUNK = (23, 500, 1201), (11, 500, 1100)
ZLIB = {"zlib": True, "complevel": 1}
STORES = {
    "zarr": lambda dataset, path: dataset.to_zarr(path, encoding={"v": {"chunks": CHUNK}}),
    "blosc": lambda dataset, path: dataset.to_zarr(
        path, zarr_format=2, encoding={"v": {"chunks": CHUNK, "compressors": numcodecs.Blosc()}}
    ),
    "netcdf": lambda dataset, path: save(dataset, path, encoding={"v": ZLIB | {"chunksizes": CHUNK}}),
}
TOTALS = "SELECT count(*), count(*) FILTER (v = level * 600500 + latitude * 8 * 1201 + longitude * 8) FROM w"


def numbered():
    """Each value is its own place."""
    axes = {"level": np.arange(SHAPE[0]), "latitude": np.arange(SHAPE[1]) / 8, "longitude": np.arange(SHAPE[2]) / 8}
    return xr.Dataset({"v": (tuple(axes), np.arange(np.prod(SHAPE), dtype="f4").reshape(SHAPE))}, axes)


@pytest.mark.parametrize("store", STORES)
def test_chunks_that_several_slices_share(store, tmp_path, out):
    STORES[store](numbered(), tmp_path / "in")
    assert load(tmp_path / "in", out / "all").one(TOTALS) == (23 * 500 * 1201,) * 2
    assert load(tmp_path / "in", out / "area", "--area", 62, 1, 1, 140).one(TOTALS) == (23 * 489 * 1113,) * 2


@pytest.mark.parametrize("how", ["to_netcdf", "to_zarr"])
def test_variables_whose_chunks_lie_across_each_other(how, tmp_path, out):
    dataset, key = numbered(), "chunks" if how == "to_zarr" else "chunksizes"
    shapes = {"v": (23, 70, 90), "negative": (1, 500, 700), "twice": (10, 300, 1201)}
    dataset = dataset.assign(negative=-dataset["v"], twice=2 * dataset["v"])
    getattr(dataset, how)(tmp_path / "in", encoding={name: {key: shape} for name, shape in shapes.items()})
    assert load(tmp_path / "in", out).one(f"{TOTALS} WHERE negative = -v AND twice = 2 * v") == (23 * 500 * 1201,) * 2


def test_shared_chunks_need_no_temporary_folder_and_a_damaged_one_is_named(tmp_path, out):
    STORES["zarr"](numbered(), tmp_path / "in")
    table = load(tmp_path / "in", out / "sound", env=os.environ | {"TMPDIR": str(tmp_path / "absent")})
    assert table.one(TOTALS) == (23 * 500 * 1201,) * 2
    os.truncate(tmp_path / "in/v/c/1/0/0", 1000)
    assert "variable v: a chunk is damaged" in load(tmp_path / "in", out / "damaged", expect=REJECTED).stderr


@pytest.mark.parametrize("is_masked", [False, True])
def test_an_image_in_one_strip(is_masked, tmp_path, out):
    pixels, corner = np.arange(6_000_000, dtype="i4").reshape(2000, 3000), rasterio.Affine(0.01, 0, 0, 0, -0.01, 20)
    layout = {"blockysize": 2000, "compress": "deflate", "zlevel": 1, "predictor": 2}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 3000, 2000, 1, "EPSG:4326", corner, "int32", **layout) as it:
        it.write(pixels, 1)
        if is_masked:
            it.write_mask(pixels % 3 > 0)
    placed = "band_1 = floor((20 - latitude) * 100) * 3000 + floor(longitude * 100)"
    expected = 4_000_000 if is_masked else 6_000_000
    assert load(tmp_path / "a.tif", out).one(f"SELECT count(band_1), count_if({placed}) FROM w") == (expected,) * 2


@pytest.mark.parametrize(
    ("kind", "bands", "layout"),
    [
        ("uint8", 3, {}),
        ("int16", 70, {"tiled": True, "blockxsize": 48, "blockysize": 32, "compress": "lzw", "predictor": 2}),
        ("float32", 40, {"tiled": True, "compress": "zstd", "endianness": "big"}),
        ("float64", 20, {"blockysize": 7}),
    ],
)
def test_bands_that_share_their_tiles(kind, bands, layout, tmp_path, out):
    samples = np.random.default_rng(1).integers(0, 256, (bands, 500, 530)).astype(kind)
    path, corner = tmp_path / "a.tif", rasterio.Affine(0.01, 0, 0, 0, -0.01, 5)
    with rasterio.open(path, "w", "GTiff", 530, 500, bands, "EPSG:4326", corner, kind, **layout) as file:
        file.write(samples)
    whole = load(path, out / "all").arrow()
    for band in range(bands):
        np.testing.assert_array_equal(whole[f"band_{band + 1}"], samples[band].ravel())
    part = load(path, out / "some", "--variables", "band_3", "band_1", "--area", 4.5, 0.6, 1, 5).arrow()
    for band in (0, 2):
        np.testing.assert_array_equal(part[f"band_{band + 1}"], samples[band, 50:400, 60:500].ravel())


def wrf(path, times, last_shift=0):
    """WRF repeats its positions for every time."""
    rows, columns = np.mgrid[:300, :400]
    layers = {"XLAT": 40 + rows / 64, "XLONG": columns / 64 + rows / 1024, "v": rows * 400 + columns}
    with netCDF4.Dataset(path, "w") as file:
        for name, length in {"Time": times, "south_north": 300, "west_east": 400}.items():
            file.createDimension(name, length)
        for name, layer in layers.items():
            variable = file.createVariable(name, "f8", tuple(file.dimensions), chunksizes=(7, 100, 400), **ZLIB)
            variable[:] = np.broadcast_to(layer, variable.shape)
        file["XLAT"].units, file["XLONG"].units, file["v"].coordinates = "degree_north", "degree_east", "XLONG XLAT"
        file["XLONG"][-1, -1, -1] += last_shift
    return path


def test_positions_that_repeat_for_every_time_are_held_once(tmp_path, out):
    """Those of all its times would take 192 MB."""
    (sites := tmp_path / "sites.csv").write_text("A,41,2.0625")
    assert peak_megabytes(command(wrf(tmp_path / "a.nc", 100), out, "--points", sites)) < 190
    found = load(tmp_path / "a.nc", out, "--points", sites).sql("SELECT v, count(*) FROM w GROUP BY v")
    assert found == [(64 * 400 + 128, 100)]


def test_one_position_that_differs_makes_a_grid_that_moves(tmp_path, out):
    (sites := tmp_path / "sites.csv").write_text("A,41,2")
    assert "its grid moves" in load(wrf(tmp_path / "a.nc", 10, 1), out, "--points", sites, expect=REJECTED).stderr
