"""Steps, kinks and steep ends, which a smooth curve rounds off, sought among its heights at the design's levels.

The smooth fit takes what it rounds off for correlated noise or a growing spread, so its own residuals cannot be trusted
to show it. Here the heights are regressed on each feature anew.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.student import normalised

FEATURE_ODDS = 0.5  # the prior odds of a further feature of each kind, anywhere
MOST_FEATURES = 8
MODES = np.array([1, 2, 3, 4, 6, 9, 13, 19, 28, 40])  # the sizes of the smooth curves that may lie under a feature
MODE_PRICE = 1.5  # in log likelihood: between Akaike's and Schwarz's, as shrinking a mode would cost
UNLIKELY_FEATURE = 1e-3
FOUND = 0.8  # the chance of a feature, from which another is sought

END_ODDS = 0.01  # the prior odds that an end is steep
END_LEVELS = 16
END_LENGTHS = np.array([0.6, 1.0, 1.6, 2.7, 4.5])  # in steps, over which a steep end fades by a factor of e


@dataclass(frozen=True)
class Ends:
    """What the curve lacks at each end: exponentials that fade inwards from a `place` at these `rates`.

    `place` is (series or 1, 2, 1). The posterior `chance` of each, its `height` and that height's `variance` are
    (series, 2, lengths).
    """

    place: Floats
    rates: Floats
    chance: Floats
    height: Floats
    variance: Floats

    @classmethod
    def of(cls, position: Floats, residual: Floats, weight: Floats, known: Floats) -> "Ends":
        """From the outermost levels, (series or 1, 2, levels), whose scatter is judged among themselves alone.

        A height must also stand out against the variance to which the smooth curve is `known` there, (series, 2).
        """
        place, dof = position[..., :1], position.shape[-1] - 1
        rates = dof / (position[..., -1:] - place) / END_LENGTHS
        fading = np.exp(-rates[..., None] * (position - place)[..., None, :])
        information, score = np.matvec(fading**2, weight), np.matvec(fading, weight * residual)
        height = score / information
        scatter = np.maximum(np.vecdot(weight, residual**2)[..., None] - height * score, 0) / dof
        variance = scatter / information + known[..., None] + 1e-300
        # Student's likelihood ratio, less the price of a height that may be of any size.
        log_odds = np.log(END_ODDS / len(END_LENGTHS)) + (dof - 1) / 2 * np.log1p(height**2 / variance / dof)
        chance = normalised(np.concatenate([log_odds, 0 * log_odds[..., :1]], axis=-1))[..., :-1]
        return cls(place, rates, chance, height, variance)

    def at(self, u: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of what the curve lacks, (series, k)."""
        fading = np.exp(-np.maximum(self.rates[..., None] * (u - self.place[..., None]), -1))
        mean = np.vecmat(self.chance * self.height, fading)
        square = np.vecmat(self.chance * (self.height**2 + self.variance), fading**2)
        return mean.sum(axis=1), np.maximum(square - mean**2, 0).sum(axis=1)


