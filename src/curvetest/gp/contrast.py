"""What several groups say about their differences, once their common curve is integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.gp.basis import polynomials, spline_centres
from curvetest.gp.moments import Moments
from curvetest.gp.noise import Noise, NoiseGrid
from curvetest.gp.posterior import Posterior, averaged_tail, normalised
from curvetest.gp.score import Alternative, ScoreEvidence, score_test
from curvetest.gp.smooth import Smooth, matern_root, sceptical
from curvetest.gp.student import Joint

# The common curve is fitted this many prior sizes rougher than the evidence asks. Otherwise what it smooths away
# would show as a difference between groups that were measured in different places.
UNDERSMOOTHING = 3
# The prior over how groups differ: Matérn gaps of each length, then the common curve made larger, and moved along x.
GAP_LENGTHS = {1.5: 0.25, 0.35: 0.3, 0.12: 0.17, 0.04: 0.08}
SCALED, MOVED = 0.14, 0.06
MOST_TESTED = 96  # coefficients, over all the groups
LEAST_TESTED = 4  # per group
NEGLIGIBLE_NOISE = 1e-4


@dataclass(frozen=True)
class Groups:
    """Each group's moments, divided by its own noise variance, under the noise models that remain plausible.

    `gram` is (models, groups, p, p) and `cross` (models, groups, p). `dof` is (models, groups).
    """

    model: Smooth
    gram: Floats
    cross: Floats
    dof: Floats
    weight: Floats

    @classmethod
    def of(cls, model: Smooth, fits: Sequence[tuple[Moments, Posterior]]) -> "Groups":
        """From each group's own fit to one series. The groups share a noise model, but not its variance."""
        log_prior = np.log([noise.prior for noise in fits[0][0].grid.models])
        weight = normalised(log_prior + sum(posterior.noise_log_mass[0] - log_prior for _, posterior in fits))
        kept = np.flatnonzero(weight > NEGLIGIBLE_NOISE)
        variance = np.array([posterior.noise_variance()[0, kept] for _, posterior in fits]).T
        dof = np.array([posterior.dof[0, np.searchsorted(posterior.noise, kept)] for _, posterior in fits]).T
        gram = np.stack([sums.gram[0, kept] for sums, _ in fits], axis=1) / variance[..., None, None]
        cross = np.stack([sums.cross[0, kept] for sums, _ in fits], axis=1) / variance[..., None]
        return cls(model, gram, cross, dof, weight[kept] / weight[kept].sum())

    def take(self, groups: Sequence[int]) -> "Groups":
        return replace(self, gram=self.gram[:, groups], cross=self.cross[:, groups], dof=self.dof[:, groups])

    def test(self, contrasts: Floats, free_levels: bool) -> ScoreEvidence:
        """That the curves differ along none of the orthonormal `contrasts`, (groups, k)."""
        log_factors: dict[int, Floats] = {}

        def tail_under(noise: int) -> Floats:
            common = self._common(noise, free_levels)
            basis, shapes = _shapes(common.mean, self.model.size, contrasts.shape[1])
            score, information = common.profile(contrasts, basis)
            alternatives = [Alternative(np.kron(np.eye(contrasts.shape[1]), shape), prior) for shape, prior in shapes]
            found = score_test(score[None], information, alternatives, self._dof(noise, contrasts))
            log_factors[noise] = found.log_bayes_factor
            return found.pvalue

        pvalue = averaged_tail(self.weight, tail_under)
        # The weights are those of separate curves, so it is the inverse of the Bayes factor that they average.
        weight = self.weight[list(log_factors)]
        inverse = np.log(weight / weight.sum()) - np.concatenate(list(log_factors.values()))
        return ScoreEvidence(-np.logaddexp.reduce(inverse, keepdims=True), pvalue)

    def gap(self, loading: Floats) -> Joint:
        """The coefficients of the curve that each group adds `loading` times to the common one."""
        order = np.argsort(-self.weight, kind="stable")
        likely = order[np.cumsum(self.weight[order]) - self.weight[order] < 0.97]
        # Measured from the best known group, so that the common curve is as well known as can be.
        share = self.gram[likely[0], :, 0, 0]
        centred = (loading - share @ loading / share.sum())[:, None]
        identity = np.eye(self.gram.shape[-1])
        parts = [self._common(noise, False).profile(centred, identity) for noise in likely]
        cross, gram = (np.array(arrays) for arrays in zip(*parts, strict=True))
        posterior = sceptical(self.model.posterior(_known_variance(gram, cross)))
        joint = posterior.with_noise(np.log(self.weight[likely])[None]).joint()
        return replace(
            joint, dof=1 / np.average([1 / self._dof(k, centred) for k in likely], weights=self.weight[likely])
        )

    def _common(self, noise: int, free_levels: bool) -> "_Common":
        gram, cross = self.gram[noise], self.cross[noise]
        if free_levels:
            level = gram[:, 0] / gram[:, :1, 0]
            cross = cross - level * cross[:, :1]
            gram = gram - (1 - 1e-9) * level[:, :, None] * gram[:, None, 0]
        pooled = self.model.posterior(_known_variance(gram.sum(axis=0)[None], cross.sum(axis=0)[None]))
        sizes = pooled.shrink.shape[2]
        rougher = pooled.shrink[0][:, np.minimum(np.arange(sizes) + UNDERSMOOTHING, sizes - 1)]
        root = pooled.factor[0] * np.sqrt(np.einsum("kc,kcp->kp", pooled.weight[0], rougher))[:, None]
        return _Common(gram, cross, (root @ root.mT).sum(axis=0), pooled.mean()[0])

    def _dof(self, noise: int, contrasts: Floats) -> float:
        """Welch's: the least precise groups dominate a comparison."""
        variance = (contrasts**2).sum(axis=1) / self.gram[noise, :, 0, 0]
        return float(1 / ((variance / variance.sum()) ** 2 @ (1 / self.dof[noise])))


