import bz2
import gzip
import lzma

import h5py
import netCDF4
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewruns as fr
from fewruns.tables.dialect import Dialect
from fewruns.tables.follower import Follower
from fewruns.tables.header import TIME, against_time, named
from fewruns.tables.reading import read_table

TIMES, FLUXES = [0.5, 1.0, 1.5], [1000.0, -2.5e-100, 3.25]


def read(tmp_path, content, column="Q", *, name="table.txt", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / name, named([column]), **options).columns[column].tolist()


@pytest.mark.parametrize(
    "content",
    [
        "t,Q\n0.5,1000\n1.0,-2.5e-100\n1.5,3.25\n",
        "t;Q\n0,5;1000\n1,0;-2,5e-100\n1,5;3,25\n",
        "t;Q\n0,5;1.000,0\n1,0;-2,5e-100\n1,5;3,25\n",
        "t\tQ\r\n0.5\t1000\r\n1.0\t-2.5e-100\r\n1.5\t3.25",
        "t,Q\r0.5,1000\r1.0,-2.5e-100\r1.5,3.25\r",
        "  t   Q\n 0.5  1.0D+03\n 1.0 -2.5-100\n 1.5  3.25d0\n",
        "# run 7, seed 3\n# t Q\n0.5 1000\n1.0 -2.5e-100\n# restart\n# t Q\n1.5 3.25\n",
        "Heat flux, case 12\n\nt,Q\n0.5,1000\n\n,\n1.0,-2.5e-100\nt,Q\n1.5,3.25\n",
        "Results of 2024,\n,\nt,Q\ns,kW\n0.5,1000\n1.0,-2.5e-100\n1.5,3.25\n",
        "time (s)  q [kW/m2]\n0.5 1000\n1.0 -2.5e-100\nWARNING: step 3 was slow\n1.5 3.25\n",
        '"t"," Q ",\n"0.5","1,000.0",\n"1.0","−2.5e-100",\n"1.5","3.25",\n',
        "name\tQ\nrun 1\t1000\nrun 2\t-2.5e-100\nrun 3\t3.25\n",
        "t,Q\n#VALUE!,1000\n1.0,-2.5e-100\n1.5,3.25\n",
        "Q\n1000\n-2,5e-100\n3,25\n",
        'name,Q,note\nfirst,1000,\nsecond,-2.5e-100,"slow, but fine"\nthird,3.25,\n',
        '"t","Q"\n"1",0.5,1000\n"2",1.0,-2.5e-100\n"3",1.5,3.25\n',
        'name,Q,note\na,1000,"two\n7,8,lines"\nb,-2.5e-100,\nc,3.25,"job 4 on 2024 03 10, 128 x 128"\n',
        "case,Q\n#1,1000\nr2,-2.5e-100\n#r9,7\n# r8,7\n#3,3.25\n",
        'case,Q,note\na,1000,"\nb,-2.5e-100,ok\nc,3.25,"\n',
        "case,Q\n#1,1000\n#2,-2.5e-100\n#3,3.25\n",
        "t,Q\n0.5,1000\n#0.7,7\n1.0,-2.5e-100\n1.5,3.25\nmean,334.4\n",
        "t,Q,note\n0.5,1000\n1.0,-2.5e-100\n1.5,3.25,slow\n",
        "t,Q\n0.5,1000,slow\n1.0,-2.5e-100,fine\n1.5,3.25,fine\n",
        "t,1,Q,3,4\n0.5,0,1000,0,0\n1.0,0,-2.5e-100,0,0\n1.5,0,3.25,0,0\n",
        "t,Q\n0.5,100000%\n1.0,-2.5e-98 %\n1.5,325%\n",
        "| t | Q |\n|---|---|\n| 0.5 | 1000 |\n| 1.0 | -2.5e-100 |\n| 1.5 | 3.25 |\n",
        "t,Q,Q\n0.5,1000,1000\n1.0,-2.5e-100,-2.5e-100\n1.5,3.25,3.25\n",
        "# Time (Q F_y F_z)\n0.5 (1000 0 0)\n1.0 (-2.5e-100 0 0)\n1.5 (3.25 0 0)\n",
        '# gmx\n@ xaxis label "Time (ps)"\n@ s0 legend "Q"\n0.5 1000\n1.0 -2.5e-100\n1.5 3.25\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == pytest.approx(FLUXES, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("t;Q\n0;1.013\n1;994\n", {"decimal": ","}, [1013, 994]),
        ("t;Q\n0;1.013\n1;994\n", {"decimal": "."}, [1.013, 994]),
        ("t;Q\n0;1,013\n1;994\n", {"decimal": "."}, [1013, 994]),
        ("t;Q\n0,5;1.013\n1;994\n", {}, [1013, 994]),
        ("t,Q\n0,1.013\n1,2.994\n", {}, [1.013, 2.994]),
        ("Q, kW\n1,5\n2,7\n", {"delimiter": "semicolon"}, [1.5, 2.7]),
        ("Q, kW\n1,5\n2,7\n", {"delimiter": "comma"}, [1, 2]),
    ],
)
def test_an_option_or_another_column_settles_a_mark(tmp_path, content, options, expected):
    assert read(tmp_path, content, dialect=Dialect(**options)) == expected


