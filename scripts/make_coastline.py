#!/usr/bin/env python3
"""Writes the coastlines of the maps: `make_coastline.py FOLDER`.

The folder is the npm package world-atlas 2.0.2, which has Natural Earth's public-domain land as TopoJSON.
"""

import json
import sys
from itertools import groupby
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parent.parent / "crates/map/src"


def cut(source: Path, name: str, digits: int, west: float, south: float, east: float, north: float) -> None:
    topology, lines = json.loads(source.read_text()), []
    for arc in topology["arcs"]:
        points = np.cumsum(arc, axis=0) * topology["transform"]["scale"] + topology["transform"]["translate"]
        stretches = groupby(points.round(digits).tolist(), lambda at: west <= at[0] <= east and south <= at[1] <= north)
        lines += [json.dumps(list(line), separators=(",", ":")) for is_inside, line in stretches if is_inside]
    (TARGET / name).write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    cut(Path(sys.argv[1], "land-10m.json"), "british-isles.json", 3, -11.5, 48.8, 3.0, 61.2)
    cut(Path(sys.argv[1], "land-110m.json"), "world.json", 2, -179.99, -89, 179.99, 90)
