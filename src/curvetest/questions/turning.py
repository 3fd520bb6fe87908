"""Where a fitted curve credibly turns: up or down for its slope, and likewise for its curvature."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.infer.windows import Turns
from curvetest.present.parts import Region
from curvetest.questions.curve import Curve
from curvetest.solve.student import critical_value

AGREEING_SCORE = 3.0  # a window this strong is credible even among many


@dataclass(frozen=True)
class Turning:
    """The turns of one degree, and the user's `x` at each of their levels, (series or 1, levels)."""

    curve: Curve
    turns: Turns
    x: Floats
    degree: int

    @classmethod
    def of(cls, curve: Curve, degree: int) -> "Turning":
        """A rise is one on any scale, so it is sought on the most telling. A bend belongs to the model's own."""
        warp, levels = curve.frame.warp, curve.levels
        x = warp.inverse(levels.position)
        return cls(
            curve, levels.rises() if degree == 1 else levels.turns((x - warp.low) / warp.span, degree), x, degree
        )

    def regions(self, positive: str, negative: str, alpha: float) -> tuple[Region, ...]:
        """Of the first series, named by the sign of the derivative there."""
        frame = self.curve.frame
        x = frame.grid()
        slopes = self.curve.at(x, self.degree)
        level, point = critical_value(alpha / 2, slopes.dof), self.curve.observed.axis.point
        found = [
            (*stretch, kind)
            for sign, kind in [(1, positive), (-1, negative)]
            if self.turns.pvalues[sign][0] <= alpha
            for stretch in self._between_levels(
                self._stretches(sign, x, sign * slopes.centre[0] / slopes.scale[0] / level)
            )
        ]
        return tuple(Region(point(low), point(high), kind) for low, high, kind in sorted(found))

    def _between_levels(self, stretches: list[tuple[float, float]]) -> list[tuple[float, float]]:
        """In a coarse design, each takes the steps between levels that it mostly covers, or else its middle one."""
        levels = self.curve.frame.levels[0]
        if not self.curve.frame.coarse:
            return stretches
        taken = np.zeros(len(levels) - 1, dtype=bool)
        for stretch in stretches:
            shares = np.diff(np.clip(levels, *stretch)) / np.diff(levels)
            taken |= shares > 0.5
            holding = min(int(np.searchsorted(levels, np.mean(stretch), "right")), len(taken)) - 1
            taken[holding] |= shares.max() <= 0.5
        return [
            (low, high) for (low, _), (_, high) in zip(runs(levels[:-1], taken), runs(levels[1:], taken), strict=True)
        ]

    def _stretches(self, sign: int, x: Floats, credibility: Floats) -> list[tuple[float, float]]:
        """Where the posterior finds the turn credible, above 1, and a window that needs no smoothness agrees."""
        windows, scores = self.turns.windows, sign * self.turns.score[0]
        first, last = self.x[0, windows.first], self.x[0, windows.last]
        best = int(self.turns.evidence(sign)[0].argmax())
        middle = (first + last)[scores >= min(scores[best], AGREEING_SCORE)] / 2
        agreed = [(low, high) for low, high in runs(x, credibility > 1) if ((middle >= low) & (middle <= high)).any()]
        inside = (credibility > 0) & (x >= first[best]) & (x <= last[best])
        return agreed or runs(x, inside) or [(first[best], last[best])]


def runs(x: Floats, marked: Bools) -> list[tuple[float, float]]:
    """The first and last x of each run of marked points."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return [(float(x[first]), float(x[end - 1])) for first, end in edges.reshape(-1, 2)]
