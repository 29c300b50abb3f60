"""The row and the column that each field lands in."""

import itertools
import json

import pytest
from gribs import RAIN, T2M, U10, grid, hourly, message, opened, read, write
from harness import FAILED, REJECTED, load

T = {"discipline": 0, "parameterCategory": 0, "parameterNumber": 0}
NCEP = {"centre": 7}
PRATE = NCEP | {"discipline": 0, "parameterCategory": 1, "parameterNumber": 7}
UNNAMED = {"discipline": 0, "parameterCategory": 190, "parameterNumber": 190}
STANDARD = {"time", "step", "valid_time", "latitude", "longitude", "data_import_time", "data_uri", "data_first_step"}


def surface(code, value=None, factor=0, which="First"):
    keys = {f"typeOf{which}FixedSurface": code, f"scaleFactorOf{which}FixedSurface": None if value is None else factor}
    return keys | {f"scaledValueOf{which}FixedSurface": value}


def window(statistic, hours, template=8):
    return {"productDefinitionTemplateNumber": template, "typeOfStatisticalProcessing": statistic, "stepRange": hours}


def first_points(table):
    """The cells at the first point of each row, without those that every table has."""
    rows = table.arrow().to_pylist()[::6]
    return [{name: value for name, value in row.items() if value is not None and name not in STANDARD} for row in rows]


@pytest.mark.parametrize(
    ("keys", "cells"),
    [
        (T | surface(100, 85000), {"isobaricInhPa": 850, "t": 100}),
        (T | surface(100, 1250), {"isobaricInhPa": 12.5, "t": 100}),
        (T | surface(100, 40), {"isobaricInPa": 40, "t": 100}),
        (T | surface(104, 995, 3), {"sigma": 0.995, "t": 100}),
        (T | surface(103, 80), {"heightAboveGround": 80, "t": 100}),
        (T | surface(109, 2**31 + 2000, 9), {"potentialVorticity": -2e-6, "t": 100}),
        (T | surface(7), {"tropopause": 0, "t": 100}),
        (T | surface(233, 5), {"level_type_233": 5, "t": 100}),
        (
            T | surface(106, 1, 1) | surface(106, 4, 1, "Second"),
            {"depthBelowLandLayer": 0.1, "depthBelowLandLayer_bottom": 0.4, "t": 100},
        ),
        (
            {"edition": 1, "paramId": 139, "indicatorOfTypeOfLevel": 112, "topLevel": 7, "bottomLevel": 28},
            {"depthBelowLandLayer": 7, "depthBelowLandLayer_bottom": 28, "stl1": 100},
        ),
        (T | surface(103, 0), {"t": 100}),
        (T2M, {"t2m": 100}),
        ({"paramId": 151}, {"msl": 100}),
        ({"paramId": 137}, {"tcwv": 100}),
        (UNNAMED, {"param_0_190_190": 100}),
        (NCEP | UNNAMED | {"parameterNumber": 254}, {"param_0_190_254_centre7": 100}),
        (RAIN | {"stepRange": "0-6"}, {"tp": 100, "tp_period": 21600}),
        (window(0, "3-6") | PRATE, {"prate_avg": 100, "prate_avg_period": 10800}),
        ({"productDefinitionTemplateNumber": 6, "percentileValue": 90} | T2M, {"t2m_p90": 100}),
        ({"productDefinitionTemplateNumber": 2, "derivedForecast": 4} | T2M, {"t2m_spread": 100}),
        (
            {"productDefinitionTemplateNumber": 5, "probabilityType": 1}
            | {"scaleFactorOfUpperLimit": 2, "scaledValueOfUpperLimit": -25}
            | T,
            {"t_prob_gt_m0p25": 100},
        ),
        ({"productDefinitionTemplateNumber": 1, "perturbationNumber": 0} | T2M, {"number": 0, "t2m": 100}),
        ({"edition": 1, "numberOfForecastsInEnsemble": 10, "perturbationNumber": 7} | T2M, {"number": 7, "t2m": 100}),
        ({"edition": 1, "localDefinitionNumber": 15, "perturbationNumber": 300} | T2M, {"number": 300, "t2m": 100}),
        ({"edition": 1} | T2M, {"t2m": 100}),
        (
            {"edition": 1, "localDefinitionNumber": 13, "directionNumber": 3, "frequencyNumber": 9, "paramId": 140251},
            {"directionNumber": 3, "frequencyNumber": 9, "d2fd": 100},
        ),
    ],
)
def test_one_field(keys, cells, tmp_path, out):
    assert first_points(load(write(tmp_path / "in", keys), out)) == [cells]


