"""Remove a season from a series whose remaining curve may have any shape."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.data.sample import Sample
from curvetest.gp.basis import harmonics
from curvetest.gp.moments import moments
from curvetest.gp.noise import WHITE
from curvetest.gp.rows import Rows
from curvetest.questions.curve import Frame
from curvetest.questions.observed import Observed
from curvetest.questions.record import Periods, Record, Season, seasons


@dataclass(frozen=True)
class _CurveAndSeason:
    """Fitted together, since a season fitted alone would take up part of any step or bend."""

    frame: Frame
    record: Record
    season: Season

    def parts(self, rows: Rows) -> tuple[Floats, Floats]:
        """The curve and the cycle at the rows."""
        count = 2 * self.season.harmonics
        waves = slice(2, 2 + count)
        sums = moments(rows, WHITE, self._design)
        # A slight ridge settles the harmonics that the sampling aliases.
        sums.gram[..., waves, waves] += 1e-7 * sums.gram[0, 0, 0, 0] * np.eye(count)
        coefficients = self.frame.model.posterior(sums).mean()
        curve = self.frame.model.values(np.delete(coefficients, waves, axis=1), self._warped(rows.x))
        return curve, self._waves(rows.x) @ coefficients[0, waves]

    def pilot(self, rows: Rows) -> Floats:
        curve, cycle = self.parts(rows)
        return curve + cycle

    def _design(self, u: Floats) -> Floats:
        curve = self.frame.model.design(self._warped(u))
        return np.hstack([curve[:, :2], self._waves(u), curve[:, 2:]])

    def _warped(self, u: Floats) -> Floats:
        return self.frame.warp(self.record.low + self.record.span * u)

    def _waves(self, u: Floats) -> Floats:
        return harmonics(self.season.frequency * u, self.season.harmonics)


def without_season(sample: Sample, frame: Frame, periods: Periods, alpha: float) -> tuple[Observed, Season]:
    """One series on the frame's axis, and the season that was taken from it."""
    record = Record.of(sample.x)
    observed = Observed.of(sample, record.position)
    ((_, season),) = seasons(record, observed, periods, alpha)
    rows, link = observed.rows, observed.link
    if season.frequency:
        model = _CurveAndSeason(frame, record, season)
        ((_, cleaned),) = observed.cleaned(model.pilot, np.inf)
        cycle = model.parts(cleaned.rows)[1]
        if link is None:
            rows = replace(rows, y=rows.y - cycle)
        else:
            # Exact for rates, where it amounts to a change of exposure, and right to first order for proportions.
            before, after = link.mean(cleaned.fitted[0]), link.mean(cleaned.fitted[0] - cycle)
            gain = (link.variance(after) + 1e-12) / (link.variance(before) + 1e-12)
            rows = replace(rows, y=after + (rows.y - before) * gain, sd=rows.sd * np.sqrt(gain))
    return replace(observed, rows=replace(rows, x=frame.warp(observed.x))), season
