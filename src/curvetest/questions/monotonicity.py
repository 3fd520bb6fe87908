"""Does the curve only rise, or only fall?"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.data.options import DEFAULT_SEED, Periods, Seed, between, error_rate, period_ranges, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.infer.alternative import Alternative
from curvetest.infer.conditions import DRAWS, Conditions, central
from curvetest.infer.dips import hidden_fall
from curvetest.infer.modes import Shape
from curvetest.infer.score import score_test
from curvetest.infer.tails import SMALLEST_PVALUE
from curvetest.model.basis import spline_centres
from curvetest.model.terms import matern_modes
from curvetest.present.parts import Band, Estimate, Panels, Region
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, estimate_text, number, probability_text, pvalue_text
from curvetest.questions.batches import Batches, answered, over_series, settled
from curvetest.questions.calendar import places_text
from curvetest.questions.curve import Curve, Frame, fit_curves
from curvetest.questions.cycles import Cycle
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed
from curvetest.questions.record import Record
from curvetest.questions.seasons import Season, season_text, seasons
from curvetest.questions.turning import Turning
from curvetest.solve.loop import under_null
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import critical_value

FEWEST_ROWS, FEWEST_LEVELS = 5, 2
NARROWEST_HIDDEN = 1 / 12  # of the levels: the bound on a reversal covers those at least this wide
GRADUAL = 0.6  # the prior that a net change is along a line, and not a rise at one place
RISE_WIDTH = 0.05  # of such a rise, as a share of the range
UNFLAT = np.array([0.7, 0.1, 0.2])  # the prior that a curve which is not flat has a net change, waves, or one turn
WAVE_LENGTH = 0.12  # the Matérn length of those waves


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MonotonicityResult(Result):
    """Whether the curve keeps to one direction.

    Attributes
    ----------
    probability
        That the curve never goes against its overall direction by more than the tolerance.
    net_probability
        That the overall slope has the sign it appears to have.
    pvalue
        Against "the curve is monotone, in one direction or the other".
    net_change
        From the first x to the last.
    largest_reversal
        The size of the largest move against the overall direction. `high` bounds what could hide in the noise.
    regions
        Of credible "rise" and "fall".
    curve, slope
        With simultaneous bands.
    cycles
        The seasons that were removed, the strongest first.
    """

    probability: float = field(metadata={"meaning": "of no reversal beyond the tolerance"})
    net_probability: float = field(metadata={"meaning": "of a net change in that direction"})
    pvalue: float = field(metadata={"meaning": "against a monotone curve"})
    net_change: Estimate
    largest_reversal: Estimate
    regions: tuple[Region, ...]
    curve: Band
    slope: Band
    cycles: tuple[Cycle, ...]


def monotonicity(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    period: Any = None,
    tolerance: float = 0.05,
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
    losses: tuple[float, float] | None = None,
    rng: Seed = DEFAULT_SEED,
) -> MonotonicityResult:
    """Test whether a curve only rises or only falls.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates.
    period
        Of a season to remove first: a value, a tuple (low, high) to search, a list of these, or "auto".
    tolerance
        The reversal that may be ignored, as a share of the whole rise or fall.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, x_unit, y_unit, alpha, losses, rng
        The other options that all the tests share; see `fit`.

    Returns
    -------
    MonotonicityResult
        "not monotone" when both a rise and a fall are credible; else "increasing" or "decreasing" when the data rule
        out a reversal beyond the tolerance; else "net increase" or "net decrease" when the overall slope is
        credible; else "inconclusive".
    """
    alpha = error_rate(alpha, losses)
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
    findings = assess(sample, alpha=alpha, period=period, tolerance=tolerance, rng=rng)
    return describe(sample, answered(findings), alpha)


def assess(
    sample: Sample, *, alpha: float, period: Any = None, tolerance: float = 0.05, rng: Seed = DEFAULT_SEED
) -> Findings:
    tolerance = 0.0 if tolerance == 0 else between(tolerance, 0, 1, "tolerance")
    ranges = period_ranges(period, sample.axis)
    batch = partial(_assess_batch, ranges=ranges, tolerance=tolerance, alpha=alpha, seed=seed_of(rng))
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, partial(_layout, seasonal=bool(ranges)))


def describe(sample: Sample, findings: Findings, alpha: float) -> MonotonicityResult:
    turning, removed = findings.detail
    curve: Curve = turning.curve
    x, units = curve.frame.grid(), curve.observed.units
    band, slope = curve.band(x, alpha), curve.slope_band(x, alpha)
    verdict = findings.verdict(alpha)
    regions = () if verdict == Verdict.INCONCLUSIVE else turning.regions("rise", "fall", alpha)
    net_change, reversal = (findings.estimate(name, units.change_unit) for name in ("net_change", "largest_reversal"))
    evidence: dict[str, Any] = {name: float(values[0]) for name, values in findings.evidence.items()}
    title, season = "Data and fitted curve" + ", with the season removed" * bool(removed.terms), ""
    if removed.terms:
        periods = [np.tile(curve.frame.warp.span / term.frequency[:1, None], 3) for term in removed.terms]
        season = f"{season_text(removed.periods or periods, sample.axis)} removed first."
    return MonotonicityResult(
        question="monotonicity",
        verdict=verdict,
        net_change=net_change,
        largest_reversal=reversal,
        regions=regions,
        curve=band,
        slope=slope,
        cycles=removed.cycles(curve.observed, curve.posterior, alpha),
        summary=(
            *_conclusion(sample, verdict, evidence, reversal, regions),
            _net_text(band, net_change, verdict, alpha),
        ),
        panels=Panels(lambda: (replace(curve.panel(band), title=title), curve.slope_panel("Slope", x, alpha, regions))),
        **evidence,
        **common_fields(sample, alpha, curve.observed, curve.posterior, season),
    )


def _layout(own: Sample, seasonal: bool) -> Hashable:
    return Frame.layout(own), seasonal and Record.layout(own)


def _assess_batch(sample: Sample, ranges: tuple[Periods, ...], tolerance: float, alpha: float, seed: int) -> Batches:
    for chosen, curve, season in _curves(sample, ranges, alpha):
        if sample.studied:
            flat = settled(under_null(curve.posterior, "slope", "bend"))
            rises, waves = _unflat_shapes(curve.frame.spline.size)
            yield chosen, curve.lesson(Alternative(flat, "slope", [replace(waves[0], prior=UNFLAT[1:].sum()), *rises]))
            continue
        turning, (sign, net, wavy) = Turning.of(curve, 1), _against_flat(curve.posterior)
        at_checkpoints = curve.functional(curve.frame.checkpoints())
        heights = curve.distribution.of(at_checkpoints, smooth=True).times(sign)
        deviations, point = heights.deviations(DRAWS, seed), np.eye(at_checkpoints.shape[1])
        allowance = tolerance * (point[heights.centre.argmax(axis=1)] - point[heights.centre.argmin(axis=1)])
        reversing = _falls(len(point)).violation_tail(allowance, heights, deviations)
        dip = hidden_fall(curve.levels, turning.turns.windows, sign, np.vecdot(allowance, heights.centre))
        reversing += dip * (1 - reversing)
        stronger, weaker = np.sort([*turning.turns.pvalues.values()], axis=0)
        # Every claim is false of a flat curve, so they share one test of that, or their errors would add up.
        unflat = 1 / (UNFLAT @ (1 / np.maximum([2 * net, wavy, stronger], SMALLEST_PVALUE)))
        turns, changed = np.maximum(weaker, unflat), np.maximum(2 * net, unflat)
        steady = np.maximum(reversing, changed)

        reversal = central(_largest_falls(heights.centre[..., None] + deviations), alpha)
        hidden = _hidden_reversal(turning, sign, alpha)
        hidden = np.where(steady <= alpha, np.minimum(hidden, tolerance * np.ptp(heights.centre, axis=1)), hidden)
        reversal[:, 2] = np.maximum(reversal[:, 2], hidden)
        reversal[:, 1] *= turns <= alpha  # so that the interval claims no more than the test
        assert curve.remainder is not None
        change = curve.distribution.of(at_checkpoints[:, -1:] - at_checkpoints[:, :1])
        net_change = curve.remainder.added_to_change(change).intervals(alpha)[:, 0]
        units = curve.observed.units
        yield (
            chosen,
            Findings.ok(
                [
                    Claim.of(Verdict.NOT_MONOTONE, turns),
                    Claim.either(sign > 0, Verdict.INCREASING, Verdict.DECREASING, steady),
                    Claim.either(sign > 0, Verdict.NET_INCREASE, Verdict.NET_DECREASE, changed),
                ],
                {"probability": 1 - reversing, "net_probability": 1 - net, "pvalue": turns},
                {
                    "net_change": units.change(net_change),
                    "largest_reversal": np.abs(units.change(-sign[:, None] * reversal)),
                },
                (turning, season),
            ),
        )


def _curves(sample: Sample, ranges: tuple[Periods, ...], alpha: float) -> Iterator[tuple[Ints, Curve, Season]]:
    """Batches of the series: their positions, their curves, and the season that was removed."""
    frame = Frame.of(sample)
    everyone = Observed.of(sample, frame.warp)
    batches = seasons(*Record.observing(sample), ranges, alpha, 0) if ranges else [(np.arange(len(sample.y)), Season())]
    for chosen, season in batches:
        for members, curve in fit_curves(frame.series(chosen), everyone.series(chosen), *season.fixed):
            yield chosen[members], curve, season


def _against_flat(posterior: Posterior) -> tuple[Floats, Floats, Floats]:
    """The sign of the slope, half the p-value against steady rises, where any bend is noise, and that against waves."""
    flat = settled(under_null(posterior, "slope", "bend"))
    rises, waves = _unflat_shapes(posterior.model["bend"].size)
    found, marginal = score_test(flat, "slope", rises), flat.marginal("slope")
    slope = (found.weight * marginal.score[..., 0] / np.sqrt(marginal.information[..., 0, 0])).sum(axis=1)
    # A rise at one place is no net rise if a fall elsewhere undoes it, so the line must have some support itself.
    net = np.maximum(found.pvalue, found.tails[:, 0] * (1 - GRADUAL) / 2) / 2
    return np.where(slope >= 0, 1.0, -1.0), net, score_test(flat, "slope", waves).pvalue


@cache
def _unflat_shapes(size: int) -> tuple[list[Shape], list[Shape]]:
    centres, places = spline_centres(size), np.linspace(0, 1, 7)
    rises = [centres, *special.expit((centres - places[:, None]) / RISE_WIDTH)]
    priors = [GRADUAL] + [(1 - GRADUAL) / len(places)] * len(places)
    waves = Shape(np.pad(matern_modes(size, WAVE_LENGTH), [(1, 0), (0, 0)]), 1.0)
    return [Shape(np.r_[0, rise][:, None], prior) for rise, prior in zip(rises, priors, strict=True)], [waves]


@cache
def _falls(count: int) -> Conditions:
    """From each height to every later one."""
    places = np.transpose(np.triu_indices(count, 1))
    return Conditions(places, np.tile([1.0, -1.0], (1, len(places), 1)))


def _largest_falls(draws: Floats) -> Floats:
    """(series, heights, draws) to (series, draws)."""
    highest, fall = draws[:, 0].copy(), np.zeros(draws[:, 0].shape)
    for height in draws.swapaxes(0, 1)[1:]:
        np.maximum(fall, np.maximum(highest, height, out=highest) - height, out=fall)
    return fall


def _hidden_reversal(turning: Turning, sign: Floats, alpha: float) -> Floats:
    """The largest fall across any window that the data allow, were the curve not smooth."""
    turns = turning.turns
    if turning.curve.observed.family.counts:
        return 0 * sign  # the windows of counts are on another scale than the estimate
    wide = turns.windows.last - turns.windows.first + 1 >= NARROWEST_HIDDEN * turning.x.shape[1]
    reach = critical_value(alpha, turns.dof[:, wide].min(axis=1, keepdims=True))
    return np.asarray((reach * turns.error - sign[:, None] * turns.value)[:, wide].max(axis=1))


def _net_text(curve: Band, change: Estimate, verdict: Verdict, alpha: float) -> str:
    first, last = curve.value[[0, -1]].tolist()
    ends = f"{number(first, abs(last - first))} to {amount_text(last, curve.unit, abs(last - first))}"
    text = f"From one end to the other it goes from {ends}, a change of {estimate_text(change, alpha)}."
    directed = verdict not in (Verdict.INCONCLUSIVE, Verdict.NOT_MONOTONE)
    return text + " The ends alone are less certain than the whole course." * (
        directed and change.low < 0 < change.high
    )


def _conclusion(
    sample: Sample, verdict: Verdict, evidence: dict[str, float], reversal: Estimate, regions: tuple[Region, ...]
) -> list[str]:
    name, bound = sample.response.name, amount_text(reversal.high, reversal.unit)
    if verdict == Verdict.NOT_MONOTONE:
        rises, falls = (
            places_text(sample.axis, [part for part in regions if part.kind == kind]) for kind in ("rise", "fall")
        )
        return [
            f"The curve of {name} both rises and falls ({pvalue_text(evidence['pvalue'])}).",
            f"It rises over {rises}, and falls over {falls}.",
            f"The largest reversal is {estimate_text(reversal)}.",
        ]
    if verdict == Verdict.INCONCLUSIVE:
        return [
            f"The data show neither a credible direction in {name} nor a reversal.",
            f"A reversal of up to {bound} could hide in the noise.",
        ]
    moves, reverse = ("rises", "fall") if verdict in (Verdict.INCREASING, Verdict.NET_INCREASE) else ("falls", "rise")
    if verdict in (Verdict.INCREASING, Verdict.DECREASING):
        limit = f": no {reverse} exceeds {bound}" if reversal.high > 0 else ""
        return [f"The curve of {name} {moves} throughout ({probability_text(evidence['probability'])}){limit}."]
    return [
        f"The curve of {name} {moves} overall ({probability_text(evidence['net_probability'])}).",
        f"No reversal was found, but a {reverse} of up to {bound} could hide in the noise.",
    ]
