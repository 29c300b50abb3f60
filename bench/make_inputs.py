#!/usr/bin/env python3
"""Writes the benchmark's inputs: synthetic weather in the layouts that real providers use."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

# name: (ecCodes paramId, mean, spread)
VARIABLES = {"t2m": (167, 280, 15), "u10": (165, 0, 6), "v10": (166, 0, 5), "msl": (151, 101000, 1200)}
MONTHS = "January February March April May June July August September October November December".split()
GLOBAL = (np.linspace(90, -90, 721), np.arange(1440) * 0.25)
REGION = (np.linspace(61, 49, 49), np.arange(57) * 0.25)
HRRR = {
    "gridDefinitionTemplateNumber": 30,
    "shapeOfTheEarth": 6,
    "Nx": 1799,
    "Ny": 1059,
    "DxInMetres": 3000,
    "DyInMetres": 3000,
    "latitudeOfFirstGridPointInDegrees": 21.138123,
    "longitudeOfFirstGridPointInDegrees": 237.280472,
    "LoVInDegrees": 262.5,
    "LaDInDegrees": 38.5,
    "Latin1InDegrees": 38.5,
    "Latin2InDegrees": 38.5,
    "scanningMode": 64,
    "resolutionAndComponentFlags": 0,
}


def field(rng: np.random.Generator, shape: tuple[int, int], mean: float, spread: float) -> np.ndarray:
    """A field with the atmosphere's red spectrum, so that it compresses as real ones do."""
    k = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])[None, :])
    k[0, 0] = np.inf
    noise = rng.normal(size=k.shape) + 1j * rng.normal(size=k.shape)
    values = np.fft.irfft2(noise * k**-1.7, s=shape)
    return mean + spread * values / values.std()


def grid_keys(lats: np.ndarray, lons: np.ndarray) -> dict[str, float]:
    """What ecCodes needs for a regular grid."""
    keys = {
        "latitudeOfFirstGridPoint": lats[0],
        "latitudeOfLastGridPoint": lats[-1],
        "longitudeOfFirstGridPoint": lons[0],
        "longitudeOfLastGridPoint": lons[-1],
        "iDirectionIncrement": lons[1] - lons[0],
        "jDirectionIncrement": lats[0] - lats[1],
    }
    return {"Ni": len(lons), "Nj": len(lats)} | {f"{key}InDegrees": float(value) for key, value in keys.items()}


def write_grib(
    path: Path, rng: np.random.Generator, grid: dict, times: pd.DatetimeIndex, edition: int, packing: str, bits: int
) -> None:
    """`grid` has the keys that define the grid for ecCodes."""
    shape = (grid["Nj"], grid["Ni"]) if "Ni" in grid else (grid["Ny"], grid["Nx"])
    with path.open("wb") as out:
        for time in times:
            for param, mean, spread in VARIABLES.values():
                message = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
                keys = grid | {
                    "dataDate": int(time.strftime("%Y%m%d")),
                    "dataTime": time.hour * 100,
                    "paramId": param,
                    "packingType": packing,
                    "bitsPerValue": bits,
                }
                for key, value in keys.items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, field(rng, shape, mean, spread).ravel())
                eccodes.codes_write(message, out)
                eccodes.codes_release(message)


def hours(day: int, count: int) -> pd.DatetimeIndex:
    return pd.date_range(pd.Timestamp("2020-01-01") + pd.Timedelta(days=day), periods=count, freq="h")


def dataset(rng: np.random.Generator, times: pd.DatetimeIndex, is_rounded: bool = True) -> xr.Dataset:
    """Global fields. Rounded ones are on 16-bit steps, as reanalyses converted from GRIB are."""
    lats, lons = GLOBAL
    data = {}
    for name, (_, mean, spread) in VARIABLES.items():
        step = 2.0 ** np.ceil(np.log2(8 * spread / 65535))
        cube = np.stack([field(rng, (len(lats), len(lons)), mean, spread) for _ in times])
        if is_rounded:
            cube = np.round(cube / step) * step
        data[name] = (("time", "latitude", "longitude"), cube.astype("f4"))
    return xr.Dataset(data, {"time": times, "latitude": lats, "longitude": lons})


def grib(edition: int, packing: str, bits: int) -> Callable:
    def make(root: Path, rng: np.random.Generator, scale: float) -> None:
        for day in range(max(1, round(2 * scale))):
            write_grib(root / f"day{day:03}.grib", rng, grid_keys(*GLOBAL), hours(day, 6), edition, packing, bits)

    return make


def grib_many_small(root: Path, rng: np.random.Generator, scale: float) -> None:
    for day in range(round(300 * scale)):
        write_grib(root / f"day{day:04}.grib", rng, grid_keys(*REGION), hours(day, 4), 1, "grid_simple", 16)


def grib_lambert(root: Path, rng: np.random.Generator, scale: float) -> None:
    """HRRR's grid and packing, in one file for each hour."""
    times = hours(0, max(1, round(6 * scale)))
    for index in range(len(times)):
        path = root / f"hour{index:03}.grib"
        write_grib(path, rng, HRRR, times[index : index + 1], 2, "grid_complex_spatial_differencing", 10)


