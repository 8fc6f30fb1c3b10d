import json
import pickle

import numpy as np
import pandas as pd
import pytest
from projects import cli

import fewruns as fr


@pytest.fixture
def frame():
    table = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    return table.assign(
        y=3 * table.a + table.b**2, e=0.01, tube=np.tile([5.0, 6.0], 30), kind=["x", "x", "z"] * 20
    )


def test_without_distributions_the_inputs_are_uniform_and_it_says_so(frame):
    result = fr.fit(frame, inputs=["a", "b"], outputs=["y"], sem={"y": "e"})
    assert result.statistics["y"].first["a"].value == pytest.approx(0.75 / (0.75 + 4 / 45), abs=0.01)
    assert "independent, and uniform" in result.notes[0]
    assert "cross-validation" in result.choices["y"].reason
    assert result.validation["y"].r2 > 0.999
    assert pickle.loads(pickle.dumps(result)).statistics["y"].quantile(0.5) == result.statistics[
        "y"
    ].quantile(0.5)


def test_where_compares_numbers_as_numbers_and_words_as_words(frame, tmp_path):
    frame.to_csv(tmp_path / "runs.csv")
    for table in (frame, tmp_path / "runs.csv"):
        assert (
            len(fr.fit(table, ["a", "b"], "y", where={"tube": "5", "kind": "x"}, surrogate="gp").runs) == 20
        )
        with pytest.raises(fr.InputError, match="values there are 5, 6"):
            fr.fit(table, ["a", "b"], "y", where={"tube": 7})
        with pytest.raises(fr.InputError, match='"kind"'):
            fr.fit(table, ["a", "b"], "kind")


@pytest.mark.parametrize(
    ("second", "why"),
    [
        (lambda t: t.a + 0.1 * t.b, "a and b are correlated"),
        (lambda t: (t.a - 0.5) ** 2, "depend on each other"),
    ],
)
def test_dependent_inputs_give_a_surrogate_but_no_indices(frame, second, why):
    frame = frame.assign(b=second).assign(y=lambda t: t.a - t.b)
    result = fr.fit(frame, ["a", "b"], "y")
    found = result.statistics["y"]
    assert (found.first, found.total, found.shapley) == (None, None, None)
    assert why in found.undefined["total"]
    assert found.std.value == pytest.approx(frame.y.std(ddof=0), rel=0.02)
    assert result.surrogates["y"].predict(frame) == pytest.approx(frame.y, abs=1e-3)


def test_independent_designs_are_not_taken_for_dependent():
    for seed in range(10):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(12 + 5 * seed, 3)), columns=list("abc"))
        assert (
            fr.fit(table.assign(y=table.a), list("abc"), "y", surrogate="lars").statistics["y"].first
            is not None
        )


def test_a_blank_output_is_a_failed_run_and_a_blank_input_a_mistake(frame, tmp_path):
    frame.loc[3, "y"] = np.nan
    frame.to_csv(tmp_path / "runs.csv", index=False)
    done = cli("fit", tmp_path / "runs.csv", "--inputs", "a,b", "--output", "y", "--json")
    assert (done.returncode, json.loads(done.stdout)["runs"]["failed"]) == (1, 1)
    frame.loc[7, "b"] = np.nan
    frame.to_csv(tmp_path / "runs.csv", index=False)
    with pytest.raises(fr.InputError, match=r'line 9 .* "b"'):
        fr.fit(tmp_path / "runs.csv", ["a", "b"], "y")


def test_fit_predict_and_suggest_make_a_loop_by_hand(frame, tmp_path):
    table, saved = tmp_path / "mine.csv", tmp_path / "out" / "surrogates" / "y.npz"
    frame[["y", "b", "a"]].to_csv(table, sep=";", decimal=",", index=False)
    (tmp_path / "inputs.toml").write_text(
        '[inputs]\na = { dist = "uniform", low = 0, high = 0.5 }\nb = { dist = "uniform", low = 0, high = 1 }'
    )
    done = cli(
        "fit",
        table,
        "--study",
        tmp_path / "inputs.toml",
        "--output",
        "y",
        "--folder",
        tmp_path / "out",
        "--json",
    )
    assert json.loads(done.stdout)["statistics"]["y"]["mean"]["value"] == pytest.approx(
        0.75 + 1 / 3, abs=1e-4
    )
    with table.open("a") as file:
        file.write(cli("suggest", saved, "--count", "3", "--like", table).stdout)
    grown = pd.read_csv(table, sep=";", decimal=",")
    assert (len(grown), grown.y.isna().sum(), grown.a[60:].max() <= 0.5) == (63, 3, True)
    assert json.loads(cli("predict", saved, table, "--json").stdout)["mean"] == pytest.approx(
        3 * grown.a + grown.b**2, abs=1e-4
    )


def test_a_summary_of_fifteen_inputs_is_short(tmp_path):
    x = np.random.default_rng(0).random((80, 15))
    pd.DataFrame(x).add_prefix("p").assign(y=x @ 0.5 ** np.arange(15)).to_csv(tmp_path / "runs.csv")
    lines = cli(
        "fit", tmp_path / "runs.csv", "--inputs", ",".join(f"p{i}" for i in range(15)), "--output", "y"
    ).stdout.splitlines()
    assert len(lines) < 35
    assert any("The other 3 inputs" in line for line in lines)


def test_above_five_thousand_runs_the_expansion_is_taken():
    x = np.random.default_rng(0).random((5001, 2))
    choice = fr.fit({"a": x[:, 0], "b": x[:, 1], "y": x @ [1, 2]}, ["a", "b"], "y").choices["y"]
    assert (choice.surrogate.kind, "at most 5,000" in choice.reason) == ("pce", True)


def test_real_gem_runs(data):
    inputs = ["te_value", "ti_value", "te_ddrho", "ti_ddrho"]
    result = fr.fit(
        data / "gem/gem_new_baseline.csv",
        inputs,
        "ti_transp_flux",
        sem="ti_transp_flux_stem",
        where={"ft": "5"},
    )
    total = result.statistics["ti_transp_flux"].total
    assert len(result.runs) == 81
    assert sorted(total, key=lambda name: total[name].value)[::3] == ["te_ddrho", "ti_ddrho"]
    assert result.validation["ti_transp_flux"].r2 > 0.9


def test_a_mistyped_cell_is_named():
    table = pd.DataFrame(np.random.default_rng(1).random((30, 2)), columns=["a", "b"])
    table["y"] = 70 + table.a + table.b
    table.loc[4, "y"] = 71200
    result = fr.fit(table, inputs=["a", "b"], outputs=["y"])
    assert "row 4 is left out: its y is 71200" in " ".join(result.warnings)
    assert result.statistics["y"].mean.value == pytest.approx(71, abs=0.05)
