"""What a result says it assumed and found about the noise."""

from typing import Any

import numpy as np

from curvetest.arrays import Floats
from curvetest.data.columns import group_counts, label_text
from curvetest.data.sample import Sample
from curvetest.infer.bands import Curves
from curvetest.model.noise_prior import SHORT_RECORD
from curvetest.model.rows import Rows
from curvetest.model.terms import ADJUST
from curvetest.present.parts import Estimate, Points
from curvetest.present.text import count_text, group_sizes_text, listing
from curvetest.questions.covariates import places
from curvetest.questions.observed import Observed
from curvetest.solve.posterior import Posterior

NOTICEABLE = 1.3  # the ratio of variances from which a sentence speaks of it
TELLING_ROWS = 2**17  # which fix a correlation to the two decimals that are quoted
_SIDES = ((-1, "below"), (1, "above"))


def common_fields(sample: Sample, alpha: float, observed: Observed, posterior: Posterior, *more: str) -> dict[str, Any]:
    """The fields that every result about a curve has."""
    set_aside, residuals = posterior.outliers[0], posterior.residuals[0]
    kept = residuals[~set_aside]
    standardised = residuals / (np.sqrt(kept @ kept / len(kept)) + 1e-150)
    origin = observed.sample.origin
    notes = (
        *_rows(sample, observed, int(set_aside.sum())),
        *_scale(sample, posterior),
        _limits(sample),
        f"Adjusted for {listing([basis.name for basis in observed.bases])}." if observed.bases else "",
        _noise(sample, posterior),
        *more,
    )
    return {
        "n": len(sample.x),
        "missing": sample.missing,
        "alpha": alpha,
        "adjustments": _adjustments(observed, posterior, alpha),
        "notes": tuple(filter(None, notes)),
        "outliers": () if origin is None else tuple(np.sort(origin[set_aside]).tolist()),
        "residuals": Points(sample.axis.restore(observed.sample.x), standardised, set_aside=set_aside),
    }


def _rows(sample: Sample, observed: Observed, outliers: int) -> list[str]:
    used = f"Used {count_text(len(sample.x), 'row')}"
    subject, cluster = observed.sample.subject, observed.sample.cluster
    if subject is not None and (cluster is None or subject.name != cluster.name):
        used += f" from {count_text(len(subject.names), 'subject')} named by {subject.name}"
    if cluster is not None:
        used += f" in {count_text(len(cluster.names), 'cluster')} named by {cluster.name}"
    used += _by_group(observed.sample)
    if sample.missing:
        used += f"; left out {sample.missing:,} with a missing value"
    if not sample.robust:
        return [f"{used}.", "Every row kept its full weight."]
    return [f"{used}.", f"Set aside {count_text(outliers, 'outlier')}." if outliers else ""]


def _by_group(sample: Sample) -> str:
    """The subjects in each group, or else the rows."""
    group, subject = sample.group, sample.subject
    if group is None or not group.name:
        return ""
    counts = group_counts(group.codes, len(group.names), subject)
    noun = (
        "row" if subject is None else "cluster" if sample.cluster and sample.cluster.name == subject.name else "subject"
    )
    return f" ({group_sizes_text(group.name, [label_text(name) for name in group.names], counts, noun)})"


def _adjustments(observed: Observed, posterior: Posterior, alpha: float) -> dict[str, dict[str, Estimate]]:
    """Under stationary noise, as a trend's slope is."""
    if not observed.bases:
        return {}
    noise = posterior.model.noise
    if len(kept := [index for index, model in enumerate(noise.models) if model.kind != "walk"]) < len(noise.models):
        posterior = posterior.under_noise(noise.take(kept))
    found, curves, units = {}, Curves(posterior), observed.units
    for basis, place in zip(observed.bases, places(observed.bases), strict=True):
        if not basis.contrasts:
            continue
        weights = np.zeros((len(basis.contrasts), posterior.model[ADJUST].size))
        weights[:, place] = list(basis.contrasts.values())
        limits = units.gap(curves.of(posterior.functional(ADJUST, weights), smooth=True).intervals(alpha)[0]).tolist()
        effects = (Estimate(value, low, high, units.gap_unit) for value, low, high in limits)
        found[basis.name] = dict(zip(basis.contrasts, effects, strict=True))
    return found