def test_steps_and_windows_are_those_of_eccodes(tmp_path, out):
    one = {"edition": 1, "paramId": 228}
    fields = [one | {"timeRangeIndicator": code, "P1": 3, "P2": 9} for code in (0, 2, 3, 4, 5, 10)]
    fields += [one | {"unitOfTimeRange": unit, "P1": 4} for unit in (0, 2, 10, 11, 12, 13, 14)]
    fields += [T2M | {"indicatorOfUnitOfTimeRange": unit, "forecastTime": 120} for unit in (0, 1, 2, 10, 11, 12, 13)]
    fields += [T2M | {"forecastTime": -6}, RAIN | {"stepRange": "240-360"}, RAIN | {"stepRange": "15m-45m"}]
    path = write(tmp_path / "in", *hourly(*fields))
    rows = load(path, out).sql(
        "SELECT DISTINCT time, step, strftime(valid_time, '%Y%m%d%H%M'), tp_period FROM w ORDER BY 1"
    )
    for (_, step, valid_time, period), encoded in zip(rows, read(path), strict=True):
        with opened(encoded, stepUnits="s") as get:
            start, end = (float(str(get(key)).rstrip("s")) for key in ("startStep", "endStep"))
            assert (step, period) == (end, None if get("stepType") == "instant" else end - start)
            assert valid_time == f"{get('validityDate')}{get('validityTime'):04}"


def test_a_step_in_months_follows_the_calendar(tmp_path, out):
    table = load(write(tmp_path / "in", T2M | {"indicatorOfUnitOfTimeRange": 3, "forecastTime": 2}), out)
    assert table.one("SELECT DISTINCT step / 86400, valid_time::text FROM w") == (60, "2020-03-01 00:00:00+00")


def test_levels_and_grids_have_rows_of_their_own(tmp_path, out):
    fields = T | surface(100, 50000), T2M, T | surface(105, 3), {"paramId": 129} | surface(100, 50000), U10
    table = load(write(tmp_path / "in", *fields, T2M | {"grid": grid(first=(-30, 140))}), out)
    assert first_points(table) == [
        {"t2m": 200, "u10": 500},
        {"t2m": 600},
        {"hybrid": 3, "t": 300},
        {"isobaricInhPa": 500, "t": 100, "z": 400},
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {
            "tp": RAIN | {"stepRange": "0-6"},
            "tp_3h": RAIN | {"stepRange": "3-6"},
            "tp_30min": RAIN | {"stepRange": "330m-360m"},
        },
        {"prate": PRATE | {"step": 6}, "prate_avg": window(0, "0-6") | PRATE, "prate_accum": window(1, "0-6") | PRATE},
        {"t": T | surface(1), "t_heightAboveGround": T | surface(103, 0), "t_meanSea": T | surface(101)},
        {"t2m_an": T2M | {"edition": 1, "marsType": "an"}, "t2m_fc": T2M | {"edition": 1, "marsType": "fc"}},
        {"t2m_expver0001": T2M | {"edition": 1}, "t2m_expver0005": T2M | {"edition": 1, "expver": "0005"}},
        {
            "t2m": T2M | {"edition": 1, "P1": 6},
            "t2m_avg": T2M | {"edition": 1, "timeRangeIndicator": 3, "P2": 6},
            "t2m_avg_2h": T2M | {"edition": 1, "timeRangeIndicator": 3, "P1": 4, "P2": 6},
        },
    ],
)
def test_fields_that_would_meet_get_suffixes_whatever_their_order(columns, tmp_path, out):
    messages = [message(keys, base) for base, keys in enumerate(columns.values())]
    for index, order in enumerate(itertools.permutations(messages)):
        (cells,) = first_points(load(write(tmp_path / "in", *order), out / str(index)))
        assert {name: cells[name] for name in cells if "period" not in name} == dict(zip(columns, itertools.count()))


