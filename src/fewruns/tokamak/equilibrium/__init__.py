"""The plasma's shape: a fixed-boundary Grad-Shafranov solver, and averages over its flux surfaces."""

from fewruns.tokamak.equilibrium.boundary import shaped_boundary
from fewruns.tokamak.equilibrium.geqdsk import read_geqdsk
from fewruns.tokamak.equilibrium.solver import Equilibrium, solve_equilibrium, solve_for_current

__all__ = ["Equilibrium", "read_geqdsk", "shaped_boundary", "solve_equilibrium", "solve_for_current"]
