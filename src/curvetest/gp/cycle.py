"""The search for a cycle: scan, weigh the best peaks exactly against every noise model, and refine the strong ones."""

from dataclasses import dataclass, fields, replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.gp.cleaning import winsorised
from curvetest.gp.noise import WHITE, NoiseGrid, cycle_noise
from curvetest.gp.posterior import Posterior, log_sum, normalised
from curvetest.gp.residuals import innovations
from curvetest.gp.rows import MOST_BINS, Rows, condense
from curvetest.gp.seasonal import Seasonal, log_cycle_factor, with_cycle
from curvetest.gp.spacing import Spacing
from curvetest.gp.spectrum import Frequencies

EXACT_ROWS = 2048  # a longer series is condensed for slow cycles, and judged by its local spectrum for fast ones
CONDENSED_ROWS = 1024
SLOW = 64.0  # cycles
# With this many rows and cycles the data know the noise's spectrum better than any model on the grid. The evidence
# may then exceed what the local spectrum allows by only a little.
GUARDED_ROWS, GUARDED_CYCLES, GUARD_SLACK = 256, 30.0, 1.0
PEAKS_ON_LATTICE, PEAKS_OFF_LATTICE = 2, 5  # per view of the data; uneven sampling has more aliases
OUTCLASSED = 4.0  # in log evidence, behind which a weak peak is not worth solving
STRONG = 10.0  # the log Bayes factor from which a peak is narrower than the scan's grid
WIGGLES = 16.0  # cycles, beyond which a subject's own curve plays no part
REFINEMENTS = 8
FITTED_SHARPNESS = 1.15  # a fitted cycle holds some noise, which makes it seem to fix its period too well
LONGEST_STEP = 0.2  # cycles
# Without a cycle, the Bayes factor exceeds b with probability about this over b, for a search and for a given period.
SEARCH_RATE, GIVEN_RATE = 0.062, 0.07


@dataclass(frozen=True)
class Peaks:
    """Candidate cycles, each of one `series`. `shape` is as `Seasonal.shape` gives it."""

    series: Ints
    frequency: Floats
    error: Floats
    log_mass: Floats
    shape: Floats

    def take(self, chosen: Ints | Bools) -> "Peaks":
        return Peaks(*(getattr(self, part.name)[chosen] for part in fields(self)))

    def best(self) -> "Peaks":
        """One per series, in order."""
        order = np.lexsort((-self.log_mass, self.series))
        return self.take(order[np.unique(self.series[order], return_index=True)[1]])

    def joined(self, other: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate([getattr(self, part.name), getattr(other, part.name)]) for part in fields(self)))


@dataclass(frozen=True)
class Cycles:
    """The evidence for a cycle in each series, and the candidates."""

    log_bayes_factor: Floats
    pvalue: Floats
    peaks: Peaks


