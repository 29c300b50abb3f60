"""Values, types and times are those that xarray, netCDF4 and cftime decode."""

import cftime
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from harness import REJECTED, load
from netcdfs import assert_equals, cube, save, stored

F4, F8 = np.float32, np.float64
KWARGS = "--xarray_open_dataset_kwargs"


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4_CLASSIC", "NETCDF4"])
def test_every_form_and_type(form, unlimited, tmp_path, out):
    dataset = cube(times=pd.date_range("2020-01-01", periods=5, freq="h"))
    kinds = ["i1", "i2", "i4", "f4", "f8"] + ["u1", "u2", "u4", "i8", "u8"] * (form == "NETCDF4")
    numbers = np.random.default_rng(1).integers(0, 120, dataset.v.shape)
    for kind in kinds:
        dataset[kind] = dataset.v.dims, (numbers - 60 * (kind[0] != "u")).astype(kind)
    dataset["gaps"] = dataset.v.where(dataset.i1 > 0)
    dataset["turned"] = dataset.v.transpose("time", "longitude", "latitude")
    path = save(dataset, tmp_path / "in", format=form, unlimited_dims=unlimited)
    assert_equals(load(path, out / "all").arrow(), xr.load_dataset(path))
    part = xr.load_dataset(path).isel(time=[1, 2], latitude=[1, 2], longitude=[1])
    selection = "-a", 49, 11, 48, 11, "--start_date", "2020-01-01T01", "--end_date", "2020-01-01T02"
    assert_equals(load(path, out / "part", *selection).arrow(), part)


@pytest.mark.parametrize(
    "layout",
    [
        {"format": "NETCDF3_64BIT", "dtype": "i2", "_FillValue": -32767, "scale_factor": 0.0013, "add_offset": 280.1},
        {"dtype": "i2", "_FillValue": 99, "scale_factor": F4(-0.01), "add_offset": F4(280), "zlib": True},
        {"zlib": True, "shuffle": True, "chunksizes": (3, 101, 130)},
        {"zlib": True, "chunksizes": (9, 20, 20)},
        {"zlib": True, "chunksizes": (9, 601, 1001), "fletcher32": True},
    ],
)
def test_files_of_several_row_groups(layout, tmp_path, out):
    dataset = cube(np.arange(601) / 8, np.arange(1001) / 8, pd.date_range("2020-01-01", periods=9, freq="h"))
    values = np.random.default_rng(1).normal(280, 5, dataset.v.shape).astype("f4").round(1)
    dataset["v"] = dataset.v.dims, np.where(values > 290, np.nan, values)
    layout = dict(layout)
    path = save(dataset, tmp_path / "in", format=layout.pop("format", None), encoding={"v": layout})
    assert_equals(load(path, out).arrow(), xr.load_dataset(path))


def test_deflated_chunks_of_any_shape(tmp_path, out):
    """Some are never written, overhang the array or are big-endian, and a selection cuts through them."""
    dice, shape = np.random.default_rng(1), (7, 11, 13)
    axes = cube(np.arange(11), np.arange(13), pd.date_range("2020-01-01", periods=7, freq="h")).drop_vars("v")
    with netCDF4.Dataset(path := save(axes, tmp_path / "a.nc", unlimited_dims=["time"]), "a") as file:
        for number, kind in enumerate(["<f4", "<f8", "<i2", "<u4", "<i8", "u1", ">f4"] * 9):
            how = {"chunksizes": dice.integers(1, (9, 12, 14)), "endian": "big" if ">" in kind else "native"}
            variable = file.createVariable(f"v{number}", kind, list(axes.dims), "zlib", fill_value=99, **how)
            written = slice(*[(0, 7), (0, 7), (3, 7), (0, 4)][number % 4])
            variable[written] = dice.integers(0, np.iinfo(kind[-2:].replace("f", "i")).max // 2, shape)[written]
    whole = xr.load_dataset(path)
    assert_equals(load(path, out / "whole").arrow(), whole)
    part = load(path, out / "part", "--area", 9, 1, 1, 11, "--start_date", "2020-01-01T01")
    assert_equals(part.arrow(), whole.isel(time=slice(1, 7), latitude=slice(1, 10), longitude=slice(1, 12)))


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("i2", {"scale_factor": F8(0.1), "add_offset": F8(5), "_FillValue": -2}),
        ("i2", {"scale_factor": F4(0.1), "add_offset": F4(5)}),
        ("i2", {"scale_factor": F4(0.1)}),
        ("i2", {"add_offset": F4(0.1), "missing_value": np.int16([1, 100])}),
        ("i2", {"_FillValue": 1}),
        ("i2", {"_Unsigned": "true", "_FillValue": -2, "scale_factor": F4(0.3)}),
        ("i1", {"_Unsigned": "true"}),
        ("i1", {"scale_factor": F8(-2), "_FillValue": -128}),
        ("u1", {"_Unsigned": "false"}),
        ("u2", {"scale_factor": F8(0.5), "_FillValue": 0}),
        ("i4", {"_FillValue": 100}),
        ("i4", {"scale_factor": F4(0.1), "add_offset": F4(5)}),
        ("i8", {"missing_value": 0}),
        ("f4", {"_FillValue": F4(100), "missing_value": F4(1), "scale_factor": F4(3), "add_offset": F4(1)}),
        ("f8", {"missing_value": -2.0}),
        (">f4", {}),
    ],
)
def test_packing_and_fill_values(kind, attributes, tmp_path, out):
    path = stored(tmp_path / "in", np.array([-128, -2, 0, 1, 100, 127]).astype(kind), **attributes)
    assert_equals(load(path, out).arrow(), xr.load_dataset(path))


