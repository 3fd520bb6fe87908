"""Groups that follow one curve once each has a factor on x: the factors, and the test that nothing else differs.

The logarithms of the factors are `shift @ by`, for the group contrasts `by`. Given them, the common curve is an
ordinary fit. Its derivative with respect to the shift is then one more term, whose coefficient is a Gauss-Newton step.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from scipy import optimize

from curvetest.arrays import Floats
from curvetest.infer.alternative import Alternative
from curvetest.infer.bands import Curves
from curvetest.infer.gaps import GAP_TERMS, any_gap, common_bend, gap_terms, vague
from curvetest.infer.jumps import Jumps
from curvetest.model.model import Model
from curvetest.model.noise_model import Noise
from curvetest.model.rows import Runs
from curvetest.model.terms import LEVEL, SLOPE, By, Spline
from curvetest.solve.loop import as_independent, fit
from curvetest.solve.posterior import Posterior
from curvetest.solve.scales import Scales
from curvetest.solve.student import Joint, critical_value

COMMON_TERMS = ("level", "slope", "bend")
SCANNED = 17  # shifts, from which the search starts
MOST_STEPS = 12
SETTLED = 0.02  # of a standard error
EVEN_NUGGETS = (0.3, 1.5)  # the variance of a typical dose's mean, over that of a misfit which is alike at every dose


@dataclass(frozen=True)
class DoseScale:
    """asinh(x / knee) on [0, 1]: logarithmic above the knee, and straight below it, so that zero has a place."""

    knee: float
    low: float
    high: float

    @classmethod
    def evening(cls, levels: Floats) -> "DoseScale":
        """With the knee that spreads these sorted doses most evenly."""
        even = np.linspace(0, 1, len(levels))

        def with_knee(log_knee: float) -> DoseScale:
            return cls(np.exp(log_knee), *np.arcsinh(levels[[0, -1]] / np.exp(log_knee)))

        ends = np.log(levels[levels > 0][[0, -1]]) + np.array([-2, 2])
        found = optimize.minimize_scalar(lambda knee: np.sum((with_knee(knee)(levels) - even) ** 2), bounds=ends)
        return with_knee(found.x)

    def __call__(self, x: Floats) -> Floats:
        return np.asarray((np.arcsinh(x / self.knee) - self.low) / (self.high - self.low))

    def pace(self, x: Floats) -> Floats:
        """The derivative with respect to log x."""
        return np.asarray(x / np.hypot(x, self.knee) / (self.high - self.low))


@dataclass(frozen=True)
class Assay:
    """One series of several groups, `joined` with the weights of their own fits, and each row's `dose`."""

    joined: Posterior
    dose: Floats
    _intervals: dict[float, Floats] = field(default_factory=dict)

    def start(self) -> Floats:
        """For two groups, the scanned shift with the highest marginal likelihood. All share one working response."""
        shifts = np.linspace(*self.limits, SCANNED)[:, None]
        fits = (self.joined.under(as_independent(self._model(shift)[0])) for shift in shifts)
        return np.asarray(shifts[np.argmax([own.grid.log_evidence[0] for own in fits])])

    def refined(self, shift: Floats, longest: float) -> "Alignment":
        """By Gauss-Newton steps, which halve whenever they turn back. Two groups stay within their `limits`."""
        limits = self.limits if len(shift) == 1 else (-np.inf, np.inf)
        aligned, last, damping = self.at(shift), 0 * shift, 1.0
        for _ in range(MOST_STEPS):
            step = aligned.step.centre[0]
            damping /= 2 if step @ last < 0 else 1
            last = damping * step / max(np.abs(step).max() / longest, 1)
            moved = np.clip(aligned.shift + last, *limits)
            if (np.abs(moved - aligned.shift) <= SETTLED * np.minimum(aligned.step.scale[0], longest)).all():
                break
            aligned = self.at(moved)
        return aligned

    @cached_property
    def best(self) -> "Alignment":
        """For two groups."""
        return self.refined(self.start(), self.stride)

    def interval(self, alpha: float) -> Floats:
        """Value, low and high of two groups' shift. Where their doses no longer overlap, it is infinite."""
        if alpha not in self._intervals:
            value = float(self.best.shift[0])
            low, high = (self._bound(value, side, alpha) for side in (-1, 1))
            low, high = self._jumps.widened(value, low, high, self.limits, alpha)
            value = low if value <= self.limits[0] else high if value >= self.limits[1] else value
            self._intervals[alpha] = np.array([value, low, high])
        return self._intervals[alpha]

    def at(self, shift: Floats) -> "Alignment":
        (model, pace), joined = self._model(shift), self.joined
        scales = Scales.blank(model, 1)
        common = fit(model, joined.given, joined.weights, scales)
        pilot = common.under(as_independent(model))
        slope = model.functional({"u": model.rows.u[self._runs.starts]}, *COMMON_TERMS, order=1) @ pilot.mean[0]
        moved = self._runs.repeat((self._by - self._origin[0]) * slope * pace)
        model = replace(model, rows=model.rows.with_inputs(moved=moved))
        return Alignment(shift, common.under(model), scales, self._origin)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The shifts at which the positive doses of two groups just touch."""
        first, second = (np.log(levels[levels > 0]) for levels, _ in self._levels[::-1])
        return float(second[0] - first[-1]), float(second[-1] - first[0])

    @property
    def stride(self) -> float:
        return (self.limits[1] - self.limits[0]) / (SCANNED - 1)

    def _bound(self, value: float, side: int, alpha: float) -> float:
        """The nearest shift on this side that the score test rejects. Like Fieller's bounds, there may be none."""

        @cache
        def excess(shift: float) -> float:
            step = (self.best if shift == value else self.at(np.array([shift]))).step
            return float(-side * step.centre[0, 0] / step.scale[0, 0] - critical_value(alpha / 2, step.dof)[0])

        # Far from the best shift the common curve takes up the gap and the score falls again, so no step may be long.
        best = self.best.step
        inner, length = value, min(1.1 * float(best.scale[0, 0] * critical_value(alpha / 2, best.dof)[0]), self.stride)
        while (outer := float(np.clip(inner + side * length, *self.limits))) != inner:
            if excess(outer) > 0:
                return inner if excess(inner) > 0 else float(optimize.brentq(excess, inner, outer, xtol=length / 100))
            inner, length = outer, min(abs(outer - value) / 2, self.stride)
        return side * np.inf

    @cached_property
    def _jumps(self) -> Jumps:
        """The mean at each dose of each group. What the common curve leaves of them may be an error that rows share."""
        joined, common = self.joined, self.best.common
        pilot, weight = common.under(as_independent(common.model)), joined.cells.row_weight[0]
        runs, y = self._runs, joined.working.y[0]
        seen = runs.sum(weight) > 0
        places = np.vstack([self.dose[runs.starts], self._by])[:, seen]
        (dose, contrast), which = np.unique(places, axis=1, return_inverse=True)
        information, total, misfit = (
            np.bincount(which.ravel(), runs.sum(weight * part)[seen])
            for part in (1, y - pilot.adjustment[0], y - pilot.model.values(pilot.mean)[0])
        )
        scatter = np.sum(misfit**2 / information) / max(len(dose) - pilot.spent_dof[0, 0], 1)
        variance = max(self.best.scales.variance[0], scatter)
        return Jumps(dose, contrast, total / information, information / variance, float(self.best.step.dof[0]))

    @cached_property
    def _levels(self) -> list[tuple[Floats, Floats]]:
        """Each group's distinct doses and its contrasts, in the order of those."""
        (contrasts, member), dose = np.unique(self._by, axis=1, return_inverse=True), self.dose[self._runs.starts]
        return [(np.unique(dose[member.ravel() == code]), own) for code, own in enumerate(contrasts.T)]

    @property
    def _runs(self) -> Runs:
        """Of replicates, which have the same dose and contrasts."""
        return self.joined.model.rows.positions

    @cached_property
    def _by(self) -> Floats:
        return self.joined.model.rows.inputs["by"][:, self._runs.starts]

    @property
    def _origin(self) -> Floats:
        offset = self.joined.model["offset"]
        assert isinstance(offset, By)
        return offset.origin

    def _model(self, shift: Floats) -> tuple[Model, Floats]:
        """Of one curve on the scaled doses, and the derivative of its axis in their logarithm, by run."""
        model = self.joined.model
        levels = np.sort(np.concatenate([own * np.exp(shift @ contrasts) for own, contrasts in self._levels]))
        scale, dose = DoseScale.evening(levels), self.dose[self._runs.starts] * np.exp(shift @ self._by)
        u = scale(dose).clip(0, 1)
        rows = replace(model.rows, inputs={**model.rows.inputs, "u": self._runs.repeat(u)}, levels=np.unique(u))
        others = model.without(*COMMON_TERMS, *GAP_TERMS).terms
        terms = (LEVEL, *others, SLOPE, Spline.suited_to("bend", len(rows), len(levels)))
        return replace(model, rows=rows, terms=terms, absorption=None), scale.pace(dose)


