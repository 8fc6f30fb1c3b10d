"""Fields through a study: their files, their pages, and the other methods."""

import json
import sys
import tomllib

import meshio
import numpy as np
import pytest
import xarray
from matplotlib.figure import Figure

import fewruns as fr

INPUTS = {"a": fr.Uniform(1, 2), "b": fr.Uniform(1, 2)}
NORMALS = fr.Inputs({"a": fr.Normal(0, 1), "b": fr.Normal(0, 1)})
NEW = NORMALS.sample(1024, seed=9)
Y, X = np.linspace(0, 1, 30), np.linspace(0, 2, 50)
FIELD = "a * np.linspace(0, 1, 30)[:, None] + b * np.linspace(0, 2, 50)"


def plane(a, b):
    return a * Y[:, None] + b * X


def study(model=plane, method=None, inputs=INPUTS, **options):
    return fr.Study(model, inputs, method=method or fr.Sample(12), workers=0, **options)


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    labels = {"coordinates": {"y": {"z": [0, 1], "x": X}}, "units": {"y": "kg/m³", "x": "m"}}
    return study(
        folder=tmp_path_factory.mktemp("mapped"), outputs={"edge": {"formula": "mean(y[:, -1])"}}, **labels
    ).run()


def test_the_files_of_text_stay_small_and_the_result_loads_whole(mapped):
    for path in ("runs.csv", "result.json", "runs/0001/_fewruns/record.json"):
        assert (mapped.folder / path).stat().st_size < 12_000
    again = fr.read_result(mapped.folder)
    assert again.statistics["y"].total == mapped.statistics["y"].total
    assert np.array_equal(again.runs.y("y"), mapped.runs.y("y"))
    assert again.statistics["y"].quantile(0.5) == mapped.statistics["y"].quantile(0.5)
    assert mapped.statistics["edge"].mean.value == pytest.approx(3.75)
    assert json.loads((mapped.folder / "result.json").read_text())["fields"] == {"y": "fields/y.nc"}


def test_xarray_opens_the_statistics(mapped):
    with xarray.open_dataset(mapped.folder / "fields/y.nc") as found:
        assert (found["mean"].dims, found["mean"].units, found["x"].units) == (("z", "x"), "kg/m³", "m")
        assert float(found["mean"].sel(z=1, x=2)) == pytest.approx(4.5, rel=1e-3)
        assert float(found["total_a"].sel(z=1, x=2)) == pytest.approx(0.2, abs=0.01)
        assert (found["quantile_05_low"] <= found["quantile_95"]).all()


def test_the_page_has_maps_and_names_the_widest_place(mapped):
    page = (mapped.folder / "report.html").read_text()
    assert "where it is widest, at z = 1, x = 2" in page
    assert page.count("data:image/png") >= 5
    assert "could not be drawn" not in page
    (mesh,) = (ax := fr.plot_map(mapped, "y", quantity="mean", ax=Figure().subplots())).collections
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x (m)", "z")
    assert np.asarray(mesh.get_array()) == pytest.approx(plane(1.5, 1.5), abs=0.01)


def test_a_study_resumes_from_its_arrays_and_names_a_damaged_one(tmp_path):
    first = study(folder=tmp_path).run()
    assert np.array_equal(
        study(folder=tmp_path, method=fr.Sample(14)).run().runs.y("y")[:12], first.runs.y("y")
    )
    (array,) = tmp_path.glob("runs/0003/_fewruns/arrays/*")
    array.write_bytes(array.read_bytes()[:500])
    with pytest.raises(fr.InputError, match=r"0003.*cut short"):
        study(folder=tmp_path).run()


def test_a_model_may_fill_one_array_again_and_again():
    def model(a, b, kept=np.zeros((30, 50))):  # noqa: B008
        kept[:] = plane(a, b)
        return kept

    assert study(model).run().statistics["y"].std.value[-1, -1] == pytest.approx(np.sqrt(5 / 12), rel=0.01)


