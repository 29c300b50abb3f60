#!/usr/bin/env python3
"""Times loads from an object store on loopback, with and without 30 ms added to each request.

Both go through the same relay, so that only the delay differs. It exits 1 if the delay doubles the time of any case.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

import services
from compare import BINARY, RAINFALL_QUERIES, SCRATCH, measure, median
from copies import message_length
from make_inputs import ensure

DELAY_S = 0.03
MAX_RATIO = 2
# A name, the workload, its scale, and the selection.
CASES = [
    ("large GRIB", "grib-simple", 8, []),
    ("large GRIB, one variable", "grib-simple", 8, ["-v", "t2m"]),
    ("indexed CCSDS, one variable", "grib-ccsds", 8, ["-v", "t2m"]),
    ("large CCSDS, one variable", "grib-ccsds", 8, ["-v", "t2m"]),
    ("large NetCDF", "netcdf-deflate", 4, []),
    ("large NetCDF, one variable", "netcdf-deflate", 4, ["-v", "t2m"]),
    ("Zarr", "zarr", 4, []),
    ("small GRIB", "grib-many-small", 10, []),
    ("small JSON", "ensemble", 1, []),
]


def index_of(grib: bytes) -> bytes:
    """The inventory that wgrib2 would give of a file of the benchmark."""
    fields = ["TMP:2 m above ground", "UGRD:10 m above ground", "VGRD:10 m above ground", "PRES:mean sea level"]
    lines, start = list[str](), 0
    while start < len(grib):
        lines.append(f"{len(lines) + 1}:{start}:d=20200101{len(lines) // 4:02}:{fields[len(lines) % 4]}:anl:\n")
        start += message_length(grib, start)
    return "".join(lines).encode()


def relay(upstream: str, delay: float, traffic: Counter[str]) -> str:
    """Starts a relay that holds each request back and counts it, and returns its URL. Requests must have no body."""

    async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter, is_request: bool) -> None:
        try:
            while data := await source.read(1 << 20):
                traffic.update({"requests": data.count(b" HTTP/1.1\r\n")} if is_request else {"bytes": len(data)})
                if is_request and delay:
                    await asyncio.sleep(delay)
                target.write(data)
                await target.drain()
        except OSError:
            pass
        target.close()

    async def serve(requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        replies, server = await asyncio.open_connection(*upstream.removeprefix("http://").split(":"), limit=1 << 22)
        await asyncio.gather(copy(requests, server, True), copy(replies, client, False))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[name for name, *_ in CASES])
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir()) / "weather-mv-bench")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    worst = 0.0
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch, services.object_store(Path(scratch)) as store:
        traffic = Counter[str]()
        ways = {"direct": store.url, "relayed": relay(store.url, 0, Counter())}
        ways["delayed"] = relay(store.url, DELAY_S, traffic)
        out = Path(scratch) / "out"
        for name, workload, scale, selection in (case for case in CASES if case[0] in args.cases):
            root = ensure(args.inputs, workload, 1, scale)
            store.put_folder(name, root)
            for path in root.iterdir() if name.startswith("indexed") else []:
                store.put(f"{name}/{path.name}.idx", index_of(path.read_bytes()))
            kind, uri = [workload] * (workload in RAINFALL_QUERIES), f"gs://{store.bucket}/{name}/"
            query = RAINFALL_QUERIES.get(workload, "SELECT count(*), avg(t2m) FROM '{}/*.parquet'")
            runs: dict[str, list] = {way: [] for way in ways}
            traffic.clear()
            for _ in range(args.runs):
                for way, url in ways.items():
                    os.environ["STORAGE_EMULATOR_HOST"] = url
                    runs[way].append(measure([args.binary, *kind, "-i", uri, "-o", out, *selection], out, query))
            direct, relayed, delayed = map(median, runs.values())
            files = [path.stat().st_size for path in root.rglob("*") if path.is_file()]
            ratio = delayed.seconds / relayed.seconds
            worst = max(worst, ratio)
            print(
                f"{name:27} {len(files):5} files {sum(files) / 1e6:5.0f} MB: direct {direct.seconds:.2f} s, relayed"
                f" {relayed.seconds:.2f} s, delayed {delayed.seconds:.2f} s, {ratio:.2f}x, {delayed.memory_mb:.0f} MB;"
                f" {traffic['requests'] // args.runs} requests for {traffic['bytes'] / args.runs / 1e6:.0f} MB"
            )
    sys.exit(worst > MAX_RATIO)


if __name__ == "__main__":
    main()
