"""The default method: one budget, spent piece by piece where it cuts the error most."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fewruns.arrays import Array, check_number
from fewruns.campaign.campaign import Campaign
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.store import Key
from fewruns.errors import InputError, check_choice
from fewruns.inputs.joint import Inputs
from fewruns.methods.confirmation import Verdict, check_tolerance
from fewruns.methods.fixed import check_runs
from fewruns.methods.method import Cost, Finding
from fewruns.methods.planner import Move, Pace, Planner
from fewruns.methods.repeats import next_repeat
from fewruns.methods.stock import Stock
from fewruns.runs import Runs
from fewruns.surrogates.selection import KINDS
from fewruns.threads import threads_for
from fewruns.traces.stop import StopRule

_MOST_RUNS = 2000  # where only a tolerance or simulated time is given
_FIRST_SHARE = 0.4  # of the simulated time, at most, goes to the first runs
_PAST_RAMP_UP = 3.0  # runs that average for less than this many ramp-ups share a bias
_USUAL_RUNS = 9  # for each input; a budget for more goes in equal measure to more runs and to longer ones
_OVERRUN = 1.5  # a run that is slow to saturate may take this many times its planned length
# Seconds; runs quicker than this are planned one round ahead, in an order that does not depend on timing.
_QUICK = 3.0
_PATIENCE = 0.5  # seconds that a worker may idle for the sake of that order
_NEGLIGIBLE = 0.05  # of a run
_JUDGE_GROWTH = 1.15  # of the runs or their time, between checks of the tolerance


@dataclass(frozen=True, kw_only=True)
class Adaptive:
    """Ends at the first of its limits: `runs`, `simulated_time`, or an error under `tolerance`.

    A tolerance is met only once fresh runs have confirmed it.
    With traces it also chooses how long each run is, and the stop rule only limits that.
    `surrogate` is as for `Sample`.
    """

    runs: int | None = None
    simulated_time: float | None = None
    tolerance: float | None = None
    surrogate: str = "auto"

    def __post_init__(self) -> None:
        if (self.runs, self.simulated_time, self.tolerance) == (None, None, None):
            raise InputError("the adaptive method needs a limit: runs, simulated_time or tolerance.")
        check_choice("surrogate", self.surrogate, KINDS)
        if self.runs is not None:
            check_runs(self.runs, self.surrogate)
        if self.simulated_time is not None:
            check_number("simulated_time", self.simulated_time, above=0)
        check_tolerance(self.tolerance)

    def first_count(self, inputs: Inputs) -> int:
        """Return how many runs fill the space before any is steered."""
        count = 2 * len(inputs.varying) + 4
        return count if self.runs is None else min(count, max(self.runs // 2, 3))

    def first_points(self, inputs: Inputs, seed: int) -> Array:
        return inputs.design(self.first_count(inputs), seed=seed)

    def plan(self, inputs: Inputs) -> tuple[int | None, str]:
        limits = {
            "{:,} runs": self.runs,
            "a simulated time of {:g}": self.simulated_time,
            "an error of {:g}": self.tolerance,
        }
        ends = " or ".join(words.format(limit) for words, limit in limits.items() if limit is not None)
        return (
            self.runs,
            f"{self.first_count(inputs)} runs that fill the space, then adaptive ones until {ends}",
        )

    def stop_rule(self, given: StopRule | None) -> StopRule | None:
        if not self.chooses_lengths:
            return given
        rule = given or StopRule(rtol=0.0)
        cap = min(rule.max_time or math.inf, self.simulated_time or math.inf)
        return replace(rule, max_time=cap, enough_time=cap * 1e-9) if cap < math.inf else given

    @property
    def chooses_lengths(self) -> bool:
        """With only a number of runs to spend, each may as well be as long as the stop rule allows."""
        return self.simulated_time is not None or self.tolerance is not None

    def cost(self, ledger: Ledger) -> Cost:
        stock = Stock(ledger, self.runs, self.simulated_time)
        spent = sum(run.simulated_time for run in stock.known.values()) - stock.excused_time
        carried_on = {
            *stock.unfinished,
            *(() if self.chooses_lengths else filter(ledger.needs_work, stock.near)),
        }
        return Cost(
            None if self.runs is None else max(self.runs - stock.count([*stock.known, *stock.unfinished]), 0),
            len(carried_on),
            stock.covered,
            None if self.simulated_time is None else max(self.simulated_time - spent, 0.0),
        )

    def explore(self, campaign: Campaign) -> Finding:
        with threads_for(0):
            (exploration := _Exploration(self, campaign)).run()
            runs = campaign.ledger.select()[0]
            if self.tolerance is None:
                return Finding(runs, self.surrogate)
            verdict = exploration.verdict
            return Finding(
                runs,
                self.surrogate,
                tolerance=self.tolerance,
                confirmed=verdict.confirms(runs),
                drawn=verdict.drawn(runs),
            )


@dataclass(frozen=True)
class _Order:
    """A move that has been submitted, and the most simulated time that its point may come to."""

    key: Key
    move: Move
    cap: float


class _Exploration:
    def __init__(self, method: Adaptive, campaign: Campaign) -> None:
        self._method, self._campaign = method, campaign
        self._planner = Planner(campaign.inputs, campaign.seed)
        self._budget = method.simulated_time or math.inf
        self._most_runs = method.runs or _MOST_RUNS
        self._stock = Stock(campaign.ledger, method.runs, method.simulated_time)
        self._known = dict(self._stock.known)
        self._far = {self._known[key].label for key in self._known.keys() - set(self._stock.near)}
        self._orders: list[_Order] = []  # those whose results have not been taken in
        self._overshoot = 0.0
        self._judged_at = (0.0, 0.0)
        self.verdict = Verdict(campaign.ledger, method.surrogate, method.tolerance or 0.0)

    def run(self) -> None:
        self._campaign.share = self._share
        self._begin()
        while True:
            self._take_in()
            runs = self._campaign.ledger.table(self._known.values())
            self._check_has_time(runs)
            done = self._is_accurate(runs)
            if done and not self._orders and not self._submit_checks(runs):
                done = self.verdict.confirms(runs)
            if done or not self._advance(self._near(runs)):
                if not self._orders:
                    return
                self._take_in(everything=True)
                self._judged_at = (0.0, 0.0)

    def _begin(self) -> None:
        """Submit what an earlier driver left, and the runs that fill the space."""
        campaign, method = self._campaign, self._method
        count = max(method.first_count(campaign.inputs), min(campaign.slots, self._most_runs // 2))
        first_cap = _FIRST_SHARE * self._budget / count
        for key in self._stock.unfinished:
            self._known.pop(key, None)
        near = self._near(campaign.ledger.table(self._known.values()))
        points, pace = (
            [*campaign.ledger.points_of(self._stock.unfinished), *self._fill(count)],
            self._pace(near),
        )
        for x in points:
            share = (self._budget - self._committed()) / (len(points) - len(self._orders))
            if pace is None:
                duration = self._budget / self._most_runs if method.runs and method.simulated_time else None
                self._submit(Move(x, duration), min(max(first_cap, duration or 0), share))
            else:
                self._submit(Move(x, pace.shortest), min(_OVERRUN * (pace.ramp_up + pace.shortest), share))
        for run in near:
            if goal := campaign.recall("longer", {}).get(run.label):
                campaign.submit(run.x, StopRule(**goal))
            elif not method.chooses_lengths:
                campaign.submit(run.x)  # the stop rule may have been tightened
            if (key := campaign.key(run.x)) in campaign.pending and all(
                key != order.key for order in self._orders
            ):
                self._orders.append(_Order(key, Move(run.x, None, run), goal["max_time"] if goal else 0.0))

    def _near(self, runs: Runs) -> Runs:
        """Return the runs to steer by. Those beyond the inputs' range may be of another regime."""
        return Runs(runs.names, [run for run in runs if run.label not in self._far]) if self._far else runs

    def _fill(self, count: int) -> list[Array]:
        """Return the points that are lacking of the `count` that fill the space."""
        ledger, stock = self._campaign.ledger, self._stock
        used = stock.count([*self._known, *stock.unfinished])
        lacking = count - used - len(set(ledger.imported).intersection(stock.near))
        points = ledger.inputs.design(count, seed=ledger.seed)
        if stock.covered:  # however many the earlier runs are, what they leave open gets its share
            share = math.ceil(count * ledger.coverage.uncovered(stock.wanted) - _NEGLIGIBLE)
            lacking = min(max(lacking, share - (used - stock.covered)), self._most_runs - used)
            points = ledger.coverage.gaps(2 * count, stock.wanted)
        fresh = {key: x for x in points if (key := ledger.key(x)) not in ledger.store.points}
        return list(fresh.values())[: max(lacking, 0)]

    def _submit(self, move: Move, cap: float) -> None:
        campaign, rule = self._campaign, self._campaign.rule
        if rule is not None and rule.enough_time is not None and rule.max_time is not None:
            cap = min(cap, rule.max_time)
            so_far = (
                min((each.duration for each in move.run.estimates.values()), default=0.0) if move.run else 0.0
            )
            rule = replace(
                rule,
                max_time=max(cap, 1e-9 * rule.max_time),
                enough_time=so_far + (move.duration or rule.enough_time),
            )
            if move.run:  # noted, so that a later driver takes the run over
                campaign.remember("longer", {**campaign.recall("longer", {}), move.run.label: vars(rule)})
        self._orders.append(_Order(campaign.submit(move.x, rule), move, cap))

    def _take_in(self, *, everything: bool = False) -> None:
        """Wait for the oldest orders, until a worker needs a new one."""
        campaign, idle_since = self._campaign, None
        seconds = [run.seconds for run in self._known.values()]
        ahead = (
            0 if everything else campaign.slots * (2 if not seconds or np.median(seconds) < _QUICK else 1) - 1
        )
        while True:
            pending = campaign.pending
            due = self._orders[: max(len(self._orders) - ahead, 0)]
            idle_since = (
                (idle_since or time.monotonic()) if len(pending) < campaign.slots and not everything else None
            )
            if not any(order.key in pending for order in due):
                break
            if idle_since and time.monotonic() - idle_since > _PATIENCE:
                due = [order for order in self._orders if order.key not in pending]
                break
            campaign.wait(_PATIENCE / 4)
        self._orders = [order for order in self._orders if not any(order is each for each in due)]
        for order in due:
            if (run := campaign.ledger.rows.get(order.key)) is not None:
                stuck = order.move.run is not None and run.simulated_time <= order.move.run.simulated_time
                self._known[order.key] = replace(run, resumable=False) if stuck else run
                self._overshoot = max(self._overshoot, run.simulated_time - order.cap if order.cap else 0.0)

    def _check_has_time(self, runs: Runs) -> None:
        """A generator may return at once from a stable point, so it gets more runs to prove itself."""
        method = self._method
        enough = 3 * method.first_count(self._campaign.inputs) if self._campaign.traces else 2
        only_limit = method.runs is None and method.tolerance is None
        if only_limit and len(runs.usable) >= enough and not runs.simulated_time:
            raise InputError(
                "simulated_time is the limit, but the model gives no traces, so no time is simulated. "
                "Limit runs instead."
            )

    def _count(self) -> int:
        return self._stock.count([*self._known, *(order.key for order in self._orders)])

    def _committed(self) -> float:
        """Return the time that has been simulated, and that the orders under way may yet take."""
        times = {key: run.simulated_time for key, run in self._known.items()}
        times |= {order.key: order.cap + self._overshoot for order in self._orders}
        return sum(times.values()) - self._stock.excused_time

    def _share(self) -> float | None:
        """Count what has ended, also if it has yet to be taken in."""
        rows, pending = self._campaign.ledger.rows, self._campaign.pending
        ended = (order.key for order in self._orders if order.key in rows and order.key not in pending)
        runs = self._known | {key: rows[key] for key in ended}
        spent = sum(run.simulated_time for run in runs.values()) - self._stock.excused_time
        return max(spent / self._budget, self._stock.count(runs) / (self._method.runs or math.inf)) or None

    def _pace(self, runs: Runs) -> Pace | None:
        """Judge from the sound traces so far how long a run must be."""
        rule = self._campaign.rule
        traced = [run for run in runs.usable if run.estimates]
        if not traced or rule is None or rule.enough_time is None or rule.max_time is None:
            return None
        sound = [run for run in traced if all(each.status == "stationary" for each in run.estimates.values())]
        durations = np.array(
            [min(each.duration for each in run.estimates.values()) for run in sound or traced]
        )
        ramp_up = float(np.median([run.simulated_time for run in sound or traced] - durations))
        correlation = np.median(
            [max(each.duration / each.n_eff for each in run.estimates.values()) for run in sound or traced]
        )
        shortest = max(_PAST_RAMP_UP * ramp_up, 20 * float(correlation), 0.1 * float(durations.min()))
        if self._budget < math.inf:
            affordable = (
                self._budget / (ramp_up + shortest) / (_USUAL_RUNS * len(self._campaign.inputs.varying))
            )
            shortest = max(shortest * math.sqrt(max(affordable, 1)), self._budget / self._most_runs - ramp_up)
        longest = max(rule.max_time - ramp_up, 0.1 * rule.max_time)
        return Pace(ramp_up, min(shortest, longest), longest)

    def _advance(self, runs: Runs) -> bool:
        """Submit the next moves that the limits allow, and say whether there were any."""
        campaign, pace, before = self._campaign, self._pace(runs), len(self._orders)
        count = min(max(1, len(runs) // 24, self._campaign.slots - before), self._most_runs - self._count())
        left = self._budget - self._committed() - self._overshoot
        if pace is not None:
            if left < 0.7 * (pace.ramp_up + pace.shortest):
                return False
            pace = replace(pace, longest=min(pace.longest, max(left - pace.ramp_up, 0.3 * left)))
        if count < 1 or left <= 0:
            return False
        pending = [order.move for order in self._orders]
        repeat = next_repeat(runs, [move.x for move in pending], campaign.inputs) if campaign.seeded else None
        if repeat is not None and campaign.key(repeat) not in campaign.ledger.store.points:
            return self._submit_all([Move(repeat, pace.shortest if pace else None)], pace)
        return self._submit_all(self._planner.moves(runs, pending, count, pace, self._count()), pace)

    def _submit_checks(self, runs: Runs) -> bool:
        """Submit the fresh runs that the tolerance has yet to be tested on, and say whether any could be."""
        points = self.verdict.lacking(runs, self._stock.covered)[: max(self._most_runs - self._count(), 0)]
        pace = self._pace(self._near(runs))
        return self._submit_all([Move(x, pace.shortest if pace else None) for x in points], pace)

    def _submit_all(self, moves: Iterable[Move], pace: Pace | None) -> bool:
        """Submit those moves that the simulated time allows, and say whether there were any."""
        before = len(self._orders)
        for move in moves:
            left = self._budget - self._committed() - self._overshoot
            if left <= 0:
                break
            if pace is None or move.duration is None:
                self._submit(
                    move,
                    min(left, _FIRST_SHARE * self._budget / self._method.first_count(self._campaign.inputs)),
                )
            elif move.run is not None:
                self._submit(move, move.run.simulated_time + min(move.duration, left))
            elif left >= 0.7 * (pace.ramp_up + pace.shortest):
                self._submit(move, min(_OVERRUN * (pace.ramp_up + move.duration), left))
        self._campaign.wait(0)
        return len(self._orders) > before

    def _is_accurate(self, runs: Runs) -> bool:
        """Say whether the surrogates that the study would end with meet the tolerance."""
        method, size = self._method, (len(runs.usable) - self._stock.excused_runs, runs.simulated_time)
        grown = any(now > _JUDGE_GROWTH * then for now, then in zip(size, self._judged_at, strict=True))
        if method.tolerance is None or not grown or size[0] < method.first_count(self._campaign.inputs) + 4:
            return False
        self._judged_at = size
        return self.verdict.is_accurate(runs)
