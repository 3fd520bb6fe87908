"""One column of a file, on its way from text to values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from curvetest.arrays import Bools
from curvetest.errors import RowError
from curvetest.files.conventions import Conventions
from curvetest.files.grid import flags

Times = NDArray[Any]


@dataclass(frozen=True)
class Cells:
    """An Arrow array with null for the missing. `note` takes a sentence on any choice made in reading it.

    `written` holds the cells as the file has them, for messages, once `values` spells them another way.
    """

    name: str
    values: Any
    conventions: Conventions
    note: Callable[[str], None]
    written: Any = None

    @property
    def present(self) -> Bools:
        return flags(self.values.is_valid())

    def holding(self, values: Any) -> "Cells":
        return replace(self, values=values)

    def respelled(self, values: Any) -> "Cells":
        return replace(self, values=values, written=self.values if self.written is None else self.written)

    def match(self, pattern: str) -> Bools:
        return flags(pc.match_substring_regex(self.values, f"^(?:{pattern})$", ignore_case=True))

    def all_match(self, pattern: str) -> bool:
        filled = self.holding(self.values.drop_null())
        return len(filled.values) > 0 and all(part.match(pattern).all() for part in (filled.sample(), filled))

    def mostly_match(self, pattern: str) -> bool:
        sample = self.sample()
        return bool(2 * sample.match(pattern).sum() > len(sample.values))

    def sample(self, size: int = 2000) -> "Cells":
        """Filled cells from all along the column."""
        filled = self.values.drop_null()
        return self.holding(filled[:: len(filled) // size + 1])

    def among(self, texts: tuple[str, ...]) -> Bools:
        return flags(pc.is_in(self.values, pa.array(texts, self.values.type)))

    def without_missing(self, pattern: str) -> "Cells":
        missing = (self.match(pattern) & ~self.among(self.conventions.not_missing)) | self.among(
            self.conventions.missing
        )
        return self.holding(pc.if_else(missing, None, self.values)) if missing.any() else self

    def refuse(self, bad: Bools, problem: str) -> None:
        """Raise for the first bad row, if there is one. In `problem`, {} stands for the cell."""
        if bad.any():
            row = int(bad.argmax())
            cell = str((self.values if self.written is None else self.written)[row].as_py())
            raise RowError(self.name, row, problem.replace("{}", repr(cell[:60])))
