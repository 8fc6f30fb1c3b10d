"""The examples with real OpenFOAM and GROMACS, which .ci/run installs."""

import math
import os
import re
import shutil
import subprocess

import pytest
from clusters import need, sbatch
from projects import cli

import fewruns as fr

pytestmark = pytest.mark.cluster


@pytest.fixture
def example(project, monkeypatch):
    def start(name, program):
        """Each solver's commands are run in its own environment, if FEWRUNS_SOLVERS holds those."""
        if prefix := os.environ.get("FEWRUNS_SOLVERS"):
            show = ["micromamba", "run", "-p", f"{prefix}/{name}", "env", "-0"]
            for line in subprocess.run(show, capture_output=True, text=True, check=True).stdout.split("\0")[
                :-1
            ]:
                monkeypatch.setenv(*line.split("=", 1))
        need(name, shutil.which(program))
        assert cli("init", name, project.folder).returncode == 0
        return project

    return start


def test_gromacs_gives_the_density_of_liquid_argon(example):
    result = example("gromacs", "gmx").run()
    assert result.runs.counts["ok"] == len(result.runs)
    assert result.statistics["density"].mean.value == pytest.approx(1379, rel=0.04)  # measured, at 90 K
    assert result.simulated_time < 2000 * len(result.runs)


def test_openfoam_sheds_vortices_behind_a_cylinder(example):
    result = example("openfoam", "pimpleFoam").run()
    assert result.runs.counts["ok"] == len(result.runs)
    assert 1.2 < result.statistics["Cd"].mean.value < 1.6  # measured: 1.4 at a Reynolds number of 100
    assert set(result.runs.to_frame()["scheme"]) == {"linear", "linearUpwind", "LUST"}
    assert result.runs.y("wake").shape == (18, 7)


def test_openfoam_in_parallel_resumes_to_the_undisturbed_answer(example):
    project = example("openfoam", "pimpleFoam")
    project.edit("study.toml", 'name = "adaptive"\nruns = 18', 'name = "sample"\nruns = 6')
    calm = fr.read_study(project.folder, folder=project.folder / "calm").run().runs

    text = (project.folder / "study.toml").read_text()
    serial = re.sub(r"(?m)^(prepare|command|restart|# flow|# finish .*foamToVTK) .*\n", "", text)
    project.write("study.toml", re.sub(r"(?m)^# (\w+ += )", r"\1", serial))
    begun = "for _ in $(seq 600); do [ -d results/runs/0001/processor0/50 ] && break; sleep 0.05; done"
    study = "fewruns run study.toml --workers 1"
    script = f"{study} & {begun}; kill -TERM $!; wait $!; echo status $?; {study}"
    log = sbatch(project.folder, "-n", "2", "--wrap", script)
    assert "status 3" in log
    assert "6 runs (6 ok)" in log
    assert len(list(project.results.glob("runs/0001/postProcessing/forces/*"))) == 2
    for one, other in zip(calm, fr.read_result(project.results).runs, strict=True):
        assert abs(one.outputs["Cd"] - other.outputs["Cd"]) < 4 * math.hypot(one.sem["Cd"], other.sem["Cd"])


def test_an_openfoam_field_is_read_from_its_mesh_and_written_back_onto_it(example):
    import meshio

    project = example("openfoam", "pimpleFoam")
    project.edit("study.toml", 'name = "adaptive"\nruns = 18', 'name = "sample"\nruns = 6')
    project.edit("study.toml", '# finish    = "foamToVTK', 'finish    = "foamToVTK')
    project.edit("study.toml", "# flow =", "flow =")
    result = project.run()
    cells, _ = result.runs.shapes["flow"]
    assert meshio.read(project.results / "fields/flow.vtu").cell_data["std"][0].shape == (cells, 3)
    assert list(result.geometry("flow").coordinates) == ["x", "y", "component"]
    assert "could not be drawn" not in (project.results / "report.html").read_text()
