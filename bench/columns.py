#!/usr/bin/env python3
"""Times conventions, labels and `--merge` beside a plain load, and turned winds beside a hand-tuned script."""

import argparse
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import eccodes
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CHANGES = {
    "--units": ["--units", "t2m=degC"],
    "--longitude_range": ["--longitude_range", "180"],
    "labels": ["--label", "model=ifs", "--attributes", "centre", "--path_pattern", "{name}.*"],
}
ONE_DEGREE = {
    "Ni": 360,
    "Nj": 181,
    "iDirectionIncrementInDegrees": 1,
    "jDirectionIncrementInDegrees": 1,
    "latitudeOfFirstGridPointInDegrees": 90,
    "latitudeOfLastGridPointInDegrees": -90,
    "longitudeOfFirstGridPointInDegrees": 0,
    "longitudeOfLastGridPointInDegrees": 359,
}


def message(keys: dict[str, Any], points: int, seed: int) -> bytes:
    """Smooth values with some noise."""
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, value in keys.items():
        eccodes.codes_set(handle, key, value)
    noise = np.random.default_rng(seed).normal(0, 0.3, points)
    eccodes.codes_set_values(handle, 10 * np.sin(np.arange(points) / 300 + seed) + noise)
    encoded: bytes = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


def write_winds(folder: Path) -> None:
    """Twelve hours of wind and temperature on HRRR's grid, with the winds along its axes."""
    from make_inputs import HRRR

    grid = HRRR | {"resolutionAndComponentFlags": 8}
    folder.mkdir()
    for hour in range(12):
        fields = [grid | {"shortName": name, "step": hour, "bitsPerValue": 12} for name in ("10u", "10v", "2t")]
        messages = (message(keys, 1799 * 1059, 3 * hour + index) for index, keys in enumerate(fields))
        (folder / f"f{hour:02}.grib2").write_bytes(b"".join(messages))


def write_single_fields(folder: Path) -> None:
    """2,000 fields, which are 20 variables at 100 steps: each in a file of its own, and all in one."""
    (folder / "apart").mkdir(parents=True)
    with (folder / "whole.grib2").open("wb") as whole:
        for step in range(100):
            for number in range(20):
                keys = ONE_DEGREE | {"parameterCategory": 1, "parameterNumber": number, "step": step}
                encoded = message(keys | {"bitsPerValue": 16}, 360 * 181, 20 * step + number)
                (folder / f"apart/{step}-{number}.grib2").write_bytes(encoded)
                whole.write(encoded)


@cache
def geometry(sample: Path) -> tuple[Any, ...]:
    """The positions, and the sine and the cosine of the angle of the grid. Each process works them out once."""
    with sample.open("rb") as file:
        handle = eccodes.codes_grib_new_from_file(file)
    latitudes, longitudes = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
    angle = (np.sin(np.radians(38.5)) * np.radians(longitudes - 262.5)).astype("f4")
    return pa.array(latitudes), pa.array(longitudes), np.sin(angle), np.cos(angle)


def turn_file(path: Path, sample: Path, out: Path) -> None:
    latitudes, longitudes, sine, cosine = geometry(sample)
    fields = {}
    with path.open("rb") as file:
        while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
            fields[eccodes.codes_get(handle, "cfVarName")] = eccodes.codes_get_array(handle, "values", np.float32)
            step = eccodes.codes_get(handle, "endStep")
            eccodes.codes_release(handle)
    u, v = fields["u10"], fields["v10"]
    fields |= {"u10": u * cosine + v * sine, "v10": v * cosine - u * sine}
    constants = {"step": pa.repeat(3600.0 * step, len(u)), "data_uri": pa.repeat(str(path), len(u))}
    table = pa.table(constants | {"latitude": latitudes, "longitude": longitudes} | fields)
    pq.write_table(table, out / f"{path.stem}.parquet", compression="zstd", use_dictionary=[*constants, "t2m"])


def turn_by_script(folder: Path, out: Path) -> None:
    out.mkdir()
    paths = sorted(folder.iterdir())
    with multiprocessing.Pool() as pool:
        pool.starmap(turn_file, [(path, paths[0], out) for path in paths])


def with_units(source: Path) -> Path:
    """A copy of some inputs in which `t2m` says that it is in kelvins."""
    import netCDF4
    import zarr

    copy = source.with_name(f"{source.name}-units")
    if not copy.exists():
        shutil.copytree(source, copy)
        for path in copy.glob("*.nc"):
            with netCDF4.Dataset(path, "r+") as dataset:
                dataset["t2m"].units = "K"
        for path in copy.glob("*.zarr"):
            zarr.open_array(path / "t2m").attrs["units"] = "K"
            zarr.consolidate_metadata(path)
    return copy


def medians(commands: dict[str, list[Any]], out: Path, runs: int) -> dict[str, float]:
    """The commands take turns, so that all meet the same noise."""
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, words in commands.items():
            shutil.rmtree(out, ignore_errors=True)
            started = time.perf_counter()
            subprocess.run([*words, out], check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times) for name, times in seconds.items()}


def compare(args: argparse.Namespace, out: Path) -> None:
    # The script's own process must not pay for importing what makes the inputs.
    from make_inputs import ensure

    def load(source: Path, *flags: str) -> list[Any]:
        return [args.binary, "-i", source, *flags, "-o"]

    for workload in ("grib-simple", "netcdf-packed", "zarr"):
        source = with_units(ensure(args.inputs, workload, 1, 2))
        commands = {"plain": load(source)} | {name: load(source, *flags) for name, flags in CHANGES.items()}
        seconds = medians(commands, out, 3 * args.runs)
        ratios = ", ".join(f"{name} {seconds[name] / seconds['plain']:.2f}" for name in CHANGES)
        print(f"{workload}: {seconds['plain']:.3f} s plain; as ratios to that, {ratios}", flush=True)

    fields, winds = args.inputs / "single-fields", args.inputs / "winds"
    if not fields.exists():
        write_single_fields(fields)
    seconds = medians({"whole": load(fields / "whole.grib2"), "apart": load(fields / "apart", "--merge")}, out, 9)
    print(f"--merge of 2,000 files: {seconds['apart']:.3f} s, and {seconds['whole']:.3f} s for one file", flush=True)

    if not winds.exists():
        write_winds(winds)
    commands = {"script": [sys.executable, __file__, "--script", winds], "turned": load(winds)}
    seconds = medians(commands | {"stored": load(winds, "--winds", "grid")}, out, args.runs)
    print(
        f"turned winds: {seconds['turned']:.2f} s, which is {seconds['script'] / seconds['turned']:.1f} times as fast"
        f" as the script's {seconds['script']:.2f} s; {seconds['stored']:.2f} s with --winds grid"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/weather-mv")
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir()) / "weather-mv-bench")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--script", type=Path, nargs=2, help="run only the hand-tuned script, from a folder to another")
    args = parser.parse_args()
    if args.script:
        turn_by_script(*args.script)
        return
    args.inputs.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as scratch:
        compare(args, Path(scratch) / "out")


if __name__ == "__main__":
    main()
