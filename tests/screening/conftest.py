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
            elif name in ("period", "acceleration"):
                expected |= dict.fromkeys([name, f"{name}_low", f"{name}_high"], np.nan)
            elif isinstance(value, float) and name != "alpha":
                expected[name] = value
        if "cycles" in row:
            expected["cycles"] = row["cycles"]
            assert row["cycles"] == len(result.cycles) or len(result.cycles) == 1
            for name in {name.removesuffix("_2") for name in row.keys() if name.endswith("_2")}:  # noqa: SIM118
                own = getattr(result.cycles[1], name) if len(result.cycles) > 1 else ct.Estimate(*[np.nan] * 3)
                expected |= {f"{name}_2": own.value, f"{name}_2_low": own.low, f"{name}_2_high": own.high}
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
