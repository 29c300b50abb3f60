"""Values over hours, days, months and years, against pandas and xarray."""

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from gribs import RAIN, T2M, grid, message, write
from harness import BINARY, FAILED, REJECTED, WRONG_USAGE, load, run
from netcdfs import cube, save
from places import geojson
from test_winds import GRIDS

RANDOM = np.random.default_rng(3)
ERA5 = {"edition": 1, "marsClass": "ea"}
DAILY = ["--resample", "day"]


def series(times, latitudes=(50, 49, 48), longitudes=(10, 11, 12, 13)):
    dataset = cube(latitudes, longitudes, pd.DatetimeIndex(times))
    return dataset.assign(v=(dataset.v.dims, RANDOM.integers(0, 1000, dataset.v.shape).astype("f4")))


def hours(start, count, step="h"):
    return pd.date_range(start, periods=count, freq=step)


def at(time):
    return {"dataDate": int(time.strftime("%Y%m%d")), "dataTime": 100 * time.hour}


def by_time(table, *columns):
    """Rows in the order of xarray's arrays."""
    rows = table.sql(f"SELECT {', '.join(columns)} FROM w ORDER BY valid_time, latitude DESC, longitude")
    return np.array(rows, float).T


def daily(table, value):
    return dict(table.sql(f"SELECT date::TEXT, avg({value}) FROM w GROUP BY 1"))


def as_files(dataset, layout, folder):
    """The files end in the middle of days."""
    for number, piece in dataset.groupby((dataset.time.copy(data=np.arange(dataset.time.size)) // 31).rename("n")):
        path = folder / f"{number}.{layout.split()[0]}"
        if layout.startswith("grib"):
            keys = T2M | {"grid": grid(4, 3)} | ({"repack": "grid_ccsds"} if "ccsds" in layout else {})
            write(path, *[keys | at(pd.Timestamp(it.time.item())) | {"values": it.values} for it in piece.v])
        elif layout == "zarr":
            piece.to_zarr(path, encoding={"v": {"chunks": (5, 2, 3)}})
        elif layout == "nc with time last":
            save(piece.transpose("latitude", "longitude", "time"), path)
        else:
            save(piece, path, encoding={"v": {"zlib": True, "chunksizes": (min(7 + number, piece.time.size), 2, 2)}})
    return "t2m" if layout.startswith("grib") else "v"


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "america/new_york", "Asia/Kolkata"])
@pytest.mark.parametrize("layout", ["nc", "nc with time last", "zarr", "grib", "grib ccsds"])
def test_local_days_across_files(layout, zone, tmp_path, out):
    dataset = series(hours("2020-10-22 05:00", 12 * 24 - 2))
    name = as_files(dataset, layout, tmp_path)
    table = load(tmp_path, out, *DAILY, "--timezone", zone, "--statistics", "min", "max")

    frame = pd.DataFrame(dataset.v.values.reshape(-1, 12), dataset.time.to_index().tz_localize("UTC"))
    days = frame.tz_convert(zone.title().replace("Utc", "UTC")).resample("D")
    for column, right in {name: days.mean(), f"{name}_min": days.min(), f"{name}_max": days.max()}.items():
        assert by_time(table, column)[0] == pytest.approx(right[1:-1].to_numpy().ravel(), rel=1e-6)
    starts = right.index[1:-1]
    assert table.sql("SELECT DISTINCT date FROM w ORDER BY 1") == [(it,) for it in starts.date]
    assert table.times() == table.times("valid_time") == list(starts.tz_convert("UTC").strftime("%F %T"))
    assert "2 periods left out" in table.stderr


@pytest.mark.parametrize("kind", list(GRIDS))
def test_each_point_of_other_grids_keeps_its_position(kind, tmp_path, out):
    write(tmp_path / "a.grib", *[{"grid": GRIDS[kind][0]} | T2M | at(time) for time in hours("2020-01-01", 8, "6h")])
    plain = load(tmp_path, out.with_name("plain"))
    right = plain.sql("SELECT time::DATE, latitude, longitude, round(avg(t2m), 2) FROM w GROUP BY ALL ORDER BY ALL")
    found = load(tmp_path, out, *DAILY).sql(
        "SELECT date, latitude, longitude, round(t2m::DOUBLE, 2) FROM w ORDER BY ALL"
    )
    assert found == right


