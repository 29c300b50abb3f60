"""Flags, messages and exit statuses."""

import json
import os
import pty
import re
import subprocess
import termios

import duckdb
import pandas as pd
import pytest
from harness import BINARY, FAILED, ROOT, WRONG_USAGE, Load, command, load, run
from netcdfs import HOURS, cube, save

SAMPLES = ROOT / "samples"
SAMPLE_ROWS = 8 * 23 * 29


def test_a_command_line_of_the_python_tool(out):
    words = [BINARY, "bq", "--uris", SAMPLES / "2020-", "--output_table=ignored", "--output-table", out, "-s"]
    words += [
        "--variables",
        "u10",
        "--variables",
        "t2m",
        "--infer_schema",
        "--direct-num-workers",
        "2",
        "--use-local-code",
    ]
    words += ["--temp_location", "gs://bucket/tmp", "--runner", "DirectRunner", "--project", "p", "--region", "r"]
    words += ["--import_time", "2021-02-03 04:05:06.000007+01:00", "--job_name", "j", "--log-level", "1"]
    done = run(words)
    table = Load(out, done.stdout, done.stderr)
    assert done.stdout == done.stderr == "" and "u10" not in table.columns()
    assert table.sql("SELECT DISTINCT data_import_time::text, data_uri, data_first_step::text FROM w ORDER BY 2") == [
        ("2021-02-03 03:05:06.000007+00", str(SAMPLES.resolve() / "2020-01-01.grib"), "2020-01-01 00:00:00+00"),
        ("2021-02-03 03:05:06.000007+00", str(SAMPLES.resolve() / "2020-01-02.nc"), "2020-01-02 00:00:00+00"),
    ]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["--no_such_flag"], "--no_such_flag"),
        (["-a", "1", "2", "3"], "4 values required"),
        (["-a", "10", "0", "20", "5"], "north is below its south"),
        (["-a", "-124", "49", "-66", "24"], "latitude is outside"),
        (["--start_date", "01/02/2020"], '"01/02/2020" is not a date'),
        (["--start_date", "2020-02-01", "--end_date", "2020-01-01"], "is after the end date"),
        (["--import_time", "soon"], "--import_time"),
        (["--xarray_open_dataset_kwargs", "{'engine': 'cfgrib'}"], "double quotes"),
        (["--xarray_open_dataset_kwargs", '{"backend_kwargs": {"squeeze": true}}'], "squeeze"),
        (["--xarray_open_dataset_kwargs", '{"filter_by_keys": {"typeoflevel": "x"}}'], "typeoflevel"),
        (["--xarray_open_dataset_kwargs", '{"decode_times": "no"}'], "decode_times"),
        (["--partition_by", "week"], "none, hour, day, month or year"),
        (["--cluster_by", "time"], "`latitude longitude` or `none`"),
        (["--parquet_encoding", "fast"], "compatible, smallest"),
        (["--points", "91,0"], "--points 91,0"),
        (["-o", "results.v2"], "write ./results.v2"),
        (["-o", SAMPLES / "2020-01-02.nc"], "is a file, not a folder"),
    ],
)
def test_wrong_usage(options, why, out):
    assert why in load(SAMPLES, out, *options, expect=WRONG_USAGE).stderr
    assert not out.exists()


def test_an_input_that_matches_nothing(out):
    assert "no file matches nowhere/*.nc" in load([SAMPLES, "nowhere/*.nc"], out, expect=FAILED).stderr


def test_an_engine_accepts_only_its_format(out):
    table = load(SAMPLES, out, "--xarray_open_dataset_kwargs", '{"engine": "cfgrib"}', expect=3)
    assert "02.nc: it is NetCDF, but the engine that was asked for reads GRIB" in table.stderr


def test_a_dry_run_tells_what_a_load_does(out):
    preview = load(SAMPLES, out, "--dry-run").stdout
    assert not out.exists()
    table = load(SAMPLES, out)
    assert f"Would load {SAMPLE_ROWS:,} rows from 2 files" in preview and "2020-01-02.nc  2,668 rows" in preview
    assert re.findall(r"^  (\w+) ", preview, re.MULTILINE) == table.columns()
    assert re.search(r"t2m +float32 +2 metre temperature \[K\]", preview)
    estimate = 1000 * float(re.search(r"about ([\d.]+) kB", preview)[1])
    assert estimate == pytest.approx(table.parts[0].stat().st_size, rel=0.1)
    assert "2 files skipped" in load(SAMPLES, out, "-d").stdout


@pytest.mark.parametrize("name", ["plain", 'it\'s $HOME "here" [1]*', "one.parquet", "one.csv", "t2m=1/out"])
def test_the_query_in_the_summary_runs(name, tmp_path):
    stderr = load(SAMPLES, name, cwd=tmp_path).stderr
    assert f"Loaded {SAMPLE_ROWS:,} rows from 2 files" in stderr and "\r" not in stderr
    sql = run(["sh", "-c", 'duckdb() { printf %s "$2"; }; ' + stderr.split("Try: ")[1]]).stdout
    db = duckdb.connect(config={"file_search_path": str(tmp_path)})
    rows = db.sql(sql).df()
    assert len(rows) == 10 and rows.t2m.min() > 200


