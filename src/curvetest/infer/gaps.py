"""Curves that differ by a group or a covariate: their model, and the test that they do not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.alternative import Alternative
from curvetest.infer.modes import TESTED_SIZE, Shape
from curvetest.model.basis import spline_centres, splines
from curvetest.model.terms import LEVEL, SLOPE, By, Known, Smoothness, Spline, Term, matern_modes
from curvetest.solve.cholesky import inverse_root
from curvetest.solve.grid import LARGEST_BEND
from curvetest.solve.loop import as_independent, under_null
from curvetest.solve.posterior import Posterior, excess_kurtosis
from curvetest.solve.scales import Scales

GAP_TERMS = ("offset", "tilt", "gap")
# The common curve's prior variance is this many times what the groups' own fits ask. Otherwise what it smooths away
# would show as a difference between groups that were measured in different places.
UNDERSMOOTHING = 16.0
# The prior over how curves differ: by a Matérn curve of each length, the shortest of which is also the width of a lone
# bump; or as the common curve raised, scaled, or moved along x; or by a gap that grows from nothing, or fades to it.
GAP_LENGTHS = {0.3: 0.46, 0.12: 0.1, 0.045: 0.03}
OTHER_GAPS = {"bump": 0.2, "raised": 0.13, "scaled": 0.14, "moved": 0.06, "growing": 0.02, "fading": 0.01}
MOST_TESTED = 72  # coefficients, over all the contrasts


def common_bend(bend: Term, scales: Sequence[Scales], noise_variance: Floats) -> Term:
    """With its prior fixed at an undersmoothed one, given the fits that found these `scales`."""
    assert isinstance(bend.prior, Smoothness)
    sizes = np.mean([own.bend for own in scales], axis=0)
    covariances = np.array([root @ root.T for root in bend.prior.roots])
    covariance = np.tensordot(UNDERSMOOTHING * sizes / noise_variance[:, None], covariances, 1)
    root = inverse_root(covariance, 1e-7 * covariance[:, 0, :1])
    return replace(bend, prior=Known(root.mT @ root))


def gap_terms(bend: Term, origin: Floats) -> tuple[Term, ...]:
    """A line and a bend for each row of the input "by". Many share out a bounded number of coefficients."""
    if (contrasts := origin.shape[1]) > 1:
        bend = Spline("bend", int(np.clip(MOST_TESTED // contrasts, 4, bend.size)))
    parts = (LEVEL, SLOPE, bend)
    return tuple(By.of(name, part, "by", origin) for name, part in zip(GAP_TERMS, parts, strict=True))


def known_gaps(common: Term, copies: int, noise_variance: Floats) -> tuple[Term, ...]:
    """Along each row of the input "beside", a gap that is not in question. It may bend as the `common` curve does."""
    assert isinstance(common.prior, Known)
    origin = np.zeros((1, copies, 1))
    level, slope, bend = (By.of(f"{term.name} beside", term, "beside", origin) for term in (LEVEL, SLOPE, common))
    prior = Known(np.kron(np.eye(copies), common.prior.precision))
    return vague(level, noise_variance), vague(slope, noise_variance), replace(bend, prior=prior)


def any_gap(posterior: Posterior, free_levels: bool) -> Alternative:
    """Against no gap, or none but a constant."""
    tested = GAP_TERMS[free_levels:]
    null, contrasts = under_null(posterior, *tested), posterior.model["offset"].size
    size = posterior.model["gap"].size // contrasts
    centres, place = spline_centres(size), information_clock(null, size)
    pooled, kurtosis = against_common(null, *tested)
    curve = pooled.model.values(pooled.mean, "level", "slope", "bend", inputs={"u": centres.clip(0, 1)})

    basis, rank = splines(place, MOST_TESTED // 2), min(max(MOST_TESTED // contrasts // 3, 4), size)
    roots = [(basis @ matern_modes(basis.shape[2], length)[:, -rank:], prior) for length, prior in GAP_LENGTHS.items()]
    columns = {
        "raised": np.ones((1, size)),
        "scaled": curve - curve.mean(axis=1, keepdims=True),
        "moved": np.gradient(curve, axis=1),
        "growing": centres[None],
        "fading": 1 - centres[None],
    }
    roots += [(column[..., None], OTHER_GAPS[name]) for name, column in columns.items()]
    skipped = contrasts * (len(tested) - 1)
    shapes = [Shape(for_each(root, contrasts, skipped), prior) for root, prior in roots]
    if contrasts == 1:
        width = min(GAP_LENGTHS)
        peaks = np.linspace(width, 1 - width, round(2 / 3 / width))
        bumps = np.exp(-(((place[..., None] - peaks[:, None, None, None]) / width) ** 2) / 2)
        shapes += [Shape(for_each(bump, 1, skipped), OTHER_GAPS["bump"] / len(peaks), local=True) for bump in bumps]
    shapes[1 : len(GAP_LENGTHS)] = [replace(shape, simple=False, local=True) for shape in shapes[1 : len(GAP_LENGTHS)]]
    # A huge gap need not lie along the strongest modes, and in few rows it would be its own noise.
    shapes.insert(1, Shape(shapes[0].root, min(GAP_LENGTHS.values()), TESTED_SIZE**2.5))
    return Alternative(null, tested[0], shapes, kurtosis)


def against_common(null: Posterior, *tested: str) -> tuple[Posterior, Floats]:
    """The fit to all the groups at once, whose noise is independent of their gaps, and the noise's kurtosis.

    A group's own curve bends to a wild value, which then looks like a gap. About the common curve it shows.
    """
    pooled = null.under(as_independent(null.model.without(*tested)))
    kurtosis = excess_kurtosis(null.residuals_from(pooled.model.values(pooled.mean)), null.working.weight)
    return pooled, np.maximum(kurtosis, null.kurtosis)


def vague(term: Term, noise_variance: Floats) -> Term:
    """With a vague prior, not a flat one, so that the term has no say in the noise once it is absorbed."""
    return replace(term, prior=Known(noise_variance[:, None, None] * np.eye(term.size) / LARGEST_BEND**2))


def for_each(root: Floats, contrasts: int, skipped: int) -> Floats:
    """A copy of the root for each contrast, below so many rows of zeros."""
    count, size, rank = root.shape
    whole = np.zeros((count, skipped + contrasts * size, contrasts * rank))
    for copy in range(contrasts):
        whole[:, skipped + copy * size : skipped + (copy + 1) * size, copy * rank : (copy + 1) * rank] = root
    return whole


def information_clock(posterior: Posterior, size: int) -> Floats:
    """The share of the information that lies before each of so many splines, so that an empty stretch takes no room."""
    mass = posterior.cells.information @ splines(posterior.model.rows.cell_inputs["u"], size)
    return np.asarray((mass.cumsum(axis=1) - mass / 2) / mass.sum(axis=1, keepdims=True))
