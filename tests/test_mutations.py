"""Damaged regions, units, path patterns and logs give an answer or a message, within caps on memory and time.

`WEATHER_MV_MUTATIONS=5000 pytest tests/test_mutations.py` tries more of each.
"""

import os
import random
import re
import resource
import shutil
import subprocess

import geopandas
import pytest
import shapely
from harness import BINARY, command, load
from netcdfs import cube, save
from places import geojson

COUNT = int(os.environ.get("WEATHER_MV_MUTATIONS", "40"))
EXTREMES = [b"-1", b"0", b"4294967295", b"18446744073709551615", b"1e308", b"-1e300", b"null", b"[]", b'""']


def mutated(content, dice):
    """Changes a byte or a number, or drops or repeats a stretch, once or a few times."""
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 5])):
        start = dice.randrange(len(content) + 1)
        end = start + dice.choice([1, 2, 4, 8, 64])
        numbers = list(re.finditer(rb"\d+(\.\d+)?", bytes(content)))
        match dice.randrange(5):
            case 0 | 1 if numbers:
                content[slice(*dice.choice(numbers).span())] = dice.choice(EXTREMES)
            case 2:
                del content[start:end]
            case 3:
                content[start:end] *= dice.choice([2, 100, 1000])
            case _:
                content[start:end] = dice.choice([dice.randbytes(1), b"\xff", b"\x7f"]) * len(content[start:end])
    return bytes(content)


def survives(words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    done = subprocess.run(words, capture_output=True, preexec_fn=cap, timeout=120)
    said = done.stderr.decode(errors="replace")
    assert done.returncode in (0, 1, 2, 3) and not re.search("panicked|enough memory", said), (words, said[:500])


def as_argument(content):
    return content.replace(b"\0", b"")[:100_000].decode(errors="replace")


@pytest.mark.parametrize("name", ["a.geojson", "a.shp", "a.dbf", "a.prj", "a.parquet"])
def test_regions(name, tmp_path):
    shapes = [shapely.box(9.6, 47.6, 11.4, 50.4) - shapely.box(9.9, 49.6, 10.5, 50.1), shapely.box(11, 48, 13, 50)]
    regions = geopandas.GeoDataFrame({"name": ["a", "b"]}, geometry=shapes, crs=4326)
    given = tmp_path / name.replace("dbf", "shp").replace("prj", "shp")
    if given.suffix == ".parquet":
        regions.to_parquet(given, compression=None)
    else:
        regions.to_crs(3035 if name == "a.prj" else 4326).to_file(given)
    source = save(cube(), tmp_path / "a.nc")
    sound, dice = (tmp_path / name).read_bytes(), random.Random(1)
    for _ in range(COUNT):
        (tmp_path / name).write_bytes(mutated(sound, dice))
        survives(command(source, "-", "--regions", given))


def test_a_region_with_an_edge_that_is_all_but_level(tmp_path):
    regions = geojson(tmp_path, {"a": shapely.Polygon([(13, 51), (11, 5e-315), (0, 6e-315), (9, 51)])})
    survives(command(save(cube(), tmp_path / "a.nc"), "-", "--regions", regions))


def test_units(tmp_path):
    dataset = cube()
    dataset.v.attrs["units"] = "kg m**-2 s**-1"
    source, dice = save(dataset, tmp_path / "a.nc"), random.Random(1)
    for _ in range(COUNT):
        sound = dice.choice([b"mm/day", b"kg m-2 s-1", b"10^-3 g/(cm2.h)", b"((m))**2 degC"])
        survives(command(source, "-", f"--units=v={as_argument(mutated(sound, dice))}"))


def test_path_patterns(tmp_path):
    source, dice = save(cube(), tmp_path / f"{'a_' * 100}2020.01.02.nc"), random.Random(1)
    for _ in range(COUNT):
        pattern = as_argument(mutated(b"**/*_{model}_*{run}?{time:%Y.%m.%d}.nc", dice))
        survives(command(source, "-", f"--path_pattern={pattern}"))


def test_the_log(tmp_path, out):
    source = save(cube(), tmp_path / "a.nc")
    load(source, out)
    load(source, out, "--reload")
    commits = sorted((out / "_weather-mv").glob("*/*.json"))
    dice = random.Random(1)
    for _ in range(COUNT):
        shutil.rmtree(copy := tmp_path / "copy", ignore_errors=True)
        commit = shutil.copytree(out, copy) / dice.choice(commits).relative_to(out)
        commit.write_bytes(mutated(commit.read_bytes(), dice))
        survives(dice.choice([command(source, copy, "--reload"), [BINARY, "inspect", copy], [BINARY, "compact", copy]]))
