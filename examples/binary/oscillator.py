"""A particle in a quartic well, kicked by a heat bath. It writes its squared position until it is killed."""

import itertools
import random
import struct
from pathlib import Path

STEP, STEPS_A_RECORD = 0.01, 25

stiffness, temperature, seed = struct.unpack("<ddq", Path("input.bin").read_bytes())
random.seed(seed)
position, kick = 3.0, (2 * temperature * STEP) ** 0.5
with Path("output.bin").open("wb") as output:
    for record in itertools.count(1):
        for _ in range(STEPS_A_RECORD):
            position += random.gauss(0, kick) - STEP * (stiffness * position + position**3)
        output.write(struct.pack("<df", record * STEP * STEPS_A_RECORD, position**2))
