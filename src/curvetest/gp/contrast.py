"""What several groups say about their differences, once their common curve is integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.gp.basis import polynomials, spline_centres
from curvetest.gp.moments import Moments
from curvetest.gp.noise import Noise, NoiseGrid
from curvetest.gp.posterior import Posterior, normalised
from curvetest.gp.score import Alternative, ScoreEvidence, score_test
from curvetest.gp.smooth import Smooth, hedged, matern_root, sceptical
from curvetest.gp.student import Joint, doubtful_dof

# The common curve is fitted this many prior sizes rougher than the evidence asks. Otherwise what it smooths away
# would show as a difference between groups that were measured in different places.
UNDERSMOOTHING = 3
# The prior over how groups differ: Matérn gaps of each length, then the common curve raised, scaled, or moved along x.
GAP_LENGTHS = {0.6: 0.42, 0.12: 0.17, 0.04: 0.15}
SHIFTED, SCALED, MOVED = 0.07, 0.14, 0.05
MOST_TESTED = 96  # coefficients, over all the groups
LEAST_TESTED = 4  # per group
_KNOWN = NoiseGrid((Noise(1.0, stated=True),))


@dataclass(frozen=True)
class Groups:
    """Each group's moments in units of its own noise: `gram` (groups, p, p), `cross` (groups, p), `dof` (groups,).

    `doubt` is the posterior variance of the log of the noise's power, across the noise models.
    """

    model: Smooth
    gram: Floats
    cross: Floats
    dof: Floats
    doubt: float

    @classmethod
    def of(cls, model: Smooth, fits: Sequence[tuple[Moments, Posterior]], independent: float = 1.0) -> "Groups":
        """From each group's own fit to one series. The groups share a noise model, but not its variance.

        Fits that overlap in their data count only for the share of it that is `independent`.
        """
        log_prior = np.log([noise.prior for noise in fits[0][0].grid.models])
        weight = normalised(
            log_prior + independent * sum(posterior.noise_log_mass[0] - log_prior for _, posterior in fits)
        )
        grams, crosses, dofs, doubts = [], [], [], []
        for sums, posterior in fits:
            variance = posterior.noise_variance()[0]
            log_precision = np.log(sums.gram[0, :, 0, 0] / variance)
            typical = weight @ log_precision
            share = weight / variance / (weight @ np.exp(log_precision - typical))
            grams.append(np.tensordot(share, sums.gram[0], 1))
            crosses.append(share @ sums.cross[0])
            dofs.append(independent / (weight @ (1 / posterior.noise_dof[0])))
            doubts.append(weight @ (log_precision - typical) ** 2)
        return cls(model, np.array(grams), np.array(crosses), np.array(dofs), float(np.mean(doubts)))

    def take(self, groups: list[int]) -> "Groups":
        return replace(self, gram=self.gram[groups], cross=self.cross[groups], dof=self.dof[groups])

    def plus(self, curve: Floats) -> "Groups":
        """With these coefficients added to every group's curve."""
        return replace(self, cross=self.cross + self.gram @ curve)

    def common_curve(self) -> Floats:
        return self._common(False).mean

    def test(self, contrasts: Floats, free_levels: bool) -> ScoreEvidence:
        """That the curves differ along none of the orthonormal `contrasts`, (groups, k)."""
        common = self._common(free_levels)
        basis, shapes = _shapes(common.mean, self.model.size, contrasts.shape[1])
        score, information = common.profile(contrasts, basis)
        alternatives = [Alternative(np.kron(np.eye(contrasts.shape[1]), shape), prior) for shape, prior in shapes]
        return score_test(score[None], information, alternatives, self._dof(contrasts))

    def gap(self, loading: Floats) -> Joint:
        """The coefficients of the curve that each group adds `loading` times to the common one."""
        # Measured from the best known group, so that the common curve is as well known as can be.
        centred = (loading - np.average(loading, weights=self.gram[:, 0, 0]))[:, None]
        score, information = self._common(False).profile(centred, np.eye(self.gram.shape[-1]))
        posterior = self.model.posterior(_known_variance(information, score))
        return replace(hedged(posterior, sceptical(posterior).joint()), dof=self._dof(centred))

    def _common(self, free_levels: bool) -> "_Common":
        gram, cross = self.gram, self.cross
        if free_levels:
            level = gram[:, 0] / gram[:, :1, 0]
            cross = cross - level * cross[:, :1]
            gram = gram - (1 - 1e-9) * level[:, :, None] * gram[:, None, 0]
        pooled = self.model.posterior(_known_variance(gram.sum(axis=0), cross.sum(axis=0)))
        sizes = pooled.shrink.shape[2]
        rougher = pooled.shrink[0][:, np.minimum(np.arange(sizes) + UNDERSMOOTHING, sizes - 1)]
        root = pooled.factor[0] * np.sqrt(np.einsum("kc,kcp->kp", pooled.weight[0], rougher))[:, None]
        return _Common(gram, cross, (root @ root.mT).sum(axis=0), pooled.mean()[0])

    def _dof(self, contrasts: Floats) -> float:
        """Welch's, in which the least precise groups dominate, less what doubt about the noise model costs."""
        variance = (contrasts**2).sum(axis=1) / self.gram[:, 0, 0]
        return float(doubtful_dof(1 / ((variance / variance.sum()) ** 2 @ (1 / self.dof)), self.doubt))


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
    """Moments, (p, p) and (p,), whose noise variance is one."""
    ridged = gram + 1e-12 * np.trace(gram) * np.eye(len(gram))
    total = np.full((1, 1), 1.001 * cross @ np.linalg.solve(ridged, cross))
    return Moments(gram[None, None], cross[None, None], total, np.zeros((1, 1)), np.full(1, 1e3), np.ones(1), _KNOWN)


def _shapes(common: Floats, size: int, contrasts: int) -> tuple[Floats, list[tuple[Floats, float]]]:
    """A small basis (p, q) for the gaps, and each prior's covariance in it."""
    curve = polynomials(spline_centres(size), 2) @ common[:2] + common[2:]
    roots = [matern_root(size, length) for length in GAP_LENGTHS]
    roots += [np.ones((size, 1)), (curve - curve.mean())[:, None], np.gradient(curve)[:, None]]
    roots = [root / (np.linalg.norm(root) + 1e-150) for root in roots]
    tested = min(size, 24, max(MOST_TESTED // contrasts, LEAST_TESTED))
    together = np.hstack(roots)
    modes = np.linalg.eigh(together @ together.T)[1][:, -tested:]
    reduced = [modes.T @ root for root in roots]
    priors = [*GAP_LENGTHS.values(), SHIFTED, SCALED, MOVED]
    return np.vstack([np.zeros((2, tested)), modes]), [(r @ r.T, p) for r, p in zip(reduced, priors, strict=True)]


def among(groups: int) -> Floats:
    """Orthonormal contrasts, (groups, groups - 1), that span every difference."""
    index: Ints = np.arange(1, groups)
    return np.asarray(
        (np.tri(groups - 1, groups).T - np.eye(groups, groups - 1, -1) * index) / np.sqrt(index * (index + 1))
    )
