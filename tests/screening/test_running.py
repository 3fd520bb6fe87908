"""The same numbers in one process, on several, and on a cluster that loses a worker."""

import os
import signal
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import curvetest as ct


def test_many_short_series_take_bounded_memory_and_any_number_of_workers():
    x, y = np.arange(24), np.random.default_rng(0).poisson(30, (20_000, 24)).astype(np.float32)
    y[777] = 52 * (x == 9)
    found = ct.screen("trend", x, y, period=None)
    assert (found.status == "ok").all()
    assert found.verdict[777] == "inconclusive"
    pd.testing.assert_frame_equal(ct.screen("trend", x, y, period=None, workers=2), found, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*series were not tested")
def test_memory_beyond_the_result_does_not_grow_with_the_series():
    peaks = []
    for count in (2_000, 20_000):
        y = np.broadcast_to(np.float32(1), (count, 2048))
        tracemalloc.start()
        ct.screen("trend", np.arange(2048), y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 18_000 * 400  # a copy of a series would take 16,000 bytes


@pytest.mark.parametrize(("terminal", "progress"), [("1", True), ("1", False), ("0", True)])
def test_the_bar_shows_when_asked_for_in_a_terminal(ramps, capsys, monkeypatch, terminal, progress):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    ct.screen("trend", *ramps, period=None, progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert "200/200" in err if progress and terminal == "1" else err == ""


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def kill_a_worker_mid_run(client, pids, killed):
    """As soon as one that has finished a piece is busy with another."""
    scheduler, deadline = client.cluster.scheduler, time.monotonic() + 60
    while not killed and time.monotonic() < deadline:
        for address, worker in list(scheduler.workers.items()):
            if worker.has_what and worker.processing and not killed:
                os.kill(pids[address], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
                killed.append(address)
        time.sleep(0.001)


@pytest.mark.parametrize("form", ["long", "grid"])
def test_nothing_is_lost_when_a_worker_is_killed(cluster, form):
    y = xr.DataArray(np.random.default_rng(0).normal(size=(1500, 24)), dims=("cell", "time"), name="y")
    y[:100] += np.arange(24) / 3

    def run(chunked):
        if form == "long":
            return ct.screen("trend", "time", "y", by="cell", data=y.to_dataframe(), period=6)
        return ct.screen("trend", "time", y.chunk(cell=100) if chunked else y, period=6).compute().to_dataframe()

    expected, killed = run(chunked=False), []
    with Client(cluster) as client:
        client.wait_for_workers(2)
        killer = threading.Thread(target=kill_a_worker_mid_run, args=(client, client.run(os.getpid), killed))
        killer.start()
        found = run(chunked=True)
        killer.join()
        assert killed
        assert killed[0] not in client.nthreads()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-12)
