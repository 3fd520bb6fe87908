"""What shows only in a process of its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = [sys.executable, "-m", "curvetest"]
COLUMNS = ["--time", "time", "--event", "status", "--covariate", "karno"]


@pytest.mark.parametrize("arguments", [["--help"], ["trend", "--help"], ["--version"]])
def test_help_imports_no_numerical_library(arguments):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"matplotlib", "numpy", "pandas", "pyarrow", "scipy"}


def test_bad_input_ends_with_status_2_and_one_line():
    done = subprocess.run([*PROGRAM, "proportional-hazards", "-", *COLUMNS], input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", "Error: the file is empty\n")


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_with_status_130_and_no_traceback():
    with subprocess.Popen(
        [*PROGRAM, "proportional-hazards", "-", *COLUMNS],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        process.stdin.write("1,1,1\n" * 400_000)  # more than a pipe holds, so it returns once the command is reading
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, err.strip()) == (130, "Interrupted.")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["--help"], ["proportional-hazards", "trial.csv", *COLUMNS]])
def test_a_full_standard_output_gets_one_line(folder, arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*PROGRAM, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: cannot write the output: No space left on device\n")
