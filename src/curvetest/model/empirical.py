"""The priors that the series of a screen teach each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.noise_model import Noise

# At this many other series, what is learnt has half the weight: a handful changes little, and fifty nearly all.
PRIOR_SERIES = 12
# The single call's prior keeps a share, for series unlike the rest: a tenth, or this many series of a large screen.
UNLIKE_SHARE, UNLIKE_SERIES = 0.1, 24


@dataclass(frozen=True)
class VariancePrior:
    """A scaled inverse chi-square with `dof` degrees of freedom (Smyth 2004), in the user's units.

    Its scale follows the series' level, through the points `levels` and `log_scales`. `log_density` is what it
    typically gives to the logarithm of a series' variance.
    """

    levels: Floats
    log_scales: Floats
    dof: float
    log_density: float

    def squares(self, level: Floats, log_unit: Floats) -> Floats:
        """The sum of squares that it lends to series at this level, in which a variance of one has this logarithm."""
        return np.asarray(
            self.dof * np.exp(np.clip(np.interp(level, self.levels, self.log_scales) - log_unit, -200, 200))
        )


@dataclass(frozen=True)
class Effects:
    """The `share` of the series with an effect, a factor on each shape's prior, and each size's prior.

    With subjects, `scatter` is the prior of each shape's sandwich variance. `places` are factors on the prior of a
    search, at even steps of its distribution function.
    """

    share: float
    shapes: Floats
    sizes: Floats
    scatter: tuple[VariancePrior, ...] = ()
    places: tuple[float, ...] = (1.0,)

    def favour(self, place: Floats) -> Floats:
        return np.asarray(np.interp(place, np.linspace(0, 1, len(self.places)), self.places))


@dataclass(frozen=True, eq=False)
class EmpiricalPrior:
    """Learnt from so many `series` of like designs. The `noise` models' priors sum to one.

    `absences` add to the log odds against the optional terms of these names.
    """

    series: int
    noise: tuple[Noise, ...]
    variance: VariancePrior | None = None
    effects: Effects | None = None
    absences: Mapping[str, float] = field(default_factory=dict)
    independent: bool = False

    @property
    def weight(self) -> float:
        """Beside the single call's prior."""
        cubed, unlike = (self.series - 1) ** 3, 1 / (1 / UNLIKE_SHARE + self.series / UNLIKE_SERIES)
        return (1 - unlike) * cubed / (cubed + PRIOR_SERIES**3)

    @property
    def null_share(self) -> float:
        """Of the series with no effect, by which the rate may be relaxed (Storey 2002), and a half at least.

        Unless the noise is known to be `independent`, small effects and noise could stand in for each other.
        """
        return max(1 - self.weight * self.effects.share, 0.5) if self.effects and self.independent else 1.0
