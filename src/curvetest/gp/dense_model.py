"""The joint density of data and hyperparameters: equation 10 of Benavoli and Mangili (2015)."""

from collections.abc import Mapping, Sequence

import numpy as np

from curvetest.arrays import Floats
from curvetest.errors import InputError
from curvetest.gp.dense import DensePosterior, Measurements
from curvetest.gp.hyperpriors import Prior, Uniform
from curvetest.gp.kernels import Kernel
from curvetest.gp.laplace import Counts

# The limits of the search, relative to the data. The variance of a component may shrink to nothing in effect, while
# the noise stays far enough from zero for a Cholesky factor to exist.
_LEAST_VARIANCE = 1e-9
_LEAST_NOISE = 1e-6
_MOST_NOISE = 1e3
_LEAST_LENGTH = 1e-3


class DenseModel:
    """Independent functions that share one kernel, each seen through its own data.

    Parameters
    ----------
    kernel
        The prior covariance. Its parameters that have no prior keep their values.
    data
        One `Measurements` or `Counts`, or several.
    priors
        By the names of `kernel.parameters`. "noise" is the prior on each noise variance, which is flat by default.
    shared_noise
        Whether all measurements have one noise variance, in place of one for each set.

    Attributes
    ----------
    priors
        Of the free parameters. The noise variances of the measurements are "noise", "noise2" and so on.
    bounds
        Shape (parameters, 2): the limits of the logarithm of each.
    """

    def __init__(
        self,
        kernel: Kernel,
        data: Measurements | Counts | Sequence[Measurements | Counts],
        priors: Mapping[str, Prior],
        *,
        shared_noise: bool = False,
    ) -> None:
        self.kernel = kernel
        self.data = tuple(data) if isinstance(data, Sequence) else (data,)
        measured = [part for part in self.data if isinstance(part, Measurements)]
        self.power = float(np.mean([np.mean(part.y**2) for part in measured]) or 1) if measured else 1.0
        self.span = float(np.ptp(np.concatenate([part.x for part in self.data])) or 1)
        self._noises = [
            "noise" + (str(index + 1) if index and not shared_noise else "") for index in range(len(measured))
        ]
        known = [*kernel.parameters, *self._noises[:1]]
        for name, prior in priors.items():
            if name not in known:
                raise InputError(f"there is no parameter {name!r} to put a prior on; there are {', '.join(known)}")
            if not isinstance(prior, Prior):
                raise InputError(f"the prior of {name!r} must be a Gamma, TruncatedNormal or Uniform, not {prior!r}")
        self._free = [name for name in kernel.parameters if name in priors]
        self.priors = {name: priors[name] for name in self._free}
        self.priors |= dict.fromkeys(self._noises, priors.get("noise", Uniform(0, _MOST_NOISE * self.power)))
        if not self.priors:
            raise InputError("no parameter has a prior, so there is nothing to fit")
        self.bounds = np.log([self._limits(name) for name in self.priors])

    def posteriors(self, values: Mapping[str, float]) -> list[DensePosterior]:
        """One for each set of data, given a value for each free parameter."""
        kernel = self.kernel.with_parameters({name: values[name] for name in self._free})
        noises = (values[name] for name in self._noises)
        return [
            part.condition(kernel) if isinstance(part, Counts) else part.condition(kernel, next(noises))
            for part in self.data
        ]

    def named(self, logs: Floats) -> dict[str, float]:
        """The parameters that have these logarithms."""
        return dict(zip(self.priors, np.exp(logs).tolist(), strict=True))

    def log_joint(self, logs: Floats) -> float:
        """The log density of the data and of the parameters themselves, which are given by their logarithms."""
        return self._log_joint(logs, self.posteriors(self.named(logs)))

    def log_joint_and_gradient(self, logs: Floats) -> tuple[float, Floats]:
        values = self.named(logs)
        posteriors = self.posteriors(values)
        gradient = {name: prior.gradient(values[name]) for name, prior in self.priors.items()}
        names, noises = list(self.kernel.parameters), iter(self._noises)
        for part, posterior in zip(self.data, posteriors, strict=True):
            for name, change in zip(names, posterior.kernel.gradients(part.x, posterior.solver.anchors), strict=True):
                if name in gradient:
                    gradient[name] += float(np.vdot(posterior.sensitivity, change))
            if isinstance(part, Measurements):
                gradient[next(noises)] += posterior.noise_sensitivity
        return self._log_joint(logs, posteriors), np.array(list(gradient.values()))

    def unit_variance(self, name: str) -> float:
        """The value at which a variance parameter alone would account for all of the data's size."""
        reach = max(np.abs(part.x).max() for part in self.data) or 1
        return float(self.power / reach ** {"linear": 2, "quadratic": 4}.get(name.partition(".")[2], 0))

    def _log_joint(self, logs: Floats, posteriors: Sequence[DensePosterior]) -> float:
        densities = (prior.log_density(value) for prior, value in zip(self.priors.values(), np.exp(logs), strict=True))
        return float(sum(densities) + sum(posterior.log_likelihood for posterior in posteriors))

    def _limits(self, name: str) -> tuple[float, float]:
        low, high = self.priors[name].bounds
        if name in self._noises:
            least = _LEAST_NOISE * self.power
        elif name.endswith((".length", ".period")):
            least = _LEAST_LENGTH * (1 if is_waveform_length(name) else self.span)
        else:
            least = _LEAST_VARIANCE * self.unit_variance(name)
        return low or min(least, high / 2), high


def is_waveform_length(name: str) -> bool:
    """The length of a periodic kernel, unlike the others, is not in the units of x."""
    return name.startswith("pe") and name.endswith(".length")
