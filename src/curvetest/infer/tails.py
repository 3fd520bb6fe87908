"""Tail probabilities of quadratic forms, and of several dependent tests at once."""

import math

import numpy as np

from curvetest.arrays import Floats
from curvetest.compiled import kernel

SMALLEST_PVALUE = 1e-300
# The harmonic mean of p-values is one itself in the far tail. Nearer in, at a mean p, it behaves as the least of
# 1 + DEPENDENCE * p^(1/3) tests, as measured on the correlated statistics that are combined here.
DEPENDENCE = 0.75


def positive_form(weights: Floats, against: Floats, dof: Floats) -> Floats:
    """P(Σ weights·z² > against·chi2(dof)) for standard normal z. `weights` is (..., terms), of either sign."""
    shape = np.broadcast_shapes(weights.shape[:-1], np.shape(against), np.shape(dof))
    terms = np.empty((*shape, weights.shape[-1] + 2))
    terms[..., :-2], terms[..., -2], terms[..., -1] = weights, -against, dof
    tails = np.empty(shape)
    _saddlepoints(terms.reshape(tails.size, -1), tails.reshape(-1))
    return tails


def combined(tails: Floats, priors: Floats) -> Floats:
    """The weighted harmonic mean of dependent p-values along the last axis, corrected to be uniform (Wilson 2019).

    Unlike Cauchy's combination, it cannot be vetoed by one p-value that is near 1.
    """
    priors = priors / priors.sum(axis=-1, keepdims=True)
    mean = np.minimum(1 / (priors / np.maximum(tails, SMALLEST_PVALUE)).sum(axis=-1), 1 - 1e-16)
    tests = 1 + DEPENDENCE * (1 - (priors**2).sum(axis=-1)) * np.cbrt(mean)
    return np.asarray(-np.expm1(tests * np.log1p(-mean)))


@kernel()
def _saddlepoints(terms: Floats, tails: Floats) -> None:
    """Lugannani and Rice's formula, with Daniels's next term. Each row's last weight has the multiplicity after it."""
    size = terms.shape[1] - 1
    for row in range(len(terms)):
        top = bottom = 0.0
        for j in range(size):
            top, bottom = max(top, terms[row, j]), min(bottom, terms[row, j])
        if top <= 1e-60 * -bottom or -bottom <= 1e-60 * top:  # beyond which fourth powers would underflow
            tails[row] = 1.0 if top >= -bottom else SMALLEST_PVALUE
            continue
        # The cumulant function is -½ Σ log(1 - s·w). Its slope vanishes where the positive and negative terms balance,
        # and the reciprocal of each side is nearly linear in s, so Newton's method needs few steps.
        low, high, s = 1 / bottom, 1 / top, 0.0
        for _ in range(100):
            up = down = up2 = down2 = 0.0
            for j in range(size):
                tilted = terms[row, j] / (1 - s * terms[row, j])
                count = terms[row, size] if j == size - 1 else 1.0
                if tilted > 0:
                    up, up2 = up + count * tilted, up2 + count * tilted * tilted
                else:
                    down, down2 = down - count * tilted, down2 + count * tilted * tilted
            step = (1 / up - 1 / down) / (up2 / (up * up) + down2 / (down * down))
            low, high = (s, high) if step > 0 else (low, s)
            done = step * step * (up2 + down2) < 1e-9
            s = s + step if done or low < s + step < high else (low + high) / 2
            if done:
                break

        # Each term of r² is positive, so nothing cancels near the mean.
        square = second = third = fourth = 0.0
        for j in range(size):
            pull = s * terms[row, j]
            tilted = terms[row, j] / (1 - pull)
            count = terms[row, size] if j == size - 1 else 1.0
            own = pull * pull * (0.5 + pull * (2 / 3 + pull * (0.75 + 0.8 * pull)))
            square += count * (own if abs(pull) < 1e-3 else math.log1p(-pull) + s * tilted)
            second += count * tilted * tilted
            third += count * tilted * tilted * tilted
            fourth += count * tilted * tilted * tilted * tilted
        r, v = math.copysign(math.sqrt(square), s), s * math.sqrt(second / 2)
        skewness, kurtosis = math.sqrt(8 / second) * third / second, 12 * fourth / (second * second)
        if abs(r) < 1e-6:
            correction = -skewness / 6
        else:
            # Daniels's term is a small difference of huge ones near the mean, so there it fades out.
            finer = (kurtosis / 8 - 5 * skewness * skewness / 24 - (skewness / 2 + 1 / v) / v) / v + 1 / (r * square)
            correction = 1 / v - 1 / r + finer * square * square / (square * square + 1e-4)
        tail = math.erfc(r / math.sqrt(2)) / 2 + math.exp(-square / 2) / math.sqrt(2 * math.pi) * correction
        tails[row] = min(max(tail, SMALLEST_PVALUE), 1.0)
