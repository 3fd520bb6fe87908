"""A fitted model, addressed by the names of its terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from curvetest.arrays import Bools, Floats, Ints, equal_rows, pieces
from curvetest.model.model import Model
from curvetest.model.noise import NoiseGrid
from curvetest.model.rows import MOST_CELLS, Rows
from curvetest.model.terms import ADJUST, CHUNK_ROWS, LEVEL
from curvetest.model.working import Weights, Working
from curvetest.solve.cells import Cells
from curvetest.solve.gls import GLS
from curvetest.solve.grid import Grid
from curvetest.solve.marginal import Marginal
from curvetest.solve.products import Products
from curvetest.solve.student import Mixture

UNLIKELY_NOISE = 0.03  # of the likeliest model's weight
CROWD = 32  # series, whose shared factorisations repay a batch of their own
AVERAGING_STEPS, AVERAGING_PACE = 5, 0.3  # whole steps would swing between too much information and none
RULED_OUT = 30.0  # in log mass, behind the best noise model


@dataclass(frozen=True)
class Posterior:
    """`predictor` is the fit under independent noise, at which y is linearised, and `converged` is per series.

    The noise models are weighed when something is first asked of it. A copy with the same rows and the same working
    response shares its `cells`.
    """

    model: Model
    y: Floats
    predictor: Floats
    weights: Weights
    converged: Bools
    working: Working
    _cells: Cells | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not self._cells or self._cells.rows is not self.model.rows or self._cells.working is not self.working:
            object.__setattr__(self, "_cells", Cells(self.model.rows, self.working))

    def __len__(self) -> int:
        return len(self.y)

    def series(self, chosen: Ints) -> "Posterior":
        if len(chosen) == len(self) and (chosen == np.arange(len(self))).all():
            return self
        arrays = (self.y[chosen], self.predictor[chosen], self.weights.series(chosen), self.converged[chosen])
        part = Posterior(self.model.series(chosen), *arrays, self.working.series(chosen))
        known = vars(self)  # what has been worked out for the batch need not be again
        vars(part).update({name: known[name].series(chosen) for name in known.keys() & {"noise", "products", "grid"}})
        return part

    def alike(self, most_own: int) -> Iterator[tuple[Ints, "Posterior"]]:
        """Crowds of series with equal weights, which share their factorisations; then the rest, so many at a time."""
        batches = _crowds(self.working.precision * self.working.weight, len(self), most_own)
        return ((chosen, self.series(chosen)) for chosen in batches)

    def by_likely_noise(self) -> Iterator[tuple[Ints, "Posterior"]]:
        """Crowds of series that allow the same noise models, and then the rest, each without the models ruled out."""
        allowed = self.model.noise.allowed
        batches = [np.arange(len(self))] if allowed is None else _crowds(allowed, len(self), len(self))
        for chosen in batches:
            part = self.series(chosen)
            if len(batches) > 1 and allowed is not None:
                part = part.under_noise(part.model.noise.allowing(allowed[chosen]))
            yield chosen, part

    def under(self, model: Model) -> "Posterior":
        """Other terms or noise models, for the same working response."""
        return replace(self, model=model)

    def under_noise(self, noise: NoiseGrid) -> "Posterior":
        """Other noise models. Those that have been solved here are not solved again."""
        if noise is self.model.noise:
            return self
        other = self.under(replace(self.model, noise=noise))
        if "products" in vars(self) and self.model.rows.subject is None and (kept := self.noise.places_of(other.noise)):
            known = self.products.models(np.array(kept))
            odds = known.log_prior - self.noise.log_prior[:, kept]
            vars(other)["products"] = replace(known, log_prior=other.noise.log_prior + odds)
        return other

    @cached_property
    def whitened(self) -> tuple[Floats, Floats]:
        """Under the only noise model that it has."""
        return self.gls.whitened(self.noise)

    def bounded(self) -> "Posterior":
        """Such that an event where hardly any was expected has a bounded influence, as a score needs."""
        if not self.model.family.counts:
            return self
        return replace(self, working=self.model.family.linearised(self.y, self.predictor, self.weights, bounded=True))

    def without_spread(self, series: Bools) -> "Posterior":
        """In which the marked series' rows count alike all along the axis."""
        weights = replace(self.weights, spread=np.where(series[:, None], 1, self.weights.spread))
        return replace(self, weights=weights, working=self.model.family.linearised(self.y, self.predictor, weights))

    def within_limits(self) -> "Posterior":
        """For a band. Far beyond a limit the likelihood is flat, and its curvature does not show the limit at all.

        So the information is averaged over the posterior, as in a variational approximation.
        """
        working, family, cells = self.working, self.model.family, self.model.rows.cells
        if not family.needs_sd:
            return self
        design, held = GLS(replace(self.model, absorption=None), self.cells).design, self
        doubt = np.ones(self.y.shape)
        for step in range(AVERAGING_STEPS):
            variance = np.vecdot(design @ held.grid.joint().covariance, design)
            found = cells.repeat(np.sqrt(np.maximum(variance, 1e-200)))
            doubt = doubt * (found / doubt) ** (AVERAGING_PACE if step else 1)
            gain = family.unseen_information(self.predictor, self.weights, working.sd, doubt) * self.weights.trust
            factor = 1 + gain / (self.cells.row_weight + 1e-300)
            held = replace(self, working=working.firmer(factor))
        return held

    def with_all_noise(self) -> "Posterior":
        """For a model whose noise has been shortlisted already."""
        vars(self)["noise"] = self.model.noise
        return self

    def likely_noise(self, weight: Floats) -> NoiseGrid:
        """The noise models that matter to an estimate, given their posterior weights, (series, models)."""
        if self.model.rows.subject is not None:
            return self.model.noise
        return self.noise.allowing(weight > UNLIKELY_NOISE * weight.max(axis=1, keepdims=True))

    @property
    def cells(self) -> Cells:
        assert self._cells
        return self._cells

    @cached_property
    def gls(self) -> GLS:
        return GLS(self.model, self.cells)

    @property
    def short(self) -> bool:
        """Whether the residuals alone are too few to choose among the noise models."""
        return self.model.rows.subject is None and bool(self.model.rows.units.sizes.max() <= 2 * MOST_CELLS)

    @property
    def likeliest_noise(self) -> NoiseGrid:
        """Each series' own, by its residuals."""
        grid = self.model.noise
        return grid if len(grid) == 1 or grid.independent else grid.picking(self.noise_masses.argmax(axis=1))

    @cached_property
    def noise(self) -> NoiseGrid:
        """The noise models worth solving: all, unless the residuals of a long record rule some out.

        With subjects it is the one that suits them best, as a working covariance.
        """
        grid, rows = self.model.noise, self.model.rows
        if len(grid) == 1 or grid.independent or self.short or grid.allowed is not None:
            return grid
        if rows.subject is not None:
            return self.likeliest_noise
        mass = self.noise_masses
        return grid.take(np.flatnonzero((mass.max(axis=1, keepdims=True) - mass).min(axis=0) < RULED_OUT))

    @cached_property
    def noise_masses(self) -> Floats:
        """Of the residuals under each of the model's noise models. The middle of a very long record speaks for it."""
        rows = self.model.rows
        share = min(8 * CHUNK_ROWS / len(rows.cells), 1) if rows.subject is None else 1
        low, high = rows.levels[np.rint((len(rows.levels) - 1) * (0.5 + np.array([-share, share]) / 2)).astype(int)]
        middle = np.flatnonzero((rows.u >= low) & (rows.u <= high)) if share < 1 else slice(None)
        residual = self.working.rows(middle)
        residual = replace(residual, y=residual.y - self.predictor[:, middle])
        model = replace(self.model, rows=rows.take(middle) if share < 1 else rows, terms=(LEVEL,))
        marginal = Marginal.of(GLS(model, Cells(model.rows, residual)).products(model.noise), model.terms)
        return marginal.weigh(np.zeros(marginal.dof.shape))[1]

    @cached_property
    def products(self) -> Products:
        return self.gls.products(self.noise)

    def marginal(self, first: str) -> Marginal:
        """For the term of this name and those after it."""
        if first not in self._marginals:
            fixed = self.model.terms[: list(self.model.slices).index(first)]
            self._marginals[first] = Marginal.of(self.products, fixed, self.noise.empirical)
        return self._marginals[first]

    @cached_property
    def _marginals(self) -> dict[str, Marginal]:
        return {}

    @cached_property
    def grid(self) -> Grid:
        learnt, noise = self.model.learnt, self.noise
        marginal = (
            self.marginal(learnt.name) if learnt else Marginal.of(self.products, self.model.terms, noise.empirical)
        )
        if noise.allowed is not None:
            marginal = marginal.hypotheses(np.flatnonzero(noise.allowed[:, marginal.noise].any(axis=0)))
        return Grid.of(marginal, learnt)

    @property
    def spent_dof(self) -> Floats:
        """The effective number of coefficients, (series, 1)."""
        whole = (self.products.count + self.products.prior_dof)[:, self.grid.marginal.noise]
        return np.asarray(np.vecdot(self.grid.hypothesis_weight, whole - self.grid.dof)[:, None])

    def __getitem__(self, name: str) -> Floats:
        """The posterior mean of a term's coefficients, (series, size)."""
        return self.mean[:, self.model.slices[name]]

    @cached_property
    def mean(self) -> Floats:
        return self.grid.mean()

    def functional(self, name: str, weights: Floats) -> Floats:
        """Weights on one term's coefficients, (..., size), as weights on all."""
        whole = np.zeros((*weights.shape[:-1], self.model.size))
        whole[..., self.model.slices[name]] = weights
        return whole

    def linear(self, name: str, weights: Floats) -> Mixture:
        """The distribution of a weighted sum of a term's coefficients."""
        return self.grid.linear(self.functional(name, weights))

    @property
    def adjustment(self) -> Floats:
        return self.adjustment_in(self.model.rows)

    def adjustment_in(self, rows: Rows) -> Floats:
        """The covariates' part of the linear predictor in these rows, (series, n)."""
        if ADJUST not in self.model.slices:
            return np.zeros((len(self), len(rows)))
        return self.model.values(self.mean, ADJUST, inputs=rows.inputs)

    @property
    def given(self) -> Floats:
        """y as it was given, with NaN for a missing value."""
        return np.where(self.weights.present > 0, self.y, np.nan)

    @property
    def outliers(self) -> Bools:
        """The rows that lost most of their weight."""
        return np.asarray(np.broadcast_to((self.weights.trust < 0.5) & (self.weights.present > 0), self.y.shape))

    @cached_property
    def residuals(self) -> Floats:
        """Pearson's, (series, n)."""
        return self.residuals_from(self.predictor)

    def residuals_from(self, fitted: Floats) -> Floats:
        known = self.model.family.known(self.predictor)
        variance = 1.0 if known is None else known + self.weights.excess * self.model.family.dispersed
        return np.asarray((self.working.y - fitted) / np.sqrt(variance) / self.weights.spread)

    @cached_property
    def kurtosis(self) -> Floats:
        return excess_kurtosis(self.residuals, self.working.weight)


def _crowds(rows: Floats | Bools, count: int, most_own: int) -> list[Ints]:
    """Of so many series, those that have a row in common with many others; then the rest, so many at a time."""
    crowds = [np.arange(count)] if len(rows) == 1 else [chosen for chosen in equal_rows(rows) if len(chosen) > CROWD]
    own = np.ones(count, dtype=bool)
    for chosen in crowds:
        own[chosen] = False
    return [*crowds, *pieces(np.flatnonzero(own), most_own)]


def excess_kurtosis(residuals: Floats, weight: Floats) -> Floats:
    """Beyond two of its standard errors, (series, 1)."""
    squares, count = residuals**2 * weight, weight.sum(axis=1, keepdims=True)
    squares /= squares.sum(axis=1, keepdims=True) + 1e-300
    return np.asarray(np.maximum(count * np.vecdot(squares, squares)[:, None] - 3 - 2 * np.sqrt(24 / count), 0))
