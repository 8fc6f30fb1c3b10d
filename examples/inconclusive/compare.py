"""Repeat the study at the paper's two input CVs, and at one so small that noise hides the response."""

from pathlib import Path

import fewruns as fr
from fewruns.tokamak.turbulence import heat_flux

if __name__ == "__main__":
    study = fr.read_study(Path(__file__).parent)
    for cv in (0.001, 0.1, 0.25):
        inputs = {name: fr.Normal(each.mean, cv=cv) for name, each in study.inputs.items()}
        found = fr.Study(heat_flux, inputs, method=study.method, stop=study.stop).run().statistics["Qi"]
        print(f"CV {cv}: the inputs spread Qi by {found.std} kW/m², and noise by {found.noise:.2g}.")
        print(" ", found.verdict or f"The effect is clear: dTi has a total index of {found.total['dTi']}.")
