"""A sample in the engine's terms, and the way back to the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from curvetest.arrays import Bools, Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.columns import Labels
from curvetest.data.sample import Response, Sample
from curvetest.infer.pooling import Lesson, Scoring
from curvetest.model.basis import Warp
from curvetest.model.censoring import Censored
from curvetest.model.families import Binomial, Family, NegativeBinomial
from curvetest.model.model import Model, Scale
from curvetest.model.noise import NoiseGrid
from curvetest.model.pool import noise_grid
from curvetest.model.rows import MOST_CELLS, Rows, Runs
from curvetest.model.spacing import Spacing
from curvetest.model.terms import ADJUST, Covariates, Term
from curvetest.present.parts import Band, Panel, Points
from curvetest.questions.covariates import Basis, bases_of
from curvetest.questions.findings import Findings
from curvetest.solve.outliers import quantiles
from curvetest.solve.posterior import Posterior
from curvetest.units import Percent, Unit

LOGGED_COUNT = 20  # from which counts are drawn on the log scale, on which they are modelled


@dataclass(frozen=True)
class Units:
    """The modelled curve is `centre + size * value`, with shapes (series, 1). Methods take (series, k), or any shape
    for one series."""

    response: Response
    centre: Floats
    size: Floats

    def series(self, chosen: Ints) -> "Units":
        return Units(self.response, self.centre[chosen], self.size[chosen])

    def level(self, values: Floats) -> Floats:
        curve = (self.centre + self.size * values).reshape(np.shape(values))
        if not self.response.multiplicative:
            return curve
        return np.asarray(
            special.expit(curve) if self.response.family == "binomial" else np.exp(np.minimum(curve, 700))
        )

    def gap(self, values: Floats) -> Floats:
        """A difference, or a ratio."""
        gap = (self.size * values).reshape(np.shape(values))
        return np.exp(np.where(gap < np.inf, np.minimum(gap, 700), gap)) if self.response.multiplicative else gap

    def change(self, values: Floats, per: float = 1.0) -> Floats:
        """A difference, or a percentage."""
        with np.errstate(over="ignore"):
            change = np.clip((self.size * values).reshape(np.shape(values)) * per, -1.7e308, 1.7e308)
        if self.response.multiplicative:
            return np.where(values == np.inf, np.inf, 100 * np.expm1(np.minimum(change, 700)))
        return np.where(np.isinf(values), values, change)

    @property
    def level_unit(self) -> Unit:
        response = self.response
        name = f"proportion {response.name}" if response.family == "binomial" else response.name
        name += f" per {response.exposure_name}" * bool(response.exposure_name)
        return Unit(response.unit or name, response.unit)

    @property
    def level_label(self) -> str:
        return f"{self.response.name} ({self.response.unit})" if self.response.unit else str(self.level_unit)

    @property
    def gap_unit(self) -> Unit:
        if self.response.family == "binomial":
            return Unit("times the odds", "-fold in the odds")
        return Unit("times", "-fold") if self.response.multiplicative else self._difference_unit

    @property
    def _difference_unit(self) -> Unit:
        return Unit("%", "percentage points") if self.response.unit == "%" else self.level_unit

    @property
    def gap_noun(self) -> str:
        if self.response.family == "binomial":
            return "odds ratio"
        return "ratio" if self.response.multiplicative else "difference"

    @property
    def gap_label(self) -> str:
        if self.response.multiplicative:
            return f"{self.gap_noun} of {self.response.name}"
        return f"difference in {self.level_label}"

    @property
    def change_unit(self) -> Unit:
        if not self.response.multiplicative:
            return self._difference_unit
        percent = "% in the odds" if self.response.family == "binomial" else "%"
        return Percent(percent, percent)

    def slope_unit(self, axis: Axis, order: int = 1) -> Unit:
        own, per, power = self.change_unit, axis.per(self.response.multiplicative)[0], "²" * (order - 1)
        return type(own)(f"{own} per {per}{power}", f"{own.spoken} per {per.spoken}{power}".lstrip())

    def slope_step(self, axis: Axis) -> float:
        return axis.per(self.response.multiplicative)[1]


@dataclass(frozen=True)
class Observed:
    """The `sample` in the order of the engine's `rows`, with `y` of order one: for counts, a rate."""

    sample: Sample
    rows: Rows
    y: Floats
    family: Family
    units: Units
    bases: tuple[Basis, ...] = ()

    @classmethod
    def of(cls, sample: Sample, warp: Warp) -> "Observed":
        inputs = {"x": (sample.x - warp.low) / warp.span}
        inputs["u"] = inputs["x"] if warp.bend is None else np.clip(warp(sample.x), 0, 1)
        levels = level_runs(sample.x)
        if len(levels) < levels.length:
            inputs = {name: levels.repeat(values[levels.starts]) for name, values in inputs.items()}
        distinct = inputs["u"][levels.starts]
        sample = _with_telling_units(sample)
        if keys := [part.codes for part in (sample.group, sample.subject) if part is not None]:
            order = np.lexsort([key.astype(np.min_scalar_type(key.max())) for key in keys])
            x = inputs["x"][order]
            sample, inputs = sample.rows(order), {"x": x, "u": x if warp.bend is None else inputs["u"][order]}
        subject, group = (None if part is None else part.codes for part in (sample.subject, sample.group))
        if sample.axis.zone:
            inputs["zone"] = sample.axis.clock_offset(sample.x) / warp.span
        if bases := bases_of(sample):
            inputs[ADJUST] = np.vstack([basis.columns for basis in bases])
        rows = Rows(inputs, distinct, subject, group, cluster=None if sample.cluster is None else sample.cluster.codes)
        return cls(sample, rows, *_modelled(sample, units := _units(sample), inputs["x"]), units, bases)

    @property
    def axis(self) -> Axis:
        return self.sample.axis

    @property
    def unbounded(self) -> Bools:
        """Whether every value lies below a limit, and whether every one lies above, (series, 2)."""
        if (side := self.sample.side) is None:
            return np.zeros((len(self.y), 2), dtype=bool)
        return np.column_stack([((side == sign) | np.isnan(self.y)).all(axis=1) for sign in (-1, 1)])

    def series(self, chosen: Ints) -> "Observed":
        if len(chosen) == len(self.y) and (chosen == np.arange(len(chosen))).all():
            return self
        parts = (self.y[chosen], self.family.series(chosen), self.units.series(chosen))
        return Observed(self.sample.series(chosen), self.rows, *parts, self.bases)

    def take(self, chosen: Ints | slice) -> "Observed":
        """Some of the rows, in the order given, on the same axis."""
        parts = (self.sample.rows(chosen), self.rows.take(chosen), self.y[:, chosen], self.family.rows(chosen))
        return Observed(*parts, self.units, self.bases)

    def adjusted_for(self, basis: Basis) -> "Observed":
        columns = np.vstack([*([self.rows.inputs[ADJUST]] if self.bases else []), basis.columns])
        return replace(self, rows=self.rows.with_inputs(**{ADJUST: columns}), bases=(*self.bases, basis))

    @cached_property
    def unbinned(self) -> "Observed":
        return self if self.rows.visits.max() <= MOST_CELLS else replace(self, rows=replace(self.rows, most_cells=None))

    @cached_property
    def first(self) -> "Observed":
        """The first series, without the rows that it lacks."""
        own, missing = self.series(np.zeros(1, dtype=int)), np.isnan(self.y[0])
        return own.take(np.flatnonzero(~missing)) if missing.any() else own

    @cached_property
    def spacing(self) -> Spacing:
        return Spacing.of(self.first.rows, self.first.family)

    @property
    def spacing_in_time(self) -> Spacing:
        """With the subjects as replicates."""
        return Spacing.of(self.first.rows.as_one_series()[1], Family())

    def noise(self, horizon: float, spacing: Spacing | None = None) -> NoiseGrid:
        """A memory beyond the `horizon`, a share of the record, counts as curve."""
        return noise_grid(spacing or self.spacing, horizon, self.sample.independent, self.sample.pool)

    def model(self, noise: NoiseGrid, *terms: Term) -> Model:
        """Any covariates come before these terms."""
        scale = Scale(self.units.centre, self.units.size)
        if self.bases:
            terms = (Covariates.of(len(self.rows.inputs[ADJUST])), *terms)
        return Model(self.rows, terms, self.family, noise, self.sample.robust, scale=scale)

    def lesson(self, posterior: Posterior, likelihoods: Scoring, horizon: float) -> Findings:
        return Findings.teaching(Lesson(posterior, likelihoods, horizon, self.sample.independent))

    def points(self, posterior: Posterior, label: str = "", less: Floats | None = None) -> Points:
        """The first series, on the scale of `Units.level`, with `less` taken from its linear predictor.

        By default that is the covariates' part.
        """
        y, side = self.y[0], None if self.sample.side is None else self.sample.side[0]
        less = posterior.adjustment[0] if less is None and self.bases else less
        if not self.family.counts:
            y = self.units.level(y if less is None else y - less)
        elif self.units.response.family == "poisson":
            y = y * np.exp(self.units.centre[0] - (0 if less is None else np.clip(less, -50, 50)))
        size = None if self.sample.size is None else self.sample.size[0]
        return Points(self.axis.restore(self.sample.x), y, label, posterior.outliers[0], side, self.rows.subject, size)

    def panel(self, title: str, points: Sequence[Points], bands: Sequence[Band] = (), **more: Any) -> Panel:
        """Of the data, on the scale on which they are modelled."""
        response = self.units.response
        log_y = response.scale == "log" or (
            response.family == "poisson" and np.nanmax(self.sample.y[0]) >= LOGGED_COUNT
        )
        panel = Panel(title, self.axis.label, self.units.level_label, tuple(points), tuple(bands), log_y=bool(log_y))
        return replace(replace(panel, utc_offset=self.axis.utc_offset), **more)


