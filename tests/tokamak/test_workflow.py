import json

import numpy as np
import pytest
from flux_models import critical_gradient, exact_state, noisy
from projects import cli

import fewruns as fr
from fewruns import tokamak as tk

GENTLE = {"threshold": 0.5, "size": 3.0, "power": 1.2}


class Formula(tk.Component):
    def __init__(self, particles=None, **shape):
        self.shape, self.particles = shape, particles

    def __call__(self, tubes):
        heat = np.array(critical_gradient(tubes.Te, tubes.Ti, tubes.dTe, tubes.dTi, **self.shape))
        return tk.Fluxes(
            heat, 0 * heat, np.ones(len(tubes), bool), np.zeros(len(tubes), bool), self.particles
        )


def assert_within_bands(solution, profiles, reach=3):
    apart = np.log([solution.Te.value / profiles.Te, solution.Ti.value / profiles.Ti])
    assert (np.abs(apart) <= reach * solution.errors + 1e-12).all()


def surrogates_of(model, around, runs=40):
    names = ("Te", "Ti", "dTe", "dTi")
    inputs = {name: fr.Uniform(*sorted(around.column(name)[0] * np.array([0.8, 1.2]))) for name in names}
    x = fr.Inputs(inputs).sample(runs)
    return {
        name: fr.fit_gp(x, y, inputs=inputs, kernel="squared_exponential", warp="none")
        for name, y in zip(("Qe", "Qi"), critical_gradient(*x.T, **model), strict=True)
    }


def test_the_guarded_search_finds_the_known_state_at_a_jump(shot, solved):
    _, solution = solved
    assert solution.converged and solution.states[0] == "threshold" and solution.states[-1] == "matched"
    assert solution.runs <= 60 and solution.errors.max() < 0.02
    assert_within_bands(solution, exact_state(shot, jump=5).profiles)
    assert solution.to_frame("evaluations").real.sum() == solution.runs
    assert solution.targets == pytest.approx(solution.discharge.power_balance(), rel=1e-4)


@pytest.mark.slow
def test_the_built_in_turbulence_is_matched_by_fresh_runs(shot):
    solution = tk.steady_state(shot, tk.Simulated(workers=0), tolerance=0.1)
    assert solution.states == 2 * ["threshold"] + 6 * ["matched"] and solution.runs <= 100
    fresh = tk.Simulated(seed=1, workers=0)(solution.tubes[4:])
    assert fresh.heat == pytest.approx(solution.targets[:, 4:], rel=0.2)
    assert (solution.Te.value[0], solution.Ti.value[0]) == pytest.approx(
        (3675, 1658), rel=0.03
    )  # a long loop


def test_a_sure_but_wrong_surrogate_confirms_nothing(shot, solved):
    stiffer = {"jump": 5, "size": 40.0}
    guard = tk.GuardedFluxes(tk.Simulated(noisy(**stiffer), workers=0), start=solved[0])
    assert not guard.plan(solved[1].tubes)
    solution = tk.steady_state(shot, guard)
    assert solution.converged
    assert_within_bands(solution, exact_state(shot, **stiffer).profiles)


def test_a_budget_ends_the_search_and_a_folder_lets_it_go_on(shot, tmp_path):
    def search(runs):
        real = tk.Simulated(noisy(**GENTLE), folder=tmp_path, workers=0)
        return tk.steady_state(shot, real, runs=runs), real.runs

    (cut, first), (whole, more), (again, none) = search(10), search(100), search(100)
    assert (cut.converged, first) == (False, 10)
    assert whole.converged and whole.runs == first + more
    assert again.converged and none <= 1
    assert_within_bands(cut, whole.discharge.profiles)


def test_the_loop_in_time_ends_where_flux_matching_does_and_can_switch(shot):
    truth = exact_state(shot, **GENTLE)
    loop = tk.Loop(shot, Formula(**GENTLE | {"size": 6.0}), step=0.002).run(0.03)
    early = loop.average()
    assert not early.converged
    loop.turbulence = Formula(**GENTLE)
    solution = loop.run(1.2).average()
    assert solution.converged and solution.errors.max() < 0.02
    assert_within_bands(solution, truth.profiles)
    first = loop.steps[0]
    assert np.abs(first.profiles.Te / shot.profiles.Te - 1).max() <= 0.2
    assert np.abs(loop.steps[1].tubes.dTe / first.tubes.dTe - 1).max() <= 0.1


def test_the_built_in_tubes_go_on_from_step_to_step(shot):
    turbulence, tube = tk.Continued(2), shot.at_tubes()[[5]]
    heat = [turbulence(tube).Qi[0] for _ in range(60)]
    assert heat[0] < 0.01 * heat[-1] and turbulence.simulated_time == 120
    assert np.mean(heat[20:]) == pytest.approx(tk.Simulated(workers=0)(tube).Qi[0], rel=0.2)


def test_the_density_evolves_only_with_a_particle_flux(shot):
    loop = tk.Loop(shot, Formula(np.full(8, 1e19), **GENTLE), frozen_density=False).run(0.002)
    assert loop.discharge.profiles.ne[0] < 0.999 * shot.profiles.ne[0]
    with pytest.raises(fr.InputError, match="ne_transp_flux"):
        tk.Loop(shot, Formula(), frozen_density=False).run(0.01)


@pytest.mark.parametrize("kind", ["shared", "one by one"])
def test_a_guard_in_the_loop_saves_most_runs(shot, kind):
    model, start = noisy(0.005, **GENTLE), exact_state(shot, **GENTLE).settled
    guard = tk.GuardedFluxes(tk.Simulated(model, workers=0)) if kind == "shared" else fr.Guarded(model, 0.3)
    loop = tk.Loop(start, guard, step=0.002).run(0.04)
    solution = loop.average()
    assert 8 <= loop.runs < 0.5 * 8 * len(loop.steps) and not solution.converged
    assert_within_bands(solution, start.profiles)


