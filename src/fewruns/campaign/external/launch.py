"""One start of a program, which a later driver can take over.

A few lines of shell stand between us and the program. They hold it back until its process number is on
disk, and write its exit status when it ends. So whenever the driver dies, the folder tells what happened.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import subprocess
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from fewruns.campaign import migration
from fewruns.campaign.digests import stamp
from fewruns.campaign.external import signals
from fewruns.campaign.external.copies import NO_FORK
from fewruns.campaign.lease import SILENCE, identify, is_local, is_running
from fewruns.campaign.record import LOGS, OWN, STDERR, STDOUT, RunFolder
from fewruns.errors import RunError
from fewruns.files import Damaged, read_json, write_json

_STEP_STATE = {"pid": int, "mark": str, "at": float}
_STATE = _STEP_STATE | {"serial": int, "fingerprint": str, "restarted": bool}
_IDLE = 1.5  # seconds
_MARK = "FEWRUNS_LAUNCH"  # in the environment of all descendants, also those that leave the process group
# The status overwrites a file that exists, which works on a full disk.
_WRAPPER = """read -r go || exit
signalled=0
trap signalled=1 HUP INT QUIT TERM USR1 USR2 XCPU
"$@" </dev/null
echo $? $signalled 1<>"$0\""""
# Open MPI would kill its ranks a second after it has passed TERM on to them.
_PATIENT_MPI = {f"{each}_MCA_odls_base_sigkill_timeout": "3600" for each in ("OMPI", "PRTE")}
# Behind a launcher, which may wait long for its nodes, this shows when the program itself starts.
_ANNOUNCE = ["/bin/sh", "-c", f': >{OWN}/started; exec "$@"', "sh"]


@dataclass(frozen=True)
class Leftovers:
    """What earlier launches left: the `files` that the last did not touch, and the bytes in the `logs`.

    The `given` files were there before the first.
    """

    files: Collection[str] = ()
    logs: Mapping[str, int] = field(default_factory=dict)
    given: Collection[str] = ()

    def check(self, files: Sequence[str]) -> None:
        """Refuse an output that comes from these files, if the last launch has written none of them."""
        own = [file for file in files if file not in self.given] if self.files else []
        if own and all(file in self.files for file in own):
            raise RunError(f"its last restart did not write {own[0]}, so what that holds is stale.")


NO_LEFTOVERS = Leftovers()


def stamps_in(folder: RunFolder) -> dict[str, list[int]]:
    """Return the size and time of change of each file that a run has of its own."""
    stamps = {}
    for place, folders, files in os.walk(folder.location):
        folders[:] = [name for name in folders if name != OWN]
        for path in (f"{place}/{name}" for name in files):
            with contextlib.suppress(OSError):  # it is gone again, or is a link to nothing
                stamps[path[len(folder.location) + 1 :]] = list(stamp(Path(path)))
    return stamps


def _files_of(folder: RunFolder, step: str | None) -> tuple[Path, Path, list[Path]]:
    """Return the files of a launch's state and of its exit status, and its logs of errors and of output."""
    if step:
        return folder.own / f"{step}.json", folder.own / f"{step}.exit", [folder.path / f"{step}.log"]
    return folder.own / "launch.json", folder.own / "exit", [folder.path / STDERR, folder.path / STDOUT]


