"""`sql` runs DuckDB's program on views of an output."""

import json

import duckdb
import numpy as np
import rainfall
from harness import BINARY, FAILED, ROOT, load, run
from netcdfs import HOURS, cube, save, stored


def ask(out, query):
    return [tuple(row.values()) for row in json.loads(run([BINARY, "sql", out, query, "--", "-json"]).stdout)]


def test_columns_unite_and_the_latest_version_of_each_time_wins(tmp_path, monkeypatch):
    out, source = tmp_path / "it's [a] k=v *", tmp_path / "in"
    source.mkdir(), monkeypatch.setenv("TZ", "Asia/Tokyo")
    save(cube(), source / "a.nc"), stored(source / "timeless.nc", np.arange(4.0))
    load(source, out)
    save(cube(times=HOURS[1:]).rename(v="w"), source / "a.nc")
    load(source, out)
    counts = "SELECT hour(time) h, count(v) v, count(w) w FROM {} GROUP BY 1 ORDER BY 1"
    assert ask(out, counts.format("weather")) == [(0, 9, 0), (1, 9, 9), (None, 4, 0)]
    assert ask(out, counts.format("weather_latest")) == [(0, 9, 0), (1, 0, 9), (None, 4, 0)]
    notebook = duckdb.connect().execute(run([BINARY, "sql", out, "--views"]).stdout)
    assert (
        notebook.sql("SELECT count(*) FROM weather_latest").fetchall() == [(22,)]
        and "k" not in notebook.sql("FROM weather").columns
    )
    assert run([BINARY, "sql", out, "--", "-csv"], input="SELECT count(*) n FROM weather;").stdout == "n\n31\n"
    assert "nothing" in run([BINARY, "sql", out, "FROM nothing"], FAILED).stderr


def test_a_table_without_times(tmp_path, out):
    load(stored(tmp_path / "a.nc", np.arange(4.0)), out)
    load(stored(tmp_path / "a.nc", np.arange(3.0)), out)
    assert ask(out, "SELECT count(*) FROM weather_latest") == [(3,)]


def test_each_rainfall_table_has_a_view(out):
    tables = rainfall.load("stations", ROOT / "rainfall-samples", out)
    query = "SELECT count(*) FROM stations JOIN monthly_rainfall USING (station_file_id)"
    assert ask(out, query) == tables.sql(query) != [(0,)]


def test_what_is_lacking_is_named(out):
    assert "not a folder with tables" in run([BINARY, "sql", out], FAILED).stderr
    load(ROOT / "samples", out)
    assert "pip install duckdb-cli" in run([BINARY, "sql", out], FAILED, env={"PATH": "/nowhere"}).stderr
