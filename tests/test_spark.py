"""Spark 3.5 reads folders with its ordinary call. It is slow to start, so one session reads them all."""

import json
import shutil

import numpy as np
from folders import BY_PLACE, compact, daily, delete, every_type, save_daily, smooth_floats
from gribs import T2M, grid, hourly, weather, write
from harness import load
from netcdfs import save
from spark import run_with_spark

SESSION = """
import json, sys
from pyspark.sql import SparkSession

settings = {"spark.ui.enabled": "false", "spark.sql.session.timeZone": "UTC", "spark.sql.shuffle.partitions": "1"}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
tables = {folder: spark.read.parquet(folder).selectExpr(*it) for folder, it in json.load(sys.stdin).items()}
print(json.dumps({folder: sorted(table.collect()) for folder, table in tables.items()}, default=int))
"""


def select_with_spark(expressions, folder):
    """The sorted rows that its expressions give of each table. Spark works in `folder`."""
    request = json.dumps({str(table): columns for table, columns in expressions.items()})
    answers = json.loads(run_with_spark(SESSION, folder, input=request))
    return {table: answers[str(table)] for table in expressions}


def test_spark_reads_every_kind_of_folder(tmp_path, out):
    expressions, expected = {}, {}

    changed = out / "changed"
    load(save_daily(tmp_path / "a.nc", {1: 10, 2: 20}, "i2"), changed)
    load(save(daily({3: 0.1}, "f8").assign(rain=lambda it: it.v * 0 + 2), tmp_path / "b.nc"), changed)
    load(save_daily(tmp_path / "a.nc", {2: 21}, "i2"), changed)
    expressions[changed] = ["day(time)", "v", "rain"]
    expected[changed] = [[1, 10, None], [2, 21, None], [3, 0.1, 2]]

    kept = shutil.copytree(changed, out / "kept")
    compact(kept, "--partition_by", "month")
    delete(kept, "--before", "2020-01-02")
    expressions[kept] = expressions[changed]
    expected[kept] = expected[changed][1:]

    emptied = shutil.copytree(changed, out / "emptied")
    delete(emptied, "--before", "2030-01-01")
    expressions[emptied] = expressions[changed]
    expected[emptied] = []

    floats = smooth_floats(1)
    for name, options in {"floats": [], "clustered": BY_PLACE, "recoded": ["--parquet_encoding", "smallest"]}.items():
        load(save(floats, tmp_path / "floats.nc"), out / name, *options)
        expressions[out / name] = ["count(v)", "sum(v)", "max(latitude)"]
        expected[out / name] = [[floats["v"].size, floats["v"].values.sum(dtype="f8"), 60]]
    compact(out / "recoded", "--parquet_encoding", "compatible")

    values = np.round(weather(5000, gaps=0.2))
    field = T2M | {"grid": grid(100, 50), "values": values}
    load(write(tmp_path / "a.grib", *hourly(field, field)), out / "grib", "--geometry", "polygon")
    expressions[out / "grib"] = ["count(t2m)", "sum(t2m)", "count(geo_polygon)", "max(hour(valid_time))"]
    expected[out / "grib"] = [[2 * np.isfinite(values).sum(), 2 * np.nansum(values), 10_000, 1]]

    types = every_type(1)
    load(save(types, tmp_path / "types.nc"), out / "types")
    expressions[out / "types"] = list(types)
    expected[out / "types"] = [[types[name].values.ravel().tolist()[row] for name in types] for row in (0, 1)]

    assert select_with_spark(expressions, tmp_path) == expected
