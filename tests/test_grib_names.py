"""Parameters and levels have ecCodes' names, for a sample of its definitions. Set ALL_NAMES=1 to try them all."""

import os
import random
import re

import eccodes
import pytest
from gribs import hourly, message, opened, write
from harness import ROOT, load

ROWS = [line.split("\t") for line in (ROOT / "crates/grids/src/grib/tables/concepts.tsv").read_text().splitlines()[1:]]
CENTRES = {row[4]: {"centre": int(row[0].split("/")[1])} for row in ROWS if row[0].startswith("centre/")}
DATASETS = {row[4]: row[3] for row in ROWS if row[0] == "2/dataset" and " " not in row[3]}
PARAMETER_KEYS = {
    1: ("table2Version", "indicatorOfParameter"),
    2: ("discipline", "parameterCategory", "parameterNumber"),
}
GENERATIONS = {"o": {"tablesVersion": 30}, "l": {"tablesVersion": 30}, "n": {"tablesVersion": 37}}
GENERATIONS["c"] = {"tablesVersion": 37, "setLocalDefinition": 1, "marsClass": 19}
# The first key that a definition has picks the product template, for an instant and for a window.
TEMPLATES = {
    "is_aerosol_optical": (48, 48),
    "is_aerosol": (48, 46),
    "aerosolType": (48, 46),
    "typeOfDistributionFunction": (57, 67),
    "sourceSinkChemicalPhysicalProcess": (76, 78),
    "constituentType": (40, 42),
    "typeOfRelationToReferenceDataset": (128, 105),
    "probabilityType": (5, 9),
    "satelliteSeries": (32, 34),
    "typeOfWavePeriodInterval": (103, 144),
    "randomFieldNumber": (143, 143),
    "discipline": (0, 8),
}
SUFFIX = (
    r"avg|accum|max|min|diff|rms|sd|cov|sdiff|ratio|stdanom|sum|severity|mode\d*|index|statistic\d+|error|value"
    r"|prob\w+|(constituent|source|random|relation|size|to|wavelength|waveperiod|wavenumber)[\dmp]+"
)


def keys_that_meet(row):
    group, folder, generations, conditions, *_ = row
    edition, _, *numbers = group.split("/")
    keys = {"edition": int(edition)} | CENTRES.get(folder, CENTRES["ecmf"])
    wanted = dict(zip(PARAMETER_KEYS[keys["edition"]], (numbers or ["0.0.0"])[0].split("."), strict=False))
    wanted |= dict(pair.split("=") for pair in conditions.split())
    if edition == "2":
        keys |= GENERATIONS[random.Random(str(row)).choice(generations)]
        if dataset := DATASETS.get(folder):
            key, value = dataset.split("=")
            keys |= {"setLocalDefinition": int(key == "marsClass"), key: int(value)}
        templates = next(templates for key, templates in TEMPLATES.items() if key in wanted)
        keys["productDefinitionTemplateNumber"] = templates["typeOfStatisticalProcessing" in wanted]
    for key, value in sorted(wanted.items(), key=lambda pair: not pair[0].startswith(("typeOf", "indicator"))):
        if "," in value:
            keys |= {"numberOfTimeRanges": 2, key: [int(code) for code in value.split(",")]}
        elif not key.startswith("is_") and re.fullmatch(r"-?\d+", value):
            keys[key] = None if value == "2147483647" else int(value)
    return keys


def batches(*concepts):
    rows = [row for row in ROWS if row[0].split("/")[1] in concepts and row[4] and "gridDefinition" not in row[3]]
    random.Random(1).shuffle(rows)
    rows = rows if os.environ.get("ALL_NAMES") else rows[:1000]
    return [rows[start : start + 250] for start in range(0, len(rows), 250)]


def loaded(rows, tmp_path, out):
    """Each message that ecCodes can make from the rows, the cells of its first point, and the schema."""
    messages = []
    for keys in hourly(*map(keys_that_meet, rows)):
        try:
            messages.append(message(keys))
        except eccodes.CodesInternalError:
            continue
    assert len(messages) > 0.8 * len(rows)
    table = load(write(tmp_path / "in", *messages), out).arrow()
    firsts = table.take(list(range(0, len(table), 6))).to_pylist()
    cells = [{name: value for name, value in row.items() if value is not None} for row in firsts]
    return zip(messages, cells, [table.schema] * len(cells), strict=True)


@pytest.mark.parametrize("rows", batches("shortName", "cfVarName"))
def test_parameters(rows, tmp_path, out):
    wrong = []
    for encoded, cells, schema in loaded(rows, tmp_path, out):
        (column,) = (name for name in cells if schema.field(name).type == "float")
        with opened(encoded) as get:
            name = re.escape(re.sub(r"\W", "_", get("cfVarName").strip()))
            # The number is that of a name which differs from another only in its letter case.
            pattern = r"param_\w+" if name == "unknown" else rf"{name}(_({SUFFIX}))*(_\d)?"
            if not re.fullmatch(pattern, column):
                wrong.append((get("edition"), get("centre"), get("paramId"), get("cfVarName"), column))
    assert not wrong


@pytest.mark.parametrize("rows", batches("typeOfLevel"))
def test_types_of_level(rows, tmp_path, out):
    on_surface_row = {"surface", "meanSea", "entireAtmosphere", "atmosphere", "atmosphereSingleLayer"}
    on_surface_row |= {"heightAboveGround", "heightAboveSea"}
    unnamed = {"1": "/1.255", "2": "/0.190.190"}
    for encoded, cells, _ in loaded([[row[0] + unnamed[row[0][0]], *row[1:]] for row in rows], tmp_path, out):
        with opened(encoded) as get:
            assert get("typeOfLevel") in {*cells, *on_surface_row, "unknown"}, list(cells)
