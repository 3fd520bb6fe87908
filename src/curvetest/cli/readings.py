"""A fit together with the estimates that the command was asked to read off it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from curvetest.cli.request import Request
from curvetest.cli.values import number_or_text
from curvetest.present.parts import Band, Estimate
from curvetest.present.result import Presentable
from curvetest.questions.fit import Fit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Readings(Presentable):
    curve: Band
    at: Mapping[str, Estimate]
    crossing: Mapping[str, Estimate]
    effective_dose: Mapping[str, Estimate]


def with_readings(request: Request, fit: Fit) -> Readings:
    dates = fit.x.dtype.kind == "M"  # for which "1990" is a year
    return Readings(
        **{part.name: getattr(fit, part.name) for part in fields(Presentable)},
        curve=fit.curve,
        at={x: fit.at(x if dates else number_or_text(x)) for x in request.get("at", ())},
        crossing={f"{level:.15g}": fit.crossing(level) for level in request.get("crossing", ())},
        effective_dose={f"{share:.15g}": fit.effective_dose(share) for share in request.get("effective_dose", ())},
    )