class Launch:
    """`state` is kept in launch.json: who the wrapper is, and what the supervisor has noted.

    A `step` before or after the program, such as "prepare", has files of its own, and one log.
    """

    def __init__(
        self, folder: RunFolder, state: dict[str, Any], child: subprocess.Popen[bytes] | None = None
    ) -> None:
        self._folder, self.state, self._child = folder, state, child
        self._state_file, self._exit_file, self.logs = _files_of(folder, state.get("step"))
        self._exited = threading.Event()
        if child is not None:
            threading.Thread(target=self._reap, args=(child,), daemon=True).start()

    def _reap(self, child: subprocess.Popen[bytes]) -> None:
        child.wait()
        self._exited.set()

    @classmethod
    def start(
        cls,
        folder: RunFolder,
        launcher: Sequence[str],
        argv: Sequence[str],
        environment: Mapping[str, str],
        *,
        announce: bool = False,
        step: str | None = None,
        **notes: Any,
    ) -> Launch:
        """Start a program in the folder, in a session of its own."""
        state_file, exit_file, logs = _files_of(folder, step)
        state_file.unlink(missing_ok=True)
        (folder.own / "started").unlink(missing_ok=True)
        exit_file.write_text(" " * 16)
        mark, words = os.urandom(8).hex(), [*launcher, *(_ANNOUNCE if announce else ()), *argv]
        with logs[-1].open("ab") as stdout, logs[0].open("ab") as stderr, NO_FORK:
            with contextlib.suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(stdout, fcntl.LOCK_EX | fcntl.LOCK_NB)
            child = subprocess.Popen(
                ["/bin/sh", "-c", _WRAPPER, f"{OWN}/{exit_file.name}", *words],
                cwd=folder.path,
                env={**_PATIENT_MPI, **os.environ, "PWD": str(folder.path), **environment, _MARK: mark},
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                bufsize=0,
            )
        state = {**identify(child.pid), "mark": mark, "at": time.time(), "announces": announce, "step": step}
        launch = cls(folder, state, child)
        # A signal to our process group may have ended the wrapper before it had a session of its own.
        with child.stdin as gate, contextlib.suppress(BrokenPipeError):  # type: ignore[union-attr]
            launch.note(folder=folder.path.stat().st_ino, **notes)
            gate.write(b"\n")
        return launch

    @classmethod
    def find(cls, folder: RunFolder, step: str | None = None) -> Launch | None:
        """Return the latest launch in a folder, running or not."""
        try:
            return cls(folder, read_json(_files_of(folder, step)[0], _STEP_STATE if step else _STATE))
        except (FileNotFoundError, Damaged):
            return None

    def leftovers(self) -> Leftovers:
        """Return what an ended restart did not write. A copy of the folder may not keep its files' times."""
        state = self.state
        if not state["restarted"]:
            return NO_LEFTOVERS
        if "untouched" in state:
            untouched = state["untouched"]
        elif "before" in state:
            now = stamps_in(self._folder)
            untouched = [file for file, then in state["before"].items() if now.get(file) == then]
        else:
            untouched = migration.untouched_files(state, self._folder.own, stamps_in(self._folder))
        logs = {file: state["before"][file][0] for file in LOGS if file in state.get("before", ())}
        return Leftovers(set(untouched), logs, set(state.get("given", ())))

    @property
    def is_whole(self) -> bool:
        """Whether it came to its own good end, or was stopped by us in good order."""
        asked = self.state.get("asked")
        ended = asked in ("stop", "stall") or (not asked and self.exit_status() == (0, False))
        return ended and self.state.get("finish", "done") == "done" and "spoilt" not in self.state

    def note(self, **notes: Any) -> None:
        """Keep facts for a later driver."""
        self.state |= notes
        write_json(self._state_file, self.state, durable=False)

    @property
    def _reachable(self) -> bool:
        return is_local(self.state) and self.state["folder"] == self._folder.path.stat().st_ino

    @property
    def is_child(self) -> bool:
        """Whether this process started it."""
        return self._child is not None

    def lasted(self) -> float:
        """Return how long it went on writing."""
        return float(self._last_change() - self.state["at"])

    def _last_change(self) -> float:
        return max(
            path.lstat().st_mtime
            for path in self._folder.path.rglob("*")
            if self._folder.own not in (path, *path.parents)
        )

    def seconds(self) -> float:
        """Return how long the program has run, not counting a launcher's wait."""
        if not self.state["announces"]:
            return float(time.time() - self.state["at"])
        if "began" not in self.state and (self._folder.own / "started").exists():
            self.note(began=time.time())
        return float(time.time() - self.state.get("began", time.time()))

    def written_logs(self) -> list[Path]:
        """Return its logs, and last any that the program has named itself, the latest first."""
        own = [
            each
            for pattern in ("log*", "*.log")
            for each in self._folder.path.glob(pattern)
            if each.is_file()
        ]
        recent = (
            each for each in own if each.stat().st_mtime >= self.state["at"] - 0.02 and each not in self.logs
        )
        return [*self.logs, *sorted(recent, key=lambda each: -each.stat().st_mtime)[:1]]

    def exit_status(self) -> tuple[int, bool] | None:
        """Return the exit status and whether a signal came; None if the wrapper was killed or still runs."""
        try:
            code, signalled = self._exit_file.read_text().split()
            return int(code), signalled == "1"
        except (FileNotFoundError, ValueError):
            return None

    def wait(self, seconds: float) -> bool:
        """Wait a while, and say whether the program and all that it started have ended."""
        deadline = time.monotonic() + seconds
        if self._child is not None and not self._exited.wait(seconds):
            return False
        while self._alive():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        return True

    def idle_daemons(self) -> list[str]:
        """Return the names of what an ended program has left, if all that is detached and does nothing."""
        if self.exit_status() is None or not self._reachable:
            return []
        with contextlib.suppress(psutil.Error, OSError):
            left, before = self._processes(), stamps_in(self._folder)
            if all(os.getsid(each.pid) != self.state["pid"] for each in left):
                busy = [sum(each.cpu_times()[:4]) for each in left]
                if not self.wait(_IDLE) and (left, before) == (self._processes(), stamps_in(self._folder)):
                    is_idle = busy == [sum(each.cpu_times()[:4]) for each in left]
                    return [f"{each.name()} (process {each.pid})" for each in left] * is_idle
        return []

    def _alive(self) -> bool:
        if self.state.get("daemons"):
            return False
        if not self._reachable:  # out of sight, it counts as dead once its files rest
            return (
                self.exit_status() is None
                and not is_local(self.state)
                and abs(time.time() - self._last_change()) < SILENCE
            )
        if self._child is None and is_running(self.state):
            return True
        try:
            os.killpg(self.state["pid"], 0)
        except (ProcessLookupError, PermissionError):
            if not self._log_is_held():
                return False
        return bool(self._processes())

    def _log_is_held(self) -> bool:
        """Say whether some process still has the program's standard output."""
        try:
            with self.logs[-1].open("ab") as log:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _processes(self) -> list[psutil.Process]:
        """Return its living processes. A session's number is trusted only while we know it for ours."""
        ours = self._child is not None or is_running(self.state)
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                member = (ours and os.getsid(process.pid) == self.state["pid"]) or process.environ().get(
                    _MARK
                ) == self.state["mark"]
                if member and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def end(self, number: signal.Signals | None, grace: float) -> None:
        """Signal the program, if a signal is given, and kill what is left of it after `grace` seconds."""
        if number is not None and self._reachable:
            signals.send(self._processes(), number)
        while not self.wait(grace):
            signals.send(self._processes() if self._reachable else [], signal.SIGKILL)
            grace = 0.2
