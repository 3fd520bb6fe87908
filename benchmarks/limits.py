"""Detection limits with a spread that changes: false claims and power, beside Tobit regressions.

python -m benchmarks.limits            every row
python -m benchmarks.limits "trend/*"  some of them
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

import curvetest as ct
from benchmarks.rows import Cells, run
from curvetest.arrays import Floats

X = np.linspace(0, 1, 150)
GROUP = np.arange(len(X)) % 2


def tobit_pvalue(column: Floats, y: Floats, limit: float, free_spread: bool) -> float:
    """By the likelihood ratio. With a `free_spread`, the log of the sd is a line in the column, as the mean is."""
    below, y, column = y < limit, np.maximum(y, limit), column - column.mean()

    def loss(parameters: Floats, free_mean: bool) -> float:
        level, slope, log_sd, drift = parameters
        log_sd = log_sd + free_spread * drift * column
        z = (y - level - free_mean * slope * column) / np.exp(log_sd)
        return float(np.sum((z**2 / 2 + log_sd)[~below]) - special.log_ndtr(z[below]).sum())

    null = optimize.minimize(loss, np.zeros(4), args=(False,))
    return float(special.chdtrc(1, max(2 * (null.fun - optimize.minimize(loss, null.x, args=(True,)).fun), 0)))


@dataclass(frozen=True)
class Limit:
    """Along x, or from one group to the other, the mean rises by `effect` sds and the sd grows by a `factor`."""

    question: str
    censored: float
    effect: float = 0.0
    factor: float = 1.0

    @property
    def name(self) -> str:
        spread = "one spread" if self.factor == 1 else f"spread times {self.factor:g}"
        return f"{self.question}/{f'rise of {self.effect:g}' if self.effect else spread}, {self.censored:.0%} censored"

    def measure(self, rng: np.random.Generator, runs: int) -> Cells:
        column = X if self.question == "trend" else 1.0 * GROUP
        y = self.effect * column + self.factor**column * rng.standard_normal((runs, len(X)))
        limit = float(np.quantile(y, self.censored))
        grouping = {} if self.question == "trend" else {"group": GROUP}
        table = ct.screen(self.question, X, np.maximum(y, limit), censored=y < limit, pool=False, **grouping)
        claims = table.probability > 0.975 if self.question == "trend" else table.pvalue < 0.05
        found = {"curvetest": claims} | {
            name: [tobit_pvalue(column, own, limit, free_spread) < 0.05 for own in y]
            for name, free_spread in (("Tobit", False), ("Tobit, free spread", True))
        }
        return {name: f"{np.mean(own):.1%}" for name, own in found.items()}


if __name__ == "__main__":
    effects = {"trend": 1.0, "equality": 0.6}
    nulls = [(0.8, 1.0), (0.3, 2.0), (0.5, 2.0), (0.7, 2.0), (0.8, 2.0), (0.8, 4.0), (0.8, 8.0)]
    tables = {
        "False claims": [Limit(question, share, factor=factor) for question in effects for share, factor in nulls],
        "Power": [Limit(question, share, effect) for question, effect in effects.items() for share in (0.45, 0.8)],
    }
    run(__doc__, "limits", tables, 400, "options.md")