def test_a_separator_of_thousands_is_doubted_however_late_it_comes(tmp_path):
    with pytest.raises(fr.InputError, match="thousands"):
        read(tmp_path, "t\tQ\n" + "".join(f"{t}\t994\n" for t in range(30_000)) + "30000\t1.013\n")


def test_a_name_comes_before_a_place(tmp_path):
    content = "t,1,2,3\n0.5,10,20,30\n1.5,10,20,30\n"
    assert [read(tmp_path, content, column)[0] for column in ("2", "#2", "4")] == [20, 10, 30]


@pytest.mark.parametrize(
    ("times", "dates", "steps"),
    [
        (["23:59:58", "23:59:59.5", "00:00:01"], None, [1.5, 1.5]),
        (["2026-03-29 00:59:00", "2026-03-29 01:00:00", "2026-03-30 01:00:00"], None, [60, 86400]),
        (["2026-03-29T01:59:00+01:00", "2026-03-29T03:00:00+02:00", "2026-03-29T01:01:00Z"], None, [60, 60]),
        (["11/02/2026", "12/02/2026", "13/02/2026"], None, [86400, 86400]),
        (["01.02.26 10:00", "02.02.26 10:00", "03.02.26 9:00"], None, [86400, 82800]),
        (["01/02/2026", "01/03/2026", "01/04/2026"], "mdy", [86400, 86400]),
    ],
)
@pytest.mark.parametrize("delimiter", [",", " "])
def test_dates_and_times_of_day_are_a_clock(tmp_path, times, dates, steps, delimiter):
    path = tmp_path / "log.txt"
    path.write_text(
        "".join(f"{a}{delimiter}{b}\n" for a, b in zip(["when", *times], ["Q", *FLUXES], strict=True))
    )
    assert (
        np.diff(read_table(path, against_time([], None), Dialect(dates=dates)).columns[TIME]).tolist()
        == steps
    )
    if dates:
        with pytest.raises(fr.InputError, match="--dates"):
            read_table(path, against_time([], None))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_text_reads_whole_or_not_at_all(tmp_path, pack):
    content = pack(b"t,Q\n0.5,1000\n1.0,-2.5e-100\n1.5,3.25\n")
    assert read(tmp_path, content) == FLUXES
    with pytest.raises(fr.InputError, match="cut short"):
        read(tmp_path, content[:-9])


