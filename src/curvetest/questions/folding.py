"""The picture of a cycle: the data folded on its period, with the slow drift removed."""

from dataclasses import replace

import numpy as np

from curvetest.data.axis import Axis
from curvetest.infer.bands import band
from curvetest.model.terms import Harmonics
from curvetest.present.parts import Band, Panel
from curvetest.questions.observed import Observed
from curvetest.questions.record import Record
from curvetest.solve.posterior import Posterior


def folded_panel(title: str, record: Record, observed: Observed, posterior: Posterior, alpha: float) -> Panel:
    """The band is of the cycle about the fitted level."""
    axis, units, model = observed.axis, observed.units, posterior.model
    cycle, joint = model["cycle"], posterior.grid.given_present().joint()
    assert isinstance(cycle, Harmonics)
    period = record.span / cycle.frequency[0]
    phase = np.linspace(0, period, 150)
    curve = joint.mapped(model.functional({"x": (phase - record.low % period) / record.span}, "cycle"))
    level = joint.centre[:, model.slices["level"]]
    value, low, high = units.level(band(replace(curve, centre=curve.centre + level), alpha)[0].T)

    drift = model.values(joint.centre, *(name for name in model.slices if name not in ("level", "cycle")))
    folded = replace(observed.points(posterior, less=drift[0]), x=observed.sample.x % period)
    drawn = Band(phase, value, low, high, units.level_unit)
    return Panel(title, phase_label(axis), drawn.unit, (folded,), (drawn,), log_y=units.response.scale == "log")


def phase_label(axis: Axis) -> str:
    return f"{axis.name} modulo the period" + ("" if axis.kind == "numbers" else " (days)")