@dataclass(frozen=True)
class _Common:
    """The groups' moments, and the posterior covariance and mean of a curve common to them."""

    gram: Floats
    cross: Floats
    covariance: Floats
    mean: Floats

    def profile(self, contrasts: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """The score and information of the coefficients, in `basis`, of one gap curve per contrast."""
        size = contrasts.shape[1] * basis.shape[1]
        residual = self.cross - self.gram @ (self.covariance @ self.cross.sum(axis=0))
        reduced = basis.T @ self.gram
        shared = np.tensordot(contrasts.T, reduced, 1).reshape(size, -1)
        own = np.tensordot(contrasts.T[:, None] * contrasts.T, reduced @ basis, 1).swapaxes(1, 2).reshape(size, size)
        information = own - shared @ self.covariance @ shared.T
        return (contrasts.T @ residual @ basis).ravel(), (information + information.T) / 2


def _known_variance(gram: Floats, cross: Floats) -> Moments:
    """Moments, (models, p, p) and (models, p), whose noise variance is one."""
    models = len(gram)
    grid = NoiseGrid((Noise(1.0, stated=True),) * models)
    ridged = gram + 1e-12 * np.trace(gram, axis1=1, axis2=2)[:, None, None] * np.eye(gram.shape[-1])
    total = np.vecdot(cross, np.linalg.solve(ridged, cross[..., None])[..., 0]) * 1.001
    return Moments(gram[None], cross[None], total[None], np.zeros((1, models)), np.full(1, 1e3), np.ones(1), grid)


def _shapes(common: Floats, size: int, contrasts: int) -> tuple[Floats, list[tuple[Floats, float]]]:
    """A small basis (p, q) for the gaps, and each prior's covariance in it."""
    curve = polynomials(spline_centres(size), 2) @ common[:2] + common[2:]
    roots = [matern_root(size, length) for length in GAP_LENGTHS]
    roots += [(curve - curve.mean())[:, None], np.gradient(curve)[:, None]]
    roots = [root / (np.linalg.norm(root) + 1e-150) for root in roots]
    tested = min(size, 24, max(MOST_TESTED // contrasts, LEAST_TESTED))
    together = np.hstack(roots)
    modes = np.linalg.eigh(together @ together.T)[1][:, -tested:]
    reduced = [modes.T @ root for root in roots]
    priors = [*GAP_LENGTHS.values(), SCALED, MOVED]
    return np.vstack([np.zeros((2, tested)), modes]), [(r @ r.T, p) for r, p in zip(reduced, priors, strict=True)]


def among(groups: int) -> Floats:
    """Orthonormal contrasts, (groups, groups - 1), that span every difference."""
    index: Ints = np.arange(1, groups)
    return np.asarray(
        (np.tri(groups - 1, groups).T - np.eye(groups, groups - 1, -1) * index) / np.sqrt(index * (index + 1))
    )
