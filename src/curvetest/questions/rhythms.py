"""Several groups' cycles of one period side by side: equality, when a period is given."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.columns import label_text
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.infer.alternative import Alternative
from curvetest.infer.bands import Curves, band
from curvetest.infer.gaps import vague
from curvetest.infer.phases import PHASES, CyclePair, any_cycle_gap, common_cycle
from curvetest.model.basis import Warp
from curvetest.model.terms import LEVEL, SLOPE, By, Flat, Harmonics, Polynomial, Spline, Term
from curvetest.present.parts import Band, Estimate, Panel, Region
from curvetest.present.text import count_text, estimate_text, length_text, listing, regions_text
from curvetest.questions.calendar import Dial, period_text, rescaled
from curvetest.questions.comparison import Comparison, comparison_layout, fitted_groups, group_parts
from curvetest.questions.covariates import Basis
from curvetest.questions.curve import Curve, Frame
from curvetest.questions.gap import MOST_DESCRIBED, Gap
from curvetest.questions.observed import Observed
from curvetest.questions.record import DRIFT_ABSENCE, FEWEST_CYCLES, Record
from curvetest.solve.posterior import Posterior

RHYTHM_HORIZON = 0.2  # of a group's record: a longer memory could not be told from a gap between the mean levels
FEWEST_PHASES = 3
EVERYWHERE = (-np.inf, np.inf)
MOST_GAP_HARMONICS, ROWS_PER_GAP_HARMONIC = 3, 8


@dataclass(frozen=True)
class Rhythm(Gap):
    """The gap over one `period`, in a model of the two groups alone."""

    period: float
    cyclic, by_precision = True, False

    def amplitude_ratio(self, alpha: float) -> Estimate:
        value, low, high = self.cycles.amplitude_ratio(alpha)[0].tolist()
        return Estimate(value, low, high, "times")

    def phase_shift(self, alpha: float) -> Estimate:
        value, low, high = self.phase_shifts(alpha)[0].tolist()
        return Estimate(value, low, high, self.observed.axis.period_unit)

    def phase_shifts(self, alpha: float) -> Floats:
        return self.period * self.cycles.phase_shift(alpha)

    def own_functional(self, member: int, x: Floats) -> Floats:
        """For the cycle of the first or the second group of the model, about its own mean level."""
        model, u = self.curve.posterior.model, self.frame.warp(x)
        own = model.rows.take(np.flatnonzero(model.rows.inputs["by"][0] * (0.5 - member) > 0))
        drift = model.functional(own.inputs, *(model.slices.keys() & {"drift", "tilt"})).mean(axis=-2)
        inputs = {"u": u, "x": u, "by": np.full((1, len(x)), 0.5 - member)}
        return np.asarray(model.functional(inputs, "level", "cycle", "offset", "gap") + drift[..., None, :])

    @property
    def axis(self) -> Axis:
        return Axis(self._dial.label)

    @property
    def drawing(self) -> dict[str, Any]:
        return {"x_ticks": self._dial.ticks()}

    def where(self, regions: Sequence[Region]) -> str:
        first, last = regions[0], regions[-1]
        if first is not last and first.low == 0 and np.isclose(last.high, self.period):  # one that spans the origin
            regions = [*regions[1:-1], replace(last, high=first.high + self.period * (not self._dial.kind))]
        if self._dial.kind:
            return listing([self._dial.stretch(region.low, region.high) for region in regions])
        return f"{length_text(regions_text(regions), self.observed.axis.period_unit)} into each cycle"

    @cached_property
    def _dial(self) -> Dial:
        return Dial.of(self.observed.axis, self.period, self.observed.sample.x)

    @property
    def origin(self) -> float:
        return self.reach[0]

    @property
    def domain(self) -> tuple[float, float]:
        return EVERYWHERE

    @cached_property
    def cycles(self) -> CyclePair:
        model = self.curve.posterior.model
        gap = model["gap"]
        assert isinstance(gap, By)
        own = np.zeros((len(gap.origin), 2, 2, model.size))
        for part in range(2):
            own[:, :, part, model.slices["cycle"].start + part] = 1
            own[:, :, part, model.slices["gap"].start + part] = (
                self.curve.sign * np.array([0.5, -0.5]) - gap.origin[:, 0]
            )
        return CyclePair(self.whole.of(own.reshape(len(own), 4, -1)))

    @cached_property
    def whole(self) -> Curves:
        return Curves(self.curve.posterior)


@dataclass(frozen=True, kw_only=True)
class RhythmComparison(Comparison):
    """The groups may differ in `cycle`, and share one of any shape. With `drifting`, each may drift by itself."""

    period: float
    cycle: Harmonics
    drifting: bool

    @property
    def domain(self) -> tuple[float, float]:
        return EVERYWHERE

    def overlap(self, first: int, second: int) -> tuple[float, float]:
        start = float(self.frame.levels[0, 0])
        return start, start + self.period

    def extent(self, group: int) -> tuple[float, float]:
        return self.overlap(group, group)

    def curve(self, group: int) -> Curve:
        return Curve(self.frame, self.parts[group], self.groups.fits[group], ("level", "cycle"))

    def rhythms(self, reference: int) -> list[Rhythm]:
        return [gap for gap in self.gaps(reference) if isinstance(gap, Rhythm)]

    def panel(self, alpha: float) -> Panel:
        """Each group's cycle is taken from its comparison with another."""
        units, (start, end) = self.observed.units, self.overlap(0, 1)
        x, bands, points = np.linspace(start, end, 150), [], []
        for group, (part, own) in enumerate(zip(self.parts, self.groups.fits, strict=True)):
            pair, name = self.gap(max(group, 1), 0), label_text(self.labels.names[group])
            assert isinstance(pair, Rhythm)
            curve = pair.whole.of(pair.own_functional(min(group, 1), x))
            value, low, high = units.level(band(curve, alpha)[0].T)
            bands.append(Band(x - start, value, low, high, units.level_unit, name))
            drift = own.model.values(own.mean, "drift")[0]
            points.append(
                replace(
                    part.points(own, name, drift - drift.mean() + own.adjustment[0]),
                    x=part.axis.local(part.sample.x, self.period) % self.period,
                    subject=None,
                )
            )
        dial = Dial(self.observed.axis, self.period)
        return self.observed.panel(
            f"Cycles by {self.labels.name}", points, bands, x_label=dial.label, x_ticks=dial.ticks()
        )

    def _any_gap(self, joined: Posterior) -> Alternative:
        return any_cycle_gap(joined, self.free_levels)

    def _terms(self, chosen: list[int], variance: Floats, origin: Floats) -> tuple[Term, ...]:
        common = common_cycle([self.groups.fits[group] for group in chosen], self.cycle, variance)
        tilt = [
            replace(
                By.of("tilt", replace(SLOPE, source="clock"), "by", origin),
                prior=self.groups.fits[0].model["drift"].prior,
            )
        ] * self.drifting
        return *common, *tilt, By.of("offset", LEVEL, "by", origin), By.of("gap", self.cycle, "by", origin)

    def _beside(self, terms: tuple[Term, ...], copies: int, variance: Floats) -> tuple[Term, ...]:
        gaps = (term.term for term in terms if isinstance(term, By))
        origin = np.zeros((1, copies, 1))
        return tuple(vague(By.of(f"{term.name} beside", term, "beside", origin), variance) for term in gaps)

    def _gap_in(self, observed: Observed, pair: Posterior, first: int, second: int) -> Gap:
        # The test cancels all that the groups share. Their amplitudes need it, in harmonics that are no aliases.
        own = (term for term in pair.model.terms if isinstance(term, By))
        terms = (*observed.model(pair.model.noise).terms, LEVEL, self.groups.fits[0].model["drift"], self.cycle, *own)
        whole, sign = pair.under(replace(pair.model, terms=terms, absorption=None)), 1.0 if first < second else -1.0
        curve, label = Curve(self.frame, observed, whole, ("offset", "gap"), sign), self.pair_text(first, second)
        return Rhythm(
            curve, self.overlap(first, second), label, self.free_levels, self.period, names=self.names(first, second)
        )


