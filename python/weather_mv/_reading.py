"""Gridded files as an Arrow stream."""

from __future__ import annotations

import os

from . import _native
from ._extras import require
from ._flags import Flags, uris_of
from ._progress import ProgressBar
from ._reports import Summary
from .errors import UsageError, WeatherWarning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas
    import polars
    import pyarrow

    from ._types import Inputs, OnError

EVERYTHING = "{}"


def read(inputs: Inputs, *, on_error: OnError = "raise", progress: bool | None = None, **options: object) -> Rows:
    """Reads the headers of gridded files, and gives the rows that a load would write.

    Args:
        inputs: Files, folders, globs or prefixes: local, or with `gs://`, `s3://`, `az://` or `https://`.
        on_error: A bad file raises `RejectedError`. With `"skip"` it gives a warning, and the others are read.
        progress: Whether long work shows a bar. By default it does in terminals and notebooks.
        **options: The flags of a load, such as `variables=["t2m"]`, `area=(60, -10, 35, 30)`, `levels=[500]`,
            `start_date="2020-01-31"`, `units={"t2m": "degC"}` or `resample="day"`. `points` may be a data frame,
            and `regions` anything with `__geo_interface__`.
    """
    uris = uris_of(inputs)
    if _native.find_output(uris):
        raise UsageError(f"{uris[0]} is a loaded table; query it with scan or sql, or with any reader of Parquet")
    return Rows(uris, Flags(options), on_error, progress)


class Rows:
    """The rows of gridded files. Nothing is decoded until they are asked for, and they can be read again and again.

    It is an Arrow stream, which DuckDB, Polars and PyArrow take as it is. The stream decodes on all cores, in
    bounded memory. Iterating gives PyArrow's record batches.
    """

    summary: Summary
    """The number of `rows`, the `schema` with its units, the `notes`, and the files that were `rejected`."""

    def __init__(self, uris: list[str], flags: Flags, on_error: OnError, progress: bool | None) -> None:
        import json
        import warnings

        if on_error not in ("raise", "skip"):
            raise UsageError(f'on_error is "raise" or "skip", and not {on_error!r}')
        self._uris = uris
        self._flags = flags
        self._skips_bad_files = on_error == "skip"
        self._progress = progress
        self._open()

        figures, remarks = self._files.summary()
        self.summary = Summary(json.loads(figures), remarks)
        if repr(self.summary):
            warnings.warn(repr(self.summary), WeatherWarning, stacklevel=3)

    def _open(self) -> None:
        with ProgressBar(self._progress) as bar:
            self._files = _native.Files(self._uris, self._flags.words, self._skips_bad_files, bar)
        self._process = os.getpid()

    def _stream(self, wanted: str = EVERYTHING, texts_as_views: bool = False) -> _native.Stream:
        if self._process != os.getpid():
            # The downloads that the parent had begun do not go on in a forked process.
            self._open()
        return self._files.stream(wanted, texts_as_views)

    def _collect(self, texts_as_views: bool = False) -> _native.Stream:
        with ProgressBar(self._progress) as bar:
            return self._stream(EVERYTHING, texts_as_views).collect(bar)

    def __arrow_c_schema__(self) -> object:
        return self._stream().__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._stream().__arrow_c_stream__(requested_schema)

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        pyarrow = require("pyarrow", "arrow")
        for batch in self._stream():
            yield from pyarrow.RecordBatchReader.from_stream(batch)

    def __repr__(self) -> str:
        names = ", ".join(column["name"] for column in self.summary.schema)
        return f"<weather_mv.Rows: {self.summary.rows:,} rows of {names}>"

    def to_arrow(self) -> pyarrow.Table:
        """All rows as a PyArrow table. Texts are dictionaries, and each field has its units as metadata."""
        pyarrow = require("pyarrow", "arrow")
        return pyarrow.RecordBatchReader.from_stream(self._collect()).read_all()

    def to_pandas(self) -> pandas.DataFrame:
        """All rows as a pandas data frame. Texts are categoricals, and times are in UTC."""
        require("pandas", "pandas")
        require("pyarrow", "pandas")
        return self.to_arrow().to_pandas(date_as_object=False)

    def to_polars(self) -> polars.DataFrame:
        """All rows as a Polars data frame, which takes the decoded columns without copying them."""
        library = require("polars", "polars")
        frame: polars.DataFrame = library.DataFrame(self._collect(texts_as_views=True))
        return frame
