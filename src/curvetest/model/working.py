"""The rows' weights, and the Gaussian response that a family makes of y with them."""

from dataclasses import dataclass, field, fields, replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.terms import of_series


@dataclass(frozen=True)
class Weights:
    """What the fitting loop learns about the rows, (series or 1, n), and the `excess` variance, (series, 1).

    `present` marks the rows that have a value, `far` is zero unless they are outliers, `trust` is the weight that this
    leaves them, and `spread` their relative standard deviation.
    """

    present: Floats
    far: Floats
    trust: Floats
    spread: Floats
    excess: Floats

    @property
    def uneven(self) -> Bools:
        """The series whose spread changes along the axis, (series or 1,)."""
        return np.asarray((self.spread != 1).any(axis=1))

    @property
    def aside(self) -> Bools:
        """The rows that are outliers whatever the fit."""
        return np.isinf(self.far)

    def series(self, chosen: Ints) -> "Weights":
        return Weights(*(of_series(getattr(self, part.name), chosen) for part in fields(self)))


@dataclass(frozen=True)
class Scores:
    """Each row's derivatives of the log likelihood, (series, n), in its mean over its sd and in the log of that sd.

    They are taken at this `centre` and `sd`. The expected information is `of_mean`, `of_sd`, and `shared` between them.
    """

    centre: Floats
    sd: Floats
    by_mean: Floats
    by_sd: Floats
    of_mean: Floats
    shared: Floats
    of_sd: Floats


@dataclass(frozen=True)
class SdError:
    """How a working response moves with k parameters of the log of the sd at which it was linearised, times that sd.

    `effect` is (series, k, n), and `residual`, (series, n), is the response less its centre. The parameters have this
    `score`, (series, k), and `information`, (series, k, k). Each coefficient of the mean takes `price`, (series, 1),
    from the sd's degrees of freedom, to first order in the bias of its profile score. Without censoring that is one.
    """

    effect: Floats
    residual: Floats
    score: Floats
    information: Floats
    price: Floats

    def series(self, chosen: Ints) -> "SdError":
        return SdError(*(getattr(self, part.name)[chosen] for part in fields(self)))

    def rows(self, chosen: Ints | slice) -> "SdError":
        return replace(self, effect=self.effect[..., chosen], residual=self.residual[:, chosen])


@dataclass(frozen=True)
class Working:
    """A Gaussian response `y`, (series, n). The other arrays may have one row that serves every series.

    `precision` is the inverse variance, up to a factor that is at least `least`, (series, 1). `weight` runs from one
    down to zero for an outlier or a missing value, and is how much the row counts. `spread` is the part of the
    standard deviation that changes smoothly along the axis. `present` is zero for a missing value alone. `sd`,
    (series or 1, 1), is that at which y was linearised, if the precision does not hold it, and `sd_error` its error.
    """

    y: Floats
    precision: Floats
    weight: Floats
    least: Floats
    spread: Floats
    present: Floats
    sd: Floats = field(default_factory=lambda: np.ones((1, 1)))
    sd_error: SdError | None = None

    def series(self, chosen: Ints) -> "Working":
        others = (of_series(getattr(self, part.name), chosen) for part in fields(self)[1:-1])
        shared = (rows[:1] if len(rows) > 1 and (rows == rows[0]).all() else rows for rows in others)
        precision, weight, least, spread, present, sd = shared
        error = self.sd_error and self.sd_error.series(chosen)
        return Working(self.y[chosen], precision, weight, least, spread, present, sd, error)

    def firmer(self, factor: Floats) -> "Working":
        """With the same scores, and so many times the information."""
        error = self.sd_error
        assert error is not None
        own = replace(error, effect=error.effect / factor[:, None], residual=error.residual / factor)
        return replace(self, y=self.y - error.residual + own.residual, precision=self.precision * factor, sd_error=own)

    def rows(self, chosen: Ints | slice) -> "Working":
        y, precision, weight, spread = (part[:, chosen] for part in (self.y, self.precision, self.weight, self.spread))
        error = self.sd_error and self.sd_error.rows(chosen)
        return Working(y, precision, weight, self.least, spread, self.present[:, chosen], self.sd, error)
