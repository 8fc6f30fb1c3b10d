"""The degrees that runs at a few levels of an input cannot see, extrapolated from those that they can."""

from __future__ import annotations

import math

from fewruns.arrays import Array

_USUAL_DECAY = 0.15  # of the variance from one degree to the next, where too few degrees show
SLOWEST_DECAY = 0.7


def next_degree(spectrum: Array) -> tuple[float, float]:
    """Return the variance in an input's next degree and its decay, given that in degrees 1, 2, …"""
    seen, decay = spectrum + 1e-300, _USUAL_DECAY
    # No second degree at all may mean an odd function, whose third is unknown.
    if len(seen) == 2 and (ratio := seen[1] / seen[0]) > 1e-9:
        decay = _USUAL_DECAY**0.25 * ratio**0.75
    elif len(seen) > 2:  # over two degrees, since a function may be even or odd
        pairs = seen[1:] + seen[:-1]
        last = min(seen[-1] / seen[-2], math.sqrt(seen[-1] / seen[-3]))
        decay = max(math.sqrt(pairs[-1] / pairs[max(len(pairs) - 3, 0)]), last)
    decay = min(decay, SLOWEST_DECAY)
    first = max(seen[-1] * decay, seen[-2] * decay**2 if len(seen) > 1 else 0)
    return float(first) if first > 1e-200 else 0.0, float(decay)
