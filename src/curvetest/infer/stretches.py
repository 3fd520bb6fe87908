"""A fitted cycle, stretch by stretch: a cycle recurs, so each stretch of the record should show it alike."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.terms import Harmonics, of_series
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.posterior import Posterior

# The noise models are trusted at any one frequency as much as this many degrees of freedom of the scatter there.
# A large screen, which has seen its noise at that frequency, adds the second number.
MODEL_DOF, POOLED_MODEL_DOF = 10.0, 20.0
FEWEST_STRETCHES = 16  # that a record of as many cycles or more is cut into


@dataclass(frozen=True)
class Stretches:
    """The least-squares fit under each series' likeliest noise model, in which the cells at `x` are independent.

    `columns`, (series or 1, cells, harmonics), are each cosine plus i times its sine, and `coefficients` likewise.
    `squares` is the residuals' sum, with `dof` degrees of freedom.
    """

    frequency: Floats
    x: Floats
    columns: Floats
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
        columns, y = posterior.cells.whitened(noise)
        gram = columns.mT @ columns
        root = inverse_root(gram, 1e-9 * np.trace(gram, axis1=1, axis2=2)[:, None])
        coefficients = np.vecmat(np.matvec(root, np.vecmat(y, columns)), root)
        residual = y - np.matvec(columns, coefficients)
        return cls(
            np.broadcast_to(cycle.frequency, len(y)),
            model.rows.cell_inputs["x"],
            np.ascontiguousarray(columns[..., own]).view(complex),
            np.ascontiguousarray(coefficients[:, own]).view(complex),
            residual,
            np.vecdot(residual, residual) + 1e-300,
            np.maximum(posterior.cells.count[:, 0] - model.size, 1) + np.zeros(len(y)),
            MODEL_DOF + (POOLED_MODEL_DOF * noise.empirical.weight if noise.empirical else 0),
        )

    def series(self, chosen: Ints) -> "Stretches":
        names = ("frequency", "columns", "coefficients", "residual", "squares", "dof")
        return replace(self, **{name: of_series(getattr(self, name), chosen) for name in names})

    def by_block(self, harmonic: int, blocks: int) -> tuple[Floats, Floats]:
        """For one series, a harmonic's coefficient in each block over that in all, and the precision of its parts."""
        places = self._places(np.array([blocks]))
        score, information = (own[0, :-1] for own in self._scores(self.columns[..., harmonic], *places))
        mean, used = self.coefficients[0, harmonic] + 1e-150, information > 1e-6 * information.max()
        # The noise is what the blocks' own coefficients leave.
        left = max(self.squares[0] - 2 * (np.abs(score) ** 2 / information)[used].sum(), 0)
        variance = (left + 4 * self.squares[0] / self.dof[0]) / (max(self.dof[0] - 2 * used.sum(), 0) + 4)
        return 1 + 2 * score * used / information / mean, used * information / 2 * abs(mean) ** 2 / variance

    def _places(self, blocks: Floats | Ints) -> tuple[Ints, int]:
        """Each cell's block, numbered through all the series, and the numbers that each series has."""
        most = int(blocks.max()) + 1
        return (
            np.arange(len(blocks))[:, None] * most + (self.x * blocks[:, None] * (1 - 1e-9)).astype(int)
        ).ravel(), most

    def _scores(self, column: Floats, places: Ints, most: int) -> tuple[Floats, Floats]:
        """Of the residuals on one harmonic in each block, as complex numbers, and their variance at unit noise."""
        count = len(self.residual)

        def by_block(parts: Floats) -> Floats:
            sums = np.bincount(places, np.broadcast_to(parts, self.residual.shape).ravel(), count * most)
            return sums.reshape(count, most).astype(float)

        score = by_block(column.real * self.residual) + 1j * by_block(column.imag * self.residual)
        return score, by_block(column.real**2 + column.imag**2) + 1e-100

    def misfit(self) -> Floats:
        """By how much the variance of each harmonic's score exceeds the noise model's, (series, 2 harmonics).

        It is a sandwich estimate that holds for noise of any colour, and by which one outbreak cannot pass for a cycle.
        """
        places, misfit = self._places(np.minimum(self.frequency, FEWEST_STRETCHES + 2 * np.sqrt(self.frequency))), []
        for column in np.moveaxis(self.columns, -1, 0):
            score, information = self._scores(column, *places)
            total = information.sum(axis=1)
            effective = total**2 / np.vecdot(information, information)
            ratio = np.vecdot(score, score).real / total / (self.squares / self.dof)
            misfit.append((self.trust + 2 * effective * ratio) / (self.trust + 2 * (effective - 1)))
        return np.asarray(np.maximum(np.transpose(misfit), 1).repeat(2, axis=1))
