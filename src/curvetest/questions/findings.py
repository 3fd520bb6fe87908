"""The numbers that a question finds, as arrays over series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Bools, Floats, Ints
from curvetest.infer.pooling import Lesson
from curvetest.infer.tails import SMALLEST_PVALUE
from curvetest.present.parts import Estimate
from curvetest.present.result import Verdict


class Status(StrEnum):
    OK = "ok"
    CONSTANT = "constant"
    TOO_FEW = "too few points"
    NOT_CONVERGED = "not converged"
    FAILED = "failed"


@dataclass(frozen=True)
class Claim:
    """What each series would claim, and the tail probability that the claim must bring below alpha."""

    verdict: NDArray[np.object_]
    tail: Floats

    @classmethod
    def of(cls, verdict: Verdict, tail: Floats | float) -> "Claim":
        return cls.either(True, verdict, verdict, tail)

    @classmethod
    def either(cls, first: Bools | bool, if_so: Verdict, otherwise: Verdict, tail: Floats | float) -> "Claim":
        tails = np.clip(np.atleast_1d(tail), SMALLEST_PVALUE, 1)
        choice = np.broadcast_to(np.asarray(first, dtype=int), tails.shape)
        return cls(np.array([otherwise, if_so], dtype=object)[choice], tails)


@dataclass(frozen=True)
class Findings:
    """Arrays over series. Where `status` is not ok, `reason` says why and the numbers are NaN.

    `claims` come in order of precedence: the verdict is the first that holds. Each of `estimates` has shape
    (series, 3), for value, low and high, in the user's units. `detail` is whatever `describe` needs besides, and is
    kept only for a single series. A studied sample gives `lessons` in place of numbers.
    """

    status: NDArray[np.object_]
    reason: NDArray[np.object_]
    claims: tuple[Claim, ...] = ()
    evidence: Mapping[str, Floats] = field(default_factory=dict)
    estimates: Mapping[str, Floats] = field(default_factory=dict)
    detail: Any = None
    lessons: tuple[Lesson, ...] = ()

    @classmethod
    def ok(
        cls,
        claims: Sequence[Claim],
        evidence: Mapping[str, Floats | float],
        estimates: Mapping[str, Floats],
        detail: Any = None,
    ) -> "Findings":
        """For one series, the evidence may be plain numbers and each estimate a plain triple."""
        count = len(claims[0].tail) if claims else 1
        return cls(
            np.array([Status.OK], dtype=object).repeat(count),
            np.full(count, "", dtype=object),
            tuple(claims),
            {name: np.atleast_1d(values) for name, values in evidence.items()},
            {name: np.atleast_2d(values) for name, values in estimates.items()},
            detail,
        )

    @classmethod
    def teaching(cls, lesson: Lesson) -> "Findings":
        return replace(cls.ok([], {}, {}), lessons=(lesson,))

    @classmethod
    def refused(cls, status: Status, reason: str) -> "Findings":
        return cls(np.array([status], dtype=object), np.array([reason], dtype=object))

    @classmethod
    def merged(cls, parts: Sequence[tuple[Ints, "Findings"]], count: int) -> "Findings":
        """Put the findings of batches, each with its positions among `count` series, into one."""
        status, reason = np.empty(count, dtype=object), np.empty(count, dtype=object)
        claims: list[Claim] = []
        evidence: dict[str, Floats] = {}
        estimates: dict[str, Floats] = {}
        for series, part in parts:
            status[series], reason[series] = part.status, part.reason
            for index, claim in enumerate(part.claims):
                if index == len(claims):
                    claims.append(Claim.of(Verdict.INCONCLUSIVE, np.full(count, np.nan)))
                claims[index].verdict[series], claims[index].tail[series] = claim.verdict, claim.tail
            for whole, pieces in [(evidence, part.evidence), (estimates, part.estimates)]:
                for name, values in pieces.items():
                    if name not in whole:
                        whole[name] = np.full((count, *values.shape[1:]), np.nan)
                    whole[name][series] = values
        detail = parts[-1][1].detail if count == 1 else None
        return cls(
            status,
            reason,
            tuple(claims),
            evidence,
            estimates,
            detail,
            tuple(lesson for _, part in parts for lesson in part.lessons),
        )

    def estimate(self, name: str, unit: str) -> Estimate:
        """Of the first series."""
        value, low, high = self.estimates[name][0].tolist()
        return Estimate(value, low, high, unit)

    def verdict(self, alpha: float) -> Verdict:
        """The verdict on the first series."""
        held = (claim.verdict[0] for claim in self.claims if claim.tail[0] <= alpha)
        return Verdict(next(held, Verdict.INCONCLUSIVE))
