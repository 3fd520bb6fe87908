"""What every result has and can do."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from enum import StrEnum
from os import PathLike
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from curvetest.present.methods import methods_text
from curvetest.present.parts import Estimate, Panel, Points
from curvetest.present.text import outliers_text, printable


class Verdict(StrEnum):
    INCONCLUSIVE = "inconclusive"
    DIFFERENT = "different"
    EQUIVALENT = "equivalent"
    INCREASING = "increasing"
    DECREASING = "decreasing"
    NET_INCREASE = "net increase"
    NET_DECREASE = "net decrease"
    NOT_MONOTONE = "not monotone"
    PERIODIC = "periodic"
    NOT_PROPORTIONAL = "not proportional"
    CONVEX = "convex"
    CONCAVE = "concave"
    NEITHER = "neither"
    CHANGED = "changed"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Presentable:
    """Anything that can be printed, plotted and saved. Fields with `repr=False` stay out of `to_dict`.

    Attributes
    ----------
    question, method
        What was asked, and which method answered.
    n, missing
        Rows used, and rows left out for a missing value.
    alpha
        The error rate of a claim. Intervals and bands have level 1 - alpha.
    summary
        The answer in plain sentences.
    notes
        What was assumed and found about the noise, in plain sentences.
    outliers
        The rows of the input, counted from 0, that lost their weight as outliers.
    adjustments
        For each covariate in `adjust`, its effects: of each label against the first, or of a number's upper quartile
        against its lower.
    panels
        What `plot` draws.
    residuals
        Standardised residuals along x, for the report's checks.
    """

    question: str
    method: str = "default"
    n: int
    missing: int = 0
    alpha: float
    summary: tuple[str, ...]
    notes: tuple[str, ...] = ()
    outliers: tuple[int, ...] = ()
    adjustments: Mapping[str, Mapping[str, Estimate]] = field(default_factory=dict)
    panels: Sequence[Panel] = field(default=(), repr=False)
    residuals: Points | None = field(default=None, repr=False)
    analysis: ClassVar[str] = ""  # where one question has several

    @property
    def headline(self) -> str:
        return self.question.capitalize()

    @property
    def methods(self) -> str:
        """A paragraph for the methods section of a paper."""
        return methods_text(self.analysis or self.question, self.method, self.alpha, self.notes)

    def __str__(self) -> str:
        lines = (self.headline, " ".join(self.summary), " ".join(self.notes), outliers_text(self.outliers))
        return "\n".join(printable(line) for line in lines if line)

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values: dates are ISO text, and a number that is not finite is None."""
        values: dict[str, Any] = plain(self)
        return values

    def plot(self, axes: Any = None) -> NDArray[Any]:
        """Draw the data, the fitted curve and the panels that answer the question. Nothing is shown.

        Parameters
        ----------
        axes
            Matplotlib axes, one or several. The first of `panels` are drawn on them, one each. By default a new
            pyplot figure holds every panel.

        Returns
        -------
        numpy.ndarray
            The axes that were drawn on. `axes[0].figure.savefig(...)` saves the picture.
        """
        from curvetest.present.plot import plot

        return plot(self.panels, axes)

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page: verdict, estimates, figure, residual checks and methods."""
        from curvetest.present.html import save_report

        save_report(self, path)

    def _repr_html_(self) -> str:
        from curvetest.present.html import fragment

        return fragment(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Presentable):
    """The answer to a question."""

    verdict: Verdict

    @property
    def headline(self) -> str:
        return f"{super().headline}: {self.verdict}"


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        key_text: Callable[[Any], str] = getattr(value, "key_text", str)
        return {key_text(key): plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return {part.name: plain(getattr(value, part.name)) for part in fields(value) if part.repr}
    if isinstance(value, np.ndarray):
        return np.datetime_as_string(value, unit="ms").tolist() if value.dtype.kind == "M" else plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    if value is pd.NaT:
        return None
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
