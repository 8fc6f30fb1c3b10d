"""The ignition delay of hydrogen and oxygen at 900 K and a constant 1 atm, on Cantera."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.arrays import as_finite, check_number
from fewruns.errors import InputError, RunError, import_extra, listing

RATES = tuple(f"A{index}" for index in range(1, 20))
_START = 900.0  # K
_NITROGEN = 0.1  # mole fraction
_LONGEST = 1e4  # seconds
_own = threading.local()  # a mixture holds state, so each thread has one


def _mixture(cantera: Any) -> Any:
    if not hasattr(_own, "gas"):
        _own.gas = cantera.Solution(str(Path(__file__).with_name("h2o2.yaml")))
    return _own.gas


def delay(multipliers: object, phi: float = 2.0) -> float:
    """Return the seconds until the temperature rises fastest.

    `multipliers` are 19 factors on the nominal rates, and `phi` is the equivalence ratio.
    """
    factors = as_finite(multipliers, "multipliers")
    if factors.shape != (len(RATES),) or (factors < 0).any():
        raise InputError(f"multipliers must be {len(RATES)} numbers that are not negative.")
    cantera = import_extra("cantera", extra="cantera")
    gas, oxygen = _mixture(cantera), (1 - _NITROGEN) / (1 + 2 * check_number("phi", phi, above=0))
    gas.TPX = _START, cantera.one_atm, {"H2": 2 * phi * oxygen, "O2": oxygen, "N2": _NITROGEN}
    for index, factor in enumerate(factors):
        gas.set_multiplier(factor, index)
    network = cantera.ReactorNet([cantera.IdealGasConstPressureReactor(gas, clone=False)])
    network.rtol, network.atol = 1e-8, 1e-20
    times, heating, peak = [0.0], [0.0], 0
    while gas.T < _START + 50 or heating[-1] > 0.5 * heating[peak]:
        times.append(network.step())
        heating.append(gas.heat_release_rate / (gas.density * gas.cp_mass))
        peak = len(times) - 1 if heating[-1] > heating[peak] else peak
        if times[-1] > _LONGEST:
            raise RunError(f"the mixture did not ignite within {_LONGEST:g} s.")
    # The top of a parabola through the three highest steps does not jump with the steps.
    offsets = np.array(times[peak - 1 : peak + 2]) - times[peak]
    curvature, slope, _ = np.polyfit(offsets, heating[peak - 1 : peak + 2], 2)
    return float(times[peak] - slope / (2 * curvature))


def model(phi: float = 2.0, **factors: float) -> dict[str, float]:
    """Return the `delay`, for a study whose factors are named `A1` to `A19`. One that is left out is 1."""
    if unknown := factors.keys() - set(RATES):
        raise InputError(f"the factors are A1 to A19, not {listing(sorted(unknown))}.")
    return {"delay": delay([factors.get(name, 1.0) for name in RATES], phi)}
