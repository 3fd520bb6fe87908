"""How a series is laid out in time."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats

LATTICE_SLACK = 0.15  # in steps: enough for calendar months
EXACT_SLACK = 0.02  # so little that a cycle cannot be told from its aliases
LATTICE_SPARSEST = 8  # steps per point, beyond which a lattice is just the rounding of uneven times


@dataclass(frozen=True)
class Spacing:
    """The number of typical steps that x spans; whether it lies on a lattice, gaps allowed; whether it repeats."""

    steps: float
    regular: bool
    tied: bool
    exact: bool = False

    @classmethod
    def of(cls, x: Floats) -> "Spacing":
        """For sorted x with at least two distinct values."""
        gaps = np.diff(x)
        span = x[-1] - x[0]
        distinct = gaps[gaps > 1e-12 * span]
        tied = len(distinct) < len(gaps)
        steps = np.rint(distinct / distinct[distinct <= 1.4 * distinct.min()].mean()).sum()
        if steps <= LATTICE_SPARSEST * len(distinct):
            position = (x - x[0]) / span * steps
            if (slack := np.abs(position - np.rint(position)).max()) < LATTICE_SLACK:
                return cls(float(steps), True, tied, bool(slack < EXACT_SLACK))
        # Rounded, so that series which differ by a few gaps can share their noise models.
        return cls(float(2 ** (np.rint(2 * np.log2(span / np.median(distinct))) / 2)), False, tied)

    @property
    def simple(self) -> bool:
        """At most one value at each step of a lattice."""
        return self.regular and not self.tied

    def clock(self, x: Floats) -> Floats:
        """Time in steps, for x scaled to [0, 1]."""
        return np.rint(x * self.steps) if self.regular else x * self.steps
