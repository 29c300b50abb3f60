#!/usr/bin/env python3
"""What a user would write instead: `peers.py PEER INPUT_FOLDER OUTPUT_FOLDER`.

Each peer writes the product's columns to zstd Parquet on every core. Imports are local to each
peer, so that it pays only for its own.
"""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
NOW = datetime.now(UTC)


def in_parallel(work: Callable, items: list, out: Path) -> None:
    """Gives each core a contiguous share of the items and a part name of its own."""
    size = -(-len(items) // CORES)
    shares = [(start, items[start : start + size], out) for start in range(0, len(items), size)]
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(work, *zip(*shares, strict=False)))


def grid_items(root: Path) -> list[tuple[Path, slice]]:
    """One item a file; a lone Zarr store is split by time instead."""
    paths = sorted(root.iterdir())
    if paths[0].suffix == ".zarr":
        return [(paths[0], slice(core, None, CORES)) for core in range(CORES)]
    return [(path, slice(None)) for path in paths]


def xarray_share(start: int, items: list, out: Path) -> None:
    import xarray as xr

    for index, (path, times) in enumerate(items, start):
        if path.suffix == ".grib":
            import cfgrib

            ds = xr.merge(cfgrib.open_datasets(path, backend_kwargs={"indexpath": ""}), compat="override")
        else:
            ds = xr.open_dataset(path).isel(time=times)
        frame = ds.to_dataframe().reset_index()
        frame = frame.assign(data_import_time=NOW, data_uri=str(path), data_first_step=frame["time"].iloc[0])
        frame.to_parquet(out / f"part{index}.parquet", compression="zstd")


def slices(path: Path, times: slice) -> Iterator[tuple]:
    """(time, latitudes, longitudes, {name: values}) for each time, through the fastest C readers."""
    import numpy as np

    if path.suffix == ".grib":
        import eccodes

        fields: dict[str, np.ndarray] = {}
        grid: list[np.ndarray] = []
        current = None
        with path.open("rb") as handle:
            while (message := eccodes.codes_grib_new_from_file(handle)) is not None:
                stamp = f"{eccodes.codes_get(message, 'dataDate')}{eccodes.codes_get(message, 'dataTime'):04}"
                time = datetime.strptime(stamp, "%Y%m%d%H%M")
                if fields and time != current:
                    yield current, *grid, fields
                    fields = {}
                current = time
                grid = grid or [eccodes.codes_get_array(message, key) for key in ("latitudes", "longitudes")]
                # ecCodes decodes JPEG 2000 only to doubles.
                is_jpeg = eccodes.codes_get(message, "packingType") == "grid_jpeg"
                values = eccodes.codes_get_array(message, "values", float if is_jpeg else np.float32)
                values = values.astype(np.float32, copy=False)
                fields[eccodes.codes_get(message, "cfVarName")] = values
                eccodes.codes_release(message)
        yield current, *grid, fields
        return
    source: Any
    if path.suffix == ".zarr":
        import zarr

        source = zarr.open_group(path, mode="r")
        names = source.array_keys()
    else:
        import netCDF4

        source = netCDF4.Dataset(path)
        source.set_auto_mask(False)
        names = source.variables
    names = [name for name in names if source[name].ndim == 3]
    grid = [axis.ravel() for axis in np.meshgrid(source["latitude"][:], source["longitude"][:], indexing="ij")]
    cubes = {name: source[name][times] for name in names}
    for index, hour in enumerate(source["time"][times]):
        yield datetime.fromtimestamp(int(hour) * 3600), *grid, {name: cubes[name][index].ravel() for name in names}


def tuned_tables(items: list) -> Iterator:
    """Arrow tables of about a million rows."""
    import numpy as np
    import pyarrow as pa

    held, rows = [], 0
    for path, times in items:
        for time, lats, lons, fields in slices(path, times):
            count = len(lats)
            stamp = pa.repeat(pa.scalar(time, pa.timestamp("us", "UTC")), count)
            columns = {"time": stamp, "latitude": lats, "longitude": lons, **fields}
            if path.suffix == ".grib":
                columns |= {"step": np.zeros(count), "valid_time": stamp}
            columns |= {
                "data_import_time": pa.repeat(NOW, count),
                "data_uri": pa.DictionaryArray.from_arrays(np.zeros(count, "i1"), [str(path)]),
                "data_first_step": stamp,
            }
            held.append(pa.table(columns))
            rows += count
            if rows >= 1_000_000:
                yield pa.concat_tables(held)
                held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def pyarrow_share(start: int, items: list, out: Path) -> None:
    import pyarrow.parquet as pq

    writer: Any = None
    for table in tuned_tables(items):
        if writer is None:
            measured = [name for name in table.column_names if name in ("t2m", "u10", "v10", "msl")]
            single = [name for name in measured if table.schema.field(name).type.bit_width == 32]
            writer = pq.ParquetWriter(
                out / f"part{start}.parquet",
                table.schema,
                compression="zstd",
                compression_level=1,
                use_dictionary=[name for name in table.column_names if name not in single],
                use_byte_stream_split=single,
            )
        writer.write_table(table, row_group_size=len(table))
    writer.close()


