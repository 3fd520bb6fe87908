"""The search for a cycle's frequency: scan, refine the strong peaks, and weigh the best against every noise model."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.infer.spectrum import Frequencies, frequency_prior, prior_below
from curvetest.model.terms import Detuning, Harmonics, Spectrum, of_series
from curvetest.solve.cells import CACHED_VALUES
from curvetest.solve.grid import Grid
from curvetest.solve.loop import as_independent
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import log_sum

PEAKS_PER_VIEW = 7
OUTCLASSED = 4.0  # in log evidence, behind which a weak peak is not worth solving
FITTED_SHARPNESS = 1.3  # a fitted cycle holds some noise, which makes it seem to fix its period too well
PEAK_WIDTH = 0.25  # cycles: the most that a peak's error, or a step up it, can be


@dataclass(frozen=True)
class Peaks:
    """Candidate cycles, each of one `series`.

    `log_prior` is the prior's share under the peak, and `log_mass` that times the Bayes factor at its top. A
    series' only candidate has the scan's rough figures.
    """

    series: Ints
    frequency: Floats
    error: Floats
    log_prior: Floats
    log_mass: Floats

    def take(self, chosen: Ints | Bools) -> "Peaks":
        return Peaks(*(getattr(self, part.name)[chosen] for part in fields(self)))

    @cached_property
    def best(self) -> "Peaks":
        """One per series, in order."""
        order = np.lexsort((-self.log_mass, self.series))
        return self.take(order[np.unique(self.series[order], return_index=True)[1]])

    @cached_property
    def log_bayes_factor(self) -> Floats:
        """Of each series."""
        top = self.best.log_mass
        return np.asarray(top + np.log(np.bincount(self.series, np.exp(self.log_mass - top[self.series]))))


@dataclass(frozen=True)
class Search:
    """Frequencies from `low` to `high`, in cycles per span, with so many `harmonics`, none above `nyquist`."""

    low: float
    high: float
    harmonics: int
    nyquist: float

    def term(self, frequency: Floats, presence: Floats | None = None) -> Harmonics:
        prior = Spectrum(np.zeros(1) if presence is None else presence)
        return Harmonics("cycle", 2 * self.harmonics, prior, frequency=frequency, fastest=self.nyquist * (1 + 1e-9))

    def cycles_searched(self, frequency: Floats) -> Floats:
        """The width of the range, were the prior's density everywhere what it is at this frequency."""
        return (prior_below(self.high) - prior_below(self.low)) / frequency_prior(frequency)

    def place(self, frequency: Floats) -> Floats:
        """The share of the prior that lies below this frequency."""
        below = prior_below(self.low)
        return (prior_below(frequency) - below) / (prior_below(self.high) - below + 1e-300)

    def peaks(self, null: Posterior) -> Peaks:
        """The candidates for a cycle in what a fit without one leaves."""
        series, frequency, height = self._scan(null)
        strongest = np.full(len(null), -np.inf)
        np.maximum.at(strongest, series, height)
        if (strong := np.flatnonzero(strongest[series] > 0)).size:
            frequency[strong] = self._climb(null.series(series[strong]), frequency[strong])
        # A peak's height is about half of what its two scores have beyond chance.
        error = self._error(of_series(time_sd(null), series), 2 * np.maximum(height, 0) + 2)
        rivals = np.flatnonzero(np.bincount(series)[series] > 1)
        at_once = max(CACHED_VALUES // null.y.shape[1], 1)
        for chosen in np.split(rivals, range(at_once, len(rivals), at_once)) if rivals.size else ():
            part = null.series(series[chosen])
            model = replace(part.model, noise=null.noise.series(series[chosen])).plus(self.term(frequency[chosen]))
            grid = part.under(model).with_all_noise().grid
            height[chosen] = grid.given_present().log_evidence - log_sum(grid.log_mass[:, :, 0, 0])
            error[chosen] = self.error(part, grid)
        log_prior = -np.log1p(self.cycles_searched(frequency) / error / np.sqrt(2 * np.pi))
        peaks = Peaks(series, frequency, error, log_prior, height + log_prior)
        # Two candidates may have climbed the same peak.
        peaks = peaks.take(np.lexsort((peaks.frequency, peaks.series)))
        same = (np.diff(peaks.series) == 0) & (np.diff(peaks.frequency) < PEAK_WIDTH)
        lesser = np.diff(peaks.log_mass) < 0
        return peaks.take(~(np.r_[same & ~lesser, False] | np.r_[False, same & lesser]))

    def error(self, posterior: Posterior, grid: Grid) -> Floats:
        """Of the frequency, from its Fisher information (2π)² var(x) Σ h² z², for harmonics h of scores z."""
        number = np.arange(1, self.harmonics + 1).repeat(2)
        power = (grid.shrinkage.summed((grid.score * number) ** 2, power=2) / grid.variance)[:, :, 0]
        weight = grid.weight[:, :, 0, 1:]
        power = (weight * power[..., 1:]).sum(axis=(1, 2)) / weight.sum(axis=(1, 2))
        return self._error(time_sd(posterior), power)

    def _error(self, time_sd: Floats, power: Floats) -> Floats:
        return np.asarray(((2 * np.pi * time_sd / FITTED_SHARPNESS) ** 2 * power + PEAK_WIDTH**-2) ** -0.5)

    def _scan(self, null: Posterior) -> tuple[Ints, Floats, Floats]:
        """The series, frequency and height of the tallest peaks, no two within half a cycle.

        There are two views of the residuals: as they are, and as innovations against the spectrum's local level.
        """
        rows, cells = null.model.rows, null.cells
        grid = Frequencies.spanning(self.low, self.high, self.nyquist, self.harmonics)
        x, root = rows.cell_inputs["x"], np.sqrt(cells.row_weight)
        residual = null.working.y - null.predictor
        residual = residual - rows.tracks.repeat(rows.tracks.mean(residual, cells.row_weight))
        values = residual * cells.row_weight
        if self.high - self.low > 1:
            values = np.vstack([values, rows.innovations(residual * root, null.working.weight)[0] * root])
        powers = np.split(
            grid.power(x, rows.cells.sum(values), grid.margin * (len(values) > len(null))), len(values) // len(null)
        )
        powers[1:] = map(grid.local_power, powers[1:])
        views = np.array([grid.scan(power, self.harmonics) for power in powers])

        open_mass, everyone, picks = _tops(views) + grid.log_prior, np.arange(len(null)), []
        offsets, last = np.arange(-(grid.density // 2), grid.density // 2 + 1), views.shape[2] - 1
        bests = open_mass.max(axis=2)
        for view, mass in enumerate(open_mass):
            best = bests[view]
            least = np.minimum(best - OUTCLASSED, best / 2)
            least = np.maximum(least, np.minimum(bests[0], 0) - OUTCLASSED / 2) if view else least
            for _ in range(PEAKS_PER_VIEW):
                index = mass.argmax(axis=1)
                worthy = mass[everyone, index] > least
                picks.append(np.array([everyone, index, np.full_like(index, view)])[:, worthy])
                open_mass[:, everyone[worthy, None], np.clip(index[worthy, None] + offsets, 0, last)] = -np.inf
                least = np.where(best < 0, np.maximum(least, best - 1), least)  # where all are weak, only near ties
        series, index, view_of = np.concatenate(picks, axis=1)
        before, top, after = (views[view_of, series, np.clip(index + shift, 0, last)] for shift in (-1, 0, 1))
        shift = np.clip((after - before) / np.maximum(2 * (2 * top - before - after), 1e-9), -1, 1)
        return series, np.clip((grid.first + index + shift) * grid.step, self.low, self.high), top

    def _climb(self, null: Posterior, frequency: Floats) -> Floats:
        """Gauss-Newton steps under independent noise, each series' until they are well inside its error."""
        null = null.under(as_independent(null.model))
        frequency, moving = frequency.copy(), np.arange(len(frequency))
        coefficients = null.under(null.model.plus(self.term(frequency)))["cycle"]
        for _ in range(12):
            part, cycle = null.series(moving), self.term(frequency[moving])
            fitted = part.under(part.model.plus(Detuning("step", 1, cycle=cycle, coefficients=coefficients), cycle))
            step = np.clip(fitted["step"][:, 0], -PEAK_WIDTH, PEAK_WIDTH)
            moved = np.clip(frequency[moving] + step, self.low, self.high)
            far = np.abs(moved - frequency[moving]) > self.error(part, fitted.grid) / 2
            frequency[moving] = moved
            moving, coefficients = moving[far], fitted["cycle"][far]
            if not far.any():
                break
        return frequency


def time_sd(posterior: Posterior) -> Floats:
    """The standard deviation of x, weighted by information, (series or 1,)."""
    weight, x = posterior.cells.information, posterior.model.rows.cell_inputs["x"]
    total = weight.sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(weight @ x**2 / total - (weight @ x / total) ** 2, 1e-12)))


def _tops(views: Floats) -> Floats:
    """With each local maximum raised to the top of its parabola, so that aliases are not ranked by the grid's luck."""
    rise, fall = views[..., 1:-1] - views[..., :-2], views[..., 1:-1] - views[..., 2:]
    peaks, tops = np.nonzero((rise > 0) & (fall > 0)), views.copy()
    tops[..., 1:-1][peaks] += (rise[peaks] - fall[peaks]) ** 2 / (rise[peaks] + fall[peaks]) / 8
    return tops