def _with_telling_units(sample: Sample) -> Sample:
    """Without subjects or clusters that have one label, or a new one in every row."""

    def telling(units: Labels | None) -> Labels | None:
        return units if units is not None and (sample.group is None) < len(units.names) < len(sample.x) else None

    if sample.subject is None:
        return sample
    cluster = telling(sample.cluster)
    return replace(sample, subject=telling(sample.subject) or cluster, cluster=cluster)


def _modelled(sample: Sample, units: Units, x: Floats) -> tuple[Floats, Family]:
    if sample.size is not None:
        size = sample.size * np.exp(units.centre) if sample.response.family == "poisson" else sample.size
        family = NegativeBinomial if sample.response.family == "poisson" else Binomial
        return sample.y / size, family(np.nan_to_num(size, nan=1.0))
    y = sample.y / units.size - units.centre / units.size
    precision = None
    if sample.error is not None:
        error = np.clip(sample.error / units.size, 1e-50, 1e50)
        y, precision = y + 0 * error, np.nan_to_num(error**-2.0, nan=1.0)
    if sample.side is not None:
        y, side = y + 0 * sample.side, np.nan_to_num(sample.side) * ~np.isnan(y)
        if side.any():
            return y, Censored.of(x, y, side, None if sample.group is None else sample.group.codes, precision)
    return y, Family(precision)


def level_runs(x: Floats) -> Runs:
    """The runs of sorted x that are equal but for rounding."""
    first = np.ones(len(x), dtype=bool)
    np.greater(x[1:] - x[:-1], 1e-12 * x[-1] - 1e-12 * x[0], out=first[1:])
    return Runs(np.flatnonzero(first), len(x))


def _units(sample: Sample) -> Units:
    present, ones = ~np.isnan(sample.y), np.ones((len(sample.y), 1))
    if sample.response.family == "binomial":
        return Units(sample.response, 0 * ones, ones)
    if sample.size is not None:
        largest = np.fmax.reduce(sample.size + 0 * sample.y, axis=1, keepdims=True)
        return Units(sample.response, np.log(np.nanmean(sample.y, axis=1, keepdims=True)) - np.log(largest), ones)
    centre = 2 * quantiles(sample.y / 2, present, np.array([[0.5]]))
    ends = [extreme.reduce(sample.y, axis=1, keepdims=True) / 2 for extreme in (np.fmin, np.fmax)]
    return Units(sample.response, centre, ends[1] - ends[0])
