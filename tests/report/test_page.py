import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import fewruns as fr
from fewruns.report.charts.chart import Axis, Chart, Mark
from fewruns.report.svg import as_svg

TWO = {"a": fr.Uniform(1, 2), "b": fr.Uniform(1, 2)}


def page_of(result):
    return (result.folder / "report.html").read_text()


def titles(page):
    assert "could not be drawn" not in page
    return re.findall(r"<figure><h4>(.*?)</h4><svg", page)


def opening(result, folder):
    return fr.write_report(result, folder).read_text().partition("<nav>")[0]


def test_the_page_goes_from_the_answer_and_its_doubts_to_what_repeats_the_study(traced):
    page, mean = page_of(traced), traced.statistics["Q"].mean.texts()
    parts = [
        f"The mean of Q is {mean[0]} kW ({mean[1]} to {mean[2]})",
        "matters most is a, with 99%",
        "1 of 16 runs failed",
        "it blew up",
        "<figure>",
        "<h2>To repeat this",
        "Sample(runs=16",
        "max_time=1000",
        f"fewruns {fr.__version__}",
        "Uniform(low=1, high=2)",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search(r"<script|https?:|src=|url\((?!#)|@import", page)


def test_each_result_gets_the_figures_that_apply(traced, profile, reduced):
    assert [title for title in titles(page_of(traced)) if not title.startswith("Run ")] == [
        *("Density", "Sobol indices", "Against a", "Against b"),
        *("Predicted against observed", "Error against cost", "Mean", "Standard error", "Correlation time"),
    ]
    assert page_of(traced).count("<h4>Run ") == page_of(traced).count(">time (s)<") == 3
    assert titles(page_of(profile))[:3] == [
        "Profile",
        "Indices along the profile",
        "Sobol indices of the whole profile",
    ]
    assert "Predicted against observed" not in page_of(profile)
    assert titles(page_of(reduced))[-2:] == ["Screening metrics", "History of the screening"]


def test_noise_that_hides_the_signal_and_an_ended_budget_stand_at_the_top(tmp_path):
    def model(a, b, seed):
        return fr.Output(np.random.default_rng(seed).normal(5, 1), sem=1)

    method = fr.Adaptive(runs=8, tolerance=0.01, surrogate="gp")
    top = opening(fr.Study(model, TWO, method=method, workers=0).run(), tmp_path)
    assert "Reasons for caution" in top
    assert "cannot be told from noise: its deviation is at most" in top
    assert "The budget ended" in top


def test_correlated_inputs_get_shapley_effects(tmp_path):
    inputs = fr.Inputs(TWO, correlation={("a", "b"): 0.5})
    a, b = inputs.sample(7).T
    result = fr.fit({"a": a, "b": b, "y": 3 * a + b}, inputs, "y", surrogate="pce")
    page = fr.write_report(result, tmp_path / "new" / "y.html").read_text()
    assert "Shapley effects" in titles(page)
    assert "Correlations: a and b 0.5." in page


def test_many_runs_and_outputs_leave_the_page_small(profile, tmp_path):
    names = [f"T{index}" for index in range(100)]
    rows = [replace(run, outputs=dict.fromkeys(names, run.outputs["T"])) for run in profile.runs] * 112
    result = replace(
        profile,
        runs=fr.Runs(profile.runs.names, rows),
        statistics=dict.fromkeys(names, profile.statistics["T"]),
        choices=dict.fromkeys(names, profile.choices["T"]),
    )
    page = fr.write_report(result, tmp_path).read_text()
    assert len(page) < 500_000
    assert all(part in page for part in (">T99<", "The other 97 outputs", "30 of the 1008 runs"))


def test_a_figure_that_fails_costs_no_other(traced, tmp_path, monkeypatch):
    monkeypatch.setattr("fewruns.report.charts.spread.density_chart", lambda *_: 1 / 0)
    page = fr.write_report(traced, tmp_path).read_text()
    assert page.count("could not be drawn: ZeroDivisionError") == 1
    assert page.count("</h4><svg") == len(titles(page_of(traced))) - 1


def test_a_report_that_fails_loses_no_result_and_leaves_no_stale_one(tmp_path, monkeypatch):
    study = fr.Study(lambda a, b: a + b, TWO, method=fr.Quadrature(order=1), folder=tmp_path, workers=0)
    assert page_of(study.run())
    monkeypatch.setattr("fewruns.report.page.groups", lambda *_: 1 / 0)
    study.seed += 1
    result = study.run()
    assert result.stands
    assert "its report could not be written: ZeroDivisionError" in result.warnings[-1]
    assert fr.read_result(tmp_path).statistics["y"].mean.value == pytest.approx(3)
    assert not (tmp_path / "report.html").exists()


def test_somebody_elses_report_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    fr.fit({"a": [1, 2, 3], "y": [2, 4, 6]}, ["a"], "y", surrogate="pce", folder=tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("size", [1e-200, 1.0, 1e150])
def test_a_figure_keeps_its_text_as_text_whatever_the_style(log, size):
    points = Mark("points", np.array([0.0, 10, 20]), size * np.array([100.0, 200, 500]), label="$a_b$ <i>")
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        svg = ElementTree.fromstring(as_svg(Chart([points], Axis("流量"), Axis(log=log)), ""))
    assert {"$a_b$ <i>", "流量", "10", "20"} <= {each.text for each in svg.iter("text")}
