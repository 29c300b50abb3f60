"""What an earlier release stored opens, resumes and takes more."""

import json
import shutil

from cloud import assert_same_rows
from gribs import U10, grid, write
from harness import ROOT, load
from test_zarr import hours

AREA = ["--area", 52, 0, 50, 2]


def test_a_folder_of_format_1(tmp_path, out):
    shutil.copytree(ROOT / "samples", tmp_path / "in")
    shutil.copytree(ROOT / "tests/stored/format-1", out / "old")
    for record in (out / "old/_weather-mv/loads").iterdir():
        record.write_text(record.read_text().replace("/mnt", str(tmp_path / "in")))
    write(tmp_path / "in/new.grib", U10 | {"grid": grid(first=(52, 0))})
    table = load(tmp_path / "in", out / "old", *AREA)
    assert "2 files skipped" in table.stderr and len(table.parts) == 3
    assert_same_rows(table, load(tmp_path / "in", out / "new", *AREA))


def test_a_store_that_format_1_recorded_without_a_fingerprint(tmp_path, out):
    hours(0, 2).to_zarr(tmp_path / "a.zarr")
    load(tmp_path, out)
    record = json.loads((path := out / "_weather-mv/loads/_00001.json").read_text())
    del record["sources"][0]["growth"]["fingerprint"]
    path.write_text(json.dumps(record | {"format_version": 1}))
    hours(2, 1).to_zarr(tmp_path / "a.zarr", append_dim="time")
    table = load(tmp_path, out)
    assert "no fingerprint" in table.stderr and table.one("SELECT count(*), count(DISTINCT time) FROM w") == (27, 3)