def rounded_off(u: Floats, value: Floats, weight: Floats, smooth: Floats, order: int = 0) -> tuple[Floats, Floats]:
    """The posterior mean squares of the distance from a `smooth` curve to one that may have sharp features, by level,
    and of the jump from each level to the next.

    The heights are regressed on the first few cosines, with and without each feature, and the fits are weighed by an
    information criterion. A likely feature joins the cosines, and the search goes on for another.

    With an `order`, it is of that derivative of the distance, to which a step itself adds nothing.
    """
    count, root = len(u), np.sqrt(weight / weight.mean())
    derivative = partial(_derivative, u=u, order=order)
    u, modes = (u - u[0]) / (u[-1] - u[0]), MODES[count / 2 >= MODES]
    columns = np.vstack([u**0, u, u**2, np.cos(np.pi * np.arange(1, modes[-1] - 2)[:, None] * u)])[: modes[-1]]
    level = np.average(value, weights=weight)
    y, smooth, square = root * (value - level), smooth - level, np.zeros(count)
    features, jumps = _Features(u), np.zeros(count - 1)
    norms = features.norms(root**2)[:, None]
    for found in range(MOST_FEATURES):
        if not (sizes := found + modes[found + modes < count - 2]).size:
            break
        weighted = columns * root
        gram = weighted @ weighted.T
        basis = inverse_root(gram, 1e-9 * gram.diagonal()) @ weighted
        # Column k of `within` marks the modes of the kth size. Each feature is taken less its projection on them.
        within, shown = 1.0 * (np.arange(len(basis))[:, None] < sizes), basis @ y
        fits = (within.T * shown) @ basis
        overlap, scores = features.products(basis * root), features.products((y - fits) * root)
        information = np.maximum(norms - overlap**2 @ within, 0) + 1e-9 * norms + 1e-12
        left = np.vecdot(y - fits, y - fits)
        # The residual sums of squares with each feature, and in the last row with none.
        squares = np.maximum(np.vstack([left - scores**2 / information, left]), 1e-9 * y @ y + 1e-300)
        log_mass = -(count - found - 2) / 2 * np.log(squares) - MODE_PRICE * sizes
        log_mass[:-1] += features.log_prior[:, None] - np.log(count) / 2
        chance = normalised(log_mass.ravel()).reshape(log_mass.shape)
        feature, size = np.nonzero(chance[:-1] > UNLIKELY_FEATURE)
        own, likely = chance[-1] @ derivative(fits / root - smooth) ** 2, chance[feature, size]
        if feature.size:
            shapes = features[feature]
            apart = shapes * root - (overlap[feature] * within.T[size]) @ basis
            heights = (scores[feature, size] / information[feature, size])[:, None]
            distance = (fits[size] + heights * apart) / root - smooth
            if order:
                distance -= heights * shapes * features.is_step(feature)[:, None]
            own += likely @ derivative(distance) ** 2
            jumps = np.maximum(jumps, np.bincount(feature, likely * heights[:, 0] ** 2, count)[: count - 1])
        square = np.maximum(square, own)
        if likely.sum() < FOUND:
            break
        columns = np.vstack([shapes[likely.argmax()], columns])
    return square, jumps


@dataclass(frozen=True)
class _Features:
    """A step after each level but the last, a kink at each, and exponentials that fade from each end."""

    u: Floats

    @cached_property
    def _ends(self) -> Floats:
        fading = np.multiply.outer((len(self.u) - 1) / END_LENGTHS, [self.u, 1 - self.u])
        return np.asarray(np.exp(-np.minimum(fading, 50))).reshape(-1, len(self.u))

    @cached_property
    def log_prior(self) -> Floats:
        counts = np.array([len(self.u) - 1, len(self.u) - 1, len(self._ends)])
        return np.repeat(np.log(FEATURE_ODDS / counts), counts)

    def __getitem__(self, chosen: Ints) -> Floats:
        u, (kind, level) = self.u, np.divmod(chosen[:, None], len(self.u) - 1)
        ends = self._ends[np.maximum(chosen - 2 * (len(u) - 1), 0)]
        return np.where(kind > 1, ends, np.where(kind, np.maximum(u - u[level], 0), u > u[level]))

    def is_step(self, chosen: Ints) -> Bools:
        return chosen < len(self.u) - 1

    def products(self, values: Floats) -> Floats:
        """With each row of the values, (features, rows), by cumulative sums."""
        steps = _beyond(values)
        return np.hstack([steps, _beyond(values * self.u) - self.u[:-1] * steps, values @ self._ends.T]).T

    def norms(self, weight: Floats) -> Floats:
        (total, first, second), knots = _beyond(weight * self.u ** np.arange(3)[:, None]), self.u[:-1]
        return np.concatenate([total, second - 2 * knots * first + knots**2 * total, self._ends**2 @ weight])


def _derivative(values: Floats, u: Floats, order: int) -> Floats:
    return _derivative(np.gradient(values, u, axis=-1), u, order - 1) if order else values


def _beyond(values: Floats) -> Floats:
    return np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
