"""Groups that several columns make: each column's main effect, and their interactions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.linalg import orth

from curvetest.arrays import Floats
from curvetest.data.columns import Labels
from curvetest.infer.modes import Evidence
from curvetest.present.result import Verdict
from curvetest.questions.comparison import Comparison

Columns = tuple[int, ...]


@dataclass(frozen=True)
class Effect:
    """Whether the curves differ by a group column, or by an interaction, given the other effects."""

    verdict: Verdict
    pvalue: float
    log10_bayes_factor: float


def effect_names(labels: Labels | None) -> dict[str, Columns]:
    """Such as "a", "b" and "a:b", each with the places of its columns. One column has none."""
    factors = labels.factors if labels is not None and len(labels.factors) > 1 else ()
    subsets = (own for order in range(len(factors)) for own in combinations(range(len(factors)), order + 1))
    return {":".join(factors[place] for place in own): own for own in subsets}


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Mapping[str, Effect]):
    """Each is tested when first asked for. One that the design cannot tell from the others is left out."""

    comparison: Comparison
    alpha: float
    _found: dict[str, Evidence] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Effect:
        found = self.evidence(name)
        verdict = Verdict.DIFFERENT if found.pvalue[0] <= self.alpha else Verdict.INCONCLUSIVE
        return Effect(verdict, float(found.pvalue[0]), float(found.log_bayes_factor[0] / np.log(10)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._contrasts)

    def __len__(self) -> int:
        return len(self._contrasts)

    def __repr__(self) -> str:
        return repr(dict(self))

    def evidence(self, name: str) -> Evidence:
        """Of every series."""
        if name not in self._contrasts:
            raise KeyError(f"{name!r} is not among the effects that these groups can show: {list(self)}")
        if name not in self._found:
            self._found[name] = self.comparison.contrast_test(*self._contrasts[name])
        return self._found[name]

    @cached_property
    def _contrasts(self) -> dict[str, tuple[Floats, Floats]]:
        """Each effect's own, and those that it is tested beside, as rows over the groups.

        If every combination occurs, they count alike (type III). Otherwise a main effect ignores its interactions.
        """
        labels = self.comparison.labels
        if not (names := effect_names(labels)):
            return {}
        codes = np.array([pd.factorize(pd.Series(column))[0] for column in zip(*labels.names, strict=True)])
        whole, spaces = np.prod(codes.max(axis=1) + 1) == len(labels.names), {}
        for own in names.values():
            space = np.ones((1, len(labels.names)))
            for place in own:
                centred = (codes[place] == np.arange(codes[place].max() + 1)[:, None]) - 1 / (codes[place].max() + 1)
                space = (space[:, None] * centred).reshape(-1, space.shape[1])
            spaces[own] = space
        found, level = {}, np.full((1, len(labels.names)), len(labels.names) ** -0.5)
        for name, own in names.items():
            beside = [space for other, space in spaces.items() if other != own and (whole or not {*own} < {*other})]
            others = _beyond(np.vstack(beside), level)
            if len(tested := _beyond(spaces[own], np.vstack([level, others]))):
                found[name] = tested, others
        return found


def _beyond(rows: Floats, known: Floats) -> Floats:
    """An orthonormal basis of what these rows add to those `known`, which are orthonormal."""
    left = rows - rows @ known.T @ known
    return np.asarray(orth(left.T, 1e-9).T if np.abs(left).max() > 1e-9 else left[:0])