def polars_share(start: int, items: list, out: Path) -> None:
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars as pl

    for index, table in enumerate(tuned_tables(items)):
        pl.DataFrame(table).write_parquet(out / f"part{start}-{index}.parquet", compression_level=1)


def ensemble_share(start: int, paths: list, out: Path) -> None:
    import numpy as np
    import orjson
    import pyarrow as pa
    import pyarrow.parquet as pq

    day, month, member = (axis.ravel().astype("i1") + 1 for axis in np.indices((32, 12, 5)))
    is_day = day < 32
    writers = {}
    for offset in range(0, len(paths), 500):
        batch = paths[offset : offset + 500]
        values = np.empty((len(batch), 1920))
        for row, path in enumerate(batch):
            sheet = orjson.loads(path.read_bytes().replace(b'"missing"', b"-1"))
            values[row] = [v for slots in sheet.values() for slot in slots for v in slot["values"]]
        ids = np.arange(len(batch)) + start + offset + 1
        tables = {"ensemble_files": pa.table({"file_id": ids, "file_name": [p.name for p in batch]})}
        for name, column, keep in (("daily_values", "rainfall", is_day), ("monthly_totals", "total", ~is_day)):
            cells = values[:, keep].ravel()
            axes = {"day_of_month": day, "month": month, "ensemble_member": member}
            tables[f"ensemble_{name}"] = pa.table(
                {
                    "file_id": np.repeat(ids, keep.sum()),
                    **{axis: np.tile(index[keep], len(batch)) for axis, index in axes.items()},
                    column: pa.array(cells, mask=~(cells >= 0)),
                    "is_missing": (cells == -1).astype("i1"),
                }
            )
        for name, table in tables.items():
            if name not in writers:
                (out / name).mkdir(exist_ok=True)
                writers[name] = pq.ParquetWriter(
                    out / name / f"part{start}.parquet", table.schema, compression="zstd", compression_level=1
                )
            writers[name].write_table(table)
    for writer in writers.values():
        writer.close()


def stations_share(start: int, paths: list, out: Path) -> None:
    import csv

    import pyarrow as pa
    import pyarrow.parquet as pq

    sites, monthly, annual = [], [], []
    for path in paths:
        rows = list(csv.reader(path.read_text().splitlines()))
        key, years = f"{path.parent.name}/{path.stem}", [int(year) for year in rows[4][1:] if year]
        sites.append((key, rows[0][0], float(rows[1][3]), float(rows[1][5])))
        for month, row in enumerate(rows[5:17], 1):
            monthly += [(key, year, month, float(cell)) for year, cell in zip(years, row[1:], strict=False) if cell]
        annual += [(key, year, float(cell)) for year, cell in zip(years, rows[17][1:], strict=False) if cell]
    for name, records, columns in (
        ("stations", sites, ["station_file_id", "location_name", "longitude", "latitude"]),
        ("monthly_rainfall", monthly, ["station_file_id", "year", "month", "rainfall_in"]),
        ("annual_totals", annual, ["station_file_id", "year", "total_in"]),
    ):
        (out / name).mkdir(exist_ok=True)
        table = pa.table([[record[i] for record in records] for i in range(len(columns))], names=columns)
        pq.write_table(table, out / name / f"part{start}.parquet", compression="zstd", compression_level=1)


PEERS: dict[str, tuple[Callable, Callable[[Path], list]]] = {
    "xarray": (xarray_share, grid_items),
    "pyarrow": (pyarrow_share, grid_items),
    "polars": (polars_share, grid_items),
    "orjson": (ensemble_share, lambda root: sorted(root.rglob("*.json"))),
    "csv": (stations_share, lambda root: sorted(root.rglob("*.csv"))),
}

if __name__ == "__main__":
    share, find = PEERS[sys.argv[1]]
    output = Path(sys.argv[3])
    output.mkdir(parents=True)
    in_parallel(share, find(Path(sys.argv[2])), output)