@pytest.mark.parametrize("places", ["area", "nearest", "bilinear", "regions", "cells"])
@pytest.mark.parametrize("layout", ["nc", "nc with time last", "grib"])
def test_places_come_before_periods(layout, places, tmp_path, out):
    name = as_files(series(hours("2020-01-01", 72)), layout, tmp_path)
    regions = geojson(out.parent, {"a": shapely.box(10.2, 48.3, 12.4, 49.9), "b": shapely.box(11, 48, 13, 49)})
    flags = {
        "area": ["--area", 49, 11, 48, 12],
        "nearest": ["--points", "49.2,11.4"],
        "bilinear": ["--points", "49.2,11.4", "--interpolation", "bilinear"],
        "regions": ["--regions", regions],
        "cells": ["--regions", regions, "--keep_cells"],
    }[places]
    where = f"time::DATE, latitude, longitude, {'region_name' if places in ('regions', 'cells') else 1}::TEXT"
    right = load(tmp_path, out.with_name("hours"), *flags).sql(
        f"SELECT {where}, avg({name}) FROM w GROUP BY ALL ORDER BY ALL"
    )
    found = load(tmp_path, out, *flags, *DAILY).sql(f"SELECT {where}, {name} FROM w ORDER BY ALL")
    assert found == [(*row[:-1], pytest.approx(row[-1])) for row in right]


def test_levels_and_members_stay_apart_and_can_be_selected(tmp_path, out):
    axes = {
        "number": [0, 1],
        "time": hours("2020-01-30", 16, "6h"),
        "level": [1000, 850, 500],
        "lat": [1.0, 2],
        "lon": [3.0],
    }
    dataset = xr.Dataset({"v": (tuple(axes), RANDOM.random([len(it) for it in axes.values()]))}, axes)
    dataset.level.attrs["units"] = "hPa"
    table = load(save(dataset, tmp_path / "a.nc"), out, *DAILY, "--levels", 1000, 500, "--start_date", "2020-01-31")
    right = dataset.v.sel(level=[500, 1000], time=slice("2020-01-31", None)).resample(time="D").mean()
    found = table.sql("SELECT v FROM w ORDER BY number, time, level, latitude")
    assert np.ravel(found) == pytest.approx(right.transpose("number", ...).values.ravel())


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "standard"])
def test_months_and_years_follow_the_calendar(calendar, tmp_path, out):
    times = xr.date_range("2000-01-01 12:00", "2002-02-03", freq="D", calendar=calendar, use_cftime=True)
    dataset = xr.Dataset(
        {"v": (("time", "lat", "lon"), RANDOM.random((len(times), 1, 1)))}, {"time": times, "lat": [1.0], "lon": [2.0]}
    )
    save(dataset.isel(time=slice(400)), tmp_path / "a.nc"), save(dataset.isel(time=slice(400, None)), tmp_path / "b.nc")
    for period, rule in {"month": "MS", "year": "YS"}.items():
        right = dataset.v.resample(time=rule).mean()[:-1]
        rows = load(tmp_path, out / period, "--resample", period).sql("SELECT date::TEXT, v FROM w ORDER BY 1")
        assert rows == [(it.time.item().strftime("%Y-%m-%d"), pytest.approx(it.item())) for it in right]
    days = load(tmp_path, out / "day", *DAILY)
    assert days.one("SELECT count(*), sum(v) FROM w") == (len(times), pytest.approx(dataset.v.sum().item()))
    if calendar == "360_day":
        assert days.one("SELECT date, time FROM w WHERE time_label = '2000-02-30 00:00:00'") == (None, None)


