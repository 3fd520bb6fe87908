"""A result's estimates and evidence as rows of text, found by their types and names."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from curvetest.present.parts import Band, Estimate, Position
from curvetest.present.text import number, position_text, printable, probability_text, pvalue_text


class EstimateRow(NamedTuple):
    name: str
    value: str
    interval: str
    unit: str


def estimate_rows(result: Any) -> list[EstimateRow]:
    """Every Estimate in a result, those of its contrasts and terms included."""
    rows, listed = [], list(_estimates(result, ()))
    for index, (path, estimate) in enumerate(listed):
        if any(estimate is earlier for _, earlier in listed[:index]):  # as the strongest cycle's period is
            continue
        parts = (estimate.value, estimate.low, estimate.high)
        if isinstance(estimate, Position):
            value, low, high = map(position_text, parts)
            rows.append(EstimateRow(": ".join(path), value, f"{low} to {high}" * (low != high), ""))
            continue
        value, low, high = (number(part, estimate.high - estimate.low) for part in parts)
        interval = "fixed" if estimate.low == estimate.high == estimate.value != 0 else f"{low} to {high}"
        value = f"{estimate.value:g}" if interval == "fixed" else value
        if not math.isnan(estimate.value):
            rows.append(
                EstimateRow(printable(": ".join(dict.fromkeys(path))), value, interval, printable(estimate.unit))
            )
    return rows


def evidence_items(result: Any) -> list[str]:
    """The rows used and each measure of evidence that the result has."""
    items = [f"n = {result.n:,}", *([f"{result.missing:,} left out as missing"] if result.missing else [])]
    return items + _evidence(result)


def part_verdicts(result: Any) -> list[str]:
    """A line for each part that has a verdict of its own, such as a covariate, when there are several."""
    lines = []
    for parts in (getattr(result, part.name) for part in fields(result) if part.repr):
        if isinstance(parts, Mapping) and len(parts) > 1:
            key_text = getattr(parts, "key_text", str)
            judged = {key_text(key): part for key, part in parts.items() if hasattr(part, "verdict")}
            lines += [", ".join([f"{name}: {part.verdict}", *_evidence(part)]) for name, part in judged.items()]
    return lines


def _evidence(result: Any) -> list[str]:
    """A field whose name does not say what it measures has that in its metadata, as `meaning`."""
    meanings = {part.name: part.metadata.get("meaning", "") for part in fields(result)}
    items = []
    for name, text in [
        ("pvalue", pvalue_text),
        *((name, probability_text) for name in meanings if name.endswith("probability")),
        ("log10_bayes_factor", lambda value: f"log10 Bayes factor {number(value)}"),
    ]:
        value = getattr(result, name) if name in meanings else None
        if value is not None and not math.isnan(value):
            items.append(f"{text(value)} {meanings[name]}".rstrip())
    return items


def _estimates(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Estimate]]:
    if isinstance(value, Estimate):
        yield path, value
    elif isinstance(value, Mapping):
        key_text = getattr(value, "key_text", str)
        for key, item in value.items():
            yield from _estimates(item, (*path[:-1], key_text(key)) if _is_record(item) else (*path, key_text(key)))
    elif isinstance(value, tuple) and all(map(_is_record, value)):
        for index, item in enumerate(value, 1):
            yield from _estimates(item, (*path[:-1], f"{path[-1].removesuffix('s')} {index}"))
    elif _is_record(value):
        for part in fields(value):
            if part.repr:
                yield from _estimates(getattr(value, part.name), (*path, part.name.replace("_", " ")))


def _is_record(value: Any) -> bool:
    return is_dataclass(value) and not isinstance(value, Band | Estimate)
