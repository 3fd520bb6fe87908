"""The frequency at the top of a peak, and its error."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import CACHED_VALUES, Floats, Ints, pieces
from curvetest.infer.candidates import is_long
from curvetest.infer.search import PEAK_WIDTH, Search
from curvetest.model.noise import WHITE
from curvetest.model.rows import Runs, run_starts
from curvetest.model.terms import ADJUST, CHUNK_ROWS, Detuning, Harmonics
from curvetest.model.working import Working
from curvetest.solve.inside import RESOLVED
from curvetest.solve.loop import as_independent
from curvetest.solve.posterior import Posterior

FITTED_SHARPNESS = 1.3  # a fitted cycle holds some noise, which makes it seem to fix its period too well
MOST_STEPS = 12


def climbed(search: Search, null: Posterior, series: Ints, frequency: Floats) -> Floats:
    """The top of the peak at each frequency, which is of one of the `series`.

    In uneven times slow noise leaks to every frequency, so it is allowed for where the record shows what it is like.
    """
    model = as_independent(null.model) if null.short else replace(null.model, noise=null.likeliest_noise)
    null, frequency = null.under(model), frequency.copy()
    for chosen in pieces(np.arange(len(series)), 1 if is_long(null) else 4 * CACHED_VALUES // null.y.shape[1]):
        own = null.series(series[chosen])
        own = _averaged(own, search.term(frequency[chosen] + 1)) if is_long(null) else own
        frequency[chosen] = _gauss_newton(search, own, frequency[chosen])
    return np.where(search.unrepeated(frequency), frequency, np.maximum(frequency, search.low))


def _gauss_newton(search: Search, null: Posterior, frequency: Floats) -> Floats:
    """Each series takes steps until they are well inside its error."""
    moving, coefficients = np.arange(len(null)), null.under(null.model.plus(search.term(frequency)))["cycle"]
    for _ in range(MOST_STEPS):
        part, cycle = null.series(moving), search.term(frequency[moving])
        fitted = part.under(part.model.plus(Detuning("step", 1, cycle=cycle, coefficients=coefficients), cycle))
        step = np.clip(fitted["step"][:, 0], -PEAK_WIDTH, PEAK_WIDTH)
        moved = np.clip(frequency[moving] + step, min(search.low, search.fewest or np.inf), search.high)
        far = np.abs(moved - frequency[moving]) > frequency_error(fitted) / 2
        frequency[moving] = moved
        moving, coefficients = moving[far], fitted["cycle"][far]
        if not far.any():
            break
    return frequency


def _averaged(null: Posterior, cycle: Harmonics) -> Posterior:
    """Over stretches that are too short for this cycle or the model's own to bend in, if that leaves far fewer rows."""
    rows, cycles = null.model.rows, [cycle, *(own for own in null.model.terms if isinstance(own, Harmonics))]
    bins = max(RESOLVED * max(float(own.rates.max()) for own in cycles), CHUNK_ROWS)
    if 2 * bins * len(rows.tracks) > len(rows) or ADJUST in null.model.slices:
        return null
    runs = Runs(run_starts((rows.inputs["x"] * bins).astype(int), rows.subject, rows.group), len(rows))
    inputs = {name: runs.sum(values) / runs.sizes for name, values in rows.inputs.items()}
    rows = replace(rows.take(runs.starts), inputs=inputs, most_cells=None)
    y, information = runs.mean(null.working.y, null.cells.row_weight), runs.sum(null.cells.row_weight)
    seen, ones = 1.0 * (information > 0), np.ones((1, len(runs)))
    working = Working(y, information, seen, np.zeros((1, 1)), ones, seen)
    return replace(null, model=replace(null.model, rows=rows, noise=WHITE), y=y, working=working)


def frequency_error(posterior: Posterior) -> Floats:
    """From its Fisher information (2π)² var(x) Σ h² z², for harmonics h of scores z."""
    grid, number = posterior.grid, np.arange(1, posterior.model["cycle"].size // 2 + 1).repeat(2)
    power = (grid.shrinkage.summed((grid.score * number) ** 2, power=2) / grid.variance)[:, :, 0]
    weight = grid.weight[:, :, 0, 1:]
    return peak_error(time_sd(posterior), (weight * power[..., 1:]).sum(axis=(1, 2)) / weight.sum(axis=(1, 2)))


def time_sd(posterior: Posterior) -> Floats:
    """The standard deviation of x, weighted by information, (series or 1,)."""
    weight, x = posterior.cells.information, posterior.model.rows.cell_inputs["x"]
    total = weight.sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(weight @ x**2 / total - (weight @ x / total) ** 2, 1e-12)))


def peak_error(time_sd: Floats, power: Floats) -> Floats:
    return np.asarray(((2 * np.pi * time_sd / FITTED_SHARPNESS) ** 2 * power + PEAK_WIDTH**-2) ** -0.5)
