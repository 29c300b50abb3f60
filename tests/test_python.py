"""The Python package gives the rows of a load, to PyArrow, pandas, Polars and DuckDB."""

import gc
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import date
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import duckdb
import geopandas
import nbclient
import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
import weather_mv as wm
from gribs import T2M, grid, message, write
from harness import BINARY, ROOT, load, run
from netcdfs import cube, save
from polars.testing import assert_frame_equal
from streams import wait_until
from test_periods import at, hours, series
from test_winds import LAMBERT

SAMPLES = ROOT / "samples"
WHEN = "2020-01-01"


def loaded(source, out, *flags):
    return pl.read_parquet(load(source, out, "--import_time", WHEN, *flags).parts)


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"variables": ["t2m"], "area": (59, -8, 50.5, 2)}, "-v t2m --area 59 -8 50.5 2"),
        ({"start_date": date(2020, 1, 2), "levels": None, "merge": False}, "--start_date 2020-01-02"),
        ({"units": {"t2m": "degC"}, "label": {"model": "-a=b"}}, "--units t2m=degC --label=model=-a=b"),
        ({"points": (51.5, -0.3), "interpolation": "bilinear"}, "--points 51.5,-0.3 --interpolation bilinear"),
        ({"resample": "day", "statistics": "max", "variables": "t2m"}, "--resample day --statistics max -v t2m"),
        (
            {"xarray_open_dataset_kwargs": {"drop_variables": ["t2m"]}},
            '--xarray_open_dataset_kwargs {"drop_variables":["t2m"]}',
        ),
    ],
)
def test_each_library_gets_the_rows_of_a_load(options, flags, out):
    right = loaded(SAMPLES, out, *flags.split())
    rows = wm.read(SAMPLES, import_time=WHEN, **options)
    assert rows.summary.rows == right.height and f"{right.height:,} rows" in repr(rows)

    assert_frame_equal(rows.to_polars(), right)
    assert_frame_equal(wm.scan(SAMPLES, import_time=WHEN, **options).collect(), right)
    assert_frame_equal(wm.sql(SAMPLES, import_time=WHEN, **options).pl(), right)
    for table in (rows.to_arrow(), pa.table(rows), pa.Table.from_batches(list(rows))):
        table.validate(full=True)
        assert_frame_equal(pl.from_arrow(table).cast(right.schema), right)
    assert_frame_equal(pl.from_pandas(rows.to_pandas()).cast(right.schema), right)
    assert duckdb.sql("SELECT count(*), max(data_uri) FROM rows").fetchall() == [
        (right.height, right["data_uri"].max())
    ]


def test_many_small_files_with_their_own_columns_and_a_copy(tmp_path, out):
    for index, when in enumerate(hours("2020-01-01", 150)):
        write(tmp_path / f"{index:03}.grib", {"paramId": 167 - index % 3} | at(when))
    (tmp_path / "copy of it.grib").write_bytes((tmp_path / "000.grib").read_bytes())
    with pytest.warns(wm.WeatherWarning, match="copied file"):
        rows = wm.read(tmp_path, label={"model": "one"}, import_time=WHEN)
    assert_frame_equal(rows.to_polars(), loaded(tmp_path, out, "--label", "model=one"))
    assert rows.to_arrow()["t2m"].num_chunks == 3 and list(rows.to_pandas()["model"].cat.categories) == ["one"]


@pytest.mark.parametrize(
    "keys", [grid(400, 200, step=(-0.1, 0.1)), LAMBERT | {"Nx": 400, "Ny": 200}], ids=["regular", "lambert"]
)
def test_fields_share_the_memory_of_their_positions_and_texts(keys, tmp_path):
    write(
        tmp_path / "a.grib",
        *[T2M | {"grid": keys, "step": step, "values": np.arange(80_000) % 99} for step in range(4)],
    )
    table = wm.read(tmp_path).to_arrow()
    assert table["latitude"].num_chunks == 4 and table.schema.field("t2m").metadata[b"units"] == b"K"
    for name in ("latitude", "longitude", "time", "data_uri"):
        assert len({chunk.buffers()[1].address for chunk in table[name].chunks}) == 1, name
    assert len(table["data_uri"].chunk(0).dictionary) == 1


def test_shapes_are_geometries_in_duckdb():
    query = "SELECT ST_AsText(geo_point), longitude, latitude FROM weather LIMIT 1"
    ((text, *position),) = wm.sql(SAMPLES, query, geometry="point").fetchall()
    assert shapely.from_wkt(text) == shapely.Point(position)


SITES = {"name": ["a,b", 'c"'], "latitude": [49.1, 50], "longitude": [11.2, 10], "capacity": [1.5, None]}
POINTS = geopandas.GeoDataFrame(
    {key: SITES[key] for key in ("name", "capacity")},
    geometry=shapely.points(SITES["longitude"], SITES["latitude"]),
    crs=4326,
)


