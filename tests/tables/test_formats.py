"""The files of known codes, whole and as they grow."""

import h5py
import netCDF4
import numpy as np
import pytest

import fewruns as fr
from fewruns.tables.follower import Follower
from fewruns.tables.header import TIME, against_time

MEMORY = "LAMMPS (2 Aug 2023)\nPer MPI rank memory allocation (min/avg/max) = 3 | 3 | 3 Mbytes\n"
PROBES = "# Probe 0 (0.1 0 0)\n# Probe 1 (0.2 0 0)\n# Probe 2 (0.3 0 0)\n"
SPECIES = "  1.0000E-01" * 6 + "  {:.4E}" + " -1.0000E-01" * 3 + "\n"


def rows(form, times=(1, 2, 3)):
    return "".join(form.format(t=t, v=t + 0.5) for t in times)


FILES = {
    "probes": (PROBES + "# Time   0   1   2\n" + rows("{t}  7  8  {v}\n"), "2"),
    "old probes": (PROBES + "#   Probe   0   1   2\n#    Time\n" + rows("{t}  7  {v}  8\n"), "probe1"),
    "vector probes": (PROBES + "# Time   0   1   2\n" + rows("{t}  (7 7 7)  (8 {v} 8)  (9 9 9)\n"), "1_y"),
    "forces": (
        "# Forces\n# Time    forces(pressure viscous)\tmoments(pressure viscous)\n"
        + rows("{t} \t((7 7 7) (8 8 {v})) ((9 9 9) (9 9 9))\n"),
        "forces_viscous_z",
    ),
    "coefficients": ("# Time   \tCd   \tCd(f) \n" + rows("{t} \t7\t{v}\n"), "Cd(f)"),
    "residuals": ("# Residuals\n# Time \tUx \tUy \tp\n0 \tN/A\tN/A\n" + rows("{t} \t7\tN/A\t{v}\n"), "p"),
    "solver info": (
        "# Time  \tU_solver  \tUx_initial\tU_converged\n" + rows("{t} \tPBiCG\t{v}\ttrue\n"),
        "Ux_initial",
    ),
    "pre no": (
        MEMORY
        + "   Step     Temp\n"
        + rows("      {t}      {v} \n1 -5.33456789012345678\n", [1])
        + "Loop time of 1\nrun 2 pre no every 1 \"print 'a b'\"\n   Step     Temp\n"
        + rows("      {t}      {v} \n", [2])
        + "Loop time of 1\na b\n7 8\n   Step     Temp\n"
        + rows("      {t}      {v} \n", [3]),
        "Temp",
    ),
    "yaml": (
        MEMORY + "---\nkeywords: ['Step', 'Temp', ]\ndata:\n" + rows("  - [{t}, {v}, ]\n") + "...\n",
        "Temp",
    ),
    "multi": (MEMORY + rows("------ Step {t} ----- CPU = 0.1 (sec) -----\nPress = 7\nTemp = {v}\n"), "Temp"),
    "two sets": (
        '@TYPE xy\n@ s0 legend "A"\n@ s1 legend "B"\n' + rows("{t} 7\n") + "&\n" + rows("{t} {v}\n") + "&\n",
        "B",
    ),
    "sets with errors": (
        '@TYPE xydy\n@ s0 legend "A"\n@ s1 legend "B"\n' + rows("{t} 7 8\n") + "&\n" + rows("{t} {v} 8\n"),
        "B",
    ),
    "plumed": (
        "#! FIELDS time d a\n#! SET min_a -pi\n"
        + rows(" {t} {v} 7\n", [1, 2])
        + "#! FIELDS time a bias d\n#! SET min_a -pi\n"
        + rows(" {t} 7 8 {v}\n", [3]),
        "d",
    ),
    "fluent": (
        '"lift-rfile"\n"Time Step" "lift etc.."\n("Time Step" "lift" "flow-time")\n' + rows("{t}0 {v} {t}\n"),
        "lift",
    ),
    "gene": (
        "".join(f"     {t}.000000\n" + SPECIES.format(7) + SPECIES.format(t + 0.5) for t in (1, 2, 3)),
        "Q_es:2",
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", FILES)
def test_a_format_gives_its_column_and_clock_however_it_grows(tmp_path, name, ending):
    (text, column), path = FILES[name], tmp_path / "out"
    content, growing = text.replace("\n", ending).encode(), Follower(path, against_time([column], None))
    for end in range(1, len(content) + 1):
        path.write_bytes(content[:end])
        growing.update()
        found = growing.so_far().columns.get(column, np.zeros(0)).tolist()
        assert found == [1.5, 2.5, 3.5][: len(found)]
    table = growing.finish()
    assert (table.columns[TIME].tolist(), table.columns[column].tolist()) == ([1, 2, 3], [1.5, 2.5, 3.5])
    assert "parted" not in table.account.format


@pytest.mark.parametrize(
    "name", ["vector probes", "residuals", "yaml", "multi", "plumed", "fluent", "gene", "pre no"]
)
def test_a_long_file_in_pieces_reads_as_a_whole_one(tmp_path, name):
    (text, column), path = FILES[name], tmp_path / "out"
    content, growing = (text * (200_000 // len(text))).encode(), Follower(path, against_time([column], None))
    for end in [*range(70_000, len(content), 9973), len(content)]:
        path.write_bytes(content[:end])
        growing.update()
        growing.so_far()
    assert growing.finish().columns[column].tolist() == [1.5, 2.5, 3.5] * (200_000 // len(text))


@pytest.mark.parametrize(
    ("name", "group", "members"), [("gene", "7", "Q_es:1, Q_es:2"), ("vector probes", "1", "probe1_x")]
)
def test_a_group_stands_for_its_columns_or_names_them(tmp_path, name, group, members):
    (path := tmp_path / "out").write_text(FILES[name][0])
    assert members in ", ".join(Follower(path, against_time([group], None, groups=True)).finish().columns)
    with pytest.raises(fr.InputError, match=members):
        Follower(path, against_time([group], None)).finish()


def test_a_periodic_variable_is_not_averaged_across_its_limits(tmp_path):
    (path := tmp_path / "COLVAR").write_text(
        "#! FIELDS time a\n#! SET min_a -pi\n#! SET max_a pi\n1 3\n2 -3.1\n3 3\n"
    )
    assert Follower(path, against_time(["a"], None)).finish().columns["a"] == pytest.approx(
        [3, 2 * np.pi - 3.1, 3]
    )


def test_a_probe_that_moves_is_refused(tmp_path):
    text = FILES["probes"][0]
    (path := tmp_path / "p").write_text(text + text.replace("0.3 0 0", "0.4 0 0"))
    with pytest.raises(fr.InputError, match="probe 2 moves"):
        Follower(path, against_time(["2"], None)).finish()


def test_a_value_outside_the_valid_range_is_none(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "out.nc", "w") as file:
        file.createDimension("time", 3)
        file.createVariable("q", "f8", ["time"])[:] = [4.5, -999, 5]
        file["q"].valid_range = [0, 100]
    assert np.isnan(Follower(path, against_time(["q"], None)).finish().columns["q"]).tolist() == [
        False,
        True,
        False,
    ]


def test_a_probe_outside_the_mesh_has_no_value(tmp_path):
    (path := tmp_path / "p").write_text(PROBES + "# Time   0   1   2\n" + rows("{t}  7  -1e+300  {v}\n"))
    with pytest.raises(fr.InputError, match="outside the mesh"):
        Follower(path, against_time(["1"], None)).finish()


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_netcdf_is_unpacked_whatever_its_suffix_and_a_half_written_record_waits(tmp_path, form):
    follower = Follower(path := tmp_path / "out.h5", against_time(["q"], None))
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", ["time"])[:] = [1, 2, 3, 4]
        packed = file.createVariable("q", "i2", ["time"])
        packed.scale_factor, packed.add_offset = 0.001, 4.0
        packed[:3] = [4.5, 5.0, 5.5]
    follower.update()
    follower.update()
    assert follower.so_far().columns["q"] == pytest.approx([4.5, 5.0])
    assert follower.finish().columns["q"] == pytest.approx([4.5, 5.0, 5.5])
    assert follower.finish().account.skipped == {"cut off at the end": (1, 4)}


def test_a_record_that_a_killed_writer_had_only_made_room_for_is_left_out(tmp_path):
    with h5py.File(path := tmp_path / "out.h5", "w") as file:
        file.create_dataset("t", data=[1.0, 2, 3], maxshape=(None,))
        file.create_dataset("q", data=[4.5, 5], maxshape=(None,)).resize((3,))
    assert Follower(path, against_time(["q"], None)).finish(killed=True).columns["q"].tolist() == [4.5, 5]
