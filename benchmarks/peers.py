"""The work on which curvetest is timed against the tool that one would otherwise use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import curvetest as ct
from benchmarks import workloads
from benchmarks.timing import Work, python, r_seconds, seconds

PEER_SERIES = 300  # a peer's loop is timed on this many series and scaled up, since its cost is the same for each
MILLION = 10**6
GROUPS = "y ~ group + s(x) + s(x, by = group)"
HOURS, ARMS = np.tile(np.repeat(np.arange(6.0), 2), 2), np.repeat([0, 1], 12)


@dataclass(frozen=True)
class Contest:
    """`peer_seconds` gives None where the peer is not installed."""

    work: str
    ours: Work
    peer: str
    peer_seconds: Callable[[], float | None]


def contests(probe_file: str | None, folder: Path) -> Iterator[Contest]:
    yield from _against_mgcv()
    yield from _against_survival()
    yield from _periods()
    yield from _screens(probe_file)
    x, y = workloads.hourly(MILLION)["x"], workloads.record(MILLION)["y"].round(3)
    pd.DataFrame({"time": x, "y": y}).to_csv(path := folder / "long.csv", index=False)
    yield Contest(
        "the command, trend of 1,000,000 dated rows",
        partial(python, "-m", "curvetest", "trend", path, "--x=time", "--y=y"),
        "pandas, reading alone",
        partial(seconds, partial(python, "-c", f"import pandas; pandas.read_csv({str(path)!r}, parse_dates=['time'])")),
    )


def _in_r(work: str, ours: Work, columns: workloads.Columns, package: str, call: str) -> Contest:
    return Contest(work, ours, f"{package} {call.split('(')[0]}", partial(r_seconds, columns, package, call))


def _if_installed(package: str, timer: Callable[[], float]) -> Callable[[], float | None]:
    return timer if find_spec(package) else lambda: None


def _against_mgcv() -> Iterator[Contest]:
    for count, call in [(100, 'gam({}, data = d, method = "REML")'), (MILLION, "bam({}, data = d, discrete = TRUE)")]:
        for test, columns, model in [
            (ct.monotonicity, workloads.curve(count), "y ~ s(x)"),
            (ct.equality, workloads.two_curves(count), GROUPS),
        ]:
            yield _in_r(f"{test.__name__}, n={count:,}", partial(test, **columns), columns, "mgcv", call.format(model))
    columns, call = workloads.counts(MILLION), f"bam({GROUPS}, poisson, d, discrete = TRUE)"
    yield _in_r(
        "equality of counts, n=1,000,000", partial(ct.equality, **columns, family="poisson"), columns, "mgcv", call
    )
    columns, call = (
        workloads.subjects(2000, visits=100),
        f"bam({GROUPS} + s(x, subject, bs = 'fs', m = 1), data = d, discrete = TRUE)",
    )
    yield _in_r("equality, 20 subjects of 100 visits", partial(ct.equality, **columns), columns, "mgcv", call)
    years, call = np.arange(MILLION) / 8766, "bam(y ~ x + s(phase, bs = 'cc'), data = d, discrete = TRUE, rho = 0.6)"
    columns = {"x": years, "y": np.sin(2 * np.pi * years) + workloads.record(MILLION)["y"]}
    yield _in_r(
        "trend with a season, n=1,000,000", partial(ct.trend, **columns), columns | {"phase": years % 1}, "mgcv", call
    )


def _against_survival() -> Iterator[Contest]:
    for count in (300, MILLION):
        for test, columns, call in [
            (ct.proportional_hazards, workloads.lifetimes(count), "cox.zph(coxph(Surv(time, event) ~ covariates, d))"),
            (ct.equal_hazards, workloads.two_arms(count), "survdiff(Surv(time, event) ~ group, d)"),
        ]:
            yield _in_r(f"{test.__name__}, n={count:,}", partial(test, **columns), columns, "survival", call)
    columns, call = workloads.censored(10**5), "survreg(Surv(y, !censored, type = 'left') ~ x, d, dist = 'gaussian')"
    yield _in_r("censored trend, n=100,000", partial(ct.trend, **columns, period=None), columns, "survival", call)


def _periods() -> Iterator[Contest]:
    some, many = workloads.cycle(30_000), workloads.cycle(MILLION, cycles=3000)
    timer = _if_installed("astropy", partial(seconds, partial(_lomb_scargle, **some)))
    yield Contest("periodicity, n=30,000 uneven", partial(ct.periodicity, **some), "astropy LombScargle", timer)
    timer = _if_installed("nifty_ls", partial(seconds, partial(_periodogram, **many)))
    yield Contest(
        "periodicity, n=1,000,000 uneven", partial(ct.periodicity, **many), "nifty-ls, periodogram alone", timer
    )
    columns = workloads.curve(1000)
    timer = _if_installed("sklearn", partial(seconds, partial(_gaussian_process, **columns)))
    yield Contest("monotonicity, n=1,000", partial(ct.monotonicity, **columns), "scikit-learn GP", timer)


def _screens(probe_file: str | None) -> Iterator[Contest]:
    rng, shape = np.random.default_rng(0), (20_000, len(HOURS))
    whole, reads = rng.standard_normal(shape), rng.negative_binomial(10, 0.1, shape)
    limma = "limma", "topTable(eBayes(lmFit(Y, D)), coef = c(2, 6:8), n = Inf)"
    edger = "edgeR", "glmQLFTest(glmQLFit(estimateDisp(DGEList(Y), D), D), coef = c(2, 6:8))"
    for kind, y, options, peer in [
        ("genes", whole, {}, limma),
        ("genes with gaps", np.where(rng.random(shape) < 0.08, np.nan, whole), {}, limma),
        ("genes' counts", reads, {"family": "poisson"}, edger),
    ]:
        ours = partial(ct.screen, "equality", HOURS, y, group=ARMS, **options)
        yield Contest(f"equality, 20,000 {kind}", ours, peer[0], partial(_genes_in_r, y, *peer))
    timer = partial(_loop_seconds, partial(stats.spearmanr, HOURS), whole)
    yield Contest(
        "monotonicity, 20,000 genes", partial(ct.screen, "monotonicity", HOURS, whole), "Spearman loop", timer
    )
    months = np.sin(np.arange(240) * np.pi / 6) + rng.standard_normal((10_000, 240))
    timer = _if_installed("pymannkendall", partial(_loop_seconds, _seasonal_kendall, months))
    ours = partial(ct.screen, "trend", np.arange(240), months, period=12)
    yield Contest("trend, 10,000 series of 240", ours, "pymannkendall loop", timer)
    hours, expression = _probes(probe_file)
    peer = partial(_lomb_scargle, hours, minimum_frequency=1 / 28, maximum_frequency=1 / 20)
    yield Contest(
        f"periodicity, 15,000 {'real' if probe_file else 'simulated'} probes",
        partial(ct.screen, "periodicity", hours, expression, period=(20, 28)),
        "astropy loop",
        _if_installed("astropy", partial(_loop_seconds, peer, expression)),
    )


def _genes_in_r(matrix: np.ndarray, package: str, call: str) -> float | None:
    """`Y` is the matrix, and `D` a spline of the hour for each arm."""
    design = "D <- model.matrix(~ rep(0:1, each = 12) * splines::ns(rep(rep(0:5, each = 2), 2), 3))"
    return r_seconds({"y": matrix.T.ravel()}, package, f"{{Y <- matrix(d$y, {len(matrix)}); {design}; {call}}}")


def _probes(path: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Hours and log expression: from a table with columns such as CT18, or else simulated in the same layout."""
    if path:
        table = pd.read_csv(path).filter(regex=r"^CT\d+$")
        return table.columns.str[2:].astype(float).to_numpy(), np.log(table.to_numpy())
    rng, hours = np.random.default_rng(0), np.arange(18.0, 66, 2)
    rhythm = rng.exponential(0.5, (15_000, 1)) * np.cos(2 * np.pi * (hours / 24 + rng.random((15_000, 1))))
    return hours, rhythm + rng.standard_normal(rhythm.shape)


def _loop_seconds(one: Callable[[np.ndarray], object], matrix: np.ndarray) -> float:
    return seconds(lambda: [one(row) for row in matrix[:PEER_SERIES]]) * len(matrix) / PEER_SERIES


def _lomb_scargle(x: np.ndarray, y: np.ndarray, **limits: float) -> None:
    from astropy.timeseries import LombScargle

    periodogram = LombScargle(x, y)
    periodogram.false_alarm_probability(periodogram.autopower(**limits)[1].max(), **limits)


def _periodogram(x: np.ndarray, y: np.ndarray) -> None:
    import nifty_ls

    nifty_ls.lombscargle(x, y, fmin=2, fmax=len(x) / 2, Nf=len(x) * 5 // 2, nthreads=1)


def _gaussian_process(x: np.ndarray, y: np.ndarray) -> None:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    GaussianProcessRegressor(1.0 * kernels.Matern(nu=2.5) + kernels.WhiteKernel()).fit(x[:, None], y)


def _seasonal_kendall(y: np.ndarray) -> None:
    from pymannkendall import seasonal_test

    seasonal_test(y)
