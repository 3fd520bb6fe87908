"""Every public test is held to the same rules."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import curvetest as ct
from curvetest.model.rows import MOST_CELLS
from curvetest.model.terms import CHUNK_ROWS

QUESTIONS = [
    "equality",
    "monotonicity",
    "convexity",
    "trend",
    "periodicity",
    "change",
    "proportionality",
    "proportional_hazards",
    "equal_hazards",
]
MEASURED = QUESTIONS[:6]
EVIDENCE = ("pvalue", "probability", "net_probability", "drift_probability", "log10_bayes_factor")
MIRRORED = {"increasing": "decreasing", "net increase": "net decrease", "convex": "concave"}
MIRRORED |= {second: first for first, second in MIRRORED.items()}
ROUNDED = 1e-5  # the tolerance where the values themselves are rounded anew

quickly = settings(
    max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)


@dataclass(frozen=True)
class Recipe:
    seed: int
    rows: int
    design: str
    subjects: bool

    def columns(self, question):
        rng = np.random.default_rng(self.seed)
        count = 2 * self.rows
        x = {"even": np.arange(count), "uneven": rng.integers(0, 2**12, count), "tied": np.arange(count) // 4}[
            self.design
        ]
        u, group = x / x.max(), rng.permutation(count) % 2
        y = rng.normal() * u + rng.normal() * np.sin(9 * u) + group * rng.normal() / 2 + rng.standard_t(4, count) / 3
        # Multiples of 1/256, which single precision holds exactly.
        columns = {"x": x.astype(float), "y": np.round(256 * y) / 256}
        if question == "proportional_hazards":
            return {"time": columns["x"], "event": (rng.random(count) < 0.8) * 1.0, "covariates": columns["y"]}
        if question == "equal_hazards":
            events = (rng.random(count) < 0.8) * 1.0
            given = {"time": columns["x"], "event": events, "group": group, "adjust": columns["y"]}
            return given | ({"subject": rng.permutation(count) // 2} if self.subjects else {})
        if question == "proportionality":
            columns["y"] = rng.poisson(np.exp(1 + np.tanh(y))) * 1.0
        if question in ("equality", "proportionality"):
            columns["group"] = group
        if self.subjects:
            columns["subject"] = 4 * group + rng.permutation(count) % 4
        return columns


recipes = st.builds(
    Recipe, st.integers(0, 2**32), st.integers(24, 60), st.sampled_from(["even", "uneven", "tied"]), st.booleans()
)
# Long enough, even within a group, for cells, for the shortlist of noise models and for whitening in stretches.
LONG = (
    Recipe(1, MOST_CELLS + 40, "uneven", False),
    Recipe(2, 10 * MOST_CELLS, "tied", True),
    Recipe(3, CHUNK_ROWS // 2 + 9, "even", False),
)


def also_long(*others, recipes=LONG):
    def decorate(test):
        for recipe in recipes:
            test = example(recipe, *others)(test)
        return test

    return decorate


def ask(question, columns):
    return getattr(ct, question)(**columns)


def assert_same(result, expected, verdict=None, tolerance=1e-7):
    """Evidence agrees on the log scale, and a probability relative to its distance from zero or one."""
    assert result.verdict == (verdict or expected.verdict)
    for name in EVIDENCE:
        if hasattr(expected, name):
            value = getattr(expected, name)
            if name == "pvalue":
                size = value * max(-np.log(value), 1)
            else:
                size = max(abs(value), 1) if name == "log10_bayes_factor" else min(value, 1 - value) + 1e-6
            assert abs(getattr(result, name) - value) <= tolerance * size, name


@pytest.mark.parametrize("question", QUESTIONS)
@quickly
@also_long(150.5, -77.7, 333.3, recipes=[recipe for recipe in LONG if not recipe.subjects])
@given(recipes, st.floats(-200, 200), st.floats(-200, 200), st.floats(-1e3, 1e3))
def test_units_and_offsets_change_nothing(question, recipe, x_power, y_power, offset):
    columns = recipe.columns(question)
    x, y = {"proportional_hazards": ("time", "covariates"), "equal_hazards": ("time", "adjust")}.get(question, "xy")
    changed = columns | {x: (columns[x] + offset * (x == "x")) * 10**x_power}
    if question != "proportionality":
        changed[y] = (columns[y] + offset) * 10**y_power
    assert_same(ask(question, changed), ask(question, columns), tolerance=ROUNDED)


@pytest.mark.parametrize("question", MEASURED)
def test_the_unit_of_x_changes_nothing_for_subjects_with_many_rows(question):
    columns = Recipe(2, 10 * MOST_CELLS, "even", True).columns(question)
    assert_same(ask(question, columns | {"x": 1.7 * columns["x"]}), ask(question, columns), tolerance=ROUNDED)


@pytest.mark.parametrize("question", QUESTIONS)
@quickly
@also_long(dict)
@given(recipes, st.sampled_from([dict, pd.DataFrame, pl.DataFrame, pa.table]))
def test_order_labels_dtype_and_frame_library_change_nothing(question, recipe, make_frame):
    columns = recipe.columns(question)
    order = np.random.default_rng(0).permutation(2 * recipe.rows)
    changed = {
        name: [f"label {9 - value}" for value in values[order]]
        if name in ("group", "subject")
        else values[order].astype("f4")
        for name, values in columns.items()
    }
    names = {name: name for name in columns}
    assert_same(ask(question, names | {"data": make_frame(changed)}), ask(question, columns))


@pytest.mark.parametrize("question", MEASURED)
@quickly
@also_long()
@given(recipes)
def test_flipping_y_flips_the_direction(question, recipe):
    columns = recipe.columns(question)
    upright = ask(question, columns)
    assert_same(ask(question, columns | {"y": -columns["y"]}), upright, MIRRORED.get(upright.verdict), ROUNDED)


@pytest.mark.parametrize("question", QUESTIONS)
@quickly
@also_long({0, 5, 40}, 1)
@given(recipes, st.sets(st.integers(0, 47), min_size=1, max_size=4), st.integers(0, 1))
def test_a_missing_row_equals_a_deleted_one_and_all_is_finite(question, recipe, rows, column):
    columns = recipe.columns(question)
    gappy = {name: values.copy() for name, values in columns.items()}
    gappy[list(columns)[column]][list(rows)] = np.nan
    result = ask(question, gappy)
    assert_same(result, ask(question, {name: np.delete(values, list(rows)) for name, values in columns.items()}))
    assert result.missing == len(rows)
    plain = result.to_dict()
    json.dumps(plain, allow_nan=False)
    assert not {name for name, value in plain.items() if "None" in repr(value)} - {"period", "terms"}