@pytest.mark.parametrize("stamp", ["start", "middle", "bounds"])
def test_a_year_weighs_its_months_by_their_lengths(stamp, tmp_path, out):
    starts = pd.date_range("2019-01-01", "2021-01-01", freq="MS")
    dataset = series(starts[:-1] + pd.Timedelta(days={"start": 0, "middle": 15, "bounds": 27}[stamp]), [1], [2])
    if stamp == "bounds":
        dataset = dataset.assign(time_bnds=(("time", "nb"), np.c_[starts[:-1], starts[1:]]))
        dataset.time.attrs["bounds"], dataset.time.encoding["units"] = "time_bnds", "days since 2000-01-01"
    table = load(save(dataset, tmp_path / "a.nc"), out, "--resample", "year")
    right = np.average(dataset.v.values.reshape(2, 12), 1, starts[:-1].days_in_month.to_numpy().reshape(2, 12))
    assert by_time(table, "v")[0] == pytest.approx(right)


def test_a_missing_time_or_value_gives_null_unless_partial_periods_are_allowed(tmp_path, out):
    dataset = series(hours("2020-01-01", 96), [1], [2, 3]).drop_isel(time=[30])
    dataset["v"][60, 0, 0] = np.nan
    save(dataset, tmp_path / "a.nc")
    strict = load(tmp_path, out, *DAILY, "--statistics", "max")
    assert strict.sql("SELECT day(date), count(v), count(v_max) FROM w GROUP BY 1 ORDER BY 1") == [
        (1, 2, 2),
        (3, 1, 1),
        (4, 2, 2),
    ]
    partial = load(tmp_path, out.with_name("partial"), *DAILY, "--allow_partial")
    assert by_time(partial, "v")[0] == pytest.approx(dataset.v.resample(time="D").mean().values.ravel())


def test_extremes_directions_and_categories_are_not_averaged(tmp_path, out):
    def variable(values, **attributes):
        return ("time", "lat", "lon"), np.reshape(values, (4, 1, 1)), attributes

    variables = {
        "tasmax": variable([1.0, 9, 2, 3], cell_methods="area: mean time: maximum"),
        "tasmin": variable([4.0, 2, 7, 8], cell_methods="time: minimum (interval: 1 hour)"),
        "wdir": variable([350.0, 10, 340, 20], units="degree", standard_name="wind_from_direction"),
        "kind": variable(np.array([5, 1, 5, 3], "i1"), flag_values=[1, 3, 5]),
    }
    dataset = xr.Dataset(variables, {"time": hours("2020-01-01", 4, "6h"), "lat": [1.0], "lon": [2.0]})
    table = load(save(dataset, tmp_path / "a.nc"), out, *DAILY, "--statistics", "min")
    assert table.one("SELECT tasmax, tasmin, round(wdir) % 360, kind, typeof(kind) FROM w") == (9, 2, 0, 5, "TINYINT")
    assert not [name for name in table.columns() if name.endswith("_min")]


def era5(path, times, since_midnight=False):
    """Each hour has 1 mm of rain more than the one before."""
    messages = []
    for time in times:
        amount = (time - pd.Timestamp("2020-01-01")) / pd.Timedelta(hours=1)
        start = (time - pd.Timedelta(hours=1)).floor("D" if since_midnight else "6h")
        step = (time - start) // pd.Timedelta(hours=1)
        total = sum(amount - hour for hour in range(step)) if since_midnight else amount
        window = {"stepType": "accum", "stepRange": f"{0 if since_midnight else step - 1}-{step}"}
        messages.append(ERA5 | {"paramId": 228, "dataType": "fc"} | at(start) | window | {"values": [total / 1000] * 6})
        messages.append(ERA5 | T2M | at(time) | {"values": [273.15 + amount] * 6})
    return write(path, *messages)


