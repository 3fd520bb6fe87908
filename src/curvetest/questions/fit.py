"""The posterior curve itself, for questions of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Floats
from curvetest.data.options import DEFAULT_SEED, Seed, between, error_rate, one_of, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.present.parts import Band, Estimate, Panels
from curvetest.present.result import Presentable
from curvetest.present.text import level_text, number, stretch_text
from curvetest.questions.batches import Batches, answered, over_series
from curvetest.questions.curve import Curve, Frame, curves_of
from curvetest.questions.findings import Findings
from curvetest.questions.notes import common_fields

FEWEST_ROWS, FEWEST_LEVELS = 5, 2
CURVES = 2000
MOST_DRAWN_VALUES = 10**8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Presentable):
    """A posterior over curves, in the units of y: rates for counts, and proportions for successes.

    The methods take positions `x` inside the range of the data. By default they use `self.x`, a fine grid.
    """

    curve: Band
    _fitted: Curve = field(repr=False)
    _seed: int = field(repr=False)

    @property
    def x(self) -> NDArray[Any]:
        return self.curve.x

    def mean(self, x: Any = None) -> Floats:
        """The fitted curve."""
        return self._values(self._fitted.distribution.centre, self._warped(x)).ravel()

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
        coefficients = fitted.distribution.of(np.eye(fitted.posterior.model.size))
        return self._values(coefficients.centre + coefficients.deviations(count, self._seed)[0].T, u)

    def probability(self, predicate: Callable[[NDArray[Any], Floats], Any]) -> float:
        """The posterior probability that `predicate(x, curve)` is true."""
        return float(np.mean([bool(predicate(self.x, curve)) for curve in self.draws()]))

    def estimate(self, function: Callable[[NDArray[Any], Floats], float], unit: str = "") -> Estimate:
        """The posterior median and interval of the number `function(x, curve)`, such as an ED50."""
        values = np.array([float(function(self.x, curve)) for curve in self.draws()])
        if not np.isfinite(values).all():
            raise InputError(f"the function is not finite for {np.mean(~np.isfinite(values)):.1%} of the drawn curves")
        value, low, high = np.quantile(values, [0.5, self.alpha / 2, 1 - self.alpha / 2]).tolist()
        return Estimate(value, low, high, unit)

    def _values(self, coefficients: Floats, u: Floats) -> Floats:
        fitted = self._fitted
        return fitted.observed.units.level(fitted.posterior.model.values(coefficients, inputs={"u": u}))

    def _warped(self, x: Any) -> Floats:
        return self._fitted.frame.warp(self._positions(x))

    def _positions(self, x: Any) -> Floats:
        frame, axis = self._fitted.frame, self._fitted.observed.axis
        if x is None:
            return frame.grid()
        positions, slack = axis.positions(x, "x"), 1e-6 * frame.warp.span
        if ((positions < frame.warp.low - slack) | (positions > frame.warp.high + slack)).any():
            known = stretch_text(axis.point(frame.warp.low), axis.point(frame.warp.high))
            raise InputError(f"x must lie within the range of the data, {known}")
        return positions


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
    )
    curve: Curve = answered(over_series(sample, _fit_batch, FEWEST_ROWS, FEWEST_LEVELS, Frame.layout)).detail
    band = curve.band(curve.frame.grid(), alpha)
    lowest, highest = band.value.min(), band.value.max()
    reach = f"{number(lowest, highest - lowest)} and {number(highest, highest - lowest)}"
    return Fit(
        question="fit",
        curve=band,
        _fitted=curve,
        _seed=seed_of(rng),
        summary=(
            f"The curve of {band.unit} runs between {reach}. Its {level_text(alpha)} band holds for all x at once.",
        ),
        panels=Panels(
            lambda: (curve.panel(band), curve.slope_panel("Slope", curve.slope_band(curve.frame.grid(), alpha)))
        ),
        **common_fields(sample, alpha, curve.observed, curve.posterior),
    )


def _fit_batch(sample: Sample) -> Batches:
    return ((index, Findings.ok([], {}, {}, curve)) for index, curve in curves_of(sample))
