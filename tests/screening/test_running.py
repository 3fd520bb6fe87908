"""The same numbers in one process, on several, and on a cluster that loses a worker."""

import os
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, SchedulerPlugin

import curvetest as ct
from curvetest.screening.work import FEWEST_IN_PIECE


def test_many_series_give_the_same_numbers_on_two_workers_as_a_few_do_on_one():
    x, y = np.arange(24), np.random.default_rng(0).poisson(30, (20_000, 24)).astype(np.float32)
    y[777] = 52 * (x == 9)
    found = ct.screen("trend", x, y, period=None, workers=2)
    assert (found.status == "ok").all()
    assert found.verdict[777] == "inconclusive"
    few = ct.screen("trend", x, pd.DataFrame(y)[::37], period=None).drop(columns=["verdict", "q"])
    pd.testing.assert_frame_equal(found.loc[few.index, few.columns], few, rtol=1e-6, atol=1e-12)


def test_memory_beyond_the_result_does_not_grow_with_the_series():
    """Every piece holds the same series, so that each takes the same memory to fit."""
    x, piece = np.arange(256), np.random.default_rng(0).normal(size=(FEWEST_IN_PIECE, 256)).astype(np.float32)
    ct.screen("trend", x, piece, period=None)  # imports and compilation would swell the first peak
    peaks = []
    for pieces in (2, 10):
        y = np.tile(piece, (pieces, 1))
        tracemalloc.start()
        try:
            found = ct.screen("trend", x, y, period=None)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        assert (found.status == "ok").all()
    assert peaks[1] - peaks[0] < 8 * len(piece) * 500  # a copy of a series would take 1,024 bytes or more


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
    pd.testing.assert_frame_equal(table, expected.to_dataframe(), rtol=1e-6, atol=1e-12)
