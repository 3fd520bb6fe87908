"""What several groups say about their differences, once their common curve is integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.gp.basis import polynomials, spline_centres
from curvetest.gp.moments import Moments, unit_scatter
from curvetest.gp.noise import Noise, NoiseGrid
from curvetest.gp.posterior import normalised
from curvetest.gp.score import Alternative, ScoreEvidence, score_test
from curvetest.gp.smooth import Smooth, Solution, hedged, matern_root, sceptical
from curvetest.gp.student import Joint, cautious_tail, doubtful_dof

# The common curve is fitted this many prior sizes rougher than the evidence asks. Otherwise what it smooths away
# would show as a difference between groups that were measured in different places.
UNDERSMOOTHING = 3
# The prior over how groups differ: Matérn gaps of each length, then the common curve raised, scaled, or moved along x.
GAP_LENGTHS = {0.6: 0.42, 0.12: 0.15, 0.04: 0.05}
SHIFTED, SCALED, MOVED = 0.06, 0.14, 0.08
BUMPED, BUMPS, BUMP_WIDTH = 0.22, 14, 0.045  # a single gap may also be a lone bump, at one of several places
MOST_TESTED = 96  # coefficients, over all the groups
LEAST_TESTED = 4  # per group
NEGLIGIBLE_NOISE = 1e-12
MODEL_UNITS = 3.0  # the model of the subjects is trusted as much as the scatter of this many
_KNOWN = NoiseGrid((Noise(1.0, stated=True),))


@dataclass(frozen=True)
class Groups:
    """Each group's moments in units of its own noise: `gram` (groups, p, p), `cross` (groups, p), `dof` (groups,).

    With subjects, `cross` is seen to vary by `gram + excess`, where the model says `gram`.
    Each noise model has a posterior `weight` and a `wary` one, and would change the log of the precision by `doubt`.
    """

    model: Smooth
    gram: Floats
    cross: Floats
    excess: Floats
    dof: Floats
    weight: Floats
    wary: Floats
    doubt: Floats

    @classmethod
    def of(cls, model: Smooth, fits: Sequence[Solution], independent: float = 1.0) -> "Groups":
        """From each group's own fit to one series. The groups share a noise model, but not its variance.

        Fits that overlap in their data count only for the share of it that is `independent`.
        """
        grid = fits[0].sums.grid
        evidence = independent * np.sum([fit.posterior.noise_log_mass[0] - grid.log_prior for fit in fits], axis=0)
        weight = normalised(evidence + grid.log_prior)
        units = independent * sum(len(fit.binned.unit_starts) for fit in fits)
        parts = []
        for fit in fits:
            variance = fit.posterior.noise_variance()[0]
            log_precision = np.log(fit.sums.gram[0, :, 0, 0] / variance)
            doubt = log_precision - weight @ log_precision
            share = weight / variance / (weight @ np.exp(doubt))
            gram = np.tensordot(share, fit.sums.gram[0], 1)
            excess = np.zeros_like(gram)
            if fit.binned.unit is not None:
                seen = unit_scatter(fit.binned, grid, model.design, fit.posterior.mean()[0], share) / independent
                excess = (seen - gram) * units / (units + MODEL_UNITS)
            dof = independent / (weight @ (1 / fit.posterior.noise_dof[0]))
            parts.append((gram, share @ fit.sums.cross[0], excess, dof, doubt))
        gram, cross, excess, dof, doubt = map(np.array, zip(*parts, strict=True))
        return cls(model, gram, cross, excess, dof, weight, grid.wary(evidence + grid.log_prior), doubt.mean(axis=0))

    def take(self, groups: list[int]) -> "Groups":
        return replace(self, **{name: getattr(self, name)[groups] for name in ("gram", "cross", "excess", "dof")})

    def plus(self, curve: Floats) -> "Groups":
        """With these coefficients added to every group's curve."""
        return replace(self, cross=self.cross + self.gram @ curve)

    def common_curve(self) -> Floats:
        return self._common(False).mean

    def test(self, contrasts: Floats, free_levels: bool) -> ScoreEvidence:
        """That the curves differ along none of the orthonormal `contrasts`, (groups, k)."""
        common = self._common(free_levels)
        basis, shapes = _shapes(common.mean, self.model.size, contrasts.shape[1], free_levels)
        score, information, excess = common.profile(contrasts, basis)
        alternatives = [Alternative(np.kron(np.eye(contrasts.shape[1]), shape), prior) for shape, prior in shapes]
        likely = self.wary > NEGLIGIBLE_NOISE
        dofs = np.r_[self._doubtful_dof(contrasts), np.full(likely.sum(), self._dof(contrasts))]
        # Welch's divisor, for weighting several groups by variances that are themselves estimates.
        divisor = 1 + 2 * (contrasts.shape[1] - 1) / (3 * self._dof(contrasts))
        scores = np.outer(np.exp(np.r_[0, self.doubt[likely]] / 2), score) / np.sqrt(divisor)
        found = score_test(scores, information, alternatives, dofs, information + excess if excess.any() else None)
        pvalue = cautious_tail(found.pvalue[:1], found.pvalue[1:], self.wary[likely])
        return ScoreEvidence(found.log_bayes_factor[:1] + np.log(found.pvalue[:1] / pvalue), pvalue)

    def gap(self, loading: Floats) -> tuple[Joint, Joint]:
        """The coefficients of the curve that each group adds `loading` times to the common one: hedged, and not."""
        # Measured from the best known group, so that the common curve is as well known as can be.
        centred = (loading - np.average(loading, weights=self.gram[:, 0, 0]))[:, None]
        score, information, excess = self._common(False).profile(centred, np.eye(self.gram.shape[-1]))
        posterior = self.model.posterior(_known_variance(information, score))
        joint = replace(sceptical(posterior).joint(), dof=self._doubtful_dof(centred))
        if excess.any():
            values, vectors = np.linalg.eigh(joint.covariance @ excess @ joint.covariance)
            joint = replace(joint, covariance=joint.covariance + (vectors * np.maximum(values, 0)) @ vectors.T)
        return hedged(posterior, joint), joint

    def _common(self, free_levels: bool) -> "_Common":
        gram, cross, excess = self.gram, self.cross, self.excess
        if free_levels:
            level = gram[:, 0] / gram[:, :1, 0]
            cross = cross - level * cross[:, :1]
            gram = gram - level[:, :, None] * gram[:, None, 0]
            for _ in range(2):
                excess = (excess - level[:, :, None] * excess[:, None, 0]).mT
        total = gram.sum(axis=0)
        total[0, 0] += free_levels * self.gram[:, 0, 0].sum()  # pins the common level, of which nothing is left
        pooled = self.model.posterior(_known_variance(total, cross.sum(axis=0)))
        sizes = pooled.shrink.shape[2]
        rougher = pooled.shrink[0][:, np.minimum(np.arange(sizes) + UNDERSMOOTHING, sizes - 1)]
        root = pooled.factor[0] * np.sqrt(np.einsum("kc,kcp->kp", pooled.weight[0], rougher))[:, None]
        return _Common(gram, cross, excess, (root @ root.mT).sum(axis=0), pooled.mean()[0])

    def _dof(self, contrasts: Floats) -> float:
        """Welch's, as in his analysis of variance. The least precise groups dominate."""
        variance = (contrasts**2).sum(axis=1) / self.gram[:, 0, 0]
        count = contrasts.shape[1]
        return float((count + 2) / (3 * count) / ((variance / variance.sum()) ** 2 @ (1 / self.dof)))

    def _doubtful_dof(self, contrasts: Floats) -> float:
        return float(doubtful_dof(self._dof(contrasts), self.weight @ self.doubt**2))


