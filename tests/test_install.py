"""As a user gets it: in a new environment, away from the checkout, with only the study to write to."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=900, **options)


def from_wheel(folder):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT, check=True)
    return next(folder.glob("fewruns-*.whl"))


def from_git(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.install
@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_a_new_install_runs_the_demo_and_names_a_missing_extra(source, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "env", check=True)
    pip = [tmp_path / "env/bin/pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt"]
    installed = call(*pip, source(tmp_path))
    assert installed.returncode == 0, installed.stderr
    # Permissions do not stop root, but a file in the place of each cache folder does.
    for package in tmp_path.glob("env/lib/*/site-packages/fewruns/**/__init__.py"):
        (package.parent / "__pycache__").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": os.devnull}

    def fewruns(*words):
        return call(tmp_path / "env/bin/fewruns", *words, cwd=tmp_path, env=environment)

    assert fewruns("init", "turbulence").returncode == 0
    done = fewruns("run", "turbulence", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["statistics"]["Qi"]["mean"]["value"] == pytest.approx(146, rel=0.05)
    assert "<svg" in (tmp_path / "turbulence/results/report.html").read_text()
    missing = fewruns("tokamak", "--write", "imas")
    assert missing.returncode == 2 and "pip install" in missing.stderr and "[imas]" in missing.stderr
