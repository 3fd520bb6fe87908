"""What a result says it assumed and found about the noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from curvetest.data.sample import Sample
from curvetest.gp.cleaning import Cleaned
from curvetest.present.parts import Points
from curvetest.present.text import count_text, number
from curvetest.questions.observed import Observed

Fit = tuple[Observed, Cleaned]

NOTICEABLE_DISPERSION = 1.3


def common_fields(sample: Sample, alpha: float, fits: Sequence[Fit], *more_notes: str) -> dict[str, Any]:
    """The fields that every result about a curve has, from one fit per group."""
    cleaned = [part for _, part in fits]
    residuals = Points(
        sample.axis.restore(np.concatenate([observed.x for observed, _ in fits])),
        np.concatenate([part.standardised() for part in cleaned]),
        set_aside=np.concatenate([part.set_aside[0] for part in cleaned]),
    )
    notes = (*_rows(sample, cleaned), *_scale(sample, cleaned), *_noise(sample, cleaned), *more_notes)
    return {
        "n": len(sample.x),
        "missing": sample.missing,
        "alpha": alpha,
        "notes": tuple(filter(None, notes)),
        "residuals": residuals,
    }


def _rows(sample: Sample, cleaned: Sequence[Cleaned]) -> list[str]:
    used = f"Used {count_text(len(sample.x), 'row')}"
    if sample.subject is not None and any(part.own is not None for part in cleaned):
        used += f" from subjects named by {sample.subject.name}, each with a curve of its own"
    if sample.missing:
        used += f"; left out {sample.missing:,} with a missing value"
    outliers = sum(int(part.set_aside.sum()) for part in cleaned)
    return [f"{used}.", f"Set aside {count_text(outliers, 'outlier')}." if outliers else ""]


def _scale(sample: Sample, cleaned: Sequence[Cleaned]) -> list[str]:
    response = sample.response
    sentences = [f"{response.name} was modelled on the log scale." if response.scale == "log" else ""]
    if cleaned[0].rows.stated:
        dispersion = float(np.mean(np.concatenate([part.residual[~part.set_aside] for part in cleaned]) ** 2))
        source = {"gaussian": "the stated errors", "poisson": "Poisson noise", "binomial": "binomial noise"}[
            response.family
        ]
        if dispersion > NOTICEABLE_DISPERSION:
            sentences.append(f"The variance is about {dispersion:.1f} times that of {source}, which was allowed for.")
        else:
            sentences.append(f"The scatter agrees with {source}.")
    return sentences


def _noise(sample: Sample, cleaned: Sequence[Cleaned]) -> list[str]:
    correlation = np.average([part.correlation() for part in cleaned], weights=[len(part.rows.x) for part in cleaned])
    sentences = [f"Neighbouring residuals have correlation {correlation:.2f}."]
    if ratios := [float(part.spread.max() / part.spread.min()) for part in cleaned if part.spread is not None]:
        sentences.append(
            f"The spread changes {number(max(ratios))}-fold along {sample.axis.name}, which was allowed for."
        )
    return sentences
