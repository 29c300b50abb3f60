#!/usr/bin/env python3
"""Times sites, regions and daily means on two days of hourly fields in each format, beside hand-tuned scripts.

It fails if an answer differs, or if weather-mv is not twice as fast. CDO takes part if it is on the PATH.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from make_inputs import GLOBAL, HRRR, VARIABLES, dataset, grid_keys, hours, write_grib

QUESTIONS = {
    "sites": "--points {}/sites.csv --interpolation bilinear",
    "regions": "--regions {}/regions.geojson",
    "daily": "--resample day",
}
FORMATS = ["grib-simple", "grib-ccsds", "netcdf-deflate", "zarr", "grib-lambert"]
ANSWER = "SELECT count(*), avg(t2m), avg(t2m * t2m), avg(msl) FROM '{}/*.parquet'"
DAYS = 2
LEAST_SPEED = 2


def write_days(root: Path, name: str) -> None:
    rng = np.random.default_rng(1)
    for day in range(DAYS):
        path = root / f"day{day}"
        if name == "grib-simple":
            write_grib(path.with_suffix(".grib"), rng, grid_keys(*GLOBAL), hours(day, 24), 1, "grid_simple", 16)
        elif name == "grib-ccsds":
            write_grib(path.with_suffix(".grib"), rng, grid_keys(*GLOBAL), hours(day, 24), 2, "grid_ccsds", 12)
        elif name == "grib-lambert":
            write_grib(path.with_suffix(".grib"), rng, HRRR, hours(day, 24), 2, "grid_complex_spatial_differencing", 10)
        elif name == "netcdf-deflate":
            layout = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (8, 241, 480)}
            dataset(rng, hours(day, 24)).to_netcdf(path.with_suffix(".nc"), encoding=dict.fromkeys(VARIABLES, layout))
    if name == "zarr":
        days = xr.concat([dataset(rng, hours(day, 24)) for day in range(DAYS)], "time")
        days.to_zarr(root / "store.zarr", zarr_format=2, encoding={it: {"chunks": (1, 721, 1440)} for it in days})


def write_places(root: Path, name: str) -> None:
    """1,000 sites, and 2,000 regions with wavy edges that tile most of the grid."""
    rng = np.random.default_rng(1)
    west, south, east, north = (-118, 27, -77, 47) if "lambert" in name else (2, -60, 358, 75)
    positions = np.c_[rng.uniform(west, east, 2000), rng.uniform(south, north, 2000)].round(4)
    pd.DataFrame(positions[:1000, ::-1], columns=["latitude", "longitude"]).to_csv(
        root / "sites.csv", index_label="name"
    )

    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(positions)))
    size = (east - west) / 356
    cells = shapely.segmentize(shapely.intersection(cells, shapely.box(west, south, east, north)), 0.05 * size)
    cells = shapely.transform(cells, lambda xy: np.round(xy + 0.1 * size * np.sin(3 * xy[:, ::-1] / size), 6))
    features = [
        {"type": "Feature", "properties": {"name": str(index)}, "geometry": cell.__geo_interface__}
        for index, cell in enumerate(cells)
    ]
    (root / "regions.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def ensure(inputs: Path, name: str) -> tuple[Path, Path]:
    """The folders of the days and of the places, which are written on first use."""
    root, places = inputs / f"days-{name}", inputs / f"places-{name}"
    if not (places / "regions.geojson").exists():
        for folder, write in ((root, write_days), (places, write_places)):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            write(folder, name)
    return root, places


def measure(command: list, out: Path, runs: int) -> tuple[float, float, tuple]:
    """The median of the seconds, the peak megabytes and the answer."""
    seconds = []
    for _ in range(runs):
        shutil.rmtree(out, ignore_errors=True)
        started = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
        seconds.append(time.perf_counter() - started)
    answer = duckdb.execute(ANSWER.format(out)).fetchall()[0] if any(out.glob("*.parquet")) else ()
    return statistics.median(seconds), int(done.stderr.split()[-1]) / 1024, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=FORMATS)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/weather-mv")
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir()) / "weather-mv-bench")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    has_missed = False
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as scratch:
        out = Path(scratch) / "out"
        for name in args.formats:
            root, places = ensure(args.inputs, name)
            for question, flags in QUESTIONS.items():
                has_cdo = question == "daily" and name != "zarr" and shutil.which("cdo")
                script = [sys.executable, Path(__file__).with_name("question_peers.py")]
                peers = [question, "daily_cdo"] if has_cdo else [question]
                theirs = [measure([*script, peer, root, places, out], out, args.runs) for peer in peers]
                ours = [args.binary, "-i", root, "-o", out, *flags.format(places).split()]
                seconds, megabytes, answer = measure(ours, out, args.runs)

                fastest = min(their_seconds for their_seconds, _, _ in theirs)
                agrees = np.allclose(answer, theirs[0][2], rtol=1e-5)
                figures = f"{fastest:6.2f} s {seconds:6.2f} s {fastest / seconds:5.1f}x {megabytes:4.0f} MB"
                print(f"{name:15} {question:8} {figures}{'' if agrees else ' but the answers differ'}", flush=True)
                has_missed |= not agrees or fastest < LEAST_SPEED * seconds
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
