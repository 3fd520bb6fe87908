"""Does the curve bend one way only?"""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from curvetest.arrays import CACHED_VALUES, Floats, Ints, pieces
from curvetest.data.options import DEFAULT_SEED, Seed, between, error_rate, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.infer.alternative import Alternative
from curvetest.infer.conditions import DRAWS, Conditions, central
from curvetest.infer.gaps import GAP_LENGTHS
from curvetest.infer.modes import Shape
from curvetest.model.terms import matern_modes, of_series
from curvetest.present.parts import Band, Estimate, Panel, Panels, Region
from curvetest.present.result import Result, Verdict
from curvetest.present.text import amount_text, estimate_text, probability_text, pvalue_text
from curvetest.questions.batches import Batches, answered, over_series, settled
from curvetest.questions.calendar import places_text
from curvetest.questions.curve import Curve, Frame, curves_of
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.notes import common_fields
from curvetest.questions.turning import Turning
from curvetest.solve.loop import under_null

FEWEST_ROWS, FEWEST_LEVELS = 6, 3
CHORD_ENDS = 24  # every three of this many points make a chord and a point to hold against it


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ConvexityResult(Result):
    """Whether the curve keeps to one side of its chords.

    Attributes
    ----------
    probability
        That it never crosses to the other side of a chord by more than the tolerance.
    pvalue
        Against "the curve is convex or concave".
    sag
        How far it lies below the chord between its ends, where that is farthest; negative when it lies above.
    largest_reversal
        How far it crosses to the other side of any chord.
    regions
        Where it is credibly "convex" and "concave".
    curve, curvature
        With simultaneous bands.
    """

    probability: float = field(metadata={"meaning": "of no bend back beyond the tolerance"})
    pvalue: float = field(metadata={"meaning": "against a curve that bends one way"})
    sag: Estimate
    largest_reversal: Estimate
    regions: tuple[Region, ...]
    curve: Band
    curvature: Band


