"""Did the series step or bend, when, and by how much?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.options import DEFAULT_SEED, Periods, Seed, error_rate, period_ranges, seed_of
from curvetest.data.sample import Family, Sample, Scale, prepare
from curvetest.errors import InputError
from curvetest.infer.changes import CREDIBLE, Found, find_changes, likelihoods
from curvetest.infer.controls import CONTROLS, shocks_term
from curvetest.infer.judging import Judged
from curvetest.infer.likelihoods import Likelihoods
from curvetest.infer.selection import SHORTEST_STRETCH
from curvetest.model.families import Family as Measurements
from curvetest.model.noise_prior import noise_prior, with_curves
from curvetest.model.steps import PHASED, ROUNDING
from curvetest.model.terms import LEVEL, SLOPE
from curvetest.present.parts import Estimate, Panels, Position
from curvetest.present.result import Result, Verdict
from curvetest.present.text import count_text, position_text
from curvetest.questions.batches import Batches, answered, over_series, settled
from curvetest.questions.change_report import KINDS, Change, Detail, assumptions, panels, summary
from curvetest.questions.control_series import check_groups, contrast_of, shared_positions, treated_labels
from curvetest.questions.cycles import Cycle
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.notes import common_fields
from curvetest.questions.observed import Observed, level_runs
from curvetest.questions.record import RECORD_HORIZON, Record, as_one_series
from curvetest.questions.seasons import Season, seasons
from curvetest.solve.loop import fit
from curvetest.solve.posterior import Posterior
from curvetest.units import Percent

FEWEST_ROWS, FEWEST_LEVELS = 8, 2 * SHORTEST_STRETCH
FEWEST_BESIDE_DATE = 2  # positions on either side of a date that is given, which a line needs
MOST_YEARLY = 100.0  # the factor in a year beyond which a slope, such as an epidemic's, is told per day
FEWEST_SEASONS = 3.5  # cycles. Six changes, up and down in turn, make that many.
GAP_STEPS = 3  # of Fisher scoring for the gap to the controls. The first is the test, and the rest size a large change.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ChangeResult(Result):
    """Whether the series steps or bends.

    Attributes
    ----------
    pvalue
        Against no change, allowing for any search.
    changes
        In order of x: one for each date that was given, or else those that were found.
    may_be_gradual
        Whether a smooth curve fits as well as the lone change does. Its date and kind then hold only if it was sudden.
    cycles
        The seasons that were allowed for, the strongest first.
    """

    pvalue: float = field(metadata={"meaning": "against no change"})
    changes: tuple[Change, ...]
    may_be_gradual: bool
    cycles: tuple[Cycle, ...]


def change(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    at: Any = None,
    period: Any = "auto",
    group: Any = None,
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
) -> ChangeResult:
    """Test whether a series steps or bends, allowing for a trend, a season and noise with a memory.

    Parameters
    ----------
    x, y
        Arrays, or the names of columns of `data`. x may hold dates.
    at
        The date of an intervention, or a list of them. Rows from that x on are after it. By default dates are sought.
    period
        Of the season: "auto" searches for any number, a tuple (low, high) searches that range for one, a value fixes
        it, a list holds several of these, and None means no season.
    group, reference
        The series that each row belongs to, and the label, or a list of labels, of those that are controls. The change
        is then that of the other groups' mean, relative to the controls.
    data, subject, cluster, adjust, categorical, censored, family, exposure, trials, scale, error
        The data and their design; see `fit`.
    within, independent, robust, x_unit, y_unit, alpha, rng
        The other options that all the tests share; see `fit`.

    Returns
    -------
    ChangeResult
        The verdict is "changed" or "inconclusive".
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
    findings = assess(sample, alpha=alpha, at=at, period=period, reference=reference, rng=rng)
    return describe(sample, answered(findings), alpha)


def assess(
    sample: Sample,
    *,
    alpha: float,
    at: Any = None,
    period: Any = "auto",
    reference: Any = None,
    rng: Seed = DEFAULT_SEED,
) -> Findings:
    seed_of(rng)
    dates, periods = _dates(sample, at), period_ranges(period, sample.axis)
    treated_labels(sample.group, reference)
    batch = partial(_assess_batch, dates=dates, periods=periods, alpha=alpha)
    if sample.group is not None:
        batch = partial(_against_controls, reference=reference, dates=dates, periods=periods, alpha=alpha)
    return over_series(sample, batch, FEWEST_ROWS, FEWEST_LEVELS, Record.layout)


