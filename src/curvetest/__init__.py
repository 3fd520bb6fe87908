"""Gaussian-process tests for questions about curves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from curvetest.errors import InputError as InputError

if TYPE_CHECKING:
    from curvetest import gp as gp
    from curvetest import published as published
    from curvetest.data.sizes import library_sizes as library_sizes
    from curvetest.present.parts import Band as Band
    from curvetest.present.parts import Estimate as Estimate
    from curvetest.present.parts import Region as Region
    from curvetest.present.result import Result as Result
    from curvetest.present.result import Verdict as Verdict
    from curvetest.questions.change import change as change
    from curvetest.questions.convexity import convexity as convexity
    from curvetest.questions.equal_hazards import equal_hazards as equal_hazards
    from curvetest.questions.equality import equality as equality
    from curvetest.questions.fit import fit as fit
    from curvetest.questions.monotonicity import monotonicity as monotonicity
    from curvetest.questions.periodicity import periodicity as periodicity
    from curvetest.questions.proportional_hazards import proportional_hazards as proportional_hazards
    from curvetest.questions.proportionality import proportionality as proportionality
    from curvetest.questions.trend import trend as trend
    from curvetest.screening import screen as screen

# Names load on first use, so that `curvetest --help` imports no numerical library.
_QUESTIONS = (
    "change",
    "convexity",
    "equal_hazards",
    "equality",
    "fit",
    "monotonicity",
    "periodicity",
    "proportional_hazards",
    "proportionality",
    "trend",
)
_HOMES = {name: f"questions.{name}" for name in _QUESTIONS} | {
    "Band": "present.parts",
    "Estimate": "present.parts",
    "Region": "present.parts",
    "Result": "present.result",
    "Verdict": "present.result",
    "library_sizes": "data.sizes",
    "screen": "screening",
}
_PACKAGES = ("gp", "published")

__all__ = ["InputError", *_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("curvetest")
    if name in _PACKAGES:
        return import_module(f"curvetest.{name}")
    if name in _HOMES:
        return getattr(import_module(f"curvetest.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'curvetest' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
