"""Numbers in a log, by key."""

import tracemalloc

import pytest

import fewruns as fr


def read(tmp_path, text, **options):
    (tmp_path / "log").write_text(text)
    return fr.Source(file="log", **{"key": "drag"} | options).read(str(tmp_path)).value


@pytest.mark.parametrize(
    "text",
    [
        "drag = 1\ndrag = 1409.5\nviscous drag = 0.04\nskin-drag = 2\n",
        "drag = 1409.5\nwall.drag: 3\ndrag_x = 4\nmax(drag) = 5\n",
        "drag = 1409.5\nmax. drag = 9\n# drag = 8\n",
        "# drag = 1.4095 x 10^3 N\n",
        "drag = 1.4095 E+03\n",
        "drag = 1,409.5 N\n",
        "drag = 1409.5 (18 iterations)\n",
        "drag : 1409.5 - converged\n",
        "step 10 drag = 1409.5, lift = 2\n",
        "t = 5 s   drag = 1409.5 +/- 3\n",
        "[rank 0] drag=1409.5;\n",
        "INFO: drag = 1.4095D+03\n",
        "drag  1409.5\ndrag was not computed\n",
        'starting\n{"drag": 1}\n{"drag": 1409.5}\n',
    ],
)
def test_a_key_is_a_whole_label_and_its_value_a_whole_number(tmp_path, text):
    assert read(tmp_path, text) == 1409.5


@pytest.mark.parametrize(
    "text", ["drag = 1.5 2 3", "drag = (1.5 2 3) 18 steps", "drag = [1.5,2,3]", "drag = 1.5, 2, 3 N"]
)
def test_a_key_may_give_a_vector(tmp_path, text):
    assert read(tmp_path, text) == [1.5, 2, 3]


def test_what_is_open_names_the_setting_that_settles_it(tmp_path):
    with pytest.raises(fr.RunError, match='such as "viscous drag"'):
        read(tmp_path, "viscous drag = 0.04\n")
    with pytest.raises(fr.RunError, match="Set decimal"):
        read(tmp_path, "drag = 1,409\n")
    assert [read(tmp_path, "drag = 1,409\n", decimal=mark) for mark in ".,"] == [1409, 1.409]


@pytest.mark.parametrize("options", [{}, {"key": None, "pattern": r"^drag = (\S+)"}])
def test_a_huge_log_is_searched_in_little_memory(tmp_path, options):
    with (tmp_path / "log").open("w") as log:
        log.write("drag = 1\ndrag = 2.5\n")
        log.writelines("viscous drag = 0.04\n" + ("residual 1e-5, " * 6 + "\n") * 12_000 for _ in range(120))
    tracemalloc.start()
    try:
        assert fr.Source(file="log", **{"key": "drag"} | options).read(str(tmp_path)).value == 2.5
        assert tracemalloc.get_traced_memory()[1] < 0.7 * (tmp_path / "log").stat().st_size
    finally:
        tracemalloc.stop()
