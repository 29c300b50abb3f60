#!/usr/bin/env python3
"""Writes the coastline of the maps: `make_coastline.py FOLDER`.

The folder is the npm package world-atlas 2.0.2, which has Natural Earth's public-domain land as TopoJSON.

The result is a list of 32-bit integers, packed as `crates/map/src/page.rs` does. The first four give the size of a
unit in billionths of a degree and the origin in millionths, each for longitude and latitude. Each line follows: its
number of points, and then each point as its difference from the one before.
"""

import json
import sys
import zlib
from itertools import groupby
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parent.parent / "crates/map/src/web/coastline.bin"


def main(source: Path) -> None:
    topology = json.loads(source.read_text())
    scale, origin = (np.array(topology["transform"][key]) for key in ("scale", "translate"))
    numbers = [*(scale * 1e9).round(), *(origin * 1e6).round()]

    def is_coast(point: list[int]) -> bool:
        """Land is cut at 180 degrees and closed at the South Pole, which makes edges that are no coast."""
        longitude, latitude = point * scale + origin
        return bool(abs(longitude) < 179.99 and latitude > -85.1)

    for arc in topology["arcs"]:
        for is_kept, line in groupby(np.cumsum(arc, axis=0).tolist(), is_coast):
            steps = np.diff(list(line), axis=0, prepend=[[0, 0]])
            if is_kept and len(steps) > 1:
                numbers += [len(steps), *steps.ravel()]
    TARGET.write_bytes(zlib.compress(np.array(numbers, "<i4").view("u1").reshape(-1, 4).T.tobytes(), 9))


if __name__ == "__main__":
    main(Path(sys.argv[1], "land-10m.json"))
