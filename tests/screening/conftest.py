import numpy as np
import pytest

import curvetest as ct


@pytest.fixture
def same_as_single():
    """Check every number of a screen's row against the single call's result."""

    def check(row, result):
        expected = {"n": result.n}
        for name, value in vars(result).items():
            if name == "contrasts" and "contrast" in row:
                name, (value,) = "contrast", value.values()
            if isinstance(value, ct.Estimate):
                expected |= {name: value.value, f"{name}_low": value.low, f"{name}_high": value.high}
            elif name == "period":
                expected |= dict.fromkeys(["period", "period_low", "period_high"], np.nan)
            elif isinstance(value, float) and name != "alpha":
                expected[name] = value
        found = {name: value for name, value in row.items() if name not in ("verdict", "q", "status", "reason")}
        assert row["status"] == "ok"
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-12, nan_ok=True)

    return check


@pytest.fixture
def ramps():
    """24 positions and 200 series, of which the first 40 rise."""
    x, y = np.arange(24.0), np.random.default_rng(0).normal(size=(200, 24))
    y[:40] += np.linspace(0.1, 1, 40)[:, None] * x
    return x, y