def netcdf_floats(root: Path, rng: np.random.Generator, scale: float) -> None:
    """Model output that was never packed, in one chunk for each time, as CMIP has it."""
    layout = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (1, 721, 1440)}
    for day in range(max(1, round(2 * scale))):
        fields = dataset(rng, hours(day, 6), is_rounded=False)
        fields.to_netcdf(root / f"day{day:03}.nc", encoding=dict.fromkeys(VARIABLES, layout))


def netcdf_packed(root: Path, rng: np.random.Generator, scale: float) -> None:
    for day in range(max(1, round(2 * scale))):
        ds = dataset(rng, hours(day, 6))
        encoding = {
            name: {
                "dtype": "i2",
                "_FillValue": -32767,
                "add_offset": float(v.max() + v.min()) / 2,
                "scale_factor": float(v.max() - v.min()) / 65500,
            }
            for name, v in ds.items()
        }
        ds.to_netcdf(root / f"day{day:03}.nc", format="NETCDF3_64BIT", encoding=encoding)


def netcdf_deflate(root: Path, rng: np.random.Generator, scale: float) -> None:
    layout = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": (3, 361, 720)}
    for day in range(max(1, round(2 * scale))):
        dataset(rng, hours(day, 6)).to_netcdf(root / f"day{day:03}.nc", encoding=dict.fromkeys(VARIABLES, layout))


def zarr_store(root: Path, rng: np.random.Generator, scale: float) -> None:
    ds = dataset(rng, hours(0, max(1, round(12 * scale))))
    ds.to_zarr(root / "store.zarr", zarr_format=2, encoding={name: {"chunks": (1, 721, 1440)} for name in ds})


def stations(root: Path, rng: np.random.Generator, scale: float) -> None:
    for index in range(round(8690 * scale)):
        name = f"STATION-{index:05}"
        first, count = rng.integers(1850, 1920), 10 * rng.integers(1, 8)
        rain = np.round(rng.gamma(3, 1, (12, count)), 2)
        rain[:, rng.random(count) < 0.2] = np.nan
        rows: list[list] = [
            [name],
            [
                "Grid ref",
                "SO746662",
                "Long",
                f"{rng.uniform(-8, 2):.5f}",
                "Lat",
                f"{rng.uniform(50, 59):.5f}",
                "Elevation",
                rng.integers(0, 1500),
                "ft",
            ],
            ["Station no", f"{index}/1"],
            [],
            ["", *range(first, first + count)],
        ]
        for label, values in [*zip(MONTHS, rain, strict=False), ("Total", rain.sum(axis=0))]:
            rows.append([label, *("" if np.isnan(v) else f"{v:g}" for v in values)])
        folder = root / "DATA" / name
        folder.mkdir(parents=True)
        lines = (",".join(map(str, row + [""] * (count + 1 - len(row)))) for row in rows)
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")


def ensemble(root: Path, rng: np.random.Generator, scale: float) -> None:
    keys = [f"Day {day}" for day in range(1, 32)] + ["Totals"]
    for index in range(round(5000 * scale)):
        truth = np.round(rng.exponential(0.18, (32, 12)) + 0.01, 2)
        truth[rng.random((32, 12)) < 0.5] = np.nan
        truth[31] = np.round(np.nansum(truth[:31], axis=0), 2)
        members = np.repeat(truth[:, :, None], 5, axis=2)
        misread = rng.random(members.shape) < 0.05
        members[misread] = np.round(rng.exponential(0.18, misread.sum()), 2)
        cells = np.where(np.isnan(members), np.array(None), members)
        if rng.random() < 0.018:
            cells[:, :, rng.integers(5)] = "missing"
        sheet = {key: [{"values": slot} for slot in row] for key, row in zip(keys, cells.tolist(), strict=False)}
        decade = 1871 + 10 * (index % 9)
        name = f"DRain_{decade}-{decade + 9}_RainNos_Devon_B{index // 1000:03}-{index % 1000}.json"
        (root / name).write_text(json.dumps(sheet, indent=2))


WORKLOADS: dict[str, Callable] = {
    "grib-simple": grib(1, "grid_simple", 16),
    "grib-ccsds": grib(2, "grid_ccsds", 12),
    "grib-complex": grib(2, "grid_complex_spatial_differencing", 14),
    "grib-jpeg": grib(2, "grid_jpeg", 12),
    "grib-lambert": grib_lambert,
    "grib-many-small": grib_many_small,
    "netcdf-packed": netcdf_packed,
    "netcdf-deflate": netcdf_deflate,
    "netcdf-floats": netcdf_floats,
    "zarr": zarr_store,
    "stations": stations,
    "ensemble": ensemble,
}


def ensure(inputs: Path, workload: str, seed: int, scale: float) -> Path:
    """The workload's folder, written on first use."""
    root = inputs / f"{workload}-seed{seed}-x{scale:g}"
    if not root.exists():
        partial = root.with_name(root.name + f".partial{np.random.randint(1 << 30)}")
        partial.mkdir(parents=True)
        WORKLOADS[workload](partial, np.random.default_rng(seed), scale)
        partial.rename(root)
    return root


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    for workload in args.workloads:
        print(ensure(args.inputs, workload, args.seed, args.scale))
