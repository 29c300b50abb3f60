#!/usr/bin/env python3
"""Times weather-mv beside its peers, turn by turn, and exits 1 where a target is missed.

Figures are whole-process medians with warm caches. Output goes to memory-backed storage where
there is some, so that the disk's speed stays out of the ratio.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from make_inputs import ensure

# How many times faster than the fastest peer.
TARGETS = {
    "grib-simple": 20,
    "grib-ccsds": 12,
    "grib-complex": 16,
    "grib-jpeg": 2.5,
    "grib-lambert": 12,
    "grib-many-small": 18,
    "netcdf-packed": 20,
    "netcdf-deflate": 7,
    "netcdf-floats": 6,
    "zarr": 11,
    "stations": 12,
    "ensemble": 12,
}
MAX_SIZE_RATIO = 1.15  # against the smallest peer's output
# The peer keeps all digits of projected positions, and stores floats in an encoding that Spark 3.5 cannot read.
OTHER_SIZE_RATIOS = {"grib-lambert": 0.5, "netcdf-floats": 1.35}
MAX_QUERY_RATIO = 1.25  # DuckDB's time on the output, against the quickest peer's output
MAX_MEMORY_MB = 512
TIMER_NOISE_S = 0.02
BINARY = Path(__file__).parent.parent / "target/release/weather-mv"
SCRATCH = "/dev/shm" if Path("/dev/shm").is_dir() else None

GRID_QUERY = "SELECT count(*), avg(t2m), avg(msl), avg(u10 * latitude + v10 * longitude + 1e4) FROM '{}/*.parquet'"
RAINFALL_QUERIES = {
    "stations": "SELECT count(*), avg(rainfall_in * month), avg(year) FROM '{}/monthly_rainfall/*.parquet'",
    "ensemble": "SELECT count(*), sum(rainfall * day_of_month), sum(is_missing), avg(month * ensemble_member) "
    "FROM '{}/ensemble_daily_values/*.parquet'",
}
RAINFALL_PEERS = {"stations": ["csv"], "ensemble": ["orjson"]}


@dataclass
class Run:
    seconds: float
    memory_mb: float
    size_mb: float
    query_seconds: float
    answer: tuple


def measure(command: list, out: Path, query: str) -> Run:
    shutil.rmtree(out, ignore_errors=True)
    memory = out.with_name("memory")
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", "-o", memory, *command], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.strip()[-200:]}")
    started = time.perf_counter()
    (answer,) = duckdb.connect().sql(query.format(out)).fetchall()
    query_seconds = time.perf_counter() - started
    size = sum(path.stat().st_size for path in out.rglob("*.parquet"))
    return Run(seconds, int(memory.read_text()) / 1024, size / 1e6, query_seconds, answer)


def median(runs: list[Run]) -> Run:
    figures = ("seconds", "memory_mb", "size_mb", "query_seconds")
    return replace(runs[0], **{name: statistics.median(getattr(run, name) for run in runs) for name in figures})


def commands(args: argparse.Namespace, workload: str, root: Path, out: Path) -> dict[str, list]:
    peers = RAINFALL_PEERS.get(workload, ["pyarrow", "polars", "xarray"] if args.all_peers else ["pyarrow"])
    table = {peer: [sys.executable, Path(__file__).with_name("peers.py"), peer, root, out] for peer in peers}
    table["weather-mv"] = [args.binary, *([workload] if workload in RAINFALL_PEERS else []), "-i", root, "-o", out]
    return table


def shortfalls(workload: str, ours: Run, peers: list[Run]) -> list[str]:
    speed = min(peer.seconds for peer in peers) / ours.seconds
    size = ours.size_mb / min(peer.size_mb for peer in peers)
    query = ours.query_seconds / (min(peer.query_seconds for peer in peers) + TIMER_NOISE_S)
    print(f"{workload:16} {speed:.1f}x the fastest peer (target {TARGETS[workload]}x), size {size:.2f}x")
    same = all(abs(a - b) <= 1e-6 * abs(b) for a, b in zip(ours.answer, peers[0].answer, strict=False))
    checks = [
        (same, f"answer {ours.answer} differs from {peers[0].answer}"),
        (speed >= TARGETS[workload], f"speed {speed:.1f}x of {TARGETS[workload]}x"),
        (size <= OTHER_SIZE_RATIOS.get(workload, MAX_SIZE_RATIO), f"size {size:.2f}x"),
        (query <= MAX_QUERY_RATIO, f"query time {query:.2f}x"),
        (ours.memory_mb <= MAX_MEMORY_MB, f"memory {ours.memory_mb:.0f} MB"),
    ]
    return [f"{workload} {why}" for holds, why in checks if not holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(TARGETS))
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--inputs", type=Path, default=Path(tempfile.gettempdir()) / "weather-mv-bench")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=2)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--all-peers", action="store_true", help="add Polars and xarray to hand-tuned PyArrow")
    args = parser.parse_args()
    missed = []
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        out = Path(scratch) / "out"
        for workload in args.workloads:
            table = commands(args, workload, ensure(args.inputs, workload, args.seed, args.scale), out)
            query = RAINFALL_QUERIES.get(workload, GRID_QUERY)
            try:
                rounds = [{name: measure(cmd, out, query) for name, cmd in table.items()} for _ in range(args.runs)]
            except (RuntimeError, duckdb.Error) as error:
                missed.append(f"{workload} {' '.join(str(error).split())}")
                continue
            results = {name: median([one[name] for one in rounds]) for name in table}
            for name, run in results.items():
                print(
                    f"{workload:16} {name:10} {run.seconds:6.2f} s {run.answer[0] / run.seconds / 1e6:7.1f} M rows/s"
                    f" {run.memory_mb:5.0f} MB peak {run.size_mb:7.1f} MB out, query {run.query_seconds:.2f} s"
                )
            ours = results.pop("weather-mv")
            missed += shortfalls(workload, ours, list(results.values()))
    print("; ".join(missed) or "every target met")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
