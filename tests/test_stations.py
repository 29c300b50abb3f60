"""Station files give the same tables however a spreadsheet has saved them."""

import csv
import os
import random
import re
import subprocess

import pytest
from harness import FAILED, REJECTED, ROOT
from rainfall import MONTHS, load, station, write

CLEAN = station()
STATION = "SELECT * EXCLUDE notes FROM stations"
EXPECTED = ("H/H", "H", "H", "HILLTOP", "SO746662", -2.5, 52.25, 580, "12/1", "H/H.csv")
MONTHLY = [("H/H", year, month, month / 4) for year in (1959, 1960) for month in range(1, 13)]


def loaded(text, tmp_path, out, **how):
    return load("stations", write(tmp_path, {"DATA/H/H.csv": text}), out, **how)


RESAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old-mac": CLEAN.replace("\n", "\r"),
    "unicode-text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted-commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "title": "Monthly rainfall,1959,1960\n\n" + CLEAN,
    "comments": CLEAN.replace("HILLTOP\n", "HILLTOP\n# Exported in 2022\n"),
    "grouped-years": CLEAN.replace("1959,1960", '"1,959",1 960'),
    "empty-rows": CLEAN.replace("\n", "\n,,\n\n"),
    "margin": re.sub(r"(?m)^(?=.)", ",", CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "short-months": re.sub("|".join(MONTHS), lambda name: name[0][:3].upper() + ".", CLEAN).replace("Total", "TOTAL"),
    "labels": CLEAN.replace("Grid ref", "GRID REF:").replace("Long", "longitude").replace("\n,1959", "\nYear,1959"),
    "float-years": CLEAN.replace("1959,1960", "1959.0,1960.00"),
    "metres": CLEAN.replace("580,ft", "176.8,m"),
    "metres-in-the-cell": CLEAN.replace("580,ft", "176.8 metres"),
    "metres-in-the-label": CLEAN.replace("Elevation,580,ft", "Elevation (m),176.8"),
    "hemispheres": CLEAN.replace("-2.5", "2.5° W").replace("52.25", "52.25N"),
    "months-in-another-order": re.sub(r"(January.*\n)(February.*\n)", r"\2\1", CLEAN),
    "no-last-line-end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file(form, tmp_path, out):
    tables = loaded(RESAVED[form], tmp_path, out)
    assert tables.one(STATION) == EXPECTED
    assert tables.sql("FROM monthly_rainfall") == MONTHLY
    assert tables.sql("FROM annual_totals") == [("H/H", 1959, 19.5), ("H/H", 1960, 19.5)]
    assert tables.sql("FROM flagged_values") == tables.sql("FROM ingestion_file_errors") == []


def test_notes_may_look_like_any_row(tmp_path, out):
    notes = 'Grid ref,SD495080,Long,-2.7,Lat,53.5\nMay,moved\n"Two, or\nthree ""gauges"""\n'
    tables = loaded(station("MARCH") + notes, tmp_path, out)
    expected = 'Grid ref, SD495080, Long, -2.7, Lat, 53.5\nMay, moved\nTwo, or\nthree "gauges"'
    assert tables.one("SELECT location_name, latitude, notes FROM stations") == ("MARCH", 52.25, expected)
    assert tables.sql("FROM monthly_rainfall") == MONTHLY


def test_the_name_is_told_from_titles_by_the_name_of_the_file(tmp_path, out):
    text = "Report\n" + CLEAN.replace("HILLTOP\nGrid ref", "HILLTOP\nMonthly rainfall\nMap square").replace(
        "580", '"1,250"'
    )
    tables = load("stations", write(tmp_path, {"H/HILLTOP-2.csv": text}), out)
    expected = ("HILLTOP", 52.25, 1250, "Report\nMonthly rainfall\nMap square, SO746662")
    assert tables.one("SELECT location_name, latitude, elevation_ft, notes FROM stations") == expected


def test_cells_that_are_not_amounts_are_flagged(tmp_path, out):
    text = CLEAN.replace("January,0.25,0.25", "January,-999,tr,7").replace("February,0.5,", "February, ,")
    tables = loaded(text.replace("Total,19.5", "Total,-999.00").replace("52.25", "near 52"), tmp_path, out)
    assert tables.sql("SELECT year, month, text FROM flagged_values") == [
        (None, None, "Lat, near 52"),
        (1959, 1, "-999"),
        (1959, None, "-999.00"),
        (1960, 1, "tr"),
        (None, 1, "7"),
    ]
    assert tables.one("SELECT count(*), min(rainfall_in) FROM monthly_rainfall") == (21, 0.5)
    assert tables.one("SELECT latitude, longitude FROM stations") == (None, -2.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1960", "1959"), "line 5: the year 1959 is repeated"),
        (CLEAN.replace("1960", "196O"), 'line 5: "196O" is not a year'),
        (CLEAN.replace("\n,1959", "\n1959"), "line 5: the year 1959 stands above"),
        (CLEAN.replace("April", "March"), 'line 9: "March" is repeated'),
        (CLEAN.replace("April", "Avril").replace("\n", "\r\n"), "line 9: the months end without April"),
        (CLEAN[: CLEAN.index("July")], "line 12: the months end without July"),
        (CLEAN + CLEAN, "line 24: a second table"),
        ("name,lat,lon\n", "no row of years"),
        (CLEAN.replace("HILL", "HÜGEL").encode("cp1252"), "not UTF-8"),
        ("", "it is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_file_is_listed_and_the_others_load(text, cause, tmp_path, out):
    tables = load("stations", write(tmp_path, {"A/A.csv": text, "H/H.csv": CLEAN}), out, expect=REJECTED)
    path, message = tables.one("FROM ingestion_file_errors")
    assert path == "A/A.csv" and cause in message and message in tables.stderr
    assert tables.sql("FROM monthly_rainfall") == MONTHLY
    assert (tables.metadata["status"], tables.metadata["errors"]) == ("completed_with_errors", 1)


def test_which_files_count(tmp_path, out):
    names = "H/H.csv H/I.CSV H/TYRain_1.csv H/ERROR_1.csv H/MISFILED_1.csv H/._H.csv H/H.pdf H-2/H.csv old/H/H.csv"
    write(tmp_path, {f"DATA/{name}": CLEAN for name in names.split()} | {"ALLSHEETS/x.csv": CLEAN})
    for index, root in enumerate((tmp_path, tmp_path / "DATA")):
        tables = load("stations", root, out / str(index), expect=REJECTED)
        assert tables.sql("SELECT station_file_id FROM stations") == [("H/H",), ("H/I",), ("H-2/H",)]
        assert "old/H/H.csv: it would have the station_file_id of H/H.csv" in tables.stderr


def test_many_files_with_more_distinct_amounts_than_codes(tmp_path, out):
    draw = random.Random(1)
    files = {
        f"S{n:04}/S.csv": station(years=range(1900, 1901 + n % 9), inches=lambda *_: draw.randrange(10**7) / 10**5)
        for n in range(1300)
    }
    expected = []
    for name, text in files.items():
        rows = list(csv.reader(text.splitlines()))
        for column, year in enumerate(rows[4][1:], 1):
            expected += [(name[:-4], int(year), month, float(rows[4 + month][column])) for month in range(1, 13)]
    assert load("stations", write(tmp_path, files), out).sql("FROM monthly_rainfall") == expected


def test_the_samples(out):
    tables = load("stations", ROOT / "rainfall-samples", out)
    assert tables.metadata["station_rows"] == len(list(ROOT.glob("rainfall-samples/DATA/*/*.csv")))


def git(folder, *words):
    settings = ["-c", "user.name=weather-mv", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", "-C", folder, *settings, *words], check=True, capture_output=True, text=True).stdout


def commit(folder, files):
    git(write(folder, files), "add", "--all")
    git(folder, "commit", "--message", "Change the data")


def test_a_repository_is_cloned_thinly_and_reused(tmp_path, out):
    origin, cache = tmp_path / "origin", tmp_path / "cache"
    how = {"env": os.environ | {"XDG_CACHE_HOME": str(cache)}}
    git(tmp_path, "init", origin)
    git(origin, "config", "uploadpack.allowFilter", "true")
    commit(origin, {"DATA/old.txt": "history"})
    commit(origin, {"DATA/H/H.csv": CLEAN, "DATA/H/TYRain_1.csv": "sheet", "DATA/H/scan.pdf": "scan", "big.zip": "zip"})
    tables = load("stations", f"file://{origin}", out / "first", **how)
    assert (tables.one(STATION), tables.metadata["source_root"]) == (EXPECTED, f"file://{origin}")
    (clone,) = (path.parent for path in cache.rglob(".git"))
    kinds = git(clone, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)").split()
    assert (kinds.count("blob"), kinds.count("commit")) == (1, 1)

    (clone / ".git/mark").touch()
    (origin / "DATA/H/link.csv").symlink_to(origin / "DATA/H/H.csv")
    commit(origin, {"DATA/I/I.csv": CLEAN})
    tables = load("stations", f"file://{origin}", out / "second", expect=REJECTED, **how)
    assert tables.sql("SELECT station_file_id FROM stations") == [("H/H",), ("I/I",)]
    assert (clone / ".git/mark").exists()

    (origin / ".git/HEAD").unlink()
    tables = load("stations", f"file://{origin}", out / "offline", expect=REJECTED, **how)
    assert tables.one("SELECT count(*) FROM stations") == 2 and "the copy of an earlier run" in tables.stderr


def test_a_token_in_a_url_is_neither_shown_nor_stored(tmp_path, out):
    how = {"env": os.environ | {"XDG_CACHE_HOME": str(tmp_path), "GIT_ALLOW_PROTOCOL": "file"}}
    refusal = load("stations", "https://me:hunter2@127.0.0.1/rain.git", out, expect=FAILED, **how).stderr
    assert "cannot fetch https://127.0.0.1/rain.git" in refusal and "hunter2" not in refusal
    assert not any(b"hunter2" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not out.exists()
