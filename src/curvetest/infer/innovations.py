"""What the innovations of a fit with changes, under each series' likeliest noise model, say of a change's error."""

import numpy as np

from curvetest.arrays import Floats
from curvetest.model.steps import Step
from curvetest.solve.cholesky import inverse_root, least_squares
from curvetest.solve.marginal import RIDGE
from curvetest.solve.posterior import Posterior, excess_kurtosis

BORROWED_DOF = 4.0  # that a stretch's variance takes from the whole record's


def kurtosis(fitted: Posterior) -> Floats:
    """The larger of that with the changes and that without, since they may have taken up the shocks that show it."""
    columns, y = _whitened(fitted)
    fixed = columns[..., : fitted.model.slices["change"].start]
    fits = np.matvec(columns, fitted.mean), np.matvec(fixed, least_squares(fixed, y, _ridge(fixed)))
    return np.asarray(np.max([excess_kurtosis(y - own, fitted.cells.presence) for own in fits], axis=0))


def stretch_ratio(fitted: Posterior) -> tuple[Floats, Floats]:
    """The variance of the changes if each stretch between them has its own noise, over that if not, and its dof.

    This is Welch's correction, for a difference in spread that is too slight to have been learnt. Both are (series, 1),
    and the ratio is at least one.
    """
    (columns, y), term = _whitened(fitted), fitted.model["change"]
    assert isinstance(term, Step)
    member = np.eye(term.size + 1)[term.begun(fitted.model.rows.cell_inputs).sum(axis=2)]
    root = inverse_root(columns.mT @ columns, _ridge(columns))
    basis = columns @ root.mT
    squares = np.vecmat((y - np.matvec(basis, np.vecmat(y, basis))) ** 2, member)
    dof = np.vecmat(np.maximum((fitted.cells.information > 0) - np.vecdot(basis, basis), 0), member)
    pooled = squares.sum(axis=1, keepdims=True) / (dof.sum(axis=1, keepdims=True) + 1e-9) + 1e-200
    shares = (basis @ root[..., fitted.model.slices["change"]]).mT ** 2 @ member + 1e-200
    variances = (squares / pooled + BORROWED_DOF) / (dof + BORROWED_DOF)
    parts = shares / shares.sum(axis=2, keepdims=True) * variances[:, None]
    worst = parts[np.arange(len(parts)), parts.sum(axis=2).argmax(axis=1)]
    ratio = worst.sum(axis=1, keepdims=True)
    return np.maximum(ratio, 1), ratio**2 / (worst**2 / (dof + BORROWED_DOF)).sum(axis=1, keepdims=True)


def _whitened(fitted: Posterior) -> tuple[Floats, Floats]:
    noise, grid = fitted.noise, fitted.grid
    likeliest = noise if len(noise) == 1 else noise.picking(grid.marginal.noise[grid.hypothesis_weight.argmax(axis=1)])
    return fitted.gls.whitened(likeliest)


def _ridge(columns: Floats) -> Floats:
    return np.asarray(RIDGE * np.vecdot(columns.mT, columns.mT) + 1e-200)
