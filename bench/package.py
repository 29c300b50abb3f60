#!/usr/bin/env python3
"""Times each function of the installed Python package on one small file and on many, beside xarray.

Each is a whole process, with its imports. xarray reads a sample of the many files, and its time is scaled up.
`stream` passes copies of a large file through `read`, and prints the peak memory.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from copies import copy_later
from make_inputs import ensure, grid_keys, hours, write_grib

# Each program has its input in `path`, and an output in `out`.
OURS = {
    "read": "wm.read(path).to_pandas()",
    "scan": "wm.scan(path).select('t2m').mean().collect()",
    "sql": "wm.sql(path, 'SELECT avg(t2m) FROM weather').fetchall()",
    "load": "wm.load(path, out)",
    "inspect": "wm.inspect(path)",
}
XARRAY = """
import pathlib, time, xarray
how = {"engine": "cfgrib", "indexpath": ""} if "grib" in path else {}
first, *others = sorted(pathlib.Path(path).iterdir())[:101]
xarray.open_dataset(first, **how).to_dataframe()
started = time.perf_counter()
frames = [xarray.open_dataset(file, **how).to_dataframe() for file in others]
print(time.perf_counter() - started)
"""
STREAM = "print(sum(batch.num_rows for batch in wm.read(path)))"
LATITUDES, LONGITUDES = np.arange(60, 50, -0.5), np.arange(0, 10, 0.5)


def measure(program: str, path: Path) -> tuple[float, float, str]:
    """The seconds, the peak megabytes and the output of a program."""
    out = path.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    words = [sys.executable, "-c", f"import sys; path, out = sys.argv[1:]\n{program}", str(path), str(out)]
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True, text=True, check=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout.strip()


def write_small_files(folder: Path, kind: str, count: int) -> None:
    folder.mkdir()
    rng = np.random.default_rng(1)
    if kind == "grib":
        first = folder / "0.grib"
        write_grib(first, rng, grid_keys(LATITUDES, LONGITUDES), hours(0, 1), 1, "grid_simple", 16)
        for day in range(1, count):
            copy_later(first, folder / f"{day}.grib", day)
        return
    for index, day in enumerate(pd.date_range("1990-01-01", periods=count)):
        values = rng.normal(280, 5, (1, len(LATITUDES), len(LONGITUDES))).astype("f4")
        axes = {"time": [day], "latitude": LATITUDES, "longitude": LONGITUDES}
        xr.Dataset({"t2m": (list(axes), values)}, axes).to_netcdf(folder / f"{index}.nc")


def small_files(args: argparse.Namespace, scratch: Path) -> None:
    for kind in ("grib", "netcdf"):
        for count in (1, args.files):
            write_small_files(folder := scratch / f"{kind}-{count}", kind, count)
            seconds, _, for_sample = measure(XARRAY, folder)
            seconds += float(for_sample) * (max(count - 1, 100) / 100 - 1)
            figures = [f"xarray {seconds:.2f} s"]
            for name, call in OURS.items():
                seconds, memory, _ = min(measure(f"import weather_mv as wm; {call}", folder) for _ in range(2))
                figures.append(f"{name} {seconds:.2f} s {memory:.0f} MB")
            print(f"{count} {kind}:", ", ".join(figures), flush=True)


def stream(args: argparse.Namespace, scratch: Path) -> None:
    source = min(ensure(args.inputs, "grib-simple", 1, 1).iterdir())
    (folder := scratch / "large").mkdir()
    for day in range(int(args.gigabytes * 1e9 / source.stat().st_size) + 1):
        copy_later(source, folder / f"{day}.grib", day)
    seconds, memory, rows = measure(f"import weather_mv as wm; {STREAM}", folder)
    print(f"{args.gigabytes} GB, {int(rows):,} rows: {seconds:.1f} s, {memory:.0f} MB")


def main() -> None:
    cases = {"small": small_files, "stream": stream}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir()) / "weather-mv-bench")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--gigabytes", type=float, default=10)
    args = parser.parse_args()
    for case in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[case](args, Path(scratch))


if __name__ == "__main__":
    main()
