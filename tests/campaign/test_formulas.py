"""Outputs by formula."""

import json

import numpy as np
import pytest
from projects import NUMBER, cli

import fewruns as fr

INPUTS = {"a": fr.Uniform(1, 2), "lambda": 3.0}


def one_run(model, formula, **options):
    outputs = {"f": {"formula": formula}, "twice": {"formula": "2 * x"}}
    (run,) = fr.Runner(model, outputs=outputs, workers=0, **options).run([{"a": 2.0, "lambda": 3.0}])
    return run


def forces(a, **_):
    return {
        "x": fr.Output(3.0, sem=0.03, bias=0.1),
        "y": fr.Output(4.0, sem=0.04),
        "T": fr.Output([1.0, 2.0, 6.0], sem=[0.03, 0.04, 0.12]),
        "long": fr.Output(np.ones(400), sem=0.02),
        "µ (Pa s)": 5.0,
    }


@pytest.mark.parametrize(
    ("formula", "value", "sem"),
    [
        ("x / y", 0.75, 0.75 * np.hypot(0.01, 0.01)),
        ("x + y + a * lambda", 13, 0.05),
        ("twice - 2 * x", 0, 0),
        ("twice + x", 9, 0.09),
        ("-x ** 2", -9, 0.18),
        ("sqrt(y) * cos(pi)", -2, 0.01),
        ("max(x, y, 1e0)", 4, 0.04),
        ("T[-1] - T[0]", 5, np.hypot(0.12, 0.03)),
        ("sum(T[:2])", 3, 0.05),
        ("T / a", [0.5, 1, 3], [0.015, 0.02, 0.06]),
        ("`µ (Pa s)` * x", 15, 0.15),
    ],
)
def test_values_and_errors_follow(formula, value, sem):
    run = one_run(forces, formula)
    assert (run.outputs["f"], run.sem["f"]) == (pytest.approx(value), pytest.approx(sem, rel=1e-3, abs=1e-12))


def test_a_long_vector_and_a_shared_error_follow():
    run = one_run(forces, "mean(long) + 0 * x")
    assert run.sem["f"] == pytest.approx(0.001, rel=0.25)
    assert run.bias["twice"] == pytest.approx(0.2)


@pytest.mark.parametrize(("formula", "sem"), [("x + y", 2.0), ("x - y", 0.1)])
def test_the_means_of_traces_keep_their_correlation(formula, sem):
    def model(a, seed, **_):
        shared, own = np.random.default_rng(seed).standard_normal((2, 10_000))
        yield {"x": 5 + shared, "y": 5 + shared + 0.1 * own}

    run = one_run(model, formula, stop=fr.StopRule(rtol=1e-6, max_time=10_000))
    assert run.sem["f"] == pytest.approx(sem / 100, rel=0.3)


def test_gradients_follow_so_that_a_screening_needs_no_differences():
    def model(a, **_):
        return {"x": fr.Output(a * a, gradient={"a": 2 * a})}

    outputs = {"f": {"formula": "lambda * x / a"}}
    runs = fr.Study(model, INPUTS, outputs=outputs, method=fr.Sample(4), workers=0).run().runs
    assert runs.gradient("f")[:, 0] == pytest.approx(3, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "reason"), [("log(x - y)", "gives nan"), ("T[7]", "shapes"), ("9 ** 9 ** 9", "gives inf")]
)
def test_a_formula_without_a_value_costs_no_other_output(formula, reason):
    run = one_run(forces, formula)
    assert (run.status, run.outputs["twice"], reason in run.missing["f"]) == ("ok", 6, True)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').system('true')", "may hold only"),
        ("y.__class__", "may hold only"),
        ("open('x')", 'calls "open"'),
        ("[y for y in y]", "cannot be read"),
        ("'text' * 2", "may hold only"),
        ("y ^ 2", r"Write a power as \*\*"),
        ("2 y", "cannot be read"),
        ("(" * 900 + "y" + ")" * 900, "cannot be read"),
        ("-" * 1900 + "y", "cannot be read"),
        ("f + 1", "needs its own value"),
        ("yy / a", 'uses "yy".*Did you mean "y"'),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused_before_any_run(tmp_path, formula, message):
    with pytest.raises(fr.InputError, match=message):
        program = fr.Program("echo {{ a }}", outputs={"y": {}, "f": {"formula": formula}})
        fr.Study(program, {"a": fr.Uniform(0, 1)}, folder=tmp_path)


@pytest.mark.parametrize("kind", ["program", "function"])
def test_a_formula_is_added_and_changed_without_a_run(project, kind):
    if kind == "program":
        project.program("answer()", runs=8)
    else:
        project.function("def model(a, b):\n    note('start', a, b)\n    return a + 2 * b")
        project.write("study.toml", (project.folder / "study.toml").read_text() + f"[outputs]\n#{NUMBER}")
    project.run()
    project.edit("study.toml", "[outputs]", '[outputs]\nratio = { formula = "(y - a) / 2" }')
    assert project.run().statistics["ratio"].mean.value == pytest.approx(1.5, abs=0.01)
    project.edit("study.toml", "(y - a) / 2", "y - a")
    assert project.run().statistics["ratio"].mean.value == pytest.approx(3, abs=0.02)
    project.edit("study.toml", "y - a", "Y - a")
    with pytest.raises(fr.InputError, match='uses "Y"'):
        project.run()
    assert len(project.entries("start")) == 8


def test_fit_takes_the_formulas_of_a_study_file(project):
    project.write(
        "study.toml",
        'inputs.a = { dist = "uniform", low = 1, high = 2 }\noutputs.r = { formula = "Cl / Cd" }',
    )
    project.write("runs.csv", "a,Cl,Cd\n" + "".join(f"{a},{2 * a * a},{a}\n" for a in np.linspace(1, 2, 9)))
    found = json.loads(
        cli("fit", "runs.csv", "--study", ".", "--output", "r", "--json", cwd=project.folder).stdout
    )
    assert {name: each["mean"]["value"] for name, each in found["statistics"].items()} == {
        "r": pytest.approx(3)
    }
