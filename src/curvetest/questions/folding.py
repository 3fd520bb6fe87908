"""The picture of a cycle: the data folded on its period, with everything else removed."""

from dataclasses import replace

import numpy as np

from curvetest.data.axis import Axis
from curvetest.infer.bands import band
from curvetest.infer.extremes import known_phases
from curvetest.infer.profiles import Profile
from curvetest.model.terms import Harmonics
from curvetest.present.parts import Band, Panel
from curvetest.present.text import length_text
from curvetest.questions.observed import Observed
from curvetest.questions.record import Record
from curvetest.solve.posterior import Posterior


def folded_panel(
    title: str, record: Record, observed: Observed, posterior: Posterior, alpha: float, name: str = "cycle"
) -> Panel:
    """The band is of the cycle of this name, about the mean level. Of several, each is titled by its period."""
    axis, units, model = observed.axis, observed.units, posterior.model
    profile, grid = Profile(posterior, name), posterior.grid.given_present()
    cycle, joint = profile.term, grid.joint()
    period = record.span / cycle.frequency[0]
    middle, phase = (record.low + record.span / 2) % period, np.linspace(0, period, max(150, 4 * cycle.size))
    known = known_phases(profile, grid)[0]
    phase = phase[known[np.rint((phase - middle) / period % 1 * len(known)).astype(int) % len(known)]]
    curve = joint.mapped(profile.at((phase[None] - middle) / period) - profile.average)
    cycles = [term.name for term in model.terms if isinstance(term, Harmonics)]
    averages = {own: np.matvec(Profile(posterior, own).average, joint.centre) for own in cycles}
    level = joint.centre[:, model.slices["level"]] + sum(averages.values())
    value, low, high = units.level(band(replace(curve, centre=curve.centre + level), alpha)[0].T)

    rest = model.values(joint.centre, *(other for other in model.slices if other not in ("level", name)))
    rest -= sum(averages[own] for own in cycles if own != name)
    phases = cycle.phase(model.rows.inputs)[0]
    points = observed.points(posterior, less=rest[0] - profile.gain(joint.centre, phases))
    folded = replace(points, x=np.round(middle / period + phases, 9) % 1 * period)
    drawn = Band(phase, value, low, high, units.level_unit)
    label = phase_label(axis)
    if len(cycles) > 1:
        length = length_text(f"{period:.5g}", axis.period_unit)
        title, label = f"The cycle of {length}, with the rest removed", f"{axis.name} modulo {length}"
    return Panel(title, label, drawn.unit, (folded,), (drawn,), log_y=units.response.scale == "log")


def phase_label(axis: Axis) -> str:
    return f"{axis.name} modulo the period" + ("" if axis.kind == "numbers" else " (days)")
