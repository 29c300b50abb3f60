#!/usr/bin/env python3
"""Times weather-mv beside cfgrib or xarray on files of your own, and exits 1 if it is under five times as fast.

The peer writes each of the file's datasets to zstd Parquet. Figures are measured as in compare.py.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from compare import BINARY, SCRATCH, measure, median

TARGET = 5
QUERY = "SELECT count(*) FROM read_parquet('{}/*.parquet', union_by_name = true)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--area", nargs=4, default=[], metavar=("N", "W", "S", "E"))
    parser.add_argument("--geometry", choices=["polygon"], help="for regular grids only")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    flags = [*(["--area", *args.area] if args.area else []), *(["--geometry", args.geometry] if args.geometry else [])]
    speeds = []
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        out = Path(scratch) / "out"
        for path in args.files:
            peer = [sys.executable, Path(__file__).with_name("own_files_peer.py"), path, out, *flags]
            commands = [peer, [args.binary, "-i", path, "-o", out, *flags]]
            rounds = [[measure(command, out, QUERY) for command in commands] for _ in range(args.runs)]
            theirs, ours = (median(list(runs)) for runs in zip(*rounds, strict=True))
            speeds.append(theirs.seconds / ours.seconds)
            print(f"{path.name}: {speeds[-1]:.1f}x")
            for name, run in {"xarray": theirs, "weather-mv": ours}.items():
                print(
                    f"  {name:10} {run.seconds:6.3f} s {run.answer[0]:11,} rows"
                    f" {run.memory_mb:5.0f} MB peak {run.size_mb:7.1f} MB out"
                )
    sys.exit(min(speeds) < TARGET)


if __name__ == "__main__":
    main()
