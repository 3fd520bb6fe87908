"""Put several groups' rows on a common footing, so that their curves can be compared."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from curvetest.arrays import Floats
from curvetest.gp.contrast import Groups
from curvetest.gp.counts import FEWEST_MERGED, Link, linearised, merge_sparse
from curvetest.gp.moments import moments
from curvetest.gp.noise import NoiseGrid, curve_noise, noise_for
from curvetest.gp.rows import MOST_BINS, Rows, average, capped
from curvetest.gp.smooth import SIZES, Smooth, Solution, binned_for
from curvetest.gp.subjects import departures

FEWEST_ALIGNED = 21  # cells; with fewer, the differences alone say too little about the noise
SPARSE = 0.6  # the standard error of a log count at which its own noise hides anything shared
SHORT = 64  # rows
LEAST_SHARED = 0.85  # of the cells of each group
# Groups measured in step are usually records in time, and their gap is plainer than a curve. So wiggles in it are
# likelier to be noise than they are in a free curve, by these factors on the prior odds.
WHITE_ODDS, LINE_ODDS = 0.4, 5.0
TELLING_ROWS = 60  # fewer cannot show that their noise is independent, so it is assumed even less


def weighed(model: Smooth, noise: NoiseGrid, groups: Sequence[Rows], solutions: Sequence[Solution]) -> Groups:
    """From each group's complete rows and its own fit to them. Units are numbered across the groups."""
    apart = Groups.of(model, solutions)
    scales = [
        1.0 if rows.stated else fit.posterior.typical_sd()[0] for rows, fit in zip(groups, solutions, strict=True)
    ]
    scaled = [replace(rows, sd=rows.sd * scale) for rows, scale in zip(groups, scales, strict=True)]
    together = None if _sparse(groups) else _cell_by_cell(model, noise, scaled, FEWEST_ALIGNED)
    if together is not None:
        return together.plus(apart.common_curve())
    others = [[other for other in range(len(groups)) if other != own] for own in range(len(groups))]
    return Groups.of(
        model, [_guided(model, fit, apart.take(rest)) for fit, rest in zip(solutions, others, strict=True)]
    )


def _guided(model: Smooth, fit: Solution, others: Groups) -> Solution:
    """With its noise judged around the other groups' curve, if that fits better.

    In a short series a bend looks much like correlated noise, unless the other groups bend there too.
    """
    if len(fit.binned.x) > SHORT or fit.binned.unit is not None:
        return fit
    posterior = model.posterior(fit.sums.less(others.common_curve()))
    return replace(fit, posterior=posterior) if posterior.log_evidence[0] > fit.posterior.log_evidence[0] else fit


def _cell_by_cell(model: Smooth, noise: NoiseGrid, groups: Sequence[Rows], fewest: int) -> Groups | None:
    """For groups that were measured in the same cells: at the same x, and in the same subject if any.

    Whatever they share then cancels, be it a jump, a season or the weather, and the noise is judged from what is left.
    """
    cells = _aligned(groups, fewest)
    if cells is None:
        return None
    odds = 1.0 if _sparse(groups) else WHITE_ODDS * min(max(len(rows.x) for rows, _ in cells) / TELLING_ROWS, 1)
    fits = []
    for rows, remaining in cells:
        seen = replace(rows, sd=rows.sd * np.sqrt(remaining))
        if rows.unit is not None:
            root = departures(seen, (seen.y - model.pilot(replace(seen, effects=None)))[0]).root
            seen, rows = replace(seen, effects=root), replace(rows, effects=root / np.sqrt(remaining.mean()))
        solution = model.solve(seen, noise.doubting_white(odds))
        posterior = solution.posterior.reweighted(np.log(LINE_ODDS) * (SIZES == 0))
        binned = binned_for(rows, noise)
        fits.append(Solution(binned, moments(binned, solution.sums.grid, model.design), posterior))
    return Groups.of(model, fits, independent=1 - 1 / len(groups))