@pytest.mark.parametrize("since_midnight", [False, True], ids=["ERA5", "ERA5-Land"])
def test_rain_belongs_to_the_day_that_its_window_lies_in(since_midnight, tmp_path, out):
    for day in (1, 2, 3):
        era5(tmp_path / f"{day}.grib", hours(f"2020-01-0{day} 01:00", 24), since_midnight)
    flags = ["--units", "tp=mm", "t2m=degC"]
    table = load(tmp_path, out, *DAILY, *flags, "--timezone", "Africa/Nairobi", "--statistics", "max")
    assert daily(table, "tp") == pytest.approx(
        {"2020-01-02": sum(range(22, 46)), "2020-01-03": sum(range(46, 70))}, rel=1e-5
    )
    found = table.one("SELECT avg(t2m), max(t2m_max), max(tp_max), max(tp_period) FROM w WHERE day(date) = 2")
    assert found == pytest.approx((32.5, 44, 45, 86400), abs=1e-3)
    hourly = load(tmp_path, out.with_name("hourly"), "--deaccumulate", *flags)
    assert by_time(hourly, "tp", "t2m") == pytest.approx(np.tile(np.repeat(np.arange(1, 73), 6), (2, 1)), abs=1e-3)


def test_windows_that_do_not_divide_the_periods_are_refused(tmp_path, out):
    era5(tmp_path / "a.grib", hours("2020-01-01 01:00", 72))
    for flags in ([], ["--allow_partial"]):
        refusal = load(tmp_path, out, *DAILY, "--timezone", "Asia/Kolkata", *flags, expect=FAILED).stderr
        assert "a.grib: the windows of its tp reach across the starts of periods" in refusal


@pytest.mark.parametrize(
    ("window", "amounts", "right"),
    [
        ("step", [1] * 8, {1: 4, 2: 4}),
        ("day", [1, 2, 3, 5] * 2, {1: 5, 2: 5}),
        ("next", range(8), {2: 18}),
        ("none", range(8), {2: 4.5}),
    ],
)
def test_an_accumulation_without_a_window_needs_one(window, amounts, right, tmp_path, out):
    dataset = cube([1], [2], hours("2020-01-01 06:00", 8, "6h")).rename(v="tp")
    dataset.tp[:, 0, 0], dataset.tp.attrs = list(amounts), {"units": "m", "long_name": "Total precipitation"}
    save(dataset, tmp_path / "a.nc")
    assert "--accumulation tp=step" in load(tmp_path, out, *DAILY, expect=(FAILED, REJECTED)).stderr
    table = load(tmp_path, out, *DAILY, "--accumulation", f"tp={window}")
    assert dict(table.sql("SELECT day(date), tp FROM w")) == right


def gfs(step, run=0):
    """Rain and its mean rate as GFS has them: in buckets of six hours. The total after n hours is n squared."""
    start = max(step - 1, 0) // 6 * 6
    when = {"dataTime": 100 * run}
    fields = [T2M | when | {"step": step, "values": [step] * 6}]
    for first in {start, 0} if step else ():
        fields.append(RAIN | when | {"stepRange": f"{first}-{step}", "values": [step**2 - first**2] * 6})
    if step:
        mean = {
            "productDefinitionTemplateNumber": 8,
            "paramId": 3059,
            "stepType": "avg",
            "stepRange": f"{start}-{step}",
        }
        fields.append(mean | when | {"values": [step + start] * 6})
    return b"".join(map(message, fields))


def test_forecasts_stay_apart_although_their_steps_grow(tmp_path, out):
    for run_hour in (0, 12):
        for step in [*range(30), *range(30, 61, 3)]:
            (tmp_path / f"{run_hour}-{step}.grib").write_bytes(gfs(step, run_hour))
    table = load(tmp_path, out, *DAILY)
    (rate,) = [name for name in table.columns() if "prate" in name]
    rows = table.sql(f"SELECT DISTINCT hour(time), day(date), step / 3600, t2m, tp, {rate} FROM w ORDER BY ALL")
    second_day = np.average([*range(24, 30), *range(30, 48, 3)], weights=[1] * 6 + [3] * 6)
    assert rows[:2] == [(0, 1, 0, 11.5, 24**2, 24), (0, 2, 24, second_day, 48**2 - 24**2, 72)]
    assert [(*row[:3], *row[4:]) for row in rows[2:]] == [
        (12, 2, 12, 36**2 - 12**2, 48),
        (12, 3, 36, 60**2 - 36**2, 96),
    ]


