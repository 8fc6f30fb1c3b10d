"""Traces in netCDF files, read while their programs write them."""

import pytest

WRITER = """
import netCDF4
file = netCDF4.Dataset("out.nc", "w", format="NETCDF3_64BIT_OFFSET" if MODE == "record" else "NETCDF4")
file.createDimension("t", None)
file.createVariable("t", "f8", ("t",)); file.createVariable("y", "f8", ("t",))
for t in range(10**5):
    if MODE == "reopen":  # a reader's lock would make this fail
        file.close(); time.sleep(0.002); file = netCDF4.Dataset("out.nc", "a")
    file["t"][t] = t
    if MODE == "record":
        file.sync(); time.sleep(0.002)
    file["y"][t] = sample(t)
    file.sync(); time.sleep(0.002)
"""


@pytest.mark.parametrize("mode", ["open", "reopen", "record"])
def test_a_live_file_is_read_without_disturbing_its_writer(project, mode):
    outputs = 'y = { file = "out.nc", column = "y", time = "t" }'
    project.program(f"MODE = {mode!r}" + WRITER, outputs=outputs, stop="rtol = 0.02\nmax_time = 2e4", runs=3)
    project.edit("study.toml", " -S -E", "")
    result = project.run()
    assert result.runs.counts["ok"] == 3
    assert result.simulated_time < 10_000
    assert result.runs.y("y") == pytest.approx(result.runs.x @ [1, 2], rel=0.08)
    assert result.setup.readings["y"]["clock"] == "/t"
