"""What the replicas of one point amount to, and what is still to be done there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.store import Replica
from fewruns.campaign.supervisor import describe_rule
from fewruns.errors import listing
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs
from fewruns.traces.estimate import MeanEstimate
from fewruns.traces.replicas import is_copy
from fewruns.traces.stop import Decision, StopRule

_MOST_REPLICAS = 100


@dataclass(frozen=True)
class Step:
    """Carry on `replica`, or start a new one if that is None. `extends` says that the point had a result."""

    replica: Replica | None
    extends: bool = False


class Point:
    """A point's replicas under a stop rule."""

    def __init__(self, replicas: Sequence[Replica], rule: StopRule | None) -> None:
        self.replicas, self._rule = replicas, rule
        self.traced = [replica for replica in replicas if replica.record.estimates]
        self.has_copy = False
        if len(self.traced) > 1:
            self._drop_copies()

    def _drop_copies(self) -> None:
        kept: list[tuple[Replica, Any]] = []
        for replica in sorted(self.traced, key=lambda each: -each.record.simulated_time):
            traces = replica.folder.read_traces()
            if any(
                traces.keys() == longer.keys() and all(is_copy(traces[name], longer[name]) for name in traces)
                for _, longer in kept
            ):
                self.has_copy = True
            else:
                kept.append((replica, traces))
        self.traced = [replica for replica in self.traced if any(replica is each for each, _ in kept)]

    def estimates(self, replica: Replica) -> Mapping[str, MeanEstimate]:
        """Return a replica's estimates, made again if the rule now estimates in another way."""
        made_by, rule = replica.record.rule or {}, self._rule
        if rule is None or (made_by.get("method"), made_by.get("start")) == (rule.method, rule.start):
            return replica.record.estimates
        return {name: rule.estimate(trace) for name, trace in replica.folder.read_traces().items()}

    def decision(self) -> Decision:
        """Judge the pooled traces."""
        rule = self._rule or StopRule()
        last = self.replicas[-1].record
        # The paper's second criterion needs the trace itself, so its verdict stands under the same rule.
        met = last.ending == "converged" and last.rule == describe_rule(self._rule)
        return rule.judge(
            [self.estimates(each) for each in self.traced], steady=last.estimates if met else ()
        )

    def next_step(self, *, seeded: bool, retry: bool) -> Step | None:
        """Return what to do next, or None if the point is done."""
        if not self.replicas:
            return Step(None)
        last = self.replicas[-1]
        record, extends = (
            last.record,
            any(each.record.ending in ("ended", "converged", "capped") for each in self.replicas),
        )
        if record.ending == "failed":
            return Step(last, extends) if retry else None
        if record.ending == "planned" or (
            record.ending == "interrupted" and (record.resumable or not record.estimates)
        ):
            return Step(last, extends)
        if not record.estimates or self._rule is None:
            return None
        unchanged = record.rule == describe_rule(self._rule) and record.ending != "interrupted"
        if unchanged and not (record.ending == "ended" and record.extends):
            return None
        if self.decision().stop:
            return None
        if record.resumable:
            return Step(last, extends)
        return (
            Step(None, extends)
            if seeded and not self.has_copy and len(self.replicas) < _MOST_REPLICAS
            else None
        )

    def run(self, inputs: Inputs) -> Run | None:
        """Return the point's row of the table, or None if it has neither a result nor a failure."""
        records = [replica.record for replica in self.replicas]
        results = [record for record in records if record.has_result and record.ending != "interrupted"]
        if not results and records[-1].ending != "failed" and not (self.traced and self.decision().stop):
            return None
        run = Run(
            label=self.replicas[0].folder.path.name,
            x=np.hstack([records[0].inputs[name] for name in inputs], dtype=float),
            status="failed",
            simulated_time=sum(record.simulated_time for record in records),
            seconds=sum(record.seconds for record in records),
            reason=next((record.reason for record in reversed(records) if record.reason), ""),
        )
        if not results and records[-1].ending == "failed":
            return run
        plain = max(results, key=lambda record: record.simulated_time).outputs if results else {}
        outputs, sem, bias = (
            {name: np.asarray(each[key])[()] for name, each in plain.items() if key in each}
            for key in ("value", "sem", "bias")
        )
        try:
            gradients = {
                name: _gradient(each["gradient"], outputs[name].shape, inputs)
                for name, each in plain.items()
                if "gradient" in each
            }
        except (KeyError, ValueError):
            return replace(
                run,
                reason=(
                    "a gradient must give a derivative, in the output's shape, for each of "
                    f"{listing(inputs.varying_names)}."
                ),
            )
        run = replace(run, status="ok", outputs=outputs, sem=sem, bias=bias, gradients=gradients)
        if not self.traced:
            return run
        decision = self.decision()
        return replace(
            run,
            status="ok" if decision.converged else "unconverged",
            outputs={name: estimate.mean for name, estimate in decision.estimates.items()} | outputs,
            sem={name: estimate.sem for name, estimate in decision.estimates.items()} | sem,
            estimates=decision.estimates,
            resumable=records[-1].resumable,
        )


def _gradient(given: Mapping[str, Any], shape: tuple[int, ...], inputs: Inputs) -> Array:
    columns = [
        np.reshape(given[name], (*shape, len(names)))
        if names[0] in inputs.varying_names
        else np.zeros((*shape, len(names)))
        for name, names in inputs.columns.items()
    ]
    return np.concatenate(columns, axis=-1)


def table(rows: Sequence[Run], inputs: Inputs) -> Runs:
    """Return runs as one table. One whose outputs differ in name or shape from most is a failed run."""

    def form(run: Run) -> tuple[tuple[str, tuple[int, ...]], ...]:
        return tuple(sorted((name, np.shape(value)) for name, value in run.outputs.items()))

    def words(shapes: Sequence[tuple[str, tuple[int, ...]]]) -> str:
        return listing(f"{name} ({shape[0]} values)" if shape else name for name, shape in shapes)

    forms = [form(run) for run in rows]
    # Of two that are as common, the shorter is likelier to have been cut off.
    counts = Counter(filter(None, forms))
    usual = max(counts, key=lambda each: (counts[each], each), default=())
    return Runs(
        inputs.names,
        [
            run
            if own in ((), usual)
            else Run(
                run.label,
                run.x,
                "failed",
                simulated_time=run.simulated_time,
                seconds=run.seconds,
                reason=f"it gave {words(own)}, but most runs give {words(usual)}.",
            )
            for run, own in zip(rows, forms, strict=True)
        ],
    )
