"""How a design is laid out in time."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.families import Family
from curvetest.model.rows import Rows

LATTICE_SLACK = 0.15  # in steps: enough for calendar months, and its square is too little to tell aliases apart
LATTICE_SPARSEST = 8  # steps per point, beyond which a lattice is just the rounding of uneven times
PER_OCTAVE = 8  # lengths of time are rounded to this many per doubling, so that like designs share their noise models
OCTAVES = 24  # from a typical step to the span, at most


def octaves(length: Floats | float) -> Floats:
    return np.asarray(np.rint(PER_OCTAVE * np.log2(length)))


@dataclass(frozen=True)
class Spacing:
    """All that the prior on the noise knows of a design.

    `steps` is the span of x in typical steps, `even` whether they are all alike, and `replicates` the rows or trials
    at a typical position. With `stated`, the least variance of a row is known, as for counts.
    """

    steps: float
    even: bool
    replicates: float
    subjects: bool
    stated: bool

    @classmethod
    def of(cls, rows: Rows, family: Family) -> "Spacing":
        gaps = np.delete(np.diff(rows.clock), rows.units.starts[1:] - 1)
        gaps = gaps[gaps > 0] if gaps.any() else np.ones(1)
        typical = max(float(np.median(gaps)), 2.0**-OCTAVES)
        even = bool(np.abs(octaves(np.array([gaps.min(), gaps.max()]) / typical)).max() <= 1)
        positions = len(rows.positions if rows.replicated else rows.levels)
        steps, replicates = 2 ** (octaves(np.array([1 / typical, family.trials * len(rows) / positions])) / PER_OCTAVE)
        return cls(float(steps), even, float(replicates), rows.subject is not None, family.size is not None)


@dataclass(frozen=True)
class Lattice:
    """The number of `steps` of an even grid that holds every level, gaps allowed, and whether it does so exactly."""

    steps: int
    exact: bool

    @classmethod
    def of(cls, levels: Floats) -> "Lattice | None":
        """For levels from 0 to 1."""
        gaps = np.diff(levels)
        steps = np.rint(gaps / gaps[gaps <= np.sqrt(2) * gaps.min()].mean()).sum()
        if steps > LATTICE_SPARSEST * len(gaps):
            return None
        slack = np.abs(levels * steps - np.rint(levels * steps)).max()
        return cls(int(steps), bool(slack < LATTICE_SLACK**2)) if slack < LATTICE_SLACK else None