@dataclass(frozen=True)
class _Common:
    """The groups' moments, and the posterior covariance and mean of a curve common to them."""

    gram: Floats
    cross: Floats
    excess: Floats
    covariance: Floats
    mean: Floats

    def profile(self, contrasts: Floats, basis: Floats) -> tuple[Floats, Floats, Floats]:
        """The score, information and excess variance of the coefficients, in `basis`, of a gap per contrast."""
        size = contrasts.shape[1] * basis.shape[1]
        residual = self.cross - self.gram @ (self.covariance @ self.cross.sum(axis=0))
        reduced = basis.T @ self.gram
        shared = np.tensordot(contrasts.T, reduced, 1).reshape(size, -1)
        own = np.tensordot(contrasts.T[:, None] * contrasts.T, reduced @ basis, 1).swapaxes(1, 2).reshape(size, size)
        information = own - shared @ self.covariance @ shared.T
        excess = np.zeros_like(information)
        for loadings, more in zip(contrasts, self.excess, strict=True) if self.excess.any() else ():
            influence = np.kron(loadings[:, None], basis.T) - shared @ self.covariance
            excess += influence @ more @ influence.T
        return (contrasts.T @ residual @ basis).ravel(), (information + information.T) / 2, excess


def _known_variance(gram: Floats, cross: Floats) -> Moments:
    """Moments, (p, p) and (p,), whose noise variance is one."""
    ridged = gram + 1e-12 * np.trace(gram) * np.eye(len(gram))
    total = np.full((1, 1), 1.001 * cross @ np.linalg.solve(ridged, cross))
    owner, log_det, count, floor = np.zeros(1, dtype=int), np.zeros((1, 1)), np.full(1, 1e3), np.ones(1)
    return Moments(gram[None, None], owner, cross[None, None], total, log_det, count, floor, _KNOWN)


def _shapes(common: Floats, size: int, contrasts: int, free_levels: bool) -> tuple[Floats, list[tuple[Floats, float]]]:
    """A small basis (p, q) for the gaps, and each prior's covariance in it."""
    curve = polynomials(spline_centres(size), 2) @ common[:2] + common[2:]
    roots = [matern_root(size, length) for length in GAP_LENGTHS]
    roots += [np.ones((size, 1)), (curve - curve.mean())[:, None], np.gradient(curve)[:, None]]
    roots = [root / (np.linalg.norm(root) + 1e-150) for root in roots]
    tested = min(size, 24, max(MOST_TESTED // contrasts, LEAST_TESTED))
    together = np.hstack(roots)
    modes = np.linalg.eigh(together @ together.T)[1][:, -tested:]
    priors = [*GAP_LENGTHS.values(), 0 if free_levels else SHIFTED, SCALED, MOVED]
    if contrasts == 1:
        places = np.linspace(BUMP_WIDTH, 1 - BUMP_WIDTH, BUMPS)[:, None, None]
        roots += list(np.exp(-(((spline_centres(size)[:, None] - places) / BUMP_WIDTH) ** 2) / 2))
        priors += [BUMPED / BUMPS] * BUMPS
    reduced = [modes.T @ root for root in roots]
    return np.vstack([np.zeros((2, tested)), modes]), [(r @ r.T, p) for r, p in zip(reduced, priors, strict=True)]


def among(groups: int) -> Floats:
    """Orthonormal contrasts, (groups, groups - 1), that span every difference."""
    index: Ints = np.arange(1, groups)
    return np.asarray(
        (np.tri(groups - 1, groups).T - np.eye(groups, groups - 1, -1) * index) / np.sqrt(index * (index + 1))
    )
