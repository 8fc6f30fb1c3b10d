"""Users' names and text stay text, wherever they are shown."""

import csv
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import fewruns as fr
from fewruns.report.console import console
from fewruns.report.files import as_csv
from fewruns.report.summary import print_result
from fewruns.study.predictions import predict_table
from fewruns.tables.cells import unguarded

NAMES = ["_$x^$", r"\$\bad{", "=[red]<i>&lt;", "'=[red]<i>&lt;"]
OUTPUT, UNIT, REASON = '@"><img x>', "<u>$[/]$", "<script>[/b]</script>"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    def model(**given):
        values = np.array([given[name] for name in NAMES])
        if values[0] > 0.9375:
            raise ValueError(REASON)
        return {OUTPUT: values @ [4, 3, 2, 1], "-v": fr.Output(values[:2], sem=0.01)}

    return fr.Study(
        model,
        dict.fromkeys(NAMES, fr.Uniform(0, 1)),
        method=fr.Sample(16, surrogate="lars"),
        folder=tmp_path_factory.mktemp("names"),
        workers=0,
        units={OUTPUT: UNIT},
        coordinates={"-v": {"<b>$": [0, 1]}},
    ).run()


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)
        assert not self.tags & {"i", "u", "b", "img", "script"}

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_in_the_page(result):
    texts = Parsed((result.folder / "report.html").read_text()).texts
    assert {*NAMES, f"{OUTPUT} ({UNIT})", "<b>$"} <= set(texts)
    assert REASON in "".join(texts)
    assert "could not be drawn" not in "".join(texts)


def test_in_a_notebook(result):
    for shown in (
        result,
        result.runs,
        result.statistics[OUTPUT],
        result.statistics["-v"],
        result.surrogates["-v"],
    ):
        page = Parsed(html := shown._repr_html_())
        assert all(name in "".join(page.texts) for name in NAMES)
        assert "table" in page.tags
        assert "mathjax_ignore" in html
    assert {str(result.statistics[OUTPUT].mean), result.warnings[0]} <= set(
        Parsed(result._repr_html_()).texts
    )
    for shown in (fr.estimate_mean(np.arange(100) % 7), result.statistics[OUTPUT].mean):
        assert Parsed(shown._repr_html_()).texts == [str(shown)]


def test_in_the_terminal(result, capsys):
    print_result(result, console())
    printed = capsys.readouterr().out
    assert all(words in printed for words in (*NAMES, OUTPUT, UNIT, REASON))


def test_in_plots(result):
    figure, file = Figure(), io.StringIO()
    left, middle, right = figure.subplots(1, 3)
    fr.plot_indices(result, OUTPUT, ax=left)
    fr.plot_cut(result, OUTPUT, along=NAMES[1], ax=middle)
    fr.plot_profile_indices(result, "-v", ax=right)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    texts = [each.text for each in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]
    assert [texts.count(name) for name in (*NAMES, f"{OUTPUT} ({UNIT})", "<b>$")] == [2, 3, 2, 2, 1, 1]


def is_formula(cell):
    return cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))


@given(st.text("=+-@'\" \t\r\n,;a1", min_size=1, max_size=6))
def test_any_text_in_a_csv_is_no_formula_and_comes_back(text):
    header, row = csv.reader(io.StringIO(as_csv({text: [text], "number": [-1.5]}), newline=""))
    assert not is_formula(header[0])
    assert (unguarded(header[0]), unguarded(row[0]), row[1]) == (text, text, "-1.5")


def test_the_files_that_we_write_are_read_back_to_the_same_names(result, tmp_path):
    table = result.folder / "runs.csv"
    assert not any(map(is_formula, next(csv.reader(table.read_text().splitlines()))))
    again = fr.fit(table, result.inputs, [OUTPUT, "-v"], sem={"-v": "-v_sem"}, surrogate="lars")
    for runs in (again.runs, fr.read_result(result.folder).runs):
        assert np.array_equal(runs.x, result.runs.x)
        assert np.array_equal(runs.usable.y("-v"), result.runs.usable.y("-v"))
        assert np.array_equal(runs.usable.sem("-v"), result.runs.usable.sem("-v"))
    saved = result.folder / "surrogates/img_x.npz"
    predicted = predict_table(saved, table, 0.95)[0]
    (tmp_path / "predicted.csv").write_text(as_csv(predicted.columns()))
    assert predict_table(saved, tmp_path / "predicted.csv", 0.95)[0].mean == pytest.approx(
        result.runs.x @ [4, 3, 2, 1], abs=1e-3
    )
