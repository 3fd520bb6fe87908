"""Time curvetest on one core: against its peers, as the rows grow, and in a screen and through the command.

python -m benchmarks.speed [--write] [--largest 1e7] [--only trend] [peers | growth | doors]
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import curvetest as ct
from benchmarks.pages import markdown_table, replace_block
from benchmarks.peers import contests
from benchmarks.timing import megabytes, python, seconds
from benchmarks.workloads import WORKLOADS, Workload

Row = dict[str, str]

SCREENS = {30: 1000, 1000: 30}  # the series that are screened, by their rows
RESPONSES = ("y", "censored")  # what differs between the series of a screen
COMMAND_ROWS = (30, 10**5)


def against_peers(probe_file: str | None, only: str, folder: Path) -> Iterator[Row]:
    for contest in contests(probe_file, folder):
        if only in contest.work:
            ours, theirs = seconds(contest.ours), contest.peer_seconds()
            timed = {"its seconds": f"{theirs:.3g}", "times faster": f"{theirs / ours:.2g}"} if theirs else {}
            yield {"work": contest.work, "seconds": f"{ours:.3g}", "peer": contest.peer} | timed


def growth(workload: Workload, largest: int) -> Row:
    """Seconds at each size. At the largest, also its megabytes, and each as a factor over a tenth of the rows."""
    row, times, sizes = {"test": workload.name}, {}, {}
    getattr(ct, workload.test)(**workload.columns(10**4), **workload.options)  # compiles what it needs
    for count in sorted({30, 1000, min(10**5, largest), largest // 10, largest}):
        work = partial(getattr(ct, workload.test), **workload.columns(count), **workload.options)
        times[count] = seconds(work, budget=0.3)
        sizes[count] = megabytes(work) if 10 * count >= largest else 0
        row[f"{count:,} rows"] = f"{times[count]:.2g}" if times[count] < 10 else f"{times[count]:.0f}"
    row[f"{largest:,} rows"] += f" (×{times[largest] / times[largest // 10]:.1f})"
    return row | {"MB": f"{sizes[largest]:,.0f} (×{sizes[largest] / sizes[largest // 10]:.1f})"}


def doors(workload: Workload, folder: Path) -> Row:
    """Milliseconds per series in a screen, and seconds for the command with its plot and report."""
    row = {"test": workload.name}
    for rows, series in SCREENS.items():
        row[f"screen, {rows:,} rows"] = screen_milliseconds(workload, rows, series)
    for rows in COMMAND_ROWS:
        pd.DataFrame(columns := workload.columns(rows)).to_csv(path := folder / "rows.csv", index=False)
        options = {name.removesuffix("s"): name for name in columns} | workload.options
        options |= {"plot": folder / "plot.png", "report": folder / "report.html"}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        command = partial(python, "-m", "curvetest", workload.test.replace("_", "-"), path, *flags)
        row[f"command, {rows:,} rows"] = f"{seconds(command, budget=0.3):.1f}"
    return row


def screen_milliseconds(workload: Workload, rows: int, series: int) -> str:
    samples = [workload.columns(rows, seed) for seed in range(series)]
    if workload.test == "fit" or "y" not in samples[0]:
        return ""
    columns = samples[0] | {name: np.array([own[name] for own in samples]) for name in samples[0].keys() & RESPONSES}
    work = partial(ct.screen, workload.test, columns.pop("x"), columns.pop("y"), **columns, **workload.options)
    return f"{seconds(work, budget=0.3) / series * 1000:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "growth", "doors"])
    parser.add_argument("--largest", type=float, default=1e6)
    parser.add_argument("--only", default="", help="the rows whose name holds this")
    parser.add_argument("--probes", help="a CSV file of real probes, in place of simulated ones")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/speed.md")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own
    workloads = [own for own in WORKLOADS if arguments.only in own.name]
    with tempfile.TemporaryDirectory() as folder:
        tables = {
            "peers": against_peers(arguments.probes, arguments.only, Path(folder)),
            "growth": (growth(own, int(arguments.largest)) for own in workloads),
            "doors": (doors(own, Path(folder)) for own in workloads),
        }
        for part in arguments.parts:
            rows = []
            for row in tables[part]:
                print(*row.values(), sep="  ", flush=True)
                rows.append(row)
            print(f"\n{markdown_table(rows)}\n")
            if arguments.write:
                replace_block("speed.md", part, markdown_table(rows))


if __name__ == "__main__":
    main()