def compare_rhythms(sample: Sample, free_levels: bool, periods: tuple[float, ...]) -> Iterator[tuple[Ints, Comparison]]:
    """In the first of these cycles, beside the others."""
    (record, observed), (period, *others) = Record.observing(sample), periods
    search, observed = record.search((period, period), sample.axis), observed.unbinned
    clock, share = _drift_clock(observed)
    observed = replace(observed, rows=observed.rows.with_inputs(clock=clock))
    for other in others:
        observed = observed.adjusted_for(_other_cycle(record, observed, other, search.low))
    labels, parts = group_parts(observed, overlapping=False)
    frequency, drifting = np.array([search.low]), search.low * share >= FEWEST_CYCLES
    prior, horizon = Flat(DRIFT_ABSENCE if observed.rows.subject is None else None), RHYTHM_HORIZON * share
    own_terms = (LEVEL, Polynomial("drift", 1 + drifting, prior, "clock", first=1), search.term(frequency))
    cycle = Harmonics("cycle", 2 * _gap_harmonics(sample.alone(0), period), frequency=frequency, day=search.day)
    levels = (np.floor(record.low / period) + np.arange(PHASES) / PHASES) * period
    frame = Frame(Warp(record.low, record.high), Spline.suited_to("bend", 0, 0), levels[None])
    for chosen, own, groups in fitted_groups(parts, observed.noise(horizon), own_terms, frame):
        arguments = (labels, frame, observed.series(chosen), own, groups, free_levels)
        yield chosen, RhythmComparison(*arguments, period=period, cycle=cycle, drifting=drifting, horizon=horizon)


