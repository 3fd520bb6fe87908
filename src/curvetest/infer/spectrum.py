"""A fast approximate scan over frequencies, which proposes the few that are worth solving exactly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints

DENSEST_GRID, SPARSEST_GRID = 8, 2  # grid points per cycle of the record
FULL_SCAN = 2**20  # frequencies, beyond which the grid coarsens and harmonics past the search are dropped
DIRECT_VALUES = 2**17  # rows times frequencies, below which a plain product beats the fast transform
# The scan's stand-ins for the full prior: the power of a harmonic's number by which its variance falls, the cycle's
# strength, and the prior.
TEMPLATES = ((np.inf, 20.0, 0.6), (2.0, 40.0, 0.22), (0.6, 50.0, 0.18))
HILL_WIDTHS = (1 / 20, 1 / 8)  # of a drifting cycle's peak on either side, as shares of its frequency
# The noise at a frequency is judged from its neighbours: this share of the frequency each way, within limits in cycles.
NEIGHBOURHOOD, NEAREST, FARTHEST = 0.15, 12, 200


def hill_tails(power: Floats, centres: Ints, cycles: Floats, covered: Floats) -> Floats:
    """That a band around each centre towers over both its sides, as in no smooth spectrum: (series, centres).

    `power` has one ordinate for each cycle, of which the share `covered`, (series,), are independent. `cycles` are the
    centres' frequencies, and the tails are per cycle searched.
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
        own = special.fdtrc(2 * covered[series] * band[tall], 4 * covered[series] * side[tall], height[series, tall])
        tails[series, tall] = np.minimum(tails[series, tall], 2 * len(HILL_WIDTHS) * own / width[tall])
    return tails


@dataclass(frozen=True)
class Frequencies:
    """Multiples of `step`, in cycles per span: `first` to `last` are searched, and harmonics count up to `top`."""

    step: float
    first: int
    last: int
    top: int

    @classmethod
    def spanning(
        cls, low: float, high: float, nyquist: float, harmonics: int, densest: int = DENSEST_GRID
    ) -> "Frequencies":
        """The middle of the range is on the grid, so that the range may be a single frequency."""
        density = int(np.clip(FULL_SCAN // (high * harmonics), SPARSEST_GRID, densest))
        middle = (low + high) / 2
        step = middle / round(middle * density + 1e-6)
        last = int(high / step + 1e-6)
        top = max(last, int(min(last * harmonics, nyquist / step + 1e-6, FULL_SCAN)))
        return cls(step, int(np.ceil(low / step - 1e-6)), last, top)

    @property
    def density(self) -> int:
        return round(1 / self.step)

    @property
    def searched(self) -> Floats:
        return np.arange(self.first, self.last + 1) * self.step

    def power(self, x: Floats, values: Floats, beyond: int = 0, tolerance: float = 1e-8) -> Floats:
        """The periodogram, (series, top + 1 + beyond), whose mean is one for independent values."""
        count = self.top + 1 + beyond
        angle = 2 * np.pi * self.step * (x - 0.5)
        if count * len(x) <= DIRECT_VALUES:
            phases = np.outer(angle, np.arange(count))
            squares = (values @ np.cos(phases)) ** 2 + (values @ np.sin(phases)) ** 2
        else:
            import finufft

            shifted = np.ascontiguousarray(values * np.exp(1j * (count // 2) * angle), dtype=np.complex128)
            tolerance = max(tolerance, 5e-14 * count)  # the phases of high frequencies are known no better
            sums = finufft.nufft1d1(angle, shifted, count, eps=tolerance, nthreads=1, upsampfac=1.25)
            sums = sums.reshape(len(values), -1)
            squares = sums.real**2 + sums.imag**2
        return np.asarray(squares / (np.vecdot(values, values)[:, None] + 1e-200))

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
        reach, cycles = self._reach, len(self._reach)
        centre, power = np.arange(cycles), power.reshape(len(power), -1, self.density)
        running = np.concatenate([np.zeros((len(power), 1)), power.mean(axis=2).cumsum(axis=1)], axis=1)
        ends = np.maximum([centre - reach, centre - 1, centre + 2, centre + reach + 1], 0)
        count = (ends[1] - ends[0] + ends[3] - ends[2])[:, None]
        total = running[:, ends[1]] - running[:, ends[0]] + running[:, ends[3]] - running[:, ends[2]]
        local = count * np.log1p(power[:, :cycles] / (total + 1e-9 * running[:, -1:] + 1e-200)[..., None])
        return np.asarray(local.reshape(len(power), -1))

    def scan(self, power: Floats, harmonics: int) -> Floats:
        """About the log Bayes factor for a cycle at each searched frequency, taking the harmonics as independent."""
        best = np.full((len(power), self.last + 1 - self.first), -np.inf)
        for decay, strength, prior in TEMPLATES:
            total = np.full_like(best, np.log(prior))
            for number, ratio in enumerate(_ratios(decay, strength, harmonics), 1):
                seen = power[:, number * self.first : min(number * self.last, self.top) + 1 : number]
                total[:, : seen.shape[1]] += seen * (ratio / (1 + ratio)) - np.log1p(ratio)
            np.maximum(best, total, out=best)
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


def _ratios(decay: float, strength: float, harmonics: int) -> Floats:
    """Of a template's variance to the noise's, in each harmonic that has any."""
    shares = np.arange(1.0, harmonics + 1) ** -decay
    return np.asarray(strength * shares[shares > 0] / shares.sum())