def test_the_account_tells_of_every_line(tmp_path):
    path = tmp_path / "flux.csv"
    path.write_text("A title\nt,Qi (kW)\n1,2.5\n# restart\nt,Qi (kW)\nWARNING: slow\n2,3.5\nTotal,6\n3,")
    account = read_table(path, against_time(["qi"], None), may_be_cut=True).account
    assert str(account).startswith(
        'Read as text parted by commas: 2 rows of "Qi (kW)" against "t". Skipped 1 line'
    )
    assert {each["first"]: each["why"] for each in account.to_dict()["skipped"]} == {
        1: "above the table",
        4: "of comments",
        5: "of repeated names",
        6: "of other text",
        8: "of totals or averages",
        9: "cut off at the end",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive_each_encoding(tmp_path, encoding):
    assert read(tmp_path, "durée;Température (°C)\r\n1;20,5\r\n2;21\r\n".encode(encoding), "température") == [
        20.5,
        21,
    ]


def test_columns_without_names_go_by_number(tmp_path):
    assert read(tmp_path, "1 10\n2 20\n", "2") == [10, 20]


@given(
    table=st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 3), min_size=1, max_size=30),
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("   ", "."), (", ", ".")]),
    above=st.sampled_from(["", "# ", "A title\n", "% made by version 2.1\n% ", "\n\n"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, table, dialect, above, end, encoding):
    delimiter, decimal = dialect
    rows = [delimiter.join(f"{value:.17e}".replace(".", decimal) for value in row) for row in table]
    text = above + end.join([delimiter.join("tQz"), *rows])
    assert read(tmp_path_factory.mktemp("table"), text.encode(encoding)) == [row[1] for row in table]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t,Q_i,Q_e\n1,2,3\n", 'no column "Q". Its columns are t, Q_i, Q_e. Did you mean "Q_[ie]"'),
        ("1,5\n2,7\n", "two numbers, or one with a decimal comma"),
        ("t\tQ\n1\t1,234\n2\t5,678\n", "decimal mark or a separator of thousands"),
        ("t;Q\n0,5;1.234\n1,5;2,5\n2,5;3,5\n", '"1.234" in column "Q" .* --decimal'),
        ("t,Q,Q\n1,2,3\n", "column 2 or column 3"),
        ("t,Q\n1,2\n2,3.5\n3,oops\n4,5\n", 'line 4 .* "oops"'),
        ("t,Q\n1,2.5\n2,3.5\n3,4.12,4.5\n5,6.5\n", "line 4 .* 3 cells"),
        ("t Q z\n1 2 3\n2 3\n3 4 5\n4 5 6\n", "line 3 .* 2 cells"),
        ("t,Q\n1,2.5\nQ,t\n3.5,2\n", "line 3 .* another order"),
        ("t,Q\n1,2.5\n2,3.5\nlast,3\n", 'line 4 .* "last"'),
        ("t,Q\n1,2.5\n2,3.5\n\nx,P\n3,4.5\n", "line 5 .* another table"),
        ("t Q\n1 2.5\n2 3.5\n# t P\n3 4.5\n", "line 4 .* another table"),
        ("t,Q,z\n1,2.5,7\n2,8\n3,4.5,9\n", "line 3 .* 2 cells"),
        ("t;Q\n0;1.000\n1;1.013\n2;994\n", "separator of thousands"),
        ("t\tQ\n0\t1.000\n1\t1.013\n2\t994\n", "separator of thousands"),
        ("t;Q\n0;1,000\n1;1,013\n", "separator of thousands"),
        ("t Q\n0.5 846\n1.5 1.022\n2.5 696\n", "separator of thousands"),
        ("Coarse\nt,Q\n1,2.5\n2,3.5\n\nFine\nt,Q\n1,2.6\n", "line 7 .* title of its own"),
        ("Q, kW\n1,5\n2,7\n", "--delimiter"),
        ("t,Q\n1,12%\n2,13\n", "only some cells are percentages"),
        ("step Q\n1 2.5 7\n2 3.5 8\n", "does not part into as many names"),
        ("t,Q\n1,low\n2,high\n", "holds words"),
        ("t,Q\n", "no rows"),
        ("", "no rows"),
        ("1 2\n3 4\n", "number, from 1 to 2"),
    ],
)
def test_a_faulty_or_ambiguous_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(fr.InputError, match=message):
        read(tmp_path, content)


def test_a_large_file_gives_the_same_as_a_small_one_and_names_its_lines(tmp_path):
    values = np.random.default_rng(0).normal(size=300_000).round(6)
    rows = [f"{index},{value}" for index, value in enumerate(values.tolist())]
    rows[150_000:150_000] = ["", "t,Q"]
    assert read(tmp_path, "\n".join(["t,Q", *rows])) == pytest.approx(values.tolist(), abs=1e-15)
    rows[290_000] = "7,1.2.3"
    with pytest.raises(fr.InputError, match="line 290002 "):
        read(tmp_path, "\n".join(["t,Q", *rows]))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("odd", ["7,1.5", "# restart", "", "7,1.5,9", "7"])
def test_a_file_that_pandas_may_read_at_once_loses_no_line(tmp_path, odd, end):
    rows = ["A title", "", "t,Q", *(f"{index},{index}.25" for index in range(350_000))]
    rows.insert(300_000, odd)
    (tmp_path / "big").write_bytes(end.join([*rows, ""]).encode())
    if odd == "7,1.5,9":
        with pytest.raises(fr.InputError, match=r"line 300001 .* 3 cells"):
            read_table(tmp_path / "big", named(["Q"]))
        return
    table = read_table(tmp_path / "big", named(["t", "Q"]))
    is_usual = table.line_numbers != 300_001
    assert np.array_equal(table.columns["Q"][is_usual], np.arange(350_000) + 0.25)
    assert (table.line_numbers[-1], sum(~is_usual)) == (len(rows), odd.startswith("7"))


