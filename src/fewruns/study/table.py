"""A surrogate and sensitivities from runs that exist."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import Array, check_count
from fewruns.campaign.agreement import agreeing
from fewruns.campaign.declared import Declared
from fewruns.campaign.formulas import Formulas
from fewruns.campaign.relevance import bearing, set_aside_words
from fewruns.errors import InputError, check_choice, listing
from fewruns.inputs.choice import Choice
from fewruns.inputs.joint import Inputs, as_inputs
from fewruns.labels import Labels
from fewruns.methods.training import FEWEST_TO_FIT
from fewruns.report.progress import steps_display
from fewruns.result import Result, Setup
from fewruns.runs import Runs
from fewruns.study.analysis import conclude
from fewruns.study.outliers import fitted
from fewruns.study.rows import error_columns, read_runs
from fewruns.study.saved import save_result
from fewruns.study.setup import table_facts
from fewruns.surrogates.selection import KINDS
from fewruns.tables.dialect import Dialect
from fewruns.tables.table import Account

_CLEAR = 0.5  # a correlation from which independent inputs would reach well beyond the runs
_FAR = 2.5  # times further from the runs than chance would put them
_MOST_COMPARED = 2000
_OUTSIDE = 0.2  # of the inputs' probability


@steps_display(None)
def fit(
    table: Any,
    inputs: Sequence[str] | Mapping[str, Any],
    outputs: str | Sequence[str],
    *,
    sem: str | Sequence[str] | Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    surrogate: str = "auto",
    folder: str | PathLike[str] | None = None,
    seed: int = 0,
    units: Mapping[str, str] | None = None,
    coordinates: Mapping[str, Mapping[str, Any]] | None = None,
    formulas: Mapping[str, str] | None = None,
    bounds: Mapping[str, Any] | None = None,
    exact: bool = False,
    keep_outliers: bool = False,
    decimal: str | None = None,
    delimiter: str | None = None,
) -> Result:
    """Analyse a DataFrame or a file that has a row for each run.

    `inputs` are the names of columns, which are then taken as independent and uniform over their range,
    or a mapping from those to distributions. `sem` names each output's column of standard errors.
    `where` keeps the rows with these values. `surrogate` is as for `Sample`. The result is written
    to `folder`, if one is given. `units`, `coordinates`, `bounds` and `exact` are as for `Study`. An output
    that is among the `formulas`, as `{"ratio": "Cl / Cd"}`, is computed from other columns.

    A row in which a constant of the `inputs` has another value is set aside. So is one that the other rows
    rule out, unless `keep_outliers` is given.

    `decimal` ("." or ",") and `delimiter` ("comma", "semicolon", "tab", "bar" or "blank") settle what a file
    leaves open. The result's first note says how the file was read.
    """
    check_choice("surrogate", surrogate, KINDS)
    labels, declared = Labels.checked(units, coordinates), Declared.checked(bounds, exact)
    given = as_inputs(inputs) if isinstance(inputs, Mapping) else None
    names = given or ([inputs] if isinstance(inputs, str) else list(inputs))
    outputs = [outputs] if isinstance(outputs, str) else list(outputs)
    read = partial(
        read_runs, table, names, where=where, dialect=Dialect(decimal=decimal, delimiter=delimiter)
    )
    runs, account = _with_formulas(read, names, outputs, sem, formulas)
    declared.check(outputs)
    runs, set_aside = bearing(runs, given) if given else (runs, {})
    if len(runs.usable) < FEWEST_TO_FIT:
        lacks = f"the table has {len(runs.usable)} runs with outputs, and a fit needs {FEWEST_TO_FIT}."
        raise InputError(" ".join([lacks, *set_aside_words(set_aside)]))
    joint = given or _spanning(runs)
    if not joint.varying:
        raise InputError(
            f"each of {listing(runs.names)} has one value in all rows, so there is nothing to fit."
        )
    x = runs.x[:, joint.varying]
    notes = [str(account)] if account.skipped or isinstance(table, str | PathLike) else []
    if given is None and (fixed := [name for name in joint.names if name not in joint.varying_names]):
        notes.append(f"{listing(fixed)} has one value in all rows, and is taken as a constant.")
    if given is not None and (
        flat := [name for name, column in zip(joint.varying_names, x.T, strict=True) if not np.ptp(column)]
    ):
        raise InputError(
            f"{listing(flat)} has one value in all rows, so the table cannot tell its effect. "
            "Make it a constant."
        )
    dependence = (
        ""
        if joint.correlation is not None
        else _correlation(x, joint.varying_names) or ("" if given else _dependence(x))
    )
    if dependence:
        dependence += (
            ", so treating the inputs as independent would be extrapolation. "
            "The moments are over the table's own rows. "
            "For indices, give the inputs' distributions and correlation in a study file, or add runs that "
            "fill the space."
        )
        # The surrogate's error is then judged about where the runs are.
        ordered = np.array([each.ordered for each in joint.marginals])
        matrix = 0.999 * np.corrcoef(x.T) * np.outer(ordered, ordered)
        joint = Inputs(joint, correlation=np.where(np.eye(len(matrix)), 1, matrix))
    elif given is None:
        notes.append(
            "No distributions were given, so the inputs are taken as independent, and uniform over the "
            "table's range."
        )
    elif (outside := _share_outside(joint, runs.x)) > _OUTSIDE:
        notes.append(
            f"{outside:.0%} of the inputs' probability lies beyond the table's range, where the surrogate "
            "extrapolates."
        )
    target = None if folder is None else Path(folder).resolve()
    if target is not None and (target / "study.json").exists():
        raise InputError(f"{target} holds a study, whose results this would overwrite. Use another folder.")
    if (
        target is not None
        and isinstance(table, str | PathLike)
        and Path(table).resolve() == target / "runs.csv"
    ):
        raise InputError(f"the result would overwrite {table} itself. Use another folder.")
    runs = Runs(runs.names, [declared.apply(run) for run in runs])
    finding, left_out = fitted(runs, joint, surrogate, keep_outliers=keep_outliers)
    result = conclude(
        finding,
        joint,
        setup=Setup(
            check_count("seed", seed, least=0),
            facts=table_facts(table, sem, where, surrogate, declared),
            readings=dict.fromkeys(outputs, account.to_dict()),
        ),
        labels=labels,
        set_aside=set_aside,
        notes=notes,
        dependence=dependence,
    )
    result = replace(result, set_aside=set_aside | left_out)
    return result if target is None else save_result(result, target)


def _spanning(runs: Runs) -> Inputs:
    """Return inputs that are uniform over the table's range, and equally likely among a column's words."""
    choices = {name: Choice(list({run.chosen[name] for run in runs})) for name in runs.rows[0].chosen}
    return Inputs.spanning(runs.x, runs.names, choices)


def _with_formulas(
    reader: Callable[..., tuple[Runs, Account]],
    inputs: Any,
    outputs: list[str],
    sem: Any,
    texts: Mapping[str, str] | None,
) -> tuple[Runs, Account]:
    """Read the outputs, and the columns that the formulas among them need."""
    formulas = Formulas(texts or {})
    computed = [name for name in outputs if name in formulas.texts]
    read = [name for name in outputs if name not in computed]
    extra = [name for name in formulas.operands(computed, inputs) if name not in read]
    if computed and sem and not isinstance(sem, Mapping):
        sem = error_columns(sem, read)
    runs, account = reader([*read, *extra], sem, find_errors=extra)
    rows = agreeing(runs.rows)
    if computed:
        layout = inputs if isinstance(inputs, Inputs) else _spanning(runs)
        rows = [formulas.apply(run, layout).only(outputs) for run in rows]
    return Runs(runs.names, rows), account


def _correlation(x: Array, names: Sequence[str]) -> str:
    """Say which columns are clearly correlated, beyond what chance gives so few rows."""
    count, dimension = x.shape
    if dimension < 2:
        return ""
    matrix = np.corrcoef(x.T)
    strengths = np.abs(matrix - np.eye(dimension))
    i, j = np.unravel_index(strengths.argmax(), strengths.shape)
    chance = np.tanh(np.sqrt((9 + 4 * np.log(dimension)) / max(count - 3, 1)))
    if strengths[i, j] > max(_CLEAR, chance):
        return f"{names[i]} and {names[j]} are correlated in the table (r = {matrix[i, j]:.2f})"
    sizes, axes = np.linalg.eigh(matrix)
    if count > 3 * dimension and sizes[0] < 0.3 * (1 - np.sqrt(dimension / count)) ** 2:
        together = [
            name
            for name, part in zip(names, np.abs(axes[:, 0]), strict=True)
            if part > 0.3 * np.abs(axes[:, 0]).max()
        ]
        return f"{listing(together)} are correlated in the table: one nearly follows from the others"
    return ""


def _dependence(x: Array) -> str:
    """Detect runs on a curve or a cross: shuffling each column then gives points far from all of them."""
    from scipy.spatial import cKDTree

    if x.shape[1] < 2:
        return ""
    rng = np.random.default_rng(0)
    z = (x / x.std(axis=0))[rng.permutation(len(x))[:_MOST_COMPARED]]
    probes = np.vstack([rng.permuted(z, axis=0) for _ in range(8)])

    def distance(runs: Array) -> float:
        return float(np.mean(cKDTree(runs).query(probes)[0]))

    by_chance = np.mean([distance(rng.permuted(z, axis=0)) for _ in range(4)])
    return (
        "the table's inputs depend on each other, and leave much of their range empty"
        if distance(z) > _FAR * by_chance
        else ""
    )


def _share_outside(inputs: Inputs, x: Array) -> float:
    sample, margin = inputs.sample(1024), 0.1 * np.ptp(x, axis=0)
    return float(np.mean(((sample < x.min(axis=0) - margin) | (sample > x.max(axis=0) + margin)).any(axis=1)))
