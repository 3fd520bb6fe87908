"""Measured tables, printed and put into the manual."""

from collections.abc import Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [names, *([row.get(name, "") for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def replace_block(page: str, name: str, text: str) -> None:
    """Between the comments `<!-- name -->` and `<!-- end -->`."""
    path, opening = DOCS / page, f"<!-- {name} -->"
    before, rest = path.read_text(encoding="utf-8").split(opening)
    path.write_text(f"{before}{opening}\n{text}\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")
