"""What the residuals say about the fit."""

from dataclasses import replace

import numpy as np
from scipy import fft, special

from curvetest.arrays import Floats, sorted_distinct
from curvetest.present.parts import Band, Panel, Points
from curvetest.present.text import count_text

_FEWEST = 8
_MOST_QUANTILES = 400
_MOST_DOTTED_LAGS = 60
_MOST_LAGS = 20_000  # enough for a year of half hours
_FAR = 3.0


def residual_checks(residuals: Points | None, x_label: str) -> tuple[tuple[Panel, ...], list[str]]:
    """Panels of the residuals along x, against the normal curve and against their neighbours, and a reading of them."""
    if residuals is None:
        return (), []
    order = np.argsort(residuals.x, kind="stable")
    kept = np.isfinite(residuals.y) if residuals.set_aside is None else np.isfinite(residuals.y) & ~residuals.set_aside
    values = residuals.y[order[kept[order]]]
    if len(values) < _FEWEST or np.ptp(values) == 0:
        return (), []
    points = Points(residuals.x, residuals.y, set_aside=residuals.set_aside)
    along = Panel("Residuals", x_label, "standardised residual", points=(points,), baseline=0)
    panels, half = [along, _quantiles(values)], len(values) // 2
    sentences = [
        f"Of {count_text(len(values), 'residual')}, {np.mean(np.abs(values) > _FAR):.1%} lie beyond ±{_FAR:g}, "
        f"where normal noise would put {2 * special.ndtr(-_FAR):.1%}.",
        f"Their spread is {values[:half].std():.2f} in the first half and {values[half:].std():.2f} in the second.",
    ]
    if len(sorted_distinct(residuals.x)) == len(residuals.x):  # with ties, rows have no one order
        correlations = _autocorrelation(values)
        panels.append(_correlogram(correlations, len(values)))
        sentences.append(f"The correlation of neighbours is {correlations[0]:.2f}.")
    return tuple(panels), sentences


def _quantiles(values: Floats) -> Panel:
    """The ranks are spread evenly on the normal scale, so that the tails of a large sample keep every point."""
    ranks = np.arange(count := len(values))
    if count > _MOST_QUANTILES:
        edge = special.ndtri(0.5 / count)
        ranks = np.unique((count * special.ndtr(np.linspace(edge, -edge, _MOST_QUANTILES))).astype(int))
    expected = special.ndtri((ranks + 0.5) / count)
    line = Band(expected, expected, expected, expected)
    return Panel("Normal quantiles", "expected", "observed", (Points(expected, np.sort(values)[ranks]),), (line,))


def _autocorrelation(values: Floats) -> Floats:
    lags = min(_MOST_LAGS, len(values) // 3)
    length = fft.next_fast_len(len(values) + lags, real=True)
    products = fft.irfft(np.abs(fft.rfft(values - values.mean(), length)) ** 2, length)
    return np.asarray(products[1 : lags + 1] / products[0])


def _correlogram(correlations: Floats, count: int) -> Panel:
    lags = np.arange(1.0, len(correlations) + 1)
    limit = np.full(len(lags), special.ndtri(0.975) / np.sqrt(count))
    chance = Band(lags, 0 * limit, -limit, limit, simultaneous=False)
    panel = Panel("Autocorrelation", "lag in rows", "correlation", (Points(lags, correlations),), (chance,))
    if len(lags) <= _MOST_DOTTED_LAGS:
        return panel
    # On a log axis, a short memory shows beside a season.
    return replace(panel, points=(), bands=(chance, Band(lags, correlations, correlations, correlations)), log_x=True)