def describe(sample: Sample, findings: Findings, alpha: float) -> ChangeResult:
    detail: Detail = findings.detail
    observed, found, verdict = detail.observed, detail.found, findings.verdict(alpha)
    changes, strongest = tuple(_change(observed, own) for own in found.changes), _change(observed, found.strongest)
    changes = changes if detail.given or verdict == Verdict.CHANGED else ()
    shared = common_fields(sample, alpha, observed, settled(found.posterior), *assumptions(detail))
    if detail.contrast is not None and observed.rows.subject is None:
        shared["outliers"] = detail.contrast.treated_rows(found.posterior.outliers[0])
    gradual = verdict == Verdict.CHANGED and found.may_be_gradual
    return ChangeResult(
        question="change",
        verdict=verdict,
        pvalue=found.pvalue,
        changes=changes,
        may_be_gradual=gradual,
        cycles=detail.season.cycles(observed, found.posterior, alpha),
        summary=summary(detail, verdict, changes, strongest, gradual, alpha),
        panels=Panels(partial(panels, detail, changes, alpha)),
        **shared,
    )


def _dates(sample: Sample, at: Any) -> Floats | None:
    if at is None:
        return None
    if not np.size(at):
        raise InputError("at holds no date; leave it out to search for one")
    dates, x = np.unique(sample.axis.positions(at, "at")), sample.x[~np.isnan(sample.x)]
    if len(x) and (outside := dates[(dates < x.min()) | (dates > x.max())]).size:
        date, first, last = (position_text(sample.axis.point(own)) for own in (outside[0], x.min(), x.max()))
        raise InputError(f"at={date} lies outside {sample.axis.name!r}, which runs from {first} to {last}")
    return dates


def _assess_batch(sample: Sample, dates: Floats | None, periods: tuple[Periods, ...], alpha: float) -> Batches:
    _check_stretches(sample, dates)
    record, everyone = Record.observing(sample)
    for chosen, observed, null, season in _nulls(record, everyone, everyone, dates, periods, alpha):
        if sample.studied:
            yield chosen, _lesson(observed, null, dates)
            continue
        found = find_changes(null, _shares(sample, dates), alpha)
        if observed.rows.subject is not None:
            found = _beyond_shared_noise(observed, null, found, _shares(sample, dates), alpha)
        yield chosen, _findings(Detail(observed, found[0], dates is not None, season), found, alpha)


def _beyond_shared_noise(
    observed: Observed, null: Posterior, found: list[Found], given: Floats | None, alpha: float
) -> list[Found]:
    """Subjects agree on a bad year too, so their mean must also stand out from the noise that they share."""
    one = as_one_series(null.bounded(), with_curves(noise_prior(observed.spacing_in_time, RECORD_HORIZON)))
    values = np.where(one.working.present > 0, one.working.y, np.nan)
    shared = find_changes(settled(fit(replace(one.model, family=Measurements()), values)), given, alpha)
    return [_more_cautious(own, mean, given is not None) for own, mean in zip(found, shared, strict=True)]


def _more_cautious(own: Found, other: Found, paired: bool) -> Found:
    """With the larger p-values and, if their changes are the same, the wider intervals."""
    changes = [replace(change, pvalue=max(change.pvalue, other.pvalue)) for change in own.changes]
    for index, (first, second) in enumerate(zip(own.changes, other.changes, strict=True) if paired else ()):
        step, slope = (
            ours if np.ptp(ours) > np.ptp(theirs) else ours[0] + theirs - theirs[0]
            for ours, theirs in [(first.step, second.step), (first.slope, second.slope)]
        )
        changes[index] = replace(first, pvalue=max(first.pvalue, second.pvalue), step=step, slope=slope)
    return replace(own, pvalue=max(own.pvalue, other.pvalue), changes=tuple(changes))


def _against_controls(
    sample: Sample, reference: Any, dates: Floats | None, periods: tuple[Periods, ...], alpha: float
) -> Batches:
    """Each series has controls of its own, and so a design of its own."""
    for series in range(len(sample.y)):
        both = shared_positions(sample.alone(series), reference, FEWEST_LEVELS)
        chosen, pvalue = np.array([series]), None
        check_groups(both.sample, dates)
        expected = np.zeros(len(both.rows.levels))
        for _ in range(GAP_STEPS):
            contrast, own, observed, doubts = contrast_of(both, reference, expected)
            _check_stretches(own, dates)
            ((_, observed, null, season),) = _nulls(*Record.observing(own), observed, dates, periods, alpha)
            if sample.studied:
                yield chosen, _lesson(observed, null, dates)
                break
            (found,) = find_changes(null, _shares(own, dates), alpha, doubts)
            pvalue = found.pvalue if pvalue is None else pvalue
            if pvalue > CREDIBLE or contrast.exact:
                break
            levels = dict.fromkeys("xu", observed.rows.levels)
            expected = found.posterior.model.values(found.posterior.mean, "slope", "change", inputs=levels)[0]
            expected *= observed.units.size[0] / both.units.size[0]
        if pvalue is not None:
            found = replace(found, pvalue=pvalue)
            yield chosen, _findings(Detail(observed, found, dates is not None, season, contrast), [found], alpha)


