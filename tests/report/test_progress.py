"""The time that is left."""

import time

import pytest

from fewruns.campaign.campaign import Progress
from fewruns.report.progress import _Forecast


def left(elapsed, lasted, ages):
    (forecast := _Forecast()).began -= elapsed
    began = [time.monotonic() - age for age in ages]
    return forecast.seconds_left(Progress(len(lasted), 0, len(ages), len(lasted) / 1024, 1024, lasted, began))


def test_runs_under_way_count_towards_the_pace():
    assert left(19, [], [19] * 256) is None
    assert left(20, [20], [20] * 255 + [0]) == pytest.approx(60, rel=0.1)  # three more rounds


def test_the_last_run_takes_its_whole_time_though_the_other_workers_are_idle():
    assert left(80, [20] * 1023, [2]) == pytest.approx(18, rel=0.1)
