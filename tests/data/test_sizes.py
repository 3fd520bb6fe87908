import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import curvetest as ct

SIZES = np.exp(np.linspace(-1, 1, 24))


def counts(log_mean=4.0, rows=2000):
    rng = np.random.default_rng(0)
    return rng.poisson(rng.lognormal(log_mean, 1.5, (rows, 1)) * SIZES * rng.gamma(10, 0.1, (rows, 24)))


def test_agrees_with_edger():
    # y <- outer(1:301, 1:4, function(i, j) (i * j * 37) %% 101 + j * i)
    # s <- calcNormFactors(y, method = "RLE") * colSums(y); s / exp(mean(log(s)))  # edgeR 3.40.2
    products = np.outer(np.arange(1, 302), np.arange(1, 5))
    expected = [0.5078015656, 0.8900268753, 1.3350403130, 1.6573279850]
    assert ct.library_sizes(products * 37 % 101 + products) == pytest.approx(expected, rel=1e-9)


def test_rows_with_a_zero_are_left_out_when_there_are_enough_others():
    y = counts(2)
    logs = np.log(y[(y > 0).all(axis=1)])
    medians = np.median(logs - logs.mean(axis=1, keepdims=True), axis=0)
    assert len(logs) < len(y)
    assert np.log(ct.library_sizes(y)) == pytest.approx(medians - medians.mean())


@pytest.mark.parametrize("gap", [0, np.nan])
def test_sizes_are_found_when_every_row_has_a_gap(gap):
    y = counts().astype(float)
    y[np.arange(len(y)), np.arange(len(y)) % 12] = gap  # in the small libraries only
    assert ct.library_sizes(y) == pytest.approx(SIZES, rel=0.05)


def test_low_counts_do_not_flatten_the_sizes():
    assert np.polyfit(np.log(SIZES), np.log(ct.library_sizes(counts(0))), 1)[0] == pytest.approx(1, abs=0.05)


def test_abundant_genes_that_change_do_not_move_the_sizes():
    y = counts()
    y[np.argsort(y.sum(axis=1))[-20:], 12:] *= 20
    assert ct.library_sizes(y) == pytest.approx(SIZES, rel=0.05)


def test_a_frame_gives_a_series_that_serves_as_the_exposure():
    frame = pd.DataFrame(counts(), columns=[f"s{place}" for place in range(24)])
    sizes = ct.library_sizes(frame.astype("Int64"))
    assert sizes.to_dict() == dict(zip(frame, ct.library_sizes(frame.to_numpy()), strict=True))
    pd.testing.assert_series_equal(ct.library_sizes(pa.table(frame)), sizes)
    options = {"family": "poisson", "independent": True, "period": None}
    gene = frame.loc[frame.sum(axis=1).idxmax()]
    assert ct.trend(np.arange(24), gene, **options).slope.low > 0
    assert ct.trend(np.arange(24), gene, exposure=sizes, **options).verdict == "inconclusive"


@pytest.mark.parametrize(("y", "message"), [(counts(rows=10), "only 10 of the 50 rows"), (counts(-3), "sample 0 has")])
def test_doubtful_sizes_come_with_a_warning(y, message):
    with pytest.warns(UserWarning, match=message):
        assert (ct.library_sizes(y) > 0).all()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, 3], "a row per gene"),
        (np.empty((0, 3)), "a row per gene"),
        ([[1, 2], [3]], "dense table of numbers"),
        (pd.DataFrame({"gene": ["a"], "s1": [1]}), "column 'gene' .* put the labels in the index"),
        (pd.DataFrame({"s1": [1, 2], "s2": [3, -1.5]}), "sample 's2' has -1.5"),
        ([[1, np.inf]], "sample 1 has inf"),
        (pd.DataFrame({"s1": [1, 2], "s2": [0, 0], "s3": [4, 5]}), "sample 's2' has too few counts"),
    ],
)
def test_bad_counts_are_refused(y, message):
    with pytest.raises(ct.InputError, match=message):
        ct.library_sizes(y)
