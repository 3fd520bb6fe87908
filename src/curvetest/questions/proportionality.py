"""Do the groups' rates keep a constant ratio, or does a covariate's effect on the rate stay constant?"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.columns import Labels
from curvetest.data.options import DEFAULT_SEED, Seed, error_rate, seed_of
from curvetest.data.sample import Sample, prepare
from curvetest.errors import InputError
from curvetest.gp.contrast import among
from curvetest.gp.student import Joint
from curvetest.present.parts import Band, Estimate, Region
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, estimate_text, number, pvalue_text
from curvetest.questions.batches import Batches, answered, over_series
from curvetest.questions.comparison import FEWEST_LEVELS, FEWEST_PER_GROUP, Comparison, Pairs, compare, reference_of
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.gap import Gap, gap_panel, gap_sentences, largest_of, regions_of
from curvetest.questions.notes import common_fields

MOST_STRATA, ROWS_PER_STRATUM = 6, 20
ROWS_PER_STRETCH = 10  # of x, within which the covariate's constant effect is estimated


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
    reference: Any = None,
    within: Any = None,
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
    data, exposure, subject, within, alpha, rng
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
        family="poisson",
        exposure=exposure,
        within=within,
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
    return over_series(sample, batch, 2 * FEWEST_PER_GROUP, FEWEST_LEVELS)


def describe(sample: Sample, findings: Findings, alpha: float) -> ProportionalityResult:
    comparison: Comparison = findings.detail[0]
    gaps: list[Gap] = findings.detail[1]
    verdict, pvalue = findings.verdict(alpha), float(findings.evidence["pvalue"][0])
    regions = regions_of(gaps, alpha) if pvalue <= alpha else ()
    bands, largest = [gap.whole_band(alpha) for gap in gaps], findings.estimate("largest_departure", "times")
    ratios: Mapping[Any, Band] = {sample.covariate_name: bands[0]}
    contrasts: Mapping[Any, Estimate] = {sample.covariate_name: gaps[0].contrast(alpha)}
    subject = f"The rate ratio of {sample.response.name} per unit of {sample.covariate_name}"
    if sample.group is not None:
        reference = reference_of(sample.group, findings.detail[2])
        ratios = Pairs(comparison, reference, partial(Gap.whole_band, alpha=alpha))
        contrasts = Pairs(comparison, reference, partial(Gap.contrast, alpha=alpha))
        subject = f"The ratio between the rates of {sample.response.name} by {sample.group.name}"
    if verdict == Verdict.NOT_PROPORTIONAL:
        conclusion = f"changes along {sample.axis.name} ({pvalue_text(pvalue)}), by up to {estimate_text(largest)}"
    else:
        bound = amount_text(largest.high, largest.unit)
        conclusion = f"shows no credible change ({pvalue_text(pvalue)}); only a departure above {bound} is ruled out"
    ratio_panel = gap_panel("Rate ratio", gaps, bands, regions)
    if len(gaps) == 1:
        ratio_panel = replace(ratio_panel, baseline=gaps[0].contrast(alpha).value, baseline_label="average")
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
        summary=(f"{subject} {conclusion}.", *gap_sentences(gaps, regions, alpha)),
        panels=(comparison.panel(alpha), ratio_panel),
        **common_fields(sample, alpha, [(curve.observed, curve.cleaned) for curve in comparison.curves]),
    )


def _assess_batch(sample: Sample, reference: Any, alpha: float) -> Batches:
    strata_values = None
    if sample.covariate is not None:
        sample, strata_values = _stratified(sample, sample.covariate)
    for index, comparison in compare(sample, free_levels=True):
        if strata_values is None:
            contrasts, gaps = among(len(comparison.curves)), comparison.gaps(reference_of(comparison.labels, reference))
        else:
            centred = strata_values - strata_values.mean()
            spread = float(np.abs(centred).max())
            contrasts = (centred / spread / np.linalg.norm(centred / spread))[:, None]
            gaps = [_per_unit(comparison, comparison.fitted.gap(centred / spread), spread)]
        evidence = comparison.tested.test(contrasts, free_levels=True)
        estimates = {"largest_departure": largest_of(gaps, alpha)}
        if contrasts.shape[1] == 1:
            estimates["contrast"] = gaps[0].average(alpha)
        found = {"pvalue": evidence.pvalue, "log10_bayes_factor": evidence.log_bayes_factor / np.log(10)}
        claim = Claim.of(Verdict.NOT_PROPORTIONAL, evidence.pvalue)
        yield index, Findings.ok([claim], found, estimates, (comparison, gaps, reference))


def _per_unit(comparison: Comparison, joints: tuple[Joint, Joint], spread: float) -> Gap:
    observed, warp = comparison.curves[0].observed, comparison.frame.warp
    observed = replace(observed, units=replace(observed.units, size=observed.units.size / spread))
    label = f"the ratio per unit of {comparison.labels.name}"
    return Gap(*joints, comparison.frame, observed, (warp.low, warp.high), label, True)


def _stratified(sample: Sample, covariate: Floats) -> tuple[Sample, Floats]:
    """Groups of similar covariate, and the mean of each. Its effect within a group moves into the exposure.

    Each group keeps a level of its own, so an effect that is constant but not log-linear raises no claim.
    """
    values, which, counts = np.unique(covariate, return_inverse=True, return_counts=True)
    if len(values) < 2:
        raise InputError(f"{sample.covariate_name!r} is constant")
    wanted = int(np.clip(len(covariate) // ROWS_PER_STRATUM, 2, MOST_STRATA))
    codes = np.unique(((counts.cumsum() - counts / 2) / len(covariate) * wanted).astype(int), return_inverse=True)[1][
        which
    ]
    means = np.bincount(codes, covariate) / np.bincount(codes)
    names: tuple[Hashable, ...] = tuple(f"about {number(mean, np.diff(means).min())}" for mean in means)
    within = (covariate - means[codes]) / np.ptp(covariate)
    assert sample.size is not None
    size = sample.size * np.exp(_constant_effect(sample, within, codes) * within)
    return replace(sample, group=Labels(sample.covariate_name, codes, names), size=size), means


def _constant_effect(sample: Sample, within: Floats, codes: Ints) -> float:
    """By the Poisson likelihood with a free rate for each group in each stretch of x."""
    assert sample.size is not None
    stretch = np.searchsorted(sample.x, sample.x) // (ROWS_PER_STRETCH * (codes.max() + 1))
    cell = np.unique(stretch * MOST_STRATA + codes, return_inverse=True)[1]
    events, effect = np.bincount(cell, sample.y[0]), 0.0
    for _ in range(10):
        share = sample.size[0] * np.exp(effect * within)
        share /= np.bincount(cell, share)[cell]
        centred = within - np.bincount(cell, share * within)[cell]
        # The prior, with a standard deviation of 3 over the covariate's range, keeps the estimate finite.
        effect += (sample.y[0] @ centred - effect / 9) / ((events[cell] * share) @ centred**2 + 1 / 9)
    return effect
