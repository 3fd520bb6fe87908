"""The same numbers in one process, on several, and on a cluster that loses a worker."""

import multiprocessing
import os
import signal
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, SchedulerPlugin

import curvetest as ct
from curvetest.screening.work import FEWEST_IN_PIECE, PIECES


def test_many_series_give_the_same_numbers_on_two_workers_as_a_few_do_on_one():
    x, y = np.arange(24), np.random.default_rng(0).poisson(30, (20_000, 24)).astype(np.float32)
    y[777] = 52 * (x == 9)
    found = ct.screen("trend", x, y, period=None, workers=2, pool=False)
    assert (found.status == "ok").all()
    assert found.verdict[777] == "inconclusive"
    few = ct.screen("trend", x, pd.DataFrame(y)[::37], period=None, pool=False).drop(columns=["verdict", "q"])
    pd.testing.assert_frame_equal(found.loc[few.index, few.columns], few, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("pool", [False, True])
def test_memory_beyond_the_result_does_not_grow_with_the_series(monkeypatch, pool):
    """Every piece holds the same series, so that each takes the same memory to fit."""
    monkeypatch.setattr("curvetest.screening.examples.MOST_EXAMPLES", 100)  # fewer than either screen has
    x, piece = np.arange(256), np.random.default_rng(0).normal(size=(FEWEST_IN_PIECE, 256)).astype(np.float32)
    ct.screen("trend", x, piece, period=None, pool=pool)  # imports and compilation would swell the first peak
    peaks = []
    for pieces in (2, PIECES):
        y = np.tile(piece, (pieces, 1))
        tracemalloc.start()
        try:
            found = ct.screen("trend", x, y, period=None, pool=pool)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        assert (found.status == "ok").all()
    assert peaks[1] - peaks[0] < (PIECES - 2) * len(piece) * 500  # a copy of a series would take 1,024 bytes or more


def test_a_lazy_screen_does_not_hold_its_chunks_while_it_learns(monkeypatch):
    monkeypatch.setattr("curvetest.screening.examples.MOST_EXAMPLES", 20)
    piece, peaks = np.random.default_rng(0).normal(size=(256, 256)), []
    for pieces in (1, 2, 16):  # the first takes the imports
        y = da.zeros((256 * pieces, 256), chunks=256).map_blocks(lambda chunk: chunk + piece)
        lazy = ct.screen("trend", "time", xr.DataArray(y, dims=("cell", "time")), period=None)
        tracemalloc.start()
        try:
            found = lazy.compute(scheduler="synchronous")
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        assert (found.status == "ok").all()
    assert peaks[2] - peaks[1] < 14 * piece.nbytes / 2


@pytest.mark.parametrize(("terminal", "progress"), [("1", True), ("1", False), ("0", True)])
def test_the_bar_shows_when_asked_for_in_a_terminal(ramps, capsys, monkeypatch, terminal, progress):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    ct.screen("trend", *ramps, period=None, progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert "200/200" in err if progress and terminal == "1" else err == ""


class Killer(SchedulerPlugin):
    """Kills the worker that finishes the fifth piece of a table, with that result in it and more work queued."""

    name = "killer"

    def __init__(self, pids):
        self.pids, self.finishers = pids, []

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if (start, finish) == ("processing", "memory") and str(key).startswith("assess_piece"):
            self.finishers.append(worker)
            if len(self.finishers) == 5:
                os.kill(self.pids[worker], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)


def test_nothing_is_lost_when_a_worker_is_killed(monkeypatch):
    monkeypatch.setattr("curvetest.screening.work.FEWEST_IN_PIECE", 64)
    y = xr.DataArray(np.random.default_rng(0).normal(size=(600, 24)), dims=("cell", "time"), name="y")
    y[:60] += np.arange(24) / 3
    expected = ct.screen("trend", "time", y, period=6)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        killer = Killer(client.run(os.getpid))
        cluster.scheduler.add_plugin(killer)
        grid = ct.screen("trend", "time", y.chunk(cell=100), period=6).persist()  # it runs beside the table
        table = ct.screen("trend", "time", "y", by="cell", data=y.to_dataframe(), period=6)
        xr.testing.assert_allclose(grid.compute(), expected, rtol=1e-6, atol=1e-12)
        assert killer.finishers[4] not in client.nthreads()
    pd.testing.assert_frame_equal(table, expected.reset_coords(drop=True).to_dataframe(), rtol=1e-6, atol=1e-12)
    assert table.attrs["pooled_series"] == 600


class Sabotage:
    """A matrix on disk. When its last rows are read to be tested, it kills one of the processes that do so."""

    def __init__(self, values):
        self.values, self.shape, self.readings, self.killed = values, values.shape, 0, None

    def __getitem__(self, rows):
        self.readings += rows.stop >= len(self.values)
        if self.readings == 2 and self.killed is None:  # the first reading was for learning
            self.killed = next(child for child in multiprocessing.active_children() if "Loky" in child.name).pid
            os.kill(self.killed, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return self.values[rows]


def test_nothing_is_lost_when_one_of_two_processes_is_killed(ramps, monkeypatch):
    monkeypatch.setattr("curvetest.screening.work.FEWEST_IN_PIECE", 8)
    x, y = ramps[0], Sabotage(ramps[1])
    found = ct.screen("trend", x, y, period=None, workers=2)
    assert y.killed
    pd.testing.assert_frame_equal(found, ct.screen("trend", *ramps, period=None), rtol=1e-6, atol=1e-12)


def test_a_screen_inside_the_only_thread_of_a_cluster_does_not_wait_for_itself(ramps):
    x, y = ramps[0], ramps[1][30:50]
    grid = xr.DataArray(y, {"time": x}, ("cell", "time"))
    calls = [
        lambda: ct.screen("trend", x, y, period=None).q,
        lambda: ct.screen("trend", "time", grid, period=None).q,
        lambda: ct.screen("trend", "time", grid.chunk(cell=7), period=None).compute().q,
    ]
    expected = calls[0]().to_numpy()
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        for call in calls:
            found = client.submit(call, pure=False).result(timeout=120)
            assert found.to_numpy() == pytest.approx(expected, rel=1e-6, abs=1e-12)
