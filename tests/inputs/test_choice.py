"""An unordered input, through every part of a study."""

import json

import numpy as np
import pandas as pd
import pytest
from projects import cli

import fewruns as fr

LEVEL = {"kOmega": 1.0, "laminar": -2.0, "SST": 1.5, "kEpsilon": 0.0}
VARIANCE = np.var([*LEVEL.values()])


def model(a, closure):
    return 3 * a + LEVEL[closure]


def study(values=tuple(LEVEL), method=None, function=model, **options):
    inputs = fr.Inputs({"a": fr.Uniform(0, 1), "closure": fr.Choice(list(values))})
    return fr.Study(function, inputs, method=method or fr.Sample(24), workers=0, **options)


@pytest.mark.parametrize(
    "method",
    [fr.Sample(24, surrogate="gp"), fr.Sample(24, surrogate="pce"), fr.Adaptive(runs=20), fr.Quadrature(2)],
    ids=["gp", "pce", "adaptive", "grid"],
)
def test_the_statistics_are_right_whatever_the_order_of_the_values(method):
    one, other = (study(values, method).run() for values in (LEVEL, reversed(LEVEL)))
    assert one.statistics["y"].mean == other.statistics["y"].mean
    assert one.statistics["y"].mean.value == pytest.approx(1.5 + 0.125, abs=0.01)
    assert one.statistics["y"].total["closure"].value == pytest.approx(VARIANCE / (VARIANCE + 0.75), abs=0.02)


def test_it_is_stored_predicted_and_shown_by_name(tmp_path):
    result = study(folder=tmp_path).run()
    assert (
        set(result.runs.to_frame()["closure"])
        == set(pd.read_csv(tmp_path / "runs.csv")["closure"])
        == {*LEVEL}
    )
    assert "laminar" in (tmp_path / "report.html").read_text()
    points = pd.DataFrame({"closure": ["laminar", "SST"], "a": [0.5, 0.25]})
    assert fr.read_result(tmp_path).surrogates["y"].predict(points) == pytest.approx([-0.5, 2.25], abs=0.01)
    with pytest.raises(fr.InputError, match="laminar"):
        result.surrogates["y"].predict(points.assign(closure="laminer"))


def test_a_value_that_is_added_or_taken_away_spoils_no_stored_run(tmp_path):
    for values in (["kOmega", "laminar"], LEVEL, ["SST", "laminar"], ["laminar"]):
        result = study(values, folder=tmp_path).run()
        frame = result.runs.to_frame()
        assert frame["y"].tolist() == pytest.approx([*map(model, frame["a"], frame["closure"])])
        assert result.statistics["y"].mean.value == pytest.approx(
            1.5 + np.mean([LEVEL[v] for v in values]), abs=0.02
        )


def test_a_column_of_words_is_fitted_as_a_choice(tmp_path):
    frame = pd.DataFrame({"a": np.random.default_rng(0).uniform(size=32), "closure": [*LEVEL] * 8})
    frame.assign(y=[*map(model, frame["a"], frame["closure"])]).to_csv(tmp_path / "runs.csv", index=False)
    words = ["--inputs", "a,closure", "--output", "y", "--folder", tmp_path / "fit"]
    done = cli("fit", tmp_path / "runs.csv", *words)
    assert done.returncode == 0, done.stderr
    (tmp_path / "points.csv").write_text("closure,a\nSST,0.5\n")
    row = (
        cli("predict", tmp_path / "fit/surrogates/y.npz", tmp_path / "points.csv")
        .stdout.splitlines()[1]
        .split(",")
    )
    assert "SST" in row
    assert float(row[2]) == pytest.approx(3.0, abs=0.01)
    assert "SST" in json.dumps(json.loads((tmp_path / "fit/result.json").read_text())["inputs"])


def test_a_reduction_keeps_a_choice_and_fixes_an_idle_input():
    inputs = fr.Inputs({"a": fr.Uniform(0, 1), "idle": fr.Uniform(0, 1), "closure": fr.Choice([*LEVEL])})
    result = fr.Study(
        lambda a, idle, closure: model(a, closure),
        inputs,
        method=fr.Reduce(runs=40, tolerance=0.05),
        workers=0,
    ).run()
    assert set(result.reductions["y"].fixed) == {"idle"}
    assert result.surrogates["y"].predict({"a": 0.5, "closure": "SST"}) == pytest.approx(3, abs=0.02)


def test_related_values_learn_from_each_other():
    def wave(a, b, closure):
        return np.sin(4 * a) * (1 + b * b) * (1 + 0.1 * LEVEL[closure]) + LEVEL[closure]

    def error(values, runs):
        inputs = fr.Inputs({"a": fr.Uniform(0, 1), "b": fr.Uniform(0, 1), "closure": fr.Choice(values)})
        surrogate = fr.Study(wave, inputs, method=fr.Sample(runs), workers=0).run().surrogates["y"]
        a, b = np.random.default_rng(0).uniform(size=(2, 200))
        return np.mean(
            [(surrogate.predict({"a": a, "b": b, "closure": [v] * 200}) - wave(a, b, v)) ** 2 for v in values]
        )

    assert error([*LEVEL], 40) < 0.5**2 * np.mean([error([value], 10) for value in LEVEL])


@pytest.mark.parametrize("method", [fr.Sample(12), fr.Sample(12, design="lhs"), fr.Reduce(runs=20)], ids=str)
def test_a_rare_value_is_run_as_often_as_the_others(method):
    inputs = fr.Inputs({"a": fr.Uniform(0, 1), "n": fr.Choice([0, 1, 100], [0.495, 0.495, 0.01])})
    outputs = {"scaled": {"formula": "y * n"}}
    result = fr.Study(lambda a, n: a + n, inputs, method=method, outputs=outputs, workers=0).run()
    assert result.statistics["y"].mean.value == pytest.approx(1.995, abs=0.02)
    frame = result.runs.to_frame()
    assert frame["scaled"].tolist() == pytest.approx((frame["y"] * frame["n"]).tolist())


def test_a_value_without_a_run_gets_no_answer_and_words_no_formula():
    frame = pd.DataFrame({"a": np.linspace(0, 1, 20), "n": ["x", "y"] * 10}).assign(y=lambda t: t["a"])
    with pytest.raises(fr.RunError, match="no run has n = z"):
        fr.fit(frame, {"a": fr.Uniform(0, 1), "n": fr.Choice([*"xyz"])}, "y")
    with pytest.raises(fr.InputError, match="choice of words"):
        study(outputs={"z": {"formula": "y * closure"}})


@pytest.mark.parametrize("method", [fr.Sample(12), fr.Adaptive(runs=12)], ids=["sample", "adaptive"])
@pytest.mark.parametrize("before", [2, fr.Integer(1, 2), fr.Choice([1, 2])], ids=str)
def test_an_input_that_becomes_a_choice_is_run_at_its_new_values(tmp_path, method, before):
    for n in (before, fr.Choice([1, 2, 5])):
        inputs = {"a": fr.Uniform(0, 1), "n": n}
        result = fr.Study(lambda a, n: a + n, inputs, method=method, folder=tmp_path, workers=0).run()
    assert result.statistics["y"].mean.value == pytest.approx(0.5 + 8 / 3, abs=0.05)
    assert len(result.runs) < 24
