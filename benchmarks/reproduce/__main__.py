"""python -m benchmarks.reproduce: run the simulations, store their counts and rewrite the reproduction page."""

import json
from collections import Counter
from pathlib import Path

import click
from joblib import Parallel, delayed
from rich.progress import track

from benchmarks.reproduce.figures import draw_all
from benchmarks.reproduce.studies import STUDIES, tally
from benchmarks.reproduce.tables import Counts, rewritten

_ROOT = Path(__file__).parents[2]
_COUNTS = Path(__file__).with_name("counts.json")
_PAGE = _ROOT / "docs" / "reproduction.md"
_PARTS = ("published", "rival", "default", "figures")
_QUICK_RUNS = 4
_BATCH = 10


@click.command(help="Regenerate the tables and figures of the two source documents in docs/reproduction.md.")
@click.option("--only", type=click.Choice(_PARTS), multiple=True, help="Redo this part, and keep the stored rest.")
@click.option("--study", type=click.Choice(list(STUDIES)), multiple=True, help="Redo only this table.")
@click.option("--runs", type=click.IntRange(min=1), help="Runs per cell, in place of each column's own number.")
@click.option("--quick", is_flag=True, help=f"{_QUICK_RUNS} runs per cell, written to build/reproduce.")
@click.option("--out", type=click.Path(path_type=Path), help="Write to this folder, and leave the stored files alone.")
@click.option("--workers", type=int, default=-1, help="Processes. By default, one for each core.")
def main(
    only: tuple[str, ...], study: tuple[str, ...], runs: int | None, quick: bool, out: Path | None, workers: int
) -> None:
    if quick:
        runs, out = runs or _QUICK_RUNS, out or _ROOT / "build" / "reproduce"
    page, store = (out / _PAGE.name, out / _COUNTS.name) if out else (_PAGE, _COUNTS)
    page.parent.mkdir(parents=True, exist_ok=True)
    counts: Counts = json.loads(_COUNTS.read_text(encoding="utf-8"))
    for name in study or STUDIES:
        for label, method in STUDIES[name].methods.items():
            if method.kind in (only or _PARTS):
                counts.setdefault(name, {})[label] = _column(name, label, runs or method.runs, workers)
                store.write_text(json.dumps(counts, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    page.write_text(rewritten(_PAGE.read_text(encoding="utf-8"), counts), encoding="utf-8")
    if "figures" in only or not (only or study):
        draw_all(page.parent / "figures")
    click.echo(f"Wrote {page}")


def _column(study: str, method: str, runs: int, workers: int) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = {case: Counter() for case in STUDIES[study].cases}
    batches = [(case, range(runs)[start : start + _BATCH]) for case in totals for start in range(0, runs, _BATCH)]
    results = Parallel(workers, return_as="generator")(delayed(tally)(study, method, *batch) for batch in batches)
    for (case, _), outcomes in zip(batches, track(results, f"{study}, {method}", len(batches)), strict=True):
        totals[case] += outcomes
    return {case: dict(outcomes) for case, outcomes in totals.items()}


if __name__ == "__main__":
    main()
