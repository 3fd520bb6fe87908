"""What a user can say about a file to settle what its contents leave open."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conventions:
    """Each field is the option of the same name. None leaves the matter to the file."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None  # the line of the column names; 0 if there is none
    decimal: str | None = None
    dates: str | None = None  # an order such as "dmy", "none", or a strftime format
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    wide: bool = False
    row_names: bool = False  # with --samples: a header that is one cell short leaves the first column unnamed

    @property
    def date_format(self) -> str | None:
        return self.dates if self.dates and "%" in self.dates else None