def _nulls(
    record: Record,
    plain: Observed,
    everyone: Observed,
    dates: Floats | None,
    periods: tuple[Periods, ...],
    alpha: float,
) -> Iterator[tuple[Ints, Observed, Posterior, Season]]:
    """Batches of the series, fitted without a change. The season is sought in the `plain` rows, without controls."""
    noise = everyone.noise(RECORD_HORIZON)
    noise = with_curves(noise) if everyone.rows.subject is None else noise
    model = everyone.model(noise, LEVEL, SLOPE, *shocks_term(len(everyone.rows.inputs.get(CONTROLS, ()))))
    # A few changes pass for a slow cycle, so a season that is searched for must be certain, and must recur.
    for chosen, season in seasons(record, plain, periods, alpha, np.inf, FEWEST_SEASONS):
        null = settled(fit(model.series(chosen).plus(*season.fixed), everyone.y[chosen]))
        for members, batch in null.alike(len(chosen)):
            yield chosen[members], everyone.series(chosen[members]), batch, season


def _check_stretches(sample: Sample, dates: Floats | None) -> None:
    if dates is None:
        return
    levels = level_runs(sample.x)
    seen = np.pad((levels.sum(1.0 * sample.usable) > 0).cumsum(axis=1), [(0, 0), (1, 0)])
    places = np.searchsorted(sample.x[levels.starts], dates - ROUNDING * (sample.x[-1] - sample.x[0]))
    counts = np.diff(seen[:, [0, *places, -1]]).min(axis=0)
    if counts[short := int(counts.argmin())] < FEWEST_BESIDE_DATE:
        ends = [f"at={position_text(sample.axis.point(date))}" for date in dates[max(short - 1, 0) : short + 1]]
        where = (
            f"between {' and '.join(ends)}" if len(ends) > 1 else f"from {ends[0]} on" if short else f"before {ends[0]}"
        )
        raise InputError(
            f"{sample.axis.name!r} has {count_text(int(counts[short]), 'distinct value')} {where}, "
            f"and at least {FEWEST_BESIDE_DATE} are needed"
        )


def _shares(sample: Sample, dates: Floats | None) -> Floats | None:
    """Of the span, at or just before each date."""
    return None if dates is None else (dates - sample.x.min()) / np.ptp(sample.x) - ROUNDING


def _lesson(observed: Observed, null: Posterior, dates: Floats | None) -> Findings:
    return observed.lesson(null.bounded(), partial(_likelihoods, _shares(observed.sample, dates)), RECORD_HORIZON)


def _likelihoods(given: Floats | None, posterior: Posterior, *_: object) -> Likelihoods:
    return likelihoods(posterior, given)


def _findings(detail: Detail, found: list[Found], alpha: float) -> Findings:
    for fitted in {id(own.fitted): own.fitted for own in found}.values():
        settled(fitted)
    pvalue = np.array([own.pvalue for own in found])
    tail = pvalue * found[0].fitted.model.noise.null_share
    counts = [sum(own.pvalue <= alpha for own in one.changes) if detail.given else len(one.changes) for one in found]
    return Findings.ok(
        [Claim.of(Verdict.CHANGED, tail)],
        {"pvalue": pvalue, "changes": np.where(tail <= alpha, np.maximum(counts, 1.0), 0)},
        _estimates(detail.observed, [own.strongest for own in found]),
        detail,
    )


def _estimates(observed: Observed, changes: list[Judged]) -> dict[str, Floats]:
    """Of one change in each series, in the user's units."""
    rows, x, units = observed.rows, observed.sample.x, observed.units
    at = np.array([own.at for own in changes])
    order = np.argsort(rows.u, kind="stable") if len(rows.tracks) > 1 else slice(None)
    return {
        "at": x[order][np.searchsorted(rows.u[order], at)],
        "step": units.change(np.array([own.step for own in changes])),
        "slope_change": units.change(
            np.array([own.slope for own in changes]), units.slope_step(observed.axis) / float(np.ptp(x))
        ),
    }


def _change(observed: Observed, judged: Judged) -> Change:
    own, axis, units = Findings.ok([], {}, _estimates(observed, [judged])), observed.axis, observed.units
    slope = own.estimate("slope_change", units.slope_unit(axis))
    yearly = abs(units.size[0, 0] * judged.slope[0]) * axis.year / (span := float(np.ptp(observed.sample.x)))
    if axis.kind == "dates" and not axis.brief and units.response.multiplicative and yearly > np.log(MOST_YEARLY):
        (value, low, high), unit = units.change(judged.slope, 1 / span).tolist(), f"{units.change_unit} per day"
        slope = Estimate(value, low, high, Percent(unit, unit))
    return Change(
        KINDS[judged.kind],
        Position(*map(axis.point, own.estimates["at"][0])),
        own.estimate("step", units.change_unit),
        slope,
        float(judged.pvalue),
        judged.kind == PHASED,
    )
