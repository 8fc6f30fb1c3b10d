import pytest
from flux_models import noisy

from fewruns import tokamak as tk


@pytest.fixture(scope="session")
def shot():
    return tk.asdex_upgrade()


@pytest.fixture(scope="session")
def solved(shot):
    """A guard, and the steady state that it found for a flux that jumps at its threshold."""
    guard = tk.GuardedFluxes(tk.Simulated(noisy(jump=5), workers=0))
    return guard, tk.steady_state(shot, guard)
