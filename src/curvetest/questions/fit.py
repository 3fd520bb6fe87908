"""The posterior curve itself, for questions of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Floats
from curvetest.data.options import DEFAULT_SEED, Seed, between, error_rate, one_of, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.infer.crossings import crossing_interval, stabilised_draws
from curvetest.present.parts import Band, Estimate, Panels
from curvetest.present.result import Presentable
from curvetest.present.text import level_text, number
from curvetest.questions.batches import Batches, answered, over_series
from curvetest.questions.curve import Curve, Frame, curves_of
from curvetest.questions.findings import Findings
from curvetest.questions.notes import common_fields
from curvetest.questions.places import one_position, positions_within

FEWEST_ROWS, FEWEST_LEVELS = 5, 2
CURVES = 2000
CROSSED_CURVES = 20000  # a bound rests on the few in one tail
MOST_DRAWN_VALUES = 10**8
REMAINDER_STREAM = (0, 1)  # of random numbers, apart from those of the coefficients


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Presentable):
    """A posterior over curves, in the units of y: rates for counts, and proportions for successes.

    The methods take positions `x` inside the range of the data. By default they use `self.x`, a fine grid.
    """

    curve: Band
    _fitted: Curve = field(repr=False)
    _reach: tuple[float, float] = field(repr=False)
    _seed: int = field(repr=False)

    @classmethod
    def of(cls, sample: Sample, curve: Curve, reach: tuple[float, float], alpha: float, seed: int, **more: Any) -> Self:
        grid = curve.frame.grid(reach)
        band = curve.band(grid, alpha)
        lowest, highest = band.value.min(), band.value.max()
        units = curve.observed.units
        ends = (
            f"{number(lowest, highest - lowest)} and {number(highest, highest - lowest)} {units.response.unit}".rstrip()
        )
        name = units.response.name if units.response.unit else band.unit
        return cls(
            question="fit",
            curve=band,
            _fitted=curve,
            _reach=reach,
            _seed=seed,
            summary=(
                f"The curve of {name} runs between {ends}. Its {level_text(alpha)} band holds for all x at once.",
            ),
            panels=Panels(lambda: (curve.panel(band), curve.slope_panel("Slope", grid, alpha))),
            **common_fields(sample, alpha, curve.observed, curve.posterior),
            **more,
        )

    @property
    def x(self) -> NDArray[Any]:
        return self.curve.x

    def mean(self, x: Any = None) -> Floats:
        """The fitted curve."""
        return self._values(self._fitted.distribution.coefficients.centre, self._warped(x)).ravel()

    def at(self, x: Any) -> Estimate:
        """The curve at one x, with an interval for that x alone."""
        units, position = self._fitted.observed.units, one_position(self._fitted.observed.axis, x, self._reach)
        value, low, high = units.level(self._fitted.at(position).intervals(self.alpha)[0].T).ravel().tolist()
        return Estimate(value, low, high, units.level_unit)

    def crossing(self, level: float) -> Estimate:
        """The x at which the curve first reaches `level`. A value or a bound beyond the data is infinite."""
        low, high = (0, 1) if self._fitted.observed.units.response.family == "binomial" else (-np.inf, np.inf)
        return self._first_zero(self._drawn - between(level, low, high, "level"))

    def effective_dose(self, percent: float) -> Estimate:
        """The x at which the curve has gone `percent` of the way from its first level to its last."""
        share, curves = between(percent, 0, 100, "percent") / 100, self._drawn
        return self._first_zero(curves - (1 - share) * curves[:, :1] - share * curves[:, -1:])

    def band(self, x: Any = None) -> Band:
        """The curve with a band that holds over the whole range at once."""
        return self._fitted.band(self._positions(x), self.alpha)

    def derivative(self, x: Any = None, order: int = 1) -> Band:
        """The slope, or with `order=2` the curvature, with a simultaneous band."""
        if order not in (1, 2):
            one_of(order, (1, 2), "order")
        return self._fitted.slope_band(self._positions(x), self.alpha, order)

    def draws(self, count: int = CURVES, x: Any = None) -> Floats:
        """Curves drawn from the posterior, one per row."""
        fitted, u = self._fitted, self._warped(x)
        count = int(between(count, 0, MOST_DRAWN_VALUES / len(u), "count"))
        return self._values(fitted.distribution.coefficients.centre + self._deviations(count), u, drawn=True)

    def probability(self, predicate: Callable[[NDArray[Any], Floats], Any]) -> float:
        """The posterior probability that `predicate(x, curve)` is true."""
        return float(np.mean([bool(predicate(self.x, curve)) for curve in self.draws()]))

    def estimate(self, function: Callable[[NDArray[Any], Floats], float], unit: str = "") -> Estimate:
        """The posterior median and interval of the number `function(x, curve)`, such as an area."""
        values = np.array([float(function(self.x, curve)) for curve in self.draws()])
        if not np.isfinite(values).all():
            raise InputError(f"the function is not finite for {np.mean(~np.isfinite(values)):.1%} of the drawn curves")
        value, low, high = np.quantile(values, [0.5, self.alpha / 2, 1 - self.alpha / 2]).tolist()
        return Estimate(value, low, high, unit)

    @cached_property
    def _knots(self) -> Floats:
        return np.unique(np.r_[self._reach, self._fitted.frame.checkpoints(self._reach)[0]])

    @cached_property
    def _drawn(self) -> Floats:
        """At the knots. What may happen between them is the crossing's own doubt."""
        fitted = self._fitted.sharpened()
        curve = fitted.distribution.of(fitted.functional(self._knots), smooth=True)
        if fitted.remainder:
            curve = fitted.remainder.with_ends(curve, fitted.frame.warp(self._knots))
        centre, errors = fitted.observed.units.level(curve.centre), curve.deviations(CROSSED_CURVES, self._seed)[0].T
        family = fitted.observed.sample.response.family
        if family == "gaussian":
            return fitted.observed.units.level(curve.centre + errors)
        return stabilised_draws(centre, errors, bounded=family == "binomial")

    def _deviations(self, count: int) -> Floats:
        return np.asarray(self._fitted.distribution.coefficients.deviations(count, self._seed)[0].T)

    def _first_zero(self, curves: Floats) -> Estimate:
        """Dates are counted in days from the first, since a date cannot be infinite."""
        axis, warp = self._fitted.observed.axis, self._fitted.frame.warp
        u = crossing_interval(warp(self._knots), curves, self.alpha, self._seed + 1)
        found = np.where(np.isfinite(u), warp.inverse(u), u)
        start = np.floor(self._reach[0]) if axis.kind == "dates" else 0.0
        value, low, high = (found - start).tolist()
        since = f" after {axis.point(start):%Y-%m-%d}" if axis.kind == "dates" else ""
        return Estimate(value, low, high, axis.period_unit + since if since else axis.period_unit)

    def _values(self, coefficients: Floats, u: Floats, drawn: bool = False) -> Floats:
        fitted = self._fitted
        values = fitted.posterior.model.values(coefficients, *fitted.names, inputs={"u": u, "x": u})
        if fitted.remainder and drawn:
            mean, sd = fitted.remainder.at(u, values.var(axis=0))
            values += mean + sd * np.random.default_rng([self._seed, *REMAINDER_STREAM]).standard_normal(
                (len(values), 1)
            )
        elif fitted.remainder:
            values += fitted.remainder.at_ends(u)[0]
        return fitted.observed.units.level(values)

    def _warped(self, x: Any) -> Floats:
        return self._fitted.frame.warp(self._positions(x))

    def _positions(self, x: Any) -> Floats:
        if x is None:
            return self._fitted.frame.grid(self._reach)
        return positions_within(self._fitted.observed.axis, x, self._reach)


