"""The most probable hyperparameters (MAP), by a scatter of trial points and a climb from each of the best."""

from itertools import product

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp import solvers
from curvetest.gp.dense_model import DenseModel, is_waveform_length

# Local optima differ in their lengths and periods, so each combination of these gets a climb of its own.
_LENGTHS = (0.05, 0.25, 2.0)  # as multiples of the range of x
_PEAKS = 3  # of the periodogram
_MOST_CLIMBS = 12
# A climb starts from the best of these: (signal, noise) as shares of the data's variance, and waveform lengths.
_SHARES = ((0.3, 0.7), (1.0, 0.2), (5.0, 0.02))
_WAVEFORM_LENGTHS = (0.7, 3.0)
_STEPS_PER_CYCLE = 8
_MOST_FREQUENCIES = 20_000
_ROUGH, _FINE = 1e-5, 1e-11  # the relative gain at which a climb stops; only the best is taken to the very top
_SCOUTED_LENGTH = 0.005  # of the range of x; with many points, only the last climb may go shorter
_MEMORY = 30  # L-BFGS steps; with few parameters, a long memory is free
_BARRIER = 1e10  # the cost where no posterior can be computed; finite, so that a line search can back away


def maximise(model: DenseModel) -> dict[str, float]:
    """The values of the free parameters that maximise their posterior density. Pass them to `model.posteriors`."""
    shapes = {name: values for name in model.priors if (values := _shape_trials(model, name))}
    trials = [_best_trial(model, dict(zip(shapes, shape, strict=True))) for shape in product(*shapes.values())]
    starts = [start for _, start in sorted(trials, key=lambda trial: trial[0])[:_MOST_CLIMBS]]
    leader = min(
        (_climb(model, start, _ROUGH, _scouted_bounds(model, start)) for start in starts), key=lambda climb: climb.fun
    )
    best = _climb(model, leader.x, _FINE, model.bounds)
    if not best.fun < _BARRIER:
        raise InputError("the posterior cannot be computed at any hyperparameters that the priors allow")
    return model.named(best.x)


def _has_many_points(model: DenseModel) -> bool:
    return max(len(part.x) for part in model.data) > solvers.FEW_POINTS


def _scouted_bounds(model: DenseModel, start: Floats) -> Floats:
    """Keeps a stray step of a line search from the shortest lengths, whose rank is full."""
    bounds = model.bounds.copy()
    if _has_many_points(model):
        lengths = [_is_length_of_x(name) for name in model.priors]
        bounds[lengths, 0] = np.clip(np.log(_SCOUTED_LENGTH * model.span), bounds[:, 0], start)[lengths]
    return bounds


def _is_length_of_x(name: str) -> bool:
    return name.endswith(".length") and not is_waveform_length(name)


def _climb(model: DenseModel, start: Floats, tolerance: float, bounds: Floats) -> OptimizeResult:
    options = {"ftol": tolerance, "maxcor": _MEMORY}
    # L-BFGS-B first steps by the whole gradient. With many points that reaches the shortest lengths, where the rank is
    # full and one evaluation takes seconds. In these units the first step changes the logarithms by at most 1.
    unit = 1.0
    if _has_many_points(model):
        unit = max(1.0, float(np.linalg.norm(_cost_and_gradient(start, model)[1]))) ** -0.5

    def rescaled(point: Floats) -> tuple[float, Floats]:
        cost, gradient = _cost_and_gradient(point * unit, model)
        return cost, gradient * unit

    climb = minimize(rescaled, start / unit, method="L-BFGS-B", jac=True, bounds=bounds / unit, options=options)
    climb.x *= unit
    return climb


def _cost_and_gradient(logs: Floats, model: DenseModel) -> tuple[float, Floats]:
    try:
        value, gradient = model.log_joint_and_gradient(logs)
    except np.linalg.LinAlgError:
        return _BARRIER, np.zeros_like(logs)
    return -value, -gradient


def _cost(logs: Floats, model: DenseModel) -> float:
    try:
        return -model.log_joint(logs)
    except np.linalg.LinAlgError:
        return _BARRIER


def _best_trial(model: DenseModel, shape: dict[str, float]) -> tuple[float, Floats]:
    """The cost and the log parameters of the best trial with these lengths and periods."""
    points = set()
    for (signal, noise), waveform in product(_SHARES, _WAVEFORM_LENGTHS):
        values = {
            name: waveform
            if is_waveform_length(name)
            else model.unit_variance(name) * (noise if name.startswith("noise") else signal)
            for name in model.priors
        }
        points.add(tuple(np.clip(np.log(list((values | shape).values())), *model.bounds.T)))
    return min(((_cost(point, model), point) for point in map(np.array, sorted(points))), key=lambda trial: trial[0])


def _shape_trials(model: DenseModel, name: str) -> list[float]:
    if name.endswith(".period"):
        low, high = np.exp(model.bounds[list(model.priors).index(name)])
        return [*_periodogram_peaks(model, low, high), max(low, 0.9 * min(high, model.span))]
    if name == "covariate.length":
        return [model.span]  # two short lengths at once have a full rank, which is slow
    if _is_length_of_x(name):
        return [multiple * model.span for multiple in _LENGTHS]
    return []


def _periodogram_peaks(model: DenseModel, shortest: float, longest: float) -> list[float]:
    """The periods of the highest peaks, once a parabola is taken out of each set of data."""
    count = int(min(_STEPS_PER_CYCLE * model.span * (1 / shortest - 1 / longest), _MOST_FREQUENCIES)) + 3
    frequencies = np.linspace(1 / longest, 1 / shortest, count)
    power = np.zeros(count)
    for part in model.data:
        x = part.x if part.x.ndim == 1 else part.x[:, 0]
        x = x - x.mean()
        powers = np.vander(x / model.span, 3)
        residual = part.y - powers @ np.linalg.lstsq(powers, part.y)[0]
        for chunk in np.array_split(np.arange(count), count // 200 + 1):
            power[chunk] += np.abs(np.exp(2j * np.pi * np.outer(frequencies[chunk], x)) @ residual) ** 2
    padded = np.pad(power, 1)
    peaks = np.flatnonzero((power >= padded[:-2]) & (power >= padded[2:]))
    return [1 / frequencies[peak] for peak in peaks[np.argsort(-power[peaks])[:_PEAKS]]]
