"""The time that is left."""

import pytest

from fewruns.campaign.campaign import Progress
from fewruns.report.progress import _Forecast


def test_runs_under_way_count_towards_the_pace():
    forecast = _Forecast()
    assert forecast.seconds_left(Progress(0, 0, 256, 0.0, 1024)) is None
    forecast.began -= 20
    # The first of 256 runs of 20 s has just ended, so three more rounds are to come.
    first = Progress(1, 0, 256, 1 / 1024, 1024, ended=1, under_way=255.0)
    assert forecast.seconds_left(first) == pytest.approx(60, rel=0.1)
