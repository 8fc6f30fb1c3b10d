"""Draw three of the report's figures side by side: python figure.py [FILE]. Run the study first."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import fewruns as fr

if __name__ == "__main__":
    result = fr.read_result(Path(__file__).parent)
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    left, middle, right = figure.subplots(1, 3)

    trace = result.traces["Qi"][-1]
    fr.plot_trace(trace.values, trace.time, estimate=trace.estimate, label=result.labels.of("Qi"), ax=left)
    left.set(title="One run, and its mean", xlabel=result.labels.of("time"))
    fr.plot_cut(result, "Qi", along="dTi", ax=middle).set_title(f"A surrogate from {len(result.runs)} runs")
    fr.plot_indices(result, "Qi", ax=right).set_title("Which inputs matter")

    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "figure.png", dpi=130)
