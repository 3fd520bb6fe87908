"""The picture of a cycle: the data folded on its period, with everything else removed."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.infer.bands import band
from curvetest.infer.coverage import Coverage
from curvetest.infer.profiles import Profile
from curvetest.model.terms import Harmonics
from curvetest.present.parts import Band, Panel
from curvetest.questions.calendar import Dial, period_text, place_text
from curvetest.questions.observed import Observed
from curvetest.questions.record import Record
from curvetest.solve.posterior import Posterior


def folded_panel(
    title: str,
    record: Record,
    observed: Observed,
    posterior: Posterior,
    estimate: Floats,
    alpha: float,
    name: str = "cycle",
) -> Panel:
    """The band is of the cycle of this name, about the mean level. Of several, each is titled by its period.

    Where the `estimate` of that has an interval, cycles cannot be counted from a far origin, and start with the record.
    """
    axis, units, model = observed.axis, observed.units, posterior.model
    profile, grid = Profile(posterior, name), posterior.grid.given_present()
    cycle, joint = profile.term, grid.joint()
    period = estimate[0] if estimate[1] == estimate[2] else record.span / cycle.frequency[0]
    dial, origin = Dial.of(axis, period, observed.sample.x), record.low if estimate[1] < estimate[2] else 0.0
    middle = (record.low + record.span / 2 - origin) % period
    phases = cycle.phase(model.rows.inputs)[0]
    turns = middle / period + phases if origin or cycle.wander.size else axis.local(observed.sample.x, period) / period
    x = dial.start + np.round((turns - dial.start / period) % 1, 6) % 1 * period
    if dial.kind == "year" and dial.into_month is not None:  # a month begins a little later after a leap day
        month = ((x - dial.start) * 12 // period).astype(int)
        x = (np.bincount(month, x) / np.maximum(np.bincount(month), 1))[month]
    whole, drawable = _drawn_places(coverage := Coverage(profile, grid), x, dial.start + np.array([0, period]), middle)
    phase = whole[drawable]
    curve = joint.mapped(profile.at((phase[None] - middle) / period) - profile.average)
    cycles = [term.name for term in model.terms if isinstance(term, Harmonics)]
    averages = {own: np.matvec(Profile(posterior, own).average, joint.centre) for own in cycles}
    level = joint.centre[:, model.slices["level"]] + sum(averages.values())
    heights = np.full((3, len(whole)), np.nan)  # which breaks the line where the cycle is unknown
    heights[:, drawable] = units.level(band(replace(curve, centre=curve.centre + level), alpha)[0].T)

    bins = profile.bins((whole - middle) / period)
    bounds = coverage.filled(np.full(coverage.known.shape, np.nan))[0, bins]
    heights = np.where(np.isnan(bounds), heights, units.level(level[0] + np.nan_to_num(bounds)))

    rest = model.values(joint.centre, *(other for other in model.slices if other not in ("level", name)))
    rest -= sum(averages[own] for own in cycles if own != name)
    points = observed.points(posterior, less=rest[0] - profile.gain(joint.centre, phases))
    drawn = Band(whole, heights[0], heights[1], heights[2], units.level_unit)
    if len(cycles) > 1:
        title = f"The cycle of {period_text(axis, float(f'{period:.5g}'))}, with the rest removed"
    folded = replace(points, x=x, subject=None)
    label = dial.label + f", counted from {place_text(axis, axis.point(origin))}" * bool(origin)
    return observed.panel(title, [folded], [drawn], x_label=label, x_ticks=dial.ticks(dial.start))


def _drawn_places(coverage: Coverage, x: Floats, ends: Floats, middle: float) -> tuple[Floats, Bools]:
    """Along one turn, where the rows lie at `x` and phase zero at `middle`, and those at which the cycle is known."""
    profile, known = coverage.profile, coverage.known[0]
    size, period = profile.term.size, ends[1] - ends[0]
    even, visits = np.linspace(ends[0], ends[1], max(150, 4 * size)), np.unique(x)
    # With a harmonic for every two phases, what lies between those is unknown.
    if len(visits) <= min(len(even), len(x) / 2) and (not known.all() or len(visits) <= size):
        places, visited = _joining(visits)
        return places, visited & (known | ~profile.seen[0])[profile.bins((places - middle) / period)]
    return even, known[profile.bins((even - middle) / period)]


def _joining(visits: Floats) -> tuple[Floats, Bools]:
    """Phases that recur, between which a sharp cycle is unknown, with an unseen one in each long gap."""
    steps = np.diff(visits)
    gaps = np.flatnonzero(steps > 1.5 * np.median(steps))
    whole = np.insert(visits, gaps + 1, visits[gaps] + steps[gaps] / 2)
    return whole, np.isin(whole, visits)
