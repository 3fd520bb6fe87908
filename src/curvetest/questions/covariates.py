"""The columns by which a curve is adjusted for covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import scipy

from curvetest.arrays import Floats
from curvetest.data.columns import Labels, label_text
from curvetest.data.covariates import Covariate, Numbers
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.present.text import listing, number

MOST_LEVELS, MOST_BENDS = 200, 10
STANDS_IN = 1e-4  # of the variance of x or of a group that covariates leave, below which they stand in for it


@dataclass(frozen=True)
class Basis:
    """A covariate's `columns`, (k, n), which average to zero, and the `contrasts` of them that describe it."""

    name: str
    columns: Floats
    contrasts: Mapping[str, Floats]

    @classmethod
    def of(cls, covariate: Covariate, subject: Labels | None) -> "Basis":
        distinct = len(covariate.names) if isinstance(covariate, Labels) else len(np.unique(covariate.values))
        if distinct < 2:
            raise InputError(f"{covariate.name!r} is constant, so there is nothing to adjust for")
        own = _factor(covariate) if isinstance(covariate, Labels) else _spline(covariate, distinct, subject)
        return cls(own.name, own.columns - own.columns.mean(axis=1, keepdims=True), own.contrasts)


def bases_of(sample: Sample) -> tuple[Basis, ...]:
    """Refused if any is constant, or cannot be told from another, from x or from the group."""
    bases = tuple(Basis.of(covariate, sample.subject) for covariate in sample.adjust)
    if not bases:
        return bases
    targets = [(sample.axis.name, sample.x[None])]
    if sample.group is not None and len(sample.group.names) > 1:
        targets.append((sample.group.name, _factor(sample.group).columns))
    if sample.covariate is not None:
        targets.append((sample.covariate_name, sample.covariate[None]))
    for name, target in targets:
        if _left(target, bases).min(initial=1) < STANDS_IN:
            alone = [basis for basis in bases if _left(target, [basis]).min() < STANDS_IN]
            blamed = listing([repr(basis.name) for basis in alone[:1] or bases])
            raise InputError(f"{blamed} cannot be told from {name!r}, so adjusting would remove what is in question")
    for index, basis in enumerate(bases[1:], 1):
        if _left(basis.columns, bases[:index]).max() < STANDS_IN**2:
            earlier = listing([repr(other.name) for other in bases[:index]])
            raise InputError(f"{basis.name!r} cannot be told from {earlier}; leave it out")
    if (size := sum(len(basis.columns) for basis in bases)) > len(sample.x) / 2:
        raise InputError(f"adjust needs {size} coefficients, which is too many for {len(sample.x)} rows")
    return bases


def places(bases: Sequence[Basis]) -> list[slice]:
    """Of each one's columns among them all."""
    ends = accumulate(len(basis.columns) for basis in bases)
    return [slice(end - len(basis.columns), end) for basis, end in zip(bases, ends, strict=True)]


def _factor(covariate: Labels) -> Basis:
    """Each level against the first."""
    if len(covariate.names) > MOST_LEVELS:
        raise InputError(
            f"{covariate.name!r} has {len(covariate.names):,} labels, and adjust takes {MOST_LEVELS}; "
            "if they are units such as people or sites, give them as subject or cluster"
        )
    first, *others = map(label_text, covariate.names)
    contrasts = {f"{name} against {first}": row for name, row in zip(others, np.eye(len(others)), strict=True)}
    return Basis(covariate.name, 1.0 * (covariate.codes == np.arange(1, len(covariate.names))[:, None]), contrasts)


def _spline(covariate: Numbers, distinct: int, subject: Labels | None) -> Basis:
    """A natural cubic spline with knots at quantiles. Its size grows as the fourth root of the units that it varies
    over, a little faster than would predict best, since what it misses would be put down to x or the group."""
    values, units = covariate.values, len(covariate.values)
    if subject is not None:
        units = np.unique(np.column_stack([subject.codes, values]), axis=0).shape[0]
    size = int(np.clip(units**0.25, 1, min(MOST_BENDS, distinct - 1)))
    scaled = (values / 2 - values.min() / 2) / (values.max() / 2 - values.min() / 2)
    knots = np.quantile(np.unique(scaled) if distinct <= 2 * size else scaled, np.linspace(0, 1, size + 1))
    knots = knots[np.diff(knots, prepend=-1) > 1e-9]
    spline = scipy.interpolate.CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    columns = spline(scaled).T
    spread = columns.std(axis=1)
    ends = np.quantile(values, [0.25, 0.75], method="nearest")
    ends = ends if ends[0] < ends[1] else np.array([values.min(), values.max()])
    low, high = spline(np.interp(ends, [values.min(), values.max()], [0, 1]))
    text = f"{number(ends[1], ends[1] - ends[0])} against {number(ends[0], ends[1] - ends[0])}"
    return Basis(covariate.name, columns / spread[:, None], {text: (high - low) / spread})


def _left(target: Floats, bases: Sequence[Basis]) -> Floats:
    """The shares of the variance that the bases leave, in the target's directions (canonical correlations)."""
    ours, theirs = _orthonormal(target), _orthonormal(np.vstack([basis.columns for basis in bases]))
    overlap = ours @ theirs.T
    return np.asarray(np.linalg.eigvalsh(np.eye(len(ours)) - overlap @ overlap.T))


def _orthonormal(columns: Floats) -> Floats:
    columns = columns / np.maximum(np.abs(columns).max(axis=1, keepdims=True), 1e-300)
    columns = columns - columns.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(columns @ columns.T)
    kept = values > 1e-11 * values[-1]
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T @ columns)
