"""A screen as pieces of bounded size, and the work on one piece."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from curvetest.data.many import Long, Matrix
from curvetest.data.sample import Sample
from curvetest.errors import InputError
from curvetest.model.pool import Pool
from curvetest.questions.findings import Findings, Status
from curvetest.screening.fields import Columns, Fields

Task = Callable[[], Columns]

PIECE_VALUES = 2**18
# Enough pieces to keep workers and a progress bar busy, each with enough series to repay its factorisations.
PIECES, FEWEST_IN_PIECE, MOST_IN_PIECE = 8, 512, 4096


@dataclass(frozen=True)
class Job:
    """Tasks for `count` series, in order, given what was learnt from the `examples`.

    They are made on demand, so that few pieces exist at a time.
    """

    fields: Fields
    count: int
    tasks: Callable[[Pool | None], Iterable[Task]]
    examples: Callable[[], Matrix | Long | None] | None = None


def series_per_piece(count: int) -> int:
    """It does not depend on the workers, so neither does the rounding."""
    return min(max(math.ceil(count / PIECES), FEWEST_IN_PIECE), MOST_IN_PIECE)


def assess_piece(
    assess: Callable[[Sample], Findings], fields: Fields, pool: Pool | None, piece: Matrix | Long
) -> Columns:
    parts, rows_used = [], np.zeros(len(piece), dtype=int)
    for members, matrix in piece.matrices():
        sample, complaints = matrix.checked()
        rows_used[members] = sample.usable.sum(axis=1)
        try:
            parts.append((members, assess(replace(sample, pool=pool))))
        except InputError as error:  # the options were checked, so these series lack something, such as the reference
            parts.append((members, Findings.refused(Status.TOO_FEW, str(error))))
        parts += [(members[[series]], Findings.refused(Status.FAILED, text)) for series, text in complaints.items()]
    return fields.columns(Findings.merged(parts, len(piece)), rows_used)
