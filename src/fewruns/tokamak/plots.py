"""Figures of the coupled workflow. Each draws on a Matplotlib axes, or the current one, and returns it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewruns.arrays import NORMAL_95
from fewruns.files import replacing
from fewruns.report.axes import current
from fewruns.tokamak.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RADIUS = "normalised ρ"


def profiles(solution: Solution, ax: Axes | None = None) -> Axes:
    """Draw Te and Ti with their 95% bands."""
    ax = current(ax)
    for name, band in (("Te", solution.Te), ("Ti", solution.Ti)):
        (line,) = ax.plot(solution.rho, band.value, label=name, linewidth=1)
        ax.fill_between(solution.rho, band.low, band.high, color=line.get_color(), alpha=0.3, linewidth=0)
    top = (
        min(solution.Te.high.max(), 3 * solution.Te.value.max()),
        min(solution.Ti.high.max(), 3 * solution.Ti.value.max()),
    )
    ax.set(xlabel=_RADIUS, ylabel="temperature (eV)", xlim=(0, 1), ylim=(0, 1.05 * max(top)))
    ax.legend()
    return ax


def fluxes(solution: Solution, ax: Axes | None = None) -> Axes:
    """Draw the fluxes with their 95% intervals, against their targets."""
    ax, rho, found = current(ax), solution.tubes.rho, solution.fluxes
    bursting = np.array(solution.states) == "threshold"
    source = "real runs" if found.real.all() else "surrogate" if not found.real.any() else "runs or surrogate"
    for name, heat, sem, target in zip(("Qe", "Qi"), found.heat, found.sem, solution.targets, strict=True):
        colour = ax.plot(rho, target, linewidth=1, label=f"{name} target")[0].get_color()
        for which, marker, label in ((~bursting, "o", source), (bursting, "v", "just above the threshold")):
            if which.any():
                style = {"color": colour, "markersize": 4, "label": f"{name}, {label}"}
                ax.errorbar(rho[which], heat[which], NORMAL_95 * sem[which], fmt=marker, **style)  # type: ignore[arg-type]
    ax.set(
        xlabel=_RADIUS,
        ylabel="heat flux (kW/m²)",
        xlim=(0, 1),
        ylim=(min(0, found.heat.min()), 1.45 * max(found.heat.max(), solution.targets.max())),
    )
    ax.legend(fontsize="x-small", ncols=2, loc="upper right")
    return ax


def evaluations(solution: Solution, ax: Axes | None = None) -> Axes:
    """Draw which evaluations were real runs, and which a surrogate gave."""
    from matplotlib.ticker import MaxNLocator

    ax, table = current(ax), solution.columns()["evaluations"]
    size = min(5.0, 200 / len(solution.evaluations))
    for label, which, marker, colour in (
        ("real run", table["real"], "o", "black"),
        ("surrogate", ~table["real"] & ~table["outside"], ".", "0.65"),
        ("outside its data", table["outside"], "x", "tab:red"),
    ):
        if which.any():
            ax.plot(
                table["step"][which],
                table["rho"][which],
                marker,
                color=colour,
                markersize=max(size, 1),
                label=label,
            )
    ax.set(xlabel="round or step", ylabel=_RADIUS, ylim=(0, 1.15), yticks=np.linspace(0, 1, 6))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(fontsize="x-small", ncols=3, loc="upper center")
    return ax


def save_overview(solution: Solution, path: Path) -> None:
    """Write all three side by side."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 4), layout="constrained")
    for draw, ax in zip((profiles, fluxes, evaluations), figure.subplots(1, 3), strict=True):
        draw(solution, ax)
    with replacing(path, durable=False) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=120)
