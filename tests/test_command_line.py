"""Flags, messages and exit statuses."""

import os
import pty
import re
import subprocess
import termios

import duckdb
import pytest
from harness import BINARY, FAILED, ROOT, WRONG_USAGE, Load, command, load, run
from netcdfs import cube, save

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


@pytest.mark.parametrize("name", ["plain", 'it\'s $HOME "here" [1]*', "one.parquet"])
def test_the_query_in_the_summary_runs(name, tmp_path):
    stderr = load(SAMPLES, name, cwd=tmp_path).stderr
    assert f"Loaded {SAMPLE_ROWS:,} rows from 2 files" in stderr and "\r" not in stderr
    sql = run(["sh", "-c", 'duckdb() { printf %s "$2"; }; ' + stderr.split("Try: ")[1]]).stdout
    db = duckdb.connect(config={"file_search_path": str(tmp_path)})
    assert len(db.sql(sql).df()) == 10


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
