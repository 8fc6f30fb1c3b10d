import os

# The tests run two at a time, and many start workers of their own.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import pytest
from ablations import MECHANISMS, without
from hypothesis import settings
from projects import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--without", choices=MECHANISMS, help="take a mechanism away, to see a test fail")


@pytest.fixture(autouse=True)
def _ablation(request):
    with without(request.config.getoption("--without")):
        yield


@pytest.fixture(autouse=True)
def _blank_figures(request, monkeypatch):
    """Hundreds of studies write a report that nobody reads. Their charts are made, but not drawn."""
    if request.path.parent.name in ("campaign", "inputs", "intervals", "methods", "study"):
        monkeypatch.setattr("fewruns.report.page.as_svg", lambda *_: "<svg></svg>")


@pytest.fixture
def data():
    """The folder of real files written by other people's codes, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real files are not here")
    return folder


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.end_processes()
