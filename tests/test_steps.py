"""`plan`, `shard` and `merge` give the tables of a load in one process."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from cloud import assert_same_rows
from clusters import Job, job_of, merge, shard
from gribs import T2M, grid, message, weather
from harness import BINARY, FAILED, REJECTED, WRONG_USAGE, Load, load, run
from netcdfs import cube, save

KINDS = ["grids", "stations", "ensemble"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shards", [1, 7, 100])
def test_shards_in_any_order_twice_and_at_once(kind, shards, tmp_path, out):
    job = job_of(kind, tmp_path)
    plan = job.plan(out, shards)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda index: shard(plan, index), sorted([*range(shards)] * 2, reverse=True)))
    assert "003." in merge(plan).stderr
    job.assert_done(out)
    shard(plan, 0)
    assert "merged before" in merge(plan, 0).stderr
    job.assert_done(out)
    if kind != "grids":
        assert json.loads((out / "_metadata/ingestion_run.json").read_text())["num_shards"] == shards
    assert all(len(list(part.parent.glob("*.parquet"))) == 1 for part in out.rglob("*.parquet"))


def test_renumbered_files_are_found_by_their_statistics(tmp_path, out):
    job = job_of("ensemble", tmp_path)
    plan = job.plan(out, 6)
    for index in range(6):
        shard(plan, index)
    merge(plan)
    for file_id in range(1, 12):
        rows = pq.read_table(out / "ensemble_daily_values", filters=[("file_id", "=", file_id)]).to_pandas()
        assert set(rows[rows.ensemble_member == 3].rainfall) == {file_id + (file_id >= 3)} and len(rows) == 31 * 60


@pytest.mark.parametrize("kind", KINDS)
def test_a_merge_names_what_is_missing_and_the_command_for_it(kind, tmp_path):
    job, out = job_of(kind, tmp_path), tmp_path / "it's out"
    plan = job.plan(out, 7)
    for index in (0, 4, 6):
        shard(plan, index)
    refusal = merge(plan, FAILED).stderr
    assert "1-3,5" in refusal and not list(out.glob("*.parquet")) + list(out.glob("[!_]*/*.parquet"))
    assert job.plan(out, 7) == plan and "1-3,5" in merge(plan, FAILED).stderr
    path = {"PATH": f"{Path(BINARY).parent}:{os.environ['PATH']}"}
    run(["bash", "-ec", re.search("`(.*)`", refusal)[1]], env=os.environ | path)
    merge(plan)
    job.assert_done(out)


def test_the_index_comes_from_each_scheduler(tmp_path, out):
    job = job_of("grids", tmp_path)
    job.plan(out, 4, "--plan", plan := tmp_path / "plan.json")
    assert "SLURM_ARRAY_TASK_ID" in run([BINARY, "shard", plan], WRONG_USAGE).stderr
    assert "0 to 3" in shard(plan, 4, WRONG_USAGE).stderr
    for index, name in enumerate(
        "SLURM_ARRAY_TASK_ID BATCH_TASK_INDEX CLOUD_RUN_TASK_INDEX JOB_COMPLETION_INDEX".split()
    ):
        run([BINARY, "shard", plan], env=os.environ | {name: str(index)}, cwd="/")
    merge(plan)
    job.assert_done(out)


def test_a_plan_is_frozen_and_another_load_overtakes_it(tmp_path, out):
    job = job_of("grids", tmp_path)
    plan = job.plan(out, 2)
    job.add([13])
    shard(plan, 0), shard(plan, 1), merge(plan)
    assert Load(out, "", "").one("SELECT count(DISTINCT data_uri) FROM w") == 11
    plan = job.plan(out, 2)
    shard(plan, 0), shard(plan, 1)
    run(job.words(out), REJECTED)
    assert subprocess.run([BINARY, "merge", plan], capture_output=True).returncode != REJECTED
    job.assert_done(out)


@pytest.mark.parametrize("name", ["a.grib", "a.nc", "a.zarr"])
def test_one_large_file_is_shared_evenly(name, tmp_path, out):
    large = cube(np.linspace(-80, 80, 800), np.linspace(0, 170, 1500), pd.date_range("2020", periods=7, freq="h"))
    if name == "a.grib":
        field = T2M | {"grid": grid(1500, 800, (50, 10), (-0.1, 0.1)), "values": weather(1_200_000)}
        (tmp_path / name).write_bytes(b"".join(message(field | {"step": step}) for step in range(7)))
    elif name == "a.nc":
        save(large, tmp_path / name)
    else:
        large.to_zarr(tmp_path / name, encoding={"v": {"chunks": (1, 800, 1500)}})
    plan, rows = Job("grids", tmp_path / name).plan(out, 7), [0]
    for index in range(7):
        shard(plan, index)
        rows.append(sum(pq.read_metadata(part).num_rows for part in out.glob("_weather-mv/*/*.part")))
    assert set(np.diff(rows)) == {1_200_000}
    merge(plan, 0)
    digest = "SELECT count(*), bit_xor(hash(it)) FROM (SELECT * EXCLUDE data_import_time FROM w) it"
    assert Load(out, "", "").one(digest) == load(tmp_path / name, tmp_path / "direct").one(digest)


@pytest.mark.parametrize("kind", ["file", "bucket", "bigquery"])
def test_other_outputs(kind, tmp_path, bucket, request):
    job, options = job_of("grids", tmp_path), ["--geometry", "polygon"]
    out = {"file": tmp_path / "one.parquet", "bucket": bucket.uri("out", "s3")}.get(kind)
    out, staging = (out, []) if out else (request.getfixturevalue("table"), ["--temp_location", bucket.uri("tmp")])
    plan = job.plan(out, 5, *options, *staging)
    for index in (0, 1, 2, 3, 4, 2):
        shard(plan, index)
    merge(plan), merge(plan, 0)
    direct = load(job.source, tmp_path / "direct", *options, expect=REJECTED)
    if kind == "bigquery":
        out.assert_holds(direct.arrow())
        assert not [key for key in bucket.keys("tmp") if key.endswith((".parquet", ".part"))]
    elif kind == "bucket":
        assert_same_rows(bucket.download("out"), direct)
    else:
        assert_same_rows(Load(tmp_path, "", ""), direct)
