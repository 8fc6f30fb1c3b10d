"""Small results that the tests of the report share."""

import numpy as np
import pytest

import fewruns as fr

INPUTS = {"a": fr.Uniform(1, 2), "b": fr.Uniform(1, 2), "c": fr.Uniform(1, 2)}


@pytest.fixture(scope="session")
def traced(tmp_path_factory):
    """Traces about 10 a + b, of which the one with the greatest a fails."""

    def model(a, b, seed):
        if a > 1.9375:
            raise ValueError("it blew up")
        rng = np.random.default_rng(seed)
        for step in range(0, 10**6, 200):
            time = step + np.arange(1.0, 201)
            yield {"time": time, "Q": (10 * a + b) * (1 - np.exp(-time / 5)) + rng.normal(0, 0.5, 200)}

    return fr.Study(
        model,
        {name: INPUTS[name] for name in "ab"},
        method=fr.Sample(16, surrogate="gp"),
        stop=fr.StopRule(rtol=0.02, max_time=1000),
        folder=tmp_path_factory.mktemp("traced"),
        workers=0,
        units={"Q": "kW", "a": "m", "time": "s"},
    ).run()


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    """A profile that goes from a to b, and whose last point is constant."""

    def model(a, b):
        return {"T": np.array([a, (a + b) / 2, b, 1.0])}

    return fr.Study(
        model,
        {name: INPUTS[name] for name in "ab"},
        method=fr.Quadrature(order=2),
        folder=tmp_path_factory.mktemp("profile"),
        workers=0,
        units={"T": "eV", "r": "cm"},
        coordinates={"T": {"r": [0, 30]}},
    ).run()


@pytest.fixture(scope="session")
def reduced(tmp_path_factory):
    """A screening of several rounds, in which c does not matter."""

    def model(a, b, c):
        return np.sin(3 * a) * b + 1e-5 * c

    method = fr.Reduce(tolerance=0.02, runs=24, surrogate="gp")
    return fr.Study(model, INPUTS, method=method, folder=tmp_path_factory.mktemp("reduced"), workers=0).run()


@pytest.fixture(scope="session")
def mapped(tmp_path_factory):
    """A field on a grid."""

    def model(a, b):
        return 1e-6 * np.sin(a * np.linspace(0, 3, 12)[:, None] + b * np.linspace(0, 2, 20))

    inputs = {name: INPUTS[name] for name in "ab"}
    return fr.Study(
        model, inputs, method=fr.Sample(16), folder=tmp_path_factory.mktemp("mapped"), workers=0
    ).run()