def _other_cycle(record: Record, observed: Observed, period: float, compared: float) -> Basis:
    """As a covariate, without the harmonics in which the groups may differ."""
    search, axis = record.search((period, period), observed.axis), observed.axis
    term = search.term(np.array([search.low]))
    apart = np.abs(term.rates[0, :, None] - compared * np.arange(1, MOST_GAP_HARMONICS + 1)).min(axis=1) > 0.5
    name = f"a cycle of {period_text(axis, period)}"
    if not apart[0]:
        raise InputError(f"{name} cannot be told from the one that is compared, or from its shape; leave it out")
    columns = term.columns(observed.rows.inputs).T[apart.repeat(2) & ~term.absent[0]]
    return Basis(name, columns - columns.mean(axis=1, keepdims=True), {})


def _drift_clock(observed: Observed) -> tuple[Floats, float]:
    """The axis of the drift, and the longest group's share of the record.

    Levels are compared where the clock is a half: in the middle of the time that the groups share. If there is none,
    as before and after an event, each has a clock of its own, and no drift is carried beyond its data.
    """
    x, group = observed.rows.inputs["x"], observed.rows.group
    assert group is not None
    lows, highs = np.transpose([(x[group == code].min(), x[group == code].max()) for code in np.unique(group)])
    spans = np.maximum(highs - lows, 1e-9)
    if lows.max() < highs.min():
        return x + 0.5 - (lows.max() + highs.min()) / 2, float(spans.max())
    return (x - lows[group]) / spans[group], float(spans.max())


def rhythm_layout(own: Sample, period: float) -> Hashable:
    try:
        return Record.layout(own), _gap_harmonics(own, period), comparison_layout(own, framed=False)
    except InputError:
        return None


def _gap_harmonics(own: Sample, period: float) -> int:
    """As many as the times and the rows of every group can show."""
    assert own.group is not None
    most = MOST_GAP_HARMONICS
    for code, name in enumerate(own.group.names):
        x = own.x[own.group.codes == code]
        phases = len(np.unique(np.rint((x - own.x[0]) / period * PHASES) % PHASES))
        if phases < FEWEST_PHASES:
            raise InputError(
                f"group {label_text(name)!r} of {own.group.name!r} was measured at {count_text(phases, 'point')} of "
                f"the cycle, and at least {FEWEST_PHASES} are needed"
            )
        most = min(most, (phases - 1) // 2, len(x) // ROWS_PER_GAP_HARMONIC)
    return max(most, 1)


def rhythm_sentences(rhythms: list[Rhythm], alpha: float) -> list[str]:
    sentences = []
    for rhythm in rhythms[:MOST_DESCRIBED]:
        ratio, shift = rhythm.amplitude_ratio(alpha), rhythm.phase_shift(alpha)
        first, second = rhythm.names
        if not np.isfinite(ratio.high):
            sentences.append(f"{second} has no credible cycle, so the amplitude and timing of {first} have no measure.")
            continue
        timing = "but its timing cannot be told"
        if shift.high - shift.low < 0.999 * rhythm.period:
            side = "later" if shift.value >= 0 else "earlier"
            shift = shift if shift.value >= 0 else Estimate(-shift.value, -shift.high, -shift.low, shift.unit)
            timing = f"and it peaks {estimate_text(rescaled(rhythm.observed.axis, shift))} {side}"
        sentences.append(f"The amplitude of {first} is {estimate_text(ratio, alpha)} that of {second}, {timing}.")
    if len(rhythms) > MOST_DESCRIBED:
        sentences.append(f"These are {MOST_DESCRIBED} of the {len(rhythms)} comparisons of amplitude and timing.")
    return sentences
