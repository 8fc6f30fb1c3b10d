"""Noisy fluxes at eight tubes, from CPO to CPO. It stands in for your code, and knows nothing of fewruns."""

import bisect
import itertools
import math
import random
import re
import sys
import time
from pathlib import Path

TUBES = [((2 * index + 1) / 16) ** 0.7 for index in range(8)]
PROFILES = Path("coreprof.cpo").read_text(encoding="latin-1")


def field(path):
    found = re.search(rf"coreprof%{path}\s*\n.*\n.*\n([^%]*)\n.*%", PROFILES)
    return [float(word) for word in found.group(1).split()]


def at(path, tube):
    rho, values = field("rho_tor_norm"), field(path)
    right = bisect.bisect(rho, tube)
    share = (tube - rho[right - 1]) / (rho[right] - rho[right - 1])
    return (1 - share) * values[right - 1] + share * values[right]


def mean_fluxes(tube):
    electrons, ions = (-1.65 * at(f"{name}%ddrho", tube) / at(f"{name}%value", tube) for name in ("te", "ti"))
    flux = 3e4 * (at("te%value", tube) / 1000) ** 2.5 * math.log1p(math.exp(2 * (ions - 2.5))) / 2
    return 0.35 * flux * electrons / ions, flux


def record(path, values, shape):
    sizes = " ".join(map(str, shape))
    return f" coretransp%{path}\n {len(shape)}\n {sizes}\n" + "".join(f" {value:.15E}\n" for value in values)


random.seed(int(sys.argv[1]))
means, swing = [mean_fluxes(tube) for tube in TUBES], 0.0
for step in itertools.count(1):  # fewruns ends it, once the means are known
    swing = 0.5 * swing + random.gauss(0, 0.13)
    factor = (1 - math.exp(-step / 4)) * (1 + swing)
    Path(f"gem_coretransp_{step:04}.cpo").write_text(
        record("values", [], [1])
        + record("values%rho_tor_norm", TUBES, [8])
        + record("values%ti_transp%flux", [factor * ions for _, ions in means], [8, 1])
        + record("values%te_transp%flux", [factor * electrons for electrons, _ in means], [8])
    )
    time.sleep(0.002)
