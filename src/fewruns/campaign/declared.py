"""What the user states about a model's outputs, and no run could show."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fewruns.errors import InputError, check_choice
from fewruns.inputs.distribution import checked_limits
from fewruns.runs import Run


@dataclass(frozen=True)
class Declared:
    """The `bounds` that outputs cannot pass, and whether those without a standard error are `exact`."""

    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    exact: bool = False

    @classmethod
    def checked(cls, bounds: Mapping[str, Any] | None, exact: bool) -> Declared:
        """Return a user's statements, in which either bound may be None or infinite."""
        if not isinstance(bounds or {}, Mapping):
            raise InputError(f'bounds is {bounds!r}, but must name the outputs, as in {{"y": (0, None)}}.')
        if not isinstance(exact, bool):
            raise InputError(f"exact is {exact!r}, but must be true or false.")
        found = {}
        for name, limits in (bounds or {}).items():
            try:
                found[name] = checked_limits(limits)
            except InputError as error:
                raise InputError(f"bounds.{name}: {error}") from error
        return cls(found, exact)

    def __bool__(self) -> bool:
        return bool(self.bounds) or self.exact

    def check(self, outputs: Collection[str]) -> None:
        """Refuse bounds on anything but these outputs."""
        for name in self.bounds:
            check_choice("an output with bounds", name, outputs)

    def apply(self, run: Run) -> Run:
        """Return a run that carries these statements to every fit."""
        return replace(run, bounds=self.bounds, exact=self.exact) if self else run

    @property
    def facts(self) -> dict[str, str]:
        """The statements in words."""
        bounds = "; ".join(f"{name} from {low!r} to {high!r}" for name, (low, high) in self.bounds.items())
        return {"Bounds": bounds, "Noise": "none, as declared" * self.exact}
