"""What stored runs have used up of an adaptive study's budget."""

from __future__ import annotations

import math
from collections.abc import Iterable

from fewruns.campaign.ledger import Ledger
from fewruns.campaign.store import Key


class Stock:
    """The stored runs that bear on a study, and how much of its budget they use up.

    Those for other distributions count as `covered` runs in all, and the rest of their time is excused.
    Imported ones are free.
    """

    def __init__(self, ledger: Ledger, runs: int | None, simulated_time: float | None) -> None:
        set_aside = ledger.select()[1]
        self.known = {key: ledger.rows[key] for key in ledger.store.points if key in ledger.rows}
        self.known = {key: run for key, run in self.known.items() if run.label not in set_aside}
        self.near, self.unfinished = ledger.within(list(self.known)), ledger.within(ledger.unfinished())
        self.uncounted = ledger.store.points.keys() - set(ledger.own)
        earlier = [
            self.known[key] for key in self.uncounted.intersection(self.known).difference(ledger.imported)
        ]
        time = math.fsum(run.simulated_time for run in earlier)
        affordable = len(earlier) * simulated_time / time if time and simulated_time else None
        self.wanted = min(filter(None, (runs, affordable)), default=max(len(earlier), 1))
        self.covered = ledger.coverage.runs(self.wanted) if earlier else 0
        self.excused_runs = max(len(earlier) - self.covered, 0)
        self.excused_time = time * self.excused_runs / max(len(earlier), 1)

    def count(self, keys: Iterable[Key]) -> int:
        """Return the runs of the budget that these points use up."""
        return len(set(keys) - self.uncounted) + self.covered
