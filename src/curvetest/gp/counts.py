"""Laplace's approximation: counts and proportions as a Gaussian working response with stated errors.

Counts arrive as rows whose `y` is the count over its size (exposure or trials) and whose `sd` is size ** -0.5.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from curvetest.arrays import Floats
from curvetest.gp.cleaning import Cleaned, Pilot, with_excess
from curvetest.gp.rows import Rows, average, run_starts
from curvetest.gp.subjects import departures

MOST_STEPS = 15
SETTLED = 0.05  # the largest move of the fit, in standard errors of one row
LONGEST_STEP = 2.5  # on the log scale, beyond which the linearisation is not to be trusted
# Spread over the whole series, so that a stretch of zeros has a finite logarithm.
PSEUDO_EVENTS = 0.5
LEAST_EVENTS = 1.5  # expected in a merged bin, for its residual to say anything about dispersion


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
        sd = with_excess(sd, residual, sd < 1) if step > 1 else sd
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


def merge_sparse(cleaned: Cleaned) -> Rows:
    """Join neighbouring rows until each is expected to hold an event or two."""
    rows = cleaned.rows
    events = np.minimum(rows.sd**-2.0 / LEAST_EVENTS, 1)
    if events.min() == 1:
        return rows
    # A short series keeps enough rows to show its shape.
    events *= max(1, 12 / events.sum())
    bins = (np.cumsum(events) - events / 2 + 1e-6).astype(int)
    starts = run_starts(bins) if rows.unit is None else run_starts(bins, rows.unit)
    residual = cleaned.residual * rows.sd
    merged = average(replace(rows, y=residual), starts)
    # The fit may bend within a wide bin, so only the residuals are averaged.
    apart = (0.0, 0.0) if rows.unit is None or merged.unit is None else (2.0 * rows.unit, 2.0 * merged.unit)
    return replace(merged, y=merged.y + np.interp(merged.x + apart[1], rows.x + apart[0], (rows.y - residual)[0]))
