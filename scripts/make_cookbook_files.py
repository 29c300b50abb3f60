#!/usr/bin/env python3
"""Writes the files of docs/cookbook.md into a folder. They are made up, by formulas that are easy to check."""

import argparse
import json
from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from make_samples import GRIB_GRID, LATITUDES, LONGITUDES

SITES = "name,latitude,longitude,capacity_mw\nKew,51.48,-0.29,12\nLerwick,59.9,-1.18,30\n"
REGIONS = {"North": shapely.box(-5, 55, -2, 58), "South": shapely.box(-4, 51, 1, 53)}


def write_era5(folder: Path) -> None:
    """It is 18 °C at 50° N on 1 July, half a degree less for each degree north, and one more each day.

    Each day swings by 4 degrees. On 2 July in UTC, it rains 0.1 mm an hour.
    """
    times = pd.date_range("2020-06-30", "2020-07-03T23", freq="h")
    axes = xr.Dataset(coords={"valid_time": times, "latitude": LATITUDES, "longitude": LONGITUDES})
    time, latitude, _ = xr.broadcast(axes.valid_time, axes.latitude, axes.longitude)

    days = time.dt.dayofyear - pd.Timestamp("2020-07-01").day_of_year
    t2m = 291.15 - 0.5 * (latitude - 50) + days + 4 * np.sin((time.dt.hour - 9) * np.pi / 12)
    is_wet = (time > np.datetime64("2020-07-02")) & (time <= np.datetime64("2020-07-03"))
    tp = (1e-4 * is_wet).assign_attrs(units="m", long_name="Total precipitation")
    hours = xr.Dataset({"t2m": t2m.assign_attrs(units="K"), "tp": tp}).astype("f4")
    for day, dataset in hours.resample(valid_time="D"):
        dataset.to_netcdf(folder / f"{pd.Timestamp(day):%Y-%m-%d}.nc")


def write_gfs(folder: Path) -> None:
    """Two runs, in which n mm fall in hour n. As in GFS, each total starts again after six hours.

    The first run says 15 °C for all times, and the second 16 °C.
    """
    for run, celsius in ((0, 15), (6, 16)):
        for step in range(1, 9):
            start = (step - 1) // 6 * 6
            rain = {"productDefinitionTemplateNumber": 8, "paramId": 228228, "stepRange": f"{start}-{step}"}
            temperature = {"paramId": 167, "step": step}
            fields: list[tuple[dict, float]] = [
                (temperature, 273.15 + celsius),
                (rain, sum(range(start + 1, step + 1))),
            ]
            messages = (constant_field({"dataTime": 100 * run} | keys, value) for keys, value in fields)
            (folder / f"gfs.t{run:02}z.f{step:03}.grib2").write_bytes(b"".join(messages))


def constant_field(keys: dict, value: float) -> bytes:
    message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    for key, setting in (GRIB_GRID | {"dataDate": 20200701} | keys).items():
        eccodes.codes_set(message, key, setting)
    eccodes.codes_set_values(message, np.full(LATITUDES.size * LONGITUDES.size, float(value)))
    encoded: bytes = eccodes.codes_get_message(message)
    eccodes.codes_release(message)
    return encoded


def write_cmip6(folder: Path) -> None:
    """Two models with their own grids and calendars: 14 °C with 2 mm a day, and 15 °C with 3."""
    for model, calendar, degrees, celsius, mm in (("ALPHA", "noleap", 10, 14, 2), ("BETA", "360_day", 15, 15, 3)):
        starts = xr.date_range("2015", periods=12, freq="MS", calendar=calendar, use_cftime=True)
        axes = {
            "time": starts.shift(15, "D"),
            "lat": ("lat", np.arange(degrees / 2 - 90, 90, degrees), {"units": "degrees_north"}),
            "lon": ("lon", np.arange(0.0, 360, degrees), {"units": "degrees_east"}),
        }
        shape = (12, 180 // degrees, 360 // degrees)
        for name, units, value in (("tas", "K", 273.15 + celsius), ("pr", "kg m-2 s-1", mm / 86400)):
            variable = (tuple(axes), np.full(shape, value, "f4"), {"units": units})
            dataset = xr.Dataset({name: variable}, axes, {"source_id": model, "experiment_id": "ssp245"})
            dataset.to_netcdf(folder / f"{name}_Amon_{model}_ssp245_201501-201512.nc")


def write_places(folder: Path) -> None:
    (folder / "farms.csv").write_text(SITES)
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
        for name, shape in REGIONS.items()
    ]
    (folder / "districts.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    for subfolder, write in {"era5": write_era5, "gfs": write_gfs, "cmip6": write_cmip6, ".": write_places}.items():
        (root / subfolder).mkdir(parents=True, exist_ok=True)
        write(root / subfolder)
