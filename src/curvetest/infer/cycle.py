"""The evidence for a cycle of known frequency, and its amplitude and phase."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.infer.score import Evidence, Modes, evidence
from curvetest.infer.search import Search, time_sd
from curvetest.infer.spectrum import frequency_prior
from curvetest.infer.tails import combined
from curvetest.model.basis import waves
from curvetest.model.terms import Harmonics, turned_by_phase
from curvetest.solve.loop import under_null
from curvetest.solve.posterior import Posterior, linearised

ROWS_PER_HARMONIC = 7  # that carry the variance, for the harmonics' scores to be independent
# The noise models are trusted at any one frequency as much as this many degrees of freedom of the scatter there.
MODEL_DOF = 10.0
FEWEST_BLOCKS = 16  # that a record of as many cycles or more is cut into
PHASES = 64


def tamed(posterior: Posterior) -> Posterior:
    """With the outliers pulled in to the farthest other residual, not removed, since they might be a cycle's spikes."""
    weights = posterior.weights
    if not weights.far.any():
        return posterior
    residual = np.abs(posterior.residuals)
    farthest = np.where(weights.far > 0, 0, residual * weights.present).max(axis=1, keepdims=True)
    family = posterior.model.family
    fitted = family.mean(posterior.predictor)
    y = fitted + (posterior.y - fitted) * np.where(
        weights.far > 0, farthest / np.maximum(residual, farthest + 1e-300), 1
    )
    weights = replace(weights, far=0 * weights.far[:1], trust=weights.present)
    return replace(
        posterior, y=y, weights=weights, working=linearised(posterior.model, y, posterior.predictor, weights)
    )


def cycle_test(fitted: Posterior, search: Search) -> tuple[Floats, Floats, Posterior]:
    """The p-value, allowing for the search, the log Bayes factor at this frequency, and the posterior behind them."""
    posterior = under_null(tamed(fitted), "cycle")
    cycle, marginal = posterior.model["cycle"], posterior.marginal("cycle")
    assert isinstance(cycle, Harmonics)
    modes = Modes.of_cycle(marginal)
    # A few events make every harmonic as tall as the first, so shapes with many harmonics need many rows.
    number = np.arange(1, search.harmonics + 1).repeat(2)
    sharpness = np.sqrt(modes.share[:, 0] @ number**2 / modes.share[:, 0].sum(axis=-1))
    rows = posterior.working.weight.sum(axis=1, keepdims=True) / (1 + posterior.kurtosis / 3)
    prior = modes.prior * np.exp(-((ROWS_PER_HARMONIC * (sharpness - 1) / rows * 4) ** 2).clip(max=200))
    prior[:, 1:] *= np.clip(rows / ROWS_PER_HARMONIC - 1.75, 1e-9, 1)
    modes = replace(modes, prior=prior)
    found = evidence(marginal, [modes])
    if (misfit := _misfit(posterior, cycle, found)) is not None:
        found = evidence(marginal, [replace(modes, score=modes.score / np.sqrt(misfit)[:, None, None])])
    if search.low == search.high:
        return found.pvalue, found.log_bayes_factor, posterior
    # Davies (1987): the expected number of peaks as tall, each shape's being as narrow as its harmonics make it.
    width = np.sqrt(4 * np.pi) * time_sd(posterior) * search.cycles_searched(cycle.frequency)
    # Only the cycles in which something happened can show that it recurs.
    seen = cycle.frequency * np.minimum(_eventful_span(posterior), 1)
    width = width * frequency_prior(cycle.frequency) / frequency_prior(seen) * cycle.frequency / seen
    tails = np.clip(found.tails, 1e-300, 1 - 1e-12)
    upcrossings = tails * width[:, None] * sharpness * np.sqrt(np.maximum(-np.log(tails), 0.5))
    return combined(-np.expm1(np.log1p(-tails) - upcrossings), prior), found.log_bayes_factor, posterior


def _eventful_span(posterior: Posterior) -> Floats:
    """The length of an even record whose times scatter as much as those of the events, or of the measurements."""
    family, x = posterior.model.family, posterior.model.rows.inputs["x"]
    weight = family.variance(posterior.y) * posterior.weights.present * (1 if family.linear else family.size) + 1e-9 * posterior.weights.present
    weight = weight / weight.sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(12 * np.maximum(weight @ x**2 - (weight @ x) ** 2, 1e-12)))


