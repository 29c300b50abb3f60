"""Every packing gives the values that ecCodes unpacks, on every kind of grid and in every order."""

import itertools

import numpy as np
import pytest
from gribs import T2M, assert_holds, grid, hourly, message, points, read, sections, weather, write
from harness import REJECTED, load
from test_grib_grids import octahedral

SECOND_ORDER = ["grid_second_order", *(f"grid_second_order_{kind}" for kind in ("no_SPD", "SPD1", "SPD2", "SPD3"))]
COMPLEX = ["grid_complex", "grid_complex_spatial_differencing"]
PACKINGS = [
    *((2, name) for name in [*COMPLEX, "grid_ccsds", "grid_jpeg", "grid_png", "grid_ieee", "grid_second_order"]),
    *((1, name) for name in [*SECOND_ORDER, "grid_ieee"]),
]
GRIDS = {
    "regular": lambda edition: {"grid": grid(61, 37, (60, 0), (-1, 1))},
    "northward-westward": lambda edition: {"grid": grid(61, 37, (10, 80), (1, -1))},
    "by-column": lambda edition: {"grid": grid(61, 37, (60, 0), (-1, 1)) | {"jPointsAreConsecutive": 1}},
    "reduced": lambda edition: octahedral(edition, slice(None), 0, 352.5),
}


def packed(edition, packing, shape, gaps=0.0, **keys):
    keys = T2M | {"edition": edition} | GRIDS[shape](edition) | keys
    return keys | {"values": weather(len(keys.get("values", range(61 * 37))), gaps), "repack": packing}


@pytest.mark.parametrize(("edition", "packing"), PACKINGS)
def test_packing_by_grid_by_bitmap_by_width(edition, packing, tmp_path, out):
    # ecCodes fails to write a PNG as small as the reduced grid's.
    shapes = [shape for shape in GRIDS if (packing, shape) != ("grid_png", "reduced")]
    variants = itertools.product(shapes, (0, 0.3), (7, 16, 24))
    fields = [packed(edition, packing, shape, gaps, bitsPerValue=bits) for shape, gaps, bits in variants]
    path = write(tmp_path / "in", *hourly(*fields))
    assert_holds(load(path, out).arrow(), path)


@pytest.mark.parametrize("packing", [*COMPLEX, "grid_ccsds", "grid_jpeg", "grid_png"])
def test_constant_and_showery_fields(packing, tmp_path, out):
    showers = np.where(np.arange(61 * 37) % 700 < 90, weather(61 * 37), 0)
    variants = [{"values": np.full(61 * 37, -4.5)}, {"values": showers}, {"values": showers, "decimalScaleFactor": 1}]
    variants += [{"values": showers, "bitsPerValue": bits} for bits in (1, 2, 3, 8, 12, 17)]
    path = write(tmp_path / "in", *hourly(*(packed(2, packing, "regular") | keys for keys in variants)))
    assert_holds(load(path, out).arrow(), path)


def test_ccsds_block_sizes_and_intervals(tmp_path, out):
    fields = [
        packed(2, "grid_ccsds", "regular") | {"packingType": "grid_ccsds", "ccsdsBlockSize": size, "ccsdsRsi": interval}
        for size, interval in itertools.product((8, 16, 32, 64), (1, 32, 128))
    ]
    path = write(tmp_path / "in", *hourly(*fields))
    assert_holds(load(path, out).arrow(), path)


def with_data(representation, data):
    """A field of 6 points with this template and its octets in section 5, and this section 7."""
    first = message(T2M)
    parts = sections(first)
    parts[5] = (9 + len(representation)).to_bytes(4) + b"\5" + (6).to_bytes(4) + representation
    parts[7] = (5 + len(data)).to_bytes(4) + b"\7" + data
    body = b"".join(parts.values()) + b"7777"
    return first[:8] + (16 + len(body)).to_bytes(8) + body


def test_missing_values_inside_complex_packing(tmp_path, out):
    """Three groups of two: 5 + (1, missing), all missing, and a constant 9."""
    scaling = bytes(8) + b"\x08\0"
    groups = b"\1\1" + bytes(8) + (3).to_bytes(4) + b"\0\x08" + (2).to_bytes(4) + b"\1" + (2).to_bytes(4) + b"\x08"
    path = write(tmp_path / "in", with_data(b"\0\2" + scaling + groups, bytes([5, 255, 9, 4, 0, 0, 0, 0, 0, 0x1F])))
    table = load(path, out)
    assert_holds(table.arrow(), path)
    assert table.one("SELECT list(t2m) FROM w") == [6, None, None, None, 9, 9]


def test_run_length_packing(tmp_path, out):
    """Level 1 three times, level 0, which is missing, and level 2 twice."""
    levels = b"\0\xc8\x08\0\2\0\2\1" + (15).to_bytes(2) + (250).to_bytes(2)
    path = write(tmp_path / "in", with_data(levels, bytes([1, 5, 0, 2, 4])))
    table = load(path, out)
    assert_holds(table.arrow(), path)
    assert table.one("SELECT list(t2m) FROM w") == [1.5, 1.5, 1.5, None, 25, 25]


@pytest.mark.parametrize("packing", [*COMPLEX, "grid_ccsds", "grid_jpeg", "grid_png", "grid_second_order"])
def test_damaged_data_is_rejected_or_loaded_but_never_a_crash(packing, tmp_path, out):
    (whole,) = read(write(tmp_path / "whole", packed(2, packing, "regular")))
    start, random = whole.index(sections(whole)[5]), np.random.default_rng(1)
    for index, place in enumerate([*range(start + 5, start + 70), *random.integers(start, len(whole) - 4, 30)]):
        write(tmp_path / f"{index}.grib", whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
    table = load(tmp_path / "*.grib", out, expect=REJECTED)
    assert set(table.sql("SELECT count(*) FROM w GROUP BY data_uri")) == {(61 * 37,)}


@pytest.mark.parametrize("bits", [12, 20, 28])
@pytest.mark.parametrize(
    "selection",
    [["--area", 40, 0, 30, 99], ["--area", 40, 20, 30, 30], ["--points", "sites.csv"]],
    ids=["rows", "box", "sites"],
)
def test_a_part_of_a_jpeg_2000_image_has_the_values_of_the_whole(bits, selection, tmp_path, out):
    keys = T2M | {"grid": grid(800, 500, step=(-0.1, 0.1)), "values": weather(400_000), "bitsPerValue": bits}
    path = write(tmp_path / "a.grib", keys | {"packingType": "grid_jpeg"})
    (tmp_path / "sites.csv").write_text("name,latitude,longitude\na,1,89\nb,50,10\nc,49.9,10.3\n")
    found = load(path, out, *selection, cwd=tmp_path).arrow().to_pandas()
    _, _, expected = points(path.read_bytes())
    indices = ((50 - found["latitude"]) * 10).round() * 800 + ((found["longitude"] - 10) * 10).round()
    assert len(found) in (101 * 800, 101 * 101, 3)
    np.testing.assert_array_equal(found["t2m"], expected["value"][indices.astype(int)])


def test_a_jpeg_2000_image_of_one_long_row(tmp_path, out):
    """With a bitmap, the values that are left make one row."""
    keys = T2M | {"grid": grid(800, 500, step=(-0.1, 0.1)), "values": weather(400_000, 0.1), "repack": "grid_jpeg"}
    assert_holds(load(path := write(tmp_path / "a.grib", keys), out).arrow(), path)
