"""Bands as they are drawn: joined up between a few levels, and without notches among many."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from curvetest.arrays import Floats, Ints
from curvetest.present.parts import Band, Panel

_NOTCH = 0.08  # of a band's length, below which a narrowing is filled in


def joined_up(panel: Panel) -> Panel:
    """Nothing is known between a few levels, so a band there only swells with the prior."""
    bands = []
    for band in panel.bands:
        reshape = _filled if panel.levels is None else partial(_through, _places(band, panel.levels))
        low, high = (_limit(own, band.value, reshape, panel.log_y) for own in (band.low, band.high))
        bands.append(Band(band.x, band.value, low, high, band.unit, band.label) if band.simultaneous else band)
    return replace(panel, bands=tuple(bands))


def _limit(own: Floats, value: Floats, reshape: Callable[[Floats], Floats], logged: bool) -> Floats:
    with np.errstate(all="ignore"):
        reach = np.log(own / value) if logged else own - value
    if len(own) < 2 or not np.isfinite(reach).all() or not reach.any():
        return own
    reach = np.sign(reach.sum()) * reshape(np.abs(reach))
    return np.asarray(np.clip(value * np.exp(reach) if logged else value + reach, own.min(), own.max()))


def _places(band: Band, levels: Floats) -> Ints:
    """Of the levels on the band's grid, which is about even among them whatever their spacing."""
    x = band.x.astype(float)
    levels = np.r_[x[0], levels.astype(band.x.dtype).astype(float), x[-1]]
    return np.unique(np.interp(levels, x, np.arange(len(x))).round().astype(int))


def _through(places: Ints, reach: Floats) -> Floats:
    return np.asarray(scipy.interpolate.PchipInterpolator(places, reach[places])(np.arange(len(reach))))


def _filled(reach: Floats) -> Floats:
    """It only ever widens."""
    return np.asarray(scipy.ndimage.grey_closing(reach, max(round(_NOTCH * len(reach)), 1), mode="nearest"))