def as_if_same(model: Smooth, counts: Sequence[Rows], link: Link, free_levels: bool) -> Groups:
    """Counts' residuals from one curve for all. A score test there loses nothing to empty bins."""
    if free_levels and not link.bounded:
        counts = [_levelled(rows, counts) for rows in counts]
    x, y, sd = (np.concatenate([getattr(rows, name) for rows in counts], axis=-1) for name in ("x", "y", "sd"))
    order = np.argsort(x, kind="stable")
    common = np.empty(len(x))
    common[order] = linearised(Rows(x, y, sd).take(order), link, model.pilot).fitted[0]
    groups = []
    for rows, curve in zip(counts, np.split(common, np.cumsum([len(rows.x) for rows in counts])[:-1]), strict=True):

        def pilot(working: Rows, curve: Floats = curve) -> Floats:
            shift = np.average(working.y[0] - curve, weights=working.sd**-2.0) if free_levels else 0
            return (curve + shift)[None]

        cleaned = linearised(rows, link, pilot)
        groups.append(replace(cleaned.rows, y=cleaned.rows.y - curve))
    replicated, groups = _replicated(groups), merge_sparse(groups)
    noise = noise_for(*groups)
    if replicated and not _replicated(groups):
        # Merging has hidden the scatter among replicates, such as litters, so their means may vary by any amount.
        noise = curve_noise(min(max(rows.visits for rows in groups), MOST_BINS), False)
    if together := _cell_by_cell(model, noise, groups, FEWEST_ALIGNED if _replicated(groups) else FEWEST_MERGED // 2):
        return together
    return Groups.of(model, [model.solve(rows, noise) for rows in groups])


def _aligned(groups: Sequence[Rows], fewest: int) -> list[tuple[Rows, Floats]] | None:
    """Each group's departure from its cells' means, and the share of its noise variance that remains in that."""
    if len({rows.unit is None for rows in groups}) > 1:
        return None
    # A quick look first, since a million unaligned rows take long to match.
    probes = groups[0].x[:: 1 + len(groups[0].x) // 50]
    if (
        groups[0].unit is None
        and np.mean([rows.x[rows.x.searchsorted(probes) % len(rows.x)] == probes for rows in groups[1:]]) < 0.3
    ):
        return None
    means = [average(capped(rows), rows.level_starts) for rows in groups]
    keys = np.concatenate([rows.x + (0 if rows.unit is None else 2 * rows.unit) for rows in means])
    _, cell, seen = np.unique(keys, return_inverse=True, return_counts=True)
    shared = seen[cell] > len(groups) / 2
    group = np.repeat(np.arange(len(means)), [len(rows.x) for rows in means])
    if (np.bincount(group, shared) < np.maximum(fewest, LEAST_SHARED * np.bincount(group))).any():
        return None
    y, weight = np.concatenate([rows.y[0] for rows in means]), np.concatenate([rows.sd for rows in means]) ** -2.0
    total = np.bincount(cell, weight)
    # The groups' levels are kept out of the cells' means, whose weights vary.
    level = np.zeros(len(means))
    for _ in range(4):
        centre = (np.bincount(cell, weight * (y - level[group])) / total)[cell]
        level = np.bincount(group, weight * shared * (y - centre)) / np.bincount(group, weight * shared)
    remaining = np.maximum(1 - weight / total[cell], 1e-12)
    return [
        (replace(rows, y=(y - centre)[None, own]).take(shared[own]), remaining[own & shared])
        for rows, own in zip(means, (group == index for index in range(len(means))), strict=True)
    ]


def _replicated(groups: Sequence[Rows]) -> bool:
    return any(len(rows.level_starts) < len(rows.x) for rows in groups)


def _sparse(groups: Sequence[Rows]) -> bool:
    return any(rows.stated and np.median(rows.sd) > SPARSE for rows in groups)


def _levelled(rows: Rows, everyone: Sequence[Rows]) -> Rows:
    """With its exposure rescaled so that its overall rate is that of all the groups."""
    own, overall = (
        (sum(part.y[0] @ part.sd**-2.0 for part in parts) + 0.5) / sum((part.sd**-2.0).sum() for part in parts)
        for parts in ([rows], everyone)
    )
    return replace(rows, y=rows.y * overall / own, sd=rows.sd * np.sqrt(overall / own))