@dataclass(frozen=True)
class Alignment:
    """The `common` curve at one `shift`, with the `scales` that its fit found, and the `origin` of the contrasts."""

    shift: Floats
    common: Posterior
    scales: Scales
    origin: Floats

    @cached_property
    def step(self) -> Joint:
        """To a better shift. It is linearised at the common curve, so over its scale it is a score statistic."""
        common = _with_even_misfit(self.common)
        *fixed, bend = common.model.terms
        posterior = common.under(replace(common.model, terms=(*fixed, self._moved, bend)))
        return Curves(posterior).of(posterior.functional("moved", np.eye(len(self.shift))), smooth=True)

    @property
    def alternative(self) -> Alternative:
        """Any gap that a change of the factors would not close."""
        (*fixed, bend), variance = self.common.model.terms, self.scales.variance
        null = [vague(term, variance) if term.name in COMMON_TERMS else term for term in fixed]
        null += [common_bend(bend, [self.scales], variance), self._moved]
        model = replace(self.common.model, terms=(*null, *gap_terms(bend, self.origin)))
        return any_gap(self.common.under(model), free_levels=False)

    @property
    def _moved(self) -> By:
        return By.of("moved", LEVEL, "moved", 0 * self.origin)


def _with_even_misfit(common: Posterior) -> Posterior:
    """Half the prior of an error that replicates share goes to one that does not grow with their spread.

    Curves that are not quite parallel miss the common one by many standard errors on a quiet plateau. In proportion to
    the spread, that would be a huge error at the noisy doses which fix the potency.
    """
    noise = common.model.noise
    if not (shared := [model for model in noise.models if model.kind == "shared"]):
        return common
    kept = [replace(model, prior=model.prior / 2) if model in shared else model for model in noise.models]
    prior = sum(model.prior for model in shared) / 2 / len(EVEN_NUGGETS)
    even = [Noise("shared", prior, nugget, ((1.0, 1e-6),)) for nugget in EVEN_NUGGETS]
    working = replace(common.working, spread=np.ones(common.working.spread.shape))  # the nugget keeps its own weights
    return replace(common, working=working, model=replace(common.model, noise=replace(noise, models=(*kept, *even))))
