"""Writes NetCDF, and compares a table with what xarray reads back."""

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

HOURS = pd.date_range("2020-01-01", periods=2, freq="h")
MISPLACED = "SELECT count(*), count(*) FILTER (abs(v - 1000 * latitude - longitude) > 0.01 OR v IS NULL) FROM w"


def cube(latitudes=(50, 49, 48), longitudes=(10, 11, 12), times=HOURS):
    """A dataset whose value `v` spells its own position: 1000 * latitude + longitude."""
    latitudes, longitudes = np.array(latitudes, float), np.array(longitudes, float)
    values = np.tile(1000 * latitudes[:, None] + longitudes, (len(times), 1, 1))
    axes = {"time": times, "latitude": latitudes, "longitude": longitudes}
    return xr.Dataset({"v": (tuple(axes), values)}, axes)


def save(dataset, path, **how):
    dataset.to_netcdf(path, **how)
    return path


def stored(path, values, **attributes):
    """A variable `v` along `i` that holds exactly these values and attributes."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("i", len(values))
        variable = file.createVariable("v", values.dtype, ("i",), fill_value=attributes.pop("_FillValue", None))
        variable.set_auto_maskandscale(False)
        variable[:] = values
        variable.setncatts(attributes)
    return path


def assert_equals(table, dataset):
    """The table has the rows and the types of `dataset.to_dataframe()`."""
    expected = dataset.to_dataframe().reset_index()
    found = table.to_pandas()[list(expected.columns)]
    for name in expected.select_dtypes("datetime"):
        expected[name] = expected[name].dt.tz_localize("UTC").dt.as_unit("us")
    order = list(dataset.dims)
    found, expected = (frame.sort_values(order, ignore_index=True) for frame in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
