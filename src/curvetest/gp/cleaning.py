"""Reweight the rows around a pilot fit: set outliers aside, follow the spread, learn how subjects differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.gp.residuals import (
    Surprise,
    lag_correlation,
    outlier_limits,
    outliers,
    quantiles,
    spread_statistic,
    surprise,
)
from curvetest.gp.rows import Rows
from curvetest.gp.spread import fit_spread, with_excess
from curvetest.gp.subjects import departures

Pilot = Callable[[Rows], Floats]  # rows to fitted values, (series, n)

ROUNDS = 4
WINSORISED = 0.8  # of the limit


@dataclass(frozen=True)
class Cleaned:
    """Reweighted rows, with the outliers absent, and what was found on the way.

    `residual` is about the pilot fit and each subject's own curve, in units of `rows.sd`, NaN where y was missing.
    `spread` is the factor by which the standard deviations were changed, and `own` the subjects' own curves.
    """

    rows: Rows
    residual: Floats
    set_aside: Bools
    spread: Floats | None = None
    own: Floats | None = None

    def series(self, index: int) -> "Cleaned":
        one = slice(index, index + 1)
        return replace(self, rows=self.rows.series(one), residual=self.residual[one], set_aside=self.set_aside[one])

    @property
    def fitted(self) -> Floats:
        return self.rows.y - self.residual * self.rows.sd

    def standardised(self) -> Floats:
        """The first series' residuals, scaled to unit variance."""
        kept = self.residual[0, ~self.set_aside[0]]
        return np.asarray(self.residual[0] / (np.sqrt(kept @ kept / len(kept)) + 1e-150))

    def correlation(self) -> float:
        """The first series' lag-one correlation."""
        return float(lag_correlation(self.rows, np.where(self.set_aside, np.nan, self.residual)[:1])[0])


def clean(rows: Rows, pilot: Pilot, spread_threshold: float) -> Iterator[tuple[Ints, Cleaned]]:
    """Batches of series that can still share their weights, each with its positions among the series.

    A series whose spread statistic passes the threshold, or that has subjects or stated errors, gets its own.
    """
    own_weights = np.ones(len(rows.y), dtype=bool)
    if rows.unit is None and not rows.stated:
        residual, set_aside, found = screen_outliers(rows, pilot)
        own_weights = spread_statistic(rows, found) > spread_threshold
        if not own_weights.all():
            shared = ~own_weights
            kept = rows.without(~rows.present | set_aside).series(shared)
            yield np.flatnonzero(shared), Cleaned(kept, residual[shared], set_aside[shared])
    for index in np.flatnonzero(own_weights).tolist():
        known_to_change = rows.unit is None and not rows.stated
        yield (
            np.array([index]),
            _clean_alone(rows.alone(index), pilot, -np.inf if known_to_change else spread_threshold),
        )


def screen_outliers(rows: Rows, pilot: Pilot) -> tuple[Floats, Bools, Surprise]:
    """Refit without the outliers until they settle. Returns the residuals, the outliers and the surprises."""
    present = rows.present
    residual, values, carry = np.empty_like(rows.y), np.empty_like(rows.y), np.empty(len(rows.y))
    set_aside = np.zeros_like(present)
    screened = ~_mostly_one_value(rows)
    unsettled: Ints | slice = slice(None)
    for _ in range(ROUNDS):
        part, trusted = rows.series(unsettled), (present & ~set_aside)[unsettled]
        residual[unsettled] = np.where(present[unsettled], (part.y - pilot(part.without(~trusted))) / rows.sd, np.nan)
        found = surprise(part, residual[unsettled], trusted)
        values[unsettled], carry[unsettled] = found.values, found.carry
        flagged = outliers(part, residual[unsettled], found.values) & screened[unsettled, None]
        changed = (flagged != set_aside[unsettled]).sum(axis=1) > len(rows.x) // 5000
        set_aside[unsettled] = flagged
        unsettled = np.arange(len(rows.y))[unsettled][changed]
        if not changed.any():
            break
    return residual, set_aside, Surprise(values, carry)


def winsorised(rows: Rows, pilot: Pilot) -> Rows:
    """With the outliers pulled in, not removed, since they might be the spikes of a cycle."""
    if rows.stated:
        rows = replace(rows, sd=with_excess(rows.sd, (rows.y - pilot(rows))[0], rows.present[0]))
    _, set_aside, found = screen_outliers(rows, pilot)
    if not (some := set_aside.any(axis=1)).any():
        return rows
    low, high = outlier_limits(found.values[some])
    y = rows.y.copy()
    excess = found.values[some] - np.clip(found.values[some], WINSORISED * low, WINSORISED * high)
    y[some] -= np.where(set_aside[some], excess * rows.sd, 0)
    return replace(rows, y=y)


def _mostly_one_value(rows: Rows) -> Bools:
    """Such as rainfall, where the rest are the signal."""
    y = rows.y if rows.absent is None else np.where(rows.absent, np.nan, rows.y)
    return np.asarray((y == quantiles(y, [0.5])[0]).sum(axis=1) > rows.present.sum(axis=1) / 2)


def _clean_alone(rows: Rows, pilot: Pilot, spread_threshold: float) -> Cleaned:
    given, spread, own = rows.sd, None, None
    base = given
    set_aside = np.zeros_like(rows.present)
    screened = not _mostly_one_value(rows)[0]
    for round_number in range(ROUNDS):
        raw = rows.y - pilot(rows.without(set_aside))
        if rows.unit is not None:
            subjects = departures(rows.without(set_aside), raw[0])
            rows, own = replace(rows, effects=subjects.root), subjects.fitted
            raw = raw - own
        if round_number == ROUNDS - 1:
            break
        if rows.stated:
            base = with_excess(given, raw[0], ~set_aside[0])
        found = surprise(rows, raw / base, ~set_aside)
        if spread is not None or spread_statistic(rows, found)[0] > spread_threshold:
            spread = fit_spread(rows, found.values[0], ~set_aside[0], spread)
        rows = replace(rows, sd=base if spread is None else base * spread)
        flagged = outliers(rows, raw / rows.sd, found.values * base / rows.sd) & screened
        settled = (flagged == set_aside).all() and round_number > 0
        set_aside = flagged
        if settled:
            break
    if rows.unit is not None:
        rows = replace(rows, effects=departures(rows.without(set_aside), raw[0] + own).root)
    return Cleaned(rows.without(set_aside), raw / rows.sd, set_aside, spread, own)
