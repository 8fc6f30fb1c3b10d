"""Tokamak problems with known answers: cheap heat fluxes in kW/m², and Solov'ev's equilibrium."""

import numpy as np
from scipy.optimize import newton

import fewruns as fr
from fewruns.tokamak.equilibrium import solve_equilibrium
from fewruns.tokamak.matching import Balance, match
from fewruns.tokamak.turbulence.flux_tube import gyro_bohm_flux


def critical_gradient(Te, Ti, dTe, dTi, *, jump=0.0, power=1.3, size=25.0, threshold=2.2, floor=0.0):
    """Return Qe and Qi: `floor` gyro-Bohm units below a threshold, then a `jump`, then a power law."""
    ions, electrons = -1.65 * dTi / Ti, -1.65 * dTe / Te
    excess = ions - threshold * (Ti / Te) ** -0.4
    Qi = gyro_bohm_flux(Te) * ((excess > 0) * (jump + size * np.maximum(excess, 0) ** power) + floor * ions)
    return Qi * 0.4 * (np.abs(electrons / ions)) ** 1.2, Qi


def noisy(noise=0.02, **shape):
    """Return a model whose runs scatter by `noise` about `critical_gradient`, and say so."""

    def model(Te, Ti, dTe, dTi, seed):
        shared, own = np.random.default_rng(seed).standard_normal(2)
        factors = 1 + noise * np.array([0.95 * shared + 0.31 * own, shared])
        means = critical_gradient(Te, Ti, dTe, dTi, **shape)
        return {
            name: fr.Output(mean * factor, sem=noise * abs(mean))
            for name, mean, factor in zip(("Qe", "Qi"), means, factors, strict=True)
        }

    return model


def exact_state(discharge, **shape):
    """Return the balance that `critical_gradient` has without noise or a surrogate."""

    def mismatch(tubes, targets):
        over = np.log(
            -1.65 * tubes.dTi / tubes.Ti / shape.get("threshold", 2.2) * (tubes.Ti / tubes.Te) ** 0.4
        )
        below = np.minimum(over - 1e-9, 0) * (not shape.get("floor"))
        lifted, unit = tubes.steepened(np.exp(-below)), gyro_bohm_flux(tubes.Te)
        heat = np.array(critical_gradient(lifted.Te, lifted.Ti, lifted.dTe, lifted.dTi, **shape))
        level = np.log((heat.sum(axis=0) + unit) / (targets.sum(axis=0) + unit)) + 10 * below
        split = np.log(heat[0] / heat[1] * np.abs(targets[1] / targets[0]))
        return np.array([level if shape.get("floor") else np.minimum(level, 10 * over), split])

    balance = Balance.near(discharge)
    for _ in range(8):
        balance = match(balance, mismatch).in_own_equilibrium()
    assert np.abs(mismatch(balance.tubes, balance.targets)).max() < 1e-3
    return balance


def solovev_error(rings):
    """Return the largest error of ψ, over its peak, for an elongated plasma with a constant p'."""

    def exact(R, Z):
        return 0.55 - (R * Z / 1.7) ** 2 - (R * R - 1.65**2) ** 2 / 4

    rays = np.exp(2j * np.pi * np.arange(400) / 400)
    edge = 1.65 + rays * newton(lambda r: exact(1.65 + r * rays.real, r * rays.imag), np.full(400, 0.5))
    pressure = 0.55 * 2 * (1 + 1.7**-2) / (4e-7 * np.pi)
    found = solve_equilibrium(np.column_stack([edge.real, edge.imag]), [pressure, 0], [4, 4], rings=rings)
    return float(np.abs(found.psi - exact(found.R, found.Z)).max() / 0.55)