def test_one_site_needs_no_file(tmp_path, out):
    table = load(save(cube(latitudes=(-33, -34)), tmp_path / "a.nc"), out, "--points", "-33.9,11.2")
    assert table.sql("SELECT DISTINCT site_name, v FROM w") == [("-33.9,11.2", -33989)]


def test_the_summary_tells_new_versions_and_copies_from_files_that_were_loaded(tmp_path, out):
    for name, times in (("a.nc", HOURS[:1]), ("b.nc", HOURS[1:])):
        save(cube(times=times), tmp_path / name)
    load(tmp_path, out)
    save(cube(times=HOURS[:1]) + 1, tmp_path / "a.nc")
    (tmp_path / "copy.nc").write_bytes((tmp_path / "b.nc").read_bytes())

    done = load(tmp_path, out, "--json")
    summary = json.loads(done.stdout)
    assert (summary["new_versions"], summary["files_skipped"], summary["files_copied"]) == (1, 2, 1)
    assert "1 file with a new version; the superseded rows go to the history" in done.stderr
    assert "1 file skipped as moved or copied" in done.stderr and "1 file skipped as already loaded" in done.stderr


def test_compact_says_what_it_has_done(tmp_path, out):
    for name, dataset in (("a", cube(times=HOURS[:1])), ("b", cube(times=HOURS[1:])), ("b", cube(times=HOURS[1:]) + 1)):
        table = load(save(dataset, tmp_path / name), out)
    done = run([BINARY, "compact", out, "--drop-history", "--json"])
    assert re.search(r"had 2 parts \(.*\), and now has 1 part .*\nDropped 9 rows", done.stderr)
    assert json.loads(done.stdout)["bytes_after"] == table.parts[0].stat().st_size

    done = run([BINARY, "compact", out, "--partition_by", "hour", "--log_level", "1"])
    assert done.stdout == done.stderr == "" and len(table.parts) == 2


def test_delete_says_what_it_would_do_and_what_it_has_done(tmp_path, out):
    times = pd.to_datetime(["2020-01-01T23:00", "2020-01-02T00:00"])
    for offset in (0, 1):
        table = load(save(cube(times=times) + offset, tmp_path / "a.nc"), out)
    delete = [BINARY, "delete", out, "--after", "2020-01-01"]

    for flag in ("--dry-run", "--dry_run"):
        preview = run([*delete, flag]).stdout
        assert f"  {tmp_path / 'a.nc'}\nWould delete 9 rows, and 9 in the history, of 1 file." in preview
    assert json.loads(run([*delete, "-d", "--json"]).stdout)["rows"] == 9 and len(table.times()) == 2
    assert "Deleted 9 rows, and 9 in the history, of 1 file." in run(delete).stderr
    assert table.times() == ["2020-01-01 23:00:00"]
    assert "Deleted no rows" in run(delete).stderr


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["delete"], "--before"),
        (["delete", "--before", "soon"], "--before: "),
        (["delete", "--after", "soon"], "--after: "),
        (["compact", "--cluster_by", "time"], "`latitude longitude` or `none`"),
    ],
)
def test_wrong_usage_of_upkeep(words, why, out):
    table = load(SAMPLES, out)
    assert why in run([BINARY, words[0], out, *words[1:]], WRONG_USAGE).stderr
    assert table.one("SELECT count(*) FROM w") == SAMPLE_ROWS


@pytest.mark.parametrize("words", [["compact"], ["delete", "--before", "2020-01-01"]])
def test_upkeep_makes_no_folder(words, out):
    assert str(out) in run([BINARY, words[0], out, *words[1:]], (FAILED, WRONG_USAGE)).stderr
    assert not out.exists()


def test_a_terminal_gets_a_progress_bar(out):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run(command(SAMPLES, out), stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    screen = os.read(ours, 1 << 16).decode()
    assert re.search(r"░.* 0/2 files, 0/5.3k rows, 0 rows/s, .* left", screen)


def test_a_closed_pipe_does_not_stop_a_load(tmp_path, out):
    reading, writing = os.pipe()
    os.close(reading)
    for options in (["--dry-run"], []):
        subprocess.run(
            command(save(cube(), tmp_path / "in"), out, *options), stdout=writing, stderr=writing, check=True
        )
    assert Load(out, "", "").one("SELECT count(*) FROM w") == 18


@pytest.mark.parametrize("words", [[], ["sql"]])
def test_the_short_help_fits_a_screen(words):
    short, whole = (run([BINARY, *words, flag], env={"COLUMNS": "100"}).stdout for flag in ("-h", "--help"))
    assert len(short.splitlines()) <= 32 and "--variables" in short
    assert "--memory_limit" in whole and "--memory_limit" not in short


def test_an_output_is_no_input(tmp_path, out):
    load(SAMPLES, out)
    assert "query it with `weather-mv sql`" in load(out, tmp_path / "other", expect=FAILED).stderr
