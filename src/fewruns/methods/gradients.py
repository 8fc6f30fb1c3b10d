"""Gradients of a model: its own, or differences that run through the campaign like any other run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fewruns.arrays import Array
from fewruns.campaign.campaign import Campaign
from fewruns.inputs.joint import Inputs
from fewruns.runs import Run, Runs

SCHEMES = ("forward", "central")
STEP = 2e-3  # deviations of an input
_SWAMPED = (
    0.03  # an error of a derivative, over the output's deviation, from which small inputs would be misranked
)
PROBES = 3


def has_gradients(runs: Runs) -> bool:
    """Say whether the model gave a gradient with every output."""
    return bool(runs.shapes) and all(
        runs.having(output).gradient(output) is not None for output in runs.shapes
    )


def complete(runs: Runs) -> Runs:
    """Return the runs that gave all the outputs that any gave."""
    return Runs(runs.names, [run for run in runs.usable if len(run.outputs) == len(runs.shapes)])


def cost_of(inputs: Inputs, scheme: str) -> int:
    """Return the runs that one point with its differences takes."""
    return 1 + sum(not each.discrete for each in inputs.marginals) * (2 if scheme == "central" else 1)


def _steps(inputs: Inputs, x: Array, step: float) -> tuple[Array, Array]:
    """Return each input's step, away from a bound that is near, and whether there is room on both sides."""
    sizes = step * inputs.stretch(x[None])[0] * [not each.discrete for each in inputs.marginals]
    low, high = np.transpose([each.support for each in inputs.marginals])
    here = x[inputs.varying]
    room_above = here + PROBES * sizes < high
    return np.where(room_above, sizes, -sizes), room_above & (here - sizes > low)


def _moved(inputs: Inputs, x: Array, steps: Array) -> Array:
    return inputs.complete(x[inputs.varying] + steps)


def differences_are_swamped(campaign: Campaign, runs: Runs, step: float) -> bool:
    """Say whether noise would swamp differences, by the runs' errors or by probes along a line."""
    runs, inputs, ledger = complete(runs), campaign.inputs, campaign.ledger
    noise = {
        output: np.sqrt(np.mean(sem**2)) for output in runs.shapes if (sem := runs.sem(output)) is not None
    }
    if len(noise) < len(runs.shapes):
        first = runs.rows[0]
        steps = _steps(inputs, first.x, step)[0] / np.sqrt(len(inputs.varying))
        line = _moved(inputs, first.x, np.outer(np.arange(1, PROBES + 1), steps))
        campaign.run(line)
        probes = complete(ledger.table(ledger.ended(map(ledger.key, [first.x, *line]))))
        if len(probes) <= PROBES or probes.shapes != runs.shapes:
            return True
        for output in runs.shapes.keys() - noise.keys():
            y = probes.y(output)
            # A smooth response leaves nothing in the third difference. Equal values have been rounded.
            rounded = np.ptp(y, axis=0).max() == 0 < np.ptp(runs.y(output), axis=0).max()
            noise[output] = np.inf if rounded else np.sqrt(np.mean(np.diff(y, PROBES, axis=0) ** 2) / 5)
    return any(
        1.5 * size / step > _SWAMPED * np.sqrt(np.mean(runs.y(output).var(axis=0)))
        for output, size in noise.items()
    )


def with_differences(campaign: Campaign, runs: Runs, scheme: str, step: float) -> Runs:
    """Return the runs with gradients by differences. One that has a failed neighbour is left out."""
    inputs, ledger, runs, pairs = campaign.inputs, campaign.ledger, complete(runs), []
    for run in runs:
        steps, two_sided = _steps(inputs, run.x, step)
        pairs.append(
            (
                _moved(inputs, run.x, np.diag(steps)),
                _moved(inputs, run.x, -np.diag(steps * two_sided * (scheme == "central"))),
            )
        )
    campaign.run(np.concatenate([side for pair in pairs for side in pair]))

    def rows(points: Array) -> Runs:
        return ledger.table(ledger.rows.get(ledger.key(x)) or Run("", x, "failed") for x in points)

    found = []
    for run, (ahead, behind) in zip(runs, pairs, strict=True):
        upper, lower = rows(ahead), rows(behind)
        if (
            len(complete(upper)) + len(complete(lower)) < 2 * len(ahead)
            or not upper.shapes == lower.shapes == runs.shapes
        ):
            continue
        widths = (ahead - behind)[:, inputs.varying].diagonal()
        gradients = {output: np.zeros((*shape, len(inputs.names))) for output, shape in runs.shapes.items()}
        for output, gradient in gradients.items():
            changes = np.moveaxis(upper.y(output) - lower.y(output), 0, -1)
            gradient[..., inputs.varying] = changes / np.where(widths == 0, 1, widths)
        found.append(replace(run, gradients=gradients))
    return Runs(inputs.names, found)
