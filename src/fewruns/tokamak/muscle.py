"""MUSCLE3 components that exchange CPO text: `python -m fewruns.tokamak.muscle turbulence`, or `transport`.

MUSCLE3 listens on every network interface, and has no option against it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewruns.errors import FewrunsError, InputError, check_choice, import_extra
from fewruns.tokamak.components.choice import from_files
from fewruns.tokamak.components.component import Component
from fewruns.tokamak.cpo import coreprof, coretransp
from fewruns.tokamak.cpo.fields import find, grid, latest, vector
from fewruns.tokamak.cpo.parsing import Cpo, parse
from fewruns.tokamak.cpo.writing import render, write
from fewruns.tokamak.files import read_cpo, read_discharge
from fewruns.tokamak.loop import LONGEST_STEP, Loop
from fewruns.tokamak.tubes import EIGHT_TUBES, Fluxes, Tubes


class Coupler:
    """A MUSCLE3 instance whose messages are CPOs."""

    def __init__(self, **ports: list[str]) -> None:
        self._library, operators = (
            import_extra("libmuscle", extra="muscle3"),
            import_extra("ymmsl", extra="muscle3").Operator,
        )
        self.instance = self._library.Instance({operators[name]: names for name, names in ports.items()})

    def setting(self, name: str, default: Any = None) -> Any:
        """Return a setting of the yMMSL file. In text, `$NAME` is a variable of the environment."""
        value = self.instance.get_setting(name) if name in self.instance.list_settings() else default
        return os.path.expandvars(value) if isinstance(value, str) else value

    def receive(self, port: str, kind: str) -> tuple[float, Cpo]:
        """Return a message's time and content."""
        message, origin = self.instance.receive(port), f"the message on {port}"
        content = message.data.encode() if isinstance(message.data, str) else message.data
        if not isinstance(content, bytes):
            raise InputError(f"{origin} must be the text of a {kind} file, not a {type(content).__name__}.")
        return message.timestamp, latest(parse(content, origin), kind, origin)

    def send(self, port: str, time: float, cpo: Cpo) -> None:
        """Send a CPO's text, as bytes."""
        self.instance.send(port, self._library.Message(time, data=render(cpo)))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Tell the manager of an error, so that the whole workflow ends."""
        try:
            yield
        except FewrunsError as error:
            self.instance.error_shutdown(str(error))
            raise


def serve_turbulence() -> None:
    """Answer each `coreprof_in`, with an `equilibrium_in` if that is connected, on `coretransp_out`."""
    coupler = Coupler(F_INIT=["coreprof_in", "equilibrium_in"], O_F=["coretransp_out"])
    setting = coupler.setting
    with coupler.reporting():
        places = np.array(setting("tubes", EIGHT_TUBES))
        like = read_cpo(setting("coretransp_like"), "coretransp")
        folders = setting("surrogates", "").splitlines()
        options = {
            name: value for name in ("folder", "seed", "workers") if (value := setting(name)) is not None
        }
        with from_files(
            folders, setting("model"), places, setting("tolerance", 0.1), **options
        ) as turbulence:
            while coupler.instance.reuse_instance():
                time, profiles = coupler.receive("coreprof_in", "coreprof")
                tubes, radii = coreprof.tubes_of(profiles, places, "coreprof_in"), find(profiles, "rho_tor")
                if coupler.instance.is_connected("equilibrium_in"):
                    tubes = _with_metric(tubes, coupler.receive("equilibrium_in", "equilibrium")[1])
                answer = coretransp.of_fluxes(
                    tubes, turbulence(tubes), None if radii is None else radii[-1], like
                )
                coupler.send("coretransp_out", time, answer)


def _with_metric(tubes: Tubes, equilibrium: Cpo) -> Tubes:
    rho = grid(equilibrium, "equilibrium_in", "profiles_1d%")
    gm3 = vector(equilibrium, "profiles_1d%gm3", "equilibrium_in", size=len(rho))
    return replace(tubes, gm3=np.interp(tubes.rho, rho, gm3))


class Remote(Component):
    """The turbulence at the other end of `coreprof_out` and `coretransp_in`."""

    def __init__(self, coupler: Coupler, clock: Callable[[], float]) -> None:
        self._coupler, self._clock = coupler, clock

    def __call__(self, tubes: Tubes) -> Fluxes:
        self._coupler.send("coreprof_out", self._clock(), coreprof.of_tubes(tubes))
        answer = self._coupler.receive("coretransp_in", "coretransp")[1]
        fluxes = coretransp.fluxes_of(answer, "coretransp_in")
        if len(fluxes.Qe) != len(tubes):
            raise InputError(f"coretransp_in has {len(fluxes.Qe)} tubes, but the transport has {len(tubes)}.")
        return fluxes


def serve_transport() -> None:
    """Run the loop in time for `duration` seconds, and write the last profiles to the file `result`."""
    coupler = Coupler(O_I=["coreprof_out"], S=["coretransp_in"])
    setting = coupler.setting
    with coupler.reporting():
        while coupler.instance.reuse_instance():
            files = (setting(name) for name in ("profiles", "sources", "equilibrium"))
            loop = Loop(
                read_discharge(*files, tubes=setting("tubes", EIGHT_TUBES)),
                step=setting("step", LONGEST_STEP),
            )
            loop.turbulence = Remote(coupler, lambda loop=loop: loop.time)  # type: ignore[misc]
            loop.run(setting("duration"))
            write(coreprof.of_discharge(loop.discharge), Path(setting("result", "coreprof.cpo")))


if __name__ == "__main__":
    roles = {"turbulence": serve_turbulence, "transport": serve_transport}
    try:
        check_choice("the component", role := "".join(sys.argv[1:2]), roles)
        roles[role]()
    except FewrunsError as failure:
        sys.exit(f"error: {failure}")
