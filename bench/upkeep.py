#!/usr/bin/env python3
"""Times adding a column to a large table, and compacting many small parts, each beside a copy of the same files.

Every time includes a `sync`. The tables are written to a disk, which needs room for twice the larger one.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import xarray as xr
from compare import BINARY
from copies import copy_later
from make_inputs import REGION, ensure, grid_keys, hours, write_grib


def timed(*words: Any) -> tuple[float, float]:
    """The seconds until all that the command wrote is on the disk, and its peak memory in megabytes."""
    subprocess.run(["sync"], check=True)
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    subprocess.run(["sync"], check=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024


def gigabytes_of(out: Path) -> float:
    return sum(part.stat().st_size for part in out.glob("*.parquet")) / 1e9


def count_parts(out: Path) -> int:
    return len(list(out.glob("*.parquet")))


def count_values(out: Path, column: str) -> int:
    ((count,),) = duckdb.execute(f"SELECT count({column}) FROM read_parquet(?)", [f"{out}/*.parquet"]).fetchall()
    return count


def load_copy(binary: Path, source: Path, out: Path, day: int) -> None:
    """Loads `source` as if it were that of a later day."""
    copy = out.with_name(f"day{day}.grib")
    copy_later(source, copy, day)
    subprocess.run([binary, "-i", copy, "-o", out, "--log_level", "1"], check=True)
    copy.unlink()


def compare_with_copying(what: str, out: Path, *words: Any) -> None:
    parts, gigabytes, values = count_parts(out), gigabytes_of(out), count_values(out, "t2m")
    copy = out.with_name("copy")
    copy_seconds, _ = timed("cp", "-r", "--reflink=never", out, copy)
    shutil.rmtree(copy)

    seconds, megabytes = timed(*words)
    assert count_values(out, "t2m") == values
    print(
        f"{what}, {gigabytes:.2f} GB, from {parts:,} parts to {count_parts(out):,}: {seconds:.2f} s and"
        f" {megabytes:.0f} MB, which is {seconds / copy_seconds:.1f} times the {copy_seconds:.2f} s of copying",
        flush=True,
    )


def add_column(args: argparse.Namespace, folder: Path) -> None:
    (source,) = ensure(args.inputs, "grib-simple", 1, 0.5).iterdir()
    out, day = folder / "out", 0
    while gigabytes_of(out) < args.gigabytes:
        load_copy(args.binary, source, out, day)
        day += 1

    axes = {"time": pd.to_datetime(["2019-12-31"]), "latitude": [50.0], "longitude": [10.0]}
    xr.Dataset({"rain": (tuple(axes), np.ones((1, 1, 1), "f4"))}, axes).to_netcdf(folder / "rain.nc")
    compare_with_copying("adding a column", out, args.binary, "-i", folder / "rain.nc", "-o", out)
    assert count_values(out, "rain") == 1


def compact(args: argparse.Namespace, folder: Path) -> None:
    source, out = folder / "small.grib", folder / "out"
    write_grib(source, np.random.default_rng(1), grid_keys(*REGION), hours(0, 4), 1, "grid_simple", 16)
    for day in range(args.parts):
        load_copy(args.binary, source, out, day)
    compare_with_copying("compacting", out, args.binary, "compact", out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir()) / "weather-mv-bench")
    parser.add_argument("--gigabytes", type=float, default=10, help="the size of the table that gets a column")
    parser.add_argument("--parts", type=int, default=5000, help="how many small parts are compacted")
    args = parser.parse_args()
    args.inputs.mkdir(exist_ok=True)
    for measure in (add_column, compact):
        with tempfile.TemporaryDirectory(dir=args.inputs) as folder:
            measure(args, Path(folder))


if __name__ == "__main__":
    main()