@pytest.mark.slow
def test_saved_surrogates_drive_the_workflow_and_say_where_they_leave_their_data(shot, tmp_path):
    truth = exact_state(tk.Discharge(shot.equilibrium, shot.profiles, shot.sources, [0.4, 0.8]), **GENTLE)
    for index in range(2):
        (tmp_path / str(index)).mkdir()
        for name, surrogate in surrogates_of(GENTLE, truth.tubes[[index]]).items():
            surrogate.save(tmp_path / f"{index}/{name}.npz")
    words = ["--tubes", "0.4,0.8", "--surrogate", "0", "--surrogate", "1", "--json"]
    done = cli("tokamak", *words, cwd=tmp_path)
    found = json.loads(done.stdout)
    assert (done.returncode, found["converged"], found["tubes"]["state"]) == (1, False, 2 * ["unconfirmed"])
    assert found["profiles"]["Te"] == pytest.approx(truth.profiles.Te, rel=0.01)
    assert (tmp_path / "tokamak-results/overview.png").read_bytes().startswith(b"\x89PNG")
    brief = json.loads(cli("tokamak", *words, "--in-time", "0.001", cwd=tmp_path).stdout)
    assert len(brief["profiles"]["Te"]) == len(truth.profiles.Te)
    (tmp_path / "0/runs.csv").touch()
    assert "another --folder" in cli("tokamak", *words, "--folder", "0", cwd=tmp_path).stderr

    saved = tk.Predicted([tmp_path / "0", tmp_path / "1"], tubes=[0.4, 0.8])
    steeper = truth.tubes.steepened(np.array([1, 2]))
    fluxes, expected = saved(steeper), Formula(**GENTLE)(steeper).heat
    assert fluxes.outside.tolist() == [False, True]
    assert (np.abs(fluxes.heat - expected) < 2 * fluxes.sem + 0.01 * expected).all()
    guard = tk.GuardedFluxes(tk.Simulated(noisy(**GENTLE), workers=0), start=saved)
    confirmed = tk.steady_state(truth.discharge, guard)
    assert confirmed.converged and confirmed.runs <= 5


def test_surrogates_of_the_real_gem_table_drive_the_loop(shot, data):
    table = np.genfromtxt(data / "gem/gem_new_baseline.csv", delimiter=",", skip_header=1)
    names = ("te_value", "ti_value", "te_ddrho", "ti_ddrho")
    fits = [
        {
            name: fr.fit_gp(
                dict(zip(names, rows[:, 4:8].T, strict=True)),
                rows[:, y],
                sem=rows[:, y + 2],
                kernel="matern32",
            )
            for name, y in (("te_transp_flux", 22), ("ti_transp_flux", 8))
        }
        for rows in (table[table[:, 12] == tube] for tube in range(8))
    ]
    solution = tk.Loop(shot, fits).run(0.05).average()
    assert "outside" in solution.states and set(solution.states) != {"outside"} and not solution.converged
    assert solution.tubes.Te[-2:] == pytest.approx([550, 272], rel=0.1)  # the workflow with GEM itself


def test_what_cannot_be_coupled_is_named(shot):
    def other_names(Te, Ti, dTe, dTi):
        return {"heat": 1.0}

    with pytest.raises(fr.InputError, match="gives heat, but the workflow needs Qe and Qi"):
        tk.steady_state(shot, tk.Simulated(other_names, workers=0))
    with pytest.raises(fr.InputError, match="neither dTe nor dTi"):
        tk.Simulated(lambda a: a)
    with pytest.raises(fr.InputError, match="for the loop in time"):
        tk.steady_state(shot, tk.Continued())
    with pytest.raises(fr.InputError, match="apart"):
        tk.Discharge(shot.equilibrium, shot.profiles, shot.sources, [0.5, 0.51])


def own_scaling(Te, Ti, dTe, dTi):
    """Each flux scales with its own temperature, which the gyro-Bohm unit does not foresee."""
    return {
        name: size * (T / 1e3) ** 2.5 * max(-1.65 * slope / T - 3, 0) ** 1.5 - 3e-4 * slope
        for name, size, T, slope in (("Qe", 3, Te, dTe), ("Qi", 4, Ti, dTi))
    }


def test_a_run_to_one_side_does_not_confirm_an_exact_model():
    shot = tk.read_discharge(tubes=[0.3, 0.6, 0.9])
    rough, tight = (
        tk.steady_state(shot, tk.Simulated(own_scaling, workers=0), tolerance=each) for each in (0.05, 0.002)
    )
    assert rough.converged and tight.converged
    assert np.all((rough.Ti.low <= tight.Ti.value) & (tight.Ti.value <= rough.Ti.high))
    for table, rtol in (("tubes", 0.05), ("evaluations", 1e-4)):
        rows = rough.to_frame(table).loc[lambda frame: frame["real"]]
        true = [own_scaling(row.Te, row.Ti, row.dTe, row.dTi)["Qi"] for row in rows.itertuples()]
        assert list(rows.Qi) == pytest.approx(true, rel=rtol)


@pytest.mark.parametrize(("factor", "words"), [(-1, "their sign"), (0, "no flux in any"), (1e-3, "in kW/m²")])
def test_a_slip_in_the_model_is_named(shot, factor, words):
    def model(Te, Ti, dTe, dTi):
        return {name: factor * flux for name, flux in own_scaling(Te, Ti, dTe, dTi).items()}

    with pytest.raises((fr.InputError, fr.RunError), match=words):
        tk.steady_state(shot, tk.Simulated(model, workers=0))
