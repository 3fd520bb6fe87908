"""What the series of a screen learn from each other, and what must not matter to it."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal, stats

import curvetest as ct
from tests.questions.rates import at_least, at_most

HOURS = np.repeat(np.arange(0.0, 48, 4), 2)
FIGURES = ("pooled_series", "effect_share", "variance_dof")


def simulated(count, x, gaps=0.0):
    """Variances differ and follow the level, and a fifth of the series rise. Gaps are in a few columns."""
    rng = np.random.default_rng(0)
    level = rng.uniform(0, 4, (count, 1))
    y = level + rng.normal(size=(count, len(x))) * rng.lognormal(-level / 4, 0.3)
    y[::5] += 2 * x / x.max()
    y[:, [3, 10, 11]] = np.where(rng.random((count, 3)) < gaps, np.nan, y[:, [3, 10, 11]])
    return y


def slopes(x, y, **options):
    return ct.screen("trend", x, y, period=None, **options)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5, atol=1e-9, check_names=False, check_index_type=False)
    assert [found.attrs[name] for name in FIGURES] == pytest.approx([expected.attrs[name] for name in FIGURES], 1e-5)


def reordered(x, y):
    order = np.random.default_rng(1).permutation(len(y))
    return slopes(x, pd.DataFrame(y).iloc[order]).sort_index()


def with_columns_reordered(x, y):
    order = np.random.default_rng(1).permutation(len(x))
    return slopes(x[order], y[:, order])


def as_long_table(x, y):
    table = pd.DataFrame({"id": np.repeat(np.arange(len(y)), len(x)), "x": np.tile(x, len(y)), "y": y.ravel()})
    return slopes("x", "y", by="id", data=table.dropna().sample(frac=1, random_state=0))


def in_chunks(x, y):
    grid = xr.DataArray(y, {"x": ("sample", x)}, ("id", "sample")).chunk(id=len(y) // 9 - 1)
    return as_table(slopes("x", grid))


def in_chunks_along_x(x, y):
    return as_table(slopes("x", xr.DataArray(y.T, {"x": ("sample", x)}, ("sample", "id")).chunk(sample=len(x) // 3)))


def as_table(lazy):
    found = lazy.compute(scheduler="synchronous")
    table = found.reset_coords(drop=True).to_dataframe()
    table.attrs = {name: found[name].item() for name in FIGURES}
    return table


def in_other_units(x, y):
    found = slopes(60 * x + 1000, 1e4 * y - 273)
    found[found.filter(like="slope").columns] /= 1e4 / 60
    found[found.filter(like="acceleration").columns] /= 1e4 / 60**2
    found[found.filter(like="net_change").columns] /= 1e4
    return found


@pytest.fixture(
    scope="module",
    params=[(60, HOURS, 0), (2300, HOURS, 0.1)],
    ids=["a few", "more than are learnt from, with gaps"],
)
def screened(request):
    count, x, gaps = request.param
    y = simulated(count, x, gaps)
    return x, y, slopes(x, y)


@pytest.mark.parametrize(
    "screen", [reordered, with_columns_reordered, as_long_table, in_chunks, in_chunks_along_x, in_other_units]
)
def test_the_form_of_the_data_changes_no_number(screened, screen):
    x, y, expected = screened
    assert (expected.status == "ok").all()
    assert expected.attrs["pooled_series"] == min(len(y), 2000)
    assert_same(screen(x, y), expected)


@pytest.mark.parametrize("screen", [reordered, as_long_table, in_chunks])
def test_long_records_with_gaps_are_learnt_from_alike_in_any_form(monkeypatch, screen):
    """The examples are then limited by their size, and not their number."""
    monkeypatch.setattr("curvetest.screening.examples.MOST_EXAMPLE_VALUES", 1000)
    y = simulated(100, HOURS, 0.5)
    expected = slopes(HOURS, y)
    assert 40 < expected.attrs["pooled_series"] < 50
    assert_same(screen(HOURS, y), expected)


def test_series_with_tied_moments_are_learnt_from_alike_in_any_order(monkeypatch):
    """Many of these series are the same but for the group in which their counts fall."""
    monkeypatch.setattr("curvetest.screening.examples.MOST_EXAMPLES", 25)
    rng, group = np.random.default_rng(0), np.arange(24) % 2
    pairs = rng.poisson([1, 3], (3, 12, 2))[np.arange(60) % 3]
    y = pd.DataFrame(rng.permuted(pairs, axis=2).reshape(60, 24))
    found, expected = (ct.screen("equality", HOURS, given, group=group, family="poisson") for given in (y[::-1], y))
    assert_same(found.sort_index(), expected)


def test_one_series_is_the_single_call(same_as_single, ramps):
    x, y = ramps
    found = slopes(x, y[:1])
    same_as_single(found.iloc[0], ct.trend(x, y[0], period=None))
    assert found.attrs["pooled_series"] == 0
    assert "each was judged alone" in found.attrs["learnt"]


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_handful_of_series_stay_near_the_single_call(count):
    x = np.arange(30.0)
    y = simulated(count, x)
    pooled, single = slopes(x, y), slopes(x, y, pool=False)
    width = single.slope_high - single.slope_low
    assert pooled.attrs["pooled_series"] == count
    assert "so few that" in pooled.attrs["learnt"]
    assert (abs(pooled.slope - single.slope) < 0.1 * width).all()
    assert ((pooled.slope_high - pooled.slope_low) / width).between(0.7, 1.4).all()
    assert not {"learnt", *FIGURES} & set(single.attrs)


@pytest.mark.parametrize("count", [10, 40, 400])
def test_a_gap_that_every_series_has_is_not_learnt_as_noise(count):
    days, arm = np.tile(np.linspace(0, 1, 12), 2), np.repeat([0, 1], 12)
    y = 7 * arm * np.sin(2 * days) + np.random.default_rng(0).normal(size=(count, 24))
    assert (ct.screen("equality", days, y, group=arm).verdict == "different").mean() > 0.75


def test_a_pattern_that_correlated_series_share_by_chance_is_not_aimed_at():
    """Every series loads on one factor of the samples, which happens to be high at one place in one group."""
    rng, x, group = np.random.default_rng(0), np.tile(np.arange(10.0), 2), np.repeat([0, 1], 10)
    y = rng.normal(size=(1500, 20)) + rng.normal(0, 1.6, (1500, 1)) * np.isin(np.arange(20), [14, 15])
    assert (ct.screen("equality", x, y, group=group, independent=True).q <= 0.05).sum() < 30


def test_the_scatter_of_few_subjects_is_moderated():
    rng, visit, mouse = np.random.default_rng(0), np.tile(np.arange(4.0), 6), np.repeat(np.arange(6), 4)
    y = rng.normal(size=(1000, 6))[:, mouse] + 0.5 * rng.normal(size=(1000, 24))
    y[:100] += 3.5 * (mouse >= 3)
    pooled, single = (ct.screen("equality", visit, y, group=mouse >= 3, subject=mouse, pool=on) for on in (True, False))
    assert pooled.attrs["variance_dof"] > 5
    assert (pooled.pvalue[100:] < 0.01).sum() <= at_most(0.01, 900)
    assert (pooled.pvalue[:100] < 0.005).sum() > 2 * (single.pvalue[:100] < 0.005).sum() > 0


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_the_noise_and_the_share_of_effects_are_learnt(correlation):
    rng, x = np.random.default_rng(0), np.arange(60.0)
    y = signal.lfilter([1], [1, -correlation], rng.normal(size=(400, 80)))[:, 20:]
    y[:120] += rng.choice([-1, 1], (120, 1)) * x / 8
    learnt = slopes(x, y).attrs
    assert learnt["effect_share"] == pytest.approx(0.3, abs=0.07)
    assert f"The prior takes {learnt['effect_share']:.0%} of the series to have an effect" in learnt["learnt"]
    if correlation:
        said = re.search(r"noise is correlated, by about (\S+) between", learnt["learnt"])
        assert float(said[1]) == pytest.approx(correlation, abs=0.1)
    else:
        assert "noise is independent" in learnt["learnt"]


QUESTIONS = [
    ("trend", {"period": None}),
    ("monotonicity", {}),
    ("convexity", {}),
    ("periodicity", {"period": 24}),
    ("periodicity", {"period": (16, 30)}),
    ("equality", {"group": True}),
    ("equality", {"group": True, "period": 24}),
    ("proportionality", {"group": True}),
]


@pytest.mark.parametrize(
    ("test", "options", "kind"),
    [
        (test, options, kind)
        for test, options in QUESTIONS
        for kind in ("gaps", "counts", "errors", "subjects")
        if (test, kind) != ("proportionality", "errors")
    ],
)
def test_every_question_pools_every_kind_of_data(test, options, kind):
    rng, x, subject = np.random.default_rng(0), np.tile(np.arange(0.0, 48, 4), 6), np.repeat(np.arange(6), 12)
    options = options | ({"group": subject % 2} if "group" in options else {})
    y = np.exp(3 + rng.normal(0, 0.2, (8, 72)))
    if kind == "gaps":
        y[::2, [5, 17, 30]] = y[1, 40] = np.nan
    elif kind == "counts":
        exposure = rng.uniform(0.5, 2, 72)
        y, options = rng.poisson(y * exposure), options | {"family": "poisson", "exposure": exposure}
    elif kind == "errors":
        options |= {"error": rng.uniform(3, 5, y.shape)}
    else:
        y, options = y * rng.lognormal(0, 0.2, (8, 6))[:, subject], options | {"subject": subject}
    if test == "proportionality":  # it takes counts only
        y = np.round(y)
        options.pop("family", None)
    found = ct.screen(test, x, y, **options)
    assert (found.status == "ok").all()
    assert found.q.between(0, 1).all()
    assert found.attrs["pooled_series"] == 8


@pytest.mark.parametrize("dof", [4, 12])
def test_moderation_recovers_the_prior_of_the_variances(dof):
    """With the prior known, the cosinor's moderated F (Smyth 2004) is exact."""
    rng, x = np.random.default_rng(0), np.tile(np.arange(0.0, 24, 4), 2)
    y = rng.normal(size=(2000, 12)) * np.sqrt(dof / rng.chisquare(dof, (2000, 1)))
    found = ct.screen("periodicity", x, y, period=24, independent=True, robust=False)
    assert found.attrs["variance_dof"] == pytest.approx(dof, rel=0.3)

    waves = np.column_stack([np.cos(x * np.pi / 12), np.sin(x * np.pi / 12)]) / np.sqrt(6)
    explained = ((y @ waves) ** 2).sum(axis=1)
    left = 12 * y.var(axis=1) - explained
    exact = stats.f.sf(explained / 2 / ((left + dof) / (9 + dof)), 2, 9 + dof)
    plain = stats.f.sf(explained / 2 / (left / 9), 2, 9)
    missed, unmoderated = (np.std(np.log(pvalues / exact)) for pvalues in (found.pvalue, plain))
    assert missed < unmoderated / 2
    assert at_least(0.04, 2000) <= (found.pvalue < 0.05).sum() <= at_most(0.05, 2000)
