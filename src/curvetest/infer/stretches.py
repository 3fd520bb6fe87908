"""A fitted cycle, stretch by stretch: a cycle recurs, so each stretch of the record should show it alike."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.compiled import kernel
from curvetest.model.terms import Harmonics, of_series
from curvetest.solve.cholesky import least_squares
from curvetest.solve.posterior import Posterior

# The noise models are trusted at any one frequency as much as this many degrees of freedom of the scatter there.
# A large screen, which has seen its noise at that frequency, adds the second number.
MODEL_DOF, POOLED_MODEL_DOF = 10.0, 20.0
FEWEST_STRETCHES = 16  # that a record of as many cycles or more is cut into


@dataclass(frozen=True)
class Stretches:
    """The least-squares fit under each series' likeliest noise model, in which the cells at `x` are independent.

    The cycle's are those of the `columns`, (series or 1, cells, p), from the `first` on. Its `coefficients` are each
    cosine's plus i times its sine's.
    `squares` is the residuals' sum, with `dof` degrees of freedom.
    """

    frequency: Floats
    x: Floats
    columns: Floats
    first: int
    coefficients: Floats
    residual: Floats
    squares: Floats
    dof: Floats
    trust: float

    @classmethod
    def of(cls, posterior: Posterior, weight: Floats) -> "Stretches":
        """`weight` is that of each hypothesis."""
        model, noise = posterior.model, posterior.noise
        cycle, own = model["cycle"], model.slices["cycle"]
        assert isinstance(cycle, Harmonics)
        noise = noise if len(noise) == 1 else noise.picking(weight.argmax(axis=1) % len(noise))
        columns, y = posterior.gls.whitened(noise)
        coefficients = least_squares(columns, y, 1e-9 * np.vecdot(columns, columns).sum(axis=1, keepdims=True))
        residual = y - np.matvec(columns, coefficients)
        return cls(
            np.broadcast_to(cycle.frequency, len(y)),
            model.rows.cell_inputs["x"],
            columns,
            own.start,
            np.ascontiguousarray(coefficients[:, own]).view(complex),
            residual,
            np.vecdot(residual, residual) + 1e-300,
            np.maximum(posterior.gls.count[:, 0] - model.size, 1) + np.zeros(len(y)),
            MODEL_DOF + (POOLED_MODEL_DOF * noise.empirical.weight if noise.empirical else 0),
        )

    def series(self, chosen: Ints) -> "Stretches":
        names = ("frequency", "columns", "coefficients", "residual", "squares", "dof")
        return replace(self, **{name: of_series(getattr(self, name), chosen) for name in names})

    def by_block(self, harmonic: int, blocks: int) -> tuple[Floats, Floats]:
        """For one series, a harmonic's coefficient in each block over that in all, and the precision of its parts."""
        score, information = (own[0, :-1, 0] for own in self._scores(np.array([blocks]), harmonic, 1))
        mean, used = self.coefficients[0, harmonic] + 1e-150, information > 1e-6 * information.max()
        # The noise is what the blocks' own coefficients leave.
        left = max(self.squares[0] - 2 * (np.abs(score) ** 2 / information)[used].sum(), 0)
        variance = (left + 4 * self.squares[0] / self.dof[0]) / (max(self.dof[0] - 2 * used.sum(), 0) + 4)
        return 1 + 2 * score * used / information / mean, used * information / 2 * abs(mean) ** 2 / variance

    def _scores(self, blocks: Floats | Ints, first: int, count: int) -> tuple[Floats, Floats]:
        """Of the residuals on `count` harmonics from the `first`, as complex numbers, and their variance at unit noise.

        Each is (series, blocks, harmonics).
        """
        score, squares = np.zeros((2, len(blocks), int(blocks.max()) + 1, 2 * count))
        places = (self.x * (blocks[:, None] * (1 - 1e-9))).astype(int)
        _by_block(self.columns, self.first + 2 * first, self.residual, places, score, squares)
        return score.view(complex), squares[..., ::2] + squares[..., 1::2] + 1e-100

    def misfit(self) -> Floats:
        """By how much the variance of each harmonic's score exceeds the noise model's, (series, 2 harmonics).

        It is a sandwich estimate that holds for noise of any colour, and by which one outbreak cannot pass for a cycle.
        """
        blocks = np.minimum(self.frequency, FEWEST_STRETCHES + 2 * np.sqrt(self.frequency))
        score, information = self._scores(blocks, 0, self.coefficients.shape[1])
        total = information.sum(axis=1)
        effective = total**2 / (information**2).sum(axis=1)
        ratio = (score.real**2 + score.imag**2).sum(axis=1) / total / (self.squares / self.dof)[:, None]
        misfit = (self.trust + 2 * effective * ratio) / (self.trust + 2 * (effective - 1))
        return np.asarray(np.maximum(misfit, 1).repeat(2, axis=1))

    @property
    def strongest(self) -> int:
        """The first series' harmonic that explains the most."""
        information = self._scores(np.ones(len(self.residual)), 0, self.coefficients.shape[1])[1]
        return int((np.abs(self.coefficients[0]) ** 2 * information[0, 0]).argmax())


@kernel()
def _by_block(columns: Floats, first: int, residual: Floats, places: Ints, score: Floats, squares: Floats) -> None:
    for series in range(len(residual)):
        own = min(series, len(columns) - 1)
        for i in range(residual.shape[1]):
            for j in range(score.shape[2]):
                value = columns[own, i, first + j]
                score[series, places[series, i], j] += value * residual[series, i]
                squares[series, places[series, i], j] += value * value
