"""The numbers that a question finds, as arrays over series."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from curvetest.arrays import Floats
from curvetest.present.result import Verdict


class Status(StrEnum):
    OK = "ok"
    CONSTANT = "constant"
    TOO_FEW = "too few points"
    FAILED = "failed"


@dataclass(frozen=True)
class Claim:
    """What each series would claim, and the tail probability that the claim must bring below alpha."""

    verdict: NDArray[np.object_]
    tail: Floats


@dataclass(frozen=True)
class Findings:
    """Arrays over series. Where `status` is not ok, `reason` says why and the numbers are NaN.

    `claims` come in order of precedence: the verdict is the first that holds. Each of `estimates` has shape
    (series, 3), for value, low and high, in the user's units. `detail` is whatever `describe` needs besides, and is
    kept only for a single series.
    """

    status: NDArray[np.object_]
    reason: NDArray[np.object_]
    claims: tuple[Claim, ...] = ()
    evidence: Mapping[str, Floats] = field(default_factory=dict)
    estimates: Mapping[str, Floats] = field(default_factory=dict)
    detail: Any = None

    def verdict(self, alpha: float) -> Verdict:
        """The verdict on the first series."""
        held = (claim.verdict[0] for claim in self.claims if claim.tail[0] <= alpha)
        return Verdict(next(held, Verdict.INCONCLUSIVE))
