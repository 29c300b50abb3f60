"""Small sound inputs of every kind, for damaging. `python specimens.py FOLDER` writes them as corpora for fuzzing."""

import bz2
import gzip
import json
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import rainfall
import test_geotiff
from gribs import RAIN, T2M, grid, message, weather
from netcdfs import cube
from test_bad_files import zipped
from test_grib_grids import octahedral
from test_grib_packings import PACKINGS


def gribs():
    packed = []
    for edition, name in PACKINGS:
        # ecCodes fails to write a small PNG.
        columns, rows = (61, 37) if name == "grid_png" else (24, 16)
        field = {"grid": grid(columns, rows), "values": weather(columns * rows, 0.1), "edition": edition}
        packed.append(T2M | field | {"repack": name})
    plain = [T2M, T2M | {"edition": 1}, RAIN | {"stepRange": "0-6"}, T2M | {"productDefinitionTemplateNumber": 1}]
    shapes = [T2M | {"edition": edition} | octahedral(edition, slice(None), 0, 352.5) for edition in (1, 2)]
    samples = [f"{kind}_grib{edition}" for kind in ("rotated_ll_sfc", "polar_stereographic_sfc") for edition in (1, 2)]
    return [message(keys) for keys in packed + plain + shapes + [{"sample": name, "grid": {}} for name in samples]]


def netcdfs():
    filters = [{}, {"zlib": True, "chunksizes": (1, 2, 2)}, {"compression": "zstd"}]
    forms = [("NETCDF3_CLASSIC", {}), ("NETCDF3_64BIT", {}), *(("NETCDF4", it) for it in filters)]
    named = cube().assign_coords(name=("latitude", ["a", "b", "c"]))
    return [
        bytes(named.to_netcdf(format=form, engine="netcdf4", encoding={"v": how})).rstrip(b"\0") for form, how in forms
    ]


def geotiffs():
    profiles = [
        {"compress": "lzw", "predictor": 2},
        {"compress": "deflate", "tiled": True, "blockxsize": 16, "blockysize": 16},
    ]
    profiles += [{"compress": "zstd", "crs": "EPSG:32630", "bigtiff": True}, {"compress": "packbits", "nodata": 7}]
    with tempfile.TemporaryDirectory() as folder:
        return [test_geotiff.save(Path(folder, "a.tif"), dtype="int16", **it).read_bytes() for it in profiles]


def wrapped():
    return [gzip.compress(message(T2M), mtime=0), bz2.compress(message(T2M)), zipped("b", message(T2M))]


def attributes():
    """In the layout of fuzz/targets/cf.rs."""
    mappings = [
        {
            "grid_mapping_name": "lambert_conformal_conic",
            "standard_parallel": [25, 60],
            "longitude_of_central_meridian": 9,
        },
        {
            "grid_mapping_name": "rotated_latitude_longitude",
            "grid_north_pole_latitude": 40,
            "grid_north_pole_longitude": 9,
        },
        {"grid_mapping_name": "geostationary", "perspective_point_height": 35786023, "sweep_angle_axis": "x"},
    ]
    clocks = [
        "hours since 1900-01-01 00:00:0.0 -6:00",
        "days since 1-1-1",
        "months since 1960-1-1T00Z",
        "day as %Y%m%d.%f",
    ]
    packing = {"scale_factor": 0.1, "add_offset": 2, "_FillValue": 1, "valid_range": [0, 9], "_Unsigned": "true"}
    values = struct.pack("<2d2f8x2f8xi12x", 1, 2.5, 10, 11, 20, 21, 0) + np.arange(8, dtype="<i2").tobytes()
    for number, calendar in enumerate(["standard", "360_day", "noleap", "julian", "all_leap", "proleptic_gregorian"]):
        names = (
            ["grid_latitude", "grid_longitude"] if number % 3 == 1 else [f"projection_{it}_coordinate" for it in "yx"]
        )
        axes = [{"standard_name": name, "units": "km"} for name in names]
        axes = axes if number < 4 else [{"units": "degrees_north"}, {"units": "degrees_east"}]
        mapping = mappings[number % 3] | {"latitude_of_projection_origin": 0, "longitude_of_projection_origin": 9}
        arrays = [
            {"units": clocks[number % 4], "calendar": calendar},
            *axes,
            mapping,
            packing | {"grid_mapping": "crs"},
        ]
        along = [["time"], ["y"], ["x"], [], ["time", "y", "x"]]
        lines = (json.dumps(it | {"_ARRAY_DIMENSIONS": names}) + "\n" for it, names in zip(arrays, along, strict=True))
        yield "".join(lines).encode() + values


CORPORA = {
    "grib": gribs,
    "netcdf": netcdfs,
    "geotiff": geotiffs,
    "wrapped": wrapped,
    "stations": lambda: [rainfall.station().replace(",", it).encode() for it in ",;\t"],
    "ensemble": lambda: [json.dumps(rainfall.sheet(), indent=it).encode() for it in (None, 2)],
    "cf": attributes,
    "index": lambda: [b"1:0:d=2020010100:TMP:2 m:anl:\n2.1:70:d=:UGRD\n", b'{"param": "2t", "_offset": 9}\n'],
    "notification": lambda: [
        b'{"attributes": {"eventType": "OBJECT_FINALIZE", "bucketId": "b", "objectId": "in/a.grib"}, "messageId": "1"}',
        b'{"data": "eyJidWNrZXQiOiAiYiIsICJuYW1lIjogImluL2EuZ3JpYiJ9", "publishTime": "2020-01-01T00:00:00Z"}',
    ],
}

if __name__ == "__main__":
    for name, make in CORPORA.items():
        rainfall.write(Path(sys.argv[1], name), {str(number): content for number, content in enumerate(make())})
