"""The coupled tokamak: its solvers, the guarded steady state beside the loop in time, and the CPO files."""

import tempfile
from functools import cache
from pathlib import Path

import harness  # isort: skip
import numpy as np
from flux_models import exact_state, noisy, solovev_error
from harness import row

import fewruns as fr
from fewruns import tokamak as tk
from fewruns.tokamak import cpo
from fewruns.tokamak.equilibrium import read_geqdsk

DATA = harness.REFERENCE / "data"
SEEDS = range(100, 105)


@cache
def guarded(seed):
    guard = tk.GuardedFluxes(tk.Simulated(seed=seed, workers=0))
    return guard, tk.steady_state(tk.asdex_upgrade(), guard)


def temperatures(solution):
    return np.array([solution.Te.value, solution.Ti.value])


def equilibrium():
    """rings, error against Solov'ev, seconds; on the CHEASE file, the errors of q and of the current"""
    for rings in (12, 24, 48, 96):
        row(rings, *harness.timed(lambda rings=rings: solovev_error(rings)))
    if (path := DATA / "equilibria/iterhybrid_cocos11.eqdsk").exists():
        from freeqdsk import geqdsk

        with path.open() as file:
            given, ours = geqdsk.read(file), read_geqdsk(path)
        surfaces = ours.surfaces
        errors = surfaces.q / np.interp(surfaces.psi, np.linspace(0, 1, len(given.qpsi)), given.qpsi) - 1
        inside = np.abs(surfaces.rho / surfaces.rho[-1] - 0.5) < 0.4
        row(float(np.abs(errors[inside]).max()), ours.current / given.cpasma - 1)


def steady():
    """seed, runs, simulated time, axis Te and Ti; fresh runs of 2,000 over the target, Qi; tubes that miss"""
    for seed in SEEDS:
        solution = guarded(seed)[1]
        fresh = tk.Simulated(stop=fr.StopRule(rtol=1e-6, max_time=2000), seed=seed + 1000)(solution.tubes)
        fits = np.abs(fresh.heat - solution.targets) <= np.maximum(0.1 * solution.targets, 3 * fresh.sem)
        ratios = " ".join(f"{each:.2f}" for each in fresh.Qi / solution.targets[1])
        misses = np.flatnonzero(~fits.all(axis=0)) + 1
        row(
            seed,
            solution.runs,
            round(solution.simulated_time),
            *temperatures(solution)[:, 0].round().astype(int),
            ratios,
            misses,
        )


def direct():
    """turbulence a step; seconds, steps and simulated time until as accurate; over the guard's; difference"""
    solutions = [guarded(seed)[1] for seed in SEEDS]
    cost = np.mean([each.simulated_time for each in solutions])
    answer, band = (
        np.mean([temperatures(each) for each in solutions], axis=0),
        1.96 * solutions[0].errors.max(),
    )
    for length in (0.5, 1, 2):
        loop = tk.Loop(tk.asdex_upgrade(), tk.Continued(length)).run(0.1)
        while loop.time < 0.5:
            found = loop.run(0.01).average()
            if found.converged and np.abs(temperatures(found) / answer - 1).max() <= band:
                break
        apart = max(np.abs(temperatures(each) / temperatures(found) - 1).max() for each in solutions)
        row(
            length,
            loop.time,
            len(loop.steps),
            round(loop.simulated_time),
            loop.simulated_time / cost,
            float(apart),
        )


def surrogate():
    """seconds for all eight tubes: real runs to 5% and to 2%; the guard's surrogate, and saved ones"""
    guard, solution = guarded(SEEDS[0])
    tubes = guard.clear_of_threshold(solution.tubes)
    names = ("Te", "Ti", "dTe", "dTi")
    runs = [run for run in guard.stored(tubes) if run.simulated_time > 10]
    x = {name: [run.tube.column(name)[0] for run in runs] for name in names}
    saved = tk.Predicted(
        {
            name: fr.fit_gp(x, [run.heat[index] for run in runs], sem=[run.sem[index] for run in runs])
            for index, name in enumerate(("Qe", "Qi"))
        }
    )
    real = [
        harness.timed(
            lambda rtol=rtol: tk.Simulated(stop=fr.StopRule(rtol=rtol, max_time=2000), workers=0)(tubes)
        )[1]
        for rtol in (0.05, 0.02)
    ]
    quick = harness.side_by_side([lambda: guard.map(tubes)(tubes), lambda: saved(tubes)], 200)
    row(*real, *quick)
    row("times cheaper", *(round(each / own) for own in quick for each in real))


def coverage():
    """flux model, share of searches confirmed, mean runs, share of temperatures inside their bands"""
    for shape in ({}, {"jump": 5}, {"floor": 0.1}, {"power": 2, "size": 60, "threshold": 1.2}):
        discharge = tk.asdex_upgrade(power=7, width=0.3)
        truth = exact_state(discharge, **shape).profiles
        found = [
            tk.steady_state(discharge, tk.Simulated(noisy(**shape), seed=seed, workers=0))
            for seed in range(200, 230)
        ]
        inside = [
            (band.low <= true)[:-1] & (true <= band.high)[:-1]
            for each in found
            for band, true in ((each.Te, truth.Te), (each.Ti, truth.Ti))
        ]
        row(
            shape,
            *(
                float(np.mean(each))
                for each in ([s.converged for s in found], [s.runs for s in found], inside)
            ),
        )


def gem():
    """on surrogates of the GEM table: each tube's Te and Ti, and its state"""
    if (table := DATA / "gem/gem_new_baseline.csv").exists():
        outputs = ["te_transp_flux", "ti_transp_flux"]
        inputs, sem = (
            ["te_value", "ti_value", "te_ddrho", "ti_ddrho"],
            {name: f"{name}_stem" for name in outputs},
        )
        fits = [
            fr.fit(table, inputs=inputs, outputs=outputs, sem=sem, where={"ft": tube}) for tube in range(8)
        ]
        solution = tk.steady_state(tk.asdex_upgrade(), fits)
        for cells in zip(
            solution.tubes.Te.round().astype(int),
            solution.tubes.Ti.round().astype(int),
            solution.states,
            strict=True,
        ):
            row(*cells)


def files():
    """CPO file, MB/s for reading, writing and reading again together"""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.cpo")
        for path in sorted(DATA.glob("cpo/*.cpo")):
            seconds = harness.timed(lambda path=path: (cpo.write(cpo.read(path), copy), cpo.read(copy)), 9)[1]
            row(path.name, path.stat().st_size / 1e6 / seconds)


if __name__ == "__main__":
    harness.main(equilibrium, steady, direct, surrogate, coverage, gem, files)
