"""Areas, dates and variables, on both formats."""

import gribs
import numpy as np
import pandas as pd
import pytest
from harness import FAILED, load
from netcdfs import MISPLACED, cube, save

TIMES = pd.date_range("2020-01-30", periods=8, freq="12h")


@pytest.fixture(params=["grib", "netcdf"])
def write(request):
    """Writes `t2m` or other variables, whose values spell their positions."""

    def as_grib(path, dataset, names):
        latitudes, longitudes = dataset.latitude.values, dataset.longitude.values
        step = float(latitudes[1] - latitudes[0]), float(longitudes[1] - longitudes[0])
        grid = gribs.grid(len(longitudes), len(latitudes), (float(latitudes[0]), float(longitudes[0])), step)
        fields = [
            {"edition": 1, "grid": grid, "shortName": {"t2m": "2t", "u10": "10u"}[name], "bitsPerValue": 28}
            | {"dataDate": int(time.strftime("%Y%m%d")), "dataTime": 100 * time.hour, "values": dataset.v[0].values}
            for time in dataset.indexes["time"]
            for name in names
        ]
        return gribs.write(path, *fields)

    def as_netcdf(path, dataset, names):
        return save(dataset.assign(dict.fromkeys(names, dataset.v)).drop_vars("v"), path)

    writer = as_grib if request.param == "grib" else as_netcdf
    return lambda path, dataset, names=("t2m",): writer(path, dataset, names)


@pytest.mark.parametrize("latitudes", [np.arange(90, -91, -5), np.arange(-90, 91, 5)])
@pytest.mark.parametrize("longitudes", [np.arange(0, 360, 5), np.arange(-180, 180, 5)])
def test_areas(latitudes, longitudes, write, tmp_path, out):
    path = write(tmp_path / "in", cube(latitudes, longitudes, TIMES[:1]))
    areas = {
        "49.34 -124.68 24.74 -66.95": 5 * 11,
        "60 -10 35 30": 6 * 9,
        "60 350 35 30": 6 * 9,
        "10 170 -10 -170": 5 * 5,
        "90 -180 -90 180": 37 * 72,
        "-5 5 -5 5": 1,
    }
    for area, points in areas.items():
        table = load(path, out / area, "--area", *area.split())
        assert table.one(MISPLACED.replace("FROM w", "FROM (SELECT *, t2m AS v FROM w)")) == (points, 0)


@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        (["--start_date", "2020-01-31", "--end_date", "2020-02-01"], "01-31 00", "02-01 12"),
        (["--end-date", "2020-01-31T00:00"], "01-30 00", "01-31 00"),
        (["--start_date", "2020-02-02 13:00:00+01:00"], "02-02 12", "02-02 12"),
        (["--zarr_kwargs", '{"start_date": "2020-02-02", "chunks": null}'], "02-02 00", "02-02 12"),
    ],
)
def test_dates(options, first, last, write, tmp_path, out):
    table = load(write(tmp_path / "in", cube(times=TIMES)), out, *options)
    times = table.one("SELECT min(time)::text, max(time)::text, any_value(data_first_step)::text FROM w")
    assert [time[5:13] for time in times] == [first, last, "01-30 00"]


def test_one_file_outside_the_selection_is_no_error(write, tmp_path, out):
    write(tmp_path / "inside", cube(), ["t2m", "u10"])
    write(tmp_path / "elsewhere", cube((-30, -31)))
    write(tmp_path / "later", cube(times=TIMES))
    write(tmp_path / "wind", cube(), ["u10"])
    table = load(tmp_path, out, "-v", "t2m", "-a", 60, 0, 40, 20, "--end_date", "2020-01-01")
    assert table.sql("SELECT parse_filename(data_uri), count(t2m) FROM w GROUP BY 1") == [("inside", 18)]
    assert "3 files gave no rows for this selection" in table.stderr
    assert "u10" not in table.columns()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["-v", "t2m", "t2n"], "no input has t2n (did you mean t2m?); the variables are t2m, u10"),
        (["-a", 10, 0, 5, 5], "latitude 48 to 50 and longitude 10 to 12, has no point in the area"),
        (
            ["--start_date", "2021-01-01"],
            "its times, 2020-01-01T00:00:00Z to 2020-01-01T01:00:00Z, are outside the dates",
        ),
    ],
)
def test_a_selection_that_matches_nothing_says_why(options, why, write, tmp_path, out):
    assert why in load(write(tmp_path / "in", cube(), ["t2m", "u10"]), out, *options, expect=FAILED).stderr
    assert not out.exists()
