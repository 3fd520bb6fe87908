import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.reproduce import rivals
from benchmarks.reproduce.__main__ import main
from benchmarks.reproduce.studies import tally
from benchmarks.reproduce.tables import mark, rewritten

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reproduction.md").read_text(encoding="utf-8")
COUNTS = json.loads((ROOT / "benchmarks/reproduce/counts.json").read_text(encoding="utf-8"))


def test_schoenfeld_agrees_with_r():
    # f <- coxph(Surv(time) ~ group); r <- resid(f, "schoenfeld"); g <- 0:59 - 29.5
    # pchisq(sum(g * r)^2 * 60 * f$var / sum(g^2), 1, lower.tail = FALSE)
    rng = np.random.default_rng(0)
    time = np.r_[rng.normal(47, 7, 30), rng.normal(57, 4, 30)]
    assert rivals.schoenfeld(time, np.repeat([0, 1], 30)) == pytest.approx(0.2673773, abs=1e-5)


def test_fishers_pvalues_are_uniform_on_white_noise():
    pvalues = [rivals.fisher_g(y) for y in np.random.default_rng(0).standard_normal((600, 20))]
    assert np.quantile(pvalues, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.05)


def test_the_first_cramer_von_mises_test_sees_a_shift_and_the_second_a_crossing():
    def found(method, case):
        return tally("table-1", method, case, range(15))["different"]

    assert min(found("cm1", "iv"), found("cm2", "vii")) >= 10
    assert max(found("cm1", "i"), found("cm2", "i"), found("cm1", "vii")) <= 4


def test_only_a_real_departure_is_marked():
    assert [mark(share, 100, 80, 1000) for share in (60, 72, 95)] == [" ↓", "", " ↑"]


def test_the_page_shows_the_stored_counts():
    assert rewritten(PAGE, COUNTS) == PAGE
    assert rewritten(PAGE, {}) != PAGE


def test_the_command_redoes_one_column_and_keeps_the_rest(tmp_path):
    line = ["--only", "rival", "--study", "table-6", "--runs", "12", "--workers", "1", "--out", str(tmp_path)]
    assert CliRunner().invoke(main, line).exit_code == 0
    counts = json.loads((tmp_path / "counts.json").read_text(encoding="utf-8"))
    assert counts["table-6"]["fisher"]["g4-0.2"] == tally("table-6", "fisher", "g4-0.2", range(12))
    assert counts["table-6"]["gp"] == COUNTS["table-6"]["gp"]
    assert (tmp_path / "reproduction.md").read_text(encoding="utf-8") == rewritten(PAGE, counts)
