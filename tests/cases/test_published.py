"""The figures of Vohra et al."""

import numpy as np
import pytest

import fewruns as fr
from fewruns.cases import borehole, elliptic, ignition
from fewruns.methods.reduction import reduce_output
from fewruns.study.examples import examples
from fewruns.surrogates.reduced import centre_of

BOREHOLE, ELLIPTIC, RICH, LEAN = (
    fr.read_study(examples()[name]).inputs for name in ("borehole", "elliptic", "ignition", "ignition-lean")
)
COARSE = fr.Inputs({**ELLIPTIC, "points": 29})


def run(model, inputs, seed=0, **options):
    return fr.Study(model, inputs, method=fr.Reduce(**options), workers=0, seed=seed).run()


def eps_l2(predicted, truth):
    return np.linalg.norm(predicted - truth) / np.linalg.norm(truth)


def test_the_boreholes_total_indices():
    total = fr.Study(borehole.flow, BOREHOLE, method=fr.Sample(100), workers=0).run().statistics["y"].total
    assert [each.value for each in total.values()] == pytest.approx(
        [0.6941, 0, 0.1061, 0, 0.1061, 0.1028, 0.0251], abs=0.002
    )


def test_the_boreholes_surrogates_of_five_and_four_inputs():
    runs, x = (
        fr.Study(borehole.flow, BOREHOLE, method=fr.Sample(60), workers=0).run().runs,
        BOREHOLE.sample(4096),
    )
    five, four = (
        reduce_output(runs, "y", BOREHOLE, "pce", tolerance, "surrogate")[0].surrogate
        for tolerance in (0.1, 0.2)
    )
    assert (set(five.fixed), set(four.fixed)) == ({"T_u", "T_l"}, {"T_u", "T_l", "K_w"})
    assert eps_l2(five.predict(x), borehole.flow(*x.T)) < 0.0112
    assert eps_l2(four.predict(x), borehole.flow(*x.T)) == pytest.approx(0.0551, abs=0.003)
    assert four.error == pytest.approx(0.158, abs=0.005)


@pytest.mark.slow
def test_the_papers_procedure_restores_inputs_until_the_tolerance_is_met():
    result = run(borehole.flow, BOREHOLE, tolerance=0.06, procedure="paper", screening={"s_max": 3})
    assert set(result.reductions["y"].fixed) == {"T_u", "T_l"}
    assert result.stands


def test_the_elliptic_equation_on_the_papers_grid():
    assert elliptic.solve(0.075, 1.5, np.full(8, 4.0))[0] == pytest.approx(1.76262, abs=2e-5)


def test_the_adjoint_agrees_with_differences():
    def solve(point):
        return elliptic.solve(point[0], point[1], point[2:], points=29)

    (point,) = ELLIPTIC.sample(1)
    differences = [(solve(point + step)[0] - solve(point - step)[0]) / 2e-5 for step in 1e-5 * np.eye(10)]
    assert solve(point)[1] == pytest.approx(differences, rel=1e-5)


@pytest.mark.slow
def test_the_elliptic_indices_and_active_set():
    total = (
        fr.Study(elliptic.model, COARSE, method=fr.Sample(24, surrogate="pce"), workers=0)
        .run()
        .statistics["y"]
        .total
    )
    published = [0.020, 0.215, 0.041, 0.131, 0.201, 0.204, 0.136, 0.047, 0.002, 0.026]
    assert [each.value for each in total.values()] == pytest.approx(published, abs=0.005)
    found = fr.screen(elliptic.model, COARSE, n1=10, tau_screen=0.35, workers=0)["y"]
    assert (set(found.active), found.source) == ({"c", "alpha2", "alpha3", "alpha4", "alpha5"}, "model")


@pytest.mark.parametrize(("phi", "published"), [(2.0, 0.132186), (0.5, 0.155698)])
def test_nominal_ignition_delays_and_the_sum_of_log_sensitivities(phi, published):
    nominal = ignition.delay(np.ones(19), phi)
    assert nominal == pytest.approx(published, rel=1e-4)
    assert sum(
        np.log(ignition.delay(np.exp(step), phi) / nominal) for step in 2e-4 * np.eye(19)
    ) / 2e-4 == pytest.approx(-1, abs=2e-3)


@pytest.mark.parametrize(
    ("inputs", "active", "published"),
    [(RICH, {"A1", "A9", "A15", "A17"}, 0.018), (LEAN, {"A1", "A9", "A15"}, 0.031)],
    ids=["rich", "lean"],
)
@pytest.mark.slow
def test_ignition_as_published_and_from_a_tenth_of_the_runs(inputs, active, published):
    x = inputs.sample(256, seed=5)
    truth = np.array([ignition.model(**inputs.arguments(point))["delay"] for point in x])
    result = run(
        ignition.model, inputs, tolerance=0.35, procedure="paper", screening={"tau_screen": 0.15, "s_max": 3}
    )
    assert set(result.reductions["delay"].active) == active
    assert eps_l2(result.surrogates["delay"].predict(x), truth) == pytest.approx(published, abs=0.002)
    assert list(result.reductions["delay"].fixed.values()) == pytest.approx(
        [centre_of(inputs)[1]] * (19 - len(active))
    )
    default = run(ignition.model, inputs, runs=46)
    assert set(default.reductions["delay"].screening.ranking[: len(active)]) == active
    assert eps_l2(default.surrogates["delay"].predict(x), truth) < 0.002
