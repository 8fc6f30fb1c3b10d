import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fewruns as fr
from fewruns import tokamak as tk
from fewruns.study.examples import copy_example, examples
from fewruns.tokamak import cpo
from fewruns.tokamak.cpo.parsing import parse
from fewruns.tokamak.cpo.writing import render

COREPROF = examples()["cpo"] / "coreprof.cpo"
SMALL = """ used schema version 4.10b.10
 coretransp%values
           1
           2
 coretransp%values%label
           1
           1
first
 coretransp%values%flux
           2
           2           3
  1.0  2.0D+00  3.0E+000
  4.0  5.0  6.0-100
 coretransp%values%label
          -1
 coretransp%values%flux
           0
 (1.5,-2.0)
 coretransp%time
           0
  -999999999
"""


def assert_equal(one, other):
    assert type(one) is type(other) or isinstance(one, dict)
    if isinstance(one, dict):
        assert list(one) == list(other)
        one, other = list(one.values()), list(other.values())
    if isinstance(one, list):
        for pair in zip(one, other, strict=True):
            assert_equal(*pair)
    else:
        np.testing.assert_array_equal(one, other, strict=True)


names = st.from_regex(r"[a-z][a-z0-9_]{0,5}", fullmatch=True)
lines = st.binary(max_size=132).map(lambda line: line.rstrip(b" ").decode("utf-8", "surrogateescape"))
leaves = st.one_of(
    st.none(),
    st.integers(-(2**31), 2**31),
    st.floats(),
    st.complex_numbers(allow_nan=False),
    st.lists(lines, min_size=1, max_size=3),
    arrays.arrays(st.sampled_from([float, int]), arrays.array_shapes(max_dims=4, max_side=4)),
)


def structures(fields):
    return st.dictionaries(names, fields, min_size=1, max_size=4)


def arrays_of_structures(fields):
    return st.lists(structures(fields), min_size=1, max_size=3).map(
        lambda some: [{"ID": 1} | each for each in some]
    )


@given(
    structures(
        st.recursive(leaves, lambda inner: structures(inner) | arrays_of_structures(inner), max_leaves=8)
    )
)
def test_what_is_written_is_read_back(fields):
    assert_equal(parse(render(fields, kind="anything"), "it"), fields)


@pytest.mark.parametrize("start, end", [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"\n", b"  \n")])
def test_the_grammar(tmp_path, start, end):
    (tmp_path / "a.cpo").write_bytes(start + SMALL.encode().replace(b"\n", end))
    found = cpo.read(tmp_path / "a.cpo")
    first = {"label": ["first"], "flux": np.array([[1, 3, 5], [2, 4, 6e-100]])}
    assert_equal(found, {"values": [first, {"label": None, "flux": 1.5 - 2j}], "time": -999999999})
    assert (found.kind, found.version) == ("coretransp", "4.10b.10")
    cpo.write([found, found], tmp_path / "slices.cpo")
    assert_equal(cpo.read(tmp_path / "slices.cpo"), [found, found])


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("5.0", "5.o", 'line 13: coretransp%values%flux has "4.0  5.o'),
        ("  5.0", "", "line 13: .* should have 6 values, but has 5"),
        ("2           3", "2", "line 11: .* should hold 2 sizes"),
        ("2           3", "99999999 99999999", "line 13: .* but has 6"),
        (
            "           2\n coretransp%values%label",
            "           3\n coretransp%values%label",
            "line 19: .* 2 of the 3",
        ),
        ("coretransp%time", "coreprof%time", "line 19: .* does not belong"),
        (" used schema", "<html>", "line 1: a CPO record"),
        ("\n  -999999999\n", "\n", "line 20: coretransp%time should have 1"),
    ],
)
def test_damage_is_named_with_its_line(old, new, message):
    with pytest.raises(fr.InputError, match=message):
        parse(SMALL.replace(old, new).encode(), "a.cpo")


def test_what_cannot_be_written_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.cpo").write_text(SMALL)
    for fields in ({"a": object()}, {"a%b": 1}, {"a": [{"x": 1}, {"y": 1}]}, {"a": ["x" * 200]}):
        with pytest.raises(fr.InputError):
            cpo.write(fields, path, kind="coreprof")
    assert path.read_text() == SMALL


