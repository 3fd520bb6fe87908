"""Each subject's own departure from the common curve: a polynomial with a covariance learnt from the data."""

from dataclasses import dataclass

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.basis import polynomials
from curvetest.gp.rows import Rows

MOST_TERMS = 8
EM_STEPS = 12
# A covariance learnt from few subjects misses directions in which they happen not to differ. Its diagonal is raised
# by this fraction, times the number of terms per subject.
UNSEEN_VARIANCE = 1.0


@dataclass(frozen=True)
class Departures:
    """The subjects' fitted polynomials at the rows, and a root of their covariance over the noise variance."""

    fitted: Floats
    root: Floats


def departures(rows: Rows, residual: Floats, most_terms: int = MOST_TERMS) -> Departures:
    """Estimate them by EM from one series' residuals about the common curve, (n,)."""
    terms = int(np.clip((rows.visits + 1) // 2, 1, most_terms))
    columns = polynomials(rows.x, terms)
    weight = rows.present[0] / rows.sd**2
    gram, cross = unit_products(rows, columns, weight, residual)
    total, count, units = weight @ residual**2 + 1e-200, rows.present[0].sum(), len(gram)

    ratio = np.eye(terms) * count / weight.sum()
    common = np.zeros(terms)
    for _ in range(EM_STEPS):
        spread = np.linalg.solve(np.eye(terms) + ratio @ gram, np.broadcast_to(ratio, gram.shape))
        # The common curve's own error is shared by all the subjects, so it is refitted and not counted as theirs.
        keep = np.eye(terms) - gram @ spread
        information = (keep @ gram).sum(axis=0)
        common = np.linalg.lstsq(information, np.einsum("sij,sj->i", keep, cross), rcond=1e-10)[0]
        centred = cross - gram @ common
        own = np.einsum("sij,sj->si", spread, centred)
        unexplained = (
            total - 2 * common @ cross.sum(axis=0) + common @ gram.sum(axis=0) @ common - (own * centred).sum()
        )
        variance = max(unexplained, 1e-8 * total) / max(count - terms, 1)
        ratio = own.T @ own / variance / (units - 1) + spread.mean(axis=0)
    ratio = ratio + UNSEEN_VARIANCE * terms / (units - 1) * np.diag(np.diag(ratio))
    sizes = np.diff(rows.unit_starts, append=len(residual))
    fitted = np.einsum("ij,ij->i", columns, np.repeat(own, sizes, axis=0))
    return Departures(fitted, np.linalg.cholesky((ratio + ratio.T) / 2 + 1e-12 * np.trace(ratio) * np.eye(terms)))


def unit_products(rows: Rows, columns: Floats, weight: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """Z'WZ, (units, q, q), and Z'Wr, (units, q)."""
    starts = rows.unit_starts
    weighted = columns * weight[:, None]
    gram = np.stack([np.add.reduceat(weighted * column[:, None], starts) for column in columns.T], axis=1)
    return gram, np.add.reduceat(weighted * residual[:, None], starts)
