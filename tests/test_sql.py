"""`sql` runs DuckDB's program on views of an output."""

import json
import shutil

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import rainfall
from harness import BINARY, FAILED, ROOT, load, run
from netcdfs import HOURS, cube, save, stored

COUNTS = "SELECT (SELECT count(*) FROM weather) a, (SELECT count(*) FROM weather_history) b"


def ask(out, query):
    return [tuple(row.values()) for row in json.loads(run([BINARY, "sql", out, query, "--", "-json"]).stdout)]


def notebook(out):
    return duckdb.connect().execute(run([BINARY, "sql", out, "--views"]).stdout)


def old_table(out, selection=None):
    """A folder of format 2 in which a file of 100 rows at four times was loaded twice.

    The second load has only the first time, 1000 more in `t2m`, and the earlier `data_import_time`.
    """
    shutil.copytree(ROOT / "tests/stored/format-2/grids", out)
    (out / "_weather-mv/loads/_00003.json").unlink()
    second = max(out.glob("*.parquet"))
    rows = pq.read_table(second)
    rows = rows.filter(pc.field("time") == pc.min(rows["time"]))
    for name, values in {"t2m": pc.add(rows["t2m"], 1000), "data_import_time": rows["time"]}.items():
        rows = rows.set_column(rows.column_names.index(name), rows.field(name), values)
    pq.write_table(rows, second)

    record = json.loads((path := out / "_weather-mv/loads/_00002.json").read_text())
    record["import_time"] = "2020-01-01T00:00:00Z"
    record["parts"][0] |= {"rows": 25, "bytes": second.stat().st_size}
    record["request"]["selection"] |= selection or {}
    path.write_text(json.dumps(record))
    return out


def test_weather_has_the_current_rows_and_its_history_all_versions(tmp_path, monkeypatch):
    out, source = tmp_path / "it's [a] k=v *", tmp_path / "in"
    source.mkdir(), monkeypatch.setenv("TZ", "Asia/Tokyo")
    save(cube(), source / "a.nc"), stored(source / "timeless.nc", np.arange(4.0))
    load(source, out)
    assert ask(out, COUNTS) == notebook(out).sql(COUNTS).fetchall() == [(22, 22)]

    save(cube(times=HOURS[1:]).rename(v="w"), source / "a.nc")
    load(source, out)
    counts = "SELECT hour(time) h, count(v) v, count(w) w FROM {} GROUP BY 1 ORDER BY 1"
    for view in ("weather", "weather_latest"):
        assert ask(out, counts.format(view)) == [(0, 9, 0), (1, 0, 9), (None, 4, 0)]
    assert ask(out, counts.format("weather_history")) == [(0, 9, 0), (1, 9, 9), (None, 4, 0)]
    assert notebook(out).sql(COUNTS).fetchall() == [(22, 31)] and "k" not in notebook(out).sql("FROM weather").columns
    assert run([BINARY, "sql", out, "--", "-csv"], input="SELECT count(*) n FROM weather;").stdout == "n\n22\n"
    assert "nothing" in run([BINARY, "sql", out, "FROM nothing"], FAILED).stderr


def test_a_table_without_times(tmp_path, out):
    load(stored(tmp_path / "a.nc", np.arange(4.0)), out)
    load(stored(tmp_path / "a.nc", np.arange(3.0)), out)
    assert ask(out, COUNTS) == [(3, 7)]


def test_the_views_of_a_notebook_follow_later_loads(tmp_path, out):
    load(save(cube(times=HOURS[:1]), tmp_path / "a.nc"), out)
    views = notebook(out)
    load(save(cube(times=HOURS[1:]), tmp_path / "b.nc"), out)
    assert views.sql(COUNTS).fetchall() == [(18, 18)]


def test_a_superseded_part_that_a_crash_has_left_is_counted_once(tmp_path, out):
    load(save(cube(), tmp_path / "a.nc"), out)
    (superseded,) = load(save(cube() + 1, tmp_path / "a.nc"), out).history.parts
    superseded.rename(out / superseded.name)
    assert ask(out, COUNTS) == notebook(out).sql(COUNTS).fetchall() == [(18, 36)]


def test_more_parts_than_one_argument_can_name(tmp_path):
    out = tmp_path.joinpath(*["x" * 200] * 4)
    times = pd.date_range("2020", periods=170, freq="D")
    table = load(save(cube(times=times), tmp_path / "a.nc"), out, "--partition_by", "day")
    assert sum(len(str(part)) for part in table.parts) > 1 << 17
    assert ask(out, COUNTS) == [(9 * 170, 9 * 170)]


def test_a_table_whose_rows_were_all_deleted_keeps_its_columns(tmp_path, out):
    load(save(cube(), tmp_path / "a.nc"), out)
    columns = ask(out, "DESCRIBE weather")
    run([BINARY, "delete", out, "--source", "a.nc"])
    assert ask(out, COUNTS) == notebook(out).sql(COUNTS).fetchall() == [(0, 0)]
    assert ask(out, "DESCRIBE weather") == columns


def test_a_single_file(tmp_path):
    load(save(cube(), tmp_path / "a.nc"), file := tmp_path / "it's [1].parquet")
    pq.write_table(pa.table({"v": [1.0]}), tmp_path / "it's 1.parquet")
    assert ask(file, COUNTS) == notebook(file).sql(COUNTS).fetchall() == [(18, 18)]


@pytest.mark.parametrize(("selection", "kept"), [(None, 75), ({"variables": ["t2m"]}, 100)])
def test_an_old_table_gives_the_rows_that_its_upgrade_keeps(selection, kept, out):
    """Only a later commit with the same selection hides rows, whatever the clocks say."""
    first = min(old_table(out, selection).glob("*.parquet"))
    assert ask(out, "SELECT t2m > 1000, count(*) FROM weather GROUP BY 1 ORDER BY 1") == [(False, kept), (True, 25)]
    assert ask(out, COUNTS) == notebook(out).sql(COUNTS).fetchall() == [(kept + 25, 125)]
    assert notebook(out).sql("FROM weather").columns == pq.read_schema(first).names

    rows = ask(out, "FROM weather ORDER BY ALL")
    run([BINARY, "compact", out])
    assert ask(out, "FROM weather ORDER BY ALL") == rows


def test_each_rainfall_table_has_a_view(out):
    tables = rainfall.load("stations", ROOT / "rainfall-samples", out)
    query = "SELECT count(*) FROM stations JOIN monthly_rainfall USING (station_file_id)"
    assert ask(out, query) == tables.sql(query) != [(0,)]


def test_what_is_lacking_is_named(out):
    assert "no file matches" in run([BINARY, "sql", out], FAILED).stderr
    load(ROOT / "samples", out)
    assert "pip install duckdb-cli" in run([BINARY, "sql", out], FAILED, env={"PATH": "/nowhere"}).stderr