def test_a_last_line_is_kept_unless_it_was_plainly_cut(tmp_path):
    rows = "t,Q,z\n" + "".join(f"{index},{index}.25,1.00e+02\n" for index in range(20))
    assert len(read(tmp_path, rows + "20,20.25,1.00e+02", may_be_cut=True)) == 21
    for cut in ("20,20.", "20,20.25,1.00e+0", "20,20.25,1.00e"):
        assert len(read(tmp_path, rows + cut, may_be_cut=True)) == 20


def test_a_follower_waits_for_the_end_of_a_line_and_notices_a_new_file(tmp_path):
    path = tmp_path / "flux.csv"
    follower = Follower(path, named(["Q"]))
    for text, expected in [
        ("t,Q\n1,10.5\n2,2", [10.5]),
        ("t,Q\n1,10.5\n2,20.5\n", [10.5, 20.5]),
        ("t,Q\n1,11.5\n2,21.5\n3,3.5\n", [11.5, 21.5, 3.5]),
    ]:
        path.write_text(text)
        assert follower.update()
        assert follower.so_far().columns["Q"].tolist() == expected
    assert not follower.update()


def test_a_follower_does_not_read_old_rows_again(tmp_path):
    path = tmp_path / "flux.csv"
    path.write_text("t,Q\n" + "".join(f"{index},1.5\n" for index in range(20_000)))
    follower = Follower(path, named(["Q"]))
    follower.update()
    path.write_text(path.read_text().replace("\n9000,1.5", "\n9000,7.5") + "20000,2.5\n")
    follower.update()
    assert follower.so_far().columns["Q"].tolist() == [1.5] * 20_000 + [2.5]


def test_a_lammps_log_joins_its_runs_in_both_layouts(tmp_path):
    log = (
        "LAMMPS (2 Aug 2023)\nPer MPI rank memory allocation = 3 Mbytes\n Step Temp Q\n 0 1.5 1000\n"
        "WARNING: a b\n 10 1.4 -2.5e-100\nLoop time of 1 on 1 procs\n1 2 3\n"
        "Per MPI rank memory allocation = 3 Mbytes\nStep Temp\n10 1.4\nLoop time of 1\n"
        "Per MPI rank memory allocation = 3 Mbytes\n------- Step 20 ----- CPU = 0.1 (sec) -----\n"
        "Temp = 1.3 Q = 3.25\nVolume = 8\nLoop time of 1\n"
    )
    assert read(tmp_path, log) == FLUXES
    assert read_table(tmp_path / "table.txt", against_time(["Q"], None)).columns[TIME].tolist() == [0, 10, 20]


def test_a_workbook_is_read_from_the_sheet_that_has_the_column(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", 2024])
    sheet = book.create_sheet("runs")
    for row in [
        ["Heat flux"],
        [],
        [None, "t", "Q\n(kW)"],
        *([None, *pair] for pair in zip(TIMES, FLUXES, strict=True)),
    ]:
        sheet.append(row)
    book.save(tmp_path / "one.xlsx")
    assert read_table(tmp_path / "one.xlsx", named(["Q"])).columns["Q"].tolist() == FLUXES
    book.copy_worksheet(sheet)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(fr.InputError, match="Name one"):
        read_table(tmp_path / "two.xlsx", named(["Q"]))
    assert len(read_table(tmp_path / "two.xlsx#runs", named(["Q"]))) == 3


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5", ".nc"])
def test_variables_are_columns(tmp_path, suffix):
    path = tmp_path / f"run{suffix}"
    if suffix == ".npy":
        np.save(path, np.rec.fromarrays([TIMES, FLUXES], names="time,Q"))
    elif suffix == ".npz":
        np.savez(path, time=TIMES, Q=FLUXES, field=np.zeros((3, 4, 5)))
    elif suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["time"], file["fluxes/Q"] = TIMES, np.array(FLUXES)[:, None]
    else:
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("time", 3)
            file.createVariable("time", "f8", ["time"])[:] = TIMES
            file.createGroup("fluxes").createVariable("Q", "f8", ["time"])[:] = FLUXES
    columns = read_table(path, against_time(["Q"], None)).columns
    assert (columns["Q"].tolist(), columns[TIME].tolist()) == (FLUXES, TIMES)


def test_a_pickled_array_is_refused(tmp_path):
    np.savez(tmp_path / "run.npz", Q=np.array([{}, {}]))
    with pytest.raises(fr.InputError, match="cannot be read"):
        read_table(tmp_path / "run.npz", named(["Q"]))
