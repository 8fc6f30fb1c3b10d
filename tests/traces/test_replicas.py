import numpy as np
import pytest
from trace_families import draw

import fewruns as fr


def replicas(count, first=0):
    return [draw("ar1_slow", 40, seed)[0] for seed in range(first, first + count)]


def test_pooled_intervals_hold_and_narrow():
    pooled = [fr.estimate_replicas(replicas(4, 4 * trial)) for trial in range(100)]
    assert np.mean([each.interval[0] < 1 < each.interval[1] for each in pooled]) > 0.92
    assert np.median([each.sem for each in pooled]) < 0.7 * np.median(
        [fr.estimate_mean(v).sem for v in replicas(40)]
    )


def test_disagreement_widens_the_error():
    one, other = replicas(2)
    assert fr.estimate_replicas([one, other + 2]).sem == pytest.approx(1, rel=0.2)


def test_copies_do_not_narrow_it():
    (one,) = replicas(1)
    alone = fr.estimate_mean(one)
    assert fr.estimate_replicas([one, one.copy(), one[:900]]) == alone
    assert fr.pool([alone, alone]) == alone


def test_a_replica_that_never_left_its_ramp_up_is_left_out():
    (one,) = replicas(1)
    assert fr.estimate_replicas([one, 1.01 * one[:40]]) == fr.estimate_mean(one)
