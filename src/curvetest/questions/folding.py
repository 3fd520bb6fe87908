"""The picture of a cycle: the data folded on its period, with everything else removed."""

from dataclasses import replace

import numpy as np

from curvetest.data.axis import Axis
from curvetest.infer.bands import band
from curvetest.infer.extremes import known_phases
from curvetest.model.basis import waves
from curvetest.model.terms import Harmonics
from curvetest.present.parts import Band, Panel
from curvetest.present.text import length_text
from curvetest.questions.observed import Observed
from curvetest.questions.record import Record
from curvetest.solve.posterior import Posterior


def folded_panel(
    title: str, record: Record, observed: Observed, posterior: Posterior, alpha: float, name: str = "cycle"
) -> Panel:
    """The band is of the cycle of this name about the fitted level. Of several, each is titled by its period."""
    axis, units, model = observed.axis, observed.units, posterior.model
    cycle, joint = model[name], posterior.grid.given_present().joint()
    assert isinstance(cycle, Harmonics)
    period = record.span / cycle.frequency[0]
    middle, phase = (record.low + record.span / 2) % period, np.linspace(0, period, max(150, 4 * cycle.size))
    phases, known = known_phases(posterior, posterior.grid.given_present(), name)
    phase = phase[known[0, np.rint((phase - middle) / period % 1 * len(phases)).astype(int) % len(phases)]]
    curve = joint.mapped(posterior.functional(name, waves((phase - middle) / period, cycle.size // 2) * ~cycle.absent))
    level = joint.centre[:, model.slices["level"]]
    value, low, high = units.level(band(replace(curve, centre=curve.centre + level), alpha)[0].T)

    rest = model.values(joint.centre, *(other for other in model.slices if other not in ("level", name)))
    places = np.round(middle / period + cycle.phase(model.rows.inputs)[0], 9) % 1 * period
    folded = replace(observed.points(posterior, less=rest[0]), x=places)
    drawn = Band(phase, value, low, high, units.level_unit)
    label = phase_label(axis)
    if sum(isinstance(term, Harmonics) for term in model.terms) > 1:
        length = length_text(f"{period:.5g}", axis.period_unit)
        title, label = f"The cycle of {length}, with the rest removed", f"{axis.name} modulo {length}"
    return Panel(title, label, drawn.unit, (folded,), (drawn,), log_y=units.response.scale == "log")


def phase_label(axis: Axis) -> str:
    return f"{axis.name} modulo the period" + ("" if axis.kind == "numbers" else " (days)")
