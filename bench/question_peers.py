#!/usr/bin/env python3
"""What a user would write to answer a question: `question_peers.py QUESTION INPUT_FOLDER PLACES_FOLDER OUTPUT_FOLDER`.

Each peer runs on every core. Imports are local, so that each pays only for its own.
"""

import csv
import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from peers import CORES, slices

LAMBERT = "+proj=lcc +lat_1=38.5 +lat_2=38.5 +lat_0=38.5 +lon_0=262.5 +R=6371229"


@dataclass
class Grid:
    rows: int
    columns: int
    # Gives the fractional column and row of longitudes and latitudes.
    indices: Callable
    # Gives the relative area of the cells in some rows.
    areas: Callable


def grid_of(root: Path) -> Grid:
    import numpy as np

    if "lambert" not in root.name:
        return Grid(721, 1440, lambda x, y: (x % 360 * 4, (90 - y) * 4), lambda row: np.sin(np.radians(row / 4)))
    import pyproj

    project = pyproj.Proj(LAMBERT)
    corner = np.array(project(237.280472, 21.138123))[:, None]
    return Grid(1059, 1799, lambda x, y: (np.array(project(x, y)) - corner) / 3000, np.ones_like)


def each_day(work: Callable, root: Path) -> None:
    """A file has one day, and so have 24 times of a Zarr store."""
    paths = sorted(root.iterdir())
    days = [(path, slice(None)) for path in paths]
    if paths[0].suffix == ".zarr":
        import zarr

        count = zarr.open_array(paths[0] / "time", mode="r").shape[0]
        days = [(paths[0], slice(start, start + 24)) for start in range(0, count, 24)]
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(work, range(len(days)), *zip(*days, strict=True)))


def weigh_day(weights: Any, names: list[str], out: Path, number: int, path: Path, times: slice) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = []
    for time, _, _, fields in slices(path, times):
        means = {name: weights @ values for name, values in fields.items()}
        tables.append(pa.table({"time": pa.repeat(time, len(names)), "name": names, **means}))
    pq.write_table(pa.concat_tables(tables), out / f"{number}.parquet", compression="zstd")


def weigh(root: Path, out: Path, names: list[str], places: Any, cells: Any, shares: Any) -> None:
    from scipy import sparse

    grid = grid_of(root)
    weights = sparse.csr_array((shares.astype("f4"), (places, cells)), shape=(len(names), grid.rows * grid.columns))
    each_day(partial(weigh_day, weights, names, out), root)


def sites(root: Path, places: Path, out: Path) -> None:
    import numpy as np

    grid = grid_of(root)
    names, latitudes, longitudes = zip(*list(csv.reader((places / "sites.csv").open()))[1:], strict=True)
    (column, row), (across, down) = np.divmod(grid.indices(np.array(longitudes, float), np.array(latitudes, float)), 1)
    corners = [(i, j) for i in (0, 1) for j in (0, 1)]
    cells = np.concatenate([(row + i) * grid.columns + column + j for i, j in corners]).astype(int)
    shares = np.concatenate([(down if i else 1 - down) * (across if j else 1 - across) for i, j in corners])
    weigh(root, out, list(names), np.tile(np.arange(len(names)), 4), cells, shares)


def regions(root: Path, places: Path, out: Path) -> None:
    """It takes the coverage from exactextract once, with the polygons in the columns and rows of the grid."""
    import numpy as np
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    grid = grid_of(root)
    features = json.loads((places / "regions.geojson").read_text())["features"]
    for feature in features:
        column, row = grid.indices(*np.array(feature["geometry"]["coordinates"][0]).T)
        feature["geometry"]["coordinates"] = [np.c_[column + 0.5, -row - 0.5].tolist()]
    raster = NumPyRasterSource(np.zeros((grid.rows, grid.columns), "f4"), 0, -grid.rows, grid.columns, 0)
    found = [it["properties"] for it in exact_extract(raster, features, ["cell_id", "coverage"])]
    cells = np.concatenate([it["cell_id"] for it in found])
    shares = np.concatenate([it["coverage"] for it in found]) * grid.areas(cells // grid.columns)
    region = np.repeat(np.arange(len(found)), [len(it["cell_id"]) for it in found])
    shares /= np.bincount(region, shares)[region]
    weigh(root, out, [it["properties"]["name"] for it in features], region, cells, shares)


def average_day(out: Path, number: int, path: Path, times: slice) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    sums: dict[str, Any] = {}
    for time, latitudes, longitudes, fields in slices(path, times):
        place = {"time": time.replace(hour=0), "latitude": latitudes, "longitude": longitudes}
        for name, values in fields.items():
            sums[name] = np.add(sums[name], values, out=sums[name]) if name in sums else values
    place["time"] = pa.repeat(place["time"], len(place["latitude"]))
    table = pa.table(place | {name: total / np.float32(24) for name, total in sums.items()})
    pq.write_table(table, out / f"{number}.parquet", compression="zstd", compression_level=1, use_dictionary=["time"])


def daily(root: Path, places: Path, out: Path) -> None:
    each_day(partial(average_day, out), root)


def daily_cdo(root: Path, places: Path, out: Path) -> None:
    import subprocess

    paths = sorted(root.iterdir())
    commands = [["cdo", "-s", "daymean", path, out / path.name] for path in paths]
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(subprocess.check_call, commands))


if __name__ == "__main__":
    root, places, out = map(Path, sys.argv[2:])
    out.mkdir(parents=True, exist_ok=True)
    globals()[sys.argv[1]](root, places, out)
