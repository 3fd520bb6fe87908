import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote

import pytest

from curvetest.errors import InputError
from curvetest.present.saving import whole_file
from curvetest.present.terminal import show
from curvetest.present.text import printable, probability_text

# Runs in a page that frames the report, since the report itself allows no script.
PROBE = """<iframe src="report.html" style="width: 360px" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.body.textContent = 'FOUND' + encodeURIComponent(JSON.stringify({
    heading: page.querySelector('h1').innerText,
    summary: page.querySelector('.summary').innerText,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    injected: page.querySelectorAll('b, script').length,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    fits: root.scrollWidth <= root.clientWidth,
  }))"></iframe>"""


def test_the_terminal_shows_labels_as_text(result, label, capsys):
    show(result)
    out = capsys.readouterr().out
    assert out.startswith("Trend: increasing\nn = 60, p = 0.002\n")
    assert re.search(rf"90% interval.*\n +slope +6.10 +5.50 to 6.70 +{re.escape(printable(label))} per year", out)
    assert "\x1b" not in out + str(result)


@pytest.mark.parametrize(
    ("outliers", "named"),
    [((5,), "row 5."), ((0, 5), "rows 0 and 5."), (tuple(range(13)), "rows 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 3 more.")],
)
def test_outliers_are_named_by_position(result, capsys, outliers, named):
    result = replace(result, outliers=outliers)
    show(result)
    for text in (capsys.readouterr().out, str(result), result._repr_html_()):
        assert f"Outliers, counted from 0: {named}" in text


def test_the_report_lists_more_outliers_but_not_all(result, tmp_path):
    replace(result, outliers=tuple(range(1300))).save_report(tmp_path / "report.html")
    assert ", 98, 99 and 1,200 more.</li>" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_no_outliers_are_not_mentioned(result):
    assert "Outliers" not in str(result) + result._repr_html_()


def test_text_needs_neither_matplotlib_nor_jinja():
    code = "import sys, curvetest.present.terminal; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_probability_is_never_rounded_to_certainty():
    assert [probability_text(value) for value in (1e-5, 1 - 1e-5)] == ["probability < 0.001", "probability > 0.999"]


def test_a_notebook_gets_the_answer_with_labels_as_text(result):
    html = result._repr_html_()
    assert "Trend: increasing" in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html
    assert "\x1b" not in html


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium on PATH")
def test_the_report_in_a_browser(result, label, tmp_path):
    result.save_report(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"),
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),  # it will not start as root
    ]
    command = ["chromium", *flags, (tmp_path / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(unquote(re.search("FOUND([^<\n]*)", page)[1])) == {
        "heading": "Trend: increasing",
        "summary": f"{printable(label)} rises.",
        "drawn": [True, True],
        "injected": 0,
        "fetched": 0,
        "fits": True,
    }


@pytest.mark.parametrize(("failure", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, seen):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(seen), whole_file(path) as scratch:
        scratch.write_text("half")
        raise failure
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_write_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "out.txt", tmp_path / "link.txt"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with whole_file(link) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)
