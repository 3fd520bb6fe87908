"""Run a question over many series: set the degenerate ones aside, batch the rest, and let no failure spread."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.present.text import count_text
from curvetest.questions.findings import Findings, Status
from curvetest.questions.observed import level_runs
from curvetest.solve.posterior import Posterior

Batches = Iterable[tuple[Ints, Findings]]
Layout = Callable[[Floats], Hashable]

BATCH_VALUES = 2**16
CONSTANT_ROUNDING = 1000 * np.finfo(float).eps  # of a value's size: what a chain of arithmetic may leave


class Unsettled(ArithmeticError):
    """The fitting loop did not converge."""


def settled(posterior: Posterior) -> Posterior:
    if not posterior.converged.all():
        raise Unsettled
    return posterior


def amount(sample: Sample, usable: Bools) -> tuple[int, str]:
    """How much data the first series has in these rows, and the name of its unit."""
    if sample.response.family == "binomial" and sample.size is not None and (sample.size[0, usable] > 1).any():
        return int(sample.size[0, usable].sum()), "trial"
    return int(usable.sum()), "usable row"


def over_series(
    sample: Sample, assess: Callable[[Sample], Batches], fewest: int, levels: int, layout: Layout | None = None
) -> Findings:
    """The findings of every series that has `fewest` rows at `levels` distinct positions.

    `assess` gets series with the same rows and no gaps. With a `layout`, it gets together, gaps and all, the series
    whose own positions have the same layout; a layout of None is shared with no other gaps.
    """
    usable = ~np.isnan(sample.y)
    for values in (sample.error, sample.size):
        if values is not None:
            usable &= ~np.isnan(values)
    constant = _constant(sample, usable)
    # Subjects have a working covariance of their own, and the numbers of trials bear on the prior of the noise.
    trials = sample.size if sample.response.family == "binomial" else None
    shares = sample.subject is None and (trials is None or len(trials) == 1)
    layout = layout if len(sample.y) > 1 and trials is None else None
    parts: list[tuple[Ints, Findings]] = []
    batches: dict[Hashable, list[Ints]] = defaultdict(list)
    for number, series in enumerate(_same_gaps(usable)):
        x = sample.x[usable[series[0]]]
        if problem := _shortage(sample.series(series[:1]), usable[series[0]], fewest, levels):
            parts.append((series, Findings.refused(Status.TOO_FEW, problem)))
            continue
        parts.append(
            (series[constant[series]], Findings.refused(Status.CONSTANT, f"{sample.response.name!r} is constant"))
        )
        series = series[~constant[series]]
        if shares:
            batches[(layout and layout(x)) or number].append(series)
        else:
            batches.update({("alone", alone[0]): [alone] for alone in series[:, None]})

    size = max(BATCH_VALUES // max(len(sample.x), 64), 1)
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
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        if len(series) > 1:
            return [part for half in np.array_split(series, 2) for part in _attempt(sample, usable, half, assess)]
        if isinstance(error, InputError):
            return [(series, Findings.refused(Status.TOO_FEW, str(error)))]
        if isinstance(error, Unsettled):
            return [(series, Findings.refused(Status.NOT_CONVERGED, "the fit did not converge on these data"))]
        return [(series, Findings.refused(Status.FAILED, f"the numerics failed on these data: {error}"))]


def _same_gaps(usable: Bools) -> Iterator[Ints]:
    members = defaultdict(list)
    for index, mask in enumerate(np.packbits(usable, axis=1)):
        members[mask.tobytes()].append(index)
    return map(np.array, members.values())


def _shortage(sample: Sample, usable: Bools, fewest: int, levels: int) -> str:
    (count, noun), x = amount(sample, usable), sample.x[usable]
    if count < fewest:
        return f"{sample.response.name!r} has {count_text(count, noun)}, and at least {fewest} are needed"
    if (distinct := len(level_runs(x))) < levels:
        return f"{sample.axis.name!r} has {count_text(distinct, 'distinct value')}, and at least {levels} are needed"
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
