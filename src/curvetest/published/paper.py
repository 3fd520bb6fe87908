"""The priors of Benavoli and Mangili (2015), and the units in which they make sense."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.gp.dense import MOST_POINTS, Normal
from curvetest.gp.hyperpriors import Gamma, Prior, TruncatedNormal
from curvetest.gp.kernels import Kernel, Quadratic
from curvetest.present.parts import Band
from curvetest.published.common import require_curve

METHOD = "benavoli-mangili"
SOURCE = "Benavoli and Mangili (2015)"

COMPARISON_PRIOR = Gamma(2, 0.5)  # section 7.1
POLYNOMIAL_PRIOR = TruncatedNormal(1, 5)  # section 7.3
SHAPE_PRIOR = TruncatedNormal(7, 5)  # sections 7.3 and 7.3.1
# The priors were chosen for the paper's simulated data, so y is scaled to a standard deviation typical of those.
COMPARISON_SD = 1.0
SHAPE_SD = 0.15

_PLOTTED_POINTS = (200, 1000)  # the fewest and the most


@dataclass(frozen=True)
class Scaled:
    """A sample in the paper's units: x on (0, 1], with i/n for an even grid, and y centred.

    For counts, `centre` is the log of the pooled rate, and `y` holds the counts as they are.
    """

    sample: Sample
    origin: float
    x_unit: float
    centre: float
    y_unit: float

    @classmethod
    def of(cls, sample: Sample, sd: float) -> "Scaled":
        if len(sample.x) > MOST_POINTS:
            raise InputError(
                f"the method of {SOURCE} takes at most {MOST_POINTS:,} rows, as its memory grows with their square, "
                f"and there are {len(sample.x):,}; use the default method"
            )
        require_curve(sample)
        sample = sample.rows(np.lexsort((sample.y[0], sample.x)))  # so that the order of tied rows cannot matter
        origin = float(sample.x[0] - np.diff(np.unique(sample.x)).mean())
        x_unit = float(sample.x[-1] - origin)
        if sample.size is None:
            extent = float(np.ptp(sample.y))  # keeps the squares of extreme units finite
            return cls(sample, origin, x_unit, float(sample.y.mean()), extent * float((sample.y / extent).std()) / sd)
        if not sample.y.any():
            raise InputError(f"{sample.response.name!r} holds no events")
        return cls(sample, origin, x_unit, float(np.log(sample.y.sum() / sample.size.sum())), 1.0)

    @property
    def x(self) -> Floats:
        return (self.sample.x - self.origin) / self.x_unit

    @property
    def y(self) -> Floats:
        values: Floats = self.sample.y[0]
        return values if self.sample.size is not None else (values - self.centre) / self.y_unit

    @property
    def slope_unit(self) -> float:
        return self.y_unit / self.x_unit * self.sample.axis.per()[1]

    @property
    def shortest_period(self) -> float:
        """Two steps of x. On an even grid, each shorter period has the same values as a longer one."""
        gaps = np.diff(np.unique(self.x))
        return float(max(2 * np.median(gaps), gaps.mean()))

    def part(self, rows: np.ndarray) -> "Scaled":
        return replace(self, sample=self.sample.rows(rows))

    def grid(self, cycles: float = 0) -> Floats:
        """Points to draw a curve on, enough for so many cycles of a season."""
        return np.linspace(self.x[0], self.x[-1], int(np.clip(12 * cycles, *_PLOTTED_POINTS)))

    def band(self, at: Floats, curve: Normal, alpha: float, *, unit: float, offset: float = 0, label: str = "") -> Band:
        value, low, high = (offset + unit * part for part in (curve.mean, *curve.interval(alpha)))
        x = self.sample.axis.restore(self.origin + self.x_unit * at)
        return Band(x, value, low, high, label=label, simultaneous=False)

    def level_band(self, at: Floats, curve: Normal, alpha: float, label: str = "") -> Band:
        return self.band(at, curve, alpha, unit=self.y_unit, offset=self.centre, label=label)


def chosen_kernel(kernel: Kernel | None, default: Kernel) -> Kernel:
    if kernel is not None and not isinstance(kernel, Kernel):
        raise InputError(f"kernel must be one of the kernels of curvetest.gp, not {kernel!r}")
    return kernel or default


def chosen_priors(kernel: Kernel, given: Mapping[str, Prior] | None, default: Prior) -> dict[str, Prior]:
    """The paper's priors, except those `given`. A variance that the kernel sets to zero gets none, and stays zero."""
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"priors must be a dict from a parameter's name to its prior, not {given!r}")
    free = (name for name, value in kernel.parameters.items() if value)
    return {name: POLYNOMIAL_PRIOR if name.startswith(Quadratic.label) else default for name in free} | dict(
        given or {}
    )
