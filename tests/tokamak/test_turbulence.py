import itertools

import numpy as np
import pytest

import fewruns as fr
from fewruns.tokamak.turbulence import Plasma, Turbulence, heat_flux
from fewruns.tokamak.turbulence.flux_tube import gyro_bohm_flux
from fewruns.tokamak.turbulence.stepper import tendency, workspace

CENTRE = {"Te": 1118.9, "Ti": 1055.7, "dTe": -3138, "dTi": -2420.6}
PLASMA = Plasma(1.65 * 2420.6 / 1055.7, 1.65 * 3138 / 1118.9, 1055.7 / 1118.9)


def test_the_fastest_mode_grows_at_its_eigenvalue():
    tube = Turbulence(PLASMA)
    ky, kx = np.unravel_index(tube.operator.eigenvalues.real.max(axis=-1).argmax(), (11, 11))
    seed = 1e-12 * tube.state[:, :, ky, :, kx]
    tube.state[:] = 0
    tube.state[:, :, ky, :, kx] = seed
    ions = tube.run(120)[:, 0]
    assert tube.growth_rate == pytest.approx(0.5198, abs=2e-4)
    assert np.log(ions[-1] / ions[-41]) / 20 == pytest.approx(tube.growth_rate, abs=1e-3)


def test_advection_conserves_each_fields_variance():
    tube = Turbulence(PLASMA)
    tube.run(100)
    advection = tube.scheme._replace(drive=0 * tube.scheme.drive, damping=0 * tube.scheme.damping)
    tendency(tube.state, advection, workspace(), rate := np.empty_like(tube.state))
    weights = np.r_[1, np.full(10, 0.5)]
    terms = tube.state * rate * weights[:, None, None] * weights
    assert (np.abs(terms.sum(axis=(0, 1, 2, 4))) < 1e-5 * np.abs(terms).sum(axis=(0, 1, 2, 4))).all()


def test_the_threshold_is_just_under_2_2():
    assert Turbulence(Plasma(2.1, 4.6, 0.94)).growth_rate < 0 < Turbulence(Plasma(2.2, 4.6, 0.94)).growth_rate


@pytest.mark.parametrize(
    ("gradient", "ions", "electrons"),
    [
        (2.5, 10.5, 3.1),
        (2.75, 18.0, 5.2),
        (3, 25.1, 7.1),
        (3.5, 44.6, 12.0),
        (4.5, 103, 25.1),
        (6, 205, 42.4),
        (8, 330, 56.3),
    ],
)
def test_fluxes_match_the_table(gradient, ions, electrons):
    assert Turbulence(Plasma(gradient, 4.6, 0.94)).run(2000)[400:].mean(axis=0) == pytest.approx(
        [ions, electrons], rel=0.1
    )


def test_the_centre_in_physical_units():
    chunks = list(itertools.islice(heat_flux(**CENTRE, seed=1), 400))
    time, ions, electrons = (np.concatenate([chunk[key] for chunk in chunks]) for key in ("time", "Qi", "Qe"))
    assert ions[400:].mean() / gyro_bohm_flux(CENTRE["Te"]) == pytest.approx(61, rel=0.05)
    assert np.diff(time) == pytest.approx(0.25)
    assert [fr.estimate_mean(flux, time).mean for flux in (ions, electrons)] == pytest.approx(
        [146, 39], rel=0.08
    )


def test_a_stable_plasma_returns_zeros_at_once():
    with pytest.raises(StopIteration) as end:
        next(heat_flux(**CENTRE | {"dTi": -500}))
    assert end.value.value == {"Qi": 0, "Qe": 0}


def test_23_points_of_the_hermite_grid_are_stable():
    grid = fr.Inputs({name: fr.Normal(mean, cv=0.25) for name, mean in CENTRE.items()}).grid(2)[0]
    assert sum(next(heat_flux(*point), None) is None for point in grid) == 23


def test_a_negative_temperature_is_refused():
    with pytest.raises(fr.InputError, match="Ti is -5"):
        next(heat_flux(**CENTRE | {"Ti": -5}))
