"""The paper's tests of equal curves (section 3) and of proportional intensities (section 6)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
from scipy.special import chdtrc

from curvetest.data.columns import Labels, label_text
from curvetest.data.options import between, error_rate, one_of
from curvetest.data.sample import Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.gp.dense import DensePosterior, Measurements, Normal
from curvetest.gp.dense_model import DenseModel
from curvetest.gp.hyperpriors import Prior
from curvetest.gp.kernels import Kernel, SquaredExponential
from curvetest.gp.laplace import Counts
from curvetest.gp.optimum import maximise
from curvetest.present.parts import Band, Panel, Points
from curvetest.present.result import Result, Verdict
from curvetest.present.text import count_text, level_text, number, pvalue_text
from curvetest.published import common, paper
from curvetest.published.covariate import CovariateFit
from curvetest.published.paper import Scaled

_EPSILON = 0.01  # section 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ComparisonResult(Result):
    """Whether zero lies outside the credible region of the gap between two groups, or of a mixed derivative.

    Attributes
    ----------
    pair
        The two groups, as (a, b). Among more than two, the pair that differs most clearly. For a covariate, the upper
        and lower quartile of its distinct values, which are drawn; the test uses all of them.
    gap
        Curve a minus curve b, or a over b for counts and logs, with a pointwise band.
    statistic, degrees_of_freedom
        The left side of equation 11, and the number of eigenvalues kept.
    pvalue
        The chi-squared tail of the statistic, times the number of pairs. It is the posterior mass outside the credible
        region that just reaches zero, and is not calibrated as a frequency.
    hyperparameters
        Their MAP values, in the scaled units.
    """

    pair: tuple[Hashable, Hashable]
    gap: Band
    statistic: float
    degrees_of_freedom: int
    pvalue: float
    hyperparameters: Mapping[str, float]


def equality(
    x: Any,
    y: Any,
    group: Any,
    *,
    data: Any = None,
    family: Literal["gaussian", "poisson"] = "gaussian",
    exposure: Any = None,
    scale: Scale = "linear",
    reference: Any = None,
    within: Any = None,
    kernel: Kernel | None = None,
    priors: Mapping[str, Prior] | None = None,
    shared_noise: bool = False,
    epsilon: float = _EPSILON,
    alpha: float = 0.05,
) -> ComparisonResult:
    """Test whether groups follow the same curve, by equation 11 of Benavoli and Mangili (2015).

    Parameters
    ----------
    x, y, group, data, exposure, scale, reference, within, alpha
        As for `curvetest.equality`. There may be at most 5,000 rows.
    family
        With "poisson", the log rates are compared by Laplace's approximation.
    kernel
        Shared by the groups. By default, the squared exponential.
    priors
        By parameter name, such as "se.length", in place of the paper's Gamma(2, 1/2). They apply to x scaled to
        (0, 1] and y to a standard deviation of 1.
    shared_noise
        Give all groups one noise variance, as the paper does. By default each has its own.
    epsilon
        Directions that hold less than this share of the gap's posterior variance are left out.

    Returns
    -------
    ComparisonResult
        The verdict is "different" or "inconclusive".
    """
    one_of(family, ("gaussian", "poisson"), "the family of this method")
    if not isinstance(shared_noise, bool | np.bool_):
        raise InputError(f"shared_noise must be True or False, not {shared_noise!r}")
    if shared_noise and family == "poisson":
        raise InputError("shared_noise goes with measurements; counts have no noise variance")
    sample = prepare(x, y, data=data, group=group, family=family, exposure=exposure, scale=scale, within=within)
    return _compare(sample, reference, kernel, priors, epsilon, alpha, slopes=False, shared_noise=shared_noise)


def proportionality(
    x: Any,
    y: Any,
    group: Any = None,
    *,
    covariate: Any = None,
    data: Any = None,
    exposure: Any = None,
    reference: Any = None,
    within: Any = None,
    kernel: Kernel | None = None,
    priors: Mapping[str, Prior] | None = None,
    epsilon: float = _EPSILON,
    alpha: float = 0.05,
) -> ComparisonResult:
    """Test whether the rates behind counts per bin keep a constant ratio, by section 6 of Benavoli and Mangili (2015).

    This is `published.equality`, with the same options, applied to the slopes of the log rates.

    Parameters
    ----------
    covariate
        A number for each row, in place of `group`. The log rate is then one surface, whose kernel is `kernel` times a
        squared exponential in the covariate, and its mixed derivative is tested. The prior of "covariate.length"
        applies to the covariate scaled to [0, 1].

    Returns
    -------
    ComparisonResult
        The verdict is "not proportional" or "inconclusive".
    """
    sample = prepare(
        x, y, data=data, group=group, covariate=covariate, family="poisson", exposure=exposure, within=within
    )
    if (sample.group is None) == (sample.covariate is None):
        raise InputError("give either a group or a covariate")
    if sample.covariate is not None:
        if reference is not None:
            raise InputError("reference goes with a group, not a covariate")
        return _by_covariate(sample, kernel, priors, epsilon, alpha)
    return _compare(sample, reference, kernel, priors, epsilon, alpha, slopes=True)


def distance_from_zero(gap: Normal, epsilon: float) -> tuple[float, int]:
    """The statistic of equation 11 and its degrees of freedom. The first direction is always kept."""
    variances, directions = gap.spectrum
    if not variances[-1] > 0:
        raise InputError("the kernel leaves the groups no way to differ")
    kept = variances >= min(epsilon * variances.sum(), variances[-1])
    return float(((gap.mean @ directions[:, kept]) ** 2 / variances[kept]).sum()), int(kept.sum())


@dataclass(frozen=True)
class _Finding:
    """Equation 11 for `subject`, the clearest of so many `pairs`."""

    subject: str
    pair: tuple[Hashable, Hashable]
    statistic: float
    freedom: int
    hyperparameters: Mapping[str, float]
    pairs: int = 1


def _compare(
    sample: Sample,
    reference: Any,
    kernel: Kernel | None,
    priors: Mapping[str, Prior] | None,
    epsilon: float,
    alpha: float,
    *,
    slopes: bool,
    shared_noise: bool = False,
) -> ComparisonResult:
    alpha, epsilon = error_rate(alpha), between(epsilon, 0, 1, "epsilon")
    scaled = Scaled.of(sample, paper.COMPARISON_SD)
    labels, parts = _split(scaled)
    pairs = _pairs(labels, reference)
    kernel = paper.chosen_kernel(kernel, SquaredExponential())
    priors = paper.chosen_priors(kernel, priors, paper.COMPARISON_PRIOR)
    model = DenseModel(kernel, list(map(_data, parts)), priors, shared_noise=shared_noise)
    best = maximise(model)
    posteriors = model.posteriors(best)

    curve = DensePosterior.slope if slopes else DensePosterior.value
    tests = {}
    for a, b in pairs:
        at = np.concatenate([parts[a].x, parts[b].x])
        tests[a, b] = distance_from_zero(curve(posteriors[a], at) - curve(posteriors[b], at), epsilon)
    a, b = min(pairs, key=lambda pair: (chdtrc(tests[pair][1], tests[pair][0]), -tests[pair][0]))

    names = [label_text(name) for name in labels.names]
    grid = scaled.grid()
    levels = [posterior.value(grid) for posterior in posteriors]
    gap_panel = _gap_panel(
        sample, scaled.band(grid, levels[a] - levels[b], alpha, unit=scaled.y_unit), names[a], names[b]
    )
    points = tuple(common.observations(part.sample, name) for part, name in zip(parts, names, strict=True))
    bands = tuple(scaled.level_band(grid, level, alpha, name) for level, name in zip(levels, names, strict=True))
    subject = f"the gap between the {'slopes of the log rates' if slopes else 'curves'} of {names[a]} and {names[b]}"
    finding = _Finding(subject, (labels.names[a], labels.names[b]), *tests[a, b], best, len(pairs))
    panels = (common.data_panel(sample, points, bands), gap_panel)
    return _result(sample, finding, panels, _residuals(parts, posteriors), alpha, slopes=slopes)


def _by_covariate(
    sample: Sample, kernel: Kernel | None, priors: Mapping[str, Prior] | None, epsilon: float, alpha: float
) -> ComparisonResult:
    alpha, epsilon = error_rate(alpha), between(epsilon, 0, 1, "epsilon")
    scaled = Scaled.of(sample, paper.COMPARISON_SD)
    fit = CovariateFit(scaled, paper.chosen_kernel(kernel, SquaredExponential()), priors)
    subject = f"the mixed derivative of the log rate by {sample.axis.name} and {sample.covariate_name}"
    statistic, freedom = distance_from_zero(fit.mixed_derivative(), epsilon)
    finding = _Finding(subject, (fit.shown[1], fit.shown[0]), statistic, freedom, fit.hyperparameters)

    grid = scaled.grid()
    *levels, gap = fit.curves(grid)
    names = [f"{sample.covariate_name} = {number(value)}" for value in fit.shown]
    bands = tuple(scaled.level_band(grid, level, alpha, name) for level, name in zip(levels, names, strict=True))
    panels = (
        common.data_panel(sample, (common.observations(sample),), bands),
        _gap_panel(sample, scaled.band(grid, gap, alpha, unit=scaled.y_unit), names[1], names[0]),
    )
    return _result(sample, finding, panels, _residuals([scaled], [fit.posterior]), alpha, slopes=True)


def _result(
    sample: Sample, finding: _Finding, panels: tuple[Panel, Panel], residuals: Points, alpha: float, *, slopes: bool
) -> ComparisonResult:
    """`panels` show the data and the gap."""
    pairs, statistic, freedom = finding.pairs, finding.statistic, finding.freedom
    pvalue = min(1.0, pairs * float(chdtrc(freedom, statistic)))
    claim = Verdict.NOT_PROPORTIONAL if slopes else Verdict.DIFFERENT
    summary = [
        f"Zero lies {'outside' if pvalue < alpha else 'inside'} the {level_text(alpha / pairs)} credible region "
        f"of {finding.subject} (chi-squared {statistic:.1f} on {count_text(freedom, 'degree')} of freedom, "
        f"{pvalue_text(pvalue)})."
    ]
    if pvalue >= alpha:
        summary.append(f"That does not show that {'the rates are proportional' if slopes else 'they are equal'}.")
    several = [f"This is the clearest of {pairs} pairs, with Bonferroni's correction."] if pairs > 1 else []
    return ComparisonResult(
        question="proportionality" if slopes else "equality",
        method=paper.METHOD,
        verdict=claim if pvalue < alpha else Verdict.INCONCLUSIVE,
        n=len(sample.x),
        missing=sample.missing,
        alpha=alpha,
        pair=finding.pair,
        gap=panels[1].bands[0],
        statistic=statistic,
        degrees_of_freedom=freedom,
        pvalue=pvalue,
        hyperparameters=finding.hyperparameters,
        summary=tuple(summary),
        notes=common.assumptions(sample, paper.SOURCE, *several),
        panels=panels,
        residuals=residuals,
    )


def _split(scaled: Scaled) -> tuple[Labels, list[Scaled]]:
    labels = scaled.sample.group
    if labels is None or len(labels.names) < 2:
        raise InputError("group must have at least two values, to compare")
    parts = [scaled.part(labels.codes == code) for code in range(len(labels.names))]
    for part, name in zip(parts, labels.names, strict=True):
        common.require_curve(part.sample, f" in group {label_text(name)!r}")
    if max(part.x[0] for part in parts) >= min(part.x[-1] for part in parts):
        raise InputError(f"the groups share no stretch of {scaled.sample.axis.name!r}")
    return labels, parts


def _pairs(labels: Labels, reference: Any) -> list[tuple[int, int]]:
    codes = range(len(labels.names))
    if reference is None:
        return [(later, earlier) for earlier, later in combinations(codes, 2)]
    base = labels.position(reference)
    return [(code, base) for code in codes if code != base]


def _data(part: Scaled) -> Measurements | Counts:
    size = part.sample.size
    return Measurements(part.x, part.y) if size is None else Counts(part.x, part.y, size[0] * np.exp(part.centre))


def _gap_panel(sample: Sample, gap: Band, a: str, b: str) -> Panel:
    if sample.response.multiplicative:
        ratio = replace(common.exponentiated(gap), unit="ratio")
        return Panel(f"{a} over {b}", sample.axis.name, "ratio", bands=(ratio,), baseline=1, log_y=True)
    name = sample.response.name
    return Panel(f"{a} minus {b}", sample.axis.name, name, bands=(replace(gap, unit=name),), baseline=0)


def _residuals(parts: list[Scaled], posteriors: list[DensePosterior]) -> Points:
    """Under either likelihood, the weights are the residuals times their precision."""
    x = np.concatenate([part.sample.x for part in parts])
    values = np.concatenate([posterior.weights / posterior.root_precision for posterior in posteriors])
    return Points(parts[0].sample.axis.restore(x), values)
