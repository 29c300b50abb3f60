#!/usr/bin/env python3
"""Writes the files in `samples`: made-up weather over the British Isles, in the layouts of ERA5."""

from pathlib import Path

import eccodes
import numpy as np
import pandas as pd
import xarray as xr

SAMPLES = Path(__file__).parent.parent / "samples"
LATITUDES, LONGITUDES = np.linspace(60, 49, 23), np.linspace(-11, 3, 29)
GRIB_GRID = {
    "Ni": len(LONGITUDES),
    "Nj": len(LATITUDES),
    "latitudeOfFirstGridPointInDegrees": 60,
    "latitudeOfLastGridPointInDegrees": 49,
    "longitudeOfFirstGridPointInDegrees": -11,
    "longitudeOfLastGridPointInDegrees": 3,
    "iDirectionIncrementInDegrees": 0.5,
    "jDirectionIncrementInDegrees": 0.5,
}
# name: (ecCodes paramId, units, mean, swing)
VARIABLES = {"t2m": (167, "K", 279, 4), "u10": (165, "m s**-1", 4, 7), "msl": (151, "Pa", 100800, 1500)}


def field(name: str, time: pd.Timestamp) -> np.ndarray:
    """A wave that drifts east."""
    _, _, mean, swing = VARIABLES[name]
    hours = (time - pd.Timestamp("2020-01-01")) / pd.Timedelta("1h")
    return mean + swing * np.sin((LONGITUDES - hours / 3) / 5 + len(name)) * np.cos(LATITUDES[:, None] / 4)


def write_grib(path: Path, times: pd.DatetimeIndex) -> None:
    with path.open("wb") as out:
        for time in times:
            for name, (parameter, *_) in VARIABLES.items():
                message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
                keys = GRIB_GRID | {
                    "dataDate": int(time.strftime("%Y%m%d")),
                    "dataTime": time.hour * 100,
                    "paramId": parameter,
                    "bitsPerValue": 16,
                }
                for key, value in keys.items():
                    eccodes.codes_set(message, key, value)
                eccodes.codes_set_values(message, field(name, time).ravel())
                eccodes.codes_write(message, out)
                eccodes.codes_release(message)


def write_netcdf(path: Path, times: pd.DatetimeIndex) -> None:
    dimensions = ("valid_time", "latitude", "longitude")
    data = {
        name: (dimensions, np.stack([field(name, time) for time in times]).astype("f4"), {"units": units})
        for name, (_, units, *_) in VARIABLES.items()
    }
    dataset = xr.Dataset(data, {"valid_time": times, "latitude": LATITUDES, "longitude": LONGITUDES})
    dataset.to_netcdf(path, encoding={name: {"zlib": True} for name in VARIABLES})


if __name__ == "__main__":
    write_grib(SAMPLES / "2020-01-01.grib", pd.date_range("2020-01-01", periods=4, freq="6h"))
    write_netcdf(SAMPLES / "2020-01-02.nc", pd.date_range("2020-01-02", periods=4, freq="6h"))
