"""Writes GRIB with ecCodes, and compares a table with what ecCodes reads back."""

from contextlib import contextmanager

import eccodes
import numpy as np
import pandas as pd

MISSING = 1e30
T2M, U10 = {"paramId": 167}, {"paramId": 165}
RAIN = {"productDefinitionTemplateNumber": 8, "paramId": 228228}


def grid(columns=3, rows=2, first=(50, 10), step=(-1, 1)):
    return {
        "Ni": columns,
        "Nj": rows,
        "jScansPositively": int(step[0] > 0),
        "iScansNegatively": int(step[1] < 0),
        "latitudeOfFirstGridPointInDegrees": first[0],
        "longitudeOfFirstGridPointInDegrees": first[1],
        "latitudeOfLastGridPointInDegrees": first[0] + (rows - 1) * step[0],
        "longitudeOfLastGridPointInDegrees": first[1] + (columns - 1) * step[1],
        "jDirectionIncrementInDegrees": abs(step[0]),
        "iDirectionIncrementInDegrees": abs(step[1]),
    }


def weather(count, gaps=0.0):
    """Smooth values with a little noise, and with this share missing."""
    random = np.random.default_rng(1)
    values = 280 + 15 * np.sin(np.arange(count) / 40) + random.normal(0, 0.2, count)
    return np.where(random.random(count) < gaps, np.nan, values)


def message(keys, base=0):
    """Sets the keys in order. Without `values`, the points hold base, base + 1 and so on. NaN is missing.

    `repack` names a packing to change to at the end.
    """
    keys = dict(keys)
    edition = keys.pop("edition", 2)
    handle = eccodes.codes_grib_new_from_samples(keys.pop("sample", f"regular_ll_sfc_grib{edition}"))
    keys = keys.pop("grid", grid()) | {"dataDate": 20200101, "dataTime": 0, "bitsPerValue": 16} | keys
    values, repack = keys.pop("values", None), keys.pop("repack", None)
    for key, value in keys.items():
        if value is None:
            eccodes.codes_set_missing(handle, key)
        elif isinstance(value, list):
            eccodes.codes_set_array(handle, key, value)
        else:
            eccodes.codes_set(handle, key, value)
    if values is None:
        count = keys["Ni"] * keys["Nj"] if "Ni" in keys else eccodes.codes_get(handle, "numberOfDataPoints")
        values = base + np.arange(count)
    values = np.array(values, float).ravel()
    if np.isnan(values).any():
        eccodes.codes_set(handle, "bitmapPresent", 1)
        eccodes.codes_set(handle, "missingValue", MISSING)
    eccodes.codes_set_values(handle, np.nan_to_num(values, nan=MISSING))
    if repack:
        eccodes.codes_set(handle, "packingType", repack)
    encoded = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return encoded


def write(path, *messages):
    """Message n, counted from 1, holds 100 n and up. One that is given as bytes is written as it is."""
    encoded = (keys if isinstance(keys, bytes) else message(keys, 100 * n) for n, keys in enumerate(messages, 1))
    path.write_bytes(b"".join(encoded))
    return path


def hourly(*messages):
    """Gives each message a time of its own."""
    times = pd.date_range("2020-01-01", periods=len(messages), freq="h")
    stamps = ({"dataDate": int(time.strftime("%Y%m%d")), "dataTime": 100 * time.hour} for time in times)
    return [stamp | keys for stamp, keys in zip(stamps, messages, strict=True)]


@contextmanager
def opened(encoded, **settings):
    """A function that gives ecCodes' value of a key, or None."""
    handle = eccodes.codes_new_from_message(encoded)
    for key, value in ({"missingValue": MISSING} | settings).items():
        eccodes.codes_set(handle, key, value)

    def get(key):
        if not eccodes.codes_is_defined(handle, key):
            return None
        is_array = key in ("values", "latitudes", "longitudes")
        return (eccodes.codes_get_array if is_array else eccodes.codes_get)(handle, key)

    try:
        yield get
    finally:
        eccodes.codes_release(handle)


def sections(encoded):
    found, at = {}, 16
    while at < len(encoded) - 4:
        length = int.from_bytes(encoded[at : at + 4])
        found[encoded[at + 4]] = encoded[at : at + length]
        at += length
    return found


def read(path):
    with path.open("rb") as file:
        while (handle := eccodes.codes_grib_new_from_file(file)) is not None:
            yield eccodes.codes_get_message(handle)
            eccodes.codes_release(handle)


def points(encoded):
    """The time, the column name, and the position and value of every point, by ecCodes."""
    with opened(encoded) as get:
        values = np.where(get("values") == MISSING, np.nan, get("values")).astype("f4")
        if get("alternativeRowScanning"):
            rows = values.reshape(get("Nj"), -1)
            rows[1::2] = rows[1::2, ::-1].copy()
        time = pd.Timestamp(f"{get('dataDate')}T{get('dataTime'):04}", tz="UTC")
        frame = pd.DataFrame({"latitude": get("latitudes"), "longitude": get("longitudes"), "value": values})
        return time, get("cfVarName"), frame


def in_order(frame, digits=5):
    keys = [(frame["longitude"].round(digits) % 360).round(digits), frame["latitude"].round(digits)]
    return frame.iloc[np.lexsort(keys)]


def assert_holds(table, path, keep=None, degrees=1e-6):
    """The table has exactly the points of each message that `keep` accepts. Messages differ in time or name."""
    by_time = dict(list(table.to_pandas().groupby("time")))
    for encoded in read(path):
        time, name, expected = points(encoded)
        expected, found = in_order(expected[keep(expected)] if keep else expected), in_order(by_time[time])
        np.testing.assert_array_equal(found[name], expected["value"], f"{name} at {time}")
        np.testing.assert_allclose(found["latitude"], expected["latitude"], rtol=0, atol=degrees)
        offset = (found["longitude"].to_numpy() - expected["longitude"].to_numpy() + 180) % 360 - 180
        np.testing.assert_allclose(offset, 0, atol=degrees)