@dataclass(frozen=True)
class Search:
    """Frequencies from `low` to `high`, in cycles per span, in series that have no units."""

    low: float
    high: float
    model: Seasonal
    spacing: Spacing

    def run(self, rows: Rows, robust: bool) -> Cycles:
        """Series longer than `EXACT_ROWS` come one at a time. `robust` limits the pull of outliers."""
        tamed = winsorised(rows, self._background) if robust else rows
        peaks, heights = self._weigh(tamed)
        evidence, strongest = np.full((2, len(rows.y)), -np.inf)
        np.logaddexp.at(evidence, peaks.series, peaks.log_mass)
        np.maximum.at(strongest, peaks.series, heights)

        strong = (strongest[peaks.series] > STRONG) | self._is_long(rows)
        contending = strong & (heights >= np.minimum(strongest / 2, strongest - 1e-9)[peaks.series])
        # The local spectrum's evidence levels off, so a strong fast peak may trail its own slow subharmonic.
        contending |= self._is_long(rows) & (heights > STRONG)
        if contending.any():
            peaks = peaks.take(~strong).joined(self._refine(rows, tamed, peaks.take(contending), robust))
        return self._judged(evidence, peaks)

    def across_units(self, cycles: Cycles, rows: Rows) -> Cycles:
        """The mean of the subjects' own wiggles can pass for a slow cycle, so one must also stand out from those."""
        frequency = cycles.peaks.best().frequency
        if frequency[0] > WIGGLES:
            return cycles
        noise = cycle_noise(replace(self.spacing, tied=True)).allowing_stated(rows.stated)
        height = log_cycle_factor(
            self.model.shortlisted_fit(condense(rows.alone(), MOST_BINS), noise, frequency, null_too=True)
        )
        # The prior's share within a third of a cycle of this frequency.
        share = 1 / max(3 * frequency[0] * np.log(self.high / self.low), 1)
        return self._judged(np.minimum(cycles.log_bayes_factor, height + np.log(share)), cycles.peaks)

    def measure(self, rows: Rows, frequency: Floats) -> Peaks:
        """The cycle near one frequency per series, under every noise model."""
        rows, noise = self._modelled(rows, frequency)
        series = np.arange(len(frequency))
        if self.low == self.high:
            posterior = with_cycle(self.model.shortlisted_fit(rows, noise, frequency))
            return Peaks(series, frequency, 0 * frequency, posterior.log_evidence, self.model.shape(posterior))
        waves = with_cycle(self.model.fit(rows, WHITE, frequency)).mean()
        posterior, step, error = self._step(rows, noise, frequency, waves)
        log_mass = posterior.log_evidence - np.log(frequency)
        return Peaks(
            series, np.clip(frequency + step, self.low, self.high), error, log_mass, self.model.shape(posterior)
        )

    def _judged(self, evidence: Floats, peaks: Peaks) -> Cycles:
        rate = GIVEN_RATE if self.high - self.low < 1 else SEARCH_RATE
        return Cycles(evidence, -np.expm1(-rate * np.exp(-np.clip(evidence, -30, 680))), peaks)

    def _background(self, rows: Rows) -> Floats:
        return Seasonal(self.model.terms).pilot(rows)

    def _is_long(self, rows: Rows) -> bool:
        return len(rows.y) == 1 and rows.present.sum() > EXACT_ROWS

    def _weigh(self, rows: Rows) -> tuple[Peaks, Floats]:
        """The candidates, and the log Bayes factor at the top of each."""
        nyquist = self.spacing.steps / 2 if self.spacing.regular else np.inf
        grid = Frequencies.spanning(self.low, self.high, nyquist, self.model.harmonics)
        views = self._views(rows, grid)
        series, index, view = self._pick(views, grid)
        frequency = (grid.first + index) * grid.step
        height, shape = views[-1, series, index], np.zeros((len(series), 5))

        long = self._is_long(rows)
        if (solved := (frequency <= SLOW) | (not long)).any():
            seen, noise = self._modelled(rows, frequency[solved][:1])
            posterior = self.model.shortlisted_fit(seen.series(series[solved]), noise, frequency[solved], null_too=True)
            guarded = (frequency >= GUARDED_CYCLES) & (rows.present.sum(axis=1)[series] >= GUARDED_ROWS)
            ceiling = np.where(guarded & (height < 3 * STRONG), height + GUARD_SLACK, np.inf)
            height[solved] = np.minimum(log_cycle_factor(posterior), ceiling[solved])
            shape[solved] = self.model.shape(with_cycle(posterior))

        # The scan gives each peak its outline, and the exact evidence its height.
        offsets = np.arange(-(grid.density // 2), grid.density // 2 + 1)
        around = np.clip(index[:, None] + offsets, 0, views.shape[2] - 1)
        top = views[view, series, index]
        sharpness = np.clip((height + 3) / np.maximum(top + 3, 1), 0.1, 1)[:, None]
        outline = sharpness * np.minimum(views[view[:, None], series[:, None], around] - top[:, None], 0)
        outline = np.where(around == index[:, None] + offsets, outline + grid.log_prior[around], -1e3)
        share = normalised(outline)
        shift = share @ offsets
        error = grid.step * np.sqrt(np.maximum(share @ offsets**2 - shift**2, 0) + 1 / 12) * (self.low < self.high)
        return Peaks(series, frequency + shift * grid.step, error, height + log_sum(outline), shape), height

    def _views(self, rows: Rows, grid: Frequencies) -> Floats:
        """Scans, (views, series, frequencies): of the residuals, and of their innovations against the local noise."""
        if self.low == self.high and self.high < GUARDED_CYCLES:
            return np.zeros((1, len(rows.y), 1))
        residual = np.where(rows.present, (rows.y - self._background(rows)) / rows.sd, np.nan)
        powers = []
        if self.low < self.high:
            powers.append(grid.power(rows.x, np.nan_to_num(residual) / rows.sd))
        if self.high - self.low > 1 or self.high >= GUARDED_CYCLES:
            powers.append(grid.local_power(rows.x, innovations(rows, residual) / rows.sd))
        return np.array([grid.scan(power, self.model.harmonics) for power in powers])

    def _pick(self, views: Floats, grid: Frequencies) -> tuple[Ints, Ints, Ints]:
        """The series, the frequency's index and the view of each view's tallest peaks, no two within half a cycle."""
        wanted = 1 if self.high - self.low <= 1 else PEAKS_ON_LATTICE if self.spacing.regular else PEAKS_OFF_LATTICE
        open_mass = views + grid.log_prior
        everyone = np.arange(views.shape[1])
        offsets = np.arange(-(grid.density // 2), grid.density // 2 + 1)
        best = np.full(len(everyone), -np.inf)
        picks = []
        for view, mass in enumerate(open_mass):
            for _ in range(wanted):
                index = mass.argmax(axis=1)
                value = mass[everyone, index]
                best = np.maximum(best, value) if view == 0 else best
                worthy = value > np.where(view == 0, np.minimum(best - OUTCLASSED, best / 2), np.minimum(best, 0) - 2)
                picks.append(np.array([everyone, index, np.full_like(index, view)])[:, worthy])
                open_mass[:, everyone[:, None], np.clip(index[:, None] + offsets, 0, mass.shape[1] - 1)] = -np.inf
        series, index, view_of = np.concatenate(picks, axis=1)
        return series, index, view_of

    def _modelled(self, rows: Rows, frequency: Floats) -> tuple[Rows, NoiseGrid]:
        """The rows and the noise models with which a cycle near this frequency can be solved in bounded time."""
        noise = cycle_noise(self.spacing).allowing_stated(rows.stated)
        if not self._is_long(rows):
            return rows, noise
        rows = rows.alone()
        if frequency[0] <= SLOW:
            coarse = condense(rows, CONDENSED_ROWS, by_width=True)
            return coarse, cycle_noise(replace(Spacing.of(coarse.x), regular=False)).allowing_stated(rows.stated)
        opening = replace(self.model, terms=1).fit(rows.take(slice(CONDENSED_ROWS)), noise, frequency)
        return rows, noise.take([int(opening.noise_log_mass[0].argmax())])

    def _refine(self, rows: Rows, tamed: Rows, peaks: Peaks, robust: bool) -> Peaks:
        peaks = self._likeliest(tamed, peaks) if self._is_long(rows) else peaks
        rows, tamed = rows.series(peaks.series), tamed.series(peaks.series)
        frequency = self._climb(tamed, peaks.frequency)
        if robust:
            # Only now can a spike of the cycle be told from an outlier.
            fitted = self.model.pilot(tamed, frequency)
            tamed = winsorised(replace(rows, y=rows.y - fitted), self._background)
            tamed = replace(tamed, y=tamed.y + fitted)
        return replace(self.measure(tamed, frequency), series=peaks.series)

    def _likeliest(self, rows: Rows, peaks: Peaks) -> Peaks:
        """Of a long series. Slow peaks are weighed exactly, but can be held against fast ones only in white noise."""
        order = np.argsort(-peaks.log_mass)
        fast = peaks.frequency[order] > SLOW
        peaks = peaks.take(order[np.where(fast, fast.cumsum(), (~fast).cumsum()) <= 3])
        if len(peaks.series) == 1:
            return peaks
        peaks = replace(peaks, frequency=np.concatenate([self._climb(rows, f) for f in peaks.frequency[:, None]]))
        credible = peaks.log_mass > min(peaks.log_mass[0] - np.abs(peaks.log_mass[0]) / 2, STRONG / 2)
        if len(slow := np.flatnonzero(credible & (peaks.frequency <= SLOW))) > 1:
            best = np.argmax([self.measure(rows, f).log_mass[0] for f in peaks.frequency[slow, None]])
            credible[np.delete(slow, best)] = False
        fits = [self.model.fit(rows, WHITE, f).log_evidence[0] for f in peaks.frequency[:, None]]
        return peaks.take(np.argmax(np.where(credible, fits, -np.inf), keepdims=True))

    def _climb(self, rows: Rows, frequency: Floats) -> Floats:
        """Gauss-Newton steps under independent noise."""
        if self.low == self.high:
            return frequency
        frequency, moving = frequency.copy(), np.arange(len(frequency))
        waves = with_cycle(self.model.fit(rows, WHITE, frequency)).mean()
        for _ in range(REFINEMENTS):
            posterior, step, error = self._step(rows.series(moving), WHITE, frequency[moving], waves)
            moved = np.clip(frequency[moving] + step, self.low, self.high)
            far = np.abs(moved - frequency[moving]) > error / 2
            frequency[moving] = moved
            moving, waves = moving[far], posterior.mean()[far]
            if not far.any():
                break
        return frequency

    def _step(self, rows: Rows, noise: NoiseGrid, frequency: Floats, waves: Floats) -> tuple[Posterior, Floats, Floats]:
        posterior = with_cycle(self.model.shortlisted_fit(rows, noise, frequency, waves))
        step = posterior.linear(np.eye(posterior.score.shape[-1])[self.model.terms])
        return posterior, np.clip(step.mean, -LONGEST_STEP, LONGEST_STEP), FITTED_SHARPNESS * step.spread