def _misfit(posterior: Posterior, cycle: Harmonics, found: Evidence) -> Floats | None:
    """By how much the variance of each harmonic's score exceeds the likeliest noise model's, (series, size).

    A cycle recurs, so each stretch of the record has a like share in its scores. Their scatter is a sandwich estimate
    that holds for noise of any colour, and by which one outbreak cannot pass for a cycle.
    """
    frequency = np.broadcast_to(cycle.frequency, len(posterior))
    blocks = np.minimum(frequency, FEWEST_BLOCKS + np.sqrt(frequency) * 2)
    if blocks.max() <= 1:
        return None
    likeliest = found.weight.argmax(axis=1) % len(posterior.noise)
    misfit, own = np.ones((len(posterior), cycle.size)), posterior.model.slices["cycle"]
    for model in np.unique(likeliest).tolist():
        chosen = np.flatnonzero(likeliest == model)
        cells = posterior.series(chosen).cells
        design = np.broadcast_to(cells.design[0], (len(chosen), *cells.design[0].shape[1:]))
        columns = np.concatenate([design, cells.mean[..., None]], axis=-1)
        values = np.concatenate(
            [piece[:, 0] for _, _, piece, _ in cells.whitened(columns, posterior.noise.take([model]))]
        )
        products = values.mT @ values
        gram = products[:, :-1, :-1]
        ridge = 1e-9 * np.trace(gram, axis1=1, axis2=2)[:, None, None] * np.eye(gram.shape[-1])
        residual = values[..., -1] - (values[..., :-1] @ np.linalg.solve(gram + ridge, products[:, :-1, -1:]))[..., 0]
        left = np.maximum(cells.count - gram.shape[-1], 1)
        variance = np.vecdot(residual, residual)[:, None] / left + 1e-300

        x, most = posterior.model.rows.cell_inputs["x"], int(blocks.max()) + 1
        block = (np.arange(len(chosen))[:, None] * most + (x * blocks[chosen, None] * (1 - 1e-9)).astype(int)).ravel()

        def by_block(parts: Floats, block: Floats = block, shape: tuple[int, int] = (len(chosen), most)) -> Floats:
            return np.bincount(block, parts.ravel(), shape[0] * shape[1]).reshape(shape)

        for first in range(own.start, own.stop, 2):
            cosine, sine = values[..., first], values[..., first + 1]
            information = by_block(cosine**2 + sine**2) + 1e-300
            scatter = (by_block(cosine * residual) ** 2 + by_block(sine * residual) ** 2).sum(axis=1)
            share = information / information.sum(axis=1, keepdims=True)
            effective = 1 / np.vecdot(share, share)
            ratio = scatter * effective / information.sum(axis=1) / variance[:, 0]
            blended = (MODEL_DOF + 2 * ratio) / (MODEL_DOF + 2 * (effective - 1))
            misfit[chosen, first - own.start : first - own.start + 2] = np.maximum(blended, 1)[:, None]
    return misfit


def cycle_shape(posterior: Posterior) -> Floats:
    """Per series, given that there is a cycle: half its range and the standard error of that, the phase of its peak
    from the middle of the record and the standard error of that, and their degrees of freedom."""
    grid = posterior.grid.given_present()
    coefficients = grid.mean()[:, posterior.model.slices["cycle"]]
    count, turned = coefficients.shape[1] // 2, turned_by_phase(coefficients)
    phases = np.arange(PHASES) / PHASES
    cycle = coefficients @ waves(phases, count).T
    extremes = phases[np.array([cycle.argmax(axis=1), cycle.argmin(axis=1)])]
    columns = waves(extremes, count)
    bend = np.abs(np.vecdot(columns, turned_by_phase(turned))) + 1e-150
    extremes += np.clip(np.vecdot(columns, turned) / bend * [[1], [-1]], -1 / PHASES, 1 / PHASES)
    top, bottom = waves(extremes, count)
    half_range = grid.linear(posterior.functional("cycle", (top - bottom) / 2))
    phase_error = np.minimum(grid.linear(posterior.functional("cycle", turned_by_phase(top))).sd / bend[0], 0.25)
    return np.column_stack([half_range.mean, half_range.sd, extremes[0], phase_error, half_range.typical_dof])
