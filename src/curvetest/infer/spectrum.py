"""A fast approximate scan over frequencies, which proposes the few that are worth solving exactly."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from curvetest.arrays import CACHED_VALUES, Floats, Ints
from curvetest.infer.search import Search
from curvetest.model.basis import waves

DENSEST_GRID, SPARSEST_GRID = 8, 2  # grid points per cycle of the record
FULL_SCAN = 2**20  # frequencies, beyond which the grid coarsens and harmonics past the search are dropped
DIRECT_VALUES = 2**17  # rows times frequencies, below which a plain product beats the fast transform
# The scan's stand-ins for the full prior: the power of a harmonic's number by which its variance falls, the cycle's
# strength, and the prior.
TEMPLATES = ((np.inf, 20.0, 0.6), (2.0, 40.0, 0.22), (0.6, 50.0, 0.18))
HILL_WIDTHS = (1 / 20, 1 / 8)  # of a drifting cycle's peak on either side, as shares of its frequency
FEWEST_STRETCHES = 16  # of a record, in which gaps and bursts are sought
# The noise at a frequency is judged from its neighbours: this share of the frequency each way, within limits in cycles.
NEIGHBOURHOOD, NEAREST, FARTHEST = 0.15, 12, 200


def hill_centres(first: int, end: int) -> Ints:
    """Every whole number of cycles, and then as many as are a small part of the narrowest hill apart."""
    ratio = 1 + min(HILL_WIDTHS) / 20
    centres = np.unique(first * ratio ** np.arange(max(np.log(max(end, 1) / first) / np.log(ratio), 0)) // 1)
    return centres.astype(int)


def independent_share(x: Floats, values: Floats, widest: int) -> Floats:
    """The share of the ordinates that are independent in a band of 1, 2, 4, ... up to the `widest`: (series, widths).

    A band of so many ordinates tells apart as many stretches of the record, and gaps or bursts leave some idle.
    """
    halvings = max(widest, FEWEST_STRETCHES).bit_length()
    ends = np.searchsorted(x, np.linspace(0, 1 + 1e-9, 2**halvings + 1))
    energy, shares = np.diff(np.pad((values**2).cumsum(axis=1), [(0, 0), (1, 0)])[:, ends]) + 1e-100, []
    for _ in range(halvings + 1):
        shares.append(energy.sum(axis=1) ** 2 / np.vecdot(energy, energy) / energy.shape[1])
        energy = energy[:, ::2] + energy[:, 1::2] if energy.shape[1] > FEWEST_STRETCHES else energy
    return np.transpose(shares[::-1])


def hill_tails(power: Floats, centres: Ints, cycles: Floats, covered: Floats) -> Floats:
    """That a band around each centre towers over both its sides, as in no smooth spectrum: (series, centres).

    `power` has one ordinate for each cycle, and `covered` is their `independent_share`. `cycles` are the centres'
    frequencies, and the tails are per cycle searched.
    """
    running, tails = np.pad(power.cumsum(axis=1), [(0, 0), (1, 0)]), np.ones((len(power), len(centres)))
    for share in HILL_WIDTHS:
        width = np.maximum(np.rint(share * cycles).astype(int), 1)
        reach = np.minimum(
            np.minimum(8 * width, cycles.astype(int) // 2), np.minimum(centres, power.shape[1] - 1 - centres)
        )
        band, side = 2 * width + 1, np.maximum(reach - 2 * width, 0)
        firsts = np.clip([centres - width, centres - reach, centres + 2 * width + 1], 0, power.shape[1] - band)
        inside, below, above = (
            (running[:, np.minimum(first + count, power.shape[1])] - running[:, first]) / np.maximum(count, 1)
            for first, count in zip(firsts, (band, side, side), strict=True)
        )
        height = inside / (np.maximum(below, above) + 1e-300) * (side > width)
        series, tall = np.nonzero(height > 1 + 4 / np.sqrt(band))
        apart = covered[series, np.rint(np.log2(band[tall])).astype(int)]
        own = special.fdtrc(2 * apart * band[tall], 4 * apart * side[tall], height[series, tall])
        tails[series, tall] = np.minimum(tails[series, tall], 2 * len(HILL_WIDTHS) * own / width[tall])
    return tails


@dataclass(frozen=True)
class Frequencies:
    """Multiples of `step`, in cycles per span: `first` to `last` are searched, and harmonics count up to `top`.

    With `padded`, they are those of a plain FFT of that length, since the times lie on a lattice.
    """

    step: float
    first: int
    last: int
    top: int
    padded: int = 0

    @classmethod
    def spanning(cls, search: Search, high: float, harmonics: int, densest: int = DENSEST_GRID) -> "Frequencies":
        """Up to `high`. The middle of a narrow range is on the grid, so that the range may be a single frequency."""
        density, middle = int(np.clip(FULL_SCAN // (high * harmonics), SPARSEST_GRID, densest)), (search.low + high) / 2
        step, padded = middle / round(middle * density + 1e-6), 0
        if high - search.low > max(search.steps / 8, 1) and search.steps:
            padded = fft.next_fast_len(search.steps * density, real=True)
            step = search.steps / padded
        last = int(high / step + 1e-6)
        top = max(last, int(min(last * harmonics, search.nyquist / step + 1e-6, FULL_SCAN)))
        return cls(step, int(np.ceil(search.low / step - 1e-6)), last, top, padded)

    @property
    def density(self) -> int:
        return round(1 / self.step)

    @property
    def searched(self) -> Floats:
        return np.arange(self.first, self.last + 1) * self.step

    def power(self, x: Floats, values: Floats, beyond: int = 0, tolerance: float = 1e-5) -> Floats:
        """The periodogram, (series, top + 1 + beyond), whose mean is one for independent values."""
        count = self.top + 1 + beyond
        values = values / np.sqrt(np.vecdot(values, values)[:, None] + 1e-200)
        if self.padded:
            return self._on_lattice(x, values, count)
        angle = 2 * np.pi * self.step * (x - 0.5)
        if count * len(x) <= DIRECT_VALUES:
            phases = np.outer(angle, np.arange(count))
            return np.asarray((values @ np.cos(phases)) ** 2 + (values @ np.sin(phases)) ** 2)
        import finufft

        shift, shifted = waves(count // 2 * self.step * (x - 0.5), 1), np.empty(values.shape, dtype=complex)
        shifted.real, shifted.imag = values * shift[:, 0], values * shift[:, 1]
        tolerance = max(tolerance, 5e-14 * count)  # the phases of high frequencies are known no better
        sums = finufft.nufft1d1(angle, shifted, count, eps=tolerance, nthreads=1, upsampfac=1.25)
        return _squared(sums.reshape(len(values), -1))

    def _on_lattice(self, x: Floats, values: Floats, count: int) -> Floats:
        """Beyond half the length, the transform mirrors itself."""
        places, size = (x * (self.step * self.padded) + 0.5).astype(int), round(self.step * self.padded) + 1
        if len(places) != size or (np.diff(places) != 1).any():
            places = places + size * np.arange(len(values))[:, None]
            values = np.asarray(np.bincount(places.ravel(), values.ravel(), len(values) * size), float).reshape(
                -1, size
            )
        # In a long record the transform is most of the search, and single precision is ample for proposing peaks.
        # Its series go one by one, since together they would need a large buffer.
        rows = values.astype(np.float32) if size > CACHED_VALUES else values[None]
        sums = np.vstack([fft.rfft(own, self.padded)[..., :count] for own in rows])
        power, further = np.empty((len(sums), count)), np.arange(sums.shape[1], count) % self.padded
        power[:, : sums.shape[1]] = _squared(sums)
        power[:, sums.shape[1] :] = power[:, np.minimum(further, self.padded - further)]
        return power

    @property
    def margin(self) -> int:
        """The frequencies beyond `top` that `local_power` needs."""
        return int((len(self._reach) + self._reach[-1]) * self.density - self.top - 1)

    @cached_property
    def _reach(self) -> Ints:
        cycles = np.arange(-(-(self.top + 1) // self.density))
        return np.clip(NEIGHBOURHOOD * cycles + 1e-6, NEAREST, FARTHEST).astype(int)

    def local_power(self, power: Floats) -> Floats:
        """A periodogram over the mean of its neighbours, made exponential again, whatever the noise's colour."""
        reach, cycles, density = self._reach, len(self._reach), self.density
        running = np.zeros((len(power), FARTHEST + 1 + power.shape[1] // density))  # as if zeros came before
        np.cumsum(sum(power[:, part::density] for part in range(density)), axis=1, out=running[:, FARTHEST + 1 :])

        def before(shift: int) -> Floats:
            return running[:, FARTHEST + shift : FARTHEST + shift + cycles]

        centre = np.arange(FARTHEST, FARTHEST + cycles)
        total = running.take(centre + reach + 1, axis=1) - running.take(centre - reach, axis=1)
        total += before(-1) - before(2) + (1e-9 * running[:, -1:] + 1e-200)
        count = reach - 1 + np.clip(centre - FARTHEST - 1, 0, reach - 1)
        local = power[:, : cycles * density] * (density / total).repeat(density, axis=1)
        return np.asarray(np.log1p(local, out=local) * count.repeat(density))

    def harmonic(self, power: Floats, number: int, first: int, last: int) -> Floats:
        """The power at this multiple of some of the frequencies, so far as it lies below the top."""
        return power[:, number * first : min(number * last, self.top) + 1 : number]

    def scan(self, power: Floats, harmonics: int) -> Floats:
        """About the log Bayes factor for a cycle at each searched frequency, taking the harmonics as independent."""
        size = self.last + 1 - self.first
        best = np.full((len(power), size), -np.inf)
        for start in range(0, size, CACHED_VALUES):
            first, own = self.first + start, best[:, start : start + CACHED_VALUES]
            last = first + own.shape[1] - 1
            for decay, strength, prior in TEMPLATES:
                total = np.full(own.shape, np.log(prior))
                for number, ratio in enumerate(_ratios(decay, strength, harmonics).tolist(), 1):
                    seen = self.harmonic(power, number, first, last)
                    total[:, : seen.shape[1]] += seen * (ratio / (1 + ratio)) - math.log1p(ratio)
                np.maximum(own, total, out=own)
        return best

    def trains(self, power: Floats, above: float, harmonics: int) -> tuple[Ints, Floats, Floats]:
        """The series, frequency and height of the peaks `above` a frequency, in a scan with the spikiest template.

        The highest harmonic steps along the grid and the others take their nearest ordinate, so a coarse grid will do.
        Each octave whose harmonics would pass the top makes do with half as many.
        """
        decay, strength, prior = TEMPLATES[-1]
        found: list[tuple[Ints, Floats, Floats]] = [(np.zeros(0, dtype=int), np.zeros(0), np.zeros(0))]
        power = power.astype(np.float32)
        while harmonics > 1:
            ratios = _ratios(decay, strength, harmonics)
            first, last = int(above / self.step), max((self.top - harmonics) // harmonics, int(above / self.step))
            total = np.full((harmonics, len(power), last - first), np.log(prior) - np.log1p(ratios).sum(), np.float32)
            for number, ratio in enumerate(ratios.tolist(), 1):
                weighted = power[:, number * first : number * (last + 1)] * (ratio / (1 + ratio))
                for part, own in enumerate(total):  # of a step of the first harmonic
                    own += weighted[:, round(part * number / harmonics) :: number][:, : last - first]
            series, index = np.nonzero(total.max(axis=0) > 0)
            part = total[:, series, index].argmax(axis=0)
            found.append((series, (first + index + part / harmonics) * self.step, total[part, series, index]))
            above, harmonics = max(above, self.top * self.step / harmonics), harmonics // 2
        series, frequency, height = map(np.concatenate, zip(*found, strict=True))
        return series, frequency, height


def _squared(sums: NDArray[np.complexfloating[Any, Any]]) -> Floats:
    squares = sums.real**2
    squares += sums.imag**2
    return squares


def _ratios(decay: float, strength: float, harmonics: int) -> Floats:
    """Of a template's variance to the noise's, in each harmonic that has any."""
    shares = np.arange(1.0, harmonics + 1) ** -decay
    return np.asarray(strength * shares[shares > 0] / shares.sum())
