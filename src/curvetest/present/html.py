"""A result as HTML: a whole page, or a fragment for a notebook."""

import base64
import io
from collections.abc import Sequence
from functools import cache
from os import PathLike
from typing import Any, Protocol

import jinja2

from curvetest.present.checks import residual_checks
from curvetest.present.figures import estimate_rows, evidence_items, part_verdicts
from curvetest.present.parts import Panel, Points
from curvetest.present.saving import whole_file
from curvetest.present.text import POSITIONS, Places, level_text, outliers_text, printable

_MOST_OUTLIERS = 100  # a page has more room than a terminal
_JOINED = " It holds at the values of x that were measured, and is only joined up between them."


class _Shown(Protocol):
    """What is read of a `Presentable`. It renders itself through this module, which therefore cannot import it."""

    @property
    def alpha(self) -> float: ...
    @property
    def outliers(self) -> tuple[int, ...]: ...
    @property
    def panels(self) -> Sequence[Panel]: ...
    @property
    def residuals(self) -> Points | None: ...


def fragment(result: _Shown) -> str:
    return _templates().get_template("fragment.html").render(_facts(result), outliers=outliers_text(result.outliers))


def save_report(
    result: _Shown,
    path: str | PathLike[str],
    command: str = "",
    reading: Sequence[str] = (),
    places: Places = POSITIONS,
) -> None:
    """`command` is the command line that made the result, and `reading` the notes on how its file was read."""
    check_panels, checks = residual_checks(result.residuals, result.panels[0].x_label if result.panels else "x")
    page = (
        _templates()
        .get_template("report.html")
        .render(
            _facts(result),
            figure=_picture(result.panels),
            check_figure=_picture(check_panels, across=True),
            checks=checks,
            outliers=outliers_text(result.outliers, places, _MOST_OUTLIERS),
            reading=reading,
            command=command,
            caption=_JOINED * any(panel.levels is not None for panel in result.panels),
        )
    )
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("curvetest.present"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _facts(result: _Shown) -> dict[str, Any]:
    return {
        "result": result,
        "estimates": estimate_rows(result),
        "evidence": evidence_items(result),
        "parts": part_verdicts(result),
        "level": level_text(result.alpha),
    }


def _picture(panels: Sequence[Panel], across: bool = False) -> dict[str, str] | None:
    from curvetest.present.plot import new_figure, write_figure

    if not panels:
        return None
    stream = io.BytesIO()
    write_figure(new_figure(panels, across), stream, "svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
    return {"source": source, "description": "; ".join(panel.title for panel in panels)}
