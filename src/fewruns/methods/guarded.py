"""A surrogate for somebody's loop that knows when to call the real model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from fewruns.arrays import ONE_DEVIATION, Array, check_count, check_number
from fewruns.campaign.external.program import Program
from fewruns.campaign.outputs import check_whole
from fewruns.campaign.runner import Runner
from fewruns.inputs.joint import Inputs
from fewruns.methods.confirmation import FEWEST_DRAWN
from fewruns.methods.training import training_data
from fewruns.runs import Run, Runs
from fewruns.surrogates.field import Field
from fewruns.surrogates.gp.fitting import Options, process_fitter
from fewruns.surrogates.gp.process import MOST_RUNS
from fewruns.surrogates.surrogate import Surrogate
from fewruns.surrogates.vectors import fit_columns
from fewruns.threads import threads_for
from fewruns.traces.stop import StopRule

_GROWTH = 1.1  # of the runs, after which the surrogates are fitted again and not only updated
# A loop may go anywhere. A logarithm is sure of every small value, and a ridge of all points along it.
_OPTIONS = Options(logarithms=False, ridges=False)
_SURPRISE = 2.5  # tolerances, beyond the run's own error, by which an audit must miss to fail


@dataclass(frozen=True)
class Savings:
    """Of so many `calls`, `runs` went to the real model, `audits` among them. The rest were `saved`."""

    calls: int = 0
    runs: int = 0
    audits: int = 0
    failed_audits: int = 0
    simulated_time: float = 0.0

    @property
    def saved(self) -> int:
        """The calls that cost no run."""
        return self.calls - self.runs

    @property
    def saved_time(self) -> float:
        """The simulated time that those would have cost, at the mean of the real runs."""
        return self.saved * self.simulated_time / max(self.runs, 1)


class Guarded:
    """Call it as the model. It returns the outputs' means: a dict, or a number for the output "y".

    It answers from a Gaussian process where that is sure: inside the runs so far, with an expected error
    under `tolerance` times the output's deviation over them. Elsewhere it runs the model under the `stop`
    rule, and learns. Its first 30 calls are all real runs. Then it checks itself with one, at first often
    and in the end once in `audit_every` answers.
    With a `folder` the runs are kept, and a later `Guarded` starts from them.
    """

    def __init__(
        self,
        model: Program | Callable[..., Any],
        tolerance: float = 0.05,
        *,
        stop: StopRule | None = None,
        folder: str | PathLike[str] | None = None,
        audit_every: int = 50,
        seed: int = 0,
    ) -> None:
        self.runner = Runner(model, stop=stop, folder=folder, seed=seed, workers=0)
        self._tolerance = check_number("tolerance", tolerance, above=0)
        self._audit_every = check_count("audit_every", audit_every)
        self._gap, self._answered, self._caution = 1, 0, 1.0
        self._names: tuple[str, ...] | None = None
        self._rows: dict[bytes, Run] = {}
        self._fitted_to = 0
        self.surrogates: dict[str, Surrogate] = {}
        self.savings = Savings()
        self.last_was_real = False
        self.last_sem: dict[str, Any] = {}  # the standard errors of the latest answer

    @property
    def runs(self) -> Runs:
        """The real runs."""
        return Runs(self._names or (), list(self._rows.values()))

    def __call__(self, **inputs: Any) -> Any:
        x = self._point(inputs)
        self.savings = replace(self.savings, calls=self.savings.calls + 1)
        answer = self._sure_answer(x)
        self.last_was_real = False
        if x.tobytes() in self._rows:
            answer = answer or self._outputs(self._rows[x.tobytes()], inputs)
        elif answer is None or self._answered >= self._gap or len(self._rows) < FEWEST_DRAWN:
            run = self._run(x, inputs)
            outputs = self._outputs(run, inputs)
            if answer is not None:
                self._audit(answer, run)
            self._learn(run)
            answer, self.last_was_real = outputs, True
        else:
            self._answered += 1
        return answer["y"] if list(answer) == ["y"] else answer

    def _point(self, inputs: Mapping[str, Any]) -> Array:
        arguments = self.runner.arguments(inputs)
        if self._names is None:
            stored = self.runner.stored(arguments)
            self._names, self._rows = (
                stored.names,
                {run.x.tobytes(): run for run in stored.usable if not run.missing},
            )
            self._fit()
        return np.hstack(list(arguments.values()))

    def _sure_answer(self, x: Array) -> dict[str, Any] | None:
        answer, errors = {}, {}
        for name, surrogate in self.surrogates.items():
            first = surrogate.parts[0]
            fixed = np.ptp(first.data.x, axis=0) == 0
            if (x[fixed] != first.data.x[0, fixed]).any() or first.outside(x)[0]:
                return None
            low, high = surrogate.interval(x, level=ONE_DEVIATION)
            if np.any(self._caution * (high[0] - low[0]) / 2 > self._allowed(name)):
                return None
            answer[name], errors[name] = _plain(surrogate.predict(x)[0]), _plain((high[0] - low[0]) / 2)
        self.last_sem = errors
        return answer or None

    def _allowed(self, name: str) -> Array:
        return self._tolerance * self.surrogates[name].scales.reshape(self.surrogates[name].shape)

    def _run(self, x: Array, inputs: Mapping[str, Any]) -> Run:
        (run,) = self.runner.run([inputs])
        savings = self.savings
        self.savings = replace(
            savings, runs=savings.runs + 1, simulated_time=savings.simulated_time + run.simulated_time
        )
        self._rows[x.tobytes()] = run
        return run

    def _outputs(self, run: Run, inputs: Mapping[str, Any]) -> dict[str, Any]:
        check_whole(run, inputs)
        self.last_sem = {name: _plain(run.sem.get(name, 0.0)) for name in run.outputs}
        return {name: _plain(value) for name, value in run.outputs.items()}

    def _audit(self, answer: Mapping[str, Any], run: Run) -> None:
        """Trust the surrogates more or less, as they met this run or missed it."""
        missed = any(
            np.any(
                np.abs(answer[name] - value)
                > _SURPRISE * np.hypot(self._allowed(name), run.sem.get(name, 0.0))
            )
            for name, value in run.outputs.items()
        )
        self._caution = 1.5 * self._caution if missed else max(self._caution / 1.1, 1.0)
        wary = missed or len(self._rows) <= FEWEST_DRAWN
        self._gap, self._answered = 1 if wary else min(2 * self._gap, self._audit_every), 0
        self._fitted_to = 0 if missed else self._fitted_to
        self.savings = replace(
            self.savings, audits=self.savings.audits + 1, failed_audits=self.savings.failed_audits + missed
        )

    def _learn(self, run: Run) -> None:
        first = next(iter(self.surrogates.values()), None)
        flat = first is not None and (np.ptp(first.parts[0].data.x, axis=0) == 0) & (
            run.x != first.parts[0].data.x[0]
        )
        constant = any(part.data.constant for each in self.surrogates.values() for part in each.parts)
        if (
            first is None
            or np.any(flat)
            or constant
            or any(isinstance(each, Field) for each in self.surrogates.values())
            or len(self._rows) >= min(_GROWTH * self._fitted_to, MOST_RUNS)
        ):
            self._fit()
        else:
            self.surrogates = {
                name: each.update(run.x, [run.outputs[name]], sem=_error_for(each, run, name))
                for name, each in self.surrogates.items()
            }

    def _fit(self) -> None:
        whole = [run for run in self.runs.usable if not run.missing]
        runs = Runs(self.runs.names, whole[-MOST_RUNS // 2 :])
        if not len(runs) or len(runs) < 2 * np.count_nonzero(np.ptp(runs.x, axis=0)) + 4:
            return
        inputs, self._fitted_to = Inputs.spanning(runs.x, runs.names), len(self._rows)
        with threads_for(len(runs)):
            for name in runs.shapes:
                self.surrogates[name] = fit_columns(
                    *training_data(runs, name, inputs), process_fitter(_OPTIONS), logarithms=False
                )


def _error_for(surrogate: Surrogate, run: Run, name: str) -> Any:
    known = name in run.sem or surrogate.parts[0].data.sem is not None
    return [np.broadcast_to(run.sem.get(name, 0.0), np.shape(run.outputs[name]))] if known else None


def _plain(value: Any) -> Any:
    return np.array(value) if np.ndim(value) else float(value)
