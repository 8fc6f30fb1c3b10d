"""Tables of runs in every dialect, with labels, notes and gaps: each reads back equal, or is refused."""

import contextlib
import csv
import gzip
import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

import fewruns as fr
from fewruns.tables.header import named
from fewruns.tables.reading import read_table

NOTES = [
    "",
    "",
    "ok",
    "job 4821 on 2024 03 10",
    "mesh 128, 256",
    "a; b",
    "7",
    "max",
    "#2",
    'the "best"',
    "1\n2",
]
LABELS = ["r{}", "run {}", "#{}", "{}", "case_{}.b", "{}a"]
FORMS = ["{:.6g}", "{:.2f}", "{:.3f}", "{:.4e}", "{:,.0f}", "{:,.2f}", "{:.1%}", "{:.0f}"]


def drawn(rng, count=None):
    """Return rows of cells, whose numbers are pairs of a value and its text, and the values by name."""
    count, names = count or rng.choice([4, 9, 30, 90]), ["Te", "kappa", "Qi"]
    columns, truth, forms = {}, {}, {}
    for name in names:
        form, size = rng.choice(FORMS), rng.choice([1, 10, 1000, 1e5])
        forms[name] = form
        texts = [form.format(size * rng.uniform(0.7, 1.4)) for _ in range(count)]
        if form == "{:,.0f}":  # without a smaller number, 1.013 is a column of decimals to any reader
            texts[1] = "850"
        values = [float(text.replace(",", "").rstrip("%")) / (100 if "%" in text else 1) for text in texts]
        columns[name], truth[name] = list(zip(values, texts, strict=True)), values
    for row in rng.sample(range(2, count), rng.choice([0, 0, 1, 2])):
        columns["Qi"][row], truth["Qi"][row] = rng.choice(["", "NaN", "n/a", "-", "#DIV/0!"]), np.nan
    if rng.random() < 0.5:
        label = rng.choice(LABELS)
        columns = {"case": [label.format(row + 1) for row in range(count)]} | columns
    if rng.random() < 0.5:
        columns["note"] = [rng.choice(NOTES) for _ in range(count)]
    unit = rng.choice(["", " [eV]", " (kW/m²)"])
    rows = [
        [name + unit * (name in names) for name in columns],
        *map(list, zip(*columns.values(), strict=True)),
    ]
    if rng.random() < 0.3:
        sums = {name: (total := np.nansum(truth[name]), forms[name].format(total)) for name in names}
        rows += [[]] * rng.randrange(2) + [[sums.get(name, "Total" * (name == "case")) for name in columns]]
    if rng.random() < 0.2:
        rows.insert(rng.randrange(2, count), [])
    return rng.choice([[], [["Scan 12 of 2026"], []], [["Heat flux"]]]) + rows, truth


def as_text(rows, rng):
    delimiter, decimal = rng.choice([",.", ";,", ";.", "\t.", "\t,", "|.", " .", " ,", ",,"])
    marks, text = str.maketrans(".,", ",.") if decimal == "," else {}, io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    gap = "-" if delimiter == " " else ""
    csv.writer(
        text, delimiter=delimiter, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])
    ).writerows(
        [
            cell[1].translate(marks) if isinstance(cell, tuple) else cell.replace("\n", gap or "\n") or gap
            for cell in row
        ]
        for row in rows
    )
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content) if rng.random() < 0.1 else content


def as_workbook(rows, kind):
    cells = [[cell[0] if isinstance(cell, tuple) else cell or None for cell in row] for row in rows]
    file = io.BytesIO()
    if kind == "xls":
        sheet = (book := xlwt.Workbook()).add_sheet("runs")
        for at, row in enumerate(cells):
            for column, cell in enumerate(row):
                sheet.write(at, column, cell)
        book.save(file)
    else:
        pd.DataFrame(cells).to_excel(file, header=False, index=False, engine=kind)
    return file.getvalue()


@pytest.mark.parametrize(("kind", "count"), [("text", 1500), ("openpyxl", 60), ("xls", 60), ("odf", 15)])
def test_no_table_reads_differently(tmp_path, kind, count):
    path, refused = tmp_path / "runs", []
    for seed in range(count):
        rows, truth = drawn(rng := random.Random(seed))
        path.write_bytes(as_text(rows, rng) if kind == "text" else as_workbook(rows, kind))
        try:
            found = read_table(path, named(truth)).columns
        except fr.InputError as error:
            refused.append(f"{seed}: {error}")
            continue
        for name, values in truth.items():
            assert found[name].tolist() == pytest.approx(values, rel=1e-14, nan_ok=True), (seed, name)
    assert len(refused) <= (0.03 * count if kind == "text" else 0), refused[:20]


