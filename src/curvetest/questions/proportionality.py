"""Do the groups' rates keep a constant ratio, or does a covariate's effect on the rate stay constant?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from curvetest.arrays import Ints, pieces
from curvetest.data.columns import Labels
from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, seed_of
from curvetest.data.sample import Sample, prepare
from curvetest.errors import InputError
from curvetest.infer.alternative import Alternative
from curvetest.infer.gaps import GAP_TERMS, any_gap, common_bend, gap_terms
from curvetest.infer.modes import Evidence
from curvetest.model.terms import LEVEL, SLOPE, Polynomial
from curvetest.present.parts import Band, Estimate, Panel, Panels, Region
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, pvalue_text
from curvetest.questions.batches import Batches, answered, over_series, settled
from curvetest.questions.comparison import (
    FEWEST_LEVELS,
    FEWEST_PER_GROUP,
    Comparison,
    Pairs,
    compare,
    comparison_layout,
    reference_of,
)
from curvetest.questions.curve import CURVE_HORIZON, Curve, Frame, at_once
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.gap import Gap, gap_panels, gap_sentences, largest_of, largest_text, regions_of
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior
from curvetest.solve.scales import Scales

STRATA = 6  # of the covariate. Each has noise of its own, and in a long record its neighbouring rows are averaged.
MOST_DEGREE = 3  # of the covariate's constant effect, so that one that is not log-linear raises no claim


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ProportionalityResult(Result):
    """Whether the rate ratio is constant along x.

    Attributes
    ----------
    pvalue, log10_bayes_factor
        The evidence that it is not.
    ratio
        Along x, with a simultaneous band: of the first other group to the reference, or per unit of the covariate.
    ratios, contrasts
        `ratios[a, b]` is a over b along x, and `contrasts[a, b]` its average. A covariate is looked up by its name.
    largest_departure
        The largest factor by which a ratio strays from its average.
    regions
        Where a ratio lies credibly "above" or "below" its average.
    """

    pvalue: float
    log10_bayes_factor: float
    ratio: Band
    ratios: Mapping[Any, Band]
    contrasts: Mapping[Any, Estimate]
    largest_departure: Estimate
    regions: tuple[Region, ...]


def proportionality(
    x: Any,
    y: Any,
    group: Any = None,
    *,
    covariate: Any = None,
    data: Any = None,
    exposure: Any = None,
    subject: Any = None,
    cluster: Any = None,
    adjust: Any = None,
    categorical: Any = None,
    reference: Any = None,
    within: Any = None,
    independent: bool = False,
    robust: bool = True,
    x_unit: str | None = None,
    y_unit: str | None = None,
    alpha: float = 0.05,
    rng: Seed = DEFAULT_SEED,
) -> ProportionalityResult:
    """Test whether intensities are proportional, allowing for overdispersion and serial correlation.

    Parameters
    ----------
    x, y
        The bins' positions and their counts: arrays, or the names of columns of `data`.
    group
        Each row's label. With several columns, each combination is a group.
    covariate
        A number, in place of `group`. The question is then whether its rate ratio is constant along x.
    reference
        The group that the others are compared with. By default, the first.
    data, exposure, subject, cluster, adjust, categorical, within, independent, robust, x_unit, y_unit, alpha, rng
        The options that all the tests share; see `fit`.

    Returns
    -------
    ProportionalityResult
        The verdict is "not proportional" or "inconclusive".
    """
    alpha = error_rate(alpha)
    sample = prepare(
        x,
        y,
        data=data,
        group=group,
        covariate=covariate,
        subject=subject,
        cluster=cluster,
        adjust=adjust,
        categorical=categorical,
        family="poisson",
        exposure=exposure,
        within=within,
        independent=independent,
        robust=robust,
        x_unit=x_unit,
        y_unit=y_unit,
    )
    return describe(sample, answered(assess(sample, alpha=alpha, reference=reference, rng=rng)), alpha)


def assess(sample: Sample, *, alpha: float, reference: Any = None, rng: Seed = DEFAULT_SEED) -> Findings:
    seed_of(rng)
    if (sample.group is None) == (sample.covariate is None):
        raise InputError("give either a group or a covariate")
    if sample.group is not None:
        reference_of(sample.group, reference)
    elif reference is not None:
        raise InputError("reference goes with a group, not a covariate")
    batch = partial(_assess_batch, reference=reference, alpha=alpha)
    return over_series(sample, batch, 2 * FEWEST_PER_GROUP, FEWEST_LEVELS, comparison_layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> ProportionalityResult:
    comparison: Comparison | _Covariate = findings.detail[0]
    gaps: list[Gap] = findings.detail[1]
    verdict, pvalue = findings.verdict(alpha), float(findings.evidence["pvalue"][0])
    regions = regions_of(gaps, alpha) if pvalue <= alpha else ()
    bands, largest = (
        [gap.whole_band(alpha) for gap in gaps],
        findings.estimate("largest_departure", gaps[0].observed.units.gap_unit),
    )
    ratios: Mapping[Any, Band] = {sample.covariate_name: bands[0]}
    contrasts: Mapping[Any, Estimate] = {sample.covariate_name: gaps[0].contrast(alpha)}
    subject = f"The rate ratio of {sample.response.name} per unit of {sample.covariate_name}"
    if sample.group is not None and isinstance(comparison, Comparison):
        reference = reference_of(sample.group, findings.detail[2])
        ratios = Pairs(comparison, reference, partial(Gap.whole_band, alpha=alpha))
        contrasts = Pairs(comparison, reference, partial(Gap.contrast, alpha=alpha))
        subject = f"The ratio between the rates of {sample.response.name} by {sample.group.name}"
    if verdict == Verdict.NOT_PROPORTIONAL:
        size = largest_text("departure from a constant ratio", largest, True)
        conclusion = f"{subject} changes along {sample.axis.name} ({pvalue_text(pvalue)}).", size
    else:
        size = f"A departure of up to {amount_text(largest.high, largest.unit)} could hide in the noise."
        conclusion = f"{subject} shows no credible change ({pvalue_text(pvalue)}).", size
    ratio_panels = gap_panels("Rate ratio", gaps, bands, regions)
    if len(gaps) == len(ratio_panels):
        ratio_panels = [
            replace(panel, baseline=gap.contrast(alpha).value, baseline_label="average")
            for gap, panel in zip(gaps, ratio_panels, strict=True)
        ]
    return ProportionalityResult(
        question="proportionality",
        verdict=verdict,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        ratio=bands[0],
        ratios=ratios,
        contrasts=contrasts,
        largest_departure=largest,
        regions=regions,
        summary=(*conclusion, *gap_sentences(gaps, regions, alpha, pvalue <= alpha)),
        panels=Panels(lambda: (comparison.panel(alpha), *ratio_panels)),
        **common_fields(sample, alpha, comparison.observed, comparison.together),
    )


def _assess_batch(sample: Sample, reference: Any, alpha: float) -> Batches:
    for index, comparison in compare(sample, free_levels=True) if sample.covariate is None else _by_covariate(sample):
        if sample.studied:
            alternative = comparison.alternative
            yield index, comparison.observed.lesson(settled(alternative.null), alternative.likelihoods, CURVE_HORIZON)
            continue
        evidence = comparison.evidence
        gaps = comparison.gaps(0 if sample.group is None else reference_of(sample.group, reference))
        estimates = {"largest_departure": largest_of(gaps, alpha)}
        if sample.group is None or len(sample.group.names) == 2:
            estimates["contrast"] = gaps[0].average(alpha)
        found = {"pvalue": evidence.pvalue, "log10_bayes_factor": evidence.log_bayes_factor / np.log(10)}
        claim = Claim.of(Verdict.NOT_PROPORTIONAL, evidence.pvalue * comparison.together.model.noise.null_share)
        yield index, Findings.ok([claim], found, estimates, (comparison, gaps, reference))


@dataclass(frozen=True)
class _Covariate:
    """A comparison along a number, whose one gap is the log ratio per unit."""

    frame: Frame
    observed: Observed
    together: Posterior
    alternative: Alternative
    span: float

    @cached_property
    def evidence(self) -> Evidence:
        return self.alternative.test()

    @cached_property
    def gap(self) -> Gap:
        likely = replace(self.together.model, noise=self.alternative.null.likely_noise(self.evidence.weight))
        per_unit = replace(self.observed, units=replace(self.observed.units, size=self.observed.units.size / self.span))
        curve, warp = Curve(self.frame, per_unit, self.together.under(likely), GAP_TERMS), self.frame.warp
        return Gap(curve, (warp.low, warp.high), f"the ratio per unit of {self.observed.sample.covariate_name}", True)

    def gaps(self, reference: int) -> list[Gap]:
        return [self.gap]

    def panel(self, alpha: float) -> Panel:
        curve = Curve(self.gap.frame, self.observed, self.gap.curve.posterior)
        title = f"Rate at the mean {self.observed.sample.covariate_name}, and data adjusted to it"
        return replace(curve.panel(curve.band(curve.frame.grid(), alpha)), title=title)


def _by_covariate(sample: Sample) -> Iterator[tuple[Ints, _Covariate]]:
    assert sample.covariate is not None
    values, which, counts = np.unique(sample.covariate, return_inverse=True, return_counts=True)
    if len(values) < 2:
        raise InputError(f"{sample.covariate_name!r} is constant")
    strata = np.unique((counts.cumsum() - counts / 2) * STRATA // len(which), return_inverse=True)[1]
    frame = Frame.of(sample, 2)
    observed = Observed.of(replace(sample, group=Labels("", strata[which], tuple(range(strata[-1] + 1)))), frame.warp)
    covariate = observed.sample.covariate
    assert covariate is not None
    span = float(np.ptp(covariate))
    inputs = {"by": (covariate - covariate.mean())[None] / span, "covariate": (covariate - covariate.min()) / span}
    observed = replace(observed, rows=replace(observed.rows.with_inputs(**inputs), replicated=False))
    constant = Polynomial("constant", min(len(values) - 1, MOST_DEGREE) - 1, source="covariate", first=2)
    offset, tilt, gap = gap_terms(frame.spline, np.zeros((1, 1, 1)))
    others = (constant,) if constant.size else ()
    model = observed.model(observed.noise(CURVE_HORIZON), LEVEL, SLOPE, *others, offset, tilt, frame.spline)
    scales = Scales.blank(model, len(observed.y))
    alone = settled(fit(model, observed.y, scales=scales))
    for index in pieces(np.arange(len(sample.y)), at_once(frame)):
        own, part = alone.series(index), observed.series(index)
        common = common_bend(frame.spline, [scales.series(index)], scales.variance[index])
        together = own.under(replace(own.model, terms=(*model.terms[:-3], common, offset, tilt, gap)))
        alternative = any_gap(together, free_levels=True)
        settled(alternative.null)
        yield index, _Covariate(frame, part, together, alternative, span)
