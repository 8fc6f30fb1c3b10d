import numpy as np
import pytest

import fewruns as fr

PATH = np.random.default_rng(0).random((300, 2))


def smooth(a, b):
    return np.sin(3 * a) + b * b


def test_it_saves_most_runs_and_keeps_its_tolerance():
    fast = fr.Guarded(smooth, tolerance=0.02)
    errors = np.array([fast(a=a, b=b) for a, b in PATH]) - smooth(*PATH.T)
    assert errors.std() < 0.02 * smooth(*PATH.T).std()
    assert (fast.savings.calls, fast.savings.runs) == (300, len(fast.runs))
    assert fast.savings.saved > 240
    assert fast.savings.audits >= 4
    assert fast(a=5.0, b=0.5) == smooth(5.0, 0.5)
    assert fast.last_was_real


def test_an_input_that_starts_to_vary_calls_the_model():
    fast = fr.Guarded(smooth)
    for a in PATH[:30, 0]:
        fast(a=a, b=0.5)
    assert fast(a=0.5, b=0.6) == smooth(0.5, 0.6)


def test_an_audit_catches_a_feature_that_the_runs_missed():
    def bumpy(a):
        return a + 5 * np.exp(-(((a - 0.5) / 0.02) ** 2))

    fast = fr.Guarded(bumpy, audit_every=5)
    for a in [0, 1, *np.linspace(0.01, 0.4, 15), *np.linspace(0.6, 0.99, 15), *np.linspace(0.49, 0.51, 30)]:
        last = fast(a=a)
    assert fast.savings.failed_audits >= 1
    assert last == pytest.approx(bumpy(0.51), rel=0.1)


def test_traces_are_run_under_the_stop_rule_and_kept(tmp_path):
    def chaotic(a, b, seed):
        rng = np.random.default_rng(seed)
        while True:
            yield {"Q": rng.normal(1 + a + 2 * b, 0.2, 50)}

    options = {"tolerance": 0.1, "stop": fr.StopRule(rtol=0.01, max_time=2000), "folder": tmp_path}
    fast = fr.Guarded(chaotic, **options)
    assert [fast(a=a, b=b)["Q"] for a, b in PATH[:90]] == pytest.approx(1 + PATH[:90] @ [1, 2], abs=0.15)
    assert fast.savings.saved_time > fast.savings.simulated_time > 0
    later = fr.Guarded(chaotic, **options)
    assert later(b=0.5, a=0.5)["Q"] == pytest.approx(2.5, abs=0.1)
    assert later.savings.runs == 0


def test_a_failed_run_raises_and_the_loop_can_go_on():
    fast = fr.Guarded(lambda a: 1 / a)
    with pytest.raises(fr.RunError, match="ZeroDivisionError"):
        fast(a=0)
    assert fast(a=4) == 0.25
