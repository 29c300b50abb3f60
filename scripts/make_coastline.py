#!/usr/bin/env python3
"""Writes the map's coastline: `make_coastline.py land-10m.json`.

That file is Natural Earth's public-domain 1:10m land, as TopoJSON, from the npm package world-atlas 2.0.2.
"""

import json
import sys
from itertools import groupby
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parent.parent / "crates/rainfall/src/map/coastline.json"
WEST, SOUTH, EAST, NORTH = -11.5, 48.8, 3.0, 61.2

if __name__ == "__main__":
    topology = json.loads(Path(sys.argv[1]).read_text())
    lines = []
    for arc in topology["arcs"]:
        points = np.cumsum(arc, axis=0) * topology["transform"]["scale"] + topology["transform"]["translate"]
        stretches = groupby(points.round(3).tolist(), lambda at: WEST <= at[0] <= EAST and SOUTH <= at[1] <= NORTH)
        lines += [json.dumps(list(line), separators=(",", ":")) for is_inside, line in stretches if is_inside]
    TARGET.write_text("[\n" + ",\n".join(lines) + "\n]\n")
