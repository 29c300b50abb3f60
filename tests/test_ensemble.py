"""Transcriptions give the values that Python's json module reads."""

import json
import math
import random
import re

import pytest
from harness import REJECTED, ROOT
from rainfall import load, sheet, write

TEXT = json.dumps(sheet(), indent=2)
ROWS = """
    SELECT file_id, day_of_month, month, ensemble_member, rainfall, is_missing FROM ensemble_daily_values
    UNION ALL SELECT file_id, 0, month, ensemble_member, total, is_missing FROM ensemble_monthly_totals ORDER BY ALL
"""


def rows_of(*texts):
    rows = []
    for file_id, text in enumerate(texts, 1):
        for key, months in json.loads(text).items():
            day = 0 if key == "Totals" else int(key[4:])
            for month, slot in enumerate(months, 1):
                for member, value in enumerate(slot["values"], 1):
                    is_missing = value in ("missing", -999)
                    amount = None if is_missing or value is None or math.isnan(value) else value
                    rows.append((file_id, day, month, member, amount, int(is_missing)))
    return sorted(rows, key=lambda row: row[:4])


def test_random_sheets_in_every_layout(tmp_path, out):
    draw = random.Random(1)
    amounts = [None, math.nan, "missing", -999, -999.0, 0, 1, 10, 100, 0.1, 0.12, 0.125, 1e-7, 1e22, 0.1 + 0.2, -0.5]

    def members(day, month):
        usual = draw.choice(amounts)
        return [usual if draw.random() < 0.7 else draw.choice(amounts) for _ in range(draw.choice([5, 5, 5, 3, 0, 9]))]

    layouts = [{}, {"indent": 2}, {"indent": 4}, {"indent": "\t"}, {"separators": (",", ":")}, {"sort_keys": True}]
    texts = [json.dumps(sheet(members, draw.sample(range(1, 32), 29)), **layout) for layout in layouts * 3]
    tables = load("ensemble", write(tmp_path, {f"{n:02}.json": text for n, text in enumerate(texts)}), out)
    assert tables.sql(ROWS) == rows_of(*texts)
    assert tables.one("SELECT DISTINCT num_days FROM ensemble_files") == 29


