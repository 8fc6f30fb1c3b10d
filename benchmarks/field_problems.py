"""Fields of four inputs, each of any number of points."""

import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import fewruns as fr


@dataclass(frozen=True)
class Problem:
    """`function` takes the inputs as columns (n, 1) and the flat coordinates, and gives (n, points)."""

    function: Callable
    inputs: fr.Inputs
    extent: dict

    def grid(self, size):
        sides = [round(size ** (1 / len(self.extent)))] * len(self.extent)
        return np.meshgrid(
            *map(lambda ends, n: np.linspace(*ends, n), self.extent.values(), sides), indexing="ij"
        )

    def on(self, size):
        """Return the map from points (n, 4) to fields (n, …)."""
        grid = self.grid(size)
        return lambda x: self.function(*x.T[..., None], *map(np.ravel, grid)).reshape(-1, *grid[0].shape)

    def model(self, size):
        fields = self.on(size)
        return lambda **given: fields(np.array([[given[name] for name in self.inputs]]))[0]


def plume(rate, wind, mixing, angle, y, x):
    spread = 2 * mixing * x / wind + 0.01
    return rate / (wind * np.sqrt(2 * np.pi * spread)) * np.exp(-((y - angle * x) ** 2) / (2 * spread))


def vortex(strength, core, across, along, y, x):
    square = (x - 0.5 - along) ** 2 + (y - across) ** 2 + 1e-12
    return 1 - strength * (y - across) / square * -np.expm1(-square / core**2)


def front(speed, start, width, height, x):
    return height / 2 * (1 - np.tanh((x - start - 0.5 * speed) / width))


def shock(speed, start, width, tilt, y, x):
    return np.tanh((x + tilt * y - start - 0.5 * speed) / width)


U = fr.Uniform
PROBLEMS = {
    "plume": Problem(
        plume,
        fr.Inputs(
            {
                "rate": fr.Normal(1, 0.1),
                "wind": U(0.8, 1.6),
                "mixing": U(0.01, 0.03),
                "angle": fr.Normal(0, 0.05),
            }
        ),
        {"y": (-0.8, 0.8), "x": (0.1, 3)},
    ),
    "vortex": Problem(
        vortex,
        fr.Inputs(
            {"strength": U(0.2, 0.4), "core": U(0.2, 0.35), "across": U(-0.1, 0.1), "along": U(-0.1, 0.1)}
        ),
        {"y": (-1, 1), "x": (-0.5, 1.5)},
    ),
    "front": Problem(
        front,
        fr.Inputs({"speed": U(0.4, 1), "start": U(0.1, 0.2), "width": U(0.015, 0.03), "height": U(0.9, 1.1)}),
        {"x": (0, 1)},
    ),
    "shock": Problem(
        shock,
        fr.Inputs({"speed": U(0.4, 1), "start": U(0.1, 0.2), "width": U(0.02, 0.04), "tilt": U(0.1, 0.3)}),
        {"y": (0, 1), "x": (0, 1)},
    ),
}


@cache
def foam_problem():
    """Return inputs, points and velocities of the wake that forms behind the example's cylinder.

    That needs OpenFOAM's environment, and else the result is None. The runs are kept for the next time.
    """
    case = Path(tempfile.gettempdir(), "fewruns-wake")
    if not case.exists():
        if not shutil.which("pimpleFoam"):
            return None
        shutil.copytree(Path(__file__).parents[1] / "examples/openfoam", case)
        velocity, control = case / "0/U", case / "system/controlDict"
        velocity.write_text(
            velocity.read_text().replace("0.25 0)", "{{ start }} 0)").replace("}} 0 0)", "}} {{ cross }} 0)")
        )
        control.write_text(
            re.sub(r"(endTime|writeInterval) +\d+;", r"\1 8;", control.read_text().partition("functions")[0])
        )
        (case / "system/fvSchemes").write_text(
            (case / "system/fvSchemes").read_text().replace("{{ scheme }}", "linear")
        )
    program = fr.Program(
        command="pimpleFoam",
        prepare="blockMesh",
        finish="foamToVTK -latestTime -no-boundary",
        files=["0", "constant", "system"],
        templates=["0/U", "constant/transportProperties"],
        outputs={"velocity": {"file": "VTK/*/internal.vtu", "key": "U"}},
        directory=case,
    )
    inputs = fr.Inputs(
        {"U": U(0.85, 1.15), "nu": U(0.007, 0.014), "start": U(0.1, 0.3), "cross": U(-0.05, 0.05)}
    )
    x = np.vstack([inputs.sample(60, seed=seed) for seed in range(3)])
    runs = fr.Runner(program, folder=case / "runs").run([inputs.arguments(each) for each in x])
    return inputs, x, np.array([run.outputs["velocity"][:, :2].ravel() for run in runs])