def test_an_output_over_the_limit_ends_the_study_after_one_run(tmp_path):
    with pytest.raises(fr.RunError, match="the limit is 4,000,000 values"):
        study(lambda a, b: np.zeros((2001, 2000)), folder=tmp_path).run()
    assert len(list(tmp_path.glob("runs/*"))) == 1


@pytest.mark.parametrize(
    "method",
    [
        fr.Adaptive(tolerance=0.02),
        fr.Quadrature(order=1),
        fr.Reduce(tolerance=0.02),
        fr.Reduce(tolerance=0.02, procedure="paper"),
    ],
)
@pytest.mark.slow
def test_every_method_takes_a_field(method, tmp_path):
    result = study(
        lambda a, b, c: plane(a, b) + 1e-4 * c, method, INPUTS | {"c": fr.Uniform(0, 1)}, folder=tmp_path
    ).run()
    assert result.stands
    assert result.surrogates["y"]({"a": 1.2, "b": 1.7, "c": 0.5})[0] == pytest.approx(
        plane(1.2, 1.7), abs=0.01
    )
    assert fr.read_result(tmp_path).statistics["y"].mean == result.statistics["y"].mean
    assert "could not be drawn" not in (tmp_path / "report.html").read_text()


def test_a_guard_answers_for_a_field():
    guard = fr.Guarded(lambda a, b: plane(a, b)[:2, :20])
    for a, b in np.random.default_rng(0).uniform(1, 2, (36, 2)):
        assert guard(a=a, b=b) == pytest.approx(plane(a, b)[:2, :20], abs=0.02)
    assert guard.savings.saved


def test_runs_go_where_any_part_of_the_field_is_unsure():
    def error(method):
        def model(a, b):
            return np.append(np.full(997, a), np.full(3, 20 * np.sin(3 * b)))

        surrogate = study(model, method, NORMALS).run().surrogates["y"]
        return np.std(surrogate(NEW)[:, -1] / 20 - np.sin(3 * NEW[:, 1]))

    assert error(fr.Adaptive(runs=24)) < 0.5 * error(fr.Sample(24))


WRITERS = {
    'file = "u.npy"': "np.save('u.npy', u)",
    'file = "u.npz", key = "u"': "np.savez('u.npz', u=u, t=[1, 2])",
    'file = "u.h5", key = "flow/u"': "import h5py; h5py.File('u.h5', 'w')['flow/u'] = u[None].astype('f4')",
    'file = "u.nc", column = "u", row = -1': (
        "import xarray as x; x.Dataset({'u': ([*'tyx'], [-u, u])}).to_netcdf('u.nc')"
    ),
}


@pytest.mark.parametrize("source", WRITERS)
def test_arrays_are_read_from_a_programs_files(tmp_path, source):
    script = f"import sys, numpy as np; a, b = map(float, sys.argv[1:]); u = {FIELD}; {WRITERS[source]}"
    program = fr.Program(
        command=[sys.executable, "-c", script, "{{ a }}", "{{ b }}"],
        outputs=tomllib.loads(f"u = {{ {source} }}"),
    )
    (run,) = fr.Runner(program, folder=tmp_path).run([{"a": 1.0, "b": 2.0}])
    assert run.outputs["u"] == pytest.approx(plane(1, 2), abs=1e-6)


MESH = """
import sys, meshio, numpy as np
a, b = map(float, sys.argv[1:])
points = np.array([[i, j, 0.0] for j in range(21) for i in range(31)]) / 10
quads = np.array([[31 * j + i + k for k in (0, 1, 32, 31)] for j in range(20) for i in range(30)])
centres = points[quads].mean(axis=1)
cells = {"U": [centres * [a, b, 0]], "p": [a + 0 * centres[:, 0]]}
meshio.Mesh(points, {"quad": quads}, {"U": a * points}, cells).write("out.vtu")
"""