def test_no_large_table_reads_differently(tmp_path):
    path, read = tmp_path / "runs", 0
    for seed in range(120):
        rows, truth = drawn(rng := random.Random(seed), 1500)
        path.write_bytes(as_text(rows, rng))
        with contextlib.suppress(fr.InputError):
            found, read = read_table(path, named(truth)).columns, read + 1
            for name, values in truth.items():
                assert np.allclose(found[name], values, 1e-14, 0, equal_nan=True), (seed, name)
    assert read > 110


def test_a_run_that_is_called_mean_is_no_summary_but_a_row_of_means_is(tmp_path):
    x = np.random.default_rng(0).uniform(1, 2, 12)
    frame = pd.DataFrame({"case": ["mean", *"abcdefghij", "max"], "x": x, "y": x**2})
    frame.loc[12] = "Mean", x.mean(), np.mean(x**2)
    frame.to_parquet(tmp_path / "runs.parquet")
    frame.to_csv(tmp_path / "runs.csv")
    for table in (frame, tmp_path / "runs.parquet", tmp_path / "runs.csv"):
        result = fr.fit(table, "x", "y")
        assert result.runs.x[:, 0].tolist() == x.tolist()
        assert "of totals or averages" in result.notes[0]
        assert result.setup.readings["y"]["rows"] == 12


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("foot", ["describe", "Mittelwert Stabw Spanne", "Mean SD SEM CV N"])
def test_a_whole_foot_of_statistics_is_left_out(tmp_path, foot, labelled):
    runs = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (14, 2)), columns=["x", "y"])
    runs.index = [f"r{at}" for at in runs.index]
    rows = [runs.mean(), runs.std(), runs.sem(), runs.std() / runs.mean(), runs.count()]
    under = (
        runs.describe()[1:]
        if foot == "describe"
        else pd.DataFrame(dict(zip(foot.split(), rows, strict=False))).T
    )
    text = runs.to_csv(index=labelled) + "\n" + under.to_csv(index=labelled, header=False)
    (tmp_path / "runs.csv").write_text(text)
    assert read_table(tmp_path / "runs.csv", named("xy")).columns["y"].tolist() == runs["y"].tolist()


def test_subtotals_are_left_out_but_runs_that_are_called_average_are_not(tmp_path):
    rows = [("low", 1, 2), ("average", 2, 5), ("high", 6, 11), ("A Average", 3, 6)]
    rows += [("low", 2, 1), ("average", 3, 4), ("high", 7, 19), ("B Average", 4, 8)]
    pd.DataFrame(rows, columns=["case", "x", "y"]).to_excel(tmp_path / "runs.xlsx", index=False)
    assert read_table(tmp_path / "runs.xlsx", named("xy")).columns["y"].tolist() == [2, 5, 11, 1, 4, 19]


def test_formulas_that_were_never_computed_are_named(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "y"], *([at, f"=A{at + 2}*2"] for at in range(5))]:
        book.active.append(row)
    book.save(tmp_path / "runs.xlsx")
    with pytest.raises(fr.InputError, match="as in cell B2, have no stored values"):
        fr.fit(tmp_path / "runs.xlsx", "a", "y")


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "runs.xlsx")
    with pytest.raises(fr.InputError, match="XFD1048576"):
        fr.fit(tmp_path / "runs.xlsx", "a", "y")


@pytest.mark.parametrize("rows", [40, 80_000])
@pytest.mark.parametrize("form", ["12.5E", "8.5f"])
@pytest.mark.parametrize("mean", [0, 2.5, -5])
def test_a_negative_number_that_touches_its_neighbour_is_read(tmp_path, rows, form, mean):
    y, z = np.random.default_rng(0).normal(mean, 1, (2, rows)).clip(-9, 9).round(4)
    lines = (f"{t:6d}{one:{form}}{other:{form}}\n" for t, (one, other) in enumerate(zip(y, z, strict=True)))
    (tmp_path / "fort.7").write_text("t y z\n" + "".join(lines))
    assert read_table(tmp_path / "fort.7", named("y")).columns["y"] == pytest.approx(y)
