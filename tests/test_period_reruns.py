"""However files arrive or change, a table of periods ends up as one load of them all would make it."""

import shutil

import numpy as np
import pytest
from clusters import merge, shard
from gribs import T2M, message, write
from harness import BINARY, FAILED, REJECTED, Load, command, load, run
from netcdfs import save
from streams import Stream
from test_periods import DAILY, at, era5, gfs, hours, series

LOCAL = [*DAILY, "--timezone", "Europe/Berlin"]


def rows(table):
    columns = ", ".join(sorted(name for name in table.columns() if not name.startswith("data_")))
    return table.sql(f"SELECT COLUMNS(*)::TEXT FROM (SELECT {columns} FROM w) ORDER BY ALL")


def assert_as_one_load(out, source, *flags):
    shutil.rmtree(fresh := out.with_name("fresh"), ignore_errors=True)
    assert rows(Load(out, "", "")) == rows(load(source, fresh, *flags))


def days_of_era5(folder, **how):
    return [era5(folder / f"{day}.grib", hours(f"2020-01-0{day}", 24), **how) for day in range(2, 7)]


def single_hours(folder):
    return [
        write(folder / f"{time:%d%H}.grib", message(T2M | at(time), time.hour**2))
        for time in hours("2020-01-01", 13, "6h")
    ]


def steps_of_gfs(folder):
    return [write(folder / f"{run}-{step:02}.grib", gfs(step, run)) for run in (0, 6) for step in range(0, 28, 3)]


@pytest.mark.parametrize("seed", [None, 1, 2], ids=["in order", "shuffled", "shuffled again"])
@pytest.mark.parametrize(
    ("make_files", "flags"),
    [
        (days_of_era5, LOCAL),
        (days_of_era5, [*LOCAL, "--allow_partial"]),
        (lambda folder: days_of_era5(folder, since_midnight=True), ["--deaccumulate"]),
        (single_hours, DAILY),
        (steps_of_gfs, ["--deaccumulate"]),
        (steps_of_gfs, DAILY),
    ],
)
def test_files_arrive_one_by_one(make_files, flags, seed, tmp_path, out):
    files = make_files(tmp_path)
    for path in np.random.default_rng(seed).permutation(files) if seed else files:
        load(path, out, *flags)
    assert_as_one_load(out, tmp_path, *flags)
    assert "Loaded nothing" in load(tmp_path, out, *flags).stderr


def test_a_correction_changes_only_the_periods_that_it_touches(tmp_path, out):
    for day in range(1, 7):
        save(series(hours(f"2020-01-0{day}", 24)), tmp_path / f"{day}.nc")
    load(tmp_path, out, *LOCAL)
    (tmp_path / "2.nc").rename(tmp_path / "moved.nc")
    save(series(hours("2020-01-03", 24)), tmp_path / "3.nc")
    table = load(tmp_path, out, *LOCAL)
    assert table.history.sql("SELECT day(date), count(*) FROM w GROUP BY 1 ORDER BY 1") == [(3, 12), (4, 12)]
    assert_as_one_load(out, tmp_path, *LOCAL)

    for path in ("4.nc", "3.nc"):
        load(tmp_path / path, out, *LOCAL, "--reload")
    table.parts[0].unlink()
    load(tmp_path, out, *LOCAL)
    assert_as_one_load(out, tmp_path, *LOCAL)


def test_later_dates_and_a_growing_zarr_store_complete_periods(tmp_path, out):
    dataset, store = series(hours("2020-01-01", 120)), tmp_path / "a.zarr"
    dataset.isel(time=slice(60)).to_zarr(store)
    load(store, out, *LOCAL, "--end_date", "2020-01-01")
    load(store, out, *LOCAL)
    for piece in (slice(60, 70), slice(70, 120)):
        dataset.isel(time=piece).to_zarr(store, append_dim="time")
        load(store, out, *LOCAL)
    assert_as_one_load(out, store, *LOCAL)


def test_more_variables_and_other_sites(tmp_path, out):
    days_of_era5(tmp_path)
    for day in range(2, 7):
        load(tmp_path / f"{day}.grib", out, *LOCAL, "-v", "t2m", "--points", "50,10")
    load(tmp_path, out, *LOCAL, "--points", "50,10")
    table = load(tmp_path, out, *LOCAL, "--points", "49,11")
    assert table.sql("SELECT count(*), count(tp), count(t2m) FROM w GROUP BY site_name") == [(5, 5, 4)] * 2


def test_rows_stay_if_a_file_that_they_need_is_gone(tmp_path, out):
    files = days_of_era5(tmp_path)
    before = rows(load(tmp_path, out, *LOCAL))
    files[1].unlink()
    table = load(files[2], out, *LOCAL, "--import_time", "2030-01-01", "--start_date", "2020-01-02")
    assert "3.grib: it is gone or has changed" in table.stderr and rows(table) == before


