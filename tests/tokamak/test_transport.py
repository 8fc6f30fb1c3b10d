import numpy as np
import pytest
from scipy.special import j0, jn_zeros

from fewruns.tokamak import Fluxes, Profiles, Sources, asdex_upgrade
from fewruns.tokamak.equilibrium.surfaces import Surfaces
from fewruns.tokamak.transport import Coefficients, Transport, exchange_rate
from fewruns.tokamak.tubes import coefficients
from fewruns.tokamak.turbulence.flux_tube import CHARGE

DENSITY, ROOT = 1e19, jn_zeros(0, 1)[0]


def cylinder(nodes, heating=lambda rho: 0 * rho, **options):
    rho, ones = np.linspace(0, 1, nodes), np.ones(nodes)
    surfaces = Surfaces(rho**2, rho, rho**2, 2 * rho, ones, ones, ones)
    return rho, Transport(rho, surfaces, Sources(rho, heating(rho), heating(rho)), **options)


def even(diffusion, edge_speed=0.0):
    return Coefficients(np.ones(1), np.full((3, 1), diffusion), np.full((3, 1), edge_speed))


def orders(errors):
    return np.log2(np.array(errors[:-1]) / errors[1:])


def bessel_error(nodes, steps):
    """Let the slowest mode of a cylinder decay."""
    rho, transport = cylinder(nodes, exchange=False)
    profiles = Profiles(rho, *2 * [100 + 50 * j0(ROOT * rho)], DENSITY + 0 * rho)
    for _ in range(steps):
        profiles = transport.step(profiles, even(1.5), 0.1 / steps)
    return np.abs(profiles.Te - 100 - 50 * j0(ROOT * rho) * np.exp(-0.1 * ROOT**2)).max()


def test_the_error_is_of_second_order_in_space_and_of_first_in_time():
    assert orders([bessel_error(nodes + 1, nodes**2 // 4) for nodes in (10, 20, 40)]) == pytest.approx(
        2, abs=0.1
    )
    assert orders([bessel_error(400, steps) for steps in (20, 40, 80)]) == pytest.approx(1, abs=0.05)


def test_a_steady_state_with_heating_and_a_pinch_converges_at_second_order():
    def error(nodes):
        def heating(rho):  # the divergence of the flux of T = 200 − 100 ρ², for χ = 1 and v = −3 ρ
            return DENSITY * CHARGE * (-800 + 1200 * rho**2)

        rho, transport = cylinder(nodes, heating)
        found = transport.steady(Profiles(rho, *2 * [100 + 0 * rho], DENSITY + 0 * rho), even(1.0, -3.0))
        return np.abs(found.Ti - 200 + 100 * rho**2).max()

    assert orders([error(nodes + 1) for nodes in (40, 80, 160)]) == pytest.approx(2, abs=0.1)


def test_energy_and_particles_are_conserved():
    shot = asdex_upgrade()
    sources = Sources(shot.sources.rho, shot.sources.electrons, shot.sources.ions, 1e15 * shot.sources.ions)
    transport = Transport(shot.profiles.rho, shot.equilibrium.surfaces, sources)
    profiles, rng = shot.profiles, np.random.default_rng(0)

    def content(each):
        return np.array([1.5 * CHARGE * each.ne * (each.Te + each.Ti), each.ne])[:, :-1] @ transport.volumes

    expected = content(profiles)
    for _ in range(100):
        given = Coefficients(shot.tubes, rng.uniform(0.01, 5, (3, 8)), rng.normal(0, 5, (3, 8)))
        profiles = transport.step(profiles, given, dt := rng.uniform(1e-4, 1e-2), frozen_density=False)
        gained = transport.supplies.sum(axis=1) - transport.flows(profiles, given)[:, -1]
        expected += dt * np.array([gained[0] + gained[1], gained[2]])
    assert content(profiles) == pytest.approx(expected, rel=1e-10)
    assert abs(content(profiles)[1] / content(shot.profiles)[1] - 1) > 0.01


def test_the_temperatures_approach_each_other_at_the_collisional_rate():
    rho, transport = cylinder(20)
    found = transport.step(Profiles(rho, 1000 + 0 * rho, 500 + 0 * rho, DENSITY + 0 * rho), even(1e-9), 1e-5)
    # The NRL formulary's rate of equilibration, for deuterium and a Coulomb logarithm of 16.3
    assert (found.Ti[0] - 500) / 1e-5 == pytest.approx(
        3.2e-15 * 16.3 / 2 * DENSITY / 1000**1.5 * 500, rel=0.02
    )
    assert exchange_rate(DENSITY, 4000.0) < exchange_rate(DENSITY, 1000.0) / 7


def test_the_coefficients_carry_any_flux_at_the_tubes():
    shot = asdex_upgrade()
    heat = np.random.default_rng(1).normal(30, 40, (2, 8))
    given = coefficients(shot.at_tubes(), Fluxes(heat, 0 * heat, np.ones(8, bool), np.zeros(8, bool)))
    assert (heat < 0).any() and (given.diffusion >= 0.01).all()
    assert shot.carried(shot.profiles, given) == pytest.approx(heat, rel=0.01)
