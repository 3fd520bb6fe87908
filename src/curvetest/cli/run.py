"""One run of the command: read, test, write."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from curvetest.cli.inputs import library_arguments, open_table
from curvetest.cli.outputs import check_outputs, print_result, tell, write_files
from curvetest.cli.request import Request
from curvetest.errors import InputError


def run(request: Request) -> None:
    test = request.test()
    check_outputs(request)
    table, columns = open_table(request)
    try:
        arguments = library_arguments(request, table, columns)
    finally:
        tell(table.notes)  # a skipped line may be the very cause of an error
    notes, citing_lines = table.notes, table.citing_lines()
    del table  # the file's text is not needed during the test
    with _in_flags(request), citing_lines:
        result = test(**arguments)
    try:
        write_files(request, result, notes)  # first, as a reader such as `head` may close the pipe
    finally:
        print_result(request, result)


@contextmanager
def _in_flags(request: Request) -> Iterator[None]:
    """Restate the library's `family='poisson'` and `event_value` as the command spells them. Quoted text stays."""
    flags = {option.name: option.flag for option in request.question.test_options}

    def respell(found: re.Match[str]) -> str:
        name, equals, value = found.groups()
        if name not in flags or not (equals or "_" in name):
            return found[0]
        value = (value or "").strip("'\"")
        return f"{flags[name]} {'none' if value == 'None' else value}".rstrip()

    try:
        yield
    except InputError as error:
        message = re.sub(r"""'[^']*'|"[^"]*"|\b(\w+(?:'[st]\b)?)(=('[^']*'|"[^"]*"|[-\w]+)?)?""", respell, str(error))
        raise InputError(message) from error
