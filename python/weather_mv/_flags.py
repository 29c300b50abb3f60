"""Spells keyword arguments as the words of a command line, which the command's own parser then checks."""

from __future__ import annotations

import os

from .errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from tempfile import TemporaryDirectory
    from typing import Any

    from ._types import Inputs


def uris_of(inputs: Inputs) -> list[str]:
    uris = [os.fspath(inputs)] if isinstance(inputs, (str, os.PathLike)) else [os.fspath(it) for it in inputs]
    if not uris:
        raise UsageError("there are no inputs")
    return [os.path.expanduser(uri) for uri in uris]


class Flags:
    """The words for some options. Sites and regions that are objects are in temporary files until this is freed."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.folder: TemporaryDirectory[str] | None = None
        self.words: list[str] = []
        for name, value in options.items():
            if value is not None and value is not False:
                self.words += self.words_of(name, value)

    def words_of(self, name: str, value: Any) -> list[str]:
        flag = f"--{name}"
        if value is True:
            return [flag]
        if name == "points" and not is_one_value(value):
            value = self.points_as_text(value)
        elif name == "regions" and not is_one_value(value):
            value = self.file_with("regions.geojson", geojson_of(value))
        elif name.endswith("_kwargs") and not is_one_value(value):
            import json

            value = json.dumps(value, default=str)
        elif hasattr(value, "items") and hasattr(value, "keys") and not hasattr(value, "tolist"):
            return [f"{flag}={key}={text_of(item)}" for key, item in value.items()]

        if is_one_value(value):
            return [f"{flag}={text_of(value)}"]
        texts = [text_of(item) for item in value]
        if not texts:
            raise UsageError(f"{name} is empty; leave it out to take all")
        for text in texts:
            if text.startswith("-") and not text[1:].lstrip(".")[:1].isdigit():
                raise UsageError(f"{name}: {text!r} cannot start with a dash")
        return [flag, *texts]

    def points_as_text(self, points: Any) -> str:
        """One position, or the path of a CSV file with the rows of a data frame or a dictionary of columns."""
        if isinstance(points, (tuple, list)) and len(points) == 2 and all(map(is_one_value, points)):
            return ",".join(map(text_of, points))
        import csv
        import io

        columns = columns_of(points)
        text = io.StringIO()
        rows = ([cell_of(value) for value in row] for row in zip(*columns.values()))
        csv.writer(text).writerows([list(columns), *rows])
        return self.file_with("points.csv", text.getvalue())

    def file_with(self, name: str, text: str) -> str:
        import tempfile

        self.folder = self.folder or tempfile.TemporaryDirectory(prefix="weather-mv-")
        path = os.path.join(self.folder.name, name)
        with open(path, "w", encoding="utf-8", newline="") as file:
            file.write(text)
        return path


def is_one_value(value: Any) -> bool:
    is_collection = hasattr(value, "__iter__") or hasattr(value, "__geo_interface__") or hasattr(value, "column_names")
    return isinstance(value, str) or not is_collection


def text_of(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.path.expanduser(value)
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def cell_of(value: Any) -> str:
    """None, NaN and pandas's NA are empty."""
    is_missing = value is None or (value != value) is not False and str(value) in ("nan", "<NA>", "NaT")
    return "" if is_missing else text_of(value)


def columns_of(frame: Any) -> dict[str, Iterable[Any]]:
    """The columns of a frame of pandas, GeoPandas, Polars or PyArrow, or of a dictionary."""
    if hasattr(frame, "to_pydict"):
        return dict(frame.to_pydict())
    if hasattr(frame, "to_crs"):
        shapes = in_degrees(frame).geometry
        frame = frame.drop(columns=shapes.name).assign(latitude=shapes.y, longitude=shapes.x)
    if hasattr(frame, "reset_index") and any(frame.index.names):
        frame = frame.reset_index()
    if not hasattr(frame, "columns") and not hasattr(frame, "keys"):
        raise UsageError("points must be a file, one (latitude, longitude), or a data frame with a name for each site")
    return {str(name): frame[name] for name in getattr(frame, "columns", frame)}


def in_degrees(shapes: Any) -> Any:
    """`__geo_interface__` leaves out the reference system, which GeoPandas knows."""
    return shapes.to_crs(4326) if hasattr(shapes, "to_crs") and shapes.crs is not None else shapes


def geojson_of(regions: Any) -> str:
    """It takes anything with `__geo_interface__`, GeoJSON as a dictionary, or a dictionary of shapes by name."""
    import json

    if hasattr(regions, "reset_index") and any(regions.index.names):
        regions = regions.reset_index()
    content = getattr(in_degrees(regions), "__geo_interface__", regions)
    if not isinstance(content, dict):
        raise UsageError("regions must be a file, a dictionary of shapes by name, or have __geo_interface__")
    if "coordinates" in content or "geometries" in content:
        content = {"region": content}
    if not isinstance(content.get("type"), str):
        geometries = {name: getattr(shape, "__geo_interface__", shape) for name, shape in content.items()}
        features = [
            {"type": "Feature", "properties": {"name": name}, "geometry": it} for name, it in geometries.items()
        ]
        content = {"type": "FeatureCollection", "features": features}
    return json.dumps(content, default=str)
