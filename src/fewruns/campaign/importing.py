"""Runs that were made by hand, taken into a store."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewruns.campaign.ledger import Ledger
from fewruns.campaign.outputs import Output, plain_outputs
from fewruns.campaign.record import Record
from fewruns.campaign.store import Key
from fewruns.errors import InputError, listing
from fewruns.runs import Run, Runs


def import_runs(ledger: Ledger, runs: Runs, outputs: Sequence[str] | None) -> Runs:
    """Store the usable runs of points that have no result yet, and return one for each.

    `outputs` are those of the study, where they are known. A point that was imported before gains those
    that it lacks. Nothing is stored unless all can be.
    """
    store, inputs = ledger.store, ledger.inputs
    if outputs and (others := runs.shapes.keys() - set(outputs)):
        raise InputError(f"the study's outputs are {listing(outputs)}, and not {listing(sorted(others))}.")
    inputs.standardise(runs.x)
    points: dict[Key, list[Run]] = {}
    for run in runs.usable:
        if not np.array_equal(inputs.points(inputs.arguments(run.x))[0], run.x):
            raise InputError(f"{run.label} has a fraction for an input that is a whole number.")
        points.setdefault(ledger.key(run.x), []).append(run)
    new, read_by = [], ledger.model.read_by
    for key, repeats in points.items():
        names = dict.fromkeys(name for run in repeats for name in run.outputs)
        values = plain_outputs(
            {name: _pooled([r for r in repeats if name in r.outputs], name) for name in names}
        )
        replicas = store.points.get(key, [])
        if before := next((each for each in replicas if each.stored.ending == "imported"), None):
            if values.keys() <= before.record.outputs.keys():
                continue
            values, record, folder = (
                values | {k: dict(v) for k, v in before.record.outputs.items()},
                before.stored,
                before.folder,
            )
        elif any(each.record.has_result for each in replicas):
            continue
        else:
            record = Record(inputs.arguments(repeats[0].x), len(replicas) + 1, 0, "imported", serial=1)
            folder = store.add(record).folder
        folder.write(
            record.but(outputs=values, read_by={n: each for n, each in read_by.items() if n in values})
        )
        new.append(repeats[0])
    return Runs(runs.names, new)


def _pooled(repeats: Sequence[Run], name: str) -> Output:
    """Average the rows of one point. Copies count once, and disagreement widens the error."""
    distinct = list({np.asarray(run.outputs[name]).tobytes(): run for run in repeats}.values())
    if len(distinct) == 1:
        return Output(distinct[0].outputs[name], sem=distinct[0].sem.get(name))
    values = np.array([run.outputs[name] for run in distinct])
    own = np.mean([np.square(run.sem.get(name, 0.0)) for run in distinct], axis=0)
    sem = np.sqrt(np.maximum(own, values.var(axis=0, ddof=1)) / len(values))
    return Output(values.mean(axis=0), sem=sem if name in distinct[0].sem else None)
