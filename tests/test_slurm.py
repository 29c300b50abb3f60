"""Loads on a real SLURM of one node."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import services
from clusters import job_of, killing_program
from harness import BINARY, FAILED, REJECTED, ROOT, missing, run
from rainfall import Dataset
from streams import wait_until


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("slurmctld") or os.geteuid():
        missing("SLURM is not installed, or the tests are not run as root")
    with services.slurm(tmp_path_factory.mktemp("slurm"), array_size=41) as settings:
        yield settings


@pytest.fixture
def slurm(cluster, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_CONF", str(cluster))
    monkeypatch.chdir(tmp_path)
    yield ["--runner", "slurm", "--wait"]
    assert not run(["squeue", "--noheader"]).stdout


@pytest.mark.parametrize(
    ("kind", "shards"), [("stations", 1), ("grids", 7), ("ensemble", 7), ("grids", 100), ("ensemble", 100)]
)
def test_the_tables_equal_those_of_one_process(kind, shards, slurm, tmp_path):
    odd = tmp_path / 'it\'s "100%j" $(touch x) `a` b'
    job = job_of(kind, odd, files=100 if (kind, shards) == ("ensemble", 100) else 12)
    done = run(job.words(odd / "out", *slurm, "--num_shards", shards, "--slurm_logs", odd / "logs"), REJECTED)
    job.assert_done(odd / "out")
    assert "003." in done.stderr and "squeue --jobs" in done.stderr and list(odd.glob("logs/*merge*.log"))
    assert len(re.findall(r"the array \d+", done.stdout)) == (3 if (kind, shards) == ("ensemble", 100) else 1)


@pytest.mark.parametrize("kind", ["grids", "ensemble"])
def test_a_killed_shard_is_all_that_runs_again(kind, slurm, tmp_path, out):
    job = job_of(kind, tmp_path, files=2)
    run(job.words(out))
    earlier, options = job.tables(out), ["--num_shards", 7, "--worker_binary", killing_program(tmp_path, 4)]
    words = job.add(range(3, 15)).words(out, *slurm, *options, *(["--overwrite"] if kind != "grids" else []))
    run([word for word in words if word != "--wait"])
    failed = run(words, FAILED)
    assert "under way" in failed.stdout and "have failed: 4;" in failed.stderr and job.tables(out) == earlier
    for name in ("kill", "calls"):
        (tmp_path / name).unlink()
    run(words, REJECTED)
    assert [call.split()[0] for call in (tmp_path / "calls").read_text().splitlines()] == ["shard", "merge"]
    job.assert_done(out)


def test_the_launch_line_of_the_rainfall_pipeline(slurm, tmp_path):
    job = job_of("ensemble", tmp_path / "a b")
    settings = {"WEATHER_MV": BINARY, "ENSEMBLE_ROOT": job.source, "PDIR": tmp_path / "p d", "SLURM_PARTITION": "other"}
    settings |= {"ENSEMBLE_NUM_SHARDS": 3, "ENSEMBLE_MAX_FILES": 8, "EINGEST_CORES": 2, "EMERGE_TIME_MIN": 7}
    launch = ROOT / "scripts/slurm/submit_ensemble_ingest.sh"
    done = run([launch], env=os.environ | {name: str(value) for name, value in settings.items()})
    array, merge = (
        run(["scontrol", "show", "job", id]).stdout for id in re.findall(r"(?:array|job) (\d+)", done.stdout)
    )
    assert "CPUs/Task=2" in array and "Partition=other" in array and "MinMemoryNode=1000M" in array
    assert "TimeLimit=00:07:00" in merge and "KillOInInvalidDependent=Yes" in merge
    wait_until(lambda: not run(["squeue", "--noheader"]).stdout)
    tables = Dataset(tmp_path / "p d/ensemble_transcriptions_parquet", "")
    assert tables.one("SELECT list(file_id ORDER BY file_id) FROM ensemble_files") == [1, 2, 3, 4, 5, 6, 7]


def test_a_dry_run_prints_the_scripts_and_a_refusal_is_passed_on(slurm, tmp_path, out):
    job = job_of("grids", tmp_path, files=2)
    scripts = run(job.words(out, *slurm, "--dry-run", "--shard_cores", 3, "--slurm_qos", "long")).stdout
    for expected in ("--array=0-40", "--array=0-17", "afterok", "--qos=long", "--direct_num_workers 3 --shard_index"):
        assert expected in scripts
    assert not out.exists()
    assert "invalid partition" in run(job.words(out, *slurm, "--slurm_partition", "none"), FAILED).stderr.lower()


def test_the_command_of_the_wheel_runs_the_shards(slurm, tmp_path, out):
    job = job_of("grids", tmp_path)
    run([Path(sys.executable).with_name("weather-mv"), *job.words(out, *slurm, "--num_shards", 2)[1:]], REJECTED)
    job.assert_done(out)


def test_the_queue_is_asked_for_hidden_partitions_of_the_jobs_cluster(tmp_path, out):
    """Several clusters would need SLURM's database, so scripts stand in for its commands."""
    scripts = {"sbatch": "echo '7;far'", "squeue": f'echo "$@" >> {tmp_path}/asked; echo CLUSTER: far'}
    scripts["scontrol"] = f'echo "$@" > {tmp_path}/limits'
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    words = job_of("grids", tmp_path / "job").words(out, "--runner", "slurm", "--wait", "--slurm_option=--clusters=far")
    run(words, FAILED, cwd=tmp_path, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    asked = (tmp_path / "asked").read_text().splitlines()
    assert len(asked) == 2 and all("--all --clusters=far" in line for line in asked)
    assert (tmp_path / "limits").read_text() == "--clusters=far show config\n"