def fit(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    subject: Any = None,
    cluster: Any = None,
    adjust: Any = None,
    categorical: Any = None,
    censored: Any = None,
    family: Family = "gaussian",
    exposure: Any = None,
    trials: Any = None,
    scale: Scale = "linear",
    error: Any = None,
    within: Any = None,
    independent: bool = False,
    robust: bool = True,
    x_unit: str | None = None,
    y_unit: str | None = None,
    alpha: float = 0.05,
    rng: Seed = DEFAULT_SEED,
) -> Fit:
    """Fit a smooth curve, allowing for serial correlation, outliers and changing spread.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates. Rows with a missing value are left out.
    data
        A pandas, Polars or Arrow table, or a dict. The other arguments are then column names.
    subject
        The unit that is measured repeatedly. Each gets a curve of its own around the common one.
    cluster
        The unit above the subjects, or above the rows: a cage, litter, plate or site.
    adjust, categorical
        One column or several to allow for, and the names of those whose numbers are labels. A number's effect may
        bend. Curves are those at the covariates' average effect.
    censored
        True where y is only an upper bound, such as a detection limit, or "<" and ">" for either side.
    family
        "gaussian" for measurements, "poisson" for counts, "binomial" for successes or for rows of 0 and 1.
    exposure, trials
        The time, area or population behind each count, or the number of trials behind it.
    scale
        "log" models log y. Then, as for counts, effects are ratios and percent change.
    error
        Known standard errors of y. Scatter beyond them is allowed for.
    within
        (low, high): use only this part of x.
    independent
        True says that every row is its own unit, such as a mouse or a well, so noise is not correlated along x.
    robust
        False keeps every row's full weight. By default outliers lose theirs, and `outliers` lists them.
    x_unit, y_unit
        Their names, such as "days" and "mg/L", for estimates, sentences and axes. No number is converted.
    alpha
        The error rate of a claim. Intervals and bands have level 1 - alpha. Where a verdict rests on a posterior
        probability, `losses=(c0, c1)`, the costs of a missed claim and of a false one, may take its place.
    rng
        The seed of any random draws. It is fixed by default, so a call repeats exactly.
    """
    alpha = error_rate(alpha)
    sample = prepare(
        x,
        y,
        data=data,
        subject=subject,
        cluster=cluster,
        adjust=adjust,
        categorical=categorical,
        censored=censored,
        family=family,
        exposure=exposure,
        trials=trials,
        scale=scale,
        error=error,
        within=within,
        independent=independent,
        robust=robust,
        x_unit=x_unit,
        y_unit=y_unit,
    )
    curve: Curve = answered(over_series(sample, _fit_batch, FEWEST_ROWS, FEWEST_LEVELS, Frame.layout)).detail
    curve = replace(curve, posterior=curve.posterior.within_limits())
    return Fit.of(sample, curve, (curve.frame.warp.low, curve.frame.warp.high), alpha, seed_of(rng))


def _fit_batch(sample: Sample) -> Batches:
    return ((index, Findings.ok([], {}, {}, curve)) for index, curve in curves_of(sample))