@pytest.mark.parametrize(
    "sites",
    [
        SITES,
        pd.DataFrame(SITES).set_index("name"),
        pd.DataFrame(SITES).convert_dtypes(),
        pl.DataFrame(SITES),
        pa.table(SITES),
        POINTS.to_crs(3857),
    ],
    ids=["dictionary", "pandas", "nullable", "polars", "arrow", "geopandas"],
)
def test_sites_from_frames(sites, tmp_path):
    frame = wm.read(save(cube(), tmp_path / "a.nc"), points=sites).to_polars()
    assert set(frame.select("site_name", "site_capacity", "v").rows()) == {("a,b", 1.5, 49011), ('c"', None, 50010)}


BOX = shapely.segmentize(shapely.box(10.6, 48.6, 11.4, 49.4), 0.1)
DISTRICTS = geopandas.GeoDataFrame({"name": ["region"], "since": [pd.Timestamp(WHEN)]}, geometry=[BOX], crs=4326)


@pytest.mark.parametrize(
    "regions", [BOX, {"region": BOX}, DISTRICTS.to_crs(3035), DISTRICTS.set_index("name"), DISTRICTS.__geo_interface__]
)
def test_regions_from_shapes(regions, tmp_path, out):
    source = save(cube(), tmp_path / "a.nc")
    assert wm.load(source, out, regions=regions).rows == 2
    query = wm.sql(source, "SELECT DISTINCT region_name, v FROM weather", regions=regions)
    gc.collect()
    assert (
        query.fetchall() == wm.sql(out, "SELECT DISTINCT region_name, v FROM weather").fetchall() == [("region", 49011)]
    )


def test_a_bad_file_is_never_passed_over_in_silence(tmp_path, out):
    save(cube(), tmp_path / "good.nc")
    (tmp_path / "bad.nc").write_text("<html>")
    for function in (wm.read, wm.scan, wm.sql):
        with pytest.raises(wm.RejectedError, match="bad.nc: ") as raised:
            function(tmp_path)
    assert pickle.loads(pickle.dumps(raised.value)).uri == str(tmp_path / "bad.nc")
    with pytest.warns(wm.WeatherWarning, match="rejected .*bad.nc"):
        assert wm.read(tmp_path, on_error="skip").to_polars().height == 18
    summary = wm.load(tmp_path, out)
    assert (summary.rows, summary.rejected[0].uri) == (18, str(tmp_path / "bad.nc")) and "bad.nc" in repr(summary)


def test_damage_that_only_decoding_shows(tmp_path):
    for day in (1, 2, 3):
        dataset = series(hours(f"2020-01-0{day}", 24), range(30), range(30))
        save(dataset, tmp_path / f"{day}.nc", encoding={"v": {"zlib": True}})
    sound = (tmp_path / "2.nc").read_bytes()
    (tmp_path / "2.nc").write_bytes(sound[:-9000] + bytes(4000) + sound[-5000:])

    for consume in (wm.read(tmp_path).to_pandas, wm.scan(tmp_path).collect, lambda: list(wm.read(tmp_path))):
        with pytest.raises(wm.RejectedError, match="2.nc"):
            consume()
    with pytest.raises(duckdb.Error, match="2.nc"):
        wm.sql(tmp_path, "SELECT max(v) FROM weather").fetchall()
    with pytest.warns(wm.WeatherWarning, match="2.nc"):
        assert wm.read(tmp_path, on_error="skip").to_polars()["time"].dt.day().unique().to_list() == [1, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"varaibles": ["t2m"]}, "a similar argument exists: '--variables'"),
        ({"variables": ["t2"]}, "did you mean t2m"),
        ({"variables": ["t2m", "--merge"]}, "cannot start with a dash"),
        ({"variables": []}, "is empty"),
        ({"area": (1, 2, 3)}, "4 values required"),
        ({"reload": True}, "unexpected argument"),
        ({"on_error": "ignore"}, '"raise" or "skip"'),
    ],
)
def test_wrong_arguments(options, cause):
    with pytest.raises(wm.UsageError, match=cause) as raised:
        wm.read(SAMPLES, **options)
    assert "Usage:" not in str(raised.value)


def test_loads_and_their_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert wm.load(SAMPLES, out := Path("my.table"), dry_run=True).rows > 0 and not out.exists()
    first = wm.load([SAMPLES / "2020-01-01.grib"], out, partition_by="day")
    second = wm.load(SAMPLES, out, reload=True)
    assert (first.files_loaded, second.files_loaded, second.new_versions) == (1, 2, 1)
    assert wm.scan(out).select(pl.len()).collect().item() == second.rows
    assert wm.sql(out, "SELECT count(*) FROM weather_history").fetchall() == [(first.rows + second.rows,)]
    for call in (lambda: wm.read(out), lambda: wm.scan(out, variables="t2m")):
        with pytest.raises(wm.UsageError, match="is a loaded table"):
            call()
    with pytest.raises(wm.UsageError, match="run by the command"):
        wm.load(SAMPLES, out, watch=True)