def test_identical_messages_load_once_and_others_all_load(tmp_path, out):
    a, b = message(T2M, 1), message(T2M, 2)
    (cells,) = first_points(load(write(tmp_path / "one", a, b, a), out / "one"))
    assert sorted(cells) == ["t2m", "t2m_copy2"] and sorted(cells.values()) == [1, 2]
    assert first_points(load(write(tmp_path / "two", b, b, a), out / "two")) == [cells]


def test_columns_carry_units_and_long_names(tmp_path, out):
    metadata = load(write(tmp_path / "in", U10), out).arrow().schema.field("u10").metadata
    assert metadata == {b"units": b"m s**-1", b"long_name": b"10 metre U wind component"}


MIXED = [T2M | {"edition": 1}, T | surface(100, 50000), T | surface(100, 85000), RAIN | {"stepRange": "3-6"}]
MIXED += [RAIN | {"stepRange": "0-6"}]


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ({"filter_by_keys": {"typeOfLevel": "isobaricInhPa", "level": 850}}, [{"isobaricInhPa": 850, "t": 300}]),
        ({"backend_kwargs": {"filter_by_keys": {"edition": 1, "centre": "ecmf"}, "indexpath": ""}}, [{"t2m": 100}]),
        ({"filter_by_keys": {"shortName": ["2t", "q"]}, "engine": "cfgrib"}, [{"t2m": 100}]),
        ({"filter_by_keys": {"stepRange": "3-6"}}, [{"tp": 400, "tp_period": 10800}]),
        ({"drop_variables": ["t", "tp"]}, [{"t2m": 100}]),
    ],
)
def test_keyword_arguments(arguments, rows, tmp_path, out):
    table = load(write(tmp_path / "in", *MIXED), out, "--xarray_open_dataset_kwargs", json.dumps(arguments))
    assert first_points(table) == rows


def test_a_filter_that_matches_nothing_lists_what_would(tmp_path, out):
    keys = '{"filter_by_keys": {"typeOfLevel": "hybrid"}}'
    table = load(write(tmp_path / "in", *MIXED), out, "--xarray_open_dataset_kwargs", keys, expect=FAILED)
    assert "typeOfLevel is one of [isobaricInhPa, surface]" in table.stderr


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (["2t", "latitude"], {"t2m"}),
        (["tp"], {"tp", "tp_period", "tp_3h", "tp_3h_period"}),
        (["tp_3h"], {"tp_3h", "tp_3h_period"}),
        (["t,t2m"], {"t2m", "t", "isobaricInhPa"}),
        (["isobaricInhPa"], {"isobaricInhPa"}),
    ],
)
def test_variables_by_any_of_their_names(names, columns, tmp_path, out):
    assert set(load(write(tmp_path / "in", *MIXED), out, "-v", *names).columns()) == columns | STANDARD


def test_a_field_that_is_not_supported_is_named_with_the_way_around_it(tmp_path, out):
    spectral = {"sample": "sh_ml_grib2", "grid": {}, "paramId": 138}
    path = write(tmp_path / "in", T2M, spectral)
    refusal = load(path, out, expect=REJECTED).stderr
    assert "the field vo is not supported" in refusal
    advice = refusal.split("--xarray_open_dataset_kwargs '")[1].split("'")[0]
    assert first_points(load(path, out, "--xarray_open_dataset_kwargs", advice)) == [{"t2m": 100}]
