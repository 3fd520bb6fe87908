"""Time curvetest and its peers in the same run, on one core, and print the ratios and the peak memory.

python -m benchmarks.speed [--write] [--largest 1e7] [peers | growth]
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import curvetest as ct
from benchmarks.pages import markdown_table, replace_block

Work = Callable[[], object]

PEER_SERIES = 300  # a peer's loop is timed on this many series and scaled up, since its cost is the same for each


def seconds(work: Work, budget: float = 1.5) -> float:
    """The median processor time of as many calls as fit in the budget, the first left out if there are others."""
    times: list[float] = []
    while sum(times[1:]) < budget and sum(times) < 3 * budget:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times[1:] or times))


def megabytes(work: Work) -> float:
    """The peak of what the call allocates, above the data."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def r_seconds(columns: dict[str, np.ndarray], package: str, call: str) -> float | None:
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True, check=False).returncode
    ):
        return None
    count = len(next(iter(columns.values())))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.bin")
        np.array(list(columns.values()), dtype=float).tofile(path)
        script = f"""
            suppressMessages(library({package}))
            d <- as.data.frame(matrix(readBin("{path}", "double", {count * len(columns)}), {count}))
            names(d) <- strsplit("{" ".join(columns)}", " ")[[1]]
            if (!is.null(d$group)) d$group <- ordered(d$group)
            once <- function() sum(system.time({call}, gcFirst = FALSE)[1:2])
            cat(median(replicate({25 if count < 10_000 else 1}, once())))
        """
        return float(subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout)


def genes_in_r(matrix: np.ndarray, package: str, call: str) -> float | None:
    """`Y` is the matrix, and `D` a spline of the hour for each arm."""
    design = "D <- model.matrix(~ rep(0:1, each = 12) * splines::ns(rep(rep(0:5, each = 2), 2), 3))"
    return r_seconds({"y": matrix.T.ravel()}, package, f"{{Y <- matrix(d$y, {len(matrix)}); {design}; {call}}}")


def genes() -> list["Contest"]:
    """Two arms at six times in duplicate."""
    rng, shape = np.random.default_rng(0), (20_000, 24)
    screen = partial(ct.screen, "equality", np.tile(np.repeat(np.arange(6.0), 2), 2), group=np.repeat([0, 1], 12))
    whole, reads = rng.standard_normal(shape), rng.negative_binomial(10, 0.1, shape)
    limma = "limma", "topTable(eBayes(lmFit(Y, D)), coef = c(2, 6:8), n = Inf)"
    edger = "edgeR", "glmQLFTest(glmQLFit(estimateDisp(DGEList(Y), D), D), coef = c(2, 6:8))"
    return [
        Contest(f"equality, 20,000 {kind}", partial(screen, y, **options), peer[0], partial(genes_in_r, y, *peer))
        for kind, y, options, peer in [
            ("genes", whole, {}, limma),
            ("genes with gaps", np.where(rng.random(shape) < 0.08, np.nan, whole), {}, limma),
            ("genes' counts", reads, {"family": "poisson"}, edger),
        ]
    ]


def curve(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(count))
    return {"x": x, "y": x + 0.3 * np.sin(6 * x) + 0.2 * rng.standard_normal(count)}


def two_curves(count: int) -> dict[str, np.ndarray]:
    return curve(count) | {"group": np.arange(count) % 2}


def cycle(count: int) -> dict[str, np.ndarray]:
    columns = curve(count)
    return columns | {"y": columns["y"] + 0.2 * np.sin(count / 10 * columns["x"])}


def counts(count: int) -> dict[str, np.ndarray]:
    columns = two_curves(count)
    return columns | {"y": np.random.default_rng(0).poisson(np.exp(1 + columns["y"]))}


