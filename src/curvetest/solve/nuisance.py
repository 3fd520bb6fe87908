"""The error of an estimated sd, as a low-rank part of a working response's covariance.

With G its effect and K the information on it that the means leave, the cells have the covariance V + G K⁻¹ G'. By
Woodbury's identity their GLS is then one step of Fisher scoring for the coefficients and the sd together.
"""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.rows import Runs
from curvetest.model.working import SdError
from curvetest.solve.cholesky import inverse_root


@dataclass(frozen=True)
class Nuisance:
    """`columns`, (series, cells, k), have independent coefficients with the noise's variance and this `mean`.

    The level of the sd is known as well as from so many degrees of freedom, `dof`, (series,).
    """

    columns: Floats
    mean: Floats
    dof: Floats

    @classmethod
    def of(cls, error: SdError, cells: Runs, weight: Floats) -> "Nuisance":
        effect = cells.mean(error.effect, weight[:, None])
        weighted = effect * cells.sum(weight)[:, None]
        information = error.information - weighted @ effect.mT
        score = error.score - np.matvec(effect, cells.sum(weight * error.residual))
        root = inverse_root(information, 1e-9 * np.diagonal(error.information, axis1=1, axis2=2))
        return cls((root @ effect).mT, np.matvec(root, score), information[:, 0, 0] / 2)


def overlap_with(sums: Floats, size: int) -> tuple[Floats, Floats]:
    """From the cross-products of whitened [X, G, y], with X of this size: a root R of (I + G'G)⁻¹, and RG'[X, y]."""
    block = sums[..., size:-1, size:-1]
    root = inverse_root(block, np.ones(block.shape[:-1]))
    return root, root @ sums[..., size:-1, :][..., np.r_[:size, -1]]


def integrated_out(sums: Floats, size: int) -> tuple[Floats, Floats]:
    """From the same, the cross-products of [X, y], and log |I + G'G|."""
    (root, overlap), kept = overlap_with(sums, size), np.r_[:size, -1]
    log_det = -2 * np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)
    return sums[..., kept, :][..., kept] - overlap.mT @ overlap, log_det


def whitened_further(values: Floats, size: int) -> Floats:
    """From whitened [X, G, y], (I + GG')^(-1/2) [X, y]."""
    own, kept = values[..., size:-1], values[..., np.r_[:size, -1]]
    strength, directions = np.linalg.eigh(own.mT @ own)
    own, stretch = own @ directions, np.sqrt(1 + strength)[..., None]
    return np.asarray(kept - own @ (own.mT @ kept / (stretch * (1 + stretch))))
