import numpy as np
import pandas as pd
import pytest

from curvetest.cli import main


def test_the_overview_of_rhythms_lists_the_amplitude_and_the_phase(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    hour, fat = np.tile(np.arange(0, 48, 2), 2), np.arange(48) >= 24
    cycles = {"moved": (2 - fat) * np.cos((hour - 4 * fat) * np.pi / 12), "flat": 0}
    rng = np.random.default_rng(0)
    table = pd.concat(
        pd.DataFrame({"gene": gene, "hour": hour, "fat": fat * 1, "y": cycle + rng.normal(0, 0.05, 48)})
        for gene, cycle in cycles.items()
    )
    table.to_csv("long.csv", index=False)
    line = "equality long.csv --by gene --x hour --y y --group fat --period 24 --plot all.png"
    assert main(line.split()) == 0
    titles, strongest = capsys.readouterr().out.split("\n\n")[1].splitlines()[:2]
    assert "amplitude ratio (times)" in titles
    assert "phase shift (hour)" in titles
    assert "contrast" not in titles
    words = strongest.split()
    assert (words[0], float(words[-8]), float(words[-4])) == ("moved", *(pytest.approx(n, 0.1) for n in (0.5, 4)))
    assert (tmp_path / "all.png").stat().st_size
