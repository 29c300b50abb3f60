"""Labels say where rows are from, and `--merge` puts the variables of several files on the same rows."""

import json
import shutil
import zipfile

import numpy as np
import pytest
import rasterio
from gribs import T2M, U10, grid, message, write
from harness import BINARY, FAILED, REJECTED, WRONG_USAGE, Load, load, run
from netcdfs import cube, save
from streams import Stream

SHARED = "SELECT count(*), min(tas), min(pr) FROM w"


def variable(folder, name, value, model="a", **coordinates):
    dataset = (cube() * 0 + value).rename(v=name).assign_attrs(source_id=model).assign_coords(coordinates)
    return save(dataset, folder / f"{name}_{model}.nc")


def image(path, **tags):
    layout = {"width": 2, "height": 1, "count": 1, "dtype": "float32", "transform": rasterio.Affine(1, 0, 10, 0, -1, 5)}
    with rasterio.open(path, "w", driver="GTiff", crs="EPSG:4326", **layout) as file:
        file.write(np.zeros((1, 1, 2), "f4"))
        file.update_tags(**tags)
    return path


def test_attributes_of_every_format(tmp_path, out):
    save(cube().assign_attrs(Centre="it's", run=3), tmp_path / "a.nc")
    write(tmp_path / "b.grib", T2M | {"centre": 7}, T2M)
    image(tmp_path / "c.tif", centre="chc")
    table = load(tmp_path, out, "--attributes", "centre,run", "--label", "note=a, b=c")
    found = table.sql("SELECT centre, run, note, count(*) FROM w GROUP BY ALL ORDER BY 1")
    expected = [("chc", None, 2), ("ecmf", None, 6), ("it's", "3", 18), ("kwbc", None, 6)]
    assert found == [(centre, number, "a, b=c", rows) for centre, number, rows in expected]
    assert "no file has" not in table.stderr
    assert "no file has the attribute rnu" in load(tmp_path, out.with_name("typo"), "--attributes", "rnu").stderr
    listed = json.loads(run([BINARY, "inspect", tmp_path, "--json"]).stdout)["attributes"]
    assert listed["centre"] == ["chc", "ecmf", "kwbc"] and listed["run"] == ["3"]


def test_a_time_in_the_path_selects_and_tells_equal_files_apart(tmp_path, out):
    for name in ("v3.2020.02.28", "v3.2020.02.29", "v3.2020.03.01", "v3.2020.02.30", "other"):
        image(tmp_path / f"{name}.tif")
    options = ["--path_pattern", "v{version}.{time:%Y.%m.%d}.tif", "--end_date", "2020-02-29"]
    table = load(tmp_path, out, *options, expect=REJECTED)
    assert table.times() == table.times("valid_time") == ["2020-02-28 00:00:00", "2020-02-29 00:00:00"]
    assert set(table.values("version")) == {"3"}
    assert "other.tif: its path does not match" in table.stderr and "30.tif: the time in its path" in table.stderr


def test_a_copy_with_other_labels_is_another_file_and_a_new_label_replaces(tmp_path, out):
    shutil.copy(variable(tmp_path, "tas", 1), tmp_path / "tas_b.nc")
    options = ["--path_pattern", "*_{model}.nc"]
    assert load(tmp_path, out, *options).sql("SELECT model, count(*) FROM w GROUP BY 1 ORDER BY 1") == [
        ("a", 18),
        ("b", 18),
    ]
    assert load(tmp_path, out, *options, "--label", "run=1").one("SELECT count(*), count(run) FROM w") == (36, 36)
    assert "--reload" in load(tmp_path, out, *options, "--label", "run=2", expect=FAILED).stderr


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--label", "time=a"], WRONG_USAGE),
        (["--label", "a=1", "--attributes", "A"], WRONG_USAGE),
        (["--path_pattern", "{time}.nc"], WRONG_USAGE),
        (["--label", "tas=a"], REJECTED),
    ],
)
def test_names_that_a_label_cannot_have(options, status, tmp_path, out):
    load(variable(tmp_path, "tas", 1), out, *options, expect=status)
    assert not list(out.glob("*.parquet"))


