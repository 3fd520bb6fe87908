import inspect
import io
import json
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import curvetest as ct
from curvetest.cli.questions import QUESTIONS

HAZARDS = "proportional-hazards trial.csv --time time --event status --covariate karno"
each_question = pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.command)


def test_json_is_the_librarys_result(command):
    status, out, err = command(f"{HAZARDS} --categorical trt --strata celltype --reference 2 --alpha 0.1 --json")
    options = {"categorical": "trt", "strata": "celltype", "reference": 2, "alpha": 0.1}
    expected = ct.proportional_hazards("time", "status", ["karno", "trt"], data=pd.read_csv("trial.csv"), **options)
    assert (status, err) == (0, "")
    assert json.loads(out) == expected.to_dict()


def test_standard_input_and_positions_give_the_same_answer(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("trial.csv").read_bytes())))
    piped = command("proportional-hazards - --time 4 --event 5 --covariate 6")
    assert piped == command(HAZARDS)
    assert piped.out.startswith("Proportional hazards: not proportional\n")


def test_version(command):
    assert command("--version") == (0, f"curvetest {version('curvetest')}\n", "")


@each_question
def test_help_has_an_example_whose_options_exist(command, question):
    status, out, _ = command(f"{question.command} --help")
    assert status == 0
    assert f"curvetest {question.command} {question.example}" in out
    status, _, err = command(f"{question.command} {question.example}")
    assert status == 0 or "cannot read" in err or "there is no column" in err


@each_question
def test_the_options_are_the_librarys(question):
    parameters = set(inspect.signature(getattr(ct, question.name)).parameters) - {"data"}
    assert {option.name for option in question.options} == parameters


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hazards trial.csv", "No such command"),
        (f"{HAZARDS} --colour red", "No such option"),
        (f"{HAZARDS} --alpha lots", "--alpha"),
        (f"{HAZARDS} --alpha 5", "alpha must be a number between 0 and 1"),
        (f"{HAZARDS} --time age", "--time may be given only once"),
        (f"{HAZARDS} --within 30", "two values joined by a colon"),
        (f"{HAZARDS} --covariate cell_typ", "did you mean 'celltype'"),
        (f"{HAZARDS} --strata time", "cannot be both"),
        (f"{HAZARDS} --plot out.bmp", "must end in .png"),
        (f"{HAZARDS} --report out.txt", "must end in .html"),
        (f"{HAZARDS} --plot absent/out.png", "folder does not exist"),
        (HAZARDS.replace("trial.csv", "absent.csv"), "cannot read 'absent.csv'"),
        (HAZARDS.replace("trial.csv", "."), "cannot read '.'"),
        (HAZARDS.replace("status", "trt"), r"column 'trt', line 71: .* --event-value"),
        ("proportional-hazards trial.csv --time time", "needs --event and --covariate"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(command, folder, line, message):
    status, out, err = command(line)
    assert (status, out) == (2, "")
    assert re.search(message, err)
    assert [path.name for path in folder.iterdir()] == ["trial.csv"]


@pytest.mark.parametrize(("option", "name"), [("--plot", "data.svg"), ("--report", "data.html")])
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_an_output_never_replaces_the_input(command, folder, option, name, link):
    content = Path("trial.csv").read_bytes()
    source = "trial.csv" if link else name
    link(Path(name), source) if link else Path(name).write_bytes(content)
    status, _, err = command(f"{HAZARDS.replace('trial.csv', source)} {option} ../{folder.name}/{name}")
    assert status == 2
    assert "would overwrite the input" in err
    assert Path(source).read_bytes() == content


def test_an_output_never_replaces_a_redirected_input(command, monkeypatch):
    with Path("trial.csv").rename("data.html").open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "would overwrite the input" in command(f"{HAZARDS.replace('trial.csv', '-')} --report data.html").err


def test_the_report_records_the_command_and_what_was_skipped(command):
    Path("trial.csv").write_text("Lung cancer trial\n" + Path("trial.csv").read_text())
    line = f"{HAZARDS} --plot out.svg --report out.html"
    status, _, err = command(line)
    page = Path("out.html").read_text(encoding="utf-8")
    assert (status, err) == (0, "Skipped line 1 above the table.\n")
    assert all(text in page for text in (f"curvetest {line}", err.strip(), version("curvetest"), "not proportional"))
    assert "Hazard ratio per unit of karno" in Path("out.svg").read_text(encoding="utf-8")


def test_ctrl_c_while_writing_keeps_the_old_picture(command, folder, monkeypatch):
    def interrupted(figure, stream, kind):
        stream.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr("curvetest.present.plot.write_figure", interrupted)
    Path("out.png").write_text("old")
    assert command(f"{HAZARDS} --plot out.png").status == 130
    assert Path("out.png").read_text() == "old"
    assert {path.name for path in folder.iterdir()} == {"out.png", "trial.csv"}


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("equality --y wave --group arm", "different"),
        ("monotonicity --y wave", "not monotone"),
        ("convexity --y bowl", "convex"),
        ("trend --y ramp --period none", "increasing"),
        ("periodicity --y wave --period 8:12", "periodic"),
        ("proportionality --y count --group arm", "not proportional"),
    ],
)
def test_each_question_answers(command, line, verdict):
    rng = np.random.default_rng(0)
    x, arm = np.tile(np.arange(60.0), 2), np.repeat([0, 1], 60)
    curves = {"wave": 3 * np.sin(x * np.pi / 5) + arm, "bowl": (x - 30) ** 2 / 30, "ramp": x}
    columns = {name: curve + rng.normal(0, 0.2, len(x)) for name, curve in curves.items()}
    pd.DataFrame({"x": x, "arm": arm, "count": rng.poisson(20 + 2 * arm * x), **columns}).to_csv("in.csv", index=False)
    status, out, err = command(f"{line} in.csv --x x")
    assert (status, err) == (0, "")
    assert out.splitlines()[0].endswith(f": {verdict}")


def test_a_stacked_table_within_whole_years(command):
    years, rng = np.arange(1990, 2010), np.random.default_rng(0)
    values = 0.5 * (years[:, None] - 1990 + np.arange(12) / 12) + rng.normal(0, 0.1, (20, 12))
    months = pd.date_range("2000", periods=12, freq="MS").strftime("%b")
    pd.DataFrame(values, years, months).to_csv("in.csv", index_label="Year")
    result = json.loads(command("trend in.csv --stack Jan:Dec --within 1995:2004 --json").out)
    assert result["n"] == 120
    assert result["slope"]["value"] == pytest.approx(0.5, abs=0.02)
