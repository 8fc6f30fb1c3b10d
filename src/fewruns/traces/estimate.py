"""What one trace, or several replicas, say about a mean."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

Status = Literal["stationary", "too_short", "drifting"]


@dataclass(frozen=True)
class MeanEstimate:
    """A mean with its error. Times are in the units of the trace's time, or in samples without one.

    `std` is the deviation of the fluctuations, and `sem` the standard error of the mean.
    `start` is the first time averaged, `duration` the time averaged, and `length` all the time simulated.
    `autocorrelation_time` is the integrated one, `duration / n_eff`.
    `lag` is the mean less that of the later half: what is left of the ramp-up, under much noise.
    """

    mean: float
    std: float
    sem: float
    interval: tuple[float, float]
    start: float
    n_eff: float
    autocorrelation_time: float
    status: Status
    duration: float
    length: float
    degrees_of_freedom: float
    level: float = 0.95
    lag: float = 0.0

    def __str__(self) -> str:
        low, high = self.interval
        ratio = abs(self.mean) / self.sem if self.sem else 0.0
        form = f".{min(max(6, math.ceil(math.log10(ratio + 1)) + 2), 17)}g"
        return (
            f"{self.mean:{form}} ± {self.sem:.2g} ({self.level:.0%}: {low:{form}} to {high:{form}}), "
            f"from {self.start:g} on, n_eff {self.n_eff:.0f}, {self.status.replace('_', ' ')}"
        )

    def _repr_html_(self) -> str:
        return f"<p>{self}</p>"


def student_quantile(degrees_of_freedom: float, level: float) -> float:
    """Return the half-width, in standard errors, of a central interval of Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, (1 + level) / 2))
