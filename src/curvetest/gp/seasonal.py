"""A polynomial with a flat prior, plus the harmonics of one cycle."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.basis import harmonics, polynomials
from curvetest.gp.moments import CHUNK_ROWS, Moments, forward_solve, moments
from curvetest.gp.noise import WHITE, NoiseGrid
from curvetest.gp.posterior import Posterior, log_sum, through
from curvetest.gp.rows import Rows

# How a cycle's variance falls from one harmonic to the next, as a power of its number, and the prior of each:
# a sine, a smooth wave, a sawtooth, a train of spikes.
SHAPES = {np.inf: 0.55, 4.0: 0.1, 2.0: 0.17, 0.6: 0.18}
# The cycle's variance over the noise variance of one harmonic coefficient, and the prior of each.
STRENGTHS = {6.0: 0.3, 20.0: 0.35, 80.0: 0.25, 1e3: 0.07, 3e4: 0.02, 3e6: 0.007, 1e10: 0.003}
MOST_HARMONICS = 8
ROWS_PER_HARMONIC = 7
PHASES = 64
FEWEST_FOR_SHORTLIST = 4  # harmonics; fewer are cheap enough to solve under every noise model
UNLIKELY_NOISE = 5.0  # in log evidence, behind the best
ALIASED = 0.03  # a harmonic that adds less than this share to the columns before it is left out


@dataclass(frozen=True)
class Seasonal:
    """The model. Its coefficients are `terms` polynomials, then a cosine and a sine for each harmonic."""

    terms: int
    harmonics: int = 0

    def design(self, u: Floats, frequency: Floats | float = 0.0) -> Floats:
        """Shape (n, p) for one frequency, in cycles per span, and (frequencies, n, p) for several."""
        waves = harmonics(np.multiply.outer(frequency, u - 0.5), self.harmonics)
        trend = np.broadcast_to(polynomials(u, self.terms), (*waves.shape[:-1], self.terms))
        return np.concatenate([trend, waves], axis=-1)

    def fit(
        self, rows: Rows, grid: NoiseGrid, frequency: Floats | float = 0.0, previous: Floats | None = None
    ) -> Posterior:
        """At one frequency, or one per series. Size 0 has no cycle, and half the prior.

        Given each series' `previous` coefficients, one more follows the polynomials: the step to a better frequency.
        """
        if previous is None:
            distinct, which = np.unique(np.broadcast_to(frequency, len(rows.y)), return_inverse=True)
            sums = moments(rows, grid, lambda u: self.design(u, distinct), which)
            return self.posterior(sums)
        turned = self._turned(previous)[..., None]

        def extended(u: Floats) -> Floats:
            columns = self.design(u, frequency)
            drift = columns[..., self.terms :] @ turned * (u - 0.5)[:, None]
            return np.concatenate([columns[..., : self.terms], drift, columns[..., self.terms :]], axis=-1)

        return self.posterior(moments(rows, grid, extended, np.arange(len(rows.y))))

    def shortlisted_fit(
        self, rows: Rows, grid: NoiseGrid, frequency: Floats, previous: Floats | None = None, null_too: bool = False
    ) -> Posterior:
        """`fit`, under the noise models that suit a quick fit's residuals, or with `null_too` the data themselves."""
        if self.harmonics < FEWEST_FOR_SHORTLIST or len(grid) == 1:
            return self.fit(rows, grid, frequency, previous)
        waves = self.fit(rows, WHITE, frequency).mean() if previous is None else previous
        versions = [rows.y - self.values(waves, rows.x, frequency), rows.y][: 1 + null_too]
        both = replace(rows.series(np.tile(np.arange(len(rows.y)), len(versions))), y=np.vstack(versions))
        log_mass = Seasonal(self.terms).fit(both, grid).log_mass.reshape(len(versions), len(rows.y), len(grid))
        likely = (log_mass > log_mass.max(axis=-1, keepdims=True) - UNLIKELY_NOISE).any(axis=0)
        # Each series keeps to its own list, whichever others it is solved with.
        anywhere = np.flatnonzero(likely.any(axis=0))
        posterior = self.fit(rows, grid.take(anywhere.tolist()), frequency, previous)
        return posterior.reweighted(np.where(likely[:, anywhere, None], 0, -1e12))

    def pilot(self, rows: Rows, frequency: Floats | float = 0.0) -> Floats:
        """A quick fit under independent noise, at the rows, (series, n)."""
        return self.values(self.fit(rows, WHITE, frequency).mean(), rows.x, frequency)

    def values(self, coefficients: Floats, u: Floats, frequency: Floats | float = 0.0) -> Floats:
        chunks = np.split(u, range(CHUNK_ROWS, len(u), CHUNK_ROWS))
        if np.ndim(frequency) == 0:
            return np.hstack([coefficients @ self.design(chunk, frequency).T for chunk in chunks])
        return np.hstack([(self.design(chunk, frequency) @ coefficients[..., None])[..., 0] for chunk in chunks])

    def shape(self, posterior: Posterior) -> Floats:
        """Per series: half the cycle's range and its standard error, the phase of its peak from the middle of the
        record and its standard error, and their degrees of freedom."""
        coefficients = posterior.mean()
        waves, turned = coefficients[:, -2 * self.harmonics :], self._turned(coefficients)
        phases = np.arange(PHASES) / PHASES
        cycle = waves @ harmonics(phases, self.harmonics).T
        extremes = phases[np.array([cycle.argmax(axis=1), cycle.argmin(axis=1)])]
        columns = harmonics(extremes, self.harmonics)
        bend = np.abs(np.vecdot(columns, self._turned(turned))) + 1e-150
        extremes += np.clip(np.vecdot(columns, turned) / bend * [[1], [-1]], -1 / PHASES, 1 / PHASES)
        top, bottom = harmonics(extremes, self.harmonics)
        padding = [(0, 0), (coefficients.shape[1] - waves.shape[1], 0)]
        half_range = posterior.linear(np.pad(top - bottom, padding) / 2)
        phase_error = np.minimum(posterior.linear(np.pad(self._turned(top), padding)).spread / bend[0], 0.25)
        return np.column_stack([half_range.mean, half_range.spread, extremes[0], phase_error, half_range.typical_dof])

    def _turned(self, coefficients: Floats) -> Floats:
        """The harmonic coefficients of the cycle's derivative with respect to its phase."""
        waves = np.ascontiguousarray(coefficients[:, -2 * self.harmonics :]).view(complex)
        return np.asarray((waves * (-2j * np.pi * np.arange(1, self.harmonics + 1))).view(float))

    def posterior(self, sums: Moments) -> Posterior:
        """Each harmonic's prior applies to what it adds to the columns before it, relative to the noise there.

        So one Cholesky factor serves every shape and strength, and without a cycle the scores are exactly
        standard normal, whatever the design.
        """
        size = sums.gram.shape[-1]
        flat = size - 2 * self.harmonics
        diagonal = np.diagonal(sums.gram, axis1=-2, axis2=-1)
        typical = diagonal.copy()
        typical[..., flat:] = ((diagonal[..., flat::2] + diagonal[..., flat + 1 :: 2]) / 2).repeat(2, axis=-1)
        lower = np.linalg.cholesky(sums.gram + (1e-11 * typical + 1e-200)[..., None] * np.eye(size))
        aliased = np.diagonal(lower, axis1=-2, axis2=-1) ** 2 < ALIASED * typical * (np.arange(size) >= flat)
        if (some := aliased.any(axis=-1)).any():
            silence = np.where(aliased, 1e12, 1e-11) * typical + 1e-200
            lower[some] = np.linalg.cholesky(sums.gram[some] + silence[some][..., None] * np.eye(size))
        factor = forward_solve(lower, np.eye(size)).mT
        score = through(sums.cross, factor, sums.owner)
        ratio, log_prior = cycle_priors(self.harmonics)
        log_det = 2 * np.log(np.diagonal(lower, axis1=-2, axis2=-1)[..., :flat]).sum(axis=-1)
        return Posterior.weigh(sums, factor, score, np.repeat(ratio, 2, axis=1)[None, None], log_prior, log_det)


def with_cycle(posterior: Posterior) -> Posterior:
    """Given that there is a cycle."""
    return posterior.given_sizes(slice(1, None))


def log_cycle_factor(posterior: Posterior) -> Floats:
    """The log Bayes factor for the cycle, (series,)."""
    return with_cycle(posterior).log_evidence - log_sum(posterior.log_mass[..., 0])


def harmonic_count(levels: int) -> int:
    """As many harmonics as this many distinct positions can support."""
    return int(np.clip(levels // ROWS_PER_HARMONIC, 1, MOST_HARMONICS))


@cache
def cycle_priors(count: int) -> tuple[Floats, Floats]:
    """Prior variance ratios (sizes, harmonics) and log priors (sizes,), beginning with no cycle at all."""
    if not count:
        return np.zeros((1, 0)), np.zeros(1)
    shares = np.array([np.arange(1.0, count + 1) ** -power for power in SHAPES])
    ratio = np.multiply.outer(list(STRENGTHS), shares / shares.sum(axis=1, keepdims=True)).reshape(-1, count)
    prior = np.outer(list(STRENGTHS.values()), list(SHAPES.values())).ravel()
    return np.vstack([np.zeros(count), ratio]), np.log(np.concatenate([[1.0], prior]) / 2)