RESAVED = {
    "windows": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": TEXT.encode("utf-16"),
    "keys": TEXT.replace("Day ", "day_0").replace("Totals", "TOTAL").replace("values", "Values"),
    "escapes": TEXT.replace("Day", "D\\u0061y").replace("missing", "Missin\\u0067"),
    "quoted-numbers": TEXT.replace(" 0.0\n", ' "0,0"\n').replace("null", '""'),
    "other-keys": TEXT.replace('"values"', '"seen": [{"a": "]"}], "values"').replace("]\n    }", '], "n": 5}'),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_sheet(form, tmp_path, out):
    assert load("ensemble", write(tmp_path, {"a.json": RESAVED[form]}), out).sql(ROWS) == rows_of(TEXT)


BAD = {
    "day-0": (TEXT.replace('"Day 1"', '"Day 0"'), 'line 2: key "Day 0": it is neither'),
    "day-32": (TEXT.replace("Day 31", "Day 32"), 'key "Day 32"'),
    "day-twice": (TEXT.replace("Day 31", "Day 30"), 'key "Day 30": it is repeated'),
    "boolean": (TEXT.replace("null", "true", 1), 'line 7: key "Day 1": month 1: expected a finite number'),
    "infinity": (TEXT.replace("null", "Infinity", 1), "Infinity"),
    "overflow": (TEXT.replace("null", "1e999", 1), "1e999"),
    "quoted-infinity": (TEXT.replace("null", '"inf"', 1), "inf"),
    "word": (TEXT.replace("missing", "trace", 1), "trace"),
    "decimal-comma": (TEXT.replace("0.01,", "0,01,", 1), "01"),
    "last-comma": (TEXT.replace("0.0\n", "0.0,\n", 1), "month 1"),
    "empty-object": ("{ }", "the object is empty"),
    "empty-month": (json.dumps({"Day 1": [{}] * 12}), "values"),
    "list": ("[]", "an object of days"),
    "11-months": (json.dumps({"Day 1": [{"values": [1]}] * 11}), "it has 11 months"),
    "13-months": (json.dumps({"Day 1": [{"values": [1]}] * 13}), "after 12 months"),
    "members": (json.dumps({"Day 1": [{"values": [1] * 300}] * 12}), "limit of 100"),
    "nested": (json.dumps({"Day 1": [{"values": [[1]]}] * 12}), "month 1"),
    "cut": (TEXT[:900], "cut off"),
    "two-objects": (TEXT + TEXT, "more after the object"),
    "huge": (TEXT + " " * (16 << 20), "limit of 16 MiB"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_sheet_is_listed_and_adds_nothing(fault, tmp_path, out):
    text, cause = BAD[fault]
    tables = load("ensemble", write(tmp_path, {"a.json": TEXT, "b.json": text, "c.json": TEXT}), out, expect=REJECTED)
    path, message = tables.one("FROM ensemble_ingestion_file_errors")
    assert path == str(tmp_path / "b.json") and cause in message
    assert tables.sql(ROWS) == rows_of(TEXT, TEXT)


def test_what_is_not_json_is_never_loaded(tmp_path, out):
    draw, small = random.Random(1), json.dumps(sheet(lambda day, month: [10, 10, 10, 0.5, None], days=[1]))
    texts = [small[:at] + draw.choice(["", *'0.e-,:"[]{} ']) + small[at + 1 :] for at in range(len(small))]
    write(tmp_path, {f"{n:04}.json": text for n, text in enumerate(texts)})
    tables = load("ensemble", tmp_path, out, expect=REJECTED)
    accepted = [texts[int(name[:4])] for (name,) in tables.sql("SELECT file_name FROM ensemble_files")]
    respelled = [re.sub('"Total ?"', '"Totals"', text.replace('"Day1"', '"Day 1"')) for text in accepted]
    assert len(accepted) > 50 and tables.sql(ROWS) == rows_of(*respelled)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("DRain_1861-1870_Alderney-0", (1861, 1870, "Alderney", "0")),
        ("DRain_1891-1900_RainNos_Devon_B041-1", (1891, 1900, "Devon", "B041-1")),
        ("DRain_1901-1910_RainNos_West_Riding_Part2-12", (1901, 1910, "West_Riding", "Part2-12")),
        ("DRain_1901-1910_RainNos_Kent_C-S-7", (1901, 1910, "Kent", "C-S-7")),
        ("DRain_1911-1920_RainNos_Isle_of_Wight-17", (1911, 1920, "Isle_of_Wight", "17")),
        ("DRain_1911-1920_Ross-shire-3", (1911, 1920, "Ross-shire", "3")),
        ("DRain_1911-1920_Kent", (None,) * 4),
        ("scan 7", (None,) * 4),
    ],
)
def test_what_a_name_says(name, fields, tmp_path, out):
    tables = load("ensemble", write(tmp_path, {f"{name}.json": TEXT}), out)
    assert tables.one("SELECT year_start, year_end, descriptor, section_id FROM ensemble_files") == fields


def test_files_are_numbered_in_the_order_of_their_paths_on_any_number_of_threads(tmp_path, out):
    names = [f"{folder}/{n}.json" for folder in ("a", "a-b", "a/b", "B") for n in range(700)]
    small = {name: sheet(lambda day, month, n=n: [n], days=[1]) if n % 97 else "{}" for n, name in enumerate(names)}
    write(tmp_path, small)
    good = [path for path in sorted(tmp_path.rglob("*.json"))[:2500] if path.read_text() != "{}"]
    expected = [(index, str(path), names.index(str(path.relative_to(tmp_path)))) for index, path in enumerate(good, 1)]
    query = "SELECT DISTINCT file_id, source_path, rainfall FROM ensemble_files NATURAL JOIN ensemble_daily_values"
    for threads in (1, 3):
        options = ("--max-files", 2500, "--direct_num_workers", threads)
        tables = load("ensemble", tmp_path, out / str(threads), *options, expect=REJECTED)
        assert tables.sql(f"{query} ORDER BY 1") == expected
    parts = [[part.read_bytes() for part in sorted(folder.rglob("*.parquet"))] for folder in (out / "1", out / "3")]
    assert parts[0] == parts[1]


def test_row_groups_have_the_ranges_of_their_ids(tmp_path, out):
    tables = load("ensemble", write(tmp_path, {f"{n:03}.json": TEXT for n in range(600)}), out)
    ranges = f"SELECT stats_min_value::int, stats_max_value::int FROM parquet_metadata('{out}/*_daily_values/*')"
    assert tables.sql(f"{ranges} WHERE path_in_schema = 'file_id'") == [(1, 250), (251, 500), (501, 600)]
    sums = "SELECT count(*), count(rainfall), sum(is_missing), sum(day_of_month::int * month * ensemble_member)"
    each = (1860, 3 * 372, 372, 496 * 78 * 15)
    assert tables.sql(f"SELECT DISTINCT * FROM ({sums} FROM ensemble_daily_values GROUP BY file_id)") == [each]


def test_the_samples(out):
    texts = [path.read_text() for path in sorted(ROOT.glob("rainfall-samples/transcriptions/*.json"))]
    assert load("ensemble", ROOT / "rainfall-samples/transcriptions", out).sql(ROWS) == rows_of(*texts)
