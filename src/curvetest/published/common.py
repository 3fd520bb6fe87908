"""What every published method asks of its sample, and says about it."""

from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.present.parts import Band, Panel, Points
from curvetest.present.text import count_text

FEWEST_ROWS = 6
FEWEST_POSITIONS = 3


def require_curve(sample: Sample, where: str = "") -> None:
    if len(sample.x) < FEWEST_ROWS:
        raise InputError(
            f"found {count_text(len(sample.x), 'usable row')}{where}, but at least {FEWEST_ROWS} are needed"
        )
    if np.count_nonzero(np.diff(sample.x)) + 1 < FEWEST_POSITIONS:
        raise InputError(f"{sample.axis.name!r} needs at least {FEWEST_POSITIONS} distinct values{where}")
    if sample.response.family == "gaussian" and np.ptp(sample.y) == 0:
        raise InputError(f"{sample.response.name!r} is constant{where}")


def assumptions(sample: Sample, source: str, *more: str) -> tuple[str, ...]:
    noise = "independent Poisson counts" if sample.response.family == "poisson" else "independent Gaussian noise"
    logged = " on the log scale" if sample.response.scale == "log" else ""
    notes = [
        f"The method of {source} assumes {noise}{logged}, and does not check it.",
        "Serial correlation, repeated measures or extra spread can make it claim too much; the default method "
        "allows for them.",
        *more,
    ]
    if sample.missing:
        notes.append(f"Left out {count_text(sample.missing, 'row')} with a missing value.")
    return tuple(notes)


def modelled_name(sample: Sample) -> str:
    return f"log {sample.response.name}" if sample.response.multiplicative else sample.response.name


def observations(sample: Sample, label: str = "") -> Points:
    """As the user gave them; counts are per unit of exposure."""
    y: Floats = np.exp(sample.y[0]) if sample.response.scale == "log" else sample.y[0]
    return Points(sample.axis.restore(sample.x), y if sample.size is None else y / sample.size[0], label)


def data_panel(sample: Sample, points: tuple[Points, ...], bands: tuple[Band, ...]) -> Panel:
    """`bands` are on the modelled scale."""
    if sample.response.multiplicative:
        bands = tuple(map(exponentiated, bands))
    logged = sample.response.scale == "log"
    return Panel("Data and fit", sample.axis.name, sample.response.name, points, bands, log_y=logged)


def exponentiated(band: Band) -> Band:
    return replace(band, value=np.exp(band.value), low=np.exp(band.low), high=np.exp(band.high))
