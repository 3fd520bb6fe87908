"""One run of the command: read, test, write."""

from curvetest.cli.inputs import library_arguments, open_table
from curvetest.cli.outputs import check_outputs, print_result, tell, write_files
from curvetest.cli.request import Request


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
    with citing_lines:
        result = test(**arguments)
    try:
        write_files(request, result, notes)  # first, as a reader such as `head` may close the pipe
    finally:
        print_result(request, result)