@pytest.mark.parametrize("ending", ["nc", "grib"])
def test_members_of_an_archive_with_one_variable_keep_rows_of_their_own(ending, tmp_path, out):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for value, model in enumerate("ab"):
            as_netcdf = variable(tmp_path, "t2m", value).read_bytes()
            archive.writestr(f"{model}.{ending}", as_netcdf if ending == "nc" else message(T2M, value))
    found = load(tmp_path / "all.zip", out).sql("SELECT data_member, min(t2m) FROM w GROUP BY 1 ORDER BY 1")
    assert found == [(f"a.{ending}", 0), (f"b.{ending}", 1)]


def test_each_models_variables_are_merged_whatever_their_heights(tmp_path, out):
    for value, model in enumerate("ab"):
        variable(tmp_path, "tas", value, model, height=((), 2.0, {"units": "m", "positive": "up"}))
        variable(tmp_path, "pr", 10 + value, model)
    table = load(tmp_path, out, "--merge", "--attributes", "source_id")
    found = table.sql(
        "SELECT parse_filename(data_uri), source_id, tas, pr, tas_height, count(*) FROM w GROUP BY ALL ORDER BY 1"
    )
    assert found == [("pr_a.nc", "a", 0, 10, 2, 18), ("pr_b.nc", "b", 1, 11, 2, 18)]
    assert "4 files skipped" in load(tmp_path, out, "--merge", "--attributes", "source_id").stderr


def test_grib_files_share_only_the_rows_that_they_have_in_common(tmp_path, out):
    write(tmp_path / "a.grib", *(T2M | {"step": step} for step in (0, 6)))
    write(tmp_path / "b.grib", *(U10 | {"step": step} for step in (6, 12)))
    write(tmp_path / "c.grib", U10 | {"step": 6, "grid": grid(first=(20, 10))})
    query = (
        "SELECT parse_filename(data_uri), step / 3600, min(t2m), min(u10), count(*) FROM w GROUP BY ALL ORDER BY ALL"
    )
    expected = [("a.grib", 0, 100, None), ("a.grib", 6, 200, 100), ("a.grib", 12, None, 200), ("c.grib", 6, None, 100)]
    assert load(tmp_path, out, "--merge").sql(query) == [(*row, 6) for row in expected]


def test_a_later_a_corrected_and_a_moved_file(tmp_path, out):
    (folder := tmp_path / "in").mkdir()
    load(variable(folder, "tas", 1), out, "--merge")
    assert load(variable(folder, "pr", 2), out).one(SHARED) == (18, 1, 2)
    assert load(variable(folder, "tas", 3), out).one(SHARED) == (18, 3, 2)
    folder = folder.rename(tmp_path / "moved")
    assert "Loaded nothing" in load(folder, out).stderr
    assert load(variable(folder, "pr", 4), out).one(SHARED) == (18, 3, 4)


def test_rows_that_were_loaded_apart_are_merged_on_request(tmp_path, out):
    variable(tmp_path, "tas", 1), variable(tmp_path, "pr", 2)
    assert load(tmp_path, out).one(SHARED) == (36, 1, 2)
    assert load(tmp_path, out, "--merge").one(SHARED) == (18, 1, 2)


def test_no_value_is_lost_if_a_partner_is_gone_or_damaged(tmp_path, out):
    gone, _ = variable(tmp_path, "tas", 1), variable(tmp_path, "pr", 2)
    load(tmp_path, out, "--merge")
    gone.unlink()
    table = load(variable(tmp_path, "pr", 3), out, expect=REJECTED)
    assert table.one(SHARED) == (18, 1, 2) and "tas_a.nc, which is gone" in table.stderr
    run([BINARY, "delete", out, "--source", "tas_a.nc"])
    assert load(tmp_path, out).one(SHARED) == (18, None, 3)


def test_a_stream_merges_files_as_they_arrive(tmp_path, out):
    (folder := tmp_path / "in").mkdir()
    with Stream(folder, out, "--watch", "--settle_time", 0, "--merge") as running:
        variable(tmp_path, "tas", 1).rename(folder / "tas.nc")
        running.wait_for(files=1)
        variable(tmp_path, "pr", 2).rename(folder / "pr.nc")
        running.wait_for(files=3)
    assert Load(out, "", "").one(SHARED) == (18, 1, 2)


def test_bigquery_shows_merged_rows_in_its_view(table, tmp_path):
    load(variable(tmp_path, "tas", 1), table, "--merge", "--label", "model=a")
    load(variable(tmp_path, "pr", 2), table, "--label", "model=a")
    assert table.latest.one("SELECT count(*), min(tas), min(pr), min(model) FROM {w}") == (18, 1, 2, "a")
