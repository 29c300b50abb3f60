"""What `load` and `inspect` return."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Notice:
    """Something about one file."""

    def __init__(self, uri: str, message: str) -> None:
        self.uri = uri
        self.message = message

    def __repr__(self) -> str:
        return f"{self.uri}: {self.message}"


class Summary:
    """What a load has done. Its attributes are the keys that `--json` prints, and it shows as the command's report."""

    files_loaded: int
    files_skipped: int
    rows: int
    bytes: int
    rejected: list[Notice]
    notes: list[Notice]

    def __init__(self, figures: dict[str, Any], lines: list[str]) -> None:
        self._lines = lines
        vars(self).update(figures)
        for name in {"rejected", "notes", "outside"} & figures.keys():
            setattr(self, name, [Notice(**notice) for notice in figures[name]])
        if "tables" in figures:
            self.rows = sum(figures["tables"].values())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __repr__(self) -> str:
        return "\n".join([*(f"rejected {notice}" for notice in self.rejected), *self._lines])


class Inspection(dict):  # type: ignore[type-arg]
    """What `weather-mv inspect --json` prints. It shows as the command's text, and as a table in notebooks."""

    lines: list[str]

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        from html import escape

        def row(cells: list[str], tag: str = "td") -> str:
            return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(it)}</{tag}>' for it in cells) + "</tr>"

        columns = [*self.get("variables", []), *self.get("columns", [])]
        columns += [column for table in self.get("tables", []) for column in table["schema"]]
        rows = [row(["Column", "Type", "Units", "Description", "Coordinates"], "th")]
        for column in columns:
            coordinates = ", ".join(f"{it['name']}: {it['count']:,}" for it in column.get("coordinates", []))
            rows.append(row([*(column.get(key, "") for key in ("name", "type", "units", "description")), coordinates]))

        remarks = [self.lines[0]] if "files" in self else []
        remarks += [f"rejected {it['uri']}: {it['message']}" for it in self.get("rejected", [])]
        return "".join(f"<p>{escape(it)}</p>" for it in remarks) + f"<table>{''.join(rows)}</table>"
