"""The columns of a screen. They follow from the question's result class, so they never depend on the values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Floats, Ints
from curvetest.data.axis import Axis
from curvetest.data.sample import Sample
from curvetest.present.parts import Estimate
from curvetest.present.result import Result, Verdict
from curvetest.questions.cycles import CYCLE_ESTIMATES, column_name
from curvetest.questions.factorial import effect_names
from curvetest.questions.findings import Findings, Status
from curvetest.questions.observed import Units
from curvetest.screening.rate import first_claims

Columns = dict[str, NDArray[Any]]

MOST_CLAIMS = 3
_ENDS = ("", "_low", "_high")
_STATUS_TEXTS = {status: status.value for status in Status}
_VERDICT_CODES = {verdict: code for code, verdict in enumerate(Verdict)}
_VERDICT_TEXTS = np.array([*(verdict.value for verdict in Verdict), ""], dtype=object)


@dataclass(frozen=True)
class Fields:
    """The names of the evidence, and the unit of each estimate. The estimate "at" is a place on the `axis`."""

    evidence: tuple[str, ...]
    units: Mapping[str, str]
    axis: Axis = field(default=Axis(""))

    @classmethod
    def of(cls, result: type, design: Sample | None = None, cycles: int = 1) -> "Fields":
        """So many `cycles` get columns. Times to an event have no design, and no estimate that all series share."""
        own = {part.name: part.type for part in fields(result)[len(fields(Result)) :]}
        evidence = tuple(name for name, kind in own.items() if kind is float)
        if design is None:
            return cls(evidence, {})
        evidence += tuple(f"pvalue {name}" for name in effect_names(design.group) if "effects" in own)
        estimates = [name for name, kind in own.items() if kind in (Estimate, Estimate | None)]
        if "contrasts" in own and (design.group is None or len(design.group.names) == 2):
            estimates.insert(0, "contrast")
            estimates += [name[:-1] for name in ("amplitude_ratios", "phase_shifts") if name in own]
        if "potencies" in own and design.group is not None and len(design.group.names) == 2:
            estimates.append("potency")
        if "changes" in own:  # their number, and the strongest
            evidence, estimates = (*evidence, "changes"), ["at", "step", "slope_change", *estimates]
        units = {name: _unit(name, design) for name in estimates}
        if "period" in units and cycles > 1:
            evidence += ("cycles",)
            shown = [name for name in CYCLE_ESTIMATES if name in units]
            units |= {column_name(name, rank): units[name] for rank in range(1, cycles) for name in shown}
        return cls(evidence, units, design.axis)

    def blank(self, count: int) -> Columns:
        """`claims` holds the code of each verdict that a series could get, and `tails` its tail probability."""
        numbers = [*self.evidence, *(name + end for name in self.units for end in _ENDS)]
        return {
            "claims": np.zeros((count, MOST_CLAIMS), dtype=np.int8),
            "tails": np.full((count, MOST_CLAIMS), np.nan),
            "status": np.empty(count, dtype=object),
            **{name: self._shown(name, np.full(count, np.nan)) for name in numbers},
            "n": np.zeros(count, dtype=np.int64),
            "reason": np.empty(count, dtype=object),
        }

    def columns(self, findings: Findings, rows_used: Ints) -> Columns:
        columns = self.blank(len(rows_used))
        columns["status"][:] = [_STATUS_TEXTS[status] for status in findings.status]
        columns["n"][:], columns["reason"][:] = rows_used, findings.reason
        for index, claim in enumerate(findings.claims):
            columns["claims"][:, index] = [_VERDICT_CODES[verdict] for verdict in claim.verdict]
            columns["tails"][:, index] = claim.tail
        for name in self.evidence:
            columns[name][:] = findings.evidence.get(name, np.nan)
        for name in self.units.keys() & findings.estimates.keys():
            for end, values in zip(_ENDS, findings.estimates[name].T, strict=True):
                columns[name + end][:] = self._shown(name, values)
        return columns

    def _shown(self, name: str, values: Floats) -> NDArray[Any]:
        with np.errstate(invalid="ignore"):  # a missing date
            return self.axis.restore(values) if name in [f"at{end}" for end in _ENDS] else values


def verdicts(claims: Ints, tails: Floats, fdr: float) -> tuple[NDArray[np.object_], Floats]:
    """The verdict, which is "" for a series that was not tested, and q. The last axis runs over the claims."""
    first, q = first_claims(tails.reshape(-1, MOST_CLAIMS), fdr)
    made = claims.reshape(-1, MOST_CLAIMS)[np.arange(len(first)), first]
    codes = np.where(np.isnan(q), -1, np.where(first < 0, _VERDICT_CODES[Verdict.INCONCLUSIVE], made))
    return _VERDICT_TEXTS[codes].reshape(tails.shape[:-1]), q.reshape(tails.shape[:-1])


def _unit(estimate: str, design: Sample) -> str:
    units = Units(design.response, np.zeros((1, 1)), np.ones((1, 1)))
    if estimate in ("amplitude_ratio", "potency"):
        return "times"
    if estimate == "at":
        return "" if design.axis.kind == "dates" else design.axis.period_unit
    if estimate in ("period", "peak", "phase_shift"):
        return design.axis.period_unit
    if estimate in ("net_change", "largest_reversal", "sag", "step"):
        return units.change_unit
    if estimate == "acceleration":
        return units.slope_unit(design.axis, 2)
    return units.slope_unit(design.axis) if estimate in ("slope", "slope_change") else units.gap_unit
