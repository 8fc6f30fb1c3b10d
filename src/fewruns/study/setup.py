"""What a reader needs to repeat a study or a fit, in words."""

from __future__ import annotations

import platform
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import fewruns
from fewruns.campaign.declared import Declared
from fewruns.campaign.digests import file_digest, model_digest
from fewruns.campaign.ledger import Ledger
from fewruns.errors import listing
from fewruns.methods.method import Method
from fewruns.traces.stop import StopRule

METHOD, STOP_RULE, SOFTWARE = "Method", "Stop rule", "Software"


def study_facts(ledger: Ledger, plan: str, method: Method, stop: StopRule | None) -> dict[str, str]:
    """Describe a study. The digest is that of the model that made the runs in the store."""
    facts = {
        "Model": ledger.model.name,
        "Digest of the model": model_digest(parts) if (parts := ledger.store.about["model"]) else "",
        "Formulas": "; ".join(f"{name} = {text}" for name, text in ledger.formulas.texts.items()),
        **ledger.declared.facts,
        METHOD: _call(method),
        "Plan": plan,
        STOP_RULE: "" if stop is None else _call(stop),
    }
    return _completed(facts)


def table_facts(
    table: Any, sem: Any, where: Mapping[str, Any] | None, surrogate: str, declared: Declared
) -> dict[str, str]:
    """Describe a fit to a table. The arguments are those of `fit`."""
    is_file = isinstance(table, str | PathLike) and Path(table).is_file()
    errors = sem.values() if isinstance(sem, Mapping) else [sem] if isinstance(sem, str) else sem
    facts = {
        "Table": f"{Path(table).name} (SHA-256 {file_digest(Path(table))}…)"
        if is_file
        else "given in memory",
        "Rows": listing(f"{name} = {value}" for name, value in (where or {}).items()),
        "Standard errors": listing(() if errors is None else errors),
        **declared.facts,
        "Surrogate": surrogate,
    }
    return _completed(facts)


def _completed(facts: Mapping[str, str]) -> dict[str, str]:
    import numpy
    import scipy

    software = (
        f"fewruns {fewruns.__version__}, Python {platform.python_version()}, NumPy {numpy.__version__}, "
        f"SciPy {scipy.__version__}"
    )
    return {key: value for key, value in facts.items() if value} | {SOFTWARE: software}


def _call(settings: object) -> str:
    """Return the Python that makes a method or a stop rule, without arguments at their defaults."""
    given = [
        f"{each.name}={value!r}"
        for each in (fields(settings) if is_dataclass(settings) else ())
        if (value := getattr(settings, each.name)) != each.default
    ]
    return f"{type(settings).__name__}({', '.join(given)})"