@pytest.mark.parametrize(
    ("values", "attributes"),
    [
        (np.int16([-5, 0, 10, 11]), {"valid_range": np.int16([0, 10])}),
        (np.int16([-5, 0, 10, 11]), {"valid_max": np.int16(10), "scale_factor": 0.5}),
        (F4([-1, 0.1, np.nan, 3]), {"valid_min": F4(0.1)}),
        (F4([1, netCDF4.default_fillvals["f4"]]), {}),
        (np.int32([1, netCDF4.default_fillvals["i4"]]), {}),
    ],
)
def test_what_netcdf4_masks_is_null(values, attributes, tmp_path, out):
    path = stored(tmp_path / "in", values, **attributes)
    with netCDF4.Dataset(path) as file:
        assert load(path, out).arrow()["v"].to_pylist() == np.ma.masked_invalid(file["v"][:]).tolist()


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        (F4([1e20, 2]), {"missing_value": F8(1e20)}, [None, 2]),
        (F4([-999, 2]), {"missing_value": "-999"}, [None, 2]),
        (np.int16([32767, 2]), {"missing_value": 1e20}, [32767, 2]),
        (np.int16([-32767, 2]), {"scale_factor": 2.0}, [-65534, 4]),
        (
            np.int16([-300, 0, 300]),
            {"scale_factor": 0.5, "add_offset": 250.0, "valid_range": F4([150, 400])},
            [None, 250, 400],
        ),
        (np.int16([-7, -5, 3]), {"_Unsigned": "true", "valid_range": np.int16([0, -6])}, [65529, None, 3]),
    ],
)
def test_attributes_of_another_type_than_their_variable(values, attributes, expected, tmp_path, out):
    assert load(stored(tmp_path / "in", values, **attributes), out).arrow()["v"].to_pylist() == expected


def test_decoding_can_be_turned_off(tmp_path, out):
    encoding = {"v": {"dtype": "i2", "scale_factor": 10.0, "_FillValue": 4901}}
    path = save(cube(), tmp_path / "in", encoding=encoding)
    table = load(path, out, KWARGS, '{"mask_and_scale": false, "decode_times": false}')
    assert_equals(table.arrow(), xr.load_dataset(path, mask_and_scale=False, decode_times=False))


def timed(path, counts, **attributes):
    return save(xr.Dataset({"v": ("t", np.arange(len(counts)))}, {"t": ("t", counts, attributes)}), path)


@pytest.mark.parametrize("calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"])
@pytest.mark.parametrize("epoch", ["1850-01-01", "0001-01-01 00:00:0.0"])
def test_calendars(calendar, epoch, tmp_path, out):
    counts = np.concatenate([np.arange(50, 70), np.random.default_rng(1).integers(0, 24 * 900_000, 3000) / 24])
    path = timed(tmp_path / "in", counts, units=f"days since {epoch}", calendar=calendar)
    rows = load(path, out).arrow().to_pylist()
    for row, date in zip(
        rows, cftime.num2date(np.round(counts * 24).astype(int), f"hours since {epoch}", calendar), strict=True
    ):
        label = date.isoformat(" ")
        real = pd.to_datetime(label, errors="coerce", utc=True)
        assert row["time"] == (None if real is pd.NaT else real)
        assert row.get("time_label", label) == label
    is_real = calendar == "proleptic_gregorian" or (calendar, epoch) == ("standard", "1850-01-01")
    assert ("time_label" in rows[0]) != is_real


