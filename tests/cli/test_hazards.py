import json
from pathlib import Path

import pandas as pd
import pytest

import curvetest as ct

COLUMNS = "trial.csv --time time --event status"


def test_equal_hazards_gives_the_librarys_result_and_its_files(command):
    options = "--horizon 200 --adjust karno --categorical prior --subject rownames"
    status, out, _ = command(f"equal-hazards {COLUMNS} --group celltype {options} --json --plot a.svg --report a.html")
    same = {"horizon": 200, "adjust": ["karno", "prior"], "categorical": "prior", "subject": "rownames"}
    expected, found = (
        ct.equal_hazards("time", "status", "celltype", data=pd.read_csv("trial.csv"), **same),
        json.loads(out),
    )
    assert (status, found["summary"], found["notes"]) == (0, list(expected.summary), list(expected.notes))
    assert found["pvalue"] == pytest.approx(expected.pvalue)
    assert "Kaplan-Meier curves by celltype" in Path("a.svg").read_text(encoding="utf-8")
    assert "restricted means: adeno" in Path("a.html").read_text(encoding="utf-8")


def test_a_screen_of_equal_hazards_writes_its_contrasts(command):
    status, out, _ = command(f"equal-hazards {COLUMNS} --group trt --by celltype --horizon 90 --out a.csv --plot a.png")
    assert (status, out.splitlines()[0]) == (0, "Equal hazards of 4 series, at a false discovery rate of 5%")
    assert pd.read_csv("a.csv").contrast.notna().all()


def test_proportional_hazards_takes_a_subject(command):
    assert (
        "137 subjects of rownames" in command(f"proportional-hazards {COLUMNS} --covariate age --subject rownames").out
    )
