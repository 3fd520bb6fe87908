import pytest

from curvetest.files.conventions import Conventions
from curvetest.files.reading import read_table


@pytest.fixture
def table_of(tmp_path):
    def table_of(content, wanted=(), **conventions):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, wanted, Conventions(**conventions))

    return table_of


@pytest.fixture
def typed(table_of):
    """Read some cells as one column of a tab-separated file, and give its values and the notes."""

    def typed(cells, role, separator="\t", **conventions):
        rows = "".join(f"{index}{separator}{cell}\n" for index, cell in enumerate(cells))
        table = table_of(f"i{separator}v\n{rows}", ["v"], separator=separator, **conventions)
        return table.read(1, role), " ".join(table.notes)

    return typed
