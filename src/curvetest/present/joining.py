"""Bands for a design of few levels. Nothing is known between those, so a band there only swells with the prior."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from curvetest.arrays import Floats
from curvetest.present.parts import Band, Panel


def joined_up(panel: Panel) -> Panel:
    """With each band's reach from its curve interpolated between the levels."""
    if panel.levels is None:
        return panel
    return replace(panel, bands=tuple(_joined(band, panel) for band in panel.bands))


def _joined(band: Band, panel: Panel) -> Band:
    assert panel.levels is not None
    x, levels = band.x.astype(float), panel.levels.astype(band.x.dtype).astype(float)
    # The grid is about even among the levels, whatever their spacing, so places on it serve as the axis.
    places = np.arange(len(x), dtype=float)
    knots = np.unique(np.interp(np.r_[x[0], levels, x[-1]], x, places).round().astype(int))

    def limit(own: Floats) -> Floats:
        with np.errstate(all="ignore"):
            reach = np.log(own / band.value) if panel.log_y else own - band.value
        if len(knots) < 2 or not np.isfinite(reach).all():
            return own
        reach = PchipInterpolator(knots, reach[knots])(places)
        joined = band.value * np.exp(reach) if panel.log_y else band.value + reach
        return np.asarray(np.clip(joined, own.min(), own.max()))

    return Band(band.x, band.value, limit(band.low), limit(band.high), band.unit, band.label)
