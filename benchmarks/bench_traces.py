"""The trace estimator, the stop rule and the table reader, beside pymbar, kim-convergence and the paper."""

import json
import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import harness  # isort: skip
import numpy as np
import pandas as pd
from harness import row
from trace_families import FAMILIES, HARD, HELD_OUT, NINE, draw

import fewruns as fr
from fewruns.tables.header import against_time
from fewruns.tables.reading import read_table

logging.disable(logging.WARNING)
TRACES = 300  # for each family and length; tuning used seeds from 10,000 on
STOPS = 225  # for each family: 2,025 over the nine


def ours(values, method="default"):
    estimate = fr.estimate_mean(values, method=method)
    return estimate.mean, *estimate.interval


def pymbar(values):
    from pymbar import timeseries

    start, inefficiency, _ = timeseries.detect_equilibration(values, nskip=max(len(values) // 50, 1))
    kept = values[start:]
    half = 1.96 * kept.std() * np.sqrt(inefficiency / len(kept))
    return kept.mean(), kept.mean() - half, kept.mean() + half


def kim(values):
    import kim_convergence as kc

    start = kc.mser_m(values)[1]
    kept = values[min(start, len(values) // 2) :]
    half = kc.uncorrelated_samples_ucl(kept)
    return kept.mean(), kept.mean() - half, kept.mean() + half


METHODS = {"fewruns": ours, "paper": partial(ours, method="paper"), "pymbar": pymbar, "kim-convergence": kim}


def cell(method, length, name):
    """Return one family's coverage, its RMSE over the oracle's, and each width over the oracle's."""
    found = []
    for seed in range(TRACES):
        values, start = draw(name, length, seed)
        try:
            mean, low, high = METHODS[method](values)
        except Exception:
            if method in ("fewruns", "paper"):
                raise
            continue  # a peer's refusal is left out, which favours it
        oracle = np.sqrt(FAMILIES[name].long_run_variance / (len(values) - start))
        found.append(
            (
                low <= 1 <= high,
                (mean - 1) ** 2,
                (values[start:].mean() - 1) ** 2,
                (high - low) / 3.92 / oracle,
            )
        )
    held, errors, best, widths = np.array(found).T
    return held.mean(), np.sqrt(errors.mean() / best.mean()), widths


def print_cells(label, cells):
    held, errors, widths = zip(*cells, strict=True)
    row(
        *label,
        f"{100 * np.mean(held):.1f}",
        f"{100 * min(held):.1f}",
        np.mean(errors),
        np.median(np.concatenate(widths)),
    )


def coverage():
    """method, length; coverage in %, pooled and least; RMSE and median width over the oracle's"""
    with ProcessPoolExecutor(2) as pool:
        for method in METHODS:
            for length in (12, 30, 100, 1000):
                print_cells((method, length), pool.map(partial(cell, method, length), NINE))


def other_families():
    """the same for each family that is not among the nine"""
    with ProcessPoolExecutor(2) as pool:
        for name in HELD_OUT | HARD:
            for length, found in zip(
                (12, 30, 100, 1000),
                pool.map(partial(cell, "fewruns", name=name), (12, 30, 100, 1000)),
                strict=True,
            ):
                print_cells((name, length), [found])


def kim_stop(values, target):
    import kim_convergence as kc

    taken = 0

    def more(count):
        nonlocal taken
        taken += count
        return values[taken - count : taken]

    report = kc.run_length_control(
        more,
        initial_run_length=50,
        maximum_run_length=len(values),
        relative_accuracy=1.96 * target,
        fp="return",
        fp_format="json",
    )
    found = json.loads(report)
    return abs(found["mean"] - 1) <= found["upper_confidence_limit"], taken


def rule_stop(rule, values, step):
    end = 20
    while not (decision := rule.check(values[:end])).stop and end < len(values):
        end = min(end + step(end), len(values))
    return decision.estimate.interval[0] <= 1 <= decision.estimate.interval[1], end


def stops(method, length, name):
    family, found = FAMILIES[name], []
    target = np.sqrt(family.long_run_variance / (length * family.correlation_time))
    for seed in range(STOPS):
        values, start = draw(name, length, seed, spare=8)
        if method == "kim-convergence":
            try:
                held, end = kim_stop(values, target)
            except Exception:
                continue
        else:
            rule = fr.StopRule(rtol=target, method="paper" if method == "paper" else "default")
            held, end = rule_stop(rule, values, lambda end: 1 + end // 20)
        found.append((held, end / (start + length * family.correlation_time), end < start))
    return np.array(found).reshape(-1, 3)


def stop():
    """method, oracle's length; stops; coverage in %; median length over the oracle's; % in the ramp-up"""
    with ProcessPoolExecutor(2) as pool:
        for method, names in (
            ("fewruns", NINE),
            ("fewruns, held-out families", HELD_OUT),
            ("paper", NINE),
            ("kim-convergence", NINE),
        ):
            for length in (25, 100):
                held, lengths, early = np.vstack(list(pool.map(partial(stops, method, length), names))).T
                row(
                    method,
                    length,
                    len(held),
                    f"{100 * held.mean():.1f}",
                    np.median(lengths),
                    100 * early.mean(),
                )


def drift():
    """with a ramp-up; % of drifts of two deviations caught at 30 correlation times; % false alarms"""
    for ramp in (True, False):
        found = []
        for name, family in NINE.items():
            for seed in range(TRACES):
                values, start = draw(name, 30, seed, ramp=ramp)
                line = (-1) ** seed * np.append(
                    np.zeros(start), np.linspace(0, 2 * np.sqrt(family.variance), len(values) - start)
                )
                found.append(
                    [fr.estimate_mean(each).status == "drifting" for each in (values + line, values)]
                )
        row(ramp, *100 * np.mean(found, axis=0))


def speed():
    """what; our seconds; the peer's; ratio"""
    values = draw("ar1_slow", 256_500, 0)[0][:10_000_000]
    for count in (10**6, 10**7):
        row(f"estimate {count:,}", harness.timed(partial(fr.estimate_mean, values[:count]), 5)[1])
    us, them = harness.side_by_side([partial(each, values[: 10**6]) for each in (ours, pymbar)], 3)
    row("a million samples, pymbar", us, them, them / us)
    with tempfile.TemporaryDirectory() as folder:
        for count, digits, separator in ((10**6, "%.17g", ","), (10**6, "%.6e", " "), (10**7, "%.6g", ",")):
            path = f"{folder}/flux.txt"
            with open(path, "w") as file:  # noqa: PTH123
                file.write(separator.join(["time", "Qi", "Qe\n"]))
                line = separator.join(["%d", digits, digits + "\n"])
                file.writelines(line % (t, value, -value) for t, value in enumerate(values[:count].tolist()))
            calls = [
                partial(read_table, path, against_time(["Qi"], None)),
                partial(pd.read_csv, path, sep=separator),
            ]
            us, them = harness.side_by_side(calls, 3)
            row(f"read {count:,} rows of {digits}, pandas", us, them, us / them)
        code = (
            "import pandas, scipy.special, fewruns as fr, pathlib\nfrom fewruns.study.trace_files import "
            "analyse_files\n"
        )
        base = harness.peak_megabytes(code)[1]
        peak = harness.peak_megabytes(
            code + f"analyse_files([pathlib.Path({path!r})], ['Qi'], None, fr.StopRule())"
        )[1]
        row("memory for ten million rows over the two columns' size", (peak - base) / (16e7 / 2**20))


def irregular():
    """a million rows; our seconds; those of pandas, which is told the layout; ratio"""
    values = np.random.default_rng(0).normal(size=10**6).tolist()
    layouts = {
        "a comment in 1,000 lines": ("time,Qi,Qe", "{t},{v:.6g},1.5", "# restart", {"comment": "#"}),
        "the same, in padded columns": (
            "time Qi Qe",
            "{t:9} {v:14.6e} 1.5",
            "# restart",
            {"comment": "#", "sep": r"\s+"},
        ),
        "a gap in 1,000 lines": ("time,Qi,Qe", "{t},{v:.6g},1.5", "{t},{v},", {}),
        "repeated names": ("time,Qi,Qe", "{t},{v:.6g},1.5", "time,Qi,Qe", {}),
        "labels and notes": ("run,time,Qi,note", "r{t},{t},{v:.6g},ok", 'r{t},{t},{v},"slow, but fine"', {}),
        "decimal commas": ("time;Qi;Qe", "{t};{t},25;1,5", "", {"sep": ";", "decimal": ","}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "flux.txt")
        for name, (names, usual, odd, options) in layouts.items():
            lines = ((usual if (t + 1) % 1000 else odd).format(t=t, v=v) for t, v in enumerate(values))
            path.write_text("\n".join([names, *lines, ""]))
            calls = [
                partial(read_table, path, against_time(["Qi"], None)),
                partial(pd.read_csv, path, **options),
            ]
            us, them = harness.side_by_side(calls, 3)
            row(name, us, them, us / them)
        with path.open("w") as log:
            log.write("drag = 1.5\n")
            log.writelines(("residual 1e-5, " * 6 + "\n") * 11_000 for _ in range(1000))
        code = f"import fewruns as fr\nfr.Source(file='flux.txt', key='drag').read({folder!r})"
        row("peak megabytes for a key at the start of 1 GB", harness.peak_megabytes(code)[1])


if __name__ == "__main__":
    harness.main(coverage, other_families, stop, drift, speed, irregular)
