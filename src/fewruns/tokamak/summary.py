"""A solution in words, as JSON, and as the files of a results folder."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from fewruns.errors import listing
from fewruns.report.console import grid, say, with_error
from fewruns.report.documents import as_json
from fewruns.report.files import as_csv, write_text
from fewruns.tokamak.plots import save_overview
from fewruns.tokamak.solution import Solution

_MEANINGS = {
    "threshold": "the gradient stays within 6% of where turbulence sets in: a run just below was stable, and "
    "one just above, whose fluxes are shown, carries at least the target.",
    "outside": "the surrogate has left its data, so neither its fluxes nor the bands can be trusted. "
    "Run the real code there.",
    "unmatched": "the surrogate gives the target at no gradient nearby.",
    "unconfirmed": "no real run confirms the flux. Flux matching of a real model goes on if you allow more "
    "runs. A loop in time must have settled, with a real run at every step.",
}


def remarks(solution: Solution) -> Iterator[str]:
    """Say what the tubes' states mean."""
    for state, meaning in _MEANINGS.items():
        if len(which := np.flatnonzero(np.array(solution.states) == state)):
            yield f"At tube{'s' * (len(which) > 1)} {listing(which + 1)}, {meaning}"


def document(solution: Solution) -> dict[str, Any]:
    """Return the content of result.json."""
    tables = solution.columns()
    totals = {
        "converged": solution.converged,
        "runs": solution.runs,
        "simulated_time": solution.simulated_time,
    }
    return totals | {
        "profiles": tables["profiles"],
        "tubes": tables["tubes"],
        "notes": list(remarks(solution)),
    }


def write_solution(solution: Solution, folder: Path) -> None:
    """Write result.json, the three tables as CSV, and overview.png."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in solution.columns().items():
        write_text(folder / f"{name}.csv", as_csv(columns))
    write_text(folder / "result.json", as_json(document(solution)) + "\n")
    save_overview(solution, folder / "overview.png")


def print_solution(solution: Solution, target: Console) -> None:
    """Print the verdict, and the temperatures and fluxes at the axis and the tubes."""
    verdict = (
        "Real runs confirm this steady state" if solution.converged else "Real runs do not confirm this state"
    )
    spent = f" and {solution.simulated_time:,.0f} units of simulated time" if solution.simulated_time else ""
    cost = f"{solution.runs:,} runs{spent}"
    say(
        target,
        f"{verdict}, after {cost}." if solution.runs else f"{verdict}.",
        "bold" if solution.converged else "yellow",
    )

    def temperatures(rho: float) -> list[str]:
        bands = (
            [np.interp(rho, solution.rho, each) for each in vars(band).values()]
            for band in (solution.Te, solution.Ti)
        )
        return [f"{rho:.2f}", *(f"{value:.0f} ({low:.0f}–{high:.0f})" for value, low, high in bands)]

    rows, fluxes = [["axis", *temperatures(0)]], solution.fluxes
    for index, (rho, state) in enumerate(zip(solution.tubes.rho, solution.states, strict=True)):
        cells = zip(fluxes.heat[:, index], fluxes.sem[:, index], solution.targets[:, index], strict=True)
        pairs = [
            cell for heat, sem, wanted in cells for cell in (with_error(heat, sem or None), f"{wanted:.1f}")
        ]
        rows.append([str(index + 1), *temperatures(rho), *pairs, state])
    headers = [
        "tube",
        "ρ",
        "Te, eV (95%)",
        "Ti, eV (95%)",
        "Qe, kW/m²",
        "target",
        "Qi, kW/m²",
        "target",
        "state",
    ]
    target.print(grid(headers, rows, left=(0, 8)))
    for remark in remarks(solution):
        say(target, remark)
