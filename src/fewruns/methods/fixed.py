"""Designs whose points are all known beforehand."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from fewruns.arrays import Array, check_count
from fewruns.campaign.campaign import Campaign
from fewruns.errors import InputError, check_choice
from fewruns.inputs.designs import DESIGNS
from fewruns.inputs.joint import MOST_RUNS, Inputs
from fewruns.methods.method import Finding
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
        return Finding(runs, "pce", f"{cause}, so the fit is by regression")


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
        return inputs.sample(self.runs, seed=seed, design=self.design)

    def plan(self, inputs: Inputs) -> tuple[int, str]:
        return self.runs, f"{self.runs:,} runs of a {self.design} design"

    def stop_rule(self, given: StopRule | None) -> StopRule | None:
        return given

    def explore(self, campaign: Campaign) -> Finding:
        if self.design != "lhs":
            return Finding(campaign.run(self.first_points(campaign.inputs, campaign.seed)), self.surrogate)
        # A Latin hypercube cannot grow, so each increase adds another.
        sizes = campaign.recall("hypercubes", [])
        if sum(sizes) < self.runs:
            campaign.remember("hypercubes", sizes := [*sizes, self.runs - sum(sizes)])
        cubes = [
            campaign.inputs.sample(size, seed=campaign.seed + 7919 * index, design="lhs")
            for index, size in enumerate(sizes)
        ]
        return Finding(campaign.run(np.vstack(cubes)[: self.runs]), self.surrogate)
