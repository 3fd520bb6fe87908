"""The one fitting loop: IRLS under independent noise, which also learns the rows' weights."""

from dataclasses import fields, replace

import numpy as np

from curvetest.arrays import Bools, Floats, Ints
from curvetest.model.basis import polynomials
from curvetest.model.model import Model
from curvetest.model.noise import INDEPENDENT, WHITE
from curvetest.model.steps import Step
from curvetest.model.terms import LEVEL, SLOPE, Flat, Known, Smoothness, Spline, of_series
from curvetest.model.working import Weights
from curvetest.solve import outliers, variance
from curvetest.solve.posterior import Posterior
from curvetest.solve.scales import Scales

MOST_STEPS = 100
# After this many steps the weights are frozen, and later steps shorten, since smoothing and weights can chase each
# other for ever.
FREE_STEPS = 6
SETTLED = 0.1  # the largest move of a row's fit, in its standard errors, or of its weight


def fit(
    model: Model,
    y: Floats,
    weights: Weights | None = None,
    scales: Scales | None = None,
    free_steps: int = FREE_STEPS,
    aside: Bools | None = None,
) -> Posterior:
    """The posterior of each series in y, (series, n), where NaN marks a missing value.

    Given `weights` are kept as they are. A series stops when it has settled, so none depends on its batch. `scales`
    keeps what its last step found. With fewer `free_steps`, the weights are rough. Rows set `aside` stay outliers.
    """
    family, count, learning = model.family, len(y), weights is None
    missing = np.isnan(y)
    present = 1.0 - (missing if missing.any() else missing[:1])
    y = np.where(missing, 0, y) if missing.any() else y
    weights = weights or Weights(present, 0 * present[:1], present, np.ones((1, y.shape[1])), np.zeros((count, 1)))
    if aside is not None and aside.any():
        weights = replace(weights, far=np.where(aside, np.inf, 0), trust=present * ~aside)
    tied = outliers.tied_share(y, present > 0) if learning else np.zeros((count, 1))
    predictor, active = family.start(y, present).copy(), np.arange(count)
    pilot_model = _as_seen(as_independent(model))
    if learning and model.robust and isinstance(model.terms[-1].prior, Smoothness):
        weights = replace(weights, trust=present * ~outliers.towering_ends(model.rows, predictor, present > 0))
    spent = np.ones((count, 1))
    for step in range(MOST_STEPS):
        everyone = len(active) == count
        part, values, before = (
            (pilot_model, y, predictor) if everyone else (pilot_model.series(active), y[active], predictor[active])
        )
        old = weights if everyone else weights.series(active)
        working = part.family.linearised(values, before, old)
        if error := working.sd_error:  # the sd is fitted in turn with the mean, and only the result needs its error
            working = replace(working, sd_error=None)
        if step == 0 and not family.linear:  # the transformed values themselves, which a wild one cannot drag far
            typical = outliers.quantiles(working.precision, old.present > 0, np.array([[0.5]]))
            working = replace(working, y=before, precision=np.minimum(working.precision, typical))
        pilot = Posterior(part, values, before, old, np.ones(len(values), dtype=bool), working)
        after = part.family.advance(before, part.values(pilot.mean), old.present)
        settled = np.ones(len(active), dtype=bool)
        if not family.linear:
            settled = (np.abs(after - before) * np.sqrt(pilot.cells.row_weight)).max(axis=1) < SETTLED * (
                step > 0
            ) * working.sd[:, 0]
            after = before + (after - before) / max(1, step / FREE_STEPS - 1)
        predictor[active] = after
        if error and step < FREE_STEPS:
            spent[active] = pilot.spent_dof * error.price
            family = family.spending(spent.copy())
            model, pilot_model = replace(model, family=family), replace(pilot_model, family=family)
        if learning and step < free_steps:
            new = _reweighted(pilot, after, tied[active])
            settled &= _alike(old, new, part.family.known(after))
            weights = _merged(weights, new, active, ~settled, count)
        if scales is not None and settled.any():
            scales.keep(active[settled], pilot.grid, settled)
        if not len(active := active[~settled]):
            break
    converged = np.bincount(active, minlength=count) == 0
    if family.linear and everyone and weights is old:  # the last step's working response stands
        return replace(pilot, model=model, predictor=predictor, converged=converged)
    return Posterior(model, y, predictor, weights, converged, family.linearised(y, predictor, weights))


def as_independent(model: Model) -> Model:
    """Without replicates or stated errors, its two kinds of noise are one."""
    vouched = model.family.size is not None or len(model.rows.positions) < len(model.rows)
    return replace(model, noise=INDEPENDENT if vouched else WHITE, absorption=None)


