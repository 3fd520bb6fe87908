"""Covariates and clusters: against least squares, and in screens."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import curvetest as ct
from tests.questions.rates import RUNS, at_most, singly


@pytest.fixture
def table():
    """Six doses in two groups and three batches. The weight follows the dose, and the batch the group."""
    rng, dose, group = np.random.default_rng(0), np.tile(np.arange(6.0), 12), np.arange(72) // 36
    batch = np.digitize(group + rng.normal(size=72), [0, 1])
    weight = np.round(dose / 3 + rng.normal(size=72)) > 1
    y = 2.0 * batch + 1.5 * weight + rng.normal(0, 0.5, 72)
    return pd.DataFrame({"dose": dose, "group": group, "batch": batch, "weight": 1.0 * weight, "y": y})


ADJUSTED = {"adjust": ["weight", "batch"], "categorical": "batch"}


def ends(estimate):
    return [estimate.value, estimate.low, estimate.high]


@pytest.mark.parametrize("jitter", [0, 0.3], ids=["replicates", "none"])
def test_an_independent_trend_is_the_multiple_regression(table, jitter):
    table["dose"] += jitter * np.random.default_rng(1).random(72)
    found = ct.trend("dose", "y", data=table, period=None, independent=True, robust=False, **ADJUSTED)
    exact = sm.formula.ols("y ~ dose + weight + C(batch)", table).fit()
    effects = found.adjustments
    for name, estimate in [
        ("dose", found.slope),
        ("weight", *effects["weight"].values()),
        ("C(batch)[T.2]", effects["batch"]["2 against 0"]),
    ]:
        expected = [exact.params[name], *exact.conf_int().loc[name]]
        assert ends(estimate) == pytest.approx(expected, abs=0.06 * np.ptp(expected))
    assert "Adjusted for weight and batch." in found.notes


def test_a_long_record_keeps_a_covariate_apart_from_the_season_that_it_follows():
    rng, x = np.random.default_rng(0), np.arange(6000) / 12
    season = np.cos(2 * np.pi * x)
    flow = season + 0.5 * rng.normal(size=6000)
    found = ct.periodicity(x, 2 * flow + 0.5 * season + rng.normal(size=6000), period=1, adjust=flow)
    assert found.amplitude.value == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("test", [ct.fit, ct.trend, ct.monotonicity, ct.convexity, ct.equality])
def test_the_picture_shows_the_adjusted_data(table, test):
    options = {"group": "group"} if test is ct.equality else {}
    found = test("dose", "y", data=table, **ADJUSTED, **options)
    points = np.concatenate([part.y for part in found.panels[0].points])
    assert points.std() < 0.4 * table.y.std()
    for band in found.panels[0].bands:
        assert band.value.mean() == pytest.approx(table.y.mean(), abs=0.3)
    assert getattr(found, "verdict", "inconclusive") == "inconclusive"


def test_each_group_has_a_fit_at_the_average_covariates(table):
    curves = ct.equality("dose", "y", "group", data=table, **ADJUSTED).curves
    assert [own.at(2).value for own in curves.values()] == pytest.approx([table.y.mean()] * 2, abs=0.4)


def test_a_region_adds_nothing_to_its_sites(table):
    table = table.assign(
        mouse=table.index // 6, site=(table.index // 6 % 4).astype(str), region=table.index // 6 % 2 > 0
    )
    both, sites = (
        ct.trend("dose", "y", data=table, subject="mouse", adjust=own) for own in (["region", "site"], "site")
    )
    assert ends(both.slope) == pytest.approx(ends(sites.slope), abs=0.03)


def test_rows_that_lack_a_covariate_are_left_out_and_counted(table):
    gappy = table.assign(weight=table.weight.mask(table.index < 3), batch=table.batch.mask(table.index == 9))
    found, expected = (ct.trend("dose", "y", data=own, **ADJUSTED) for own in (gappy, gappy.dropna()))
    assert (found.n, found.missing) == (68, 4)
    assert ends(found.slope) == pytest.approx(ends(expected.slope))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": "y"}, "which is y itself"),
        ({"adjust": "one"}, "'one' is constant"),
        ({"adjust": ["weight", "site"]}, "'site' cannot be told from 'group'"),
        ({"adjust": "hours"}, "'hours' cannot be told from 'dose'"),
        ({"adjust": ["weight", "grams"]}, "'grams' cannot be told from 'weight'"),
        ({"adjust": "weight", "categorical": "batch"}, "categorical names 'batch'"),
        ({"subject": "batch", "cluster": "site"}, "of 'batch' is in both"),
        ({"cluster": "group"}, "only one"),
        ({"cluster": "site", "independent": True}, "independent=True.*'site'"),
    ],
)
def test_a_design_that_cannot_work_is_refused_by_name(table, options, message):
    table = table.assign(one=1, site=np.repeat(list("abcd"), 18), hours=24 * table.dose, grams=1000 * table.weight)
    with pytest.raises(ct.InputError, match=message):
        ct.equality("dose", "y", "group", data=table, **options)


@pytest.mark.parametrize("question", ["trend", "monotonicity", "equality"])
def test_a_screen_gives_the_single_call_from_a_matrix_and_a_long_table(table, question):
    y = table.y.to_numpy() + np.random.default_rng(1).normal(size=(3, 72))
    y[1, [4, 40]] = np.nan
    options = ADJUSTED | ({"group": "group"} if question == "equality" else {})
    long = pd.concat([table.assign(y=own, gene=gene) for gene, own in enumerate(y)])
    evidence = "probability" if question == "trend" else "pvalue"
    expected = [getattr(getattr(ct, question)("dose", own, data=table, **options), evidence) for own in y]
    for found in (
        singly(question, "dose", y, data=table, **options),
        singly(question, "dose", "y", by="gene", data=long, **options),
    ):
        assert found[evidence].tolist() == pytest.approx(expected, rel=1e-5)
    assert (ct.screen(question, "dose", y, data=table, **options).status == "ok").all()


@pytest.mark.parametrize("question", ["equality", "periodicity"])
def test_what_the_animals_of_a_cage_share_is_no_effect(question):
    rng, x, animal = np.random.default_rng(0), np.tile(np.arange(8.0), 32), np.arange(32).repeat(8)
    cage = animal // 4
    y = rng.normal(size=(RUNS, 8))[:, cage] * (1 + np.cos(x * np.pi / 2)) + rng.normal(size=(RUNS, 256))
    options = {"group": cage % 2} if question == "equality" else {"period": 4}
    assert (singly(question, x, y, subject=animal, cluster=cage, **options).pvalue < 0.05).sum() <= at_most(0.05)
    assert (singly(question, x, y, subject=animal, **options).pvalue < 0.05).sum() > at_most(0.05)


def test_draws_of_two_groups_cancel_what_their_clusters_share():
    rng, x, animal = np.random.default_rng(0), np.tile(np.arange(5.0), 40), np.arange(40).repeat(5)
    litter = animal // 4
    y = 3 * rng.normal(size=10)[litter] + rng.normal(size=200)
    first, second = (
        own.draws(x=[2]) for own in ct.equality(x, y, animal % 2, subject=animal, cluster=litter).curves.values()
    )
    assert np.std(first - second) < 0.6 * np.std(first)


def test_clusters_may_hold_rows_or_subjects_in_any_order():
    rng, x, animal = np.random.default_rng(0), np.tile(np.arange(4.0), 24), np.arange(24).repeat(4)
    cage = animal % 8
    y = x + rng.normal(size=8)[cage] * x / 3 + rng.normal(size=96)
    nested, flat = ct.trend(x, y, subject=animal, cluster=cage), ct.trend(x, y, cluster=cage)
    assert ends(nested.slope) == pytest.approx(ends(flat.slope), abs=0.02)
    assert "from 24 subjects named by subject in 8 clusters" in nested.notes[0]
