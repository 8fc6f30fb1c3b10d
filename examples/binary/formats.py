"""The two functions that join oscillator.py to a study."""

import struct

import numpy as np

RECORD = np.dtype([("time", "<f8"), ("square", "<f4")])


def write_input(stiffness, temperature, seed, folder):
    (folder / "input.bin").write_bytes(struct.pack("<ddq", stiffness, temperature, seed))


def read_spread(folder):
    """Return the trace so far. The program may be in the middle of a record, so take whole ones only."""
    data = (folder / "output.bin").read_bytes()
    records = np.frombuffer(data, RECORD, count=len(data) // RECORD.itemsize)
    return {"time": records["time"], "spread": records["square"]}
