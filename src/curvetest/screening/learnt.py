"""What a screen learns from its examples, and how it says so."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from curvetest.data.many import Long, Matrix
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.infer.pooling import Lesson, learn
from curvetest.model.empirical import EmpiricalPrior
from curvetest.model.noise_model import Noise
from curvetest.model.pool import Pool
from curvetest.present.text import count_text, listing
from curvetest.questions.findings import Findings

LEAST_MENTIONED = 0.02
LEAST_CORRELATION = 0.05  # below which the noise is called independent


def pool_of(assess: Callable[[Sample], Findings], examples: Matrix | Long | None) -> Pool:
    lessons: list[Lesson] = []
    for _, matrix in examples.matrices() if examples else ():
        with suppress(InputError):  # such series get their status when they are tested
            lessons += assess(replace(matrix.checked()[0], studied=True)).lessons
    return learn(lessons)


def attributes(pool: Pool) -> dict[str, Any]:
    """As plain values, which a NetCDF file can hold. The figures are those of the commonest kind of design."""
    priors = sorted(pool.priors.values(), key=lambda prior: -prior.series)
    if not priors:
        alone = "Too few series were alike to learn from, so each was judged alone."
        return {"learnt": alone, "pooled_series": 0, "effect_share": np.nan, "variance_dof": np.nan}
    prior, count = priors[0], sum(prior.series for prior in priors)
    share, dof = prior.effects.share if prior.effects else np.nan, prior.variance.dof if prior.variance else np.nan
    if prior.noise[0].kind == "subjects":
        dof = prior.effects.scatter[0].dof if prior.effects and prior.effects.scatter else 0.0
    small = bool(prior.effects and prior.effects.sizes[0] > 0.5 and share > LEAST_MENTIONED)
    source = f"Learnt from {count:,} series"
    if len(priors) > 1:
        source += f" of {count_text(len(priors), 'kind')} of design, each by itself; the commonest has {prior.series:,}"
    sentences = [
        f"{source}." if prior.weight > 0.5 else f"{source}, so few that each is judged much as it would be alone.",
        _noise_sentence(prior),
        f"Each variance borrows {dof:.1f} degrees of freedom from the others." if dof >= 0.5 else "",
    ]
    if prior.weight > 0.5:  # among few series the share is mostly its prior's
        sentences.append(
            f"The prior takes {share:.0%} of the series to have an effect"
            + ", mostly small beside the noise" * small
            + "."
        )
    learnt = " ".join(filter(None, sentences))
    return {"learnt": learnt, "pooled_series": count, "effect_share": share, "variance_dof": dof}


def _noise_sentence(prior: EmpiricalPrior) -> str:
    if prior.noise[0].kind == "subjects":
        return "A subject's rows were weighted alike in all of them."
    kinds: dict[str, list[Noise]] = {}
    for model in sorted(prior.noise, key=lambda model: -model.prior):
        kinds.setdefault(model.kind if model.kind in ("white", "shared") else "serial", []).append(model)
    if "serial" in kinds and abs(_correlation(kinds["serial"])) < LEAST_CORRELATION:
        kinds.setdefault("white", []).extend(kinds.pop("serial"))
    parts = []
    for kind, models in kinds.items():
        share = sum(model.prior for model in models)
        text = {
            "white": "independent",
            "shared": "partly shared by replicates",
            "serial": f"correlated, by about {_correlation(models):.2f} between neighbouring positions,",
        }[kind]
        if share >= LEAST_MENTIONED:
            parts.append(text.rstrip(",") if share > 1 - LEAST_MENTIONED else f"{text} in {share:.0%}")
    return f"Their noise is {listing(parts)}."


def _correlation(models: list[Noise]) -> float:
    return sum(model.prior * model.correlation for model in models) / sum(model.prior for model in models)
