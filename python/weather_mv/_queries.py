"""Lazy queries of gridded files or of a loaded table, in Polars and in DuckDB.

Each learns from its query which columns to decode and which rows it may skip. The engine itself applies all filters.
"""

from __future__ import annotations

from . import _native
from ._extras import require
from ._flags import Flags, uris_of
from ._reading import EVERYTHING, Rows
from .errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    import duckdb
    import polars

    from ._types import Inputs, OnError


def scan(
    inputs: Inputs, *, on_error: OnError = "raise", progress: bool | None = None, **options: object
) -> polars.LazyFrame:
    """Gridded files, or a folder that a load has written, as a Polars LazyFrame. The arguments are those of `read`.

    Only the columns that a query uses are decoded, and its filters skip files, fields and chunks.
    """
    import json

    require("polars", "polars")
    import polars
    from polars.io.plugins import register_io_source

    from ._predicates import condition_of

    uris, flags = uris_of(inputs), Flags(options)
    if loaded := find_output(uris, flags):
        return scan_loaded(uris[0], loaded["tables"])
    rows = Rows(uris, flags, on_error, progress)

    def frames(
        columns: list[str] | None, predicate: polars.Expr | None, most_rows: int | None, _: int | None
    ) -> Iterator[polars.DataFrame]:
        # Polars limits the rows before it filters them, so a limit leaves none to skip.
        condition = condition_of(predicate) if predicate is not None and most_rows is None else "unknown"
        filtered = [] if predicate is None else predicate.meta.root_names()
        wanted = {"columns": None if columns is None else [*columns, *filtered], "condition": condition}
        for batch in rows._stream(json.dumps(wanted), texts_as_views=True):
            frame = polars.DataFrame(batch)
            if most_rows is not None:
                frame = frame.head(most_rows)
                most_rows -= frame.height
            if predicate is not None:
                frame = frame.filter(predicate)
            yield frame.select(columns) if columns else frame
            if most_rows == 0:
                return

    return register_io_source(frames, schema=polars.Schema(rows._stream(texts_as_views=True)))


def sql(
    inputs: Inputs,
    query: str = "FROM weather",
    *,
    on_error: OnError = "raise",
    progress: bool | None = None,
    **options: object,
) -> duckdb.DuckDBPyRelation:
    """Queries gridded files, or a folder that a load has written, as the table `weather`.

    It returns a DuckDB relation in a connection of its own, whose time zone is UTC. Only the columns that the query
    names are decoded, and its `WHERE` skips files, fields and chunks. The other arguments are those of `read`.
    """
    connection: duckdb.DuckDBPyConnection = require("duckdb", "duckdb").connect()
    uris, flags = uris_of(inputs), Flags(options)
    if loaded := find_output(uris, flags):
        connection.execute("\n".join(loaded["views"]))
        return connection.sql(query)

    rows = Rows(uris, flags, on_error, progress)
    connection.execute("SET TimeZone = 'UTC'")
    # Without this, DuckDB 2.0 does not notice Ctrl-C while several threads scan an Arrow stream.
    connection.execute("SET scheduler_process_partial = true")
    ((syntax_tree,),) = connection.execute(_native.Files.statement_for_syntax_tree(query)).fetchall()
    try:
        define_weather(connection, rows, rows._files.wanted_by(syntax_tree))
        return connection.sql(query)
    except require("duckdb", "duckdb").BinderException:
        # With all columns, DuckDB can suggest the one that was meant.
        define_weather(connection, rows, EVERYTHING)
        return connection.sql(query)


def define_weather(connection: duckdb.DuckDBPyConnection, rows: Rows, wanted: str) -> None:
    """Shapes get the type that DuckDB gives them in a loaded table."""
    connection.register("weather_rows", rows._stream(wanted))
    names = connection.table("weather_rows").columns
    shapes = [f"ST_GeomFromWKB({name}) AS {name}" for name in ("geo_point", "geo_polygon") if name in names]
    replacements = f"REPLACE ({', '.join(shapes)})" if shapes else ""
    connection.execute(f"CREATE OR REPLACE TEMP VIEW weather AS SELECT * {replacements} FROM weather_rows")


def find_output(uris: list[str], flags: Flags) -> dict[str, Any] | None:
    import json

    found = _native.find_output(uris)
    if found and flags.words:
        raise UsageError(f"{uris[0]} is a loaded table, to which the flags of a load do not apply; select in the query")
    return json.loads(found) if found else None


def scan_loaded(uri: str, tables: list[dict[str, Any]]) -> polars.LazyFrame:
    import polars

    table = next((table for table in tables if table["name"] == "weather"), None)
    if table is None:
        raise UsageError(f"{uri} has several tables; query it with sql, or give one's folder to polars.scan_parquet")
    if table["needs_upgrade"]:
        raise UsageError(f"an earlier release wrote {uri}; run `weather-mv compact` on it once, or query it with sql")
    if not table["parts"]:
        raise UsageError(f"{uri} has no rows")
    return polars.scan_parquet(table["parts"], glob=False, hive_partitioning=False)
