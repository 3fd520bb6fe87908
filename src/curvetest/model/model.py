"""A latent Gaussian model: terms, a family and a grid of noise models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from curvetest.arrays import Floats, Ints
from curvetest.model.families import Family
from curvetest.model.noise import NoiseGrid
from curvetest.model.rows import Inputs, Rows
from curvetest.model.terms import Smoothness, Spectrum, Term, of_series


@dataclass(frozen=True)
class Absorption:
    """A level at each x that the groups share, such as the weather's, which is taken out and not estimated.

    The groups' mean at each x keeps the share `kept`, (series,), of its weight. The share `spent` of
    its degree of freedom, (series,), is lost.
    """

    kept: Floats
    spent: Floats


@dataclass(frozen=True)
class Scale:
    """The user's y is `centre + size * y`, with shapes (series or 1, 1), which a pooled variance needs to know."""

    centre: Floats
    size: Floats


@dataclass(frozen=True)
class Model:
    """Only the last term's prior may be learnt from the data, since its sizes are summed over a grid.

    With `robust`, outliers lose their weight.
    """

    rows: Rows
    terms: tuple[Term, ...]
    family: Family
    noise: NoiseGrid
    robust: bool = True
    absorption: Absorption | None = None
    scale: Scale | None = None

    @cached_property
    def slices(self) -> Mapping[str, slice]:
        """Where each term's coefficients lie."""
        ends = accumulate(term.size for term in self.terms)
        return {term.name: slice(end - term.size, end) for term, end in zip(self.terms, ends, strict=True)}

    @cached_property
    def size(self) -> int:
        return sum(term.size for term in self.terms)

    @property
    def learnt(self) -> Term | None:
        return self.terms[-1] if isinstance(self.terms[-1].prior, Smoothness | Spectrum) else None

    def __getitem__(self, name: str) -> Term:
        return self.terms[list(self.slices).index(name)]

    def without(self, *names: str) -> "Model":
        return replace(self, terms=tuple(term for term in self.terms if term.name not in names))

    def plus(self, *terms: Term) -> "Model":
        return replace(self, terms=(*self.terms, *terms))

    def series(self, chosen: Ints) -> "Model":
        absorption = self.absorption and Absorption(self.absorption.kept[chosen], self.absorption.spent[chosen])
        terms = tuple(term.series(chosen) for term in self.terms)
        family, noise = self.family.series(chosen), self.noise.series(chosen)
        scale = self.scale and Scale(of_series(self.scale.centre, chosen), of_series(self.scale.size, chosen))
        return replace(self, terms=terms, family=family, noise=noise, absorption=absorption, scale=scale)

    def functional(self, inputs: Inputs, *names: str, order: int = 0) -> Floats:
        """The matrix, (n, size), from the coefficients to the sum of these terms, or to its derivative."""
        blocks = {name: self[name].columns(inputs, order) for name in names}
        matrix = np.zeros((*max((block.shape[:-1] for block in blocks.values()), key=len), self.size))
        for name, columns in blocks.items():
            matrix[..., self.slices[name]] = columns
        return matrix

    def values(self, coefficients: Floats, *names: str, inputs: Inputs | None = None) -> Floats:
        """The sum of these terms, or of all, at the rows or at other inputs: (series, n)."""
        parts = (
            self[name].values(coefficients[:, self.slices[name]], inputs or self.rows.inputs)
            for name in names or self.slices
        )
        first = next(parts)
        for other in parts:
            first += other
        return first
