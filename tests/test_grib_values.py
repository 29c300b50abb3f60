"""Every value lands at the position that ecCodes gives it."""

import itertools

import duckdb
import numpy as np
import polars as pl
import pytest
from gribs import T2M, U10, assert_holds, grid, hourly, message, sections, write
from harness import load

EDITIONS = pytest.mark.parametrize("edition", [1, 2])


def noise(count, gaps=0.0, seed=1):
    random = np.random.default_rng(seed)
    return np.where(random.random(count) < gaps, np.nan, random.normal(280, 15, count))


@EDITIONS
@pytest.mark.parametrize(("columns", "rows"), [(1, 1), (13, 7), (101, 53)])
def test_every_bit_width_with_and_without_a_bitmap(edition, columns, rows, tmp_path, out):
    fields = [
        T2M
        | {"edition": edition, "grid": grid(columns, rows), "bitsPerValue": bits, "values": noise(columns * rows, gaps)}
        for bits, gaps in itertools.product(range(1, 33), (0, 0.3))
    ]
    path = write(tmp_path / "in", *hourly(*fields))
    assert_holds(load(path, out).arrow(), path)


@pytest.mark.parametrize("bits", [*range(17), 24])
def test_duckdb_pyarrow_and_polars_read_the_same(bits, tmp_path, out):
    """The fields are large enough for their integers to become dictionary indices."""
    large = {"grid": grid(907, 701, (70, 0), (-0.1, 0.1)), "bitsPerValue": bits}
    values = noise(907 * 701) if bits else np.full(907 * 701, 3.5)
    with_land = np.where((np.arange(values.size) % 907 < 300) | (noise(values.size, seed=2) > 300), np.nan, values)
    showers = np.where(np.arange(values.size) % 5000 < 400, values, values.min())
    fields = [T2M | {"values": values}, U10 | {"values": with_land}, {"paramId": 151, "values": showers}]
    path = write(tmp_path / "in", *(large | keys for keys in fields))
    table = load(path, out).arrow()
    assert_holds(table, path)
    parts = str(out / "*.parquet")
    for other in (duckdb.sql(f"FROM '{parts}'").to_arrow_table(), pl.read_parquet(parts).to_arrow()):
        assert other.cast(table.schema).equals(table)


@EDITIONS
def test_constant_empty_and_decimally_scaled_fields(edition, tmp_path, out):
    fields = [
        {"values": [273.15] * 6},
        {"values": [-4.5] * 6, "decimalScaleFactor": 2},
        {"values": [7, np.nan, 7, 7, np.nan, 7]},
        {"values": [np.nan] * 6},
        {"values": [-0.01, 0.02, 1.5, -2.25, 0, 3], "decimalScaleFactor": 2},
        {"values": 1e5 + 1000 * np.arange(6), "decimalScaleFactor": -2},
        {"values": 1e-20 * np.arange(6)},
    ]
    path = write(tmp_path / "in", *hourly(*(T2M | {"edition": edition} | keys for keys in fields)))
    assert_holds(load(path, out).arrow(), path)


def scanned(northward, westward, **more):
    first, step = (46 if northward else 50, 16 if westward else 10), (1 if northward else -1, -1 if westward else 1)
    return {"grid": grid(7, 5, first, step) | more}


@EDITIONS
def test_every_scanning_mode(edition, tmp_path, out):
    fields = [
        scanned(*mode, jPointsAreConsecutive=by_column) for *mode, by_column in itertools.product((0, 1), repeat=3)
    ]
    fields += [scanned(0, 0, alternativeRowScanning=1), scanned(1, 0, alternativeRowScanning=1)] * (edition - 1)
    for index, keys in enumerate(fields):
        path = write(tmp_path / "in", T2M | {"edition": edition} | keys)
        assert_holds(load(path, out / str(index)).arrow(), path)


def test_fields_with_the_same_points_share_rows_however_they_are_stored(tmp_path, out):
    fields = (
        T2M | scanned(0, 0),
        U10 | scanned(1, 1) | {"edition": 1},
        {"paramId": 166} | scanned(1, 0, jPointsAreConsecutive=1),
    )
    path = write(tmp_path / "in", *fields)
    table = load(path, out).arrow()
    assert len(table) == 35
    assert_holds(table, path)


@pytest.mark.parametrize(
    ("edition", "keys", "longitudes"),
    [
        (1, grid(3, 2, (50.1, -0.1), (-0.1, 0.1)), [-0.1, 0, 0.1]),
        (2, grid(3, 2, (50.1, 359.8), (-0.1, 0.1)) | {"longitudeOfLastGridPointInDegrees": 0}, [359.8, 359.9, 360]),
        (2, grid(4, 2, (50.1, 180), (-0.1, 90)) | {"longitudeOfLastGridPointInDegrees": 90}, [-180, -90, 0, 90]),
        (2, grid(4, 2, (50.1, 0), (-0.1, 90)), [0, 90, 180, 270]),
    ],
)
def test_positions_are_the_decimals_that_people_type(edition, keys, longitudes, tmp_path, out):
    table = load(write(tmp_path / "in", T2M | {"edition": edition, "grid": keys}), out)
    assert table.one("SELECT list(longitude ORDER BY t2m) FROM w WHERE latitude = 50.1") == longitudes


def test_a_field_too_large_for_the_length_of_edition_1(tmp_path, out):
    keys = T2M | {"edition": 1, "grid": grid(3600, 1801, (90, 0), (-0.1, 0.1)), "bitsPerValue": 23}
    path = write(tmp_path / "in", keys | {"values": noise(3600 * 1801, 0.05)})
    assert path.stat().st_size > 1 << 24
    assert_holds(load(path, out).arrow(), path)


def test_bulletin_headers_and_padding_between_messages(tmp_path, out):
    header = b"****0000257777****\nYGUZ98 KWBN 010000 GRIB follows\r\r\n"
    path = write(
        tmp_path / "no-ending", header, T2M, bytes(5000), header, U10 | {"edition": 1}, b"\r\r\n\x03" + bytes(7)
    )
    assert load(path, out).one("SELECT count(*), min(t2m), min(u10) FROM w") == (6, 200, 500)


def test_many_fields_in_one_message_with_a_reused_bitmap(tmp_path, out):
    first = message(T2M | {"values": [1, np.nan, 3, 4, 5, 6]})
    second = sections(message(U10 | {"values": [11, np.nan, 13, 14, 15, 16]}))
    body = first[16:-4] + second[4] + second[5] + b"\0\0\0\6\6\xfe" + second[7] + b"7777"
    table = load(write(tmp_path / "in", first[:8] + (16 + len(body)).to_bytes(8) + body), out)
    assert table.sql("SELECT t2m, u10 FROM w LIMIT 3") == [(1, 11), (None, None), (3, 13)]
