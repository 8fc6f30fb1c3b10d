"""Runs that go wrong, with real processes."""

import json
import time

import pytest
from projects import TRACE, is_alive

import fewruns as fr

# Of the first six points, one has a above this.
ONE = "if a > 1.8:"


def only_failure(result):
    (failed,) = [run for run in result.runs if run.status == "failed"]
    assert result.statistics["y"].mean.value == pytest.approx(4.5, abs=0.02)
    assert not result.stands
    return failed


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("sys.exit()", "wrote no out.json"),
        ("answer(0); sys.exit('diverged')", "status 1: diverged"),
        ("answer(float('nan')); sys.exit()", '"y" is nan'),
        ("answer([1, 2]); sys.exit()", "y (2 values), but most runs give y"),
        ("answer(None); open('out.json', 'w').write('{\"y\": 4.1'); sys.exit()", "not whole JSON"),
        ("answer('converged'); sys.exit()", "where a number is expected"),
        ("answer(0); os.kill(os.getpid(), 11)", "SIGSEGV"),
    ],
)
def test_a_bad_run_is_a_named_failure_and_the_rest_stand(project, fault, reason):
    project.program(f"{ONE} {fault}\nanswer()")
    result = project.run()
    failed = only_failure(result)
    assert reason in failed.reason
    assert any(
        f"Run {failed.label} (a=1.8" in warning or f"Run {failed.label} (a=1.9" in warning
        for warning in result.warnings
    )


def test_a_hole_in_a_grid_is_fitted_by_regression_and_located(project):
    project.program("if a > 1.8: sys.exit(1)\nanswer()", method='name = "quadrature"\norder = 3')
    done = project.cli("run", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["runs"]) == (1, {"ok": 12, "unconverged": 0, "failed": 4})
    assert "regression" in found["surrogates"]["y"]["reason"]
    assert "4 of the failures have a at least 1.931, where there are 4 runs" in done.stderr
    assert found["statistics"]["y"]["mean"]["value"] == pytest.approx(4.5, abs=0.01)


def test_a_fortran_number_is_a_number(project):
    project.program("open('out.json', 'w').write('{\"y\": 5.0D+00}')")
    assert project.run().statistics["y"].mean.value == pytest.approx(5)


def test_a_hanging_run_is_ended_with_all_that_it_started(project):
    body = f"""
    {ONE}
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.setsid()
        note("hang")
        time.sleep(600)
    answer()
    """
    project.program(body, model='timeout = "2s"')
    assert "timed out" in only_failure(project.run()).reason
    assert [is_alive(pid) for *_, pid in project.entries("hang")] == [False, False]


def test_an_old_output_does_not_pass_for_a_new_one(project):
    project.program(
        f"{ONE}\n    if os.path.exists(os.environ['DIARY'] + '.again'): sys.exit()\n    answer(1000); "
        "sys.exit(1)\nanswer()"
    )
    project.run()
    project.diary.with_suffix(".again").touch()
    assert "wrote no out.json" in only_failure(project.run(retry_failed=True)).reason


def test_failed_runs_are_retried_only_when_asked(project):
    project.program(
        f"{ONE}\n    if not os.path.exists(os.environ['DIARY'] + '.mended'): sys.exit(1)\nanswer()"
    )
    project.run()
    project.diary.with_suffix(".mended").touch()
    assert not project.run().stands
    assert project.run(retry_failed=True).stands
    assert sorted(project.counts("start").values()) == [1, 1, 1, 1, 1, 2]


def test_retries_mend_a_passing_fault(project):
    body = """
    mark = os.environ["DIARY"] + str(seed)
    if not os.path.exists(mark):
        open(mark, "w"); sys.exit(1)
    answer()
    """
    project.program(body, model="retries = 1")
    assert project.run().stands


def test_a_study_whose_first_runs_all_fail_stops_there(project):
    project.program("sys.exit('no licence')", runs=60)
    with pytest.raises(fr.RunError, match=r"first \d runs all failed.*no licence"):
        project.run()
    assert len(project.entries("start")) <= 6


def test_a_wrong_key_is_mended_without_running_again(project):
    project.program("answer()", outputs='y = { file = "out.json", key = "yy" }')
    with pytest.raises(fr.RunError, match=r'Did you mean "y"\? See outputs.y'):
        project.run()
    project.edit("study.toml", '"yy"', '"y"')
    assert project.run().stands
    assert list(project.counts("start").values()) == [1] * 6


@pytest.mark.parametrize("escape", ["", "os.setsid()"])
def test_a_child_that_outlives_its_wrapper_is_waited_for(project, escape):
    body = f"""
    if os.fork(): time.sleep(0.02); sys.exit()
    {escape}
    answer(0); time.sleep(0.3); answer()
    """
    project.program(body, runs=4)
    assert project.run().statistics["y"].mean.value == pytest.approx(4.5, abs=0.05)


def test_waiting_for_a_slot_does_not_count_towards_the_timeout(project):
    project.write("queue.sh", '#!/bin/sh\nsleep 1.7\nexec "$@"\n').chmod(0o755)
    project.program("answer()", model=f'timeout = 1.5\nlauncher = "{project.folder}/queue.sh"', runs=4)
    assert project.run().stands


def test_a_trace_that_blows_up_fails_at_once_and_names_its_row(project):
    body = """
    with open("trace.csv", "w", buffering=1) as out:
        print("t,y", file=out)
        for t in range(5000):
            print(t, "NaN" if a > 1.8 and t >= 30 else sample(t), sep=",", file=out)
    if a > 1.8: time.sleep(600)
    """
    project.program(body, outputs=TRACE, stop="rtol = 0.002\nmax_time = 9000")
    began = time.monotonic()
    assert "row 30" in only_failure(project.run()).reason
    assert time.monotonic() - began < 100


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise ValueError('no such plasma')", "ValueError: no such plasma (model.py, line"),
        ("os._exit(3)", "process died"),
        ("raise SystemExit(1)", "SystemExit"),
        ("return None", "not a number"),
        ("time.sleep(600)", "timed out"),
    ],
)
def test_a_python_model_that_goes_wrong_takes_no_other_run_along(project, fault, reason):
    source = f"def model(a, b):\n    note('start', a, b)\n    {ONE} {fault}\n    return a + 2 * b"
    project.function(
        source, model="timeout = 3", rest='[method]\nname = "sample"\nruns = 6\nsurrogate = "pce"'
    )
    assert reason in only_failure(project.run()).reason
    assert list(project.counts("start").values()) == [1] * 6
