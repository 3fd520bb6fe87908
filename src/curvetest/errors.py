"""The errors that curvetest raises."""


class InputError(ValueError):
    """The data or the options cannot answer the question. The message names the cause."""


class RowError(InputError):
    """One cell is at fault. `row` counts from 0, so that a file reader can restate it as a line of its file."""

    def __init__(self, column: str, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, row, problem

    def __str__(self) -> str:
        return f"column {self.column!r}, row {self.row + 1}: {self.problem}"
