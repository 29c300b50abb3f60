#!/usr/bin/env python3
"""Writes the files in `rainfall-samples`: made-up rainfall, in the layouts of Rainfall Rescue and of the ensemble."""

import calendar
import json
import random
from pathlib import Path

SAMPLES = Path(__file__).parent.parent / "rainfall-samples"
YEARS = range(1930, 1934)
# name: (longitude, latitude, feet, inches in a usual month)
STATIONS = {
    "SAMPLE-FELL": (-3.2, 54.5, 1070, 9),
    "SAMPLE-FEN": (0.1, 52.5, 10, 2),
    "SAMPLE-GLEN": (-5.0, 56.8, 120, 7),
    "SAMPLE-LOUGH": (-8.0, 53.5, 150, 3.5),
    "SAMPLE-MOOR": (-3.9, 50.6, 1350, 6),
}


def station(number: int, name: str, draw: random.Random) -> str:
    longitude, latitude, feet, usual = STATIONS[name]
    inches = [[round(usual * draw.uniform(0.3, 1.7), 2) for _ in YEARS] for _ in range(12)]
    rows: list[list] = [
        [name.replace("-", " ")],
        ["Grid ref", "", "Long", longitude, "Lat", latitude, "Elevation", feet, "ft"],
        ["Station no", f"S{number}"],
        [],
        ["", *YEARS],
        *([month, *row] for month, row in zip(calendar.month_name[1:], inches, strict=True)),
        ["Total", *(round(sum(year), 2) for year in zip(*inches, strict=True))],
        ["The values are made up."],
    ]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def transcription(draw: random.Random) -> str:
    """The last member sometimes misreads or misses a value."""
    days = [[round(draw.expovariate(5), 2) if draw.random() < 0.5 else None for _ in range(12)] for _ in range(31)]
    totals = [round(sum(filter(None, month)), 2) for month in zip(*days, strict=True)]
    lines = []
    for key, row in [*((f"Day {day}", row) for day, row in enumerate(days, 1)), ("Totals", totals)]:
        months = [{"values": [value] * 4 + [draw.choice([*[value] * 18, 0.1, "missing"])]} for value in row]
        lines.append(f"{json.dumps(key)}: {json.dumps(months)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    draw = random.Random(1)
    files = {f"DATA/{name}/{name}.csv": station(number, name, draw) for number, name in enumerate(STATIONS, 1)}
    files |= {f"transcriptions/DRain_1931-1940_RainNos_Sample_B001-{n}.json": transcription(draw) for n in (1, 2)}
    for name, text in files.items():
        (SAMPLES / name).parent.mkdir(parents=True, exist_ok=True)
        (SAMPLES / name).write_text(text)
