"""Each mechanism behind the error bars, and how to take it away.

`bench_intervals.py without=NAME` shows what one gains. `pytest --without NAME` shows that a test needs it.
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

_ROOM = "fewruns.surrogates."


def _textbook(*_):
    from fewruns.surrogates.calibration import Factor

    return Factor()


MECHANISMS = {
    "calibration": (_ROOM + "calibration.Factor.of", _textbook),
    "detail": (_ROOM + "predictive.Predictive._unresolved", lambda self, nugget, variance: 0 * nugget),
    "tails": (_ROOM + "unseen.tails", lambda *_: []),
    "zero": (_ROOM + "unseen.towards_zero", lambda predicted, *_: 0 * predicted),
    "failures": (_ROOM + "unseen.of_a_region", lambda succeeded, failed: failed[:0]),
    "pairs": (_ROOM + "unseen.pairs_never_varied", lambda data: ([], np.zeros(data.z.shape[1]))),
    "piles": (_ROOM + "data._pile", lambda *_: -np.inf),
    "censoring": (_ROOM + "data.Data.at_limits", lambda self, of: np.zeros(len(self))),
    "warps": (_ROOM + "warp.Warp.kinds_for", staticmethod(lambda data: ["none"])),
    "ridges": (_ROOM + "gp.fitting._MOST_RIDGES", 0),
    "second-start": (_ROOM + "gp.fitting._NOISY_START", 1e-3),
    "repeats": ("fewruns.methods.adaptive.next_repeat", lambda *_: None),
}


def without(name):
    """Return a context in which a mechanism, if one is named, does nothing."""
    return patch(*MECHANISMS[name]) if name else nullcontext()
