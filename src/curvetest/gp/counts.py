"""Laplace's approximation: counts and proportions as a Gaussian working response with stated errors.

Counts arrive as rows whose `y` is the count over its size (exposure or trials) and whose `sd` is size ** -0.5.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from curvetest.arrays import Floats
from curvetest.gp.cleaning import Cleaned, Pilot
from curvetest.gp.rows import Rows, average
from curvetest.gp.spread import with_excess
from curvetest.gp.subjects import departures

MOST_STEPS = 15
SETTLED = 0.1  # the largest move of the fit, in standard errors of one row
LONGEST_STEP = 2.5  # on the log scale, beyond which the linearisation is not to be trusted
# Spread over the whole series, so that a stretch of zeros has a finite logarithm.
PSEUDO_EVENTS = 0.5
LEAST_EVENTS = 1.5  # expected in a merged bin, for its residual to say anything about dispersion
FEWEST_MERGED = 12  # bins, so that a sparse series can still show its shape


@dataclass(frozen=True)
class Link:
    """The logarithm, or for `bounded` proportions the logit."""

    bounded: bool

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(special.logit(mean) if self.bounded else np.log(mean))

    def mean(self, curve: Floats) -> Floats:
        return np.asarray(special.expit(curve) if self.bounded else np.exp(curve))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean) if self.bounded else mean


def linearised(counts: Rows, link: Link, pilot: Pilot) -> Cleaned:
    """Iterate the pilot fit of one series to its mode."""
    size = counts.sd**-2.0
    least = PSEUDO_EVENTS / size.sum()
    rate = (counts.y[0] + least) / (1 + 2 * least * link.bounded)
    overall = rate @ size / size.sum()
    borrowed = 1 / link.variance(overall)
    curve = link((np.clip(rate, 0, 1 if link.bounded else None) * size + overall * borrowed) / (size + borrowed))
    floor = float(link(np.array(min(least, overall) / 4)))
    ceiling = -floor if link.bounded else np.log(rate.max()) + LONGEST_STEP

    own, settled = None, False
    for step in range(MOST_STEPS + 1):
        mean = link.mean(curve)
        variance = link.variance(mean)
        residual, sd = (rate - mean) / variance, counts.sd / np.sqrt(variance)
        sd = np.asarray(with_excess(sd, residual, sd < 1)) if step > 1 else sd
        rows = replace(counts, y=(curve + residual)[None], sd=sd, stated=True)
        if settled or step == MOST_STEPS:
            break
        fitted = pilot(rows)[0]
        if rows.unit is not None:
            subjects = departures(rows, rows.y[0] - fitted)
            counts, own = replace(counts, effects=subjects.root), subjects.fitted
            fitted = fitted + own
        moved = np.clip(np.clip(fitted, curve - LONGEST_STEP, curve + LONGEST_STEP), floor, ceiling)
        settled = step > 1 and (np.abs(moved - curve) < SETTLED * np.minimum(sd, 4)).all()
        curve = moved
    return Cleaned(rows, (residual / sd)[None], np.zeros((1, len(sd)), dtype=bool), own=own)


def merge_sparse(groups: Sequence[Rows]) -> list[Rows]:
    """Join neighbouring rows, at the same places in every group, until each is expected to hold an event or two."""
    position, level = np.unique(np.concatenate([rows.x for rows in groups]), return_inverse=True)
    information = np.bincount(level, np.concatenate([rows.sd for rows in groups]) ** -2.0)
    series = sum(len(rows.unit_starts) for rows in groups)
    events = np.minimum(information / np.minimum(series, np.bincount(level)) / LEAST_EVENTS, 1)
    if events.min() == 1:
        return list(groups)
    events *= np.minimum(np.bincount(level) / series, 1)
    events *= max(1, FEWEST_MERGED / events.sum())
    bins = np.unique((np.cumsum(events) - events / 2 + 1e-6).astype(int), return_inverse=True)[1]
    centres = np.bincount(bins, information * position) / np.bincount(bins, information)
    moved = [replace(rows, x=centres[bins[np.searchsorted(position, rows.x)]]) for rows in groups]
    return [average(rows, rows.level_starts) for rows in moved]
