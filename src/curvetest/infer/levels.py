"""A curve's height at each level of the design, estimated with no smoothing, and the turns that these show."""

from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints, remembered
from curvetest.infer.windows import Turns, Windows
from curvetest.model.noise import NoiseGrid
from curvetest.model.terms import Factor
from curvetest.solve.cells import LEAST_VARIANCE
from curvetest.solve.posterior import UNLIKELY_NOISE, Posterior
from curvetest.solve.sandwich import Sandwich

MOST_SHARED_LEVELS = 40  # across subjects who were not measured at the same positions


@dataclass(frozen=True)
class Levels:
    """One series' heights, `value`, at `position`, and the `fitted` ones about which they were linearised.

    `information` is the precision of each under independent noise. The terms of the curve are kept in the heights,
    and any others are taken out. With subjects, `sandwich` holds the regression that gave the heights.
    """

    posterior: Posterior
    position: Floats
    value: Floats
    fitted: Floats
    information: Floats
    sandwich: Sandwich | None = None

    @classmethod
    def of(cls, posterior: Posterior, *curve: str) -> "Levels":
        model, cells, rows = posterior.model, posterior.cells, posterior.model.rows
        others = np.zeros((1, model.size))
        for name in model.slices.keys() - curve:
            others[:, model.slices[name]] = posterior[name]
        if rows.subject is None:
            apart, kept = cells.design()[0] @ others[0] if others.any() else 0, cells.information[0] > 0
            fitted = rows.cells.mean(posterior.predictor, cells.row_weight)[0]
            arrays = (rows.cell_inputs["u"], cells.mean[0] - apart, fitted - apart, cells.information[0])
            return cls(posterior, *(array[kept] for array in arrays))

        weight, apart = cells.row_weight[0], model.values(others)
        seen = np.unique(rows.u[weight > 0])
        edges = seen[np.unique(np.arange(MOST_SHARED_LEVELS) * len(seen) // MOST_SHARED_LEVELS)] - 1e-9
        factor = Factor("level", len(edges), edges=edges)
        level = np.maximum(np.searchsorted(edges, rows.u, "right") - 1, 0)
        information = np.bincount(level, weight).astype(float)
        position, fitted = (
            np.bincount(level, weight * part) / information for part in (rows.u, (posterior.predictor - apart)[0])
        )
        # Only the residuals are regressed, so that the curve's slope inside a level cannot bias its neighbours.
        residual = replace(posterior.working, y=posterior.working.y - posterior.predictor)
        by_level = replace(
            posterior,
            model=replace(model, terms=(factor,), noise=posterior.noise),
            working=residual,
            predictor=0 * apart,
        )
        return cls(posterior, position, fitted + by_level.mean[0], fitted, information, Sandwich.of(by_level))

    def turns(self, position: Floats, degree: int) -> Turns:
        """Of the linear predictor. `position` places the levels on the axis along which the shape is meant."""
        windows = Windows.over(position, self.information, degree)
        return self._measured(windows, windows.contrast @ self.value, windows.contrast, 1.0)

    def rises(self) -> Turns:
        """A rise is one on any scale, and on that of the mean an empty cell is as informative as any other."""
        family = self.posterior.model.family
        if family.linear or family.size is None:
            return self.turns(self.position, 1)
        fitted = family.mean(self.fitted)
        slope = family.variance(fitted)
        rates = fitted + slope * (self.value - self.fitted)
        # Each level's own variance per unit of size: 1 / (size * slope) of it is known, and the rest is excess.
        excess = float(self.posterior.weights.excess[0, 0] * np.mean(family.dispersed * family.size))
        windows = Windows.over(self.position, self.information * (1 / slope + excess), 1)
        # A window is judged by no less than the variance that it would have if it were flat at its own mean.
        seen, expected = (np.maximum(family.variance(windows.average @ means), 0) for means in (rates, fitted))
        inflation = np.maximum(seen * (1 + excess * seen) / (expected * (1 + excess * expected)), 1)
        return self._measured(windows, windows.contrast @ rates, windows.contrast * slope, inflation)

    def _measured(self, windows: Windows, value: Floats, contrast: Floats, inflation: Floats | float) -> Turns:
        posterior, grid = self.posterior, self.posterior.grid.doubting_straight
        if self.sandwich is not None:
            gram = self.sandwich.columns.T @ self.sandwich.columns
            parts, dof = self.sandwich.scores(np.linalg.solve(gram, contrast.T), self.value - self.fitted)
            rounding = LEAST_VARIANCE * contrast**2 @ (1 / np.diag(gram))
            variances = (np.vecdot(parts, parts) + rounding) * inflation
            return Turns.measure(windows, value, variances[None], dof[None], np.ones(1))

        cells, noise = posterior.cells, posterior.noise
        kept, weight = cells.information[0] > 0, grid.hypothesis_weight[0]
        likely = np.flatnonzero(weight > UNLIKELY_NOISE**2)
        scaled, absence = contrast / cells.scale[0, kept], 1 - cells.presence[0, kept]
        own, nugget = contrast**2 / self.information, noise.nuggets[likely, None]
        variances = (nugget + (1 - nugget) * absence) @ own.T
        known = _serial_variances(noise, scaled, cells.steps[0, kept])
        for row, index in enumerate(likely.tolist()):
            if index not in known and noise.models[index].parts:
                known[index] = np.vecdot(scaled @ noise.covariance(index, cells.steps[0, kept]), scaled)
            variances[row] += known.get(index, 0)
        variances *= (grid.by_hypothesis(grid.variance) / posterior.products.innovation)[0, likely, None] * inflation
        # A contrast of few heavy-tailed rows is taken as the Student-t of its kurtosis.
        concentration = own**2 @ (1 / posterior.model.rows.cells.sizes[kept]) / own.sum(axis=1) ** 2
        dof = 1 / (1 / grid.dof[0, likely, None] + posterior.kurtosis[0, 0] * concentration / 6)
        return Turns.measure(windows, value, variances, dof, weight[likely] / weight[likely].sum())


@remembered(2)
def _serial_variances(noise: NoiseGrid, contrast: Floats, steps: Ints) -> dict[int, Floats]:
    """Where series with these contrasts keep their variances under each noise model, as they come to need them."""
    return {}
