"""Queries of raw files give what the loaded table gives, and skip what they do not need."""

import json
import operator
import random
from datetime import UTC, datetime
from functools import reduce

import duckdb
import numpy as np
import polars as pl
import pytest
import weather_mv as wm
import xarray as xr
from gribs import T2M, grid, write
from harness import BINARY, FAILED, REJECTED, WRONG_USAGE, load, run
from netcdfs import save
from polars.testing import assert_frame_equal
from test_periods import at, hours, series
from test_winds import LAMBERT

WHEN = "2020-01-01"
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
SELECTIONS = {
    "all": {},
    "converted": {"longitude_range": 360, "units": {"level": "Pa"}, "path_pattern": "{name}.*"},
    "sites": {"points": "49.6,-0.4", "interpolation": "bilinear", "variables": ["t", "v"]},
    "days": {"resample": "day", "allow_partial": True},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Formats, grids and ranges of longitudes differ, and each file lacks some columns."""
    folder = tmp_path_factory.mktemp("files")
    levels = {"productDefinitionTemplateNumber": 1, "paramId": 130, "typeOfLevel": "isobaricInhPa"}
    on_levels = levels | {"grid": grid(4, 3, (50, 358))}
    fields = [on_levels | {"level": a, "number": b, "step": c} for a in (500, 850) for b in (0, 1) for c in (0, 6)]
    write(folder / "a.grib", *fields, T2M, *[T2M | {"grid": LAMBERT} | at(it) for it in hours("2020-01-02", 2)])

    axes = {"time": hours("2020-01-01 03:00", 6, "9h"), "level": np.float32([0.1, 500.7])}
    axes |= {"latitude": np.float32([50.1, 49.3, 48]), "longitude": [-180, -1.1, 0, 179.9]}
    dataset = xr.Dataset({"v": (tuple(axes), np.float32(np.arange(144).reshape(6, 2, 3, 4) / 10))}, axes)
    dataset.level.attrs["units"] = "hPa"
    save(dataset.where(dataset.v != 5), folder / "b.nc", encoding={"v": {"chunksizes": (2, 1, 2, 2)}})
    dataset.isel(level=0, drop=True).rename(v="w").to_zarr(folder / "c.zarr")
    return folder


def random_condition(choose, table, depth=2):
    """The same condition in SQL and in Polars."""
    if depth and choose.random() < 0.6:
        word, join = choose.choice([("AND", operator.and_), ("OR", operator.or_)])
        texts, expressions = zip(*(random_condition(choose, table, depth - 1) for _ in range(2)), strict=True)
        text, expression = f"({f' {word} '.join(texts)})", reduce(join, expressions)
        return (f"NOT {text}", ~expression) if choose.random() < 0.1 else (text, expression)

    name = choose.choice([it for it in table.columns if table[it].count() and it != "data_import_time"])
    column, values = pl.col(name), sorted(choose.choices(table[name].drop_nulls().unique().sort().to_list(), k=2))
    if isinstance(values[0], float):
        values = [round(value, 4) for value in values]
    cast = choose.choice(["", "TIMESTAMPTZ "]) if isinstance(values[0], datetime) else ""
    least, most = (value if isinstance(value, int | float) else f"{cast}'{value}'" for value in values)
    symbol, compare = choose.choice(list(OPERATORS.items()))
    return choose.choice(
        [
            (f"{name} IS NULL", column.is_null()),
            (f"{name} IS NOT NULL", column.is_not_null()),
            (f"{name} BETWEEN {least} AND {most}", column.is_between(*map(pl.lit, values))),
            (f"{name} IN ({least}, {most})", column.is_in(pl.Series(values, dtype=table[name].dtype).implode())),
            (f"{name} {symbol} {least}", compare(column, pl.lit(values[0]))),
            (f"{most} {symbol} weather.{name}", compare(pl.lit(values[1]), column)),
        ]
    )


@pytest.mark.parametrize("selection", SELECTIONS)
def test_random_filters_give_the_rows_of_the_loaded_table(selection, files, out):
    options = SELECTIONS[selection] | {"import_time": WHEN}
    wm.load(files, out, **options)
    table = pl.read_parquet(out / "*.parquet")
    choose = random.Random(selection)
    counts = set()
    for _ in range(60):
        text, expression = random_condition(choose, table)
        columns = choose.sample(table.columns, 3)
        right = table.filter(expression).select(columns)
        counts.add(right.height)
        found = wm.scan(files, **options).filter(expression).select(columns).collect()
        assert_frame_equal(found, right, check_row_order=False, check_exact=True)

        query = f"SELECT {', '.join(columns)} FROM weather WHERE {text} ORDER BY ALL"
        assert wm.sql(files, query, **options).fetchall() == wm.sql(out, query).fetchall(), query
    assert len(counts) > 5


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM weather",
        "SELECT count(*) FROM (SELECT DISTINCT * FROM weather)",
        "SELECT max(COLUMNS('^t.?$')) FROM weather",
        "SELECT count(DISTINCT w) FROM weather w",
        "SELECT max(#3) FROM weather",
        "SELECT count(*) FROM weather t(valid_time) WHERE valid_time = '2020-01-01'",
        "SELECT count(*), (SELECT count(*) FROM weather) FROM weather WHERE step = 21600",
        "WITH weather AS (SELECT step - 21600 AS step FROM main.weather) SELECT count(*) FROM weather WHERE step = 0",
        "SELECT count(*) FROM (VALUES (21600)) a(x) LEFT JOIN weather ON x = step WHERE step IS NULL",
        "SELECT count(*) FROM weather JOIN (VALUES (0), (1)) a(number) USING (number) WHERE isobaricinhpa = 500",
        "SELECT count(*) FROM weather NATURAL JOIN (SELECT 21600 AS step)",
        "SELECT max(t) FROM query_table('weather')",
        "SELECT count(*) FROM weather WHERE time >= '2020-01-02 12:00'::DATE",
        "SELECT count(*) FROM weather WHERE number >= '0.4'",
        "SET TimeZone = 'Asia/Tokyo'; SELECT count(*) FROM weather WHERE time >= '2020-01-02 08:00'",
    ],
)
def test_queries_that_must_not_be_narrowed_too_far(query, files, out):
    load(files, out, "--import_time", WHEN)
    from_shell = [
        run([BINARY, "sql", source, query, *flags]).stdout
        for source, flags in ((out, []), (files, ["--import_time", WHEN]))
    ]
    assert from_shell[0] == from_shell[1]
    if "main.weather" not in query:
        assert wm.sql(files, query, import_time=WHEN).fetchall() == wm.sql(out, query).fetchall()


def test_limits_and_counts_in_polars(files):
    rows = wm.read(files, import_time=WHEN).to_polars()
    lazy = wm.scan(files, import_time=WHEN)
    is_late = pl.col("step") > 0
    for query in (
        lambda it: it.head(20).filter(is_late),
        lambda it: it.filter(is_late).head(3),
        lambda it: it.select(pl.len()),
    ):
        assert_frame_equal(query(lazy).collect(), query(rows))


def test_what_is_skipped_is_not_decoded(tmp_path):
    """A damaged chunk would raise an error if it were read."""
    dataset = series(hours("2020-01-01", 4), range(4), [10, 11, 200, 201])
    dataset.assign(u=dataset.v).to_zarr(tmp_path / "a.zarr", encoding={name: {"chunks": (2, 2, 2)} for name in "uv"})
    for chunk in [*(tmp_path / "a.zarr/u/c").rglob("*"), *(tmp_path / "a.zarr/v/c").rglob("*")]:
        if chunk.is_file() and chunk != tmp_path / "a.zarr/v/c/0/0/1":
            chunk.write_bytes(b"damaged")
    right = dataset.v[:2, :2, 2:].sum().item()

    query = "SELECT sum(v) FROM weather WHERE time <= '2020-01-01 01:00' AND latitude BETWEEN 0 AND 1 AND longitude < 0"
    assert wm.sql(tmp_path, query, longitude_range=180).fetchall() == [(right,)]
    assert (
        float(run([BINARY, "sql", tmp_path, query, "--longitude_range=180", "--", "-csv", "-noheader"]).stdout) == right
    )
    early = pl.col("time") <= datetime(2020, 1, 1, 1, tzinfo=UTC)
    lazy = wm.scan(tmp_path).filter(
        early, pl.col("latitude").is_in([0.0, 1.0]), pl.col("longitude").is_between(100, 300)
    )
    assert lazy.select(pl.col("v").sum()).collect().item() == right


def test_a_query_fetches_only_its_fields(bucket, tmp_path):
    keys = {"grid": grid(500, 400, step=(-0.1, 0.1))}
    source = write(
        tmp_path / "a.grib", *[keys | {"paramId": it, "step": step} for it in (165, 166, 167) for step in range(8)]
    )
    query = "SELECT count(t2m) AS count FROM weather WHERE step = 3600"
    assert json.loads(run([BINARY, "sql", bucket.put("a.grib", source), query, "--", "-json"]).stdout) == [
        {"count": 200_000}
    ]
    assert bucket.proxy.fetched(".grib") < source.stat().st_size / 4


def test_the_command_on_raw_files(files, tmp_path):
    query = "SELECT count(*) FROM weather"
    assert run([BINARY, "sql", files, query, "-v", "t", "--levels", "500", "--", "-csv", "-noheader"]).stdout == "48\n"
    assert run([BINARY, "sql", files, "-v", "t", "--", "-csv", "-noheader"], input=f"{query};").stdout == "96\n"
    assert "t2m" in run([BINARY, "sql", files, "SELECT t2 FROM weather"], FAILED).stderr
    with pytest.raises(duckdb.BinderException, match="t2m"):
        wm.sql(files, "SELECT t2 FROM weather")

    write(tmp_path / "good.grib", T2M), (tmp_path / "bad.grib").write_text("no")
    done = run([BINARY, "sql", tmp_path, query, "--", "-csv", "-noheader"], REJECTED)
    assert done.stdout == "6\n" and "bad.grib" in done.stderr
    load(files, tmp_path / "out")
    assert "is a loaded table" in run([BINARY, "sql", tmp_path / "out", query, "-v", "t"], WRONG_USAGE).stderr
