"""Surrogates in the place of the turbulence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import ONE_DEVIATION, Array
from fewruns.errors import InputError, check_choice
from fewruns.methods.guarded import Guarded
from fewruns.surrogates.loading import load
from fewruns.surrogates.surrogate import Surrogate
from fewruns.tokamak.components.component import Component, Observation, heat_outputs
from fewruns.tokamak.tubes import CPO_INPUTS, EIGHT_TUBES, INPUTS, Fluxes, Tubes


class Predicted(Component):
    """Answers from surrogates of `Qe` and `Qi`, and says where they leave their data.

    `source` is a dict of them, a `Result`, or a results folder. A list of these has one for each of the
    `tubes`. Their inputs are matched by name, as those of `Simulated`'s model are.
    """

    def __init__(self, source: Any, *, tubes: Sequence[float] = EIGHT_TUBES) -> None:
        several = isinstance(source, list | tuple)
        self._pairs = [_pair(each) for each in (source if several else [source])]
        self._places = np.array(tubes if len(self._pairs) > 1 else [])
        if len(self._pairs) not in (1, len(tubes)):
            raise InputError(f"there are surrogates for {len(self._pairs)} tubes, but {len(tubes)} tubes.")

    def __call__(self, tubes: Tubes) -> Fluxes:
        heat, sem, outside = np.empty((2, len(tubes))), np.empty((2, len(tubes))), np.zeros(len(tubes), bool)
        for pair, rows in zip(self._pairs, self._rows(tubes), strict=True):
            own = tubes[rows] if self._places.size else tubes
            for species, (surrogate, unit) in enumerate(pair if len(own) else ()):
                values, errors, beyond = _extended(surrogate, own, ("Te", "Ti")[species])
                heat[species, rows], sem[species, rows] = unit * values, unit * errors
                outside[rows] |= beyond
        return Fluxes(heat, sem, np.zeros(len(tubes), bool), outside)

    def stored(self, like: Tubes) -> list[Observation]:
        """Return the runs that the surrogates were fitted to, as `Simulated.stored` does."""
        found = []
        for index, pair in enumerate(self._pairs):
            electrons, ions = data = [surrogate.parts[0].data for surrogate, _ in pair]
            if not np.array_equal(electrons.x, ions.x):
                raise InputError("the surrogates of the two fluxes must come from the same runs.")
            place = {"rho": np.full(len(ions), self._places[index])} if self._places.size else {}
            tubes = like.elsewhere(place | dict(zip(ions.inputs.names, ions.x.T, strict=True)))
            values = np.array([[each.y, each.errors] for each in data]).T * [unit for _, unit in pair]
            found += [Observation(tubes[[row]], *both) for row, both in enumerate(values)]
        return found

    def _rows(self, tubes: Tubes) -> list[Any]:
        if not self._places.size:
            return [slice(None)]
        mine = np.abs(tubes.rho - self._places[:, None]) < 0.01
        for rho in tubes.rho[~mine.any(axis=0)]:
            raise InputError(
                f"there is no surrogate for the tube at rho = {rho:.3f}. Give Predicted its tubes."
            )
        return list(mine)


def _extended(surrogate: Surrogate, tubes: Tubes, temperature: str) -> tuple[Array, Array, Array]:
    """Return a flux, its error, and where the surrogate has left its data.

    There it would fall back to its mean, and a loop would run away. So beyond the range of its runs, the flux
    at their edge is scaled as gyro-Bohm turbulence would be, and all of that change counts as error.
    """
    x, runs = np.array([tubes.column(name) for name in surrogate.names]).T, surrogate.parts[0].data.x
    outside = surrogate.outside(x)
    edge = np.clip(x, runs.min(axis=0), runs.max(axis=0))
    low, high = surrogate.interval(edge, level=ONE_DEVIATION)
    values, errors = surrogate.predict(edge), (high - low) / 2
    if (edge == x).all():
        return values, errors, outside
    there = replace(
        tubes,
        **{CPO_INPUTS.get(name, name): each for name, each in zip(surrogate.names, edge.T, strict=True)},
    )
    here, known = (
        each.Te**2.5 * (each.column(f"d{temperature}") / each.column(temperature)) ** 2
        for each in (tubes, there)
    )
    factor = here / np.maximum(known, 1e-9 * here + 1e-300)
    change = (factor - 1) * np.where(factor > 1, np.maximum(values, errors), values)
    return values + change, np.hypot(factor * errors, change), outside


def _pair(source: Any) -> list[tuple[Surrogate, float]]:
    owner = "the source of surrogates"
    if isinstance(source, str | PathLike):
        folder = next((each for each in (Path(source, "surrogates"), Path(source)) if each.is_dir()), None)
        if folder is None:
            raise InputError(f"{source} is no folder. Give the results folder of a study, or of fewruns fit.")
        files, owner = {file.stem: file for file in folder.glob("*.npz")}, str(folder)
        source = {name: load(files[name]) for name, _ in heat_outputs(files, owner)}
    surrogates = getattr(source, "surrogates", source)
    if not isinstance(surrogates, Mapping):
        raise InputError(
            f'the workflow needs a surrogate for each flux, as in {{"Qe": …, "Qi": …}}, not {source!r:.60}.'
        )
    pair = [(surrogates[name], unit) for name, unit in heat_outputs(surrogates, owner)]
    for name in {name for surrogate, _ in pair for name in surrogate.names}:
        check_choice("an input of the surrogate", name, [*INPUTS, *CPO_INPUTS])
    return pair


class OneByOne(Component):
    """Asks a `fewruns.Guarded` for each tube in turn."""

    def __init__(self, guarded: Guarded) -> None:
        self._guarded, self._inputs = guarded, guarded.runner.takes(INPUTS)

    def __call__(self, tubes: Tubes) -> Fluxes:
        guarded, found = self._guarded, []
        for index in range(len(tubes)):
            answer = guarded(**{name: tubes.column(name)[index] for name in self._inputs})
            outputs = heat_outputs(answer if isinstance(answer, Mapping) else ["y"], "the guarded model")
            values, errors = (
                [unit * each[name] for name, unit in outputs] for each in (answer, guarded.last_sem)
            )
            found.append([*values, *errors, guarded.last_was_real])
        self.runs, self.simulated_time = guarded.savings.runs, guarded.savings.simulated_time
        columns = np.transpose(found)
        return Fluxes(columns[:2], columns[2:4], columns[4] > 0, np.zeros(len(tubes), bool))
