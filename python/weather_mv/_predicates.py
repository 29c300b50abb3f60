"""Translates a Polars predicate to the condition by which a scan skips rows. What is not understood skips none."""

from __future__ import annotations

import json
import math
from datetime import datetime
from typing import Any

import polars as pl

UNKNOWN = "unknown"
# A longer list of values skips little, and is slow to compare.
MOST_LISTED = 10_000


def condition_of(predicate: pl.Expr) -> Any:
    try:
        return translate(predicate, json.loads(predicate.meta.serialize(format="json")))
    except (pl.exceptions.PolarsError, LookupError, TypeError, ValueError, RecursionError):
        # The form of expressions changes between releases of Polars.
        return UNKNOWN


def translate(expression: pl.Expr, node: Any) -> Any:
    """`node` is the JSON of the `expression`, and says what its operator is."""
    operands = expression.meta.pop()[::-1]
    if "BinaryExpr" in node:
        left, right = operands
        operator = node["BinaryExpr"]["op"]
        if operator in ("And", "LogicalAnd", "Or", "LogicalOr"):
            sides = [translate(left, node["BinaryExpr"]["left"]), translate(right, node["BinaryExpr"]["right"])]
            return {"and" if operator.endswith("And") else "or": sides}
        if operator in ("Gt", "GtEq"):
            left, right = right, left
        if operator in ("Lt", "LtEq", "Gt", "GtEq"):
            return {"and": [between(left, None, right), between(right, left, None)]}
        return {"and": [between(left, right, right), between(right, left, left)]} if operator == "Eq" else UNKNOWN

    function = node.get("Function", {}).get("function")
    test = function.get("Boolean") if isinstance(function, dict) else None
    if test is None or not operands[0].meta.is_column():
        return UNKNOWN
    if test == "IsNull":
        return {"is_null": operands[0].meta.output_name()}
    if test == "IsNotNull":
        return between(operands[0], None, None)
    if "IsBetween" in test:
        return between(*operands)
    if test == {"IsIn": {"nulls_equal": False}} and is_constant(operands[1]):
        values = pl.select(operands[1].explode()).to_series().drop_nulls()
        bounds = [bound_of(value) for value in values] if len(values) <= MOST_LISTED else [None]
        return {"or": [{"between": [operands[0].meta.output_name(), bound, bound]} for bound in bounds]}
    return UNKNOWN


def is_constant(expression: pl.Expr) -> bool:
    return not expression.meta.root_names()


def between(column: pl.Expr, least: pl.Expr | None, greatest: pl.Expr | None) -> Any:
    if not column.meta.is_column():
        return UNKNOWN
    limits = [it if it is not None and it.meta.is_literal() else None for it in (least, greatest)]
    bounds = [None if limit is None else bound_of(pl.select(limit).item()) for limit in limits]
    return {"between": [column.meta.output_name(), *bounds]}


def bound_of(value: object) -> object:
    """`None` is no limit."""
    if isinstance(value, datetime):
        return value.isoformat()
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value)
    return value if is_number or isinstance(value, str) else None
