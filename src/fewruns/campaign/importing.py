"""Runs that were made by hand, taken into a store."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewruns.campaign.outputs import Output, plain_outputs
from fewruns.campaign.record import Record
from fewruns.campaign.store import Store, key_of
from fewruns.errors import InputError, listing
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs


def import_runs(store: Store, inputs: Inputs, runs: Runs, outputs: Sequence[str] | None) -> int:
    """Store the usable runs of points that have no result yet, and return their number.

    `outputs` are those of the study, where they are known. Nothing is stored unless all can be.
    """
    if outputs and set(runs.shapes) != set(outputs):
        raise InputError(
            f"the study's outputs are {listing(outputs)}, so the table needs exactly those, not "
            f"{listing(runs.shapes)}."
        )
    inputs.standardise(runs.x)
    points: dict[tuple[str, ...], list[Run]] = {}
    for run in runs.usable:
        arguments = inputs.arguments(run.x)
        if not np.array_equal(inputs.points(arguments)[0], run.x):
            raise InputError(f"{run.label} has a fraction for an input that is a whole number.")
        points.setdefault(key_of(arguments), []).append(run)
    new = {
        key: repeats
        for key, repeats in points.items()
        if not any(each.record.has_result for each in store.points.get(key, ()))
    }
    for key, repeats in new.items():
        values = plain_outputs({name: _pooled(repeats, name) for name in runs.shapes})
        record = Record(
            inputs.arguments(repeats[0].x),
            len(store.points.get(key, ())) + 1,
            0,
            "imported",
            values,
            serial=1,
        )
        store.add(record).folder.write(record)
    return len(new)


def _pooled(repeats: Sequence[Run], name: str) -> Output:
    """Average the rows of one point. Copies count once, and disagreement widens the error."""
    distinct = list({np.asarray(run.outputs[name]).tobytes(): run for run in repeats}.values())
    if len(distinct) == 1:
        return Output(distinct[0].outputs[name], sem=distinct[0].sem.get(name))
    values = np.array([run.outputs[name] for run in distinct])
    own = np.mean([np.square(run.sem.get(name, 0.0)) for run in distinct], axis=0)
    sem = np.sqrt(np.maximum(own, values.var(axis=0, ddof=1)) / len(values))
    return Output(values.mean(axis=0), sem=sem if name in distinct[0].sem else None)
