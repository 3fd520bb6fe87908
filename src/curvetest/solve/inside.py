"""Terms that vary inside runs of rows: their means over each, and what the rest says of their coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from curvetest.arrays import Floats, side_by_side
from curvetest.model.rows import Rows, Runs
from curvetest.model.terms import CHUNK_ROWS, Harmonics, Term

RESOLVED = 8  # bins to a wave, at which their means hold 95% of its information


@dataclass(frozen=True)
class Inside:
    """`means`, by term, are (series, runs, size). `gram` and `cross` are X'WX and X'Wy about them, and `whole`
    is X'WX about zero.

    The terms spend `dof` degrees of freedom on the sum of squares that is `explained`, both (series, 1). The scatter
    that they leave belongs to another scale of the noise than the means do.
    """

    means: Mapping[str, Floats]
    gram: Floats
    cross: Floats
    whole: Floats
    explained: Floats
    dof: Floats

    @classmethod
    def of(cls, terms: Sequence[Term], rows: Rows, runs: Runs, y: Floats, weight: Floats) -> "Inside":
        if not terms:
            return _NOTHING
        ends = np.cumsum([0, *(term.size for term in terms)]).tolist()
        count, size = len(y), ends[-1]
        sums, raw = np.empty((count, size + 1, len(runs))), np.zeros((count, size + 1, size + 1))
        firsts = np.unique(np.searchsorted(runs.starts, np.arange(0, len(rows), CHUNK_ROWS), "right") - 1)
        bounds, root = np.append(runs.starts, len(rows)), np.sqrt(weight)[:, None]
        for first, end in pairwise([*firsts, len(runs)]):
            chunk = slice(bounds[first], bounds[end])
            inputs = {key: values[..., chunk] for key, values in rows.inputs.items()}
            columns = np.empty((count, size + 1, chunk.stop - chunk.start))
            for term, (low, high) in zip(terms, pairwise(ends), strict=True):
                np.multiply(term.columns(inputs).mT, root[..., chunk], out=columns[:, low:high])
            np.multiply(y[:, None, chunk], root[..., chunk], out=columns[:, -1:])
            raw += columns @ columns.mT
            columns *= root[..., chunk]
            sums[..., first:end] = np.add.reduceat(columns, bounds[first:end] - chunk.start, axis=2)
        means = (sums / np.maximum(runs.sum(weight), 1e-300)[:, None]).mT
        between = sums @ means
        inside = raw - between
        varying = side_by_side([_varying(term, rows) for term in terms])
        gram, cross = inside[:, :-1, :-1] * varying[:, None] * varying[..., None], inside[:, :-1, -1] * varying
        ridge = 1e-10 * np.trace(raw[:, :-1, :-1], axis1=1, axis2=2)[:, None] + 1e-300
        gram = gram + ridge[..., None] * np.eye(size)
        inverse = np.linalg.inv(gram)
        explained = np.vecdot(cross, np.matvec(inverse, cross))[:, None]
        dof = np.round(size - ridge * np.trace(inverse, axis1=1, axis2=2)[:, None])
        by_term = {term.name: means[..., low:high] for term, (low, high) in zip(terms, pairwise(ends), strict=True)}
        return cls(by_term, gram, cross, gram + between[:, :-1, :-1], explained, dof)


def _varying(term: Term, rows: Rows) -> Floats:
    """Not a harmonic that spans many bins. Inside them it is only a slope, which smooth noise has too."""
    if not isinstance(term, Harmonics):
        return np.ones((1, term.size))
    return 1.0 * (RESOLVED * term.rates > len(rows.edges)).repeat(2, axis=1)


_NOTHING = Inside({}, np.zeros((1, 0, 0)), np.zeros((1, 0)), np.zeros((1, 0, 0)), np.zeros((1, 1)), np.zeros((1, 1)))