def _as_seen(model: Model) -> Model:
    """Without the modes of a curve that the line mimics at every position. They bear only on a band between them."""
    term = model.terms[-1]
    beside_line = isinstance(term, Spline) and all(any(own is part for own in model.terms) for part in (LEVEL, SLOPE))
    if not beside_line or not isinstance(term.prior, Smoothness):
        return model
    positions = {"u": np.unique(model.rows.cell_inputs["u"])}
    if len(positions["u"]) >= term.size:
        return model
    columns, line = term.columns(positions), np.linalg.qr(polynomials(positions["u"], 2))[0]
    columns, rank = columns - line @ (line.T @ columns), max(len(columns) - 2, 1)
    roots = tuple(root @ np.linalg.svd(columns @ root, full_matrices=False)[2][:rank].T for root in term.prior.roots)
    return replace(model, terms=(*model.terms[:-1], replace(term, prior=Smoothness(roots))))


def under_null(posterior: Posterior, *names: str) -> Posterior:
    """The same model, linearised where these terms are zero, as a score test needs. Zeros then keep their weight."""
    if posterior.model.family.linear:
        return posterior
    null = fit(posterior.model.without(*names), posterior.given, posterior.weights)
    return replace(null, model=posterior.model, converged=null.converged & posterior.converged).bounded()


def _reweighted(pilot: Posterior, predictor: Floats, tied: Floats) -> Weights:
    model, y, old = pilot.model, pilot.y, pilot.weights
    family, known = model.family, model.family.known(predictor)
    spent = sum(term.size for term in model.terms if isinstance(term.prior, Flat | Known))
    dof = (
        old.trust.sum(axis=1, keepdims=True)
        - spent
        - np.vecdot(pilot.grid.hypothesis_weight, pilot.grid.spent_dof)[:, None]
    )
    scores = family.scores(y, predictor, old)
    y, sd = family.completed(y, scores, old)
    residual = family.working(y, predictor, old.present) - predictor
    excess, spread, far = old.excess, old.spread, old.far
    if known is not None:
        excess = variance.excess(residual, known, family.dispersed, old.trust, dof, excess)
    unit = family.deviate_unit(excess)
    if family.linear:
        steps = next((term for term in model.terms if isinstance(term, Step)), None)
        spread = variance.spread(model.rows, residual / unit, old.trust, tied, steps)
    elif scores is not None:
        spread = variance.scored_spread(model.rows, scores, old.trust, spread)
    if model.robust:
        values, fitted = family.stabilised(y, excess), family.stabilised(family.mean(predictor), excess)
        # Rounding error is no outlier, nor is a value that the known variance explains.
        least = 1e-9 * np.vecdot(np.abs(y), old.trust)[:, None] / y.shape[1] + 1e-300
        least = least if sd is None else sd
        if known is not None:
            share = known / (known + excess * family.dispersed)
            least = np.sqrt(np.vecdot(share, old.trust)[:, None] / old.trust.sum(axis=1, keepdims=True))
        far = outliers.outlyingness(model.rows, values, fitted, unit * spread, old.present > 0, tied, dof, least)
        far = np.where(old.aside, np.inf, far)
    if not far.any():
        return Weights(old.present, far[:1], old.present, spread, excess)
    return Weights(old.present, far, old.present * outliers.outlier_weight(far), spread, excess)


def _alike(old: Weights, new: Weights, known: Floats | None) -> Bools:
    def largest(values: Floats) -> Floats:
        return np.asarray(np.maximum(values.max(axis=1), -values.min(axis=1)))

    ratio = new.spread / old.spread
    change = np.maximum(largest(new.trust - old.trust), np.log(np.maximum(ratio.max(axis=1), 1 / ratio.min(axis=1))))
    if known is not None:
        relative = np.log((known + new.excess) / (known + old.excess))
        change = np.maximum(change, largest(relative - relative.mean(axis=1, keepdims=True)))
    # Weights that were plain change however slightly, so that they begin to change smoothly.
    plain = (old.trust == old.present).all(axis=1) & (old.spread == 1).all(axis=1) & (old.excess[:, 0] == 0)
    return np.asarray((change <= SETTLED * ~plain) & ~(plain & (new.excess[:, 0] > 0)))


def _merged(whole: Weights, new: Weights, active: Ints, changed: Bools, count: int) -> Weights:
    """With the new weights for those of the `active` series that changed."""
    if not changed.any():
        return whole
    merged = []
    for part in fields(whole):
        old, values = getattr(whole, part.name), of_series(getattr(new, part.name), np.flatnonzero(changed))
        if not (len(old) == 1 and (values == old).all()):
            old = np.array(np.broadcast_to(old, (count, old.shape[1])))
            old[active[changed]] = values
        merged.append(old)
    return Weights(*merged)
