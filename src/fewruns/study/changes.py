"""What has changed between a study and its folder, and what that costs, in words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fewruns.campaign.declared import Declared
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.relevance import set_aside_words
from fewruns.errors import counted, listing
from fewruns.methods.method import Cost
from fewruns.result import Result, Setup
from fewruns.runs import Runs
from fewruns.study.analysis import missing_words
from fewruns.study.setup import METHOD, STOP_RULE


def how_it_differs(saved: Result, now: Setup) -> list[str]:
    """Return the settings in which a study differs from the one that made a result."""
    then = saved.setup
    same = {
        f"the {key.lower()}": now.facts.get(key) == then.facts.get(key)
        for key in (METHOD, STOP_RULE, *Declared().facts)
    }
    return [part for part, holds in {"the seed": now.seed == then.seed, **same}.items() if not holds]


def has_the_runs_of(saved: Result, ledger: Ledger) -> bool:
    """Say whether a result's runs are those that the folder gives now.

    A method may leave some aside, as a grid does. Then the result must have come after them.
    """
    runs, set_aside = ledger.select()
    by_label = {run.label: run for run in runs}
    now = Runs(runs.names, [by_label[run.label] for run in saved.runs if run.label in by_label])
    if len(now) < len(saved.runs) or now.shapes != saved.runs.shapes or set_aside != saved.set_aside:
        return False
    if len(now) < len(runs):
        written = (ledger.store.path / "result.json").stat().st_mtime
        if any(
            each.stat().st_mtime > written for each in ledger.store.path.glob("runs/*/_fewruns/record.json")
        ):
            return False
    return _are_alike(now, saved.runs)


def _are_alike(one: Runs, other: Runs) -> bool:
    facts = [
        [(run.status, run.simulated_time, run.reason, run.missing) for run in each] for each in (one, other)
    ]
    columns = (
        [0.0 if (found := column(each, name)) is None else found for each in (one, other)]
        for name in one.shapes
        for column in (Runs.y, Runs.sem)
    )
    return facts[0] == facts[1] and all(np.array_equal(a, b, equal_nan=True) for a, b in columns)


def ledger_notes(ledger: Ledger, unused: int, covered: int) -> Iterator[str]:
    """Say what became of the runs that were made for another study in this folder."""
    if ledger.store.fault:
        yield f"{ledger.store.fault} It is written anew."
    if faults := [each.folder.name for each in ledger.store.replicas if each.folder.has_lost_traces]:
        yield f"traces.npz is damaged or gone in the runs {listing(faults)}, so their own files were read."
    if unused > 0:
        yield f"The method needs a design of its own, so it leaves out {counted(unused, 'stored run')}."
    elif earlier := len(ledger.earlier_bearing()):
        yield f"The fit also has {counted(earlier, 'run')} for other distributions. {_credit(covered)}"


def _credit(covered: int) -> str:
    return f"Such runs use up {counted(covered, 'run') if covered else 'none'} of the budget."


def cost_words(ledger: Ledger, cost: Cost) -> Iterator[str]:
    """Say what a folder holds, and what running the study would still cost."""
    runs, set_aside = ledger.select()
    if refusal := ledger.provenance.refusal():
        yield f"A run would be refused: {refusal}"
    if not ledger.store.points:
        return
    earlier = len(ledger.earlier_bearing())
    yield (
        f"The results folder holds {counted(len(runs.usable), 'run')} for this study"
        + (f", {earlier} of them for other distributions. {_credit(cost.covered)}" if earlier else ".")
    )
    yield from set_aside_words(set_aside)
    yield from missing_words(runs)
    limits = [] if cost.new_runs is None else [counted(cost.new_runs, "new run")]
    limits += [] if cost.simulated_time is None else [f"a simulated time of {cost.simulated_time:.6g}"]
    new = f"at most {' or '.join(limits)}" if limits else "as many new runs as the tolerance needs"
    yield (
        f"Running it takes {'no new run' if cost.new_runs == 0 else new}"
        + (f", and carries on with {counted(cost.continued, 'stored run')}." if cost.continued else ".")
    )
