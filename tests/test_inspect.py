"""`inspect` tells what files hold and what an output does, and `--json` what a load did."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest
import rainfall
from gribs import T2M, grid, message
from harness import BINARY, FAILED, REJECTED, ROOT, WRONG_USAGE, load, run
from netcdfs import HOURS, cube, save

T = {"paramId": 130, "typeOfLevel": "isobaricInhPa"}


def inspect(*uris, expect=0):
    return json.loads(run([BINARY, "inspect", *uris, "--json"], expect).stdout)


def coordinates(found):
    return {it["name"]: {axis["name"]: axis["values"] for axis in it["coordinates"]} for it in found["variables"]}


def test_grib_files(tmp_path, out):
    member = {"productDefinitionTemplateNumber": 1}
    fields = [message(member | T | {"level": level, "number": n}) for level in (850, 500) for n in (1, 2)]
    (tmp_path / "a.grib").write_bytes(b"".join(fields) + message(T2M | {"grid": grid(4, 5, (-10, 20))}))
    (tmp_path / "b.grib").write_bytes(message(member | T | {"level": 1000, "number": 2, "step": 6}))
    (tmp_path / "c.grib").write_bytes(b"GRIB")
    found = inspect(tmp_path, expect=REJECTED)
    assert (found["files"], found["rows"]) == (2, load(tmp_path, out, expect=REJECTED).one("SELECT count(*) FROM w"))
    assert [it["uri"] for it in found["rejected"]] == [str(tmp_path / "c.grib")]
    assert coordinates(found)["t"] == {
        "time": ["2020-01-01T00:00:00Z"],
        "step": [0, 21600],
        "valid_time": ["2020-01-01T00:00:00Z", "2020-01-01T06:00:00Z"],
        "number": [1, 2],
        "isobaricInhPa": [500, 850, 1000],
    }
    assert set(coordinates(found)["t2m"]) == {"time", "step", "valid_time"}
    assert found["grids"] == [
        {"kind": "regular_ll", "shape": [2, 3], "latitudes": [49, 50], "longitudes": [10, 12]},
        {"kind": "regular_ll", "shape": [5, 4], "latitudes": [-14, -10], "longitudes": [20, 23]},
    ]
    text = " ".join(run([BINARY, "inspect", tmp_path], REJECTED).stdout.split())
    assert "2 files would load as 50 rows" in text and "t2m float32 K 2 metre temperature" in text
    assert "isobaricInhPa: 500, 850, 1000" in text and "5 × 4, latitude -14 to -10, longitude 20 to 23" in text


def test_a_remote_store_is_told_without_its_values(tmp_path, bucket):
    times = pd.date_range("2020", periods=300, freq="D")
    dataset = cube(times=times).expand_dims(depth=np.float32([0.1, 5]))
    dataset.assign(mask=dataset.v.isel(time=0, depth=0, drop=True)).to_zarr(tmp_path / "a.zarr")
    found = inspect(bucket.put_folder("a.zarr", tmp_path / "a.zarr"))
    ends = ["2020-01-01T00:00:00Z", "2020-10-26T00:00:00Z"]
    assert coordinates(found)["v"] == {"time": ends, "valid_time": ends, "depth": [0.1, 5]}
    assert found["grids"] == [{"kind": "regular", "shape": [3, 3], "latitudes": [48, 50], "longitudes": [10, 12]}]
    assert 300 in [axis["count"] for it in found["variables"] for axis in it["coordinates"]]
    assert not [it.path for it in bucket.proxy.log if "/v/c" in it.path]


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_loads_of_an_output(is_remote, tmp_path, out, request):
    out = request.getfixturevalue("bucket").uri("out", "s3") if is_remote else out
    (tmp_path / "a.grib").write_bytes(message(T2M))
    first = json.loads(load(tmp_path, out, "--json", "--import_time", "2024-01-01").stdout)
    assert (first["files_loaded"], first["rows"], first["import_time"]) == (1, 6, "2024-01-01T00:00:00Z")
    save(cube(), tmp_path / "b.nc"), (tmp_path / "c.grib").write_bytes(b"GRIB")
    second = json.loads(load(tmp_path, out, "--json", expect=REJECTED).stdout)
    found = inspect(out)
    loads = [(it["import_time"], it["files"], it["rows"], it["rejected"]) for it in found["loads"]]
    assert loads == [("2024-01-01T00:00:00Z", 1, 6, []), (second["import_time"], 1, 18, second["rejected"])]
    assert {"t2m", "v"} < {column["name"] for column in found["tables"][0]["schema"]}
    text = run([BINARY, "inspect", out]).stdout
    assert "24 rows in 2 loads" in text and "c.grib" in text


def size_of(table):
    rows = table.one("SELECT count(*) FROM w")
    return {"parts": len(table.parts), "rows": rows, "bytes": sum(part.stat().st_size for part in table.parts)}


def test_the_sizes_and_the_layout_of_a_folder(tmp_path, out):
    layout = ["--partition_by", "hour", "--cluster_by", "latitude", "longitude"]
    load(save(cube(), tmp_path / "a.nc"), out, *layout)
    assert "history: empty" in run([BINARY, "inspect", out]).stdout
    table = load(save(cube(times=HOURS[1:]) + 1, tmp_path / "a.nc"), out)

    (found,) = inspect(out)["tables"]
    assert (found["size"], found["history"]) == (size_of(table), size_of(table.history))
    assert found["layout"]["partitioning"] == {"hour": "time"} and not found["needs_upgrade"]
    text = run([BINARY, "inspect", out]).stdout
    assert "table: 18 rows in 2 parts" in text and "history: 9 rows in 1 part" in text
    assert "--partition_by hour:time --cluster_by latitude longitude --parquet_encoding compatible" in " ".join(
        text.split()
    )


def test_an_old_folder_is_said_to_hold_superseded_rows():
    assert "may hold superseded rows" in run([BINARY, "inspect", ROOT / "tests/stored/format-2/grids"]).stdout


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_single_file_has_the_columns_of_a_folder(is_remote, tmp_path, out, request):
    file = request.getfixturevalue("bucket").uri("one.parquet", "s3") if is_remote else tmp_path / "one.parquet"
    (tmp_path / "a.grib").write_bytes(message(T | {"level": 850}) + message(T2M))
    for output in (file, out):
        load(tmp_path / "a.grib", output, "--geometry", "polygon")

    def columns(output):
        return [column | {"key": None} for column in inspect(output)["tables"][0]["schema"]]

    assert columns(file) == columns(out)
    assert "table: 12 rows in 1 part" in run([BINARY, "inspect", file]).stdout


def test_a_file_that_is_no_parquet_is_named(tmp_path):
    (tmp_path / "a.parquet").write_text("PAR1")
    for command in ("inspect", "sql", "map"):
        assert "a.parquet" in run([BINARY, command, "a.parquet"], FAILED, cwd=tmp_path).stderr


def test_rainfall(tmp_path, out):
    rainfall.write(tmp_path, {"a.json": rainfall.sheet(), "b.json": "{"})
    assert "weather-mv ensemble" in run([BINARY, "inspect", tmp_path], FAILED).stderr
    summary = json.loads(run(rainfall.command("ensemble", tmp_path, out, "--json"), REJECTED).stdout)
    assert summary["tables"]["ensemble_daily_values"] == 31 * 60 and len(summary["rejected"]) == 1
    found = inspect(out)
    assert [table["name"] for table in found["tables"]] == list(summary["tables"])
    assert [(it["files"], it["rows"], it["files_rejected"]) for it in found["loads"]] == [(1, 32 * 60, 1)]


def test_mistakes_get_suggestions(out):
    assert "inspect" in run([BINARY, "inspct", "samples"], WRONG_USAGE).stderr.split("tip:")[1]
    assert "--variables" in load(ROOT / "samples", out, "--varaibles", "t2m", expect=WRONG_USAGE).stderr
    assert "did you mean t2m?" in load(ROOT / "samples", out, "-v", "T2M", expect=FAILED).stderr


def test_help_and_completions():
    text = run([BINARY, "--help"]).stdout
    assert all(
        word in text for word in ("inspect", "sql", "compact", "delete", "merge", "Layout:", "Selection:", "Examples:")
    )
    assert "infer_schema" not in text
    complete = 'source <("$0" completions bash); COMP_WORDS=(weather-mv map --var); COMP_CWORD=2;'
    complete += '$(complete -p weather-mv | grep -o "_weather[^ ]*") weather-mv --var map; echo "${COMPREPLY[@]}"'
    assert run(["bash", "-c", complete, BINARY]).stdout == "--variable\n"


@pytest.mark.parametrize("words", [["--help"], ["inspect", ROOT / "samples"], ["completions", "zsh"]])
def test_a_closed_pipe_ends_it_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([BINARY, *words], stdout=writer, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_a_terminal_gets_colours_unless_it_declines(variables):
    screen, terminal = os.openpty()
    subprocess.run([BINARY, "sql", "--help"], stdout=terminal, env={"TERM": "xterm"} | variables)
    assert (b"\x1b[" in os.read(screen, 4000)) == (not variables)


def test_the_text_fits_the_terminal_and_has_every_level(tmp_path):
    levels = range(100, 1001, 25)
    fields = [message(T | {"level": level, "step": 120}) for level in levels]
    (tmp_path / "a.grib").write_bytes(b"".join([*fields, message(T2M | {"step": 120})]))
    text = run([BINARY, "inspect", tmp_path], env=os.environ | {"COLUMNS": "70"}).stdout
    assert max(map(len, text.splitlines())) <= 70 and "step in hours: 120" in text
    assert ", ".join(map(str, levels)) in " ".join(text.split())
