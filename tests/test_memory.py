"""The work in flight fits the memory that the process may use."""

import os
import resource

import numpy as np
import pandas as pd
import pytest
from gribs import T2M, grid, message
from harness import FAILED, WRONG_USAGE, command, load, run
from netcdfs import cube, save

MANY_THREADS = ["--direct_num_workers", "64"]


@pytest.fixture(scope="module")
def deflated(tmp_path_factory):
    dataset = cube(np.linspace(-80, 80, 700), np.linspace(0, 350, 1400), pd.date_range("2020", periods=48, freq="h"))
    dataset["v"] = dataset["v"].astype("f4")
    path = tmp_path_factory.mktemp("deflated") / "a.nc"
    dataset.to_netcdf(path, encoding={"v": {"zlib": True, "complevel": 1, "chunksizes": (3, 350, 700)}})
    return path


def threads_started(words, tmp_path, **how):
    run(["strace", "-f", "-e", "trace=clone,clone3", "-o", tmp_path / "trace", *words], **how)
    return sum("clone" in line and "resumed" not in line for line in (tmp_path / "trace").read_text().splitlines())


def cap(megabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))


@pytest.mark.parametrize("way", ["flag", "slurm"])
def test_threads_follow_the_memory(way, tmp_path, out):
    source = save(cube(), tmp_path / "a.nc")
    words = command(source, out / "a", *MANY_THREADS, *["--memory_limit", "1G"] * (way == "flag"))
    variables = {"SLURM_MEM_PER_NODE": "1024"} if way == "slurm" else {}
    assert threads_started(words, tmp_path, env=os.environ | variables) < 16
    assert threads_started(command(source, out / "b", *MANY_THREADS, "--memory_limit", "16G"), tmp_path) >= 64


def test_many_threads_stay_within_the_limit(deflated, out):
    words = command(deflated, out, *MANY_THREADS, "--memory_limit", "300M")
    assert int(run(["time", "--format=%M", *words]).stderr.split()[-1]) < 300 << 10


def test_many_threads_load_under_a_cap(deflated, out):
    assert load(deflated, out, *MANY_THREADS, preexec_fn=cap(1000)).one("SELECT count(v) FROM w") == 48 * 700 * 1400


def test_a_failed_allocation_is_an_error_with_advice(tmp_path, out):
    """A field that claims 400 million points, in a packing that is decoded whole."""
    small = message(T2M | {"grid": grid(20, 20, step=(-0.001, 0.001)), "repack": "grid_ccsds"})
    large = small.replace((20).to_bytes(4) * 2, (20_000).to_bytes(4) * 2).replace(
        (400).to_bytes(4), (20_000**2).to_bytes(4)
    )
    (tmp_path / "a.grib").write_bytes(large)
    assert "not enough memory" in load(tmp_path, out, expect=FAILED, preexec_fn=cap(600)).stderr
    assert not list(out.glob("*.parquet"))


def test_a_limit_needs_its_unit(tmp_path, out):
    assert "such as 500M" in load(tmp_path, out, "--memory_limit", "500", expect=WRONG_USAGE).stderr
