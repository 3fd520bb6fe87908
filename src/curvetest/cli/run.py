"""One run of the command: read, test, write."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from curvetest.cli.inputs import read_inputs
from curvetest.cli.options import SCREENING
from curvetest.cli.outputs import check_outputs, print_result, write_files
from curvetest.cli.request import Request
from curvetest.errors import InputError


def run(request: Request) -> None:
    test = request.test()
    check_outputs(request)
    inputs = read_inputs(request)
    if inputs.many:
        from curvetest.cli.screens import check_screen, run_screen, write_screen

        check_screen(request)
        with _in_flags(request), inputs.citing:
            found = run_screen(request, inputs)
        write_screen(request, found, inputs.labels)
        return
    if request.get("row") is not None:
        request.refuse(SCREENING, "does not go with --row, which tests one series")
    request.refuse(SCREENING, "goes with many series: --by, --wide, --samples or a grid in a NetCDF file")
    with _in_flags(request), inputs.citing:
        result = test(**inputs.arguments)
        if request.question.readings:
            from curvetest.cli.readings import with_readings

            result = with_readings(request, result)
    try:
        write_files(
            request, result, inputs.notes, inputs.places
        )  # first, as a reader such as `head` may close the pipe
    finally:
        print_result(request, result, inputs.places)


@contextmanager
def _in_flags(request: Request) -> Iterator[None]:
    """Restate the library's `family='poisson'` and `event_value` as the command spells them. Quoted text stays."""
    options = {option.name: option for option in request.question.test_options}

    def respell(found: re.Match[str]) -> str:
        name, equals, value = found.groups()
        if name not in options or not (equals or "_" in name):
            return found[0]
        option, value = options[name], (value or "").strip("'\"")
        if option.parse is bool:
            return f"leaving out {option.flag}" if value == str(option.negated) else option.flag
        return f"{option.flag} {'none' if value == 'None' else value}".rstrip()

    try:
        yield
    except InputError as error:
        message = re.sub(r"""'[^']*'|"[^"]*"|\b(\w+(?:'[st]\b)?)(=('[^']*'|"[^"]*"|[-\w]+)?)?""", respell, str(error))
        raise InputError(message) from error
