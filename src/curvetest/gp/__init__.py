"""Gaussian-process numerics on plain arrays. The names exported here are the public toolkit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from curvetest.gp.dense import DensePosterior as DensePosterior
    from curvetest.gp.dense import Measurements as Measurements
    from curvetest.gp.dense import Normal as Normal
    from curvetest.gp.dense_model import DenseModel as DenseModel
    from curvetest.gp.hyperpriors import Gamma as Gamma
    from curvetest.gp.hyperpriors import Prior as Prior
    from curvetest.gp.hyperpriors import TruncatedNormal as TruncatedNormal
    from curvetest.gp.hyperpriors import Uniform as Uniform
    from curvetest.gp.kernels import Kernel as Kernel
    from curvetest.gp.kernels import Matern as Matern
    from curvetest.gp.kernels import Periodic as Periodic
    from curvetest.gp.kernels import Quadratic as Quadratic
    from curvetest.gp.kernels import SquaredExponential as SquaredExponential
    from curvetest.gp.laplace import Counts as Counts
    from curvetest.gp.mcmc import Chain as Chain
    from curvetest.gp.mcmc import sample as sample
    from curvetest.gp.optimum import maximise as maximise

# Names load on first use, so that the default tests do not pay for the optimiser and the sampler.
_EXPORTS = {
    "dense": ("DensePosterior", "Measurements", "Normal"),
    "dense_model": ("DenseModel",),
    "hyperpriors": ("Gamma", "Prior", "TruncatedNormal", "Uniform"),
    "kernels": ("Kernel", "Matern", "Periodic", "Quadratic", "SquaredExponential"),
    "laplace": ("Counts",),
    "mcmc": ("Chain", "sample"),
    "optimum": ("maximise",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"curvetest.gp.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'curvetest.gp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
