"""Ridge factors r / (1 + r) for every mode and size of a prior, summed without ever being held in an array."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curvetest.arrays import Floats
from curvetest.compiled import kernel

NO_WEIGHT = 1e-12


@dataclass(frozen=True)
class Shrinkage:
    """A mode's prior variance over its noise variance is r = `strength`, (..., modes), times `sizes`, (modes, sizes).

    The leading axes of the arguments broadcast against those of `strength`.
    """

    strength: Floats
    sizes: Floats

    def summed(self, values: Floats, power: int = 1) -> Floats:
        """Over the modes, of the factor to the `power` of one or two, times these values: (..., sizes)."""
        shape, strength, values = _stacked(self.strength, values)
        sums = np.zeros((len(values), self.sizes.shape[1]))
        _over_modes(strength, self.sizes, values, power - 1.0, sums)
        return sums.reshape(*shape, -1)

    @cached_property
    def dof(self) -> Floats:
        """The sum of the factors, which is the effective number of coefficients: (..., sizes)."""
        return self.summed(np.ones(len(self.sizes)))

    def log_det(self) -> Floats:
        """Σ log(1 + r) over the modes: (..., sizes)."""
        shape = self.strength.shape[:-1]
        strength = _matrix(self.strength, shape)
        products = np.ones((len(strength), strength.shape[1] // 20 + 1, self.sizes.shape[1]))
        _products(strength, self.sizes, products)
        logs = np.log(products, out=products)
        return (logs if logs.shape[1] == 1 else logs.sum(axis=1)).reshape(*shape, -1)

    def averaged(self, weight: Floats) -> Floats:
        """Over the sizes, of the factor times these weights: (..., modes)."""
        shape, strength, weight = _stacked(self.strength, weight)
        sums = np.zeros(strength.shape)
        _over_sizes(strength, self.sizes, weight, sums)
        return sums.reshape(*shape, strength.shape[1])

    def scatter(self, weight: Floats, centre: Floats) -> Floats:
        """Over the sizes, of the weight times the outer square of the factors less their `centre`."""
        shape, strength, weight = _stacked(self.strength, weight)
        sums = np.zeros((*strength.shape, strength.shape[1]))
        _scatter(strength, self.sizes, weight, _matrix(centre, shape), np.empty(strength.shape[1]), sums)
        return sums.reshape(*centre.shape, centre.shape[-1])


def _stacked(first: Floats, second: Floats) -> tuple[tuple[int, ...], Floats, Floats]:
    """Their common leading shape, and each as a contiguous matrix."""
    shape = np.broadcast(first[..., :0], second[..., :0]).shape[:-1]
    return shape, _matrix(first, shape), _matrix(second, shape)


def _matrix(values: Floats, shape: tuple[int, ...]) -> Floats:
    if values.shape[:-1] != shape or not (values.flags.c_contiguous and values.flags.writeable):
        values, given = np.empty((*shape, values.shape[-1])), values
        values[...] = given
    return values.reshape(math.prod(shape), values.shape[-1])


@kernel()
def _over_modes(strength: Floats, sizes: Floats, values: Floats, squared: float, sums: Floats) -> None:
    for row in range(len(sums)):
        for mode in range(len(sizes)):
            own, value = strength[row, mode], values[row, mode]
            for size in range(sizes.shape[1]):
                factor = own * sizes[mode, size] / (1 + own * sizes[mode, size])
                sums[row, size] += value * factor * (1 - squared + squared * factor)


@kernel()
def _products(strength: Floats, sizes: Floats, products: Floats) -> None:
    """Of twenty modes at a time, which cannot overflow."""
    for row in range(len(products)):
        for mode in range(len(sizes)):
            own, block = strength[row, mode], mode // 20
            for size in range(sizes.shape[1]):
                products[row, block, size] *= 1 + own * sizes[mode, size]


@kernel(reordering=True)
def _over_sizes(strength: Floats, sizes: Floats, weight: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        for mode in range(len(sizes)):
            own, total = strength[row, mode], 0.0
            for size in range(sizes.shape[1]):
                total += weight[row, size] * own * sizes[mode, size] / (1 + own * sizes[mode, size])
            sums[row, mode] = total


@kernel()
def _scatter(strength: Floats, sizes: Floats, weight: Floats, centre: Floats, apart: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        for size in range(sizes.shape[1]):
            if weight[row, size] > NO_WEIGHT:
                for i in range(len(apart)):
                    apart[i] = 1 - 1 / (1 + strength[row, i] * sizes[i, size]) - centre[row, i]
                for i in range(len(apart)):
                    own = weight[row, size] * apart[i]
                    for j in range(len(apart)):
                        sums[row, i, j] += own * apart[j]
