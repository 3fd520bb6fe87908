"""Pair what describes a frame's columns with them by label, where pairing by position would disagree."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from curvetest.errors import InputError
from curvetest.screening.inquiry import MEASURED, Inquiry


def paired(inquiry: Inquiry, x: Any, y: pd.DataFrame) -> tuple[Inquiry, Any]:
    """The options and x, with each pandas object that has y's labels put in y's order."""
    reading = {}
    for role, value in inquiry.reading.items():
        if role in MEASURED and isinstance(value, pd.DataFrame):
            reading[role] = value.iloc[_order(value.index, y.index, role), _order(value.columns, y.columns, role)]
        else:
            reading[role] = _along(value, y.columns, role)
    return replace(inquiry, reading=reading), _along(x, y.columns, "x")


def _along(value: Any, labels: "pd.Index[Any]", role: str) -> Any:
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.iloc[_order(value.index, labels, role)]
    if isinstance(value, Mapping):
        return {name: _along(part, labels, role) for name, part in value.items()}
    if isinstance(value, list | tuple) and any(isinstance(part, pd.Series) for part in value):
        return [_along(part, labels, role) for part in value]
    return value


def _order(own: "pd.Index[Any]", wanted: "pd.Index[Any]", role: str) -> Any:
    if len(own) != len(wanted) or own.equals(wanted) or set(own) != set(wanted):
        return slice(None)
    # A plain count from 0 is what pandas gives to things that have no labels, so it may or may not be meant.
    counted = any(labels.equals(pd.RangeIndex(len(labels))) for labels in (own, wanted))
    if counted or not (own.is_unique and wanted.is_unique):
        doubt = "they may be mere row numbers" if counted else "some are repeated"
        raise InputError(
            f"{role} has the labels of y in another order, and {doubt}; put both in one order, "
            "or give y.to_numpy() to pair them by position"
        )
    return own.get_indexer(wanted)