def convexity(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    tolerance: float = 0.2,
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
) -> ConvexityResult:
    """Test whether a curve is convex or concave, on its model's scale: log rates, or log odds, for counts.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates.
    tolerance
        The bend the other way that may be ignored, as a share of the sag.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, x_unit, y_unit, alpha, losses, rng
        The other options that all the tests share; see `fit`.

    Returns
    -------
    ConvexityResult
        "neither" when bends both ways are credible; else "convex" or "concave" when a bend one way is credible and
        the data rule out one the other way beyond the tolerance; else "inconclusive".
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
    return describe(sample, answered(assess(sample, alpha=alpha, tolerance=tolerance, rng=rng)), alpha)


def assess(sample: Sample, *, alpha: float, tolerance: float = 0.2, rng: Seed = DEFAULT_SEED) -> Findings:
    tolerance = 0.0 if tolerance == 0 else between(tolerance, 0, 1, "tolerance")
    batch = partial(_assess_batch, tolerance=tolerance, alpha=alpha, seed=seed_of(rng))
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, Frame.layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> ConvexityResult:
    turning: Turning = findings.detail
    curve, name, verdict = turning.curve, sample.response.name, findings.verdict(alpha)
    x = curve.frame.grid()
    band, curvature = curve.band(x, alpha), curve.slope_band(x, alpha, order=2)
    regions = turning.regions("convex", "concave", alpha)
    sag, reversal = (findings.estimate(part, curve.observed.units.change_unit) for part in ("sag", "largest_reversal"))
    probability, pvalue = (float(findings.evidence[part][0]) for part in ("probability", "pvalue"))
    bound = amount_text(reversal.high, reversal.unit)
    if verdict == Verdict.NEITHER:
        ups, downs = (
            places_text(sample.axis, [part for part in regions if part.kind == kind]) for kind in ("convex", "concave")
        )
        conclusion = f"The curve of {name} is convex over {ups}, and concave over {downs} ({pvalue_text(pvalue)})."
    elif verdict == Verdict.INCONCLUSIVE:
        conclusion = f"The data do not settle whether the curve of {name} bends one way only. "
        conclusion += f"A bend back of up to {bound} could hide in the noise."
    else:
        limit = f": no bend the other way exceeds {bound}" if reversal.high > 0 else ""
        conclusion = f"The curve of {name} is {verdict} ({probability_text(probability)}){limit}."
    return ConvexityResult(
        question="convexity",
        verdict=verdict,
        probability=probability,
        pvalue=pvalue,
        sag=sag,
        largest_reversal=reversal,
        regions=regions,
        curve=band,
        curvature=curvature,
        summary=(conclusion, _sag_sentence(sag, alpha)),
        panels=Panels(partial(_panels, curve, band, regions, alpha)),
        **common_fields(sample, alpha, curve.observed, curve.posterior),
    )


def _panels(curve: Curve, band: Band, regions: tuple[Region, ...], alpha: float) -> tuple[Panel, ...]:
    """A log axis would bend a straight line."""
    rising = curve.slope_panel("Slope, which rises where the curve is convex", curve.frame.grid(), alpha, regions, True)
    return replace(curve.panel(band), log_x=False), replace(rising, baseline=None)


def _sag_sentence(sag: Estimate, alpha: float) -> str:
    side, size = ("above", sag) if sag.value > 0 else ("below", Estimate(-sag.value, -sag.high, -sag.low, sag.unit))
    return f"At its farthest, the line between the curve's ends lies {side} it by {estimate_text(size, alpha)}."


def _assess_batch(sample: Sample, tolerance: float, alpha: float, seed: int) -> Batches:
    for chosen, curve in curves_of(sample):
        if sample.studied:
            bends = [
                Shape(matern_modes(curve.frame.spline.size, length), prior) for length, prior in GAP_LENGTHS.items()
            ]
            yield chosen, curve.lesson(Alternative(settled(under_null(curve.posterior, "bend")), "bend", bends))
            continue
        turning, frame, series = Turning.of(curve, 2), curve.frame, np.arange(len(chosen))
        x = frame.levels if frame.levels.shape[1] <= CHORD_ENDS else frame.warp.grid(CHORD_ENDS)[None]
        values, chords = curve.functional(x), _above_chords(x)
        heights, above = curve.distribution.of(values, smooth=True), chords.dense(x.shape[1])
        below_ends = -above[:, np.ptp(chords.places, axis=1) == x.shape[1] - 1]
        depths = np.matvec(below_ends, heights.centre)
        deepest = np.abs(depths).argmax(axis=1)
        sign = np.where(depths[series, deepest] > 0, 1.0, -1.0)
        sag, heights = below_ends[np.minimum(series, len(x) - 1), deepest], heights.times(sign)
        deviations = heights.deviations(DRAWS, seed)
        crossing = chords.violation_tail(tolerance * sag, heights, deviations)
        up, down = turning.turns.pvalues.values()
        along, both = np.where(sign > 0, up, down), np.maximum(up, down)
        draws = heights.centre[..., None] + deviations
        reversals = np.vstack(
            [
                (of_series(above, some) @ draws[some]).max(axis=1, initial=0)
                for some in pieces(series, CACHED_VALUES // (above.shape[1] * DRAWS))
            ]
        )
        reversal, units = central(reversals, alpha), curve.observed.units
        reversal[:, 1] *= both <= alpha  # so that the interval claims no more than the test
        yield (
            chosen,
            Findings.ok(
                [
                    Claim.of(Verdict.NEITHER, both),
                    Claim.either(sign > 0, Verdict.CONVEX, Verdict.CONCAVE, np.maximum(crossing, 2 * along)),
                ],
                {"probability": 1 - crossing, "pvalue": both},
                {
                    "sag": units.change(curve.distribution.of(sag[:, None] @ values).intervals(alpha)[:, 0]),
                    "largest_reversal": units.change(reversal),
                },
                turning,
            ),
        )


def _above_chords(x: Floats) -> Conditions:
    """The height of each point above each chord that spans it."""
    places = _triples(x.shape[1])
    left, middle, right = np.moveaxis(x[:, places], -1, 0)
    along = (middle - left) / (right - left)
    return Conditions(places, np.stack([along - 1, np.ones(along.shape), -along], axis=-1))


@cache
def _triples(count: int) -> Ints:
    return np.array(list(combinations(range(count), 3)))