def test_rainfall(out):
    summary = wm.stations(ROOT / "rainfall-samples", out, max_files=3)
    assert wm.sql(out, "SELECT count(*) FROM stations").fetchall() == [(summary.tables["stations"],)] == [(3,)]
    assert wm.ensemble(ROOT / "rainfall-samples/transcriptions", out / "daily").files_loaded == 2


def test_inspect(tmp_path, out):
    dataset = cube()
    dataset.v.attrs["long_name"] = "<script>"
    for source in (save(dataset, tmp_path / "a.nc"), load(tmp_path, out).out):
        found = wm.inspect(source)
        assert found == json.loads(run([BINARY, "inspect", source, "--json"]).stdout)
        assert repr(found).split() == run([BINARY, "inspect", source]).stdout.split()
        assert "&lt;script&gt;" in found._repr_html_() and "<script>" not in found._repr_html_()


def test_forked_workers_read_from_disks_and_buckets(bucket, tmp_path):
    # A process of its own, because a client keeps the endpoint that it has first seen.
    uris = [
        bucket.put(f"{day}.nc", save(series(hours(f"2020-01-0{day}", day)), tmp_path / f"{day}.nc"))
        for day in (1, 2, 3)
    ]
    script = f"""if True:
        import multiprocessing, weather_mv as wm
        count = lambda uri: wm.read(uri).to_arrow().num_rows
        opened = wm.read({uris[0]!r})
        def work(uri):
            return count(uri) + opened.to_arrow().num_rows
        print(work({uris[1]!r}))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map_async(work, {[*uris, str(tmp_path)]!r}).get(60))
    """
    assert run([sys.executable, "-c", script]).stdout == "36\n[24, 36, 48, 84]\n"


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    """Constant fields take no space, and give 50 billion rows."""
    keys = T2M | {"grid": grid(1000, 1000, step=(-0.01, 0.01)), "values": np.ones(1_000_000)}
    field = bytearray(message(keys))
    path = tmp_path_factory.mktemp("endless") / "a.grib"
    with path.open("wb") as file:
        for year in range(1, 5001):
            for month in range(1, 11):
                field[28:31] = [*year.to_bytes(2), month]
                file.write(field)
    return path


@pytest.mark.parametrize(
    "work",
    [
        "wm.load(path, out, progress=True)",
        "[0 for _ in pyarrow.RecordBatchReader.from_stream(wm.read(path))]",
        "wm.sql(path, 'SELECT sum(t2m) FROM weather').fetchall()",
    ],
)
def test_ctrl_c_stops_long_work(work, endless, out):
    script = f"import sys, pyarrow, duckdb, weather_mv as wm; path, out = sys.argv[1:]; print(flush=True); {work}"
    process = subprocess.Popen(
        [sys.executable, "-c", script, endless, out], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        process.stdout.readline()
        if "progress" in work:
            assert "░" in process.stderr.read(200).decode(errors="ignore")
        else:
            time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert b"nterrupt" in process.communicate(timeout=60)[1] and not list(out.glob("*.parquet"))
    finally:
        process.kill()


def test_other_threads_run_meanwhile(tmp_path):
    """The server is a thread of this process, so the reading would never end if it held the GIL."""
    save(cube(), tmp_path / "a.nc")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert wm.read(f"http://127.0.0.1:{server.server_port}/a.nc").to_polars().height == 18
        server.shutdown()


def test_importing_it_imports_nothing_heavy():
    script = "import sys; before = set(sys.modules); import weather_mv; print(*set(sys.modules) - before)"
    assert {name.split(".")[0] for name in run([sys.executable, "-c", script]).stdout.split()} <= {
        "weather_mv",
        "__future__",
    }


def test_the_stubs_match_the_module():
    run([sys.executable, "-m", "mypy.stubtest", "weather_mv._native", "--ignore-missing-stub"])


def test_the_notebook():
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    nbclient.execute(notebook, cwd=str(ROOT / "examples"))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert len(outputs) >= 5 and all(output.output_type == "execute_result" for output in outputs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_query_leaves_no_temporary_file(number, endless, tmp_path):
    command = [BINARY, "sql", endless, "SELECT sum(t2m) FROM weather"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        try:
            wait_until(lambda: any(file.stat().st_size for file in tmp_path.iterdir()))
            process.send_signal(number)
            assert process.wait(60) == -number and not list(tmp_path.iterdir())
        finally:
            process.kill()


def test_the_examples_of_the_manual(tmp_path):
    page = (ROOT / "docs/python.md").read_text()
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    (tmp_path / "samples").symlink_to(SAMPLES)
    rows = run([sys.executable, "-c", examples], cwd=tmp_path).stdout.split()
    assert sum(map(int, rows)) == wm.read(SAMPLES).summary.rows > 0
