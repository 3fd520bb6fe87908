"""The test and the options of a screen, checked once for all the series."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import curvetest
from curvetest.arrays import Bools
from curvetest.data.columns import Column
from curvetest.data.options import DEFAULT_SEED, between, seed_of
from curvetest.data.sample import Response, Sample, assuming, check_choices, in_units, read_design, unusable_rows
from curvetest.errors import InputError
from curvetest.model.pool import Pool
from curvetest.questions.covariates import bases_of
from curvetest.questions.findings import Findings
from curvetest.screening.learnt import attributes, pool_of
from curvetest.screening.work import Job

TESTS = (
    "change",
    "convexity",
    "equal_hazards",
    "equality",
    "monotonicity",
    "periodicity",
    "proportional_hazards",
    "proportionality",
    "trend",
)
MEASURED = ("exposure", "trials", "error", "censored")


@dataclass(frozen=True)
class Inquiry:
    """`assess` has the question's own options bound. `reading` holds the others, which say how to read the data.

    So many `cycles` of each series are reported.
    """

    name: str
    fdr: float
    result: type
    assess: Callable[[Any], Findings]
    reading: Mapping[str, Any]
    pooling: bool
    cycles: int = 1

    @classmethod
    def of(cls, test: Any, fdr: float, pooling: Any, options: Mapping[str, Any]) -> "Inquiry":
        name = _name(test)
        module = import_module(f"curvetest.questions.{name}")
        signature = inspect.signature(getattr(module, name))
        _check_options(name, dict(list(signature.parameters.items())[2:]), options)
        fdr = between(fdr, 0, 1, "fdr")
        if not isinstance(pooling, bool | np.bool_):
            raise InputError(f"pool must be True or False, not {pooling!r}")
        given = {**options, "alpha": fdr, "rng": seed_of(options.get("rng", DEFAULT_SEED))}
        own = {key: value for key, value in given.items() if key in inspect.signature(module.assess).parameters}
        reading = {key: value for key, value in options.items() if key not in own}
        result = signature.return_annotation
        if name == "equality":
            result = module.EqualityResult if options.get("period") is None else module.RhythmResult
        if options.get("up_to") == "potency":  # each series has an axis of its own, so they have no design in common
            result, pooling = module.PotencyResult, False
        period = options.get("period", "auto")
        cycles = len(period) if isinstance(period, list) else 1 + (isinstance(period, str) and period == "auto")
        return cls(name, fdr, result, partial(module.assess, **own), reading, bool(pooling), cycles)

    @property
    def measured(self) -> dict[str, Any]:
        """The errors, exposures, trials or marks of censoring that were given, by role."""
        return {role: self.reading[role] for role in MEASURED if self.reading.get(role) is not None}

    def learn(self, job: Job) -> Pool | None:
        return pool_of(self.assess, job.examples()) if self.pooling and job.examples else None

    def attributes(self, pool: Pool | None) -> dict[Hashable, Any]:
        return dict([("question", self.name), ("fdr", self.fdr), *({} if pool is None else attributes(pool)).items()])

    def design(self, x: Column, others: list[Column], y_name: str, shared: bool = True) -> tuple[Sample, Bools]:
        """The rows as given, and which can be used. A bad option is raised here, and not blamed on each series.

        So is a bad covariate, if the rows are `shared` by all the series.
        """
        option = self.reading.get
        family = option("family", "poisson" if self.name == "proportionality" else "gaussian")
        response = Response(y_name, family, option("scale", "linear"))
        check_choices(response.family, response.scale, *map(option, MEASURED))
        design = read_design(
            x, others, *map(option, ("data", "group", "subject", "covariate", "cluster", "adjust", "categorical"))
        )
        design = assuming(replace(design, response=response), option("independent", False), option("robust", True))
        design = in_units(design, option("x_unit"), option("y_unit"))
        self.assess(replace(design, y=np.broadcast_to(np.nan, (1, len(x)))))
        incomplete, outside = unusable_rows(design, option("within"))
        if (usable := ~(incomplete | outside)).any() and shared:
            bases_of(design.rows(usable))
        return design, usable


def _name(test: Any) -> str:
    if isinstance(test, str) and test.replace("-", "_") in TESTS:
        return test.replace("-", "_")
    name: str = getattr(test, "__name__", "")
    if name in TESTS and test is getattr(curvetest, name):
        return name
    raise InputError(f"screen takes one of the default tests, or its name: {', '.join(TESTS)}; not {test!r}")


def _check_options(name: str, parameters: Mapping[str, inspect.Parameter], options: Mapping[str, Any]) -> None:
    for key in options:
        if key in ("alpha", "losses"):
            raise InputError(f"with many series, fdr takes the place of {key}")
        if key not in parameters:
            raise InputError(f"{name} has no option {key!r}")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and options.get(key) is None:
            raise InputError(f"{name} needs {key}")
