import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import curvetest as ct

pytestmark = pytest.mark.filterwarnings("ignore:.*series were not tested")


@pytest.fixture
def sst():
    """Five cells are land, and one has a single value."""
    values = np.random.default_rng(0).normal(size=(21, 3, 4)) + np.arange(21)[:, None, None] * np.arange(4) / 4
    values[:, 0] = values[:, 1, 0] = values[1:, 2, 3] = np.nan
    coords = {"time": pd.date_range("2000", periods=21, freq="YS"), "lat": [10, 0, -10], "lon": [0, 90, 180, 270]}
    return xr.DataArray(values.astype(np.float32), coords, name="sst").assign_coords(area=("lat", [1, 2, 1]))


def test_masked_cells_get_a_reason_and_one_warning(same_as_single, sst):
    with pytest.warns(UserWarning) as caught:
        found = ct.screen(ct.trend, sst.time, sst, pool=False)
    assert [str(warning.message)[:31] for warning in caught] == ["6 of 12 series were not tested:"]
    xr.testing.assert_identical(found.n, sst.count("time").rename("n"))
    assert found.slope.attrs == {"unit": "sst per year"}
    for (lat, lon), row in found.drop_vars("area").to_dataframe().iterrows():
        series = sst.sel(lat=lat, lon=lon)
        if series.count() > 1:
            same_as_single(row, ct.trend(sst.time, series))
        else:
            assert (row.status, row.verdict, np.isnan([row.q, row.slope]).all()) == ("too few points", "", True)
            assert "usable row" in row.reason


@pytest.mark.filterwarnings("error::xarray.SerializationWarning")
@pytest.mark.parametrize("pool", [True, False])
@pytest.mark.parametrize("chunks", [{"lat": 1, "lon": 3}, {"time": 5}])
def test_a_chunked_array_stays_lazy_and_gives_the_same_numbers(sst, tmp_path, chunks, pool):
    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        lazy = ct.screen("trend", "time", sst.chunk(chunks), period=None, pool=pool)
        assert "Dataset" in repr(lazy)
    assert all(part.chunks for part in lazy.values())
    lazy.to_netcdf(tmp_path / "out.nc")
    expected = ct.screen("trend", "time", sst, period=None, pool=pool)
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "out.nc"), expected, 1e-6)
    assert ("learnt" in lazy.coords) == pool


@pytest.mark.parametrize("chunks", [None, {"lon": 2}])
def test_other_variables_and_coordinates_are_found_by_name(same_as_single, sst, chunks):
    data = xr.Dataset({"sst": sst, "sd": 1 + abs(sst.transpose()) / 9, "ship": ("time", np.arange(21) % 2)})
    given = data if chunks is None else data.chunk(chunks)
    found = ct.screen("equality", "time", "sst", data=given, group="ship", error="sd", pool=False).compute()
    cell = data.sel(lat=0, lon=180)
    row = found.drop_vars("area").to_dataframe().loc[0, 180]
    same_as_single(row, ct.equality(cell.time, cell.sst, cell.ship, error=cell.sd))


def test_errors_may_be_a_bare_array_in_the_shape_of_y(sst):
    error = 1 + abs(sst) / 9
    bare, labelled = (ct.screen("trend", "time", sst, period=None, error=given) for given in (error.values, error))
    xr.testing.assert_equal(bare, labelled)


def test_a_large_grid_is_read_in_slabs(sst, monkeypatch):
    whole = ct.screen("trend", "time", sst, period=None)
    monkeypatch.setattr("curvetest.screening.grid.SLAB_VALUES", 100)
    xr.testing.assert_allclose(ct.screen("trend", "time", sst, period=None), whole, 1e-6)


def test_a_grid_says_what_was_learnt_in_its_attributes_and_its_coordinates(sst):
    found = ct.screen("trend", "time", sst, period=None)
    assert found.pooled_series == (found.status == "ok").sum() == 6
    for name in ("learnt", "pooled_series", "effect_share", "variance_dof"):
        assert found[name].item() == found.attrs[name]


@pytest.mark.parametrize("chunks", [None, {"lon": 2}])
def test_a_grid_of_land_has_nothing_to_learn_from(sst, chunks):
    land = sst * np.nan
    found = ct.screen("trend", "time", land if chunks is None else land.chunk(chunks)).compute()
    assert (found.status == "too few points").all()
    assert found.pooled_series == 0


def test_a_bare_dimension_counts_from_zero(same_as_single, ramps):
    found = ct.screen("trend", "step", xr.DataArray(ramps[1][0], dims="step"))
    same_as_single({name: part.item() for name, part in found.items()}, ct.trend(ramps[0], ramps[1][0]))


def test_the_year_of_a_model_calendar_is_a_year():
    time = xr.date_range("2000", periods=120, freq="MS", calendar="360_day", use_cftime=True)
    values = np.sin(np.arange(120) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.05, (2, 120))
    found = ct.screen("periodicity", "time", xr.DataArray(values, {"cell": [1, 2], "time": time}))
    assert found.period.values == pytest.approx(360, rel=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "day"}, "one of 'time', 'lat', 'lon', 'area', not 'day'"),
        ({"x": np.arange(21)}, "expected the name"),
        ({"by": "lat"}, "by goes with a long table"),
        ({"error": xr.DataArray([1.0, 2], {"lat": [10, 0]})}, "error must lie on the coordinates of y"),
        ({"period": "often"}, "is not a number or a duration"),
    ],
)
def test_bad_input_is_refused_before_anything_is_computed(sst, arguments, message):
    with pytest.raises(ct.InputError, match=message):
        ct.screen(**{"test": "trend", "x": "time", "y": sst.chunk()} | arguments)
