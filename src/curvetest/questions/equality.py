"""Do the groups follow the same curve?"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, starmap
from typing import Any, Literal, overload

import numpy as np

from curvetest.data.columns import label_text
from curvetest.data.options import DEFAULT_SEED, Seed, between, error_rate, one_of, period_ranges, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.present.parts import Band, Estimate, Panels, Region
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, pvalue_text, stretch_text
from curvetest.questions.batches import Batches, Layout, answered, over_series
from curvetest.questions.calendar import place_text
from curvetest.questions.comparison import (
    FEWEST_LEVELS,
    FEWEST_PER_GROUP,
    Comparison,
    Pairs,
    PairsAt,
    PairsBy,
    check_baseline,
    compare,
    comparison_layout,
    reference_of,
)
from curvetest.questions.factorial import Effect, Effects
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.fit import Fit
from curvetest.questions.gap import Gap, gap_panels, gap_sentences, largest_of, largest_text, regions_of
from curvetest.questions.group_fits import GroupFits
from curvetest.questions.notes import common_fields
from curvetest.questions.places import inside, one_position
from curvetest.questions.potency import PotencyResult, assess_potency, check_doses, describe_potency
from curvetest.questions.rhythms import Rhythm, RhythmComparison, compare_rhythms, rhythm_layout, rhythm_sentences


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EqualityResult(Result):
    """Whether the groups' curves differ. On the log scale and for counts, differences are ratios.

    Attributes
    ----------
    pvalue, log10_bayes_factor
        The evidence that any of them do.
    contrasts
        `contrasts[a, b]` is a minus b, averaged over the x that they share.
    gaps, gap_slopes
        `gaps[a, b]` is a minus b along x, with a simultaneous band, and `gap_slopes[a, b]` its derivative.
        With `up_to="shift"` the gap is taken about its average.
    largest_gap
        The largest size of any group's gap from the reference.
    regions
        Where a group lies credibly "above" or "below" the reference.
    pvalues
        `pvalues[a, b]` tests two groups alone, and is adjusted for the number of pairs.
    effects
        With several group columns, `effects["a"]`, `["b"]` and `["a:b"]`, each with a `verdict` and a `pvalue`.
    curves
        `curves[label]` is a group's own `Fit`. The same row of each group's `draws()` comes from one joint draw.
    """

    pvalue: float
    log10_bayes_factor: float
    contrasts: Pairs[Estimate]
    gaps: Pairs[Band]
    gap_slopes: Pairs[Band]
    largest_gap: Estimate
    regions: tuple[Region, ...]
    pvalues: Pairs[float]
    effects: Mapping[str, Effect]
    curves: Mapping[Hashable, Fit] = field(repr=False)

    def at(self, x: Any) -> Pairs[Estimate]:
        """`at(x)[a, b]` is a minus b at one x, with an interval for that x and that pair alone.

        Up to a baseline it is exactly zero, or a ratio of one.
        """
        comparison, reference = self.contrasts.comparison, self.contrasts.reference
        axis = comparison.observed.axis
        position = one_position(axis, x, comparison.domain)
        if position[0] <= comparison.baseline:
            return PairsBy(comparison, reference, comparison.gap_at_baseline)
        if comparison.baseline > -np.inf and not inside(position, (comparison.first_later, comparison.domain[1])).all():
            first = axis.point(comparison.first_later)
            raise InputError(f"no gap is known between the baseline and {axis.name} {stretch_text(first, first)}")
        return PairsAt(comparison, reference, partial(Gap.at, x=x, alpha=self.alpha), position=position)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RhythmResult(EqualityResult):
    """Whether the groups' cycles differ. Gaps and regions span one cycle, and `contrasts` compare the mean levels.

    Attributes
    ----------
    amplitude_ratios
        `amplitude_ratios[a, b]` is the amplitude of a over that of b: of their first harmonics, on the modelled scale.
        It has no upper bound if b may have no cycle.
    phase_shifts
        `phase_shifts[a, b]` is how much later that harmonic peaks in a, within half a period. Its interval spans a
        whole period if either may have no cycle.
    """

    amplitude_ratios: Pairs[Estimate]
    phase_shifts: Pairs[Estimate]
    analysis = "rhythms"


@dataclass(frozen=True)
class _Options:
    periods: tuple[float, ...]
    shapes_only: bool
    margin: float | None
    reference: Any
    alpha: float
    seed: int
    baseline: float


@overload
def equality(x: Any, y: Any, group: Any, *, up_to: Literal["potency"], **options: Any) -> PotencyResult: ...
@overload
def equality(x: Any, y: Any, group: Any, *, up_to: Literal["shift"] | None = ..., **options: Any) -> EqualityResult: ...
def equality(  # type: ignore[misc]
    x: Any,
    y: Any,
    group: Any,
    *,
    data: Any = None,
    period: Any = None,
    up_to: Literal["shift", "potency"] | None = None,
    margin: float | None = None,
    baseline: Any = None,
    reference: Any = None,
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
) -> EqualityResult | PotencyResult:
    """Test whether two or more groups follow the same curve.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. The groups need not share their values of x.
    group
        Each row's label. With several columns, each combination is a group.
    period
        Compare the groups' cycles of this period, and their mean levels. A cycle that they share may have any shape.
        Of a list, the first is compared, and the others are allowed for as cycles that the groups have in common.
    up_to
        "shift" compares the shapes only, or the cycles only. "potency" allows each group a factor on x.
    margin
        The largest gap that does not matter: in y's units, or a ratio such as 1.25 for counts and the log scale.
    baseline
        The groups were equal up to this x, as at randomisation. Gaps and contrasts are then of later x.
    reference
        The group that the others are compared with. By default the first; the margin then applies to every pair.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, x_unit, y_unit, alpha, rng
        The other options that all the tests share; see `fit`.

    Returns
    -------
    EqualityResult
        "equivalent" when the data rule out any gap beyond `margin`; else "different" or "inconclusive". With a
        `period`, it is a `RhythmResult`. With `up_to="potency"`, a `PotencyResult` takes its place.
    """
    alpha = error_rate(alpha)
    sample = prepare(
        x,
        y,
        data=data,
        group=group,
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
    findings = assess(
        sample, alpha=alpha, period=period, up_to=up_to, margin=margin, baseline=baseline, reference=reference, rng=rng
    )
    return (describe_potency if up_to == "potency" else describe)(sample, answered(findings), alpha)


def assess(
    sample: Sample,
    *,
    alpha: float,
    period: Any = None,
    up_to: Literal["shift", "potency"] | None = None,
    margin: float | None = None,
    baseline: Any = None,
    reference: Any = None,
    rng: Seed = DEFAULT_SEED,
) -> Findings:
    one_of(up_to, (None, "shift", "potency"), "up_to")
    seed = seed_of(rng)
    if sample.group is None:
        raise InputError("equality needs a group")
    base = reference_of(sample.group, reference)
    if baseline is not None and (period is not None or up_to is not None):
        raise InputError(f"baseline does not go with {'up_to' if period is None else 'a period'}")
    if up_to == "potency":
        if period is not None or margin is not None:
            raise InputError(f"up_to='potency' does not go with a {'margin' if period is None else 'period'}")
        check_doses(sample)
        by_series = partial(assess_potency, reference=base, alpha=alpha, seed=seed)
        return over_series(sample, by_series, 2 * FEWEST_PER_GROUP, FEWEST_LEVELS, comparison_layout)
    if margin is not None and sample.response.multiplicative:
        margin = float(np.log(between(margin, 1, np.inf, "margin, which is a ratio here,")))
    elif margin is not None:
        margin = between(margin, 0, np.inf, "margin")
    ranges = period_ranges(period, sample.axis)
    if any(low < high for low, high in ranges):
        raise InputError("equality compares cycles of one period; give its value, which periodicity can find")
    periods = tuple(low for low, _ in ranges)
    options = _Options(
        periods,
        up_to == "shift",
        margin,
        reference,
        alpha,
        seed,
        _baseline(sample, baseline),
    )
    layout: Layout = partial(rhythm_layout, period=periods[0]) if periods else comparison_layout
    return over_series(sample, partial(_assess_batch, options=options), 2 * FEWEST_PER_GROUP, FEWEST_LEVELS, layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> EqualityResult:
    comparison: Comparison = findings.detail[0]
    options: _Options = findings.detail[1]
    reference = reference_of(comparison.labels, options.reference)
    gaps, verdict, pvalue = comparison.gaps(reference), findings.verdict(alpha), float(findings.evidence["pvalue"][0])
    regions = regions_of(gaps, alpha) if pvalue <= alpha else ()
    largest = findings.estimate("largest_gap", gaps[0].observed.units.gap_unit)
    title = "Gap about its average" if options.shapes_only else "Gap"
    assumed = ""
    if options.baseline > -np.inf:
        last = sample.axis.point(sample.x[sample.x <= options.baseline].max())
        assumed = f"The groups were taken as equal up to {place_text(sample.axis, last)}."
    make: Callable[..., EqualityResult] = EqualityResult
    cycles = []
    if isinstance(comparison, RhythmComparison):
        ratios = Pairs(comparison, reference, partial(Rhythm.amplitude_ratio, alpha=alpha), ratios=True)
        shifts = Pairs(comparison, reference, partial(Rhythm.phase_shift, alpha=alpha), ratios=False)
        make = partial(RhythmResult, amplitude_ratios=ratios, phase_shifts=shifts)
        cycles = rhythm_sentences(comparison.rhythms(reference), alpha)
    return make(
        question="equality",
        verdict=verdict,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        contrasts=Pairs(comparison, reference, partial(Gap.contrast, alpha=alpha)),
        gaps=Pairs(comparison, reference, partial(Gap.band, alpha=alpha)),
        gap_slopes=Pairs(comparison, reference, partial(Gap.slope_band, alpha=alpha)),
        largest_gap=largest,
        regions=regions,
        pvalues=PairsBy(comparison, reference, comparison.pair_pvalue),
        effects=Effects(comparison, alpha),
        curves=GroupFits(comparison, alpha, options.seed),
        summary=(
            *_conclusion(sample, comparison, options, verdict, pvalue, largest),
            *cycles,
            *gap_sentences(gaps, regions, alpha, pvalue <= alpha),
        ),
        panels=Panels(
            lambda: (comparison.panel(alpha), *gap_panels(title, gaps, [gap.band(alpha) for gap in gaps], regions))
        ),
        **common_fields(sample, alpha, comparison.observed, comparison.together, assumed, *_only_limits(comparison)),
    )


def _only_limits(comparison: Comparison) -> list[str]:
    return [
        f"Every value of {label_text(name)} lies {side} a limit, so the data bound its curve and gaps on one side only."
        for name, part in zip(comparison.labels.names, comparison.parts, strict=True)
        for side, unbounded in zip(("below", "above"), part.unbounded[0], strict=True)
        if unbounded
    ]


def _baseline(sample: Sample, given: Any) -> float:
    """A date or a decimal that was rounded on its way still means the position that it is next to."""
    if given is None:
        return -np.inf
    positions, x = sample.axis.positions(given, "baseline"), sample.x[~np.isnan(sample.x)]
    if len(positions) != 1:
        raise InputError(f"baseline must be one value of {sample.axis.name!r}, not {given!r}")
    if not len(x):
        return float(positions[0])
    baseline = float(positions[0] + 1e-9 * np.ptp(x))
    check_baseline(sample.axis, x, baseline)
    return baseline


def _assess_batch(sample: Sample, options: _Options) -> Batches:
    comparing = (
        partial(compare, baseline=options.baseline)
        if not options.periods
        else partial(compare_rhythms, periods=options.periods)
    )
    for index, comparison in comparing(sample, options.shapes_only):
        if sample.studied:
            yield index, comparison.lesson
            continue
        count, evidence = len(comparison.parts), comparison.evidence
        claims = [Claim.of(Verdict.DIFFERENT, evidence.pvalue * comparison.together.model.noise.null_share)]
        gaps = comparison.gaps(reference_of(comparison.labels, options.reference))
        if options.margin is not None:
            judged = gaps if options.reference is not None else starmap(comparison.gap, combinations(range(count), 2))
            claims.insert(
                0, Claim.of(Verdict.EQUIVALENT, np.max([gap.beyond(options.margin) for gap in judged], axis=0))
            )
        estimates = {"largest_gap": largest_of(gaps, options.alpha)}
        if count == 2:
            estimates["contrast"] = gaps[0].average(options.alpha)
            if isinstance(gaps[0], Rhythm):
                estimates["amplitude_ratio"] = gaps[0].cycles.amplitude_ratio(options.alpha)
                estimates["phase_shift"] = gaps[0].phase_shifts(options.alpha)
        found = {"pvalue": evidence.pvalue, "log10_bayes_factor": evidence.log_bayes_factor / np.log(10)}
        if not sample.single:  # a single test leaves them until they are asked for
            effects = Effects(comparison, options.alpha)
            found |= {f"pvalue {name}": effects.evidence(name).pvalue for name in effects}
        yield index, Findings.ok(claims, found, estimates, (comparison, options))


def _conclusion(
    sample: Sample, comparison: Comparison, options: _Options, verdict: Verdict, pvalue: float, largest: Estimate
) -> list[str]:
    kinds = ("curves", "shapes") if not options.periods else ("cycles and mean levels", "cycles")
    curves = f"{kinds[options.shapes_only]} of {sample.response.name} by {comparison.labels.name}"
    bound = amount_text(largest.high, largest.unit)
    size = largest_text("gap", largest, sample.response.multiplicative)
    if verdict == Verdict.DIFFERENT:
        return [f"The {curves} differ ({pvalue_text(pvalue)}).", size]
    if verdict == Verdict.EQUIVALENT:
        differ = f", although they do differ ({pvalue_text(pvalue)})" if pvalue <= options.alpha else ""
        assert options.margin is not None
        margin = np.exp(options.margin) if sample.response.multiplicative else options.margin
        return [
            f"The {curves} stay within the margin of {amount_text(margin, largest.unit)} of each other{differ}.",
            size,
        ]
    hidden = f"up to {bound}" if largest.high < np.inf else "any size"
    return [f"The {curves} show no credible difference ({pvalue_text(pvalue)}), but a gap of {hidden} could hide."]
