"""The workflow from and to CPO and IMAS files, and through MUSCLE3."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from flux_models import noisy

import fewruns as fr
from fewruns import tokamak as tk
from fewruns.study.examples import copy_example
from fewruns.tokamak import cpo


def test_a_solution_written_as_cpo_starts_the_next(solved, tmp_path):
    solution = solved[1]
    profiles, fluxes = tk.write_cpo(solution, tmp_path)
    heating = solution.discharge.sources
    half = {"sourceid": {"id": "ec"}, "rho_tor_norm": heating.rho, "qe": {"exp": heating.electrons / 2}}
    whole = half | {"sourceid": {"id": "nbi"}, "qi": {"exp": heating.ions[:, None]}}
    cpo.write({"values": [half, whole]}, tmp_path / "sources.cpo", kind="coresource")
    again = tk.read_discharge(profiles, tmp_path / "sources.cpo")
    assert again.profiles.Ti == pytest.approx(solution.Ti.value)
    assert again.power_balance() == pytest.approx(solution.targets, rel=0.01)
    written = cpo.read(fluxes)["values"][0]
    assert written["ti_transp"]["flux"][:, 0] == pytest.approx(1e3 * solution.targets[1], rel=0.1)
    with pytest.raises(fr.InputError, match="holds a coretransp, but a coreprof"):
        tk.read_discharge(fluxes)
    with pytest.raises(fr.InputError, match="sources too"):
        tk.read_discharge(profiles)


def test_the_workflow_runs_from_the_real_shot_and_fills_in_its_files(data, tmp_path):
    start, sources, like = (
        data / f"cpo/aug28906_{name}.cpo" for name in ("coreprof_initial", "coresource", "coretransp_gem8ft")
    )
    with pytest.raises(fr.InputError, match="of one machine"):
        tk.read_discharge(start, sources, data / "equilibria/STEP_SPP_001_ECHD_ftop.nc")
    discharge = tk.read_discharge(start, sources)
    assert discharge.transport.supplies[:2].sum(axis=1) == pytest.approx([2.7e6, 2.7e6], rel=0.06)
    assert (discharge.profiles.Te[0], discharge.equilibrium.field) == pytest.approx((2285, 2.476), rel=1e-3)
    solution = tk.steady_state(discharge, tk.Simulated(noisy(threshold=1), workers=0))
    assert solution.converged
    written = tk.write_cpo(solution, tmp_path, profiles_like=start, fluxes_like=like)

    def layout(fields):
        if isinstance(fields, list) and isinstance(fields[0], dict):
            return [layout(each) for each in fields]
        return [(name, layout(each)) for name, each in fields.items()] if isinstance(fields, dict) else None

    for path, original in zip(written, (start, like), strict=True):
        assert layout(cpo.read(path)) == layout(cpo.read(original))
    assert cpo.read(written[0])["te"]["value"][0] == solution.Te.value[0]


def test_imas_python_validates_what_is_written(solved, tmp_path):
    imas, solution = pytest.importorskip("imas"), solved[1]
    tk.write_imas(solution, path := tmp_path / "steady.nc")
    with imas.DBEntry(str(path), "r") as entry:
        profiles, transport = entry.get("core_profiles"), entry.get("core_transport")
    profiles.validate()
    transport.validate()
    flux = transport.model[0].profiles_1d[0].electrons.energy.flux
    assert flux.value == pytest.approx(1e3 * solution.targets[0], rel=0.1)
    assert tk.imas.read_profiles(path).Ti == pytest.approx(solution.Ti.value)
    with pytest.raises(fr.InputError, match="holds no core_sources"):
        tk.read_discharge(sources=path)
    path.write_text("not netCDF")
    with pytest.raises(fr.InputError, match="cannot be read as an IMAS"):
        tk.read_discharge(path)


def test_the_real_imas_file_is_read(data):
    pytest.importorskip("imas")
    discharge = tk.read_discharge(data / "equilibria/STEP_SPP_001_ECHD_ftop.nc")
    assert (discharge.profiles.Te[0], discharge.profiles.Ti[-1]) == pytest.approx((19485.7, 400), rel=1e-4)
    assert (discharge.sources.electrons[0], discharge.sources.ions[0]) == pytest.approx(
        (2210968, 459029), rel=1e-5
    )
    assert discharge.equilibrium.current == pytest.approx(21.23e6, rel=0.01)


@pytest.mark.cluster
def test_muscle3_gives_the_profiles_of_one_process(tmp_path):
    """MUSCLE3 listens on every interface, so it gets a network of its own. It ignores 127.0.0.1."""
    alone = ["unshare", "--net", "sh", "-ec"]
    network = "ip link set lo up; ip address add 192.0.2.1/32 dev lo"
    can = shutil.which("unshare") and not subprocess.run([*alone, network], capture_output=True).returncode
    if not can:
        (pytest.fail if os.environ.get("FEWRUNS_REQUIRE_CLUSTER") else pytest.skip)("no network namespace")
    copy_example("muscle3", tmp_path)
    environment = os.environ | {
        "HERE": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    command = f"{network}; exec muscle_manager --start-all workflow.ymmsl"
    subprocess.run([*alone, command], cwd=tmp_path, env=environment, check=True, timeout=200)

    guard = tk.GuardedFluxes(tk.Simulated(fr.read_study(tmp_path), workers=0), 0.2)
    loop = tk.Loop(start := tk.read_discharge(), guard).run(0.001)
    coupled, own = cpo.read(tmp_path / "coreprof.cpo"), loop.discharge.profiles
    assert np.abs(own.Ti / start.profiles.Ti - 1).max() > 0.02 and 8 <= loop.runs < 8 * len(loop.steps)
    assert coupled["te"]["value"] == pytest.approx(own.Te, rel=1e-9)
    assert coupled["ti"]["value"][:, 0] == pytest.approx(own.Ti, rel=1e-9)
