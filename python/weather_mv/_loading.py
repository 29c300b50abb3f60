"""The functions that do what a command does, and return its report."""

from __future__ import annotations

from . import _native
from ._flags import Flags, uris_of
from ._progress import ProgressBar
from ._reports import Inspection, Summary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._types import Inputs, Path


def load(inputs: Inputs, output: Path, *, progress: bool | None = None, **options: object) -> Summary:
    """Loads gridded files into a folder of Parquet parts, a `.parquet` or `.csv` file, or `PROJECT.DATASET.TABLE`.

    It loads only what the output lacks. A bad file raises nothing, and is listed in the summary's `rejected`.
    `inputs`, `progress` and the other arguments are those of `read`, and those that concern the output, such as
    `reload=True` or `partition_by="month"`.
    """
    flags = Flags(options)
    words = ["--uris=.", f"--output_table={output_name(output)}", *flags.words]
    return run(uris_of(inputs), words, progress)


def stations(root: Path, output: Path, *, progress: bool | None = None, **options: object) -> Summary:
    """Loads Rainfall Rescue's monthly station files, as `weather-mv stations` does."""
    return load_rainfall("stations", root, output, progress, Flags(options))


def ensemble(root: Path, output: Path, *, progress: bool | None = None, **options: object) -> Summary:
    """Loads daily ensemble transcriptions, as `weather-mv ensemble` does."""
    return load_rainfall("ensemble", root, output, progress, Flags(options))


def inspect(inputs: Inputs, *, progress: bool | None = None, **options: object) -> Inspection:
    """Tells what gridded files hold, from their headers, or what a loaded output holds."""
    import json

    flags = Flags(options)
    with ProgressBar(progress) as bar:
        report = json.loads(_native.inspect(uris_of(inputs), flags.words, bar))
    inspection = Inspection(report["json"])
    inspection.lines = report["lines"]
    return inspection


def output_name(output: Path) -> str:
    """A path object is always a path, although `Path("a.b")` spells the name of a BigQuery table."""
    (name,) = uris_of(output)
    return name if isinstance(output, str) or "/" in name else f"./{name}"


def load_rainfall(command: str, root: Path, output: Path, progress: bool | None, flags: Flags) -> Summary:
    return run(
        [], [command, f"--uris={uris_of(root)[0]}", f"--output_table={output_name(output)}", *flags.words], progress
    )


def run(inputs: list[str], words: list[str], progress: bool | None) -> Summary:
    import json

    with ProgressBar(progress) as bar:
        report = json.loads(_native.load(inputs, words, bar))
    return Summary(report["json"], report["lines"])