def lifetimes(count: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    covariate, censored = rng.standard_normal(count), 3 * rng.random(count)
    life = rng.exponential(np.exp(-0.5 * covariate))
    return {"time": np.minimum(life, censored), "event": life < censored, "covariates": covariate}


def monthly(series: int) -> np.ndarray:
    return np.sin(np.arange(240) * np.pi / 6) + np.random.default_rng(0).standard_normal((series, 240))


def probes(path: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Hours and log expression: from a table with columns such as CT18, or else simulated in the same layout."""
    if path:
        table = pd.read_csv(path).filter(regex=r"^CT\d+$")
        return table.columns.str[2:].astype(float).to_numpy(), np.log(table.to_numpy())
    rng, hours = np.random.default_rng(0), np.arange(18.0, 66, 2)
    rhythm = rng.exponential(0.5, (15_000, 1)) * np.cos(2 * np.pi * (hours / 24 + rng.random((15_000, 1))))
    return hours, rhythm + rng.standard_normal(rhythm.shape)


def lomb_scargle(x: np.ndarray, y: np.ndarray, **limits: float) -> None:
    from astropy.timeseries import LombScargle

    periodogram = LombScargle(x, y)
    periodogram.false_alarm_probability(periodogram.autopower(**limits)[1].max(), **limits)


def gaussian_process(x: np.ndarray, y: np.ndarray) -> None:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    GaussianProcessRegressor(1.0 * kernels.Matern(nu=2.5) + kernels.WhiteKernel()).fit(x[:, None], y)


def loop_seconds(one: Callable[[np.ndarray], object], matrix: np.ndarray) -> float:
    return seconds(lambda: [one(row) for row in matrix[:PEER_SERIES]]) * len(matrix) / PEER_SERIES


@dataclass(frozen=True)
class Contest:
    work: str
    ours: Work
    peer: str
    peer_seconds: Callable[[], float | None]


def contests(probe_file: str | None) -> list[Contest]:
    from pymannkendall import seasonal_test

    found = []
    for count, peer, options in [(100, "gam", 'method = "REML"'), (10**6, "bam", "discrete = TRUE")]:
        for test, columns, model in [
            (ct.monotonicity, curve(count), "y ~ s(x)"),
            (ct.equality, two_curves(count), "y ~ group + s(x) + s(x, by = group)"),
        ]:
            timer = partial(r_seconds, columns, "mgcv", f"{peer}({model}, data = d, {options})")
            found.append(Contest(f"{test.__name__}, n={count:,}", partial(test, **columns), f"mgcv {peer}", timer))
    for count in (300, 10**6):
        call = "cox.zph(coxph(Surv(time, event) ~ covariates, data = d))"
        ours, timer = (
            partial(ct.proportional_hazards, **lifetimes(count)),
            partial(r_seconds, lifetimes(count), "survival", call),
        )
        found.append(Contest(f"proportional_hazards, n={count:,}", ours, "coxph and cox.zph", timer))
    hours, expression = probes(probe_file)
    months, band = monthly(10_000), {"minimum_frequency": 1 / 28, "maximum_frequency": 1 / 20}
    return [
        *found,
        *genes(),
        Contest(
            "monotonicity, n=1,000",
            partial(ct.monotonicity, **curve(1000)),
            "scikit-learn GP",
            partial(seconds, partial(gaussian_process, **curve(1000))),
        ),
        Contest(
            "periodicity, 30,000 uneven points",
            partial(ct.periodicity, **cycle(30_000)),
            "astropy LombScargle",
            partial(seconds, partial(lomb_scargle, **cycle(30_000))),
        ),
        Contest(
            "trend, 10,000 series of 240",
            partial(ct.screen, "trend", np.arange(240), months, period=12),
            "pymannkendall loop",
            partial(loop_seconds, seasonal_test, months),
        ),
        Contest(
            f"periodicity, 15,000 {'real' if probe_file else 'simulated'} probes",
            partial(ct.screen, "periodicity", hours, expression, period=(20, 28)),
            "astropy loop",
            partial(loop_seconds, partial(lomb_scargle, hours, **band), expression),
        ),
    ]


def against_peers(probe_file: str | None) -> list[dict[str, str]]:
    rows = []
    for contest in contests(probe_file):
        ours, theirs = seconds(contest.ours), contest.peer_seconds()
        rows.append(
            {
                "work": contest.work,
                "seconds": f"{ours:.3g}",
                "MB": f"{megabytes(contest.ours):.0f}",
                "peer": contest.peer,
            }
            | ({"its seconds": f"{theirs:.3g}", "times faster": f"{theirs / ours:.2g}"} if theirs else {})
        )
        print(*rows[-1].values(), sep="  ", flush=True)
    return rows


def growth(largest: int) -> list[dict[str, str]]:
    """Seconds at each size, and in brackets the factor over the size before."""
    sizes = [largest // 100, largest // 10, largest]
    makers = {"monotonicity": curve, "convexity": curve, "equality": two_curves, "trend": curve, "periodicity": cycle}
    makers |= {"proportionality": counts, "proportional_hazards": lifetimes}
    works = {name: lambda size, name=name: partial(getattr(ct, name), **makers[name](size)) for name in makers}
    works["screen of trends, 240 rows each"] = lambda size: partial(
        ct.screen, "trend", np.arange(240), monthly(size // 240), period=12
    )
    rows = []
    for name, work in works.items():
        times = [seconds(work(size), budget=0.7) for size in sizes]
        factors = ["", *(f" (×{later / earlier:.1f})" for earlier, later in pairwise(times))]
        rows.append(
            {"test": name} | {f"{n:,} rows": f"{t:.3g}{f}" for n, t, f in zip(sizes, times, factors, strict=True)}
        )
        print(*rows[-1].values(), sep="  ", flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "growth"])
    parser.add_argument("--largest", type=float, default=1e7)
    parser.add_argument("--probes", help="a CSV file of real probes, in place of simulated ones")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/speed.md")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own
    for part in arguments.parts:
        table = markdown_table(against_peers(arguments.probes) if part == "peers" else growth(int(arguments.largest)))
        print(f"\n{table}\n")
        if arguments.write:
            replace_block("speed.md", part, table)


if __name__ == "__main__":
    main()
