#!/usr/bin/env python3
"""Tries weather-mv on your own BigQuery dataset and Cloud Storage bucket, and then removes what it has made.

It loads the sample from the bucket, runs that again, loads cells across 180 degrees, and streams one file.
It uses the login of `gcloud auth application-default login`, or the emulators that the usual variables name.
"""

import argparse
import functools
import json
import os
import secrets
import struct
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen
from xml.etree import ElementTree

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
STREAM_SECONDS = 300


@functools.cache
def authorization() -> dict[str, str]:
    words = ["gcloud", "auth", "application-default", "print-access-token"]
    return {"Authorization": f"Bearer {subprocess.check_output(words, text=True).strip()}"}


def call(service: str, method: str, path: str, body: bytes | None = None) -> bytes:
    emulator = os.environ.get(f"{service.upper()}_EMULATOR_HOST")
    root = emulator or f"https://{service}.googleapis.com"
    headers = {"Content-Type": "application/json" if service == "bigquery" else "application/octet-stream"}
    url = f"{root if '://' in root else f'http://{root}'}/{path}"
    with urlopen(Request(url, body, headers | ({} if emulator else authorization()), method=method)) as reply:
        return reply.read()


def check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"failed: {what}; found {found} in place of {wanted}")
    print(f"ok: {what}", flush=True)


def write_cells_across_180(store: Path) -> None:
    """A Zarr store of six cells of one degree, two of which are centred on the meridian."""
    arrays = {"latitude": [1, 2], "longitude": [179, 180, 181], "v": [1, 2, 3, 4, 5, 6]}
    store.mkdir()
    (store / ".zgroup").write_text(json.dumps({"zarr_format": 2}))
    for name, values in arrays.items():
        axes = ["latitude", "longitude"] if name == "v" else [name]
        shape = [len(arrays[axis]) for axis in axes]
        layout = {"zarr_format": 2, "shape": shape, "chunks": shape, "dtype": "<f8", "order": "C"}
        (folder := store / name).mkdir()
        (folder / ".zarray").write_text(json.dumps(layout | dict.fromkeys(["compressor", "filters", "fill_value"])))
        (folder / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": axes}))
        (folder / ".".join("0" * len(axes))).write_bytes(struct.pack(f"<{len(values)}d", *values))


class Trial:
    def __init__(self, program: str, dataset: str, bucket: str, scratch: Path) -> None:
        self.program = program
        self.project, self.dataset = dataset.split(".")
        self.bucket = bucket.removeprefix("gs://").strip("/")
        self.scratch = scratch
        self.name = f"weather_mv_trial_{secrets.token_hex(4)}"
        self.tables: list[str] = []

    def uri(self, key: str) -> str:
        return f"gs://{self.bucket}/{self.name}/{key}"

    def upload(self, key: str, file: Path) -> None:
        call("storage", "PUT", f"{self.bucket}/{self.name}/{key}", file.read_bytes())

    def new_table(self, purpose: str) -> str:
        self.tables.append(f"{self.name}_{purpose}")
        return f"{self.project}.{self.dataset}.{self.tables[-1]}"

    def load(self, source: object, output: object, *flags: str) -> dict[str, Any]:
        words = [self.program, "-i", str(source), "-o", str(output), "--json", "--log_level", "1", *flags]
        return json.loads(subprocess.check_output(words))

    def number(self, sql: str) -> float:
        body = json.dumps({"query": sql, "useLegacySql": False, "timeoutMs": 120_000}).encode()
        reply = json.loads(call("bigquery", "POST", f"bigquery/v2/projects/{self.project}/queries", body))
        return float(reply["rows"][0]["f"][0]["v"])

    def try_batch(self) -> None:
        table, staging = self.new_table("batch"), ["--temp_location", self.uri("tmp")]
        rows = self.load(SAMPLES, self.scratch / "local")["rows"]
        for file in SAMPLES.iterdir():
            self.upload(f"in/{file.name}", file)
        self.load(self.uri("in/"), table, *staging)
        check("the sample loads", self.number(f"SELECT COUNT(*) FROM `{table}`"), rows)
        check("a rerun loads nothing", self.load(self.uri("in/"), table, *staging)["files_loaded"], 0)
        check("the view has each row once", self.number(f"SELECT COUNT(*) FROM `{table}_latest`"), rows)

    def try_cells(self) -> None:
        table = self.new_table("cells")
        write_cells_across_180(self.scratch / "cells.zarr")
        self.load(self.scratch / "cells.zarr", table)
        # A cell of one degree has 12,400 km². One that is read the wrong way round has most of the Earth.
        small = f"SELECT COUNT(*) FROM `{table}` WHERE ST_AREA(geo_polygon) BETWEEN 1.1e10 AND 1.3e10"
        check("cells across 180 degrees keep their size", self.number(small), 6)

    def try_stream(self) -> None:
        table, file = self.new_table("stream"), min(SAMPLES.iterdir())
        rows = self.load(file, self.scratch / "one")["rows"]
        words = [self.program, "-i", self.uri("stream/"), "-o", table, "--watch", "--window_size", "0.05"]
        found, deadline = 0.0, time.monotonic() + STREAM_SECONDS
        with subprocess.Popen(words) as stream:
            try:
                self.upload(f"stream/{file.name}", file)
                while not found and stream.poll() is None and time.monotonic() < deadline:
                    time.sleep(1)
                    # The table does not exist at first.
                    with suppress(HTTPError):
                        found = self.number(f"SELECT COUNT(*) FROM `{table}`")
            finally:
                stream.terminate()
        check("a stream loads a new file", found, rows)

    def clean_up(self) -> None:
        tables = f"bigquery/v2/projects/{self.project}/datasets/{self.dataset}/tables"
        for table in self.tables:
            for name in (f"{table}_latest", table, f"_weather_mv_{table}"):
                with suppress(HTTPError):
                    call("bigquery", "DELETE", f"{tables}/{name}")
        listing = ElementTree.fromstring(call("storage", "GET", f"{self.bucket}?list-type=2&prefix={self.name}/"))
        for key in listing.findall(".//{*}Key"):
            call("storage", "DELETE", f"{self.bucket}/{quote(key.text or '')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="PROJECT.DATASET, which must exist")
    parser.add_argument("bucket", help="the name of a bucket in the dataset's location")
    parser.add_argument("--program", default="weather-mv")
    args = parser.parse_args()
    if args.dataset.count(".") != 1:
        parser.error("the dataset must be given as PROJECT.DATASET")
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(args.program, args.dataset, args.bucket, Path(scratch))
        try:
            trial.try_batch()
            trial.try_cells()
            trial.try_stream()
        finally:
            trial.clean_up()


if __name__ == "__main__":
    main()
