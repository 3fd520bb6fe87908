from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from curvetest.present.checks import residual_checks
from curvetest.present.parts import Band, Panel, Points, Region
from curvetest.present.plot import new_figure, save_figure
from curvetest.present.text import printable


def test_plot_returns_axes_on_a_pyplot_figure_without_showing_it(result, monkeypatch):
    monkeypatch.setattr(pyplot, "show", lambda *_, **__: pytest.fail("show was called"))
    data, line = result.plot()
    assert data.figure is pyplot.gcf()
    assert [any(isinstance(part, PolyCollection) for part in ax.collections) for ax in (data, line)] == [True, False]
    assert [text.get_text() for text in line.get_legend().get_texts()] == ["rise"]
    data.figure.canvas.draw()
    assert "Feb" in [tick.get_text() for tick in data.get_xticklabels()]
    pyplot.close(data.figure)


def test_given_axes_get_the_first_panels_and_labels_stay_text(result, label):
    ax, opened = Figure().add_subplot(), pyplot.get_fignums()
    data, line = result.panels
    assert list(replace(result, panels=(replace(data, title="Data"), line)).plot(ax)) == [ax]
    assert ax.get_xlabel() == printable(label)
    assert ax.get_legend().get_texts()[0].get_text().startswith("_<b>$\\frac$")
    ax.figure.draw_without_rendering()  # as mathtext, the label would not parse
    assert pyplot.get_fignums() == opened


def test_a_kind_of_region_keeps_its_shade_and_a_baseline_can_be_named():
    fall, rise = Region(0, 1, "fall"), Region(1, 2, "rise")
    panels = [
        Panel("", "x", "y", regions=order, baseline=0, baseline_label="flat") for order in [(fall, rise), (rise,)]
    ]
    both, one = new_figure(panels).axes
    assert both.patches[0].get_facecolor() != both.patches[1].get_facecolor() == one.patches[0].get_facecolor()
    assert [text.get_text() for text in one.get_legend().get_texts()] == ["rise", "flat"]


def test_among_several_curves_a_region_takes_the_colour_of_its_own():
    x = np.arange(3.0)
    bands = tuple(Band(x, x, x - 1, x + 1, label=label) for label in "ab")
    (ax,) = new_figure([Panel("Gap", "x", "y", bands=bands, regions=(Region(1, 2, "above", "b"),))]).axes
    assert ax.patches[0].get_facecolor() == to_rgba(ax.lines[1].get_color())


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_each_format_is_written(result, tmp_path, name, start):
    save_figure(new_figure(result.panels), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_million_points_are_thinned_but_a_lone_one_stays():
    x, y = np.linspace(0, 1, 10**6), np.random.default_rng(0).normal(size=10**6)
    y[123_456] = 9
    shades = new_figure([Panel("", "x", "y", (Points(x, y),))]).axes[0].collections
    markers = np.vstack([own.get_offsets() for own in shades])
    assert len(markers) < 60_000
    assert markers[:, 1].max() == 9
    assert all(own.get_rasterized() for own in shades)


def test_residual_checks_measure_correlation_along_x():
    from statsmodels.tsa.stattools import acf

    values = np.random.default_rng(0).normal(size=500).cumsum()
    shuffled = np.random.default_rng(1).permutation(500)
    residuals = Points(shuffled.astype(float), values[shuffled])
    panels, _ = residual_checks(residuals, "x")
    np.testing.assert_allclose(panels[2].bands[1].value, acf(values, nlags=166)[1:], atol=1e-10)
    assert len(residual_checks(replace(residuals, x=residuals.x // 2), "x")[0]) == 2