@pytest.mark.slow
def test_a_mesh_gives_its_coordinates_and_gets_the_statistics_back(tmp_path):
    def run(**keys):
        outputs = {name: {"file": "*.vtu", "key": key} for name, key in keys.items()}
        program = fr.Program(command=[sys.executable, "-c", MESH, "{{ a }}", "{{ b }}"], outputs=outputs)
        return fr.Study(program, INPUTS, method=fr.Sample(5), folder=tmp_path).run()

    result = run(U="U")
    assert "x = 2.95, y = 0.05, component = 0" in (page := (tmp_path / "report.html").read_text())
    assert "could not be drawn" not in page
    assert np.array_equal(
        meshio.read(tmp_path / "fields/U.vtu").cell_data["mean"][0], result.statistics["U"].mean.value
    )
    result = run(at_points="point:U", lost="T")
    assert result.runs.shapes == {"at_points": (651, 3)}
    assert "has the fields U, p" in " ".join(result.warnings)
    assert [path.name for path in sorted(tmp_path.glob("fields/*"))] == ["at_points.nc", "at_points.vtu"]
    assert run(at_points="point:U").runs.y("at_points").shape == (5, 651, 3)


def test_coordinates_come_from_a_file_and_a_long_analysis_tells_a_log(project, monkeypatch, capsys):
    places = np.random.default_rng(0).random((300, 2))
    project.write("cells.csv", "x,y\n" + "\n".join(f"{x},{y}" for x, y in places))
    rest = '[method]\nname = "sample"\nruns = 8\n[coordinates]\n'
    rest += "".join(f'y.{name}c = {{ file = "cells.csv", column = "{name}" }}\n' for name in "xy")
    project.function("import numpy as np\ndef model(a, b):\n    return a * np.arange(300.0) + b", rest=rest)
    monkeypatch.setattr("fewruns.report.progress._FIRST_LINE", 0.0)
    result = fr.read_study(project.folder, workers=0).run(progress=True)
    assert "Analysis, 0 s so far" in capsys.readouterr().err
    assert (
        f"widest, at xc = {places[-1, 0]:.3g}, yc = {places[-1, 1]:.3g}"
        in (result.folder / "report.html").read_text()
    )


def test_of_many_outputs_the_one_that_differs_steers_too():
    def error(method):
        def model(a, b):
            return {f"y{k}": (1 + k) * a for k in range(12)} | {"wave": np.sin(3 * b)}

        return np.std(study(model, method, NORMALS).run().surrogates["wave"](NEW) - np.sin(3 * NEW[:, 1]))

    assert error(fr.Adaptive(runs=24)) < 0.5 * error(fr.Sample(24))


def test_a_tables_columns_go_by_their_numbers_and_its_own_runs_are_read_again(tmp_path):
    result = study(lambda a, b: plane(a, b)[:3, :12], folder=tmp_path).run()
    table = result.runs.to_frame()
    for given in (tmp_path / "runs.csv", table[sorted(table)]):
        assert np.array_equal(fr.fit(given, INPUTS, "y").runs.y("y"), result.runs.y("y"))
    with pytest.raises(fr.InputError, match="some between those are missing"):
        fr.fit(table.drop(columns="y[1][5]"), INPUTS, "y")


@pytest.mark.slow
def test_a_field_on_cells_in_another_order_is_left_out(tmp_path):
    script = MESH.replace("centres =", "quads = quads[::-1] if a > 1.8 else quads\ncentres =")
    program = fr.Program(
        command=[sys.executable, "-c", script, "{{ a }}", "{{ b }}"],
        outputs={"U": {"file": "out.vtu", "key": "U"}},
    )
    result = fr.Study(program, INPUTS, method=fr.Sample(8), folder=tmp_path).run()
    assert [run.status == "failed" for run in result.runs] == list(result.runs.x[:, 0] > 1.8)
    assert "in another order" in " ".join(result.warnings)
