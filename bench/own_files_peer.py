#!/usr/bin/env python3
"""What a user of cfgrib and xarray would write to load one file of any kind."""

import argparse
import gzip
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray as xr

POLYGON = np.dtype([("order", "u1"), ("head", "<u4", 3), ("corners", "<f8", (5, 2))])


def datasets(path: Path, scratch: Path) -> list[xr.Dataset]:
    """Variables share a dataset only if they have the same dimensions, so that none is repeated."""
    if path.suffix == ".gz":
        (scratch / "plain").write_bytes(gzip.decompress(path.read_bytes()))
        path = scratch / "plain"
    if path.suffix != ".nc":
        import cfgrib

        return cfgrib.open_datasets(path, backend_kwargs={"indexpath": ""})
    whole, names = xr.open_dataset(path), defaultdict(list)
    for name, variable in whole.items():
        names[variable.dims].append(name)
    return [whole[group] for dims, group in names.items() if dims]


def polygons(dataset: xr.Dataset, latitudes: np.ndarray, longitudes: np.ndarray) -> pa.Array:
    """The cells of a regular grid, as WKB."""
    half = [abs(float(dataset[axis][1] - dataset[axis][0])) / 2 for axis in ("longitude", "latitude")]
    shapes = np.empty(len(latitudes), POLYGON)
    shapes["order"], shapes["head"] = 1, (3, 1, 5)
    offsets = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * half
    shapes["corners"] = np.stack([longitudes, latitudes], axis=1)[:, None] + offsets
    return pa.Array.from_buffers(pa.binary(POLYGON.itemsize), len(shapes), [None, pa.py_buffer(shapes)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--area", nargs=4, type=float)
    parser.add_argument("--geometry")
    args = parser.parse_args()
    args.out.mkdir()
    for index, dataset in enumerate(datasets(args.path, args.out)):
        if args.area:
            north, west, south, east = args.area
            inside = (dataset.longitude - west) % 360 <= (east - west) % 360
            inside = inside & (dataset.latitude <= north) & (dataset.latitude >= south)
            dataset = dataset.where(inside.compute(), drop=True)
        frame = dataset.to_dataframe().reset_index()
        table = pa.Table.from_pandas(frame.assign(data_import_time=datetime.now(UTC), data_uri=str(args.path)))
        if args.geometry:
            shapes = polygons(dataset, frame["latitude"].to_numpy(), frame["longitude"].to_numpy())
            table = table.append_column("geo_polygon", shapes)
        pq.write_table(table, args.out / f"part{index}.parquet", compression="zstd")


if __name__ == "__main__":
    main()
