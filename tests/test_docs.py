"""Every Python snippet of the manual, and then every command, runs, a page at a time, from top to bottom."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from curvetest.cli import main
from tests.example_files import provide

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^curvetest ([^|\n]*)", re.MULTILINE)
SHELL = re.compile(r"^```sh\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search("```python|```sh\ncurvetest", page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    text, namespace = page.read_text("utf-8"), {}
    snippets = list(SNIPPET.finditer(text))
    assert len(snippets) == text.count("```python")
    for snippet in snippets:
        lines_before = "\n" * text.count("\n", 0, snippet.start(1))  # so that a traceback points into the page
        exec(compile(lines_before + snippet[1], page, "exec"), namespace)
    for command in COMMAND.findall("".join(SHELL.findall(text)).replace("\\\n", "")):
        for word in (words := shlex.split(command)):
            provide(word, namespace)
        assert main(words) == 0, command
    pyplot.close("all")