def test_a_file_that_is_overwritten_keeps_its_earlier_periods(tmp_path, out):
    dataset = series(hours("2020-01-01", 96))
    for start in (0, 12, 36, 48):
        table = load(save(dataset.isel(time=slice(start, start + 48)), tmp_path / "latest.nc"), out, *DAILY)
    right = dataset.v.resample(time="D").mean().mean(["latitude", "longitude"]).values
    assert np.ravel(table.sql("SELECT avg(v) FROM w GROUP BY date ORDER BY date")) == pytest.approx(right)


def test_an_amount_whose_previous_step_is_gone_is_null(tmp_path, out):
    load(write(tmp_path / "latest.grib", gfs(1)), out, "--deaccumulate")
    table = load(write(tmp_path / "latest.grib", gfs(2)), out, "--deaccumulate")
    assert table.sql("SELECT DISTINCT step / 3600, t2m, tp FROM w ORDER BY 1") == [(1, 1, 1), (2, 2, None)]


def test_deleted_periods_stay_deleted(tmp_path, out):
    files = days_of_era5(tmp_path)
    load(files[:3], out, *LOCAL)
    run([BINARY, "delete", out, "--before", "2020-01-03"])
    era5(files[1], hours("2020-01-03", 24), since_midnight=True)
    assert load(tmp_path, out, *LOCAL).sql("SELECT DISTINCT day(date) FROM w ORDER BY 1") == [(4,), (5,), (6,)]


def test_a_table_has_one_kind_of_period(tmp_path, out):
    files = days_of_era5(tmp_path)
    load(files[0], out, *LOCAL)
    for flags in ([], DAILY, ["--deaccumulate"]):
        assert (
            "was loaded with --resample day --timezone Europe/Berlin"
            in load(files[1], out, *flags, expect=FAILED).stderr
        )


def test_damage_that_only_decoding_shows_rejects_one_file(tmp_path, out):
    for day in range(1, 6):
        save(
            series(hours(f"2020-01-0{day}", 24), range(30), range(30)),
            tmp_path / f"{day}.nc",
            encoding={"v": {"zlib": True}},
        )
    sound = (tmp_path / "3.nc").read_bytes()
    (tmp_path / "3.nc").write_bytes(sound[:-9000] + bytes(4000) + sound[-5000:])
    table = load(tmp_path, out, *LOCAL, expect=REJECTED)
    assert "3.nc" in table.stderr and table.sql("SELECT DISTINCT day(date) FROM w ORDER BY 1") == [(2,), (5,)]
    (tmp_path / "3.nc").write_bytes(sound)
    load(tmp_path, out, *LOCAL)
    assert_as_one_load(out, tmp_path, *LOCAL)


def test_a_stream(tmp_path, out):
    with Stream(tmp_path, out, "--watch", "--settle_time", 0, *LOCAL) as running:
        for count, day in enumerate((2, 4, 3), 1):
            era5(out.with_name("next"), hours(f"2020-01-0{day}", 24)).rename(tmp_path / f"{day}.grib")
            running.wait_for(files=count)
    assert_as_one_load(out, tmp_path, *LOCAL)


def test_a_cluster(tmp_path, out):
    load(days_of_era5(tmp_path)[:2], out, *LOCAL)
    plan = run([BINARY, "plan", *command(tmp_path, out, *LOCAL, "--num_shards", 3)[1:]]).stdout.strip()
    for index in range(3):
        shard(plan, index)
    merge(plan, 0)
    assert_as_one_load(out, tmp_path, *LOCAL)


def test_files_in_a_bucket(bucket, tmp_path, out):
    for path in days_of_era5(tmp_path):
        load(bucket.put(path.name, path.read_bytes()), out, *LOCAL)
    assert_as_one_load(out, tmp_path, *LOCAL)


def test_bigquery_gets_a_period_when_it_is_complete_and_again_when_it_changes(table, tmp_path):
    def save_day(day, value):
        return save(0 * series(hours(f"2020-01-0{day}", 24), [1], [2]) + value, tmp_path / f"{day}.nc")

    for day, value in [(1, 0), (2, 24), (3, 48), (4, 72), (2, 48)]:
        load(save_day(day, value), table, *LOCAL)
    by_day = "SELECT EXTRACT(DAY FROM date), v FROM {w} ORDER BY 1, 2"
    assert table.sql(by_day) == [(2, 23), (2, 46), (3, 47), (3, 48), (4, 71)]
    assert table.latest.sql(by_day) == [(2, 46), (3, 48), (4, 71)]
