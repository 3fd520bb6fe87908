"""A curve's height at each level of the design, estimated with no smoothing, and the turns that these show."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from curvetest.arrays import Array, Bools, Floats, Ints, distinct
from curvetest.infer.bands import Curves
from curvetest.infer.windows import Turns, Windows
from curvetest.model.rows import Rows
from curvetest.model.terms import ADJUST, Factor
from curvetest.solve.kalman import serial_variances
from curvetest.solve.marginal import times
from curvetest.solve.posterior import UNLIKELY_NOISE, Posterior
from curvetest.solve.reference import LEAST_VARIANCE
from curvetest.solve.sandwich import Sandwich

FEWEST_SHARED_LEVELS, MOST_SHARED_LEVELS = 3, 40  # across subjects who were not measured at the same positions


@dataclass(frozen=True)
class Levels:
    """The heights, `value`, at `position`, and the `fitted` ones about which they were linearised.

    Arrays are (series or 1, levels). `information` is the precision of each under independent noise. The terms of the
    curve are kept in the heights, and any others are taken out. With subjects, `sandwich` holds the regression that
    gave the heights. `covariates`, (series or 1, levels, k), are their means, whose uncertain effect was taken out.
    """

    posterior: Posterior
    position: Floats
    value: Floats
    fitted: Floats
    information: Floats
    sandwich: Sandwich | None = None
    covariates: Floats | None = None

    @staticmethod
    def kinds(posterior: Posterior) -> Ints:
        """A row, (series or 1, k), in which series must agree to have their levels taken together."""
        rows, cells = posterior.model.rows, posterior.cells
        if rows.subject is None:
            return np.asarray((cells.information > 0).sum(axis=1, keepdims=True))
        present = cells.row_weight > 0
        first, which = distinct(present)
        return np.array([np.isin(rows.levels, _shared_edges(rows, present[own])) for own in first], np.int8)[which]

    @classmethod
    def of(cls, posterior: Posterior, *curve: str) -> "Levels":
        model, cells, rows = posterior.model, posterior.cells, posterior.model.rows
        others = np.zeros((len(posterior), model.size))
        for name in model.slices.keys() - curve:
            others[:, model.slices[name]] = posterior[name]
        if rows.subject is None:
            apart = times(posterior.gls.design, others) if others.any() else 0
            fitted = rows.cells.mean(posterior.predictor, cells.row_weight)
            arrays = (rows.cell_inputs["u"][None], cells.mean - apart, fitted - apart, cells.information)
            position, value, fitted, information = (_informed(posterior, array) for array in arrays)
            covariates = None
            if ADJUST in model.slices:
                columns = np.moveaxis(posterior.gls.design[..., model.slices[ADJUST]], -1, 0)
                covariates = np.stack([_informed(posterior, column) for column in columns], axis=-1)
            return cls(posterior, position, value, fitted, information, None, covariates)

        weight, apart = cells.row_weight, model.values(others)
        edges = _shared_edges(rows, np.asarray(weight.any(axis=0)))
        factor = Factor("level", len(edges), edges=edges - 1e-9)
        level = np.maximum(np.searchsorted(factor.edges, rows.u, "right") - 1, 0)
        information, position, fitted = (
            np.array([np.bincount(level, own) for own in weight * part], dtype=float)
            for part in (1, rows.u, posterior.predictor - apart)
        )
        position, fitted, covariates = position / information, fitted / information, None
        if ADJUST in model.slices:
            sums = [[np.bincount(level, own * column) for column in rows.inputs[ADJUST]] for own in weight]
            covariates = np.array(sums, dtype=float).mT / information[..., None]
        # Only the residuals are regressed, so that the curve's slope inside a level cannot bias its neighbours.
        residual = replace(posterior.working, y=posterior.working.y - posterior.predictor)
        by_level = replace(
            posterior,
            model=replace(model, terms=(factor,), noise=posterior.noise),
            working=residual,
            predictor=0 * apart,
        )
        return cls(posterior, position, fitted + by_level.mean, fitted, information, Sandwich.of(by_level), covariates)

    @property
    def even_information(self) -> Floats:
        """Without the spread, which can hide a sharp feature."""
        if self.sandwich is not None:
            return self.information
        return _informed(self.posterior, self.posterior.cells.relative_size)

    def less(self, other: "Levels", variances: Floats, low: float, high: float) -> "Levels":
        """Of one series, the gap from another group's heights between two positions, given both noise `variances`.

        Where the groups' positions differ, each level of the gap pools the shortest run that holds both.
        """
        pair = (self, other)
        inside = [np.abs(own.position[0] - (low + high) / 2) <= (high - low) / 2 + 1e-9 for own in pair]
        runs, count = _runs_of_both(*(own.position[0, kept] for own, kept in zip(pair, inside, strict=True)))
        sums = np.empty((3, 2, count))
        for group, (own, kept, run) in enumerate(zip(pair, inside, runs, strict=True)):
            parts = (
                own.information[0] / variances[group] * [own.position[0] ** 0, *own.position, *own.value - own.fitted]
            )
            sums[:, group] = [np.bincount(run, part[kept], count)[:count] for part in parts]
        variance, (place, residual) = 1 / sums[0], sums[1:] / sums[0]
        position = np.average(place, axis=0, weights=variance)  # the denser group's rows may run on beyond the other's
        fitted = np.subtract(*(np.interp(position, own.position[0], own.fitted[0]) for own in pair))
        value, information = fitted + residual[0] - residual[1], 1 / variance.sum(axis=0)
        return Levels(self.posterior, position[None], value[None], fitted[None], information[None])

    def turns(self, position: Floats, degree: int) -> Turns:
        """Of the linear predictor. `position` places the levels on the axis along which the shape is meant."""
        windows = Windows.over(position, self.information, degree)
        return self._measured(windows, times(windows.contrast, self.value), windows.contrast, np.ones((1, 1)))

    def rises(self) -> Turns:
        """A rise is one on any scale, and on that of the mean an empty cell is as informative as any other."""
        family, weights = self.posterior.model.family, self.posterior.weights
        if family.linear or family.size is None:
            return self.turns(self.position, 1)
        fitted = family.mean(self.fitted)
        slope = family.variance(fitted)
        rates = fitted + slope * (self.value - self.fitted)
        # Each level's own variance per unit of size: 1 / (size * slope) of it is known, and the rest is excess.
        size = np.vecdot(family.dispersed * family.size, weights.present) / weights.present.sum(axis=1)
        excess = weights.excess * size[:, None]
        windows = Windows.over(self.position, self.information * (1 / slope + excess), 1)
        # A window is judged by no less than the variance that it would have if it were flat at its own mean.
        seen, expected = (np.maximum(family.variance(times(windows.average, means)), 0) for means in (rates, fitted))
        inflation = np.maximum(seen * (1 + excess * seen) / (expected * (1 + excess * expected)), 1)
        return self._measured(windows, times(windows.contrast, rates), windows.contrast * slope[:, None], inflation)

    def _measured(self, windows: Windows, value: Floats, contrast: Floats, inflation: Floats) -> Turns:
        posterior, doubt = self.posterior, np.zeros((1, 1))
        if self.covariates is not None:
            place, loading = posterior.model.slices[ADJUST], contrast @ self.covariates
            covariance = Curves(posterior).of(np.eye(posterior.model.size)[place], smooth=True).covariance
            doubt = np.vecdot(loading @ covariance, loading)
        if self.sandwich is not None:
            gram = self.sandwich.gram
            bread = np.linalg.inv(gram)
            parts, dof = self.sandwich.scores(bread @ contrast.mT, self.value - self.fitted, bread)
            rounding = LEAST_VARIANCE * np.matvec(contrast**2, 1 / np.diagonal(gram, axis1=1, axis2=2))
            variances = (np.vecdot(parts, parts) + rounding + doubt) * inflation
            return Turns.measure(windows, value, variances[:, None], dof[:, None], np.ones((len(value), 1)))

        cells, noise, grid = posterior.cells, posterior.noise, posterior.grid.doubting_straight
        weight = grid.hypothesis_weight * (grid.hypothesis_weight > UNLIKELY_NOISE**2)
        scale, presence, sizes = (_informed(posterior, part) for part in (cells.scale, cells.presence, cells.sizes))
        own, nugget = contrast**2 / self.information[:, None], noise.nuggets[:, None]
        ends, steps = np.array([windows.first, windows.last]), _informed(posterior, cells.steps(noise))
        variances = serial_variances(noise, contrast / scale[:, None], ends, steps, weight > 0)
        variances = variances + (nugget + (1 - nugget) * (1 - presence[:, None])) @ own.mT
        variances = variances * (grid.by_hypothesis(grid.variance) / posterior.products.innovation)[..., None]
        # A contrast of few heavy-tailed rows is taken as the Student-t of its kurtosis.
        concentration = np.matvec(own**2, 1 / sizes) / own.sum(axis=-1) ** 2
        dof = 1 / np.minimum(1 / grid.dof[..., None] + (posterior.kurtosis * concentration / 6)[:, None], 1)
        weight /= weight.sum(axis=1, keepdims=True)
        return Turns.measure(windows, value, (variances + doubt[:, None]) * inflation[:, None], dof, weight)


def _shared_edges(rows: Rows, present: Bools) -> Floats:
    """Where each level begins. A level that one subject has to itself shows no scatter, and takes in the next."""
    assert rows.sampled is not None
    u, unit = rows.u[present], rows.sampled[present]
    seen = np.unique(u)
    edges = seen[np.unique(np.arange(MOST_SHARED_LEVELS) * len(seen) // MOST_SHARED_LEVELS)]
    level = np.searchsorted(edges, u, "right") - 1
    lowest, highest = np.full(len(edges), unit.max()), np.full(len(edges), unit.min())
    np.minimum.at(lowest, level, unit)
    np.maximum.at(highest, level, unit)
    firsts, held = [0], set[int]()
    for place, units in enumerate(zip(lowest.tolist(), highest.tolist(), strict=True)):
        held.update(units)
        if len(held) > 1:
            firsts.append(place + 1)
            held.clear()
    return np.asarray(edges[firsts[:-1]] if len(firsts) > FEWEST_SHARED_LEVELS else edges)


def _runs_of_both(first: Floats, second: Floats) -> tuple[list[Ints], int]:
    """The run in which each of two groups' positions lies, and the number of runs that hold both groups."""
    places, which = np.unique(np.r_[first, second].round(12), return_inverse=True)
    members = np.split(which, [len(first)])
    kinds = sum(np.isin(np.arange(len(places)), own) * bit for own, bit in zip(members, (1, 2), strict=True))
    run, count, held = np.empty(len(places), dtype=int), 0, 0
    for place, kind in enumerate(np.asarray(kinds).tolist()):
        run[place], held = count, held | kind
        if held == 3:
            count, held = count + 1, 0
    return [run[own] for own in members], count


def _informed(posterior: Posterior, values: Array) -> Array:
    """At the cells that have any weight, of which every series has as many."""
    kept = posterior.cells.information > 0
    if kept.all():
        return values
    shape = np.broadcast_shapes(kept.shape, values.shape)
    return cast(Array, np.broadcast_to(values, shape)[np.broadcast_to(kept, shape)].reshape(shape[0], -1))