def test_deaccumulated_rain_is_never_negative_and_other_variables_stay(tmp_path, out):
    totals = {1: 5, 2: 4.75, 4: 7}
    rain = [RAIN | {"stepRange": f"0-{step}", "values": [total] * 6} for step, total in totals.items()]
    write(tmp_path / "a.grib", *rain, *[T2M | {"step": step} for step in (0, 1, 2, 4)])
    table = load(tmp_path, out, "--deaccumulate")
    assert table.sql("SELECT DISTINCT step / 3600, tp, tp_period FROM w ORDER BY 1") == [
        (0, None, None),
        (1, 5, 3600),
        (2, 0, 3600),
        (4, 2.25, 7200),
    ]
    others = "SELECT * EXCLUDE (tp, tp_period, data_import_time) FROM w ORDER BY ALL"
    assert table.sql(others) == load(tmp_path, out.with_name("plain")).sql(others)


def test_a_forecast_in_netcdf_accumulates_from_its_start(tmp_path, out):
    steps = pd.to_timedelta(range(0, 49, 12), "h")
    values = np.arange(5.0) ** 2 * [[1], [10]]
    axes = {"time": hours("2020-01-01", 2, "D"), "step": steps, "lat": [1.0], "lon": [2.0]}
    dataset = xr.Dataset({"tp": (tuple(axes), values[..., None, None], {"GRIB_stepType": "accum"})}, axes)
    table = load(save(dataset, tmp_path / "a.nc"), out, *DAILY, "--accumulation", "tp=run")
    assert table.sql("SELECT day(time), day(date), tp FROM w ORDER BY ALL") == [
        (1, 1, 4),
        (1, 2, 12),
        (2, 2, 40),
        (2, 3, 120),
    ]


def test_variables_of_several_files_share_rows_and_a_repeated_time_counts_once(tmp_path, out):
    dataset = series(hours("2020-01-01", 48))
    save(dataset.isel(time=slice(31)), tmp_path / "a.nc"), save(dataset.isel(time=slice(30, None)), tmp_path / "b.nc")
    save((2 * dataset).rename(v="u"), tmp_path / "c.nc")
    table = load(tmp_path, out, *DAILY)
    means = dataset.v.resample(time="D").mean().values.ravel()
    assert by_time(table, "v", "u") == pytest.approx(np.array([means, 2 * means]))
    assert "a.nc: it has v at the same times and places as" in table.stderr


def test_other_outputs_and_views_understand_dates(tmp_path, out):
    source = save(series(hours("2020-01-01", 48), [1], [2]), tmp_path / "a.nc")
    assert [line.split(",")[2] for line in load(source, "-", *DAILY).stdout.splitlines()] == [
        "date",
        "2020-01-01",
        "2020-01-02",
    ]
    assert "Would load 2 rows" in run([BINARY, "-i", source, "-o", out, *DAILY, "--dry-run"]).stdout
    load(source, out, *DAILY, "--partition_by", "month")
    assert "--resample day" in run([BINARY, "inspect", out]).stdout
    assert "v, 2020-01-02" in run([BINARY, "map", out, "--at", "date=2020-01-02", "-o", tmp_path / "a.html"]).stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--timezone", "Europe/Berlin"], "--resample"),
        (["--resample", "week"], "hour, day, month and year"),
        ([*DAILY, "--timezone", "Berlin"], "is no time zone"),
        ([*DAILY, "--statistics", "median"], "min and max"),
        (["--accumulation", "tp=step"], "needs --resample or --deaccumulate"),
        ([*DAILY, "--accumulation", "tp=week"], "step, next, day, run and none"),
    ],
)
def test_wrong_usage(flags, cause, tmp_path, out):
    assert cause in load(save(cube(), tmp_path / "a.nc"), out, *flags, expect=WRONG_USAGE).stderr
