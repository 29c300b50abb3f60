"""Only what is selected is fetched, and nothing twice."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from cloud import assert_same_rows
from gribs import T2M, grid, message, weather
from harness import load
from netcdfs import cube, save

# What the headers of one GRIB message may take, and those of any other file.
MESSAGE_HEADERS, FILE_HEADERS = 800, 150_000
DAY = ["--start_date", "2020-01-05", "--end_date", "2020-01-05"]


def hundred_fields(gaps=0.0, **keys):
    """Temperature at 2 m in the middle of 99 levels of wind."""
    keys |= {"grid": grid(300, 200, step=(-0.1, 0.1))}
    winds = ({"paramId": 131, "typeOfLevel": "isobaricInhPa", "level": 10 * level} for level in range(1, 100))
    fields = [*itertools.islice(winds, 50), T2M, *winds]
    return [message(it | keys | {"values": weather(60_000, gaps) * (1 + n / 9)}) for n, it in enumerate(fields)]


def index_of(messages, kind):
    starts = [0, *itertools.accumulate(map(len, messages))][:-1]
    if kind == "a.grib2.idx":
        return "".join(f"{n}:{start}:d=2020010100:X:y:anl:\n" for n, start in enumerate(starts, 1)).encode()
    return "".join(json.dumps({"_offset": start, "param": "x"}) + "\n" for start in starts).encode()


@pytest.mark.parametrize(
    ("index", "how"),
    [("a.grib2.idx", {}), ("a.index", {"repack": "grid_ccsds"}), ("a.grib2.idx", {"gaps": 0.1}), (None, {})],
    ids=["idx", "index", "bitmaps", "none"],
)
def test_one_variable_of_a_hundred_fields(index, how, bucket, tmp_path, out):
    messages = hundred_fields(**how)
    (tmp_path / "a").write_bytes(b"".join(messages))
    bucket.put("a.grib2", tmp_path / "a")
    if index:
        bucket.put(index, index_of(messages, index))
    assert_same_rows(load(bucket.uri("*"), out / "remote", "-v", "t2m"), load(tmp_path, out / "local", "-v", "t2m"))
    print(f"fetched {bucket.proxy.fetched('.grib2')} for a field of {len(messages[50])}")
    assert bucket.proxy.fetched(".grib2") <= len(messages[50]) + 100 * MESSAGE_HEADERS


def test_a_stale_index_changes_no_value(bucket, tmp_path, out):
    messages = hundred_fields(repack="grid_ccsds")
    (tmp_path / "a").write_bytes(b"".join(messages))
    bucket.put("a.grib2.idx", index_of(messages[::-2], "a.grib2.idx") + b"9:99999999999999999:\n\xff")
    uri = bucket.put("a.grib2", tmp_path / "a")
    assert_same_rows(load(uri, out / "remote", "-v", "t2m"), load(tmp_path, out / "local", "-v", "t2m"))


def described(fields, tmp_path):
    """A file of these fields, and its inventory in the words of wgrib2."""
    messages = [message(keys) for keys, _ in fields]
    (tmp_path / "a").write_bytes(b"".join(messages))
    starts = itertools.accumulate(map(len, messages), initial=0)
    return "".join(f"1:{start}:d=2020010100:{words}:anl:\n" for start, (_, words) in zip(starts, fields, strict=False))


def forecast_fields():
    """Temperature at 2 m from two models, whose names depend on each other, among 200 other fields."""
    keys = {"grid": grid(100, 100, step=(-0.1, 0.1)), "values": weather(10_000)}
    level = {"typeOfLevel": "isobaricInhPa"}
    fields = [(keys | level | {"paramId": 130, "level": n}, f"TMP:{n} mb") for n in range(1, 101)]
    fields += [(keys | level | {"paramId": 131, "level": n}, f"UGRD:{n} mb") for n in range(1, 101)]
    fields.insert(20, (keys | T2M, "TMP:2 m above ground"))
    fields.insert(150, (keys | T2M | {"generatingProcessIdentifier": 7}, "TMP:2 m above ground"))
    return fields


@pytest.mark.parametrize("variable", ["t2m", "2t"])
def test_an_index_gives_a_variable_in_a_handful_of_requests(variable, bucket, tmp_path, out):
    bucket.put("a.grib2.idx", described(forecast_fields(), tmp_path).encode())
    uri = bucket.put("a.grib2", tmp_path / "a")
    assert_same_rows(load(uri, out / "remote", "-v", variable), load(tmp_path, out / "local", "-v", variable))
    assert sum(request.path.endswith(".grib2") for request in bucket.proxy.log) <= 10


@pytest.mark.parametrize("change", ["grown", "reordered"])
def test_an_index_of_another_version_loses_no_field(change, bucket, tmp_path, out):
    fields = forecast_fields()
    if change == "grown":
        inventory = described(fields[:100], tmp_path)
    else:
        inventory = described(fields[:20] + fields[21:150] + [fields[20]] + fields[150:], tmp_path)
    described(fields, tmp_path)
    bucket.put("a.grib2.idx", inventory.encode())
    uri = bucket.put("a.grib2", tmp_path / "a")
    assert_same_rows(load(uri, out / "remote", "-v", "t2m"), load(tmp_path, out / "local", "-v", "t2m"))


def daily(days, rows=60, columns=90):
    dataset = cube(np.arange(rows), np.arange(columns), pd.date_range("2020-01-01", periods=days))
    dataset["v"] += np.random.default_rng(1).normal(size=dataset["v"].shape)
    return dataset.assign(other=dataset["v"] + 1)


@pytest.mark.parametrize("version", [2, 3])
def test_one_day_of_a_year(version, bucket, tmp_path, out):
    chunks = {"chunks": (1, 60, 90)}
    daily(366).to_zarr(tmp_path / "a", zarr_format=version, encoding={"v": chunks, "other": chunks})
    uri = bucket.put_folder("a.zarr", tmp_path / "a")
    assert_same_rows(load(uri, out / "remote", *DAY), load(tmp_path, out / "local", *DAY))
    needed = sum(path.stat().st_size for path in tmp_path.glob("a/*/4.0.0" if version == 2 else "a/*/c/4/0/0"))
    everything = sum(len(request.reply.body) for request in bucket.proxy.log)
    print(f"fetched {everything} for chunks of {needed}")
    assert bucket.proxy.fetched("4.0.0" if version == 2 else "4/0/0") == needed and everything <= needed + 20_000


def test_one_day_of_a_shard(bucket, tmp_path, out):
    daily(40).to_zarr(tmp_path / "a", encoding={"v": {"chunks": (1, 60, 90), "shards": (20, 60, 90)}})
    uri = bucket.put_folder("a.zarr", tmp_path / "a")
    assert_same_rows(load(uri, out / "remote", *DAY, "-v", "v"), load(tmp_path, out / "local", *DAY, "-v", "v"))
    assert bucket.proxy.fetched("v/c/0/0/0") <= 1.2 * (tmp_path / "a/v/c/0/0/0").stat().st_size / 20


@pytest.mark.parametrize(
    "how",
    [{"format": "NETCDF3_64BIT", "unlimited_dims": ["time"]}, {}, {"encoding": {"v": {"chunksizes": (1, 30, 45)}}}],
    ids=["classic", "contiguous", "chunked"],
)
def test_one_day_of_a_netcdf_file(how, bucket, tmp_path, out):
    uri = bucket.put("a.nc", save(daily(20, 90, 360), tmp_path / "a", **how))
    assert_same_rows(load(uri, out / "remote", *DAY, "-v", "v"), load(tmp_path, out / "local", *DAY, "-v", "v"))
    assert bucket.proxy.fetched() <= 8 * 90 * 360 + FILE_HEADERS


def test_one_tile_of_an_image(bucket, tmp_path, out):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.01, 0, 0, 0, -0.01, 50), "tiled": True}
    with rasterio.open(tmp_path / "a", "w", "GTiff", 1024, 1024, 1, dtype="float32", **place) as image:
        image.write(weather(1 << 20).reshape(1, 1024, 1024))
    area = ["--area", 47, 3, 46, 4]
    uri = bucket.put("a", tmp_path / "a")
    assert_same_rows(load(uri, out / "remote", *area), load(tmp_path, out / "local", *area))
    assert bucket.proxy.fetched() <= 4 * 256 * 256 + FILE_HEADERS


def test_no_byte_is_fetched_twice_and_a_rerun_fetches_none(bucket, tmp_path, out):
    (tmp_path / "a.grib").write_bytes(b"".join(hundred_fields()))
    xr.Dataset.to_netcdf(daily(30, 90, 360), tmp_path / "b.nc", encoding={"v": {"zlib": True, "complevel": 1}})
    for index in range(600):
        (tmp_path / f"{index}.grib").write_bytes(message(T2M, index))
    (tmp_path / "bad.grib").write_bytes(message(T2M)[:-30] + bytes(26) + b"7777")
    uri = bucket.put_folder("in", tmp_path)
    load(uri, out, expect=3)
    assert bucket.proxy.fetched() == sum(path.stat().st_size for path in tmp_path.iterdir())
    bucket.proxy.log.clear()
    load(uri, out, expect=3)
    assert bucket.proxy.fetched() == (tmp_path / "bad.grib").stat().st_size
