"""Run a question over many series: set the degenerate ones aside, batch the rest, and let no failure spread."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from curvetest.arrays import Bools, Ints, distinct, equal_rows, pieces
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.model.rows import MOST_CELLS
from curvetest.present.text import count_text
from curvetest.questions.findings import Findings, Status
from curvetest.questions.observed import level_runs
from curvetest.solve.posterior import Posterior

Batches = Iterable[tuple[Ints, Findings]]
Layout = Callable[[Sample], Hashable]

BATCH_VALUES = 2**16
CONSTANT_ROUNDING = 1000 * np.finfo(float).eps  # of a value's size: what a chain of arithmetic may leave


class Unsettled(ArithmeticError):
    """The fitting loop did not converge."""


def settled(posterior: Posterior) -> Posterior:
    if not posterior.converged.all():
        raise Unsettled
    return posterior


def amount(own: Sample) -> tuple[int, str]:
    """How much data one series with no gaps has, and the name of its unit."""
    return (int(own.trials.sum()), "trial") if (own.trials > 1).any() else (len(own.x), "usable row")


def over_series(
    sample: Sample, assess: Callable[[Sample], Batches], fewest: int, levels: int, layout: Layout
) -> Findings:
    """The findings of every series that has `fewest` rows at `levels` distinct positions.

    `assess` gets together, gaps and all, the series whose own rows have the same `layout`. So nothing that it takes
    from the first of them may depend on more than that.
    """
    usable = sample.usable
    constant = _constant(sample, usable)
    all_bounds = (
        np.zeros(len(usable), dtype=bool) if sample.side is None else ((sample.side != 0) | ~usable).all(axis=1)
    )
    parts: list[tuple[Ints, Findings]] = []
    batches: dict[Hashable, list[Ints]] = defaultdict(list)
    designs = _same_designs(sample, usable)
    for number, series in enumerate(designs):
        own = sample.alone(first := series[0])
        if problem := _shortage(own, fewest, levels):
            parts.append((series, Findings.refused(Status.TOO_FEW, problem)))
            continue
        if (bounded := series[all_bounds[series]]).size:
            refusal = Findings.refused(Status.CONSTANT, f"every value of {sample.response.name!r} is censored")
            parts.append((bounded, refusal))
            series = np.setdiff1d(series, bounded)
        if constant[series].any():
            refusal = Findings.refused(Status.CONSTANT, f"{sample.response.name!r} is constant")
            parts.append((series[constant[series]], refusal))
        if (varying := series[~constant[series]]).size:
            own = own if varying[0] == first else sample.alone(varying[0])
            batches[(len(designs) > 1 and _layout(own, layout)) or number].append(varying)

    for members in batches.values():
        for series in pieces(np.concatenate(members), BATCH_VALUES // max(len(sample.x), 64)):
            parts += _attempt(sample, usable, series, assess)
    return Findings.merged(parts, len(sample.y))


def answered(findings: Findings) -> Findings:
    """The findings of a single test, whose bad status is an error."""
    if findings.status[0] != Status.OK:
        raise InputError(findings.reason[0])
    return findings


def _attempt(sample: Sample, usable: Bools, series: Ints, assess: Callable[[Sample], Batches]) -> Batches:
    batch = sample if len(sample.y) == 1 else sample.series(series)
    used = np.asarray(usable[series].any(axis=0))
    try:
        with np.errstate(invalid="raise", divide="raise", over="ignore", under="ignore"):
            return [(series[chosen], found) for chosen, found in assess(batch if used.all() else batch.rows(used))]
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        if len(series) > 1:
            return [part for half in np.array_split(series, 2) for part in _attempt(sample, usable, half, assess)]
        if isinstance(error, InputError):
            return [(series, Findings.refused(Status.TOO_FEW, str(error)))]
        if isinstance(error, Unsettled):
            return [(series, Findings.refused(Status.NOT_CONVERGED, "the fit did not converge on these data"))]
        return [(series, Findings.refused(Status.FAILED, f"the numerics failed on these data: {error}"))]


def _same_designs(sample: Sample, usable: Bools) -> list[Ints]:
    """The series that differ only in which replicates they lack, and lack as many in each group."""
    if sample.side is not None and len(usable) > 1:  # a series with no bounds has another family
        plain = ~((sample.side != 0) & usable).any(axis=1)
        alike = _same_designs(replace(sample, side=None), usable)
        return [part for series in alike for part in (series[plain[series]], series[~plain[series]]) if len(part)]
    if len(usable) == 1 or (usable.all() and sample.trials.shape[0] == 1):
        return [np.arange(len(usable))]
    if _hangs_on_every_row(sample):
        return equal_rows(np.column_stack([np.packbits(usable, axis=1), (usable * sample.trials).sum(axis=1)]))
    labels = [part.codes for part in (sample.group, sample.subject) if part is not None]
    position = distinct(np.column_stack([sample.x, *labels, *([] if sample.covariate is None else [sample.covariate])]))
    group = np.zeros(len(sample.x), dtype=int) if sample.group is None else sample.group.codes
    seen, by_group = usable @ np.eye(len(position[0]))[position[1]] > 0, np.eye(group.max() + 1)[group]
    return equal_rows(np.hstack([np.packbits(seen, axis=1), usable @ by_group, (usable * sample.trials) @ by_group]))


def _hangs_on_every_row(sample: Sample) -> bool:
    """As bins and the knots of a covariate do."""
    return len(sample.x) > MOST_CELLS or bool(sample.adjust)


def _layout(own: Sample, layout: Layout) -> Hashable:
    """With what every question needs to agree. None is shared with no other design."""
    if _hangs_on_every_row(own) or (key := layout(own)) is None:
        return None
    labels = [part for part in (own.group, own.subject) if part is not None]
    tracks = frozenset(zip(*([part.names[code] for code in part.codes.tolist()] for part in labels), strict=True))
    return key, own.x[0], own.x[-1], tracks, own.side is not None and own.side.any()


def _shortage(own: Sample, fewest: int, levels: int) -> str:
    count, noun = amount(own)
    if count < fewest:
        return f"{own.response.name!r} has {count_text(count, noun)}, and at least {fewest} are needed"
    if (found := len(level_runs(own.x))) < levels:
        return f"{own.axis.name!r} has {count_text(found, 'distinct value')}, and at least {levels} are needed"
    return ""


def _constant(sample: Sample, usable: Bools) -> Bools:
    """To within rounding. Counts have a noise of their own, so only all-or-nothing ones say nothing."""
    if sample.size is not None:
        full = ((sample.y == sample.size) | ~usable).all(axis=1) & (sample.response.family == "binomial")
        return np.asarray(((sample.y == 0) | ~usable).all(axis=1) | full)
    low = sample.y.min(axis=1, where=usable, initial=np.finfo(float).max)
    high = sample.y.max(axis=1, where=usable, initial=np.finfo(float).min)
    size = np.maximum(np.maximum(np.abs(low), np.abs(high)), sample.response.scale == "log")
    return np.asarray(high / 2 - low / 2 <= CONSTANT_ROUNDING / 2 * size)
