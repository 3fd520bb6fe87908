"""Are the curves the same but for a factor on x? Equality, up to potency."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import helmert

from curvetest.arrays import Floats
from curvetest.data.columns import label_text
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.infer.alternative import Alternative
from curvetest.infer.potency import Alignment, Assay
from curvetest.model.noise import NoiseGrid
from curvetest.present.joining import joined_up
from curvetest.present.parts import Estimate, Panel, Panels
from curvetest.present.result import Result, Verdict
from curvetest.present.text import estimate_text, group_names, level_text, number, pvalue_text
from curvetest.questions.batches import Batches, settled
from curvetest.questions.comparison import Comparison, Pairs, PairsBy, compare
from curvetest.questions.findings import Claim, Findings
from curvetest.questions.fit import Fit
from curvetest.questions.gap import MOST_DESCRIBED
from curvetest.questions.group_fits import GroupFits
from curvetest.questions.notes import common_fields

FEWEST_DOSES = 2  # above zero, in each group


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PotencyResult(Result):
    """Whether the groups' curves differ by more than a factor on x.

    Attributes
    ----------
    pvalue, log10_bayes_factor
        The evidence that no factors make them coincide.
    potencies
        `potencies[a, b]` is how many times less of a is needed for the same response. A bound at which their doses
        would no longer overlap is zero or infinite.
    pvalues
        `pvalues[a, b]` tests two groups alone, and is adjusted for the number of pairs.
    curves
        `curves[label]` is a group's own `Fit`, on x as it was given.
    """

    pvalue: float
    log10_bayes_factor: float
    analysis = "potency"
    potencies: Pairs[Estimate]
    pvalues: Pairs[float]
    curves: Mapping[Hashable, Fit] = field(repr=False)


@dataclass(frozen=True)
class PotencyComparison(Comparison):
    """Of one series. A factor on x can bring any two groups together, so they need not overlap."""

    _assays: dict[tuple[int, ...], Assay] = field(default_factory=dict)

    @cached_property
    def aligned(self) -> Alignment:
        """Several groups start from their shifts against the one whose curve moves the most."""
        groups = range(len(self.parts))
        if len(groups) == 2:
            return self._assay(0, 1).best
        anchor = int(np.argmax([np.ptp(own.predictor) for own in self.groups.fits]))
        logs = [0.0 if group == anchor else self._shift(group, anchor) for group in groups]
        stride = min(self._assay(group, anchor).stride for group in groups if group != anchor)
        return self._assay(*groups).refined(helmert(len(groups)) @ logs, stride)

    @cached_property
    def alternative(self) -> Alternative:
        return self.aligned.alternative

    @cached_property
    def likely_noise(self) -> NoiseGrid:
        """The test weighed the noise on another axis."""
        return self.groups.fits[0].model.noise

    def overlap(self, first: int, second: int) -> tuple[float, float]:
        return self.domain

    def potency(self, first: int, second: int, alpha: float) -> Estimate:
        self.check_pair(first, second)
        value, low, high = self._assay(first, second).interval(alpha)
        logs: Floats = np.array([value, low, high] if first < second else [-value, -high, -low])
        value, low, high = np.exp(logs).tolist()
        return Estimate(value, low, high, "times")

    def panels(self, reference: int, alpha: float) -> tuple[Panel, Panel]:
        """The curves as measured, and as doses of the reference."""
        plain, groups = joined_up(self.panel(alpha)), range(len(self.parts))
        factors = np.exp([0.0 if group == reference else self._shift(group, reference) for group in groups])
        points = tuple(replace(own, x=own.x * factor) for own, factor in zip(plain.points, factors, strict=True))
        bands = tuple(replace(own, x=own.x * factor) for own, factor in zip(plain.bands, factors, strict=True))
        label = f"{plain.x_label}, as of {label_text(self.labels.names[reference])}"
        return plain, replace(plain, title="Scaled by potency", x_label=label, points=points, bands=bands, levels=None)

    def _pair_alternative(self, first: int, second: int) -> Alternative:
        return self._assay(first, second).best.alternative

    def _shift(self, first: int, second: int) -> float:
        return float(self._assay(first, second).best.shift[0]) * (1 if first < second else -1)

    def _assay(self, *groups: int) -> Assay:
        if (chosen := tuple(sorted(groups))) not in self._assays:
            observed, joined = self._joined(list(chosen))
            self._assays[chosen] = Assay(joined, observed.sample.x)
        return self._assays[chosen]


def check_doses(sample: Sample) -> None:
    name = sample.axis.name
    if sample.axis.kind == "dates":
        raise InputError(f"up_to='potency' puts a factor on {name!r}, which holds dates")
    if (sample.x < 0).any():
        lowest = number(float(np.nanmin(sample.x)))
        raise InputError(
            f"up_to='potency' puts a factor on {name!r}, which has the negative value {lowest}; "
            "give the doses themselves, not their logarithms"
        )


def assess_potency(sample: Sample, reference: int, alpha: float, seed: int) -> Batches:
    """Each series has factors, and so an axis, of its own."""
    for index in range(len(sample.y)):
        own = sample.alone(index)
        _check_groups(own)
        ((_, comparison),) = compare(own, free_levels=False, kind=PotencyComparison, overlapping=False)
        assert isinstance(comparison, PotencyComparison)
        settled(comparison.aligned.common)
        evidence, estimates = comparison.evidence, {}
        if len(comparison.parts) == 2:
            potency = comparison.potency(1 - reference, reference, alpha)
            estimates["potency"] = np.array([potency.value, potency.low, potency.high])
        found = {"pvalue": evidence.pvalue, "log10_bayes_factor": evidence.log_bayes_factor / np.log(10)}
        claims = [Claim.of(Verdict.DIFFERENT, evidence.pvalue)]
        yield np.array([index]), Findings.ok(claims, found, estimates, (comparison, reference, seed))


def describe_potency(sample: Sample, findings: Findings, alpha: float) -> PotencyResult:
    comparison, reference, seed = findings.detail
    verdict, pvalue = findings.verdict(alpha), float(findings.evidence["pvalue"][0])
    potencies = PairsBy(comparison, reference, partial(comparison.potency, alpha=alpha), ratios=True)
    curves, factor = f"curves of {sample.response.name} by {comparison.labels.name}", f"a factor on {sample.axis.name}"
    if verdict == Verdict.DIFFERENT:
        summary = [f"The {curves} differ by more than {factor} ({pvalue_text(pvalue)}), so a potency is a compromise."]
    else:
        summary = [f"The {curves} show no credible difference beyond {factor} ({pvalue_text(pvalue)})."]
    for first, second in list(potencies)[:MOST_DESCRIBED]:
        summary.append(
            _potency_text(
                potencies[first, second],
                *group_names(comparison.labels.name, [label_text(first), label_text(second)]),
                alpha=alpha,
            )
        )
    if len(potencies) > MOST_DESCRIBED:
        summary.append(f"These are {MOST_DESCRIBED} of the {len(potencies)} potencies.")
    return PotencyResult(
        question="equality",
        verdict=verdict,
        pvalue=pvalue,
        log10_bayes_factor=float(findings.evidence["log10_bayes_factor"][0]),
        potencies=potencies,
        pvalues=PairsBy(comparison, reference, comparison.pair_pvalue),
        curves=GroupFits(comparison, alpha, seed),
        summary=tuple(summary),
        panels=Panels(lambda: comparison.panels(reference, alpha)),
        **common_fields(sample, alpha, comparison.observed, comparison.together),
    )


def _potency_text(potency: Estimate, *names: str, alpha: float) -> str:
    """A value or a bound at which the doses no longer overlap is put in words."""
    first, second = names
    opening, level = f"The potency of {first}", f"{level_text(alpha)} interval"
    value, low, high = (number(part) for part in (potency.value, potency.low, potency.high))
    if potency.low > 0 and potency.high < np.inf:
        return f"{opening} is {estimate_text(potency, alpha)} that of {second}."
    if potency.low == 0 and potency.high == np.inf:
        return f"These doses do not bound the potency of {first} against that of {second}."
    bound, side = (f"at least {low}", "upper") if potency.low > 0 else (f"at most {high}", "lower")
    if 0 < potency.value < np.inf:
        return f"{opening} is {value} times that of {second} ({level}: {bound}, with no {side} bound)."
    return f"{opening} is {bound} times that of {second} ({level}); these doses give no {side} bound."


def _check_groups(own: Sample) -> None:
    assert own.group is not None
    for code, name in enumerate(own.group.names):
        if len(np.unique(own.x[(own.group.codes == code) & (own.x > 0)])) < FEWEST_DOSES:
            raise InputError(
                f"group {label_text(name)!r} of {own.group.name!r} needs at least {FEWEST_DOSES} values of "
                f"{own.axis.name!r} above zero for a potency"
            )
