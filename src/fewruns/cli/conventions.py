"""What all commands share: exit statuses, `--json`, and lists of names."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from fewruns.errors import InputError

if TYPE_CHECKING:
    from fewruns.result import Result

STANDS, FLAWED, BAD_INPUT, UNFINISHED, INTERRUPTED = 0, 1, 2, 3, 130

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output", metavar="NAME", help="An output's column. Repeat it, or join names with commas."
    ),
]
Errors = Annotated[
    list[str] | None,
    typer.Option("--sem", metavar="NAME", help="The column of standard errors of each output, in order."),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Keep only the rows with this value. May be repeated."),
]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="The decimal mark, . or , where a file leaves it open.")
]
Delimiter = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="What parts the cells: comma, semicolon, tab, bar or blank."),
]


def print_json(content: Mapping[str, Any]) -> None:
    """Print the one object that `--json` asks for."""
    from fewruns.report.documents import as_json

    print(as_json(content))


def fail(kind: str, message: object, status: int) -> NoReturn:
    """Print one message, and exit."""
    from fewruns.report.console import console, say

    say(console(stderr=True), f"{kind}: {message}", "red" if status == BAD_INPUT else "yellow")
    if "--json" in sys.argv:
        print_json({kind: str(message)})
    sys.exit(status)


def finish(result: Result, as_json: bool) -> NoReturn:
    """Print a result, and exit with its status."""
    from fewruns.report.console import console, say
    from fewruns.report.documents import result_document
    from fewruns.report.summary import print_result

    if as_json:
        print_json(result_document(result))
        for remark in (*result.notes, *result.warnings):
            say(console(stderr=True), remark)
    else:
        print_result(result, console())
    raise typer.Exit(STANDS if result.stands else FLAWED)


def names(given: Iterable[str] | None) -> list[str]:
    """Split repeated options at the commas that are not in brackets."""
    return [
        name.strip() for each in given or () for name in re.split(r",(?![^(\[]*[)\]])", each) if name.strip()
    ]


def conditions(given: Iterable[str] | None) -> dict[str, str]:
    """Return the columns and values of `--where`."""
    found: dict[str, str] = {}
    for each in given or ():
        name, equals, value = (part.strip() for part in each.partition("="))
        if not equals or not value or name in found or name.endswith(("<", ">", "!")):
            raise InputError(f'--where is "{each}", but must be NAME=VALUE, once for each column.')
        found[name] = value.removeprefix("=")
    return found
