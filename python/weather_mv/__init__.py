"""Reads GRIB, NetCDF, Zarr and GeoTIFF as tables, for pandas, Polars and DuckDB.

    >>> import weather_mv as wm
    >>> wm.read("era5/*.grib", variables=["t2m"], area=(60, -10, 35, 30)).to_pandas()
    >>> wm.sql("era5/", "SELECT time, avg(t2m) FROM weather GROUP BY 1").df()
    >>> wm.load("era5/", "out", resample="day").rows

Keyword arguments are the flags of the command, which `weather-mv --help` lists.
"""

from ._loading import ensemble, inspect, load, stations
from ._native import VERSION as __version__
from ._queries import scan, sql
from ._reading import Rows, read
from ._reports import Inspection, Notice, Summary
from .errors import RejectedError, UsageError, WeatherError, WeatherWarning

__all__ = [
    "Inspection",
    "Notice",
    "RejectedError",
    "Rows",
    "Summary",
    "UsageError",
    "WeatherError",
    "WeatherWarning",
    "__version__",
    "ensemble",
    "inspect",
    "load",
    "read",
    "scan",
    "sql",
    "stations",
]