def test_the_real_files_survive_a_round_trip_and_hold_the_known_figures(data, tmp_path):
    for path in (data / "cpo").iterdir():
        cpo.write(content := cpo.read(path), tmp_path / path.name)
        assert_equal(cpo.read(tmp_path / path.name), content)
    final = cpo.read(data / "cpo/aug28906_coreprof_gem8ft.cpo")
    assert final["ti"]["value"].shape == (100, 1)
    assert [final["te"]["value"][0], final["ti"]["value"][0, 0], final["rho_tor"][-1]] == pytest.approx(
        [3009, 1960, 0.6952], rel=2e-4
    )
    tubes = cpo.read(data / "cpo/aug28906_coretransp_gem8ft.cpo")["values"][0]["rho_tor_norm"]
    expected = [2883, 2401, 1858, 1337, 1027, 783, 550, 272]
    assert np.interp(tubes, final["rho_tor_norm"], final["te"]["value"]) == pytest.approx(expected, abs=1)


def test_the_writer_sets_a_tube_smoothly_and_leaves_the_original(tmp_path):
    original = shutil.copy(COREPROF, tmp_path / "base")
    (tmp_path / "run").mkdir()
    (path := tmp_path / "run/gem_coreprof_in.cpo").symlink_to(original)
    cpo.writer(tmp_path / "run", 0.61, Te=1600, dTe=-2000, dTi=-4000)
    found, before = cpo.read(path), cpo.read(original)
    rho, te, ti = found["rho_tor_norm"], found["te"], found["ti"]
    values = [te["value"], te["ddrho"], ti["value"][:, 0], ti["ddrho"][:, 0]]
    unchanged = np.interp(0.61, rho, before["ti"]["value"][:, 0])
    assert [np.interp(0.61, rho, each) for each in values] == pytest.approx([1600, -2000, unchanged, -4000])
    assert te["ddrho"] == pytest.approx(np.gradient(te["value"], found["rho_tor"]))
    assert (np.diff(te["value"]) < 0).all() and (te["value"] > 0).all()
    assert original.read_bytes() == COREPROF.read_bytes()


def write_fluxes(path, ions):
    values = {
        "rho_tor_norm": [0.3, 0.7],
        "te_transp": {"flux": [1e3, 2e3]},
        "ti_transp": {"flux": [[0.0], [ions]]},
    }
    cpo.write({"values": [values]}, path, kind="coretransp")


def test_the_reader_orders_a_series_by_number_and_skips_a_half_written_file(tmp_path):
    write_fluxes(tmp_path / "gem0_coretransp_9.cpo", 9e3)
    assert cpo.reader(tmp_path, rho=0.7) == pytest.approx(
        {"Qe": 2, "Qi": 9, "te_transp_flux": 2e3, "ti_transp_flux": 9e3}
    )
    for number in (10, 11):
        write_fluxes(last := tmp_path / f"gem0_coretransp_{number}.cpo", number * 1e3)
    last.write_bytes(last.read_bytes()[:-4])
    found = cpo.reader(tmp_path, rho=0.7)
    assert (found["time"].tolist(), found["Qi"].tolist()) == ([9, 10], [9, 10])
    with pytest.raises(fr.InputError, match=r"tubes at 0\.3, 0\.7"):
        cpo.reader(tmp_path, rho=0.5)
    write_fluxes(tmp_path / "imp4dv_coretransp_9.cpo", 1.0)
    with pytest.raises(fr.InputError, match="pattern"):
        cpo.reader(tmp_path, rho=0.7)


def test_a_program_that_speaks_cpo_is_stopped_on_convergence_and_serves_the_workflow(tmp_path, shot):
    copy_example("cpo", tmp_path)
    file = tmp_path / "study.toml"
    file.write_text(file.read_text().replace("runs = 16", "runs = 4").replace("rtol = 0.02", "rtol = 0.04"))
    runs = (study := fr.read_study(file)).run().runs
    assert runs.counts["ok"] == 4 and max(run.simulated_time for run in runs) < 1500

    def expected(Te, Ti, dTi):
        return 15 * (Te / 1000) ** 2.5 * np.log1p(np.exp(2 * (-1.65 * dTi / Ti - 2.5)))

    base = cpo.read(COREPROF)
    Te = np.interp(0.6685, base["rho_tor_norm"], base["te"]["value"])
    assert (np.abs(runs.y("Qi") - expected(Te, *runs.x.T[1:3])) < 4 * runs.sem("Qi")).all()
    tubes = shot.at_tubes()[[3, 5]]
    fluxes = tk.Simulated(study)(tubes)
    assert (np.abs(fluxes.Qi - expected(tubes.Te, tubes.Ti, tubes.dTi)) < 4 * fluxes.sem[1]).all()
