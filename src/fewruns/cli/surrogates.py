"""The commands on tables of runs and on saved surrogates."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fewruns.cli.conventions import (
    Decimal,
    Delimiter,
    Errors,
    Json,
    Outputs,
    Where,
    conditions,
    finish,
    names,
    print_json,
)
from fewruns.errors import InputError

Saved = Annotated[
    Path, typer.Argument(metavar="SURROGATE", help="An .npz file from the surrogates of a results folder.")
]


def fit(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row for each run.")],
    inputs: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The inputs' columns.")] = None,
    output: Outputs = None,
    sem: Errors = None,
    where: Where = None,
    study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take inputs, units, bounds and formulas from this study file."),
    ] = None,
    surrogate: Annotated[str, typer.Option(metavar="KIND", help="auto, gp, pce, lars or paper.")] = "auto",
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the surrogates and the result here.")
    ] = None,
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Also use rows that the others rule out.")
    ] = False,
    report: Annotated[bool, typer.Option("--report", help="Also write report.html into --folder.")] = False,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    as_json: Json = False,
) -> None:
    """Get a surrogate and sensitivities from runs that exist."""
    from fewruns.report.progress import steps_display
    from fewruns.study.table import fit as fit_table

    if report and folder is None:
        raise InputError("--report needs a folder to write report.html into. Add --folder DIR.")
    chosen: Any = names(inputs)
    labels: dict[str, Any] = {}
    if study is not None:
        from fewruns.study.file import read_inputs, read_labels, read_outputs

        chosen = read_inputs(study, names(inputs))
        labels = read_labels(study, [*chosen, *names(output)]) | read_outputs(study, names(output))
    with steps_display(True):
        result = fit_table(
            table,
            chosen,
            names(output),
            sem=names(sem),
            where=conditions(where),
            surrogate=surrogate,
            folder=folder,
            keep_outliers=keep_outliers,
            decimal=decimal,
            delimiter=delimiter,
            **labels,
        )
        if report:
            from fewruns.study.reporting import with_report

            result = with_report(result)
    finish(result, as_json)


def predict(
    surrogate: Saved,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A column for each input.")],
    level: Annotated[float, typer.Option(metavar="P", help="The probability that an interval holds.")] = 0.95,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    as_json: Json = False,
) -> None:
    """Print a surrogate's predictions and intervals at the rows of a table, as CSV."""
    from fewruns.report.console import console, say
    from fewruns.report.files import as_csv
    from fewruns.study.predictions import predict_table
    from fewruns.tables.dialect import Dialect

    found, account = predict_table(surrogate, table, level, Dialect(decimal=decimal, delimiter=delimiter))
    say(console(stderr=True), account, "dim")
    if outside := int(found.outside.sum()):
        say(
            console(stderr=True),
            f"{outside} of {len(found.outside)} points lie outside what the runs support.",
            "yellow",
        )
    return (
        print_json(vars(found) | {"reading": account.to_dict()})
        if as_json
        else print(as_csv(found.columns()), end="")
    )


def suggest(
    surrogate: Saved,
    count: Annotated[int, typer.Option(metavar="N", help="How many points.")] = 8,
    goal: Annotated[
        str, typer.Option(metavar="GOAL", help="improve the surrogate, or seek the output's min or max.")
    ] = "improve",
    target: Annotated[
        float | None, typer.Option(metavar="Y", help="Seek where the output has this value.")
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Print rows that can be appended to this table.")
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", show_default=False, help="Another seed gives other points.")
    ] = 0,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    as_json: Json = False,
) -> None:
    """Print the points to run next, as CSV."""
    from fewruns.methods.suggestion import suggest as next_points
    from fewruns.report.files import as_csv
    from fewruns.study.predictions import rows_like
    from fewruns.surrogates.loading import load
    from fewruns.tables.dialect import Dialect

    points = next_points(load(surrogate), count, goal=goal, target=target, seed=seed)
    if as_json:
        return print_json({"points": points.to_dict("records")})
    columns = {str(name): column.tolist() for name, column in points.items()}
    dialect = Dialect(decimal=decimal, delimiter=delimiter)
    return print(as_csv(columns) if like is None else rows_like(like, columns, dialect), end="")
