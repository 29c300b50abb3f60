"""A folder has the current rows and one schema for every engine, in the layout that it was asked for."""

import json
import shutil

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clusters import Job, merge, shard
from deltalake import DeltaTable, QueryBuilder
from folders import (
    BY_PLACE,
    READERS,
    all_versions,
    ask,
    assert_series,
    compact,
    contents,
    daily,
    delete,
    every_type,
    has_byte_stream_split,
    noon,
    parts,
    save_daily,
    series,
    share_read_for,
    smooth_floats,
    write_sites,
)
from gribs import T2M, hourly, points, read, write
from harness import FAILED, WRONG_USAGE, load
from netcdfs import MISPLACED, cube, save, stored
from streams import Stream


@pytest.fixture(params=["disk", "bucket", "cluster"])
def load_inputs(request, tmp_path, out):
    """A function that loads `tmp_path` with some flags, and gives a local folder with the output."""

    def to_disk(*options):
        return load(tmp_path, out, *options).out

    def to_bucket(*options):
        load(tmp_path, bucket.uri("out", "s3"), *options)
        assert all("/history/" in key for key in bucket.leftovers("out"))
        return bucket.download("out").out

    def in_shards(*options):
        plan = Job("grids", tmp_path).plan(out, 2, *options)
        for index in (1, 0):
            shard(plan, index)
        merge(plan, expect=0)
        return out

    bucket = request.getfixturevalue("bucket") if request.param == "bucket" else None
    return {"disk": to_disk, "bucket": to_bucket, "cluster": in_shards}[request.param]


def test_an_added_column_a_wider_type_and_a_correction(load_inputs, tmp_path):
    save_daily(tmp_path / "a.nc", {1: 10, 2: 20}, "i2")
    save_daily(tmp_path / "b.nc", {3: 30}, "i2")
    load_inputs()

    save(daily({4: 40}, "i2").assign(rain=lambda it: it.v / 16), tmp_path / "c.nc")
    assert_series(load_inputs(), {1: None, 2: None, 3: None, 4: 2.5}, "rain")

    save_daily(tmp_path / "d.nc", {5: 0.1}, "f8")
    assert_series(load_inputs(), {1: 10, 2: 20, 3: 30, 4: 40, 5: 0.1})

    save_daily(tmp_path / "a.nc", {2: 21}, "i2")
    folder = load_inputs()
    assert_series(folder, {1: 10, 2: 21, 3: 30, 4: 40, 5: 0.1})
    assert all_versions(folder) == [(1, 10), (2, 20), (2, 21), (3, 30), (4, 40), (5, 0.1)]
    assert len({pq.read_schema(part).remove_metadata() for part in parts(folder)}) == 1


def test_a_stream_corrects_adds_columns_and_joins_its_small_parts(tmp_path, out):
    expected = {}
    with Stream(tmp_path / "*.nc", out, "--watch", "--settle_time", 0, minutes=0.05 / 60) as running:

        def deliver(dataset, name):
            loaded = running.total("files")
            save(dataset, tmp_path / "download").rename(tmp_path / name)
            running.wait_for(files=loaded + 1)

        for day in range(1, 21):
            expected[day] = day
            deliver(daily({day: day}), f"{day}.nc")
        deliver(daily({3: 0.5}).assign(rain=lambda it: it.v), "3.nc")
    assert_series(out, expected | {3: 0.5})
    assert_series(out, dict.fromkeys(expected) | {3: 0.5}, "rain")
    assert len(parts(out)) < 10 and (3, 3) in all_versions(out)


def test_parquet_files_that_the_log_does_not_know_are_refused(tmp_path, out):
    load(save_daily(tmp_path / "a.nc", {1: 10}), out)
    pd.read_parquet(out).to_parquet(out / "joined-elsewhere.parquet")
    save_daily(tmp_path / "b.nc", {2: 20})
    before = contents(out)
    refusals = [
        load(tmp_path, out, expect=FAILED),
        compact(out, expect=FAILED),
        delete(out, "--before", "2030-01-01", expect=FAILED),
    ]
    assert all("joined-elsewhere.parquet" in refusal.stderr for refusal in refusals)
    assert contents(out) == before

    (out / "joined-elsewhere.parquet").unlink()
    assert_series(load(tmp_path, out).out, {1: 10, 2: 20})


