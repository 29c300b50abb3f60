"""A bad file is named with its cause, adds no rows, and the others load."""

import io
import os
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from gribs import T2M, U10, grid, message, write
from harness import REJECTED, load
from netcdfs import cube, save

ONE, TWO = message(T2M | {"edition": 1}), message(U10)
ROWS_BY_FILE = "SELECT parse_filename(data_uri), count(*) FROM w GROUP BY 1 ORDER BY 1"


def netcdf(form):
    return bytes(cube().to_netcdf(format=form, engine="netcdf4"))


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.grib"), ONE)
        archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def short_of_values(encoded):
    """Claims 32 bits for each value, which only decoding can show to be wrong."""
    at = encoded.index(b"\0\0\0\x15\x05") + 19
    return encoded[:at] + b"\x20" + encoded[at + 1 :]


BAD = {
    "empty": (b"", "it is empty"),
    "text": (b"time,t2m\n", "not GRIB, NetCDF"),
    "page": (b"\n<!DOCTYPE html>", "error page"),
    "cut-edition-1": (TWO + ONE[:-9], "message 2 at byte 191: it is cut off"),
    "cut-edition-2": (ONE + TWO[:-40], "cut off"),
    "cut-at-start": (ONE + TWO[:3], "cut off"),
    "no-end": (ONE[:-1] + b"0" + TWO, "does not end where its length says"),
    "no-start": (ONE + b"GRIP" + TWO[4:] + ONE, "start is damaged"),
    "no-start-at-end": (ONE + b"GRIP" + TWO[4:], "start is damaged"),
    "no-head": (ONE[20:] + TWO, "start is damaged"),
    "no-date": (message(T2M | {"month": 13}), "does not exist"),
    "too-few-values": (ONE + short_of_values(TWO), "field u10 at byte 120: its data section is too short"),
    "cut-classic": (netcdf("NETCDF3_CLASSIC")[:500], "cut off"),
    "cut-hdf5": (netcdf("NETCDF4")[:3000], "cut off"),
    "cut-zip": (zipped("b.grib", TWO)[:-30], "zip archive is cut off"),
    "zip-checksum": (zipped("b.grib", TWO).replace(TWO, TWO[:-6] + b"xx7777"), "member b.grib"),
    "zip-member": (zipped("b.nc", b"oops"), "member b.nc: it is not GRIB"),
    "zip-in-zip": (zipped("b", zipped("c", TWO)), "cannot be nested"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_between_good_ones(name, tmp_path, out):
    content, cause = BAD[name]
    for file, data in (("a", ONE), ("bad", content), ("c", TWO)):
        (tmp_path / file).write_bytes(data)
    table = load(tmp_path, out, expect=REJECTED)
    (line,) = (line for line in table.stderr.splitlines() if line.startswith(f"rejected {tmp_path}/bad: "))
    assert cause in line
    assert table.sql(ROWS_BY_FILE) == [("a", 6), ("c", 6)]


def test_damage_at_the_end_of_a_file_of_many_parts(tmp_path, out):
    large = T2M | {"grid": grid(1000, 1000, (50, 0), (-0.01, 0.01)), "bitsPerValue": 1}
    fields = [message(large | {"step": step}) for step in range(20)]
    write(tmp_path / "bad", *fields[:-1], short_of_values(fields[-1]))
    write(tmp_path / "good", T2M)
    assert load(tmp_path, out, expect=REJECTED).sql(ROWS_BY_FILE) == [("good", 6)]
    assert not (out / "_weather-mv/staging").exists()


def test_a_damaged_chunk(tmp_path, out):
    dataset = cube(np.arange(80), np.arange(80), pd.date_range("2020-01-01", periods=3))
    dataset["v"] += np.random.default_rng(1).random(dataset.v.shape)
    content = save(dataset, tmp_path / "bad", encoding={"v": {"zlib": True, "chunksizes": (1, 80, 80)}}).read_bytes()
    (tmp_path / "bad").write_bytes(content[:-20000] + bytes(100) + content[-19900:])
    save(cube(), tmp_path / "good")
    table = load(tmp_path, out, expect=REJECTED)
    assert "bad: variable v" in table.stderr and table.sql(ROWS_BY_FILE) == [("good", 18)]


def test_what_is_no_readable_file(tmp_path, out):
    write(tmp_path / "good", T2M)
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("gone")
    (tmp_path / "esc\x1b[2Jape").touch()
    table = load(tmp_path, out, expect=REJECTED)
    assert "pipe: it is not a regular file" in table.stderr and "link: No such file" in table.stderr
    assert "\x1b" not in table.stderr and table.sql(ROWS_BY_FILE) == [("good", 6)]


@pytest.mark.parametrize("form", ["grib", "NETCDF3_CLASSIC", "NETCDF4", "zip"])
def test_random_damage_never_stops_a_load(form, tmp_path, out):
    with_bitmap = message(T2M | {"values": [1, np.nan, 3, 4, 5, 6]})
    content = {"grib": ONE + TWO + with_bitmap, "zip": zipped("b", TWO)}.get(form) or netcdf(form).rstrip(b"\0")
    dice = random.Random(1)
    (tmp_path / "0-good").write_bytes(ONE)
    for index in range(600):
        damaged = bytearray(content)
        for _ in range(dice.randint(1, 3)):
            damaged[dice.randrange(len(content))] = dice.choice([0, 1, 127, 128, 255, dice.randrange(256)])
        (tmp_path / f"damaged-{index}").write_bytes(damaged)
    table = load(tmp_path, out, expect=REJECTED)
    loaded = dict(table.sql(ROWS_BY_FILE))
    assert loaded["0-good"] == 6 and "the decoder failed" not in table.stderr
    assert not [name for name in loaded if f"rejected {tmp_path}/{name}:" in table.stderr]
