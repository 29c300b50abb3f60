#!/usr/bin/env python3
"""Times each command on awkward inputs at two sizes. Exits 1 if time outgrows them, or memory its limit."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import eccodes
import numpy as np
import rasterio
import xarray as xr
from compare import BINARY, MAX_MEMORY_MB, SCRATCH

GROWTH = 10
DICE = np.random.default_rng(7)


def field(rows: int, columns: int) -> np.ndarray:
    smooth = 280 + 20 * np.sin(np.arange(rows)[:, None] / 31) * np.cos(np.arange(columns) / 47)
    return (smooth + DICE.normal(0, 0.3, smooth.shape)).astype("f4")


def messages(values: np.ndarray, packing: dict[str, Any], each: Iterable[dict[str, int]]) -> Iterable[bytes]:
    handle, (rows, columns) = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2"), values.shape
    edges = {"latitudeOfFirstGridPoint": 60_000_000, "latitudeOfLastGridPoint": 60_000_000 - 100_000 * (rows - 1)}
    edges |= {"longitudeOfFirstGridPoint": 0, "longitudeOfLastGridPoint": 100_000 * (columns - 1), "Ni": columns}
    edges |= {"iDirectionIncrement": 100_000, "jDirectionIncrement": 100_000, "Nj": rows}
    for key, value in (edges | {"productDefinitionTemplateNumber": 1} | packing).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, values.ravel().astype(float))
    for keys in each:
        for key, value in keys.items():
            eccodes.codes_set(handle, key, value)
        yield eccodes.codes_get_message(handle)


def grib(values: np.ndarray, packing: dict[str, Any], each: list[dict[str, int]]) -> Callable[[Path, int], None]:
    def make(folder: Path, size: int) -> None:
        with (folder / "a.grib").open("wb") as file:
            file.writelines(messages(values, packing, (it | {"step": step} for step in range(size) for it in each)))

    return make


def tiny_files(folder: Path, size: int) -> None:
    for number, content in enumerate(messages(field(9, 11), {}, ({"step": it % 240} for it in range(10_000 * size)))):
        (folder / f"{number}.grib").write_bytes(content)


def cube(times: int, rows: int, columns: int, variables: int = 1) -> xr.Dataset:
    axes = {"time": np.arange(times).astype("M8[h]"), "lat": np.arange(rows) / 20, "lon": np.arange(columns) / 20}
    values = field(rows, columns) + DICE.random((times, 1, 1), "f4")
    return xr.Dataset({f"v{number}": (tuple(axes), values) for number in range(variables)}, axes)


def time_chunks(folder: Path, size: int) -> None:
    encoding = {"v0": {"zlib": True, "complevel": 1, "chunksizes": (2000, 10, 10)}}
    cube(2000, 30 * size, 100).to_netcdf(folder / "a.nc", encoding=encoding)


def image(folder: Path, size: int) -> None:
    corner, values = rasterio.Affine(0.001, 0, 0, 0, -0.001, 60), field(1000 * size, 5000)
    with rasterio.open(
        folder / "a.tif", "w", "GTiff", 5000, 1000 * size, 1, "EPSG:4326", corner, "float32", tiled=True
    ) as it:
        it.write(values, 1)


def shapes() -> dict[str, Callable[[Path, int], object]]:
    showers = np.where(field(700, 900) > 297, field(700, 900), 9999)
    parameters = [{"parameterCategory": 192 + it // 50, "parameterNumber": 192 + it % 50} for it in range(700)]
    return {
        "700 variables, GRIB": grib(field(181, 360), {"bitsPerValue": 11}, parameters),
        "137 levels, 24 bits": grib(field(301, 500), {"bitsPerValue": 24}, [{"level": it + 1} for it in range(137)]),
        "50 members, CCSDS": grib(field(451, 900), {"packingType": "grid_ccsds"}, [{"number": it} for it in range(50)]),
        "sparse, 5 bits": grib(showers, {"bitmapPresent": 1, "bitsPerValue": 5}, [{"level": it} for it in range(40)]),
        "tiny files": tiny_files,
        "time-chunked NetCDF": time_chunks,
        "700 variables, NetCDF": lambda folder, size: cube(size, 100, 200, 700).to_netcdf(folder / "a.nc"),
        "Zarr": lambda folder, size: cube(24 * size, 500, 700).to_zarr(folder / "a.zarr"),
        "GeoTIFF": image,
    }


def timed(words: list[Any], scratch: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    started = time.perf_counter()
    subprocess.run(["/usr/bin/time", "-f", "%M", "-o", scratch / "peak", *words], capture_output=True, check=True)
    return time.perf_counter() - started, int((scratch / "peak").read_text()) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--only", default="", help="a part of the names of the inputs to time")
    args, met = parser.parse_args(), True
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name:
        inputs, out = Path(name, "in"), Path(name, "out")
        commands = {
            "load": ["-i", inputs, "-o", out],
            "rerun": ["-i", inputs, "-o", out],
            "file": ["-i", inputs, "-o", out / "one/one.parquet"],
            "inspect": ["inspect", inputs],
            "map": ["map", out, "-o", out / "map.html"],
        }
        for shape, make in (it for it in shapes().items() if args.only in it[0]):
            figures = []
            for size in (1, GROWTH):
                inputs.mkdir()
                make(inputs, size)
                figures.append([timed([args.binary, *words], Path(name)) for words in commands.values()])
                shutil.rmtree(inputs)
                shutil.rmtree(out)
            for command, (small, _), (large, memory) in zip(commands, *figures, strict=True):
                is_met = large <= 1.5 * GROWTH * small + 0.1 and memory <= MAX_MEMORY_MB
                verdict = "" if is_met else " missed"
                print(f"{shape:22} {command:8} {small:6.2f} s {large:6.2f} s {memory:5.0f} MB{verdict}", flush=True)
                met &= is_met
    sys.exit(not met)


if __name__ == "__main__":
    main()
