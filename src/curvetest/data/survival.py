"""The input path for times to an event: columns and options to a checked survival sample."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.axis import Axis, read_axis
from curvetest.data.columns import Column, Labels, column, columns, label_text, labels, numbers, same_length
from curvetest.data.options import pair
from curvetest.errors import InputError

# The work grows with the square of the coefficients and the cube of one covariate's levels.
MOST_LEVELS = 40
MOST_COEFFICIENTS = 100


@dataclass(frozen=True)
class Covariate:
    """One term of the model. With `levels`, `values` are positions in it, and the first level is the reference."""

    name: str
    values: Floats | Ints
    levels: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """How many coefficients it has."""
        return len(self.levels) - 1 if self.levels else 1


@dataclass(frozen=True)
class SurvivalSample:
    """Rows followed over (entry, time], in any order.

    `missing` counts the rows left out for a missing value. `eventless` holds (covariate, level, rows) for each level
    whose rows were left out because none has an event. Those rows still belong to their groups' curves, so with
    groups `whole` is the sample before they were left out, without covariates.
    """

    time: Floats
    event: Bools
    covariates: tuple[Covariate, ...]
    axis: Axis
    entry: Floats | None = None
    strata: Labels | None = None
    missing: int = 0
    eventless: tuple[tuple[str, str, int], ...] = ()
    subject: Labels | None = None
    group: Labels | None = None
    whole: "SurvivalSample | None" = None

    def rows(self, chosen: Bools) -> "SurvivalSample":
        """Without covariates."""
        if chosen.all():
            return replace(self, covariates=())
        labelled = {role: getattr(self, role) for role in ("strata", "subject", "group")}
        return replace(
            self,
            time=self.time[chosen],
            event=self.event[chosen],
            covariates=(),
            entry=None if self.entry is None else self.entry[chosen],
            **{role: part.take(chosen) for role, part in labelled.items() if part is not None},
        )


def prepare_survival(
    time: Any,
    event: Any,
    covariates: Any,
    *,
    data: Any = None,
    entry: Any = None,
    strata: Any = None,
    subject: Any = None,
    group: Any = None,
    categorical: Any = (),
    event_value: Any = None,
    reference: Any = None,
    within: Any = None,
    time_unit: str | None = None,
) -> SurvivalSample:
    """Check the columns, and leave out the rows that are incomplete or that end before `within`.

    With a `group`, the covariates are what to adjust for, and there need be none.
    """
    lacking = covariates is None or (isinstance(covariates, list | tuple | Mapping) and not covariates)
    if lacking and group is None:
        raise InputError("give at least one covariate")
    time_column, event_column = column(time, "time", data), column(event, "event", data)
    sources = [] if lacking else columns(covariates, "covariate" if group is None else "adjust", data)
    entry_columns = [] if entry is None else [column(entry, "entry", data)]
    given = {"strata": strata, "subject": subject, "group": group}
    label_columns = {role: columns(value, role, data) for role, value in given.items() if value is not None}
    same_length([time_column, event_column, *sources, *entry_columns, *chain(*label_columns.values())])

    axis, times = _times(time_column)
    outcomes = _outcomes(event_column, event_value)
    events = outcomes == 1
    entries = _entries(entry_columns[0], axis, times, events) if entry_columns else None
    if axis.kind == "dates" and entries is None:
        raise InputError(f"{axis.name!r} holds dates; give the time since each subject's start, or entry dates as well")
    terms = _read_covariates(sources, categorical)
    labelled: dict[str, Any] = {role: labels(parts) for role, parts in label_columns.items()}

    used = np.ones(len(times), dtype=bool)
    for part in (times, outcomes, entries, *labelled.values(), *terms.values()):
        if part is not None:
            used &= part.codes >= 0 if isinstance(part, Labels) else ~np.isnan(part)
    outside = np.zeros_like(used)
    if within is not None:
        low, high = axis.positions(list(pair(within, "within")), "within")
        if low >= high:
            raise InputError(f"within must run from low to high, not {within!r}")
        outside = (times < low) if entries is None else (times < low) | (entries > high)
        events = events & (times <= high)
    missing = int((~used & ~outside).sum())
    used &= ~outside
    sample = SurvivalSample(
        times, events, (), axis.in_units(time_unit, "time_unit"), entries, missing=missing, **labelled
    )
    whole = None if group is None else sample.rows(used)
    eventless = _leave_out_eventless_levels(terms, events, used)

    rows: Bools | slice = slice(None) if used.all() else used
    kept = {name: part.take(rows) if isinstance(part, Labels) else part[rows] for name, part in terms.items()}
    coded = _code_covariates(kept, _references(kept, reference, eventless))
    return replace(sample.rows(used), covariates=coded, eventless=eventless, whole=whole)


def first_events(sample: SurvivalSample) -> Bools | None:
    """The rows up to each subject's first event, if each subject's rows are stretches of one history.

    Rows of a subject that are at risk together, such as two eyes, are not one history, and then this is None.
    """
    if sample.subject is None or sample.entry is None:
        return None
    order = np.lexsort((sample.time, sample.entry, sample.subject.codes))
    codes, time, entry = sample.subject.codes[order], sample.time[order], sample.entry[order]
    # Rounding may put the start of a row a little before the end of the last.
    if ((codes[1:] == codes[:-1]) & (time[:-1] - entry[1:] > 1e-6 * (time[1:] - entry[:-1]))).any():
        return None
    first = np.full(len(sample.subject.names), np.inf)
    np.minimum.at(first, sample.subject.codes[sample.event], sample.time[sample.event])
    early: Bools = sample.time <= first[sample.subject.codes]
    return early


def _times(source: Column) -> tuple[Axis, Floats]:
    axis, times = read_axis(source)
    if axis.kind != "dates":
        source.refuse(times < 0, "is a negative time")
    return axis, times


def _entries(source: Column, axis: Axis, times: Floats, events: Bools) -> Floats:
    own_axis, entries = _times(source)
    if own_axis.kind != axis.kind:
        raise InputError(f"{source.name!r} holds {own_axis.kind}, but {axis.name!r} holds {axis.kind}")
    source.refuse(entries > times, f"is later than the row's {axis.name!r}")
    late = entries > np.fmin.reduce(entries, initial=np.inf)
    source.refuse(events & late & (entries == times), "is also the time of the row's event, so it was never at risk")
    return entries


def _outcomes(source: Column, event_value: Any) -> Floats:
    """1 for an event, 0 for censoring and NaN for a missing value."""
    values = source.values
    if event_value is None:
        if values.dtype.kind not in "fiub":
            values = pd.to_numeric(values.astype(object), errors="coerce")
        outcomes: Floats = values.to_numpy(dtype=float, na_value=np.nan)
        if (strange := (outcomes != 0) & (outcomes != 1)).any():
            problem = "is not 0, 1, true or false; say with event_value which value marks an event"
            source.refuse(strange & source.values.notna().to_numpy(), problem)
        return outcomes
    found = labels([source])
    if isinstance(event_value, str) and values.dtype.kind in "fiu":
        event_value = _as_number(event_value)
    return np.where(found.codes < 0, np.nan, found.codes == found.position(event_value))


def _as_number(text: str) -> Hashable:
    try:
        return float(text)
    except ValueError:
        return text


def _read_covariates(sources: list[Column], categorical: Any) -> dict[str, Floats | Labels]:
    names = [source.name for source in sources]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"covariate {repeated[0]!r} is given twice")
    declared = [str(name) for name in np.atleast_1d(() if categorical is None else categorical)]
    for name in declared:
        _require_covariate(name, names, "categorical")
    return {
        source.name: labels([source]) if source.name in declared or _holds_labels(source) else numbers(source)
        for source in sources
    }


def _holds_labels(source: Column) -> bool:
    values = source.values
    if values.dtype.kind == "b" or isinstance(values.dtype, pd.CategoricalDtype):
        return True
    if values.dtype.kind in "fiumMc":
        return False
    # Many numbers with a stray word among them are measurements with a bad cell, which `numbers` will point to.
    distinct = pd.Series(values.dropna().unique(), dtype=object)
    if pd.api.types.infer_dtype(distinct) == "boolean":
        return True
    numeric = int(pd.to_numeric(distinct, errors="coerce").notna().sum())
    return numeric < len(distinct) and numeric <= max(5, len(distinct) // 2)


def _require_covariate(name: str, names: list[str], role: str) -> None:
    if name not in names:
        known = f"the covariates are {', '.join(map(repr, names))}" if names else "nothing is adjusted for"
        raise InputError(f"{role} names {name!r}, but {known}")


def _leave_out_eventless_levels(
    terms: Mapping[str, Floats | Labels], events: Bools, used: Bools
) -> tuple[tuple[str, str, int], ...]:
    """Clear them in `used`. A level without events has a hazard ratio of 0, at which its rows carry no weight."""
    left_out = []
    for name, part in terms.items():
        if not isinstance(part, Labels):
            continue
        rows = np.bincount(part.codes[used], minlength=len(part.names))
        if (count := np.count_nonzero(rows)) > MOST_LEVELS:
            raise InputError(
                f"covariate {name!r} has {count:,} levels, and the limit is {MOST_LEVELS}; use it as strata"
            )
        has_events = np.bincount(part.codes[used & events], minlength=len(part.names)) > 0
        if has_events.sum() > 1:
            left_out += [(name, label_text(part.names[i]), int(rows[i])) for i in np.flatnonzero(rows * ~has_events)]
            used &= has_events[part.codes]
    return tuple(left_out)


def _references(
    terms: Mapping[str, Floats | Labels], reference: Any, eventless: tuple[tuple[str, str, int], ...]
) -> dict[str, int]:
    """The code of each chosen reference level. One bare level applies to every covariate that has it."""
    if reference is None:
        return {}
    factors = {name: part for name, part in terms.items() if isinstance(part, Labels)}
    if isinstance(reference, Mapping):
        chosen = {str(name): level for name, level in reference.items()}
    else:
        having = [
            name for name, part in factors.items() if reference in part.names or str(reference) in map(str, part.names)
        ]
        chosen = dict.fromkeys(having or [name for name, *_ in eventless][:1] or [*factors, *terms][:1], reference)
    for name, level in chosen.items():
        _require_covariate(name, list(terms), "reference")
        if name not in factors:
            raise InputError(f"{name!r} is continuous, so has no reference level; name it in categorical")
        if any((name, str(level)) == entry[:2] for entry in eventless):
            raise InputError(f"level {level!r} of {name!r} has no events, so cannot be the reference")
    return {name: factors[name].position(level) for name, level in chosen.items()}


def _code_covariates(terms: Mapping[str, Floats | Labels], references: Mapping[str, int]) -> tuple[Covariate, ...]:
    coded = []
    for name, part in terms.items():
        if isinstance(part, Labels):
            order = sorted(range(len(part.names)), key=lambda code: code != references.get(name, 0))
            coded.append(
                Covariate(name, np.argsort(order)[part.codes], tuple(label_text(part.names[i]) for i in order))
            )
        else:
            coded.append(Covariate(name, part))
    if (count := sum(covariate.width for covariate in coded)) > MOST_COEFFICIENTS:
        raise InputError(f"the covariates need {count:,} coefficients, and the limit is {MOST_COEFFICIENTS}")
    return tuple(coded)