def test_a_part_that_someone_deleted_is_loaded_again_in_every_engine(tmp_path, out):
    source = save_daily(tmp_path / "a.nc", {1: 10, 2: 20, 3: 30})
    load(source, out, "--partition_by", "day").parts[1].unlink()
    assert_series(load(source, out).out, {1: 10, 2: 20, 3: 30})


# Delta Lake


def delta_query(out, query):
    """Delta's own engine prunes files by their statistics. The table is called `w`."""
    return pa.table(QueryBuilder().register("w", DeltaTable(out)).execute(query).read_all())


def test_every_type_of_column_comes_through_delta(tmp_path, out):
    dataset = every_type(1)
    table = load(save(dataset, tmp_path / "a.nc"), out, "--geometry", "point")
    for found in (DeltaTable(out).to_pyarrow_table(), delta_query(out, "SELECT * FROM w")):
        assert found.column_names == table.columns()
        assert found["time"].to_pylist() == [noon(1).tz_localize("UTC")] * 2
        assert found["geo_point"].to_pylist() == table.values("geo_point")
        for name, variable in dataset.items():
            assert found[name].to_pylist() == variable.values.ravel().tolist(), name


def test_the_statistics_of_delta_never_hide_a_row(tmp_path, out):
    dataset = every_type(1).assign_coords(time=[noon(1) + pd.Timedelta(microseconds=1500)])
    load(save(dataset, tmp_path / "a.nc", encoding={"time": {"units": "microseconds since 2020-01-01"}}), out)
    delta = DeltaTable(out)
    for name, column in zip(delta.to_pyarrow_table().column_names, delta.to_pyarrow_table().columns, strict=True):
        for value in column:
            found = delta.to_pyarrow_table(filters=[(name, "=", value)])
            assert found[name].to_pylist() == [it.as_py() for it in column if it == value], name
    for condition in ("time > '2020-01-01T12:00:00.0014Z'", "f4 < 0.1000001", "f8 > 1e308", "i8 > 0", "text > 'a'"):
        assert delta_query(out, f"SELECT * FROM w WHERE {condition}").num_rows > 0, condition


def test_the_statistics_of_delta_prune_files(tmp_path, out):
    for day, value in {1: 10, 2: np.nan, 3: 30}.items():
        load(save_daily(tmp_path / f"{day}.nc", {day: value}), out)
    dataset = DeltaTable(out).to_pyarrow_dataset()
    for condition, expected in [
        (("time", ">", noon(2).tz_localize("UTC") + pd.Timedelta("1s")), [(3, 30)]),
        (("data_uri", "=", str(tmp_path / "2.nc")), [(2, None)]),
    ]:
        wanted = pq.filters_to_expression([condition])
        assert len(list(dataset.get_fragments(wanted))) == 1
        assert series(dataset.to_table(filter=wanted).to_pandas()) == expected
    assert series(delta_query(out, "SELECT * FROM w WHERE v IS NULL").to_pandas()) == [(2, None)]
    assert series(delta_query(out, "SELECT * FROM w WHERE v <= 10").to_pandas()) == [(1, 10)]


def test_delta_opens_from_its_checkpoint(tmp_path, out):
    expected = {}
    for commit in range(103):
        day = 1 + commit % 7
        expected[day] = commit
        keys = T2M | {"dataDate": 20200100 + day, "values": [commit] * 6}
        load(write(tmp_path / "latest.grib", keys), out, "--area", 50, 10, 50, 10)
    assert_series(out, expected, "t2m")

    log = out / "_delta_log"
    checkpoint = json.loads((log / "_last_checkpoint").read_text())["version"]
    for version in range(checkpoint):
        (log / f"{version:020}.json").unlink()
    assert checkpoint > 0 and series(READERS["deltalake"](out), "t2m") == sorted(expected.items())


@pytest.mark.parametrize("has_new_file", [False, True])
def test_a_deleted_delta_log_comes_back(has_new_file, tmp_path, out):
    for value in (10, 11):
        load(save_daily(tmp_path / "a.nc", {1: value}), out)
    shutil.rmtree(out / "_delta_log")
    expected = {1: 11}
    if has_new_file:
        save_daily(tmp_path / "b.nc", {2: 20})
        expected[2] = 20
    assert_series(load(tmp_path, out).out, expected)

    save_daily(tmp_path / "a.nc", {1: 12})
    assert_series(load(tmp_path, out).out, expected | {1: 12})


