"""The declarations as a Click program. Nothing here imports a numerical library."""

import contextlib
import errno
import io
import os
import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import click

from curvetest.cli.fit import FIT
from curvetest.cli.options import (
    BY,
    MATRIX,
    READING,
    SAMPLES,
    SCREENING,
    SHEET,
    SHEET_READING,
    STACK,
    WIDE,
    WRITING,
    Option,
)
from curvetest.cli.questions import QUESTIONS, Question
from curvetest.cli.request import Request
from curvetest.errors import InputError

_BAD_INPUT = 2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FILE_HELP = (
    "FILE is delimited text, a workbook, Parquet, NetCDF, or from Stata, SPSS or SAS; - is standard input. "
    "A COLUMN is a name or a position from 1."
)


class _Subcommand(click.Command):
    def __init__(self, question: Question) -> None:
        self.question, self.sections = question, _sections(question)
        self.options = [option for section in self.sections.values() for option in section]
        super().__init__(
            question.command,
            params=[click.Argument(["file"]), *map(_parameter, self.options)],
            help=f"{question.help}\n\n\b\n  curvetest {question.command} {question.example}\n\n{_FILE_HELP}",
            short_help=question.help,
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {parameter.name: parameter.get_help_record(ctx) for parameter in self.params}
        for title, options in self.sections.items():
            if options:
                with formatter.section(title):
                    formatter.write_dl([record for option in options if (record := records[option.name])])

    def invoke(self, ctx: click.Context) -> None:
        given: dict[Option, Any] = {}
        for option in self.options:
            if not (values := ctx.params[option.name]):
                continue
            if option.parse is bool:
                given[option] = not option.negated
            elif len(values) == 1 and not option.repeated:
                given[option] = values[0]
            elif option.repeated or option.several:
                given[option] = values
            else:
                raise click.UsageError(f"{option.flag} may be given only once.", ctx)
        from curvetest.cli.run import run

        run(Request(self.question, ctx.params["file"], given, command_line=ctx.obj))


def invoke(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a label that the terminal cannot show must not end the run
    try:
        status = _status(arguments)
        sys.stdout.flush()
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        with contextlib.suppress(OSError):  # standard error may be on the same disk
            _say(f"Error: cannot write {error.filename or 'the output'}: {error.strerror}")
        _drop_unwritten()
        return _BAD_INPUT
    return status


def _drop_unwritten() -> None:
    """Or Python would try again as it exits, and print a complaint of its own."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _status(arguments: list[str]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # the libraries' notices are for programmers
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            _program().main(arguments, "curvetest", standalone_mode=False, obj=shlex.join(["curvetest", *arguments]))
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT
    except InputError as error:
        _say(f"Error: {error}")
        return _BAD_INPUT
    except MemoryError:
        _say("Error: there is not enough memory for this file; allow more, or keep only the rows and columns needed")
        return _BAD_INPUT
    return 0


def _say(message: str) -> None:
    from curvetest.present.text import printable

    print(printable(message), file=sys.stderr)


def _program() -> click.Group:
    program = click.Group(
        commands=[_Subcommand(question) for question in (*QUESTIONS, FIT)],
        help="Ask a question of the curve behind noisy data.\n\n\b\n  curvetest trend co2.csv --x date --y co2",
        epilog="'curvetest COMMAND --help' gives an example and the options. The exit status is 0 with any verdict, "
        "and 2 for bad input.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    return click.version_option(package_name="curvetest", message="curvetest %(version)s")(program)


def _sections(question: Question) -> Mapping[str, Sequence[Option]]:
    method = Option(
        "method", "A published method, which assumes independent noise.", choices=("default", *question.methods)
    )
    has_x = any(option.name == "x" for option in question.options)
    many = {
        "Many series": [BY, *((*WIDE, SAMPLES) if has_x else ()), *SCREENING],
        "With --wide or --samples": MATRIX if has_x else (),
        "With --samples": [*SHEET, *SHEET_READING] if has_x else [],
    }
    return {
        "Columns": [option for option in question.options if option.role],
        "Test": [option for option in question.options if not option.role],
        "Published methods": [method, *question.method_options] if question.methods else [],
        **({"Estimates": question.readings} if question.readings else many),
        "Reading the file": [STACK, *READING] if has_x else READING,
        "Output": WRITING,
    }


def _parameter(option: Option) -> click.Option:
    names = [option.flag, option.name]
    if option.parse is bool:
        return click.Option(names, is_flag=True, help=option.help)
    kind: Any = click.Choice(option.choices, case_sensitive=False) if option.choices else option.parse
    # Every option collects all its values, since Click would silently keep only the last.
    return click.Option(names, type=kind, metavar=option.metavar, multiple=True, help=option.help)