@pytest.mark.parametrize(
    ("epoch", "times", "labels"),
    [
        ("1582-10-04", ["1582-10-04", "1582-10-15"], ["1582-10-04", "1582-10-15"]),
        ("9999-12-31", ["9999-12-31", None], ["9999-12-31", "10000-01-01"]),
    ],
)
def test_the_first_and_the_last_day_that_a_timestamp_tells(epoch, times, labels, tmp_path, out):
    table = load(timed(tmp_path / "in", np.arange(2), units=f"days since {epoch}"), out)
    found = table.sql("SELECT time::date::text, time_label[:-10] FROM w")
    assert found == list(zip(times, labels, strict=True))


@pytest.mark.parametrize(
    ("units", "count", "time"),
    [
        ("hours since 1-1-1 00:00:0.0", 17067072, "1948-01-01 00:00:00"),
        ("Hour since 2001-12-31T23:00:00Z", 2.5, "2002-01-01 01:30:00"),
        ("seconds since 1992-10-8 15:15:42.5 -6:00", 0, "1992-10-08 21:15:42.5"),
        ("minutes since 2000-01-01 00:00:00+0530", -1, "1999-12-31 18:29:00"),
        ("days since 1970-01-01 00:00:00 UTC", 1, "1970-01-02 00:00:00"),
        ("d since 19700101", 1, "1970-01-02 00:00:00"),
        ("hrs since 2020-01-01 06", 1, "2020-01-01 07:00:00"),
        ("nanoseconds since 1970-01-01", 1_700_000_000_123_457_000, "2023-11-14 22:13:20.123457"),
    ],
)
def test_spellings_of_the_epoch(units, count, time, tmp_path, out):
    assert load(timed(tmp_path / "in", [count], units=units), out).one("SELECT time::text FROM w") == f"{time}+00"


def test_times_that_cannot_be_decoded_are_labels(tmp_path, out):
    path = timed(tmp_path / "in", [0.5, 1.5], units="months since 1960-01-01")
    labels = [(None, "0.5 months since 1960-01-01"), (None, "1.5 months since 1960-01-01")]
    assert load(path, out / "all").sql("SELECT time, time_label FROM w") == labels
    assert "cannot be decoded" in load(path, out / "part", "--end_date", "1960-01-31", expect=REJECTED).stderr


def test_successive_date_ranges_leave_out_no_day_of_a_model(tmp_path, out):
    path = timed(tmp_path / "in", np.arange(56, 62), units="days since 2001-01-01", calendar="360_day")
    assert load(path, out, "--end_date", "2001-02-28").one("SELECT max(time_label) FROM w") == "2001-02-30 00:00:00"
    assert load(path, out, "--start_date", "2001-03-01").one("SELECT count(*), count(DISTINCT v) FROM w") == (6, 6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_that_were_once_packed_keep_every_bit(dtype, tmp_path, out):
    """Values on levels become a dictionary. One that is off them, even -0, must survive."""
    levels = np.round(np.random.default_rng(1).normal(0, 900, 1 << 17)) / 64
    variants = {"signed": levels, "shifted": levels + 273.15, "constant": np.full(levels.size, 0.1)}
    for name, last in {"off": 1e-9, "infinite": np.inf, "far": 1e30, "missing": np.nan}.items():
        variants[name] = np.append(levels[:-1], last)
    dataset = xr.Dataset({name: ("i", values.astype(dtype)) for name, values in variants.items()})
    table = load(save(dataset, tmp_path / "a.nc"), out)
    for name, values in dataset.items():
        assert table.arrow()[name].to_numpy().tobytes() == values.values.tobytes(), name
    assert "RLE_DICTIONARY" in table.one(
        f"SELECT encodings FROM parquet_metadata('{table.parts[0]}') WHERE path_in_schema = 'signed'"
    )
