from collections.abc import Mapping
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
import pytest

from curvetest.present.parts import Band, Estimate, Panel, Points, Region
from curvetest.present.result import Result, Verdict

mpl.use("agg")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Example(Result):
    pvalue: float
    slope: Estimate
    gaps: Mapping[str, Estimate]


@pytest.fixture(scope="session")
def label():
    """A label that HTML, mathtext, Rich, a legend and a terminal would each act on."""
    return "_<b>$\\frac$ [red]\x1b[2J"


@pytest.fixture(scope="session")
def result(label):
    days = np.arange("2020-01-01", "2020-03-01", dtype="datetime64[D]").astype("datetime64[us]")
    line, noise = np.linspace(1, 2, len(days)), np.random.default_rng(0).normal(size=len(days))
    points = Points(days, line + 0.1 * noise, label, set_aside=np.arange(len(days)) == 5)
    band = Band(days, line, line - 0.1, line + 0.1, label=label)
    return Example(
        question="trend",
        verdict=Verdict.INCREASING,
        n=len(days),
        alpha=0.1,
        summary=(f"{label} rises.",),
        notes=("The noise is independent.",),
        pvalue=0.002,
        slope=Estimate(6.1, 5.5, 6.7, f"{label} per year"),
        gaps={label: Estimate(1, 0.5, 1.5)},
        panels=(
            Panel(label, label, label, (points,), (band,)),
            Panel("Line", label, "ratio", (), (Band(days, line, line, line),), (Region(*days[[3, 9]], "rise"),), 1),
        ),
        residuals=Points(days, noise),
    )
