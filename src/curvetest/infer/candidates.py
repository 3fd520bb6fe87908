"""The frequencies that are worth solving exactly, from rough views of what a fit without the cycle leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from curvetest.arrays import CACHED_VALUES, Bools, Floats, Ints, pieces
from curvetest.infer.search import DRIFTING, PEAK_WIDTH, Search
from curvetest.infer.spectrum import HILL_WIDTHS, Frequencies, hill_centres, hill_tails, independent_share
from curvetest.model.noise import WHITE
from curvetest.model.rows import Runs, run_starts
from curvetest.model.terms import LEVEL, Harmonics, from_multiple, of_series
from curvetest.solve.inside import RESOLVED
from curvetest.solve.posterior import Posterior
from curvetest.solve.student import log_sum

Found = tuple[Ints, Floats, Floats]  # each candidate's series, its frequency, and about its log Bayes factor
Hopeful = tuple[Ints, Floats, Floats]  # its series, its rough frequency, and the steps in which to look around that

PEAKS_PER_VIEW = 7
LONG_RECORD = 2**13  # cells, from which exact heights are costly, and the scan's can be nearly as good
OUTCLASSED = 4.0  # in log evidence, behind which a weak peak is not worth solving
FUNDAMENTAL = 0.5  # the least share of a cycle's variance that its first harmonic must have to show in sparse times
MOST_FITTED = 300  # peaks of a sparse series
NOTABLE_CYCLE = 0.02  # the share that a further one must explain of the variance that is left
FEWEST_DRIFTING = 12  # cycles, for a hill to have a spectrum on both sides
SIDEBAND = 0.012  # of its frequency, within which a peak is taken for a slow change in a cycle
TIMES_RHYTHM = 0.012  # of the power of the times at frequency zero, from which they have a rhythm of their own


def proposed(search: Search, null: Posterior, further: bool) -> tuple[Found, Found]:
    """Peaks, and hills, which have a p-value in place of a height.

    A `further` cycle must stand out from the spectrum around it, and be no part of those in the model.
    """
    peaks, hills = [], []
    for chosen in pieces(np.arange(len(null)), int(CACHED_VALUES / max(search.high, null.y.shape[1]))):
        scan = _Scan(search, null.series(chosen), further)
        peaks += [(chosen[series], *rest) for series, *rest in (*scan.sparse(), *scan.dense())]
        hills += [(chosen[series], *rest) for series, *rest in [scan.hills()]]
    series, frequency, height = map(np.concatenate, zip(*peaks, strict=True))
    # Views find the same peaks, and the first is the most exact.
    order = np.lexsort((frequency, series))
    apart = (np.diff(series[order]) > 0) | (np.diff(frequency[order]) > PEAK_WIDTH)
    peak = np.cumsum(np.r_[True, apart][: len(order)])[np.argsort(order)]
    kept = np.unique(2 * peak + search.exact(frequency), return_index=True)[1]
    if further and search.calendar:  # the calendar's cycles come first, since the rest may be their sidebands
        waiting = np.isin(series, series[search.exact(frequency) & (height > OUTCLASSED)])
        kept = kept[(~waiting | (np.abs(frequency[:, None] - search.calendar).min(axis=1) < 1))[kept]]
    hilly, centres, tails = map(np.concatenate, zip(*hills, strict=True))
    return (series[kept], frequency[kept], height[kept]), (hilly, centres, tails)


@dataclass(frozen=True)
class _Scan:
    search: Search
    null: Posterior
    further: bool

    @cached_property
    def residual(self) -> Floats:
        return centred_residual(self.null)

    @cached_property
    def grid(self) -> Frequencies:
        search = self.search
        return Frequencies.spanning(search, min(search.high, search.usual), search.harmonics)

    @property
    def wide(self) -> bool:
        return self.search.high - self.search.low > 1

    @cached_property
    def innovations(self) -> Floats:
        """Of the residuals, weighted, and summed in each cell."""
        rows, root = self.null.model.rows, np.sqrt(self.null.cells.row_weight)
        return rows.cells.sum(rows.innovations(self.residual * root, self.null.working.weight)[0] * root)

    @cached_property
    def sums(self) -> Floats:
        """Of the weighted residuals in each cell."""
        return self.null.model.rows.cells.sum(self.residual * self.null.cells.row_weight)

    @cached_property
    def plain(self) -> Floats:
        """The `sums`. In a long, even record they are whitened, since its noise is not in doubt."""
        null = self.null
        if not _whitening(self.search, null) or null.model.noise.independent:
            return self.sums
        noise, model = null.likeliest_noise, replace(null.model, terms=(LEVEL,))
        residual = replace(null, model=model, working=replace(null.working, y=self.residual, sd_error=None))
        return residual.gls.whitened(noise)[1] * np.sqrt(null.cells.information)

    @cached_property
    def powers(self) -> list[Floats]:
        rows, values = self.null.model.rows, [] if self.further else [self.plain]
        if self.wide or self.further:
            values.append(self.innovations)
        power = self.grid.power(rows.cell_inputs["x"], np.vstack(values), self.grid.margin * self.wide)
        return np.split(power, len(values))

    def hills(self) -> Found:
        """The clearest of each series and its p-value, as of a cycle that drifts too much to show at one frequency."""
        search, grid, rows, none = self.search, self.grid, self.null.model.rows, np.zeros(0)
        centres = hill_centres(max(int(search.low) + 1, FEWEST_DRIFTING), int(grid.last * grid.step))
        if self.further or not self.wide or not centres.size or rows.subject is not None:
            return none.astype(int), none, none
        power, cycles = self.powers[-1][:, :: grid.density], centres * (grid.density * grid.step)
        widest = int(2 * max(HILL_WIDTHS) * cycles[-1]) + 2
        tails = hill_tails(power, centres, cycles, independent_share(rows.cell_inputs["x"], self.innovations, widest))
        tails /= search.density(cycles) * DRIFTING
        best, found = tails.argmin(axis=1), []
        for own in np.flatnonzero(tails.min(axis=1) < 1):
            band = centres[best[own]] + np.arange(-(reach := int(max(HILL_WIDTHS) * centres[best[own]])), reach + 1)
            raw = self.powers[0][own, :: grid.density][band]
            found.append((own, raw**2 @ band / (raw @ raw) * grid.density * grid.step, tails[own, best[own]]))
        series, frequency, tail = np.reshape(found, (-1, 3)).T
        series = series.astype(int)
        kept = ~self._mirrors(frequency, series)
        return series[kept], np.clip(frequency[kept], search.low, search.high), tail[kept]

    def _mirrors(self, frequency: Floats, series: Ints) -> Bools:
        """Whether the times themselves have a rhythm near this frequency, and so would show slow noise there."""
        if not len(series):
            return np.zeros(0, dtype=bool)
        grid, weight, x = self.grid, self.null.cells.information, self.null.model.rows.cell_inputs["x"]
        if is_long(self.null) and RESOLVED * (fastest := (1 + max(HILL_WIDTHS)) * frequency.max()) < len(x):
            bins = Runs(run_starts((x * (RESOLVED * fastest)).astype(int)), len(x))
            sums, grid = bins.sum(weight), replace(grid, top=int(fastest / grid.step), padded=0)
            window = (
                grid.power(bins.sum(x) / bins.sizes, sums)
                * (np.vecdot(sums, sums) / np.vecdot(weight, weight))[:, None]
            )
        else:
            window = grid.power(x, weight)
        near = np.abs(np.arange(window.shape[1]) * grid.step / frequency[:, None] - 1) < max(HILL_WIDTHS)
        window = of_series(window, series)
        return np.asarray((window * near).max(axis=1) > 2 * OUTCLASSED + TIMES_RHYTHM * window[:, 0])

    def dense(self) -> Iterator[Found]:
        """The tallest peaks, no two within half a cycle, with the harmonics taken as independent.

        There are two views of the residuals: as they are, and as innovations against the spectrum's local level.
        """
        search, null, grid, harmonics = self.search, self.null, self.grid, self.search.harmonics
        powers = [*self.powers[:-1], grid.local_power(self.powers[-1])] if self.wide else self.powers
        powers = [self._untaken(grid, power) for power in powers]
        views = np.array([grid.scan(power, harmonics) for power in powers])

        open_mass, everyone, picks = self._masses(grid, _tops(views)), np.arange(len(null)), []
        if self.further and (hopeful := open_mass.max(axis=(0, 2)) > 0).any():
            # A tiny line may be the clearest, and would end the search.
            open_mass[:, (self._shares() < NOTABLE_CYCLE / 2) & hopeful[:, None]] = -np.inf
        offsets, last = np.arange(-(grid.density // 2), grid.density // 2 + 1), views.shape[2] - 1
        bests = open_mass.max(axis=2)
        for view, mass in enumerate(open_mass):
            best = bests[view]
            least = np.minimum(best - OUTCLASSED, best / 2)
            least = np.maximum(least, np.minimum(bests[0], 0) - OUTCLASSED / 2) if view else least
            least = np.maximum(least, 0) if self.further else least
            for _ in range(PEAKS_PER_VIEW):
                index = mass.argmax(axis=1)
                worthy = mass[everyone, index] > least
                picks.append(np.array([everyone, index, np.full_like(index, view)])[:, worthy])
                if not worthy.any():
                    break
                open_mass[:, everyone[worthy, None], np.clip(index[worthy, None] + offsets, 0, last)] = -np.inf
                least = np.where(best < 0, np.maximum(least, best - 1), least)  # where all are weak, only near ties
        series, index, view_of = np.concatenate(picks, axis=1)
        if self.wide and harmonics > 1:
            kept = ~_mere_multiples(powers[-1], series, grid.first + index, harmonics)
            series, index, view_of = series[kept], index[kept], view_of[kept]
        around = [views[view_of, series, np.clip(index + shift, 0, last)] for shift in (-1, 0, 1)]
        yield series, np.clip((grid.first + index + _vertex(*around)) * grid.step, search.low, search.high), around[1]

        for frequency in search.calendar:
            height = views[..., min(max(round(frequency / grid.step) - grid.first, 0), last)].max(axis=0)
            likely = height + np.log(search.exact_prior) > np.minimum(bests.max(axis=0), 0) - OUTCLASSED / 2
            for cycle in _cycles(null) if self.further else ():
                likely &= np.abs(cycle.frequency - frequency) > 1
            yield everyone[likely], np.full(likely.sum(), frequency), height[likely]

    def _shares(self) -> Floats:
        """About how much of the residuals' variance a cycle at each searched frequency holds."""
        null, grid, rows = self.null, self.grid, self.null.model.rows
        weight, sums = null.cells.row_weight, self.sums
        unit = 2 * np.vecdot(sums, sums) / (np.vecdot(self.residual**2, weight) * weight.sum(axis=1) + 1e-200)
        power = self._untaken(grid, grid.power(rows.cell_inputs["x"], sums))
        shares = np.zeros((len(power), grid.last + 1 - grid.first))
        for number in range(1, self.search.harmonics + 1):
            seen = grid.harmonic(power, number, grid.first, grid.last)
            shares[:, : seen.shape[1]] += seen
        return np.asarray(shares * unit[:, None])

    def sparse(self) -> Iterator[Found]:
        """With fewer rows than cycles, harmonics are far from independent. So the peaks of a plain periodogram that
        could be a cycle's are each fitted in full, at a few frequencies nearby."""
        search, rows = self.search, self.null.model.rows
        if search.high <= min(len(rows.levels), search.usual):
            return
        grid = Frequencies.spanning(search, search.high, 1, densest=3)
        power = grid.power(rows.cell_inputs["x"], self.sums, tolerance=1e-3)
        hopeful = [self._first_harmonics(grid, power), self._trains(grid, self._untaken(grid, power))]
        series, frequency, spacing = map(np.concatenate, zip(*hopeful, strict=True))
        log_prior = self._log_prior(frequency)
        nearby = np.clip(frequency[:, None] + np.outer(spacing, np.arange(-2, 3)), search.low, search.high)
        heights = self._fitted(series.repeat(nearby.shape[1]), nearby.ravel()).reshape(nearby.shape)
        frequency, height = nearby[np.arange(len(series)), heights.argmax(axis=1)], heights.max(axis=1)
        best = _largest(height + log_prior, series)
        worthy = height + log_prior > np.maximum(
            np.minimum(best - 2 * OUTCLASSED, best / 2), -OUTCLASSED * (not self.further)
        )
        kept = _leading(height + log_prior, series, worthy, PEAKS_PER_VIEW)
        yield series[kept], frequency[kept], height[kept]

    def _first_harmonics(self, grid: Frequencies, power: Floats) -> Hopeful:
        """The peaks that would be credible if they held no more than `FUNDAMENTAL` of a cycle."""
        null, power = self.null, power[:, grid.first :]
        half = null.working.weight.sum(axis=1, keepdims=True) / 2
        series, index = np.nonzero((power[:, 1:-1] > np.maximum(power[:, :-2], power[:, 2:])) & (power[:, 1:-1] > 3))
        before, top, after = (power[series, index + shift] for shift in range(3))
        shift, half = _vertex(before, top, after), of_series(half, series)[:, 0]
        frequency, share = (grid.first + index + 1 + shift) * grid.step, (top + shift * (after - before) / 4) / half
        log_prior = self._log_prior(frequency)
        plain, hoped = (log_prior - half * np.log1p(-np.minimum(own, 0.99)) for own in (share, share / FUNDAMENTAL))
        hopeful = (hoped > OUTCLASSED) & (
            np.minimum(share / FUNDAMENTAL, 1) > FUNDAMENTAL**0.5 * np.minimum(_largest(share, series), 1)
        )
        if self.further:
            hopeful &= ~taken_by(null, frequency, series)
        most = int(np.clip(CACHED_VALUES / 4 / len(null.model.rows), PEAKS_PER_VIEW, MOST_FITTED))
        kept = _leading(plain, series, hopeful, most)
        return series[kept], frequency[kept], np.full(len(kept), grid.step / 4)

    def _trains(self, grid: Frequencies, power: Floats) -> Hopeful:
        """Of narrow dips or spikes, too fast for the dense scan, in which no one harmonic stands out."""
        series, frequency, height = grid.trains(power, self.grid.last * self.grid.step, self.search.harmonics)
        mass = height + self._log_prior(frequency)
        best = _largest(mass, series)
        worthy = mass > np.maximum(np.minimum(best - OUTCLASSED, best / 2), -OUTCLASSED)
        kept = _leading(mass, series, worthy, PEAKS_PER_VIEW)
        return series[kept], frequency[kept], np.full(len(kept), grid.step / self.search.harmonics)

    def _log_prior(self, frequency: Floats) -> Floats:
        """Of a peak that has not been solved."""
        return np.asarray(np.log(self.search.density(frequency) * PEAK_WIDTH))

    def _fitted(self, series: Ints, frequency: Floats) -> Floats:
        """The log Bayes factor under independent noise."""
        model, heights = replace(self.null.model, terms=(LEVEL,), noise=WHITE), np.empty(len(series))
        working = replace(self.null.working, y=self.residual, least=np.zeros((1, 1)))
        plain = replace(self.null, model=model, working=working)
        for chosen in pieces(np.arange(len(series)), CACHED_VALUES // 4 // len(model.rows)):
            part = plain.series(series[chosen])
            heights[chosen] = log_bayes_factor(part.under(part.model.plus(self.search.term(frequency[chosen]))))
        return heights

    def _untaken(self, grid: Frequencies, power: Floats) -> Floats:
        """Flattened in place where the cycles so far have left power, so that no further one is made of that."""
        if self.further:
            series, tall = np.nonzero(power > 2)
            taken = taken_by(self.null, tall * grid.step, series)
            power[series[taken], tall[taken]] = 1
        return power

    def _masses(self, grid: Frequencies, heights: Floats) -> Floats:
        heights += np.log(self.search.density(grid.searched) * min(grid.step, self.search.high - self.search.low))
        return heights


def is_long(null: Posterior) -> bool:
    return len(null.model.rows.cells) > LONG_RECORD


def nearly_exact(search: Search, null: Posterior) -> Bools:
    """The series whose scan allows for their noise: it is whitened, or white already."""
    if not is_long(null) or _whitening(search, null):
        return np.full(len(null), is_long(null))
    noise = null.likeliest_noise
    return np.broadcast_to(np.array([not model.parts for model in noise.models])[noise.numbers[:, 0]], len(null))


def _whitening(search: Search, null: Posterior) -> bool:
    """In uneven times, a whitened cycle is no longer a cycle."""
    return is_long(null) and search.steps > 0 and isinstance(null.model.rows.in_time, slice)


def _cycles(null: Posterior) -> list[Harmonics]:
    return [term for term in null.model.terms if isinstance(term, Harmonics)]


def taken_by(null: Posterior, frequency: Floats, series: Ints) -> Bools:
    """Whether it is a harmonic of a cycle in the model, or a sideband that a slower one would give that."""
    terms = _cycles(null)
    taken, cycles = np.zeros(len(frequency), dtype=bool), [of_series(term.frequency, series) for term in terms]
    for term, base in zip(terms, cycles, strict=True):
        distinct = (frequency < (term.size + 0.5) * base) | (SIDEBAND * base > 1)  # or its multiples are everywhere
        taken |= distinct & (from_multiple(frequency, base) < np.maximum(SIDEBAND * base, np.minimum(base / 6, 1.5)))
    for pair in combinations(cycles, 2):
        slow, fast = np.minimum(*pair), np.maximum(*pair)
        taken |= np.abs(from_multiple(frequency, fast) - slow) < 1
    return taken


def centred_residual(null: Posterior) -> Floats:
    tracks, residual = null.model.rows.tracks, null.working.y - null.predictor
    return np.asarray(residual - tracks.repeat(tracks.mean(residual, null.cells.row_weight)))


def log_bayes_factor(posterior: Posterior) -> Floats:
    grid = posterior.grid
    return np.asarray(grid.given_present().log_evidence - log_sum(grid.log_mass[:, :, 0, 0]))


def _mere_multiples(power: Floats, series: Ints, index: Ints, harmonics: int) -> Bools:
    """The peaks whose period is a multiple of their series' first one's, with nothing in their other harmonics."""
    _, firsts, place = np.unique(series, return_index=True, return_inverse=True)
    first = index[firsts][place]
    times, number = np.maximum(np.rint(first / index), 1)[:, None], np.arange(1, harmonics + 1)
    places = np.rint(first[:, None] * number / times).astype(int)
    others = (number % times > 0) & (places < power.shape[1])
    extra = np.vecdot(power[series[:, None], places * others] - 1, others)
    multiple = (times[:, 0] > 1) & (np.abs(first / times[:, 0] - index) <= 2)
    return np.asarray(multiple & (extra < OUTCLASSED + np.sqrt(others.sum(axis=1))))


def _largest(values: Floats, series: Ints) -> Floats:
    """Of each one's series."""
    top = np.full(series.max(initial=0) + 1, -np.inf)
    np.maximum.at(top, series, values)
    return np.asarray(top[series])


def _leading(values: Floats, series: Ints, allowed: Bools, most: int) -> Ints:
    """Those of the allowed that are among the largest of their series."""
    order = np.flatnonzero(allowed)[np.lexsort((-values[allowed], series[allowed]))]
    return np.asarray(order[np.arange(len(order)) - np.searchsorted(series[order], series[order]) < most])


def _vertex(before: Floats, top: Floats, after: Floats) -> Floats:
    return np.asarray(np.clip((after - before) / np.maximum(2 * (2 * top - before - after), 1e-9), -1, 1))


def _tops(views: Floats) -> Floats:
    """With each local maximum raised to the top of its parabola, so that aliases are not ranked by the grid's luck."""
    steps, tops = np.diff(views, axis=-1, append=views[..., -1:]).ravel(), views.copy()
    rising = steps > 0
    peaks = np.flatnonzero(rising[:-1] & (steps[1:] < 0))
    rise, fall = steps[peaks], -steps[peaks + 1]
    tops.ravel()[peaks + 1] += (rise - fall) ** 2 / (rise + fall) / 8
    return tops
