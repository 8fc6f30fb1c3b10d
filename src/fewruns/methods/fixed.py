"""Designs whose points are all known beforehand."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fewruns.arrays import Array, check_count
from fewruns.campaign.campaign import Campaign
from fewruns.campaign.ledger import Ledger
from fewruns.errors import InputError, check_choice
from fewruns.inputs.designs import DESIGNS
from fewruns.inputs.joint import MOST_RUNS, Inputs
from fewruns.methods.method import Cost, Finding
from fewruns.surrogates.gp.process import check_size
from fewruns.surrogates.selection import KINDS
from fewruns.traces.stop import StopRule


def check_runs(runs: int, surrogate: str) -> None:
    """Refuse a number of runs that the surrogate cannot be fitted to."""
    if check_count("runs", runs, least=3) > MOST_RUNS:
        raise InputError(
            f"runs is {runs:,}, but the limit is {MOST_RUNS:,}. For a cheap function, use propagate."
        )
    if surrogate in ("gp", "paper"):
        check_size(runs)


def topped_up(ledger: Ledger, design: Array) -> Array:
    """Return the points that stand for a design, given the runs that were made for other distributions.

    Those count as far as they cover the present ones, and new points fill what they leave open.
    """
    stored, wanted = ledger.store.points, len(design)
    covered = ledger.coverage.runs(wanted)
    if not covered or all(ledger.key(x) in stored for x in design):
        return design
    own = ledger.own
    fresh = [x for x in ledger.coverage.gaps(wanted, wanted) if ledger.key(x) not in stored]
    return np.vstack(
        [ledger.points_of([*ledger.earlier_within(), *own]), *fresh[: max(wanted - covered - len(own), 0)]]
    )


def with_unfinished(ledger: Ledger, points: Array) -> Array:
    """Return the points, after those in the inputs' range that were left half done or are to be retried."""
    return np.vstack([ledger.points_of(ledger.within(ledger.unfinished())), points])


def _cost_of(ledger: Ledger, points: Array, covered: int = 0) -> Cost:
    keys = set(map(ledger.key, points))
    stored = keys & ledger.store.points.keys()
    return Cost(len(keys - stored), sum(map(ledger.needs_work, stored)), covered)


@dataclass(frozen=True)
class Quadrature:
    """Spectral projection on a Gauss grid, as in Yudin et al. It takes (`order` + 1) ** inputs runs."""

    order: int = 2

    def __post_init__(self) -> None:
        check_count("order", self.order)

    def first_points(self, inputs: Inputs, seed: int) -> Array:
        if inputs.correlation is not None:
            raise InputError(
                "a Gauss grid needs independent inputs. With correlated ones, use Sample or Adaptive."
            )
        points = inputs.grid(self.order)[0]
        # Shuffled, so that the first runs are not all in one corner, and a fair test of the model and its
        # cost.
        return points[np.random.default_rng(0).permutation(len(points))]

    def plan(self, inputs: Inputs) -> tuple[int, str]:
        count = len(inputs.grid(self.order)[1])
        return count, f"{count:,} runs on a Gauss grid of order {self.order}"

    def stop_rule(self, given: StopRule | None) -> StopRule | None:
        return given

    def cost(self, ledger: Ledger) -> Cost:
        return _cost_of(ledger, self.first_points(ledger.inputs, ledger.seed))

    def explore(self, campaign: Campaign) -> Finding:
        points = self.first_points(campaign.inputs, campaign.seed)
        runs = campaign.run(points)
        if len(runs.usable) == len(runs) == len(points):
            return Finding(runs, "projection", "the runs lie on a Gauss grid")
        cause = (
            "failed runs leave holes in the grid"
            if runs.counts["failed"]
            else "there are imported runs beside the grid"
        )
        return Finding(campaign.ledger.select()[0], "pce", f"{cause}, so the fit is by regression")


@dataclass(frozen=True)
class Sample:
    """So many `runs` of a "sobol", "lhs" or "random" `design`. Raising `runs` later keeps the earlier ones.

    `surrogate` is "gp", "pce", "lars", "paper" (the Gaussian process of Yudin et al.), or "auto" for the
    better of the first two.
    """

    runs: int = 64
    _: KW_ONLY
    design: str = "sobol"
    surrogate: str = "auto"

    def __post_init__(self) -> None:
        check_choice("design", self.design, DESIGNS)
        check_choice("surrogate", self.surrogate, KINDS)
        check_runs(self.runs, self.surrogate)

    def first_points(self, inputs: Inputs, seed: int) -> Array:
        return inputs.design(self.runs, seed=seed, design=self.design)

    def plan(self, inputs: Inputs) -> tuple[int, str]:
        return self.runs, f"{self.runs:,} runs of a {self.design} design"

    def stop_rule(self, given: StopRule | None) -> StopRule | None:
        return given

    def _design(self, ledger: Ledger) -> Array:
        if self.design != "lhs":
            return self.first_points(ledger.inputs, ledger.seed)
        cubes = [
            ledger.inputs.design(size, seed=ledger.seed + 7919 * index, design="lhs")
            for index, size in enumerate(self._hypercubes(ledger))
        ]
        return np.vstack(cubes)[: self.runs]

    def _hypercubes(self, ledger: Ledger) -> list[int]:
        """A Latin hypercube cannot grow, so each increase adds another."""
        sizes: list[int] = ledger.store.about["notes"].get("hypercubes", [])
        return [*sizes, self.runs - sum(sizes)] if sum(sizes) < self.runs else sizes

    def cost(self, ledger: Ledger) -> Cost:
        points = with_unfinished(ledger, topped_up(ledger, self._design(ledger)))
        return _cost_of(ledger, points, ledger.coverage.runs(self.runs))

    def explore(self, campaign: Campaign) -> Finding:
        ledger = campaign.ledger
        if self.design == "lhs":
            campaign.remember("hypercubes", self._hypercubes(ledger))
        campaign.run(with_unfinished(ledger, topped_up(ledger, self._design(ledger))))
        return Finding(ledger.select()[0], self.surrogate)