# Partitions


def dates_by_part(out, pattern, column="time"):
    """The name of each part, and its times in the form of this pattern."""
    return {part.name: set(pd.read_parquet(part)[column].dt.strftime(pattern).fillna("none")) for part in parts(out)}


def assert_partitions(out, pattern, expected, column="time"):
    """Each part has one of the expected dates, and has it in its name."""
    found = dates_by_part(out, pattern, column)
    assert set().union(*found.values()) == set(expected)
    for name, (date, *others) in found.items():
        assert not others and name.startswith(f"part-{date}-"), name


@pytest.mark.parametrize(
    ("unit", "pattern"), [("hour", "%Y-%m-%dT%H"), ("day", "%Y-%m-%d"), ("month", "%Y-%m"), ("year", "%Y")]
)
def test_no_part_spans_two_partitions(unit, pattern, tmp_path, out):
    times = pd.DatetimeIndex(["1969-12-31T23:59", "1970-01-01", "1970-01-01T00:30", "1970-01-01T01", "1970-02-01"])
    # Time is the innermost dimension of this file, so its rows do not come in the order of the partitions.
    save(cube(times=times[::2]).transpose(..., "time"), tmp_path / "a.nc")
    save(cube(times=times[1::2]), tmp_path / "b.nc")
    assert load(tmp_path, out, "--partition_by", unit).one(MISPLACED) == (45, 0)
    assert_partitions(out, pattern, times.strftime(pattern))


def test_partitions_are_remembered(load_inputs, tmp_path):
    save_daily(tmp_path / "a.nc", {1: 10, 2: 20})
    load_inputs("--partition_by", "day")
    save_daily(tmp_path / "a.nc", {2: 21, 3: 30})
    save_daily(tmp_path / "b.nc", {4: 40, 5: 0.5}, "f8")
    folder = load_inputs()
    assert_series(folder, {1: 10, 2: 21, 3: 30, 4: 40, 5: 0.5})
    assert_partitions(folder, "%Y-%m-%d", [f"2020-01-0{day}" for day in range(1, 6)])


def test_partitions_by_the_time_that_a_forecast_is_for(tmp_path, out):
    write(tmp_path / "a.grib", *(T2M | {"step": step} for step in (0, 12, 24, 48)))
    load(tmp_path, out, "--partition_by", "day:valid_time")
    assert_partitions(out, "%Y-%m-%d", ["2020-01-01", "2020-01-02", "2020-01-03"], "valid_time")


def test_rows_without_time_have_parts_of_their_own(tmp_path, out):
    save_daily(tmp_path / "a.nc", {1: 10, 2: 20})
    stored(tmp_path / "timeless.nc", np.arange(4, dtype="f4"))
    load(tmp_path, out, "--partition_by", "day")
    for _ in range(2):
        assert sorted(map(sorted, dates_by_part(out, "%d").values())) == [["01"], ["02"], ["none"]]
        assert [len(read_table(out)) for read_table in READERS.values()] == [6] * len(READERS)
        compact(out)


# Clustering


def test_one_point_is_in_a_small_share_of_a_clustered_table(load_inputs, tmp_path):
    for month, options in ((1, BY_PLACE), (2, [])):
        times = pd.date_range(f"2020-{month}-01", periods=48, freq="h")
        dataset = cube(np.arange(60, 40, -0.25), np.arange(0, 20, 0.25), times)
        dataset["hour"] = dataset["v"] * 0 + dataset["time"].dt.hour
        save(dataset.astype("f4"), tmp_path / f"{month}.nc")
        folder = load_inputs(*options)
    wrong = "v != 1000 * latitude + longitude OR hour != hour(time)"
    query = f"SELECT count(DISTINCT (time, latitude, longitude)), count(*), count(*) FILTER ({wrong}) FROM weather"
    assert ask(folder, query) == [(96 * 6400, 96 * 6400, 0)]
    for latitude, longitude in ((60, 0), (51.5, 7.25), (40.25, 19.75)):
        assert 0 < share_read_for(folder, latitude=latitude, longitude=longitude) < 0.02


