"""Evidence about a curve's shape: that it turns one way somewhere, and that it turns the other way nowhere."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from curvetest.arrays import Floats, Ints
from curvetest.gp.noise import LONG_RECORD
from curvetest.gp.student import Joint, cautious_tail, doubtful_dof, normal_score, upper_tail

WIDTH_RATIO = 1.35  # from one width of window to the next
NARROWEST = 1 / 50  # of the levels
# The prior over a window's width, as a share of the range: its mode, and its spread on the log scale.
TYPICAL_WIDTH, WIDTH_SPREAD = 0.145, 0.42
# A dip lies between two rises. Each neighbour that scores about this far the other way makes a window likelier, by up
# to this factor.
FLANKING_SCORE, FLANKED = 2.0, 40.0
CLEARLY_OPPOSED = 1.3  # a window whose own score is this far the other way cannot make a false claim
LEAST_OPEN_SHARE = 0.04  # since a small share of open windows is poorly estimated
PLATEAU_SLACK = 1.3  # by which the harmonic mean overstates the p-value, even on a long plateau
SHORTEST_RECORD = 24  # levels; with fewer, the noise models differ so much that doubt already costs enough
DRAWS = 400
MOST_CONDITIONS = 250  # those nearest to being violated decide the probability
FITTED_TAIL = 0.1  # below this frequency among the draws, a Student tail takes over


@dataclass(frozen=True)
class Windows:
    """Stretches of neighbouring levels, each with the contrast for its leading polynomial coefficient.

    The contrast of degree 1 is never negative for a rising curve, and that of degree 2 never for a convex one,
    however abrupt the curve is. So a test built on them needs no smoothness. `contrast` is (windows, levels), scaled
    so that degree 1 gives the change across the window; `average` gives the window's mean. `neighbours`,
    (2, windows), are the equally wide windows just before and after, or -1.
    """

    first: Ints
    last: Ints
    neighbours: Ints
    prior: Floats
    contrast: Floats
    average: Floats

    @classmethod
    def over(cls, position: Floats, weight: Floats, degree: int) -> "Windows":
        count = len(position)
        narrowest = max(degree + 1, NARROWEST * count)
        ladder = np.geomspace(narrowest, count, 1 + int(np.ceil(np.log(count / narrowest) / np.log(WIDTH_RATIO))))
        widths = np.unique(np.rint(ladder + 1e-6).astype(int))
        places = np.ceil((count - widths) / np.maximum(widths / 5, 1) - 1e-6).astype(int) + 1
        first = np.concatenate(
            [np.arange(k) * (count - w) // max(k - 1, 1) for w, k in zip(widths, places, strict=True)]
        )
        last = first + np.repeat(widths, places) - 1
        unusual = np.log(widths / (count * TYPICAL_WIDTH * degree)) / WIDTH_SPREAD
        prior = np.repeat((1 + unusual**2 / 3) ** -2 / places, places)

        index = np.arange(count)
        average = ((index >= first[:, None]) & (index <= last[:, None])) * weight
        average /= average.sum(axis=1, keepdims=True)
        centred = (position - (average @ position)[:, None]) / (position[last] - position[first])[:, None]
        leading = centred
        if degree == 2:
            square, second = centred**2, np.vecdot(average, centred**2)[:, None]
            leading = square - second - centred * np.vecdot(average * centred, square)[:, None] / second
        contrast = average * leading
        contrast /= np.vecdot(contrast, leading)[:, None]
        return cls(first, last, _neighbours(first, last), prior / prior.sum(), contrast, average)


def _neighbours(first: Ints, last: Ints) -> Ints:
    width = last - first
    block = width * (last.max() + 2)
    found = np.array(
        [np.searchsorted(block + last, block + first) - 1, np.searchsorted(block + first, block + last + 1)]
    )
    return np.where(np.append(width, -1)[found] == width, found, -1)


@dataclass(frozen=True)
class Turns:
    """Each window's contrast and its standard error.

    `scores`, (1 + models, windows), are on the normal scale: over all the noise models, and then under each.
    """

    windows: Windows
    value: Floats
    error: Floats
    scores: Floats
    wary: Floats

    @classmethod
    def measure(
        cls, windows: Windows, value: Floats, variances: Floats, weights: Floats, wary: Floats, dof: float
    ) -> "Turns":
        """`variances` is (noise models, windows). Doubt about the model costs degrees of freedom, and more
        in a short record, where the fitted curve takes up much of any correlated noise."""
        logs = np.log(np.maximum(variances, 1e-280))
        typical = weights @ logs
        error = np.exp(typical / 2)
        levels = windows.contrast.shape[1]
        shortness = np.clip(LONG_RECORD / levels, 1, 2) ** 2 if levels > SHORTEST_RECORD else 1.0
        overall = normal_score(value / error, doubtful_dof(dof, shortness * (weights @ (logs - typical) ** 2)))
        return cls(windows, value, error, np.vstack([overall, normal_score(value * np.exp(-logs / 2), dof)]), wary)

    @property
    def score(self) -> Floats:
        return np.asarray(self.scores[0])

    def evidence(self, sign: int) -> Floats:
        """Each window's share of the evidence for a turn of this sign."""
        return np.asarray(self._weight(sign) * _odds(sign * self.score))

    def tail(self, sign: int) -> float:
        """The p-value against "no window has this sign": a weighted harmonic mean of the windows' own.

        Only the share of windows that are not clearly opposed counts towards the multiplicity.
        """
        weight = self._weight(sign)
        unopposed = special.ndtr(sign * self.score + CLEARLY_OPPOSED) / special.ndtr(CLEARLY_OPPOSED / np.sqrt(2))
        share = LEAST_OPEN_SHARE + (1 - LEAST_OPEN_SHARE) * (weight @ unopposed)
        tails = 1 / np.maximum(_odds(sign * self.scores) @ weight / share * PLATEAU_SLACK, 1)
        return float(cautious_tail(tails[0], tails[1:], self.wary))

    def _weight(self, sign: int) -> Floats:
        """A window's neighbours share no data with it, so they may steer its weight."""
        opposed = np.append(special.ndtr(1.5 * (-sign * self.score - FLANKING_SCORE)), 0)
        weight = self.windows.prior * (1 + FLANKED * opposed[self.windows.neighbours]).prod(axis=0)
        return np.asarray(weight / weight.sum())


def _odds(score: Floats) -> Floats:
    return np.asarray(1 / np.maximum(special.ndtr(-score), 1e-290) - 1)


def violation_tail(conditions: Floats, curve: Joint, seed: int) -> float:
    """The posterior probability that any of `conditions @ curve` is positive, good far into the tail."""
    room = -conditions @ curve.centre
    if room.min() <= 0:
        return 1.0
    scores = room / np.sqrt(np.maximum(np.vecdot(conditions @ curve.covariance, conditions), 1e-280))
    closest = np.argsort(scores)[:MOST_CONDITIONS]
    # How much of its room each draw uses up.
    used = ((curve.draws(DRAWS, seed) - curve.centre) @ (conditions[closest].T / room[closest])).max(axis=1)
    usual = np.quantile(used, 1 - FITTED_TAIL)
    if usual >= 1:
        return float(np.mean(used > 1))
    beyond, reference = upper_tail(scores.min() * np.array([1, max(usual, 0)]), curve.dof)
    return float(FITTED_TAIL * beyond / max(reference, 1e-300))