def _limits(sample: Sample) -> str:
    counts = [] if sample.side is None else [((sample.side * sign > 0).sum(), word) for sign, word in _SIDES]
    parts = [f"{count_text(int(count), 'value')} known only to lie {word} a limit" for count, word in counts if count]
    return f"The likelihood allows for {listing(parts)}." if parts else ""


def _scale(sample: Sample, posterior: Posterior) -> list[str]:
    response, weights = sample.response, posterior.weights
    link = {"poisson": "as counts, with a log link", "binomial": "as binomial, with a logit link"}
    how = link.get(response.family, "on the log scale" * (response.scale == "log"))
    sentences = [f"The values of {response.name} were modelled {how}." if how else ""]
    if posterior.model.family.size is not None:
        weight = posterior.working.weight[0]
        dispersion = float(weight @ posterior.residuals[0] ** 2 / weight.sum() / posterior.working.least[0, 0])
        source = {"gaussian": "the stated errors", "poisson": "Poisson noise", "binomial": "binomial noise"}
        noise = source[response.family]
        if dispersion > NOTICEABLE:
            sentences.append(f"The variance is about {dispersion:.1f} times that of {noise}, which was allowed for.")
        elif dispersion < NOTICEABLE**-3:
            sentences.append(f"The scatter is well below {noise}, which was still taken as the least that it can be.")
        else:
            sentences.append(f"The scatter agrees with {noise}.")
    if (ratio := float(weights.spread.max() / weights.spread.min())) > NOTICEABLE:
        where = f"along {sample.axis.name}" + (" or between the groups" if sample.group is not None else "")
        sentences.append(f"The spread changes about {float(f'{ratio:.2g}'):g}-fold {where}, which was allowed for.")
    return sentences


def _noise(sample: Sample, posterior: Posterior) -> str:
    rows = posterior.model.rows
    if sample.independent:
        return "Every row was taken as independent of the others."
    if rows.cluster is not None:
        return "A cluster's rows may be correlated, so the evidence rests on how the clusters differ."
    some = slice(TELLING_ROWS)
    part = rows.take(some) if len(rows) > TELLING_ROWS else rows
    residuals, weight = posterior.residuals[:, some], posterior.working.weight[:, some]
    correlation = _successive_correlation(part, residuals[0], weight[0])
    if rows.subject is not None:
        found = f"A subject's successive visits correlate at {correlation:.2f} about the common curve"
        found = found if correlation else "A subject's rows may be correlated"
        return f"{found}, so the evidence rests on how the subjects differ."
    shared = ", and for an error that replicates share" if len(rows.positions) < len(rows) else ""
    allowed = f"The model allows for correlated noise{shared}"
    if correlation:
        return f"{allowed}; neighbouring residuals correlate at {correlation:.2f}."
    if rows.visits.max() > SHORT_RECORD:
        return f"{allowed}."
    return f"{allowed}, since so few positions cannot rule that out and the rows were not declared independent."


def _successive_correlation(rows: Rows, residuals: Floats, weight: Floats) -> float:
    """Zero unless it is clearly positive, since a fitted curve leaves a negative one even in independent noise."""
    means, last = rows.positions.mean(residuals[None], weight[None])[0], rows.last_position(weight[None])[0]
    paired = (last >= 0) & (rows.positions.sum(weight[None])[0] > 0)
    now, before = means[paired], means[last[paired]]
    correlation = float(now @ before / (np.sqrt((now @ now) * (before @ before)) + 1e-300))
    return correlation if correlation * np.sqrt(len(now)) > 2 else 0.0
