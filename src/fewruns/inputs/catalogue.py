"""Whatever may describe an input, to a distribution."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

from fewruns.errors import InputError, check_choice, did_you_mean, listing
from fewruns.inputs.choice import Choice
from fewruns.inputs.continuous import Beta, Gamma, LogNormal, LogUniform, Normal, Triangular, Uniform
from fewruns.inputs.discrete import Constant, Discrete, Integer
from fewruns.inputs.distribution import Distribution
from fewruns.inputs.foreign import Tabulated, from_scipy

_FAMILIES: dict[str, type[Distribution]] = {
    family.kind: family
    for family in (
        Normal,
        Uniform,
        LogNormal,
        LogUniform,
        Triangular,
        Beta,
        Gamma,
        Integer,
        Discrete,
        Choice,
        Constant,
        Tabulated,
    )
}


def as_distribution(given: Any) -> Distribution:
    """Accept one of our distributions, one of SciPy's, a number, or a table as a study file has it."""
    if isinstance(given, Distribution):
        return given
    if isinstance(given, Real):
        return Constant(given)  # type: ignore[arg-type]
    if isinstance(given, Mapping):
        return _from_table(dict(given))
    if hasattr(given, "ppf") or hasattr(given, "icdf"):
        return from_scipy(given)
    hint = " For a fixed word, give a choice with that one value." * isinstance(given, str)
    raise InputError(f"{given!r} is neither a distribution nor a number." + hint)


def _from_table(table: dict[str, Any]) -> Distribution:
    if "dist" not in table:
        raise InputError('it needs a key "dist", as in { dist = "normal", mean = 1, std = 0.1 }.')
    kind = str(table.pop("dist")).lower().replace("-", "").replace("_", "")
    check_choice("dist", kind, _FAMILIES)
    parameters = dict(inspect.signature(_FAMILIES[kind].__init__).parameters)
    del parameters["self"]
    for key in table.keys() - parameters.keys():
        raise InputError(
            f'a {kind} input has no key "{key}"; its keys are '
            f"{listing(parameters)}.{did_you_mean(key, parameters)}"
        )
    if missing := [key for key, p in parameters.items() if p.default is p.empty and key not in table]:
        raise InputError(f"a {kind} input needs {' and '.join(missing)}.")
    return _FAMILIES[kind](**table)
