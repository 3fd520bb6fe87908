"""Where a fitted curve credibly turns: up or down for its slope, and likewise for its curvature."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Bools, Floats
from curvetest.gp.levels import Levels
from curvetest.gp.shape import Turns
from curvetest.present.parts import Region
from curvetest.questions.curve import Curve

AGREEING_SCORE = 3.0


@dataclass(frozen=True)
class Turning:
    """The turns of one degree, and the user's `x` at each of their levels."""

    curve: Curve
    turns: Turns
    x: Floats
    degree: int

    @classmethod
    def of(cls, curve: Curve, degree: int) -> "Turning":
        """A rise is one on any scale, so it is sought on the most telling. A bend belongs to the model's own."""
        frame, link = curve.frame, curve.observed.link
        levels = Levels.of(curve.binned, curve.sums.grid, curve.posterior)
        x = frame.warp.inverse(levels.position)
        position = levels.position if degree == 1 else (x - frame.warp.low) / frame.warp.span
        if link is None or degree > 1:
            return cls(curve, levels.turns(position, degree), x, degree)
        rows = curve.cleaned.rows
        order = np.argsort(rows.x, kind="stable")
        common = curve.cleaned.fitted[0] - (0 if curve.cleaned.own is None else curve.cleaned.own)
        fitted = np.interp(levels.position, rows.x[order], common[order])
        return cls(curve, levels.rate_turns(link, fitted), x, degree)

    def regions(self, positive: str, negative: str, alpha: float) -> tuple[Region, ...]:
        """Named by the sign of the derivative there."""
        frame = self.curve.frame
        x = frame.grid()
        _, low, high = self.curve.joint.mapped(frame.slopes(x, self.degree)).intervals(alpha).T
        found = self._regions(1, positive, x, low > 0, alpha) + self._regions(-1, negative, x, high < 0, alpha)
        return tuple(sorted(found, key=lambda region: region.low))

    def _regions(self, sign: int, kind: str, x: Floats, credible: Bools, alpha: float) -> list[Region]:
        """The stretches of x where the posterior finds a turn `credible`, and a window that needs no smoothness agrees."""
        if self.turns.tail(sign) > alpha:
            return []
        windows, scores = self.turns.windows, sign * self.turns.score
        strong = scores >= min(scores.max() - 0.3, AGREEING_SCORE)
        first, last = self.x[windows.first], self.x[windows.last]
        middle = (first + last)[strong] / 2
        stretches = [(low, high) for low, high in runs(x, credible) if ((middle >= low) & (middle <= high)).any()]
        best = int(self.turns.evidence(sign).argmax())
        point = self.curve.observed.axis.point
        return [Region(point(low), point(high), kind) for low, high in stretches or [(first[best], last[best])]]


def runs(x: Floats, marked: Bools) -> list[tuple[float, float]]:
    """The first and last x of each run of marked points."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return [(float(x[first]), float(x[end - 1])) for first, end in edges.reshape(-1, 2)]
