import json
import subprocess
import sys
import time

import numpy as np
import pytest
from projects import FEWRUNS, cli
from scipy import stats

VALUES = 10 + np.random.default_rng(0).standard_normal(3000)


def rows(first, last, values=VALUES):
    return "".join(f"{t},{values[t]},{2 * values[t]}\n" for t in range(first, last))


@pytest.fixture
def flux(tmp_path):
    (tmp_path / "flux.csv").write_text("time,Qi,Qe\n" + rows(0, 3000))
    return tmp_path / "flux.csv"


def found(*words):
    return json.loads(cli("trace", *words, "--json").stdout)["traces"]


def test_many_files_and_columns_at_once_with_a_plot(flux, tmp_path):
    traces = found(flux, flux, "--column", "Qi,Qe", "--plot", tmp_path / "plot.png")
    assert [each["mean"] for each in traces] == pytest.approx([10, 20, 10, 20], abs=0.1)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--column", "Qi", "--rtol", "0.01"], 0, "stationary"),
        (["--column", "Qi", "--rtol", "0.0005"], 3, "longer"),
        (["--column", "Qi", "--rtol", "0.0005", "--max-time", "2000"], 1, "cap"),
        (["--column", "Qii", "--rtol", "0.01"], 2, 'Did you mean "Qi"'),
        (["--column", "Qi", "--rtl", "0.01"], 2, "--rtol"),
        (["--column", "Qi", "--rtol", "-1"], 2, "rtol"),
        (["--column", "Qi", "--time", "tme"], 2, 'Did you mean "time"'),
        ([], 2, "--column"),
    ],
)
def test_only_a_trace_that_needs_more_exits_with_three(flux, words, status, message):
    done = cli("trace", flux, *words)
    assert done.returncode == status
    assert message in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_a_blow_up_names_its_line(flux):
    flux.write_text("time,Qi,Qe\n\n" + rows(0, 40) + "40,NaN,1\n")
    done = cli("trace", flux, "--column", "Qi")
    assert (done.returncode, "line 43" in done.stderr) == (2, True)


def test_restart_files_join_in_the_order_of_their_times(flux, tmp_path):
    (tmp_path / "part10.csv").write_text("time,Qi,Qe\n" + rows(1000, 3000))
    (tmp_path / "part2.csv").write_text("time,Qi,Qe\n" + rows(0, 1000) + rows(1000, 1200, VALUES + 50))
    assert (
        found(*sorted(tmp_path.glob("part*")), "-c", "Qi", "--join")[0]["interval"]
        == found(flux, "-c", "Qi")[0]["interval"]
    )


def test_watch_survives_a_new_file_and_touches_the_stop_file(tmp_path):
    path, stop = tmp_path / "flux.csv", tmp_path / "STOP"
    words = [
        "watch",
        path,
        "-c",
        "Qi",
        "--rtol",
        "0.003",
        "--stop-file",
        stop,
        "--silence",
        "60",
        "--interval",
        "0.05",
        "--json",
    ]
    with subprocess.Popen([*FEWRUNS, *words], stdout=subprocess.PIPE) as watcher:
        path.write_text("time,Qi,Qe\n" + rows(0, 500) + "500,1")
        time.sleep(1.5)
        assert watcher.poll() is None
        path.unlink()
        path.write_text("time,Qi,Qe\n" + rows(500, 3000))
        (trace,) = json.loads(watcher.communicate(timeout=60)[0])["traces"]
    assert (watcher.returncode, stop.exists()) == (0, True)
    assert trace["mean"] == pytest.approx(10, abs=0.1)


def test_watch_gives_up_after_a_silence_and_a_typo_is_not_that(flux, tmp_path):
    options = ["--rtol", "1e-5", "--silence", "0.3", "--stop-file", tmp_path / "STOP"]
    statuses = [
        cli("watch", path, "-c", column, *options).returncode
        for path, column in [(flux, "Qi"), (flux, "Q9"), ("nothing.csv", "Qi")]
    ]
    assert (statuses, (tmp_path / "STOP").exists()) == ([3, 2, 2], False)


def test_importing_the_package_loads_nothing_heavy_and_every_name_resolves():
    code = (
        "import sys, fewruns.cli; assert not {'numpy', 'rich'} & set(sys.modules); from fewruns import *; "
        "print(Study)"
    )
    assert "Study" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout


def test_real_gyrokinetic_traces(data):
    cgyro = found(*sorted((data / "traces/cgyro").iterdir()), "-c", "Q_D/Q_GBD")
    assert [each["status"] for each in cgyro] == ["drifting"] + ["stationary"] * 3
    assert [each["mean"] for each in cgyro[1:]] == pytest.approx([37.7, 38.0, 35.3], abs=1)
    gx = found(*sorted((data / "traces/gx").glob("*.csv")), "-c", "HeatFlux_st")
    assert [each["status"] for each in gx[:2]] == ["drifting"] * 2
    assert [each["mean"] for each in gx[2:]] == pytest.approx([3.8, 6.9, 7.2], abs=0.6)


@pytest.mark.parametrize("gradient", ["2_1", "2_3", "2_5"])
def test_real_replicas_agree_within_their_errors(data, gradient):
    files = sorted((data / "traces/gx/replicas").glob(f"tprim_{gradient}*"))
    mean, sem = np.array([(each["mean"], each["sem"]) for each in found(*files, "-c", "HeatFlux_st")]).T
    assert stats.chi2(3).sf(np.sum(((mean - np.average(mean, weights=sem**-2)) / sem) ** 2)) > 0.01
    assert mean.min() < found(*files, "-c", "HeatFlux_st", "--replicas")[0]["mean"] < mean.max()


def test_real_openfoam_gromacs_and_lammps_files(data):
    (drag,) = found(data / "traces/openfoam/forceCoeffs.dat", "-c", "Cd")
    assert (drag["start"] > 45, drag["mean"]) == (True, pytest.approx(1.54, abs=0.03))
    assert found(data / "traces/gromacs/benzene_coulomb_0000_dhdl.xvg", "-c", "pV")[0][
        "mean"
    ] == pytest.approx(0.76, abs=0.01)
    assert found(data / "traces/lammps/water300.log.lammps", "-c", "Temp")[0]["mean"] == pytest.approx(
        300, abs=3
    )


def test_a_clock_that_begins_again_is_pointed_out(flux, tmp_path):
    path = tmp_path / "again.csv"
    path.write_text("time,Qi,Qe\n" + rows(0, 3000) + rows(0, 1000))
    assert found(path, "-c", "Qi")[0]["replaced_rows"] == 3000
    assert "3,000 rows gave way" in cli("trace", path, "-c", "Qi").stdout
    assert "gave way" not in cli("trace", flux, "-c", "Qi").stdout
