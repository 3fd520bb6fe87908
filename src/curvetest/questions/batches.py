"""Run a question over many series: set the degenerate ones aside, batch the rest, and let no failure spread."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.present.text import count_text
from curvetest.questions.findings import Findings, Status

Batches = Iterable[tuple[Ints, Findings]]
Layout = Callable[[Floats], Hashable]

BATCH_VALUES = 2**17
MOST_IN_BATCH = 2048


def over_series(
    sample: Sample, assess: Callable[[Sample], Batches], fewest: int, levels: int, layout: Layout | None = None
) -> Findings:
    """The findings of every series that has `fewest` rows at `levels` distinct positions.

    `assess` gets series with the same rows and no gaps. With a `layout`, it gets together, gaps and all, the series
    whose own positions have the same layout; a layout of None means that the series shares nothing.
    """
    usable = ~np.isnan(sample.y)
    for values in (sample.error, sample.size):
        if values is not None:
            usable &= ~np.isnan(values)
    constant = _constant(sample, usable)
    shares = sample.error is None and sample.size is None and sample.subject is None
    parts: list[tuple[Ints, Findings]] = []
    batches: dict[Hashable, list[Ints]] = defaultdict(list)
    for number, series in enumerate(_same_gaps(usable)):
        x = sample.x[usable[series[0]]]
        if problem := _shortage(sample, x, fewest, levels):
            parts.append((series, Findings.refused(Status.TOO_FEW, problem)))
            continue
        parts.append(
            (series[constant[series]], Findings.refused(Status.CONSTANT, f"{sample.response.name!r} is constant"))
        )
        series = series[~constant[series]]
        key = layout(x) if layout else number
        if shares and key is not None:
            batches[key].append(series)
        else:
            batches.update({("alone", alone[0]): [alone] for alone in series[:, None]})

    size = int(np.clip(BATCH_VALUES // max(len(sample.x), 1), 1, MOST_IN_BATCH))
    for pieces in batches.values():
        series = np.concatenate(pieces)
        for first in range(0, len(series), size):
            parts += _attempt(sample, usable, series[first : first + size], assess)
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
    except (ValueError, ArithmeticError, LookupError, RuntimeError) as error:
        if len(series) > 1:
            return [part for half in np.array_split(series, 2) for part in _attempt(sample, usable, half, assess)]
        if isinstance(error, InputError):
            return [(series, Findings.refused(Status.TOO_FEW, str(error)))]
        return [(series, Findings.refused(Status.FAILED, f"the numerics failed on these data: {error}"))]


def _same_gaps(usable: Bools) -> Iterator[Ints]:
    members = defaultdict(list)
    for index, mask in enumerate(np.packbits(usable, axis=1)):
        members[mask.tobytes()].append(index)
    return map(np.array, members.values())


def _shortage(sample: Sample, x: Floats, fewest: int, levels: int) -> str:
    if len(x) < fewest:
        return f"{sample.response.name!r} has {count_text(len(x), 'usable row')}, and at least {fewest} are needed"
    if (distinct := 1 + np.count_nonzero(x[1:] != x[:-1])) < levels:
        return (
            f"{sample.axis.name!r} has {count_text(int(distinct), 'distinct value')}, and at least {levels} are needed"
        )
    return ""


def _constant(sample: Sample, usable: Bools) -> Bools:
    """To within rounding. Counts have a noise of their own, so only all-or-nothing ones say nothing."""
    if sample.size is not None:
        full = ((sample.y == sample.size) | ~usable).all(axis=1) & (sample.response.family == "binomial")
        return np.asarray(((sample.y == 0) | ~usable).all(axis=1) | full)
    low = sample.y.min(axis=1, where=usable, initial=np.finfo(float).max)
    high = sample.y.max(axis=1, where=usable, initial=np.finfo(float).min)
    return np.asarray(high / 2 - low / 2 <= 2 * np.finfo(float).eps * np.maximum(np.abs(low), np.abs(high)))
