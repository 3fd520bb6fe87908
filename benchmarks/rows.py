"""The command that the tables of false claims and of power share: choose rows, measure them, print and write."""

import argparse
import traceback
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from typing import Protocol

import numpy as np

from benchmarks.pages import markdown_table, replace_block

Cells = dict[str, str]


class Row(Protocol):
    @property
    def name(self) -> str: ...

    def measure(self, rng: np.random.Generator, runs: int) -> Cells: ...


def stream(seed: int, name: str) -> np.random.Generator:
    """A row's own, so that its figures do not depend on which other rows are run."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def matching(rows: Sequence[Row], patterns: Sequence[str]) -> list[Row]:
    patterns = [pattern if "/" in pattern else f"{pattern}/*" for pattern in patterns or ["*"]]
    chosen = [row for row in rows if any(fnmatch(row.name, pattern) for pattern in patterns)]
    return sorted(chosen, key=lambda row: row.name.partition("/")[0])


def yes_or_no(holds: bool) -> str:
    return "yes" if holds else "NO"


def _measured(row: Row, runs: int, seed: int) -> Cells:
    try:
        return row.measure(stream(seed, row.name), runs)
    except Exception as error:  # one broken row must not cost the figures of the others
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}


def run(
    description: str | None, block: str, tables: Mapping[str, Sequence[Row]], runs: int, page: str = "scorecard.md"
) -> None:
    """`tables` holds the rows of each table under the title of its first column."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--write", action="store_true", help=f"put the tables into docs/{page}")
    arguments = parser.parse_args()
    measure = partial(_measured, runs=arguments.runs, seed=arguments.seed)
    texts, broken = [], []
    with ProcessPoolExecutor(arguments.workers) as pool:
        for title, rows in tables.items():
            chosen, lines = matching(rows, arguments.patterns), []
            for row, cells in zip(chosen, pool.map(measure, chosen), strict=True):
                print(f"{row.name}:", ", ".join(map(" ".join, cells.items())), flush=True)
                lines.append({title: row.name} | cells)
                broken += [row.name] * ("error" in cells)
            texts += [markdown_table(lines)] if lines else []
    text = "\n\n".join([*texts, f"{arguments.runs} runs per simulated row, seed {arguments.seed}."])
    print(f"\n{text}" if texts else f"No row of {block} matches.")
    if broken:
        raise SystemExit(f"These rows raised an error: {', '.join(broken)}")
    if arguments.write and arguments.patterns:
        print("Not written, since the page holds every row and only some were run.")
    elif arguments.write:
        replace_block(page, block, text)
