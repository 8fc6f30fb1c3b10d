"""What the replicas of one point amount to, and what is still to be done there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.store import Replica
from fewruns.campaign.supervisor import NOT_LONGER, describe_rule
from fewruns.errors import listing
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run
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
        for replica in sorted(self.traced, key=_by_traces):
            traces = replica.traces()
            if any(
                (shared := traces.keys() & longer.keys())
                and all(is_copy(traces[name], longer[name]) for name in shared)
                for _, longer in kept
            ):
                self.has_copy = True
            else:
                kept.append((replica, traces))
        self.traced = [replica for replica in self.traced if any(replica is each for each, _ in kept)]

    @property
    def longest(self) -> Replica:
        """The replica that has most of the traces."""
        return min(self.traced, key=_by_traces)

    def estimates(self, replica: Replica) -> Mapping[str, MeanEstimate]:
        """Return a replica's estimates, made again if the rule now estimates in another way."""
        made_by, rule = replica.record.rule or {}, self._rule
        if rule is None or (made_by.get("method"), made_by.get("start")) == (rule.method, rule.start):
            return replica.record.estimates
        return {name: rule.estimate(trace) for name, trace in replica.traces().items()}

    def decision(self) -> Decision:
        """Judge the pooled traces."""
        traced = {name for each in self.traced for name in each.record.estimates}
        rule = (self._rule or StopRule()).without(
            {n for each in self.traced for n in each.record.missing} - traced
        )
        last = self.replicas[-1].record
        # The paper's second criterion needs the trace itself, so its verdict stands under the same rule.
        met = last.ending == "converged" and last.rule == describe_rule(self._rule)
        judged = self.replicas[-1].stored.estimates.values() if met else ()
        steady = [name for name, estimate in last.estimates.items() if estimate in judged]
        return rule.judge([self.estimates(each) for each in self.traced], steady=steady)

    def next_step(self, *, seeded: bool, retry: bool) -> Step | None:
        """Return what to do next, or None if the point is done. With `retry`, what went wrong is redone."""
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
        if retry and all(each.record.missing or not each.record.has_result for each in self.replicas):
            return Step(None, extends)  # beside the run that lacks an output, so that nothing is lost
        if not record.estimates or self._rule is None:
            return None
        unchanged = record.rule == describe_rule(self._rule) and record.ending != "interrupted"
        if unchanged and not (record.ending == "ended" and record.extends):
            return None
        if self.decision().stop:
            return None
        if record.resumable or (retry and record.reason.startswith(NOT_LONGER)):
            return Step(last, extends)
        return (
            Step(None, extends)
            if seeded and not self.has_copy and len(self.replicas) < _MOST_REPLICAS
            else None
        )

    def run(self, inputs: Inputs) -> Run | None:
        """Return the point's row of the table, or None if it has neither a result nor a failure."""
        records = [replica.record for replica in self.replicas]
        last, first = records[-1], self.replicas[0]
        results = [record for record in records if record.has_result and record.ending != "interrupted"]
        decision = self.decision() if self.traced else None
        if not results and last.ending in ("planned", "interrupted") and not (decision and decision.stop):
            return None
        x = inputs.point_of(first.record.inputs)
        fields: dict[str, Any] = {
            "simulated_time": 0.0,
            "seconds": 0.0,
            "reason": "",
            "chosen": inputs.chosen(x),
        }
        missing: dict[str, str] = {}
        outputs, sem, bias, gradients = {}, {}, {}, {}
        for record in records:
            fields["simulated_time"] += record.simulated_time
            fields["seconds"] += record.seconds
            fields["reason"] = record.reason or fields["reason"]
            missing.update(record.missing)
        run = Run(first.folder.name, x, "failed", **fields)
        if not results and not (decision and last.ending != "failed"):
            return run if last.ending == "failed" else run.without(missing)
        best = max(results, key=lambda record: (len(record.outputs), record.simulated_time), default=None)
        for name, estimate in decision.estimates.items() if decision else ():
            outputs[name], sem[name] = estimate.mean, estimate.sem
        for name, each in best.outputs.items() if best else ():
            outputs[name] = _numbers(each["value"])
            if "sem" in each:
                sem[name] = _numbers(each["sem"])
            if "bias" in each:
                bias[name] = _numbers(each["bias"])
            try:
                if "gradient" in each:
                    gradients[name] = _gradient(each["gradient"], np.shape(outputs[name]), inputs)
            except (KeyError, ValueError):
                return run.failed(
                    "a gradient must give a derivative, in the output's shape, for each of "
                    f"{listing(inputs.varying_names)}."
                )
        return Run(
            run.label,
            x,
            "unconverged" if decision and not decision.converged else "ok",
            outputs,
            sem,
            gradients,
            estimates=decision.estimates if decision else {},
            resumable=last.resumable and decision is not None,
            bias=bias,
            meshes={name: each["mesh"] for name, each in best.outputs.items() if "mesh" in each}
            if best
            else {},
            missing={name: why for name, why in missing.items() if name not in outputs},
            **fields,
        )


def _by_traces(replica: Replica) -> tuple[int, float]:
    return -len(replica.record.estimates), -replica.record.simulated_time


def _numbers(plain: Any) -> Any:
    return np.asarray(plain, float) if isinstance(plain, list | np.ndarray) else np.float64(plain)


def _gradient(given: Mapping[str, Any], shape: tuple[int, ...], inputs: Inputs) -> Array:
    columns = [
        np.reshape(given[name], (*shape, len(names)))
        if names[0] in inputs.varying_names
        else np.zeros((*shape, len(names)))
        for name, names in inputs.columns.items()
    ]
    return np.concatenate(columns, axis=-1)
