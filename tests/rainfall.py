"""Writes station files and transcriptions, and reads the datasets that they become."""

import json
from dataclasses import dataclass
from pathlib import Path

import duckdb
from harness import BINARY, Queried, run

MONTHS = "January February March April May June July August September October November December".split()


def station(name="HILLTOP", longitude=-2.5, latitude=52.25, years=(1959, 1960), inches=lambda year, month: month / 4):
    rows = [
        [name],
        ["Grid ref", "SO746662", "Long", longitude, "Lat", latitude, "Elevation", 580, "ft"],
        ["Station no", "12/1"],
        ["", ""],
        ["", *years],
        *([label, *(inches(year, month) for year in years)] for month, label in enumerate(MONTHS, 1)),
        ["Total", *[19.5] * len(years)],
    ]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def sheet(members=lambda day, month: [day / 100, month, None, "missing", 0.0], days=range(1, 32)):
    """The totals count as day 0."""
    keys = {f"Day {day}": day for day in days} | {"Totals": 0}
    return {key: [{"values": members(day, month)} for month in range(1, 13)] for key, day in keys.items()}


def write(root, files):
    """Each content is bytes, text, or else a value to write as JSON."""
    for name, content in files.items():
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


@dataclass
class Dataset(Queried):
    out: Path
    stderr: str

    @property
    def metadata(self):
        return json.loads((self.out / "_metadata/ingestion_run.json").read_text())

    def sql(self, query):
        db = duckdb.connect()
        for folder in {part.parent for part in self.out.glob("*/*.parquet")}:
            db.read_parquet(str(folder / "*.parquet")).create_view(folder.name)
        return db.sql(query).fetchall()


def command(kind, source, out, *options):
    return [str(word) for word in (BINARY, kind, "-i", source, "-o", out, *options)]


def load(kind, source, out, *options, expect=0, **how):
    return Dataset(Path(out), run(command(kind, source, out, *options), expect, **how).stderr)
