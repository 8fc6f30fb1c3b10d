"""Whether fresh runs confirm a tolerance. A surrogate's own error knows nothing of what no run has met."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np

from fewruns.arrays import Array, check_number
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.store import Key
from fewruns.errors import InputError
from fewruns.methods.training import FEWEST_TO_FIT, fit_output, fittable
from fewruns.runs import Runs
from fewruns.surrogates.surrogate import Surrogate

_RISK = 0.05
FEWEST_DRAWN = 30  # so many independent runs miss a tenth of the inputs' probability less often than that
_FEWEST_CHECKS, _CHECKED_SHARE = 8, 6  # runs; and one in so many


def check_tolerance(tolerance: float | None) -> None:
    """Refuse a tolerance that any surrogate meets, as the mean alone has an error of 1."""
    if tolerance is not None and check_number("tolerance", tolerance, above=0) >= 1:
        raise InputError(
            f"tolerance is {tolerance:g}, but it is a share of the output's deviation, not a percentage or "
            f"an error in the output's units. For {tolerance:g}%, give {tolerance / 100:g}."
        )


class Verdict:
    """Judges a study's runs against a tolerance, and names the fresh points that it has yet to be tested on.

    Those continue the sequence that began the study, so the runs themselves tell which ones they are.
    """

    def __init__(self, ledger: Ledger, kind: str, tolerance: float) -> None:
        self._ledger, self._kind, self._tolerance = ledger, kind, tolerance
        self._confirmed: dict[tuple[int, float], bool] = {}

    def _fit(self, runs: Runs, output: str) -> Surrogate:
        return fit_output(runs, output, self._ledger.inputs, self._kind).surrogate

    def is_accurate(self, runs: Runs) -> bool:
        """Say whether the surrogates meet the tolerance, but for a region where no run succeeds."""
        return all(
            self._fit(runs.usable, output).overall_error <= self._tolerance for output in fittable(runs)
        )

    def confirms(self, runs: Runs) -> bool:
        """Say whether the last runs were predicted within the tolerance."""
        if (size := (len(runs), runs.simulated_time)) not in self._confirmed:
            self._confirmed[size] = confirmed(runs, self._fit, self._tolerance)
        return self._confirmed[size]

    def _sequence(self) -> dict[Key, Array]:
        ledger = self._ledger
        points = ledger.inputs.sample(2 * len(ledger.store.points) + FEWEST_DRAWN, seed=ledger.seed)
        return {ledger.key(x): x for x in points}

    def _are_drawn(self, runs: Runs) -> list[bool]:
        sequence = self._sequence()
        return [self._ledger.key(run.x) in sequence for run in runs]

    def drawn(self, runs: Runs) -> int:
        """Return how many of the runs were drawn from the inputs' distributions."""
        return sum(self._are_drawn(runs.usable))

    def lacking(self, runs: Runs, covered: int) -> list[Array]:
        """Return the points still to be drawn. Runs for earlier distributions stand in for `covered` ones."""
        drawn = self._are_drawn(runs)
        latest = [*reversed(drawn), False].index(False)
        count = max(FEWEST_DRAWN - sum(drawn) - covered, checks_among(len(runs)) - latest, 0)
        return [x for key, x in self._sequence().items() if key not in self._ledger.store.points][:count]


def checks_among(runs: int) -> int:
    """Return how many of so many runs, the last ones, are to be predicted from the others."""
    return min(max(_FEWEST_CHECKS, runs // _CHECKED_SHARE), runs // 2)


def confirmed(runs: Runs, fit: Callable[[Runs, str], Surrogate], tolerance: float) -> bool:
    """Say whether a `fit` to the earlier runs predicts the last ones within the tolerance."""
    rows, outputs = runs.usable.rows, fittable(runs)
    cut = len(rows) - checks_among(len(rows))
    before, later = Runs(runs.names, rows[:cut]), Runs(runs.names, rows[cut:])
    return all(len(before.having(output)) >= FEWEST_TO_FIT for output in outputs) and all(
        predicts({output: fit(before, output)}, later, tolerance) for output in outputs
    )


def predicts(surrogates: Mapping[str, Surrogate], fresh: Runs, tolerance: float) -> bool:
    """Say whether runs that the surrogates have not seen lie within the tolerance, beyond their noise."""
    for output, surrogate in surrogates.items():
        if not len(runs := fresh.having(output)):
            return False
        scales, sem, shape = surrogate.scales, runs.sem(output), (len(runs), -1)
        missed = (runs.y(output) - surrogate.predict(runs.x)).reshape(shape) / scales
        noise = np.reshape(surrogate.noises, (1, -1)) if sem is None else sem.reshape(shape)
        # The mean square of the noise is itself uncertain, so it is granted three standard errors.
        allowed = tolerance**2 + np.mean((noise / scales) ** 2, axis=0) * (1 + 3 * math.sqrt(2 / len(runs)))
        if surrogate.worst(np.mean(missed**2, axis=0), allowed) > 1:
            return False
    return True


def surprise_words(drawn: int) -> str:
    """Say how much of the inputs' probability so many runs, drawn from it, may all have missed."""
    share = 1 - _RISK ** (1 / max(drawn, 1))
    return (
        f"With {drawn} runs drawn from the inputs' distributions, up to {100 * share:.2g}% of their "
        f"probability could still hide a surprise ({1 - _RISK:.0%} confidence)."
    )
