"""The picture of a cycle: the data folded on its period, with the slow drift removed."""

from dataclasses import replace

import numpy as np

from curvetest.gp.basis import harmonics
from curvetest.gp.cleaning import Cleaned
from curvetest.gp.noise import WHITE
from curvetest.gp.seasonal import Seasonal, with_cycle
from curvetest.present.parts import Band, Panel
from curvetest.questions.observed import Observed
from curvetest.questions.record import Record


def folded_panel(
    title: str, record: Record, observed: Observed, cleaned: Cleaned, model: Seasonal, frequency: float, alpha: float
) -> Panel:
    """The band takes the noise as independent, which suits the eye's comparison with the points."""
    axis, units, rows, link = observed.axis, observed.units, observed.rows, observed.link
    joint = with_cycle(model.fit(cleaned.rows, WHITE, frequency)).joint()
    period, middle = record.span / frequency, record.low + record.span / 2
    phase = np.linspace(0, period, 150)
    columns = np.pad(harmonics((phase - middle) / period, model.harmonics), [(0, 0), (model.terms, 0)])
    columns[:, 0] = 1
    value, low, high = units.level(joint.mapped(columns).band(alpha).T)

    drift = Seasonal(model.terms).values(joint.centre[None, : model.terms], rows.x) - joint.centre[0]
    level = rows.y - drift if link is None else rows.y if link.bounded else rows.y * np.exp(-np.clip(drift, -50, 50))
    points = replace(observed, rows=replace(rows, y=level)).points(cleaned.set_aside)
    x_label = f"{axis.name} modulo the period" + ("" if axis.kind == "numbers" else " (days)")
    band = Band(phase, value, low, high, units.level_unit)
    folded = replace(points, x=observed.x % period)
    return Panel(title, x_label, band.unit, (folded,), (band,), log_y=units.response.scale == "log")
