"""Fluxes to and from a `coretransp`."""

from __future__ import annotations

import copy
import json

import numpy as np

from fewruns.arrays import Array
from fewruns.errors import InputError
from fewruns.tokamak.cpo.fields import find, put, vector
from fewruns.tokamak.cpo.parsing import Cpo
from fewruns.tokamak.tubes import Fluxes, Tubes, coefficients

_REMARKS = "codeparam%output_diag"  # the schema has no place for errors, nor for what a run gave
_KEYS = ("sem", "real", "outside")
_SPECIES = ("te", "ti")


def places_of(cpo: Cpo) -> Array | None:
    """Return the tubes' normalised ρ, if the file tells them."""
    rho = find(cpo, "values%rho_tor_norm")
    return None if rho is None else np.atleast_1d(rho)


def fluxes_of(cpo: Cpo, origin: object) -> Fluxes:
    """Return the fluxes. Those of another code count as real, with unknown errors."""
    electrons = vector(cpo, "values%te_transp%flux", origin)
    heat = np.array([electrons, vector(cpo, "values%ti_transp%flux", origin, size=len(electrons))]) / 1e3
    given = find(cpo, "values%ne_transp%flux") is not None
    particles = vector(cpo, "values%ne_transp%flux", origin, size=len(electrons)) if given else None
    if find(cpo, "codeparam%codename") == ["fewruns"]:
        remarks = json.loads("".join(find(cpo, _REMARKS)))
        sem, real, outside = (np.array(remarks[key]) for key in _KEYS)
        return Fluxes(heat, sem, real, outside, particles)
    return Fluxes(
        heat, np.zeros_like(heat), np.ones(len(electrons), bool), np.zeros(len(electrons), bool), particles
    )


def of_fluxes(tubes: Tubes, fluxes: Fluxes, radius: float | None = None, like: Cpo | None = None) -> Cpo:
    """Return fluxes and their coefficients; with `like`, among a copy of its other fields.

    `radius` is ρ at the edge, in metres.
    """
    cpo = Cpo(kind="coretransp") if like is None else copy.deepcopy(like)
    if (places := places_of(cpo)) is not None and len(places) != len(tubes):
        raise InputError(
            f"the coretransp to copy has {len(places)} tubes, but the workflow has {len(tubes)}."
        )
    put(cpo, "values%rho_tor_norm", tubes.rho)
    if radius is not None:
        put(cpo, "values%rho_tor", radius * tubes.rho)
    split = coefficients(tubes, fluxes)
    for index, name in enumerate(_SPECIES):
        fields = {"diff_eff": split.diffusion, "vconv_eff": split.convection, "flux": 1e3 * fluxes.heat}
        for key, values in fields.items():
            put(cpo, f"values%{name}_transp%{key}", values[index, :, None] if name == "ti" else values[index])
    if fluxes.particles is not None or like is not None:
        _put_particles(
            cpo,
            np.zeros(len(tubes)) if fluxes.particles is None else fluxes.particles,
            split.diffusion[2],
            split.convection[2],
        )
    remarks = {key: getattr(fluxes, key).tolist() for key in _KEYS}
    put(cpo, "codeparam%codename", ["fewruns"])
    put(cpo, _REMARKS, json.dumps(remarks, separators=(",", ":")))
    return cpo


def _put_particles(cpo: Cpo, flux: Array, diffusion: Array, convection: Array) -> None:
    """Of a coefficient's three columns, the first is for particles that carry no heat of their own."""
    for name, shape in (("ne", (-1,)), ("ni", (-1, 1))):
        before = find(cpo, f"values%{name}_transp%flux")
        ones = np.ones(shape[1:] if before is None else np.shape(before)[1:])
        put(cpo, f"values%{name}_transp%flux", flux.reshape(shape))
        for key, values in (("diff_eff", diffusion), ("vconv_eff", convection)):
            put(
                cpo,
                f"values%{name}_transp%{key}",
                np.multiply.outer(values.reshape(shape) * ones, [1.0, 0, 0]),
            )