def test_a_projected_grid_is_clustered(tmp_path, out):
    lambert = {"gridType": "lambert", "Nx": 120, "Ny": 100, "DxInMetres": 3000, "DyInMetres": 3000, "scanningMode": 64}
    lambert |= {"latitudeOfFirstGridPointInDegrees": 40, "longitudeOfFirstGridPointInDegrees": 250}
    lambert |= {"LoVInDegrees": 265, "Latin1InDegrees": 33, "Latin2InDegrees": 45, "LaDInDegrees": 33}
    fields = (T2M | {"grid": lambert, "values": hour + np.arange(12000)} for hour in range(24))
    source = write(tmp_path / "a.grib", *hourly(*fields))
    found = load(source, out, *BY_PLACE, "--positions", "exact").arrow().to_pandas().sort_values(["time", "t2m"])

    expected = pd.concat(points(encoded)[2] for encoded in read(source))
    np.testing.assert_array_equal(found["t2m"], expected["value"])
    np.testing.assert_allclose(found["latitude"], expected["latitude"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(found["longitude"] % 360, expected["longitude"], rtol=0, atol=1e-6)
    shares = [
        share_read_for(out, latitude=it.latitude, longitude=it.longitude) for it in found[:12000:997].itertuples()
    ]
    assert 0 < np.median(shares) < 0.02


def test_sites_are_clustered(tmp_path, out):
    latitudes, longitudes = range(60, 40, -1), range(20)
    source = save(cube(latitudes, longitudes, pd.date_range("2020-01-01", periods=720, freq="h")), tmp_path / "a.nc")
    sites = {f"{1000 * north + east}": (north + 0.1, east) for north in latitudes[1:] for east in longitudes}
    table = load(source, out, "--points", write_sites(tmp_path / "sites.csv", sites), *BY_PLACE)
    assert table.one(MISPLACED) == (720 * len(sites), 0)
    assert table.one("SELECT count(DISTINCT (time, site_name)) FROM w WHERE site_name::INT = v") == 720 * len(sites)
    assert 0 < share_read_for(out, latitude=51, longitude=7) < 0.02


def test_a_correction_of_a_clustered_and_partitioned_table(tmp_path, out):
    dataset = cube(np.arange(60, 40, -0.25), np.arange(0, 20, 0.25), [noon(day) for day in (30, 31, 32)])
    load(save(dataset + 1, tmp_path / "a.nc"), out, *BY_PLACE, "--partition_by", "month")
    table = load(save(dataset.isel(time=[1, 2]), tmp_path / "a.nc"), out)
    errors = "SELECT dayofyear(time), v - 1000 * latitude - longitude, count(*) FROM w GROUP BY ALL ORDER BY ALL"
    assert table.sql(errors) == [(30, 1, 6400), (31, 0, 6400), (32, 0, 6400)]
    assert_partitions(out, "%Y-%m", ["2020-01", "2020-02"])


def test_a_folder_is_clustered_only_by_place(tmp_path, out):
    refusal = load(save_daily(tmp_path / "a.nc", {1: 10}), out, "--cluster_by", "time", expect=WRONG_USAGE)
    assert "latitude longitude" in refusal.stderr and not parts(out)


# Encodings


def test_byte_stream_split_is_used_only_if_it_is_asked_for(tmp_path, out):
    source = save(smooth_floats(1), tmp_path / "a.nc")
    compatible = load(source, out / "compatible")
    smallest = load(source, out / "smallest", "--parquet_encoding", "smallest")
    assert not any(map(has_byte_stream_split, compatible.parts))
    assert smallest.parts[0].stat().st_size < compatible.parts[0].stat().st_size
    assert smallest.values("v") == compatible.values("v") == smooth_floats(1)["v"].values.ravel().tolist()

    later = load(save(smooth_floats(2), tmp_path / "b.nc"), smallest.out)
    assert all(map(has_byte_stream_split, later.parts))
    compact(smallest.out, "--parquet_encoding", "compatible")
    assert not any(map(has_byte_stream_split, parts(smallest.out)))
    assert duckdb.sql(f"SELECT count(*) FROM '{smallest.out}/*.parquet'").fetchall() == [(80_000,)]
