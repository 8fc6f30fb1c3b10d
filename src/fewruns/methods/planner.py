"""The adaptive method's next move: where to run, and for how long."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from fewruns.arrays import Array
from fewruns.inputs.joint import Inputs
from fewruns.methods.acquisition import REFERENCES, Outlook, candidates, sketched
from fewruns.methods.suggestion import likely_errors
from fewruns.methods.training import fittable, noise_model, training_data
from fewruns.runs import Run, Runs
from fewruns.surrogates.data import MOST_APART, Data
from fewruns.surrogates.gp.fitting import Options, fit_process
from fewruns.surrogates.gp.likelihood import Model
from fewruns.surrogates.gp.process import GaussianProcess
from fewruns.surrogates.selection import representatives
from fewruns.surrogates.unseen import chance_of_success

_CANDIDATES = 512
_POINTS_A_VECTOR = 4
_MOST_STEERING = 6  # outputs
_GROWTH = 1.2  # of the runs, after which kernel and warp are chosen again
_TUNED_EACH_TIME = 100  # runs
_MOST_RUNS = 1500  # beyond this a process is too slow to steer by
_LENGTHS = (1.0, 2.0, 4.0)  # times the shortest that is trusted
_EXPLORE_EVERY = 16  # one move in so many ignores the surrogate, which may be confidently wrong


@dataclass(frozen=True)
class Move:
    """Run at `x`, and average for `duration` more if the runs are traces. `run` is the one that goes on."""

    x: Array
    duration: float | None = None
    run: Run | None = None


@dataclass(frozen=True)
class Pace:
    """What runs are like: the usual `ramp_up`, and the shortest and longest time to average after it."""

    ramp_up: float
    shortest: float
    longest: float


class Planner:
    """Picks the move that cuts the error under the inputs' distribution most for its cost."""

    def __init__(self, inputs: Inputs, seed: int) -> None:
        self._inputs, self._seed = inputs, seed
        self._models: dict[tuple[str, int], tuple[int, Model]] = {}
        self._steered: tuple[int, list[str]] = 0, []
        self._sketches: WeakKeyDictionary[Run, Run] = WeakKeyDictionary()

    def _sketch(self, run: Run) -> Run:
        """Return a run with each field replaced by a few sums over it."""
        if run not in self._sketches:
            outputs, sem = dict(run.outputs), dict(run.sem)
            for name in (name for name, value in run.outputs.items() if np.size(value) > MOST_APART):
                errors = np.broadcast_to(sem[name], np.shape(outputs[name])) if name in sem else 0.0
                outputs[name], errors = sketched(np.ravel(outputs[name]), np.ravel(errors))
                sem |= {name: errors} if name in sem else {}
            bounds = {
                name: each for name, each in run.bounds.items() if outputs.get(name) is run.outputs.get(name)
            }
            self._sketches[run] = replace(run, outputs=outputs, sem=sem, gradients={}, bounds=bounds)
        return self._sketches[run]

    def _fit(self, key: tuple[str, int], data: Data) -> GaussianProcess:
        chosen_at, model = self._models.get(key, (0, None))
        if model is None or not model.warp.fits(data.y) or len(data) >= _GROWTH * chosen_at:
            chosen_at, process = len(data), fit_process(data)
        elif len(data) <= _TUNED_EACH_TIME:
            process = fit_process(data, Options(model.kernel, model.warp.kind), start=model)
        else:
            process = GaussianProcess(data, model)
        self._models[key] = chosen_at, process.model
        return process

    def _steering(self, runs: Runs) -> list[str]:
        """Return the outputs to steer by. Of many numbers, a few that differ most stand for all."""
        from scipy.linalg import qr

        if len(runs.shapes) <= _MOST_STEERING:
            return fittable(runs)
        if len(runs) >= _GROWTH * self._steered[0] or not self._steered[1]:
            numbers = [name for name in fittable(runs) if not runs.shapes[name]]
            kept = [name for name in fittable(runs) if runs.shapes[name]]
            if numbers:
                y = np.ma.masked_invalid([runs.usable.y(name) for name in numbers]).T
                y = (y - y.mean(axis=0)) / np.ma.ptp(y, axis=0)
                kept += [numbers[at] for at in qr(y.filled(0), mode="r", pivoting=True)[1][:_MOST_STEERING]]
            self._steered = len(runs), kept
        return [name for name in self._steered[1] if name in runs.shapes]

    def _processes(self, runs: Runs) -> list[tuple[str, GaussianProcess, float]]:
        """Return each output's processes, with weights that give every output the same say."""
        found = []
        for output in self._steering(runs) if len(runs.usable) <= _MOST_RUNS else ():
            columns = representatives(training_data(runs, output, self._inputs)[0], _POINTS_A_VECTOR)
            found += [
                (output, self._fit((output, index), data), 1 / len(columns))
                for index, data in enumerate(columns)
            ]
        return found

    def moves(
        self, runs: Runs, pending: Sequence[Move], count: int, pace: Pace | None, number: int
    ) -> list[Move]:
        """Return up to `count` moves, given the runs and those under way. `number` came before."""
        inputs, seed = self._inputs, 1_000_003 * (self._seed + 1) + 2 * number
        taken = {row.tobytes() for row in (*runs.x, *(move.x for move in pending))}
        fresh = np.array(
            [
                x
                for key, x in {x.tobytes(): x for x in candidates(inputs, _CANDIDATES, seed)}.items()
                if key not in taken
            ]
        )
        fresh = fresh.reshape(-1, len(inputs.names))
        busy = {move.x.tobytes() for move in pending}
        longer = [run for run in runs.usable if pace and run.resumable and run.x.tobytes() not in busy]
        failed = np.array([run.x for run in runs if run.status == "failed"]).reshape(-1, len(inputs.names))
        points = np.vstack([fresh, *(run.x for run in longer), *(move.x for move in pending)])
        free = len(fresh) + len(longer)

        def chance(x: Array) -> Array:
            if not len(runs.usable):
                return np.ones(len(x))
            return chance_of_success(*map(inputs.standardise, (x, runs.usable.x, failed)))

        references = inputs.sample(REFERENCES, seed=seed + 1)
        runs = Runs(runs.names, [self._sketch(run) for run in runs])
        processes = self._processes(runs)
        outlooks = [
            Outlook(process, points, references, weight * chance(references))
            for _, process, weight in processes
        ]
        durations = (
            [None] if pace is None else [min(factor * pace.shortest, pace.longest) for factor in _LENGTHS]
        )
        noises = [
            {
                duration: each.noise(_errors(runs, output, each, duration))
                for duration in {*durations, *(move.duration for move in pending)}
            }
            for (output, _, _), each in zip(processes, outlooks, strict=True)
        ]
        for index, move in enumerate(pending, free):
            for each, noise in zip(outlooks, noises, strict=True):
                each.expect(index, noise[move.duration])

        appeal = (
            np.append(chance(points[:free]) ** 4, np.zeros(len(pending))) if free else np.zeros(len(points))
        )
        costs = np.ones((len(durations), len(points)))
        if pace is not None:
            costs = np.add.outer(np.array(durations), pace.ramp_up * (np.arange(len(points)) < len(fresh)))
            for index, run in enumerate(longer, len(fresh)):
                costs[run.simulated_time + np.array(durations) > pace.ramp_up + pace.longest, index] = np.inf
        chosen: list[Move] = []
        for step in range(count):
            gains = np.array(
                [
                    sum(
                        (each.gains(noise[duration]) for each, noise in zip(outlooks, noises, strict=True)),
                        np.zeros(len(points)),
                    )
                    for duration in durations
                ]
            )
            if not outlooks or (number + step) % _EXPLORE_EVERY == 0:
                gains[:] = 0
                gains[0, : len(fresh)] = _distance(
                    inputs, fresh, [*runs.x, *(move.x for move in (*pending, *chosen))]
                )
            scores = (gains + 1e-300) * appeal / costs
            if not scores.size or scores.max() <= 0:
                break
            which, index = map(int, np.unravel_index(scores.argmax(), scores.shape))
            chosen.append(
                Move(
                    points[index],
                    durations[which],
                    longer[index - len(fresh)] if index >= len(fresh) else None,
                )
            )
            appeal[index] = 0
            for each, noise in zip(outlooks, noises, strict=True):
                each.expect(index, noise[durations[which]])
        return chosen


def _errors(runs: Runs, output: str, outlook: Outlook, duration: float | None) -> Array:
    model = noise_model(runs.having(output), output) if duration else None
    return (
        model(outlook.values, duration)
        if model and duration
        else likely_errors(outlook.process.data, outlook.values)
    )


def _distance(inputs: Inputs, points: Array, runs: Sequence[Array]) -> Array:
    """Return how far each point is from all runs, weighed by how likely it is."""
    from scipy.spatial import cKDTree

    z = inputs.standardise(points)
    nearest = (
        cKDTree(inputs.standardise(np.array(runs))).query(z)[0] if len(runs) and len(z) else np.ones(len(z))
    )
    return np.asarray(nearest * np.exp(-0.5 * np.mean(z**2, axis=1)))
