import numpy as np
import pytest
from flux_models import solovev_error

import fewruns as fr
from fewruns.tokamak import cpo
from fewruns.tokamak.cpo.setting import equilibrium_of
from fewruns.tokamak.equilibrium import read_geqdsk, shaped_boundary, solve_equilibrium, solve_for_current

RHO = np.linspace(0, 1, 51)


def test_it_converges_to_solovev_at_second_order():
    errors = np.array([solovev_error(rings) for rings in (12, 24, 48)])
    assert np.log2(errors[:-1] / errors[1:]) == pytest.approx([2, 2], abs=0.05)
    assert errors[-1] < 1e-4


@pytest.mark.parametrize("elongation", [1, 2])
def test_a_thin_torus_with_an_even_current_has_the_averages_of_a_cylinder(elongation):
    boundary = shaped_boundary(100, 1, elongation=elongation)
    found = solve_for_current(boundary, RHO, 0 * RHO, current=1e5, field=2, major_radius=100, peaking=0)
    surfaces = found.surfaces
    assert found.current == pytest.approx(1e5, rel=1e-4)
    assert surfaces.rho[-1] == pytest.approx(elongation**0.5, rel=2e-3)
    assert surfaces.at("volume", RHO) == pytest.approx(2 * np.pi**2 * 100 * elongation * RHO**2, rel=3e-3)
    assert surfaces.gm3 == pytest.approx((elongation + 1 / elongation) / 2, rel=5e-3)
    assert surfaces.q == pytest.approx(2 * (1 + elongation**2) / 2 / (2e-7 * 100 * 1e5), rel=5e-3)


def test_more_pressure_pushes_the_axis_outwards_and_keeps_the_current():
    boundary = shaped_boundary(1.65, 0.5, elongation=1.6, triangularity=0.3)
    cold = solve_for_current(boundary, RHO, 1e4 * (1 - RHO**2), current=1e6, field=2.5, major_radius=1.65)
    hot = cold.with_pressure(RHO, 1e5 * (1 - RHO**2))
    assert hot.axis[0] > cold.axis[0] + 0.01
    assert hot.current == pytest.approx(1e6, rel=1e-3)
    assert hot.pressure == pytest.approx(1e5 * (1 - (hot.surfaces.rho / hot.surfaces.rho[-1]) ** 2), abs=100)


def test_the_chease_file_gives_its_own_safety_factor_and_current(data):
    geqdsk = pytest.importorskip("freeqdsk.geqdsk")
    path = data / "equilibria/iterhybrid_cocos11.eqdsk"
    with path.open() as file:
        given, found = geqdsk.read(file), read_geqdsk(path)
    surfaces = found.surfaces
    inside = np.abs(surfaces.rho / surfaces.rho[-1] - 0.5) < 0.4
    theirs = np.interp(surfaces.psi, np.linspace(0, 1, len(given.qpsi)), given.qpsi)
    assert surfaces.q[inside] == pytest.approx(theirs[inside], rel=0.02)
    assert found.current == pytest.approx(given.cpasma, rel=0.01)


def test_a_geqdsk_file_is_read_whatever_its_signs_and_refused_if_cut(tmp_path):
    geqdsk = pytest.importorskip("freeqdsk.geqdsk")
    boundary, flux = shaped_boundary(3, 1, elongation=1.5)[::4], np.linspace(0, 1, 9)
    pressure, function = 1e5 * (1 - flux), np.sqrt(81 + 4 * (1 - flux))
    content = dict.fromkeys(
        ("rdim", "zdim", "rleft", "zmid", "rmagx", "zmagx", "simagx", "bcentr", "cpasma"), 1.0
    )
    content |= {"nx": 9, "ny": 9, "rcentr": 3.0, "sibdry": -7.0, "psi": np.zeros((9, 9)), "qpsi": flux}
    content |= {"pres": pressure, "fpol": -function, "rbdry": boundary[:, 0], "zbdry": boundary[:, 1]}
    with (path := tmp_path / "g000001").open("w") as file:
        geqdsk.write(content, file)
    expected = solve_equilibrium(boundary, pressure, function)
    assert read_geqdsk(path).current == pytest.approx(expected.current, rel=1e-5)
    path.write_text(path.read_text()[:900])
    with pytest.raises(fr.InputError, match="not a whole G-EQDSK"):
        read_geqdsk(path)


def test_the_real_cpo_equilibrium_is_reproduced(data):
    given = cpo.read(data / "cpo/bruce_equilibrium.cpo")
    found, profiles = equilibrium_of(given, "the file"), given["profiles_1d"]
    rho = profiles["rho_tor"][6:] / profiles["rho_tor"][-1]
    for ours, theirs in (("q", "q"), ("volume", "volume"), ("area", "dvdrho")):
        assert found.surfaces.at(ours, rho) == pytest.approx(np.abs(profiles[theirs][6:]), rel=0.01)


def test_profiles_that_hold_no_plasma_are_refused():
    with pytest.raises(fr.RunError, match="no equilibrium"):
        solve_equilibrium(shaped_boundary(3, 1), [0, 1e5], [9, 9])
    with pytest.raises(fr.InputError, match="closed curve"):
        solve_equilibrium(shaped_boundary(3, 1)[:100], [1e5, 0], [9, 9])
