"""The description of an external program, and the checks that come before any run."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fewruns.arrays import check_count
from fewruns.campaign.digests import RESTART, digest, file_digest
from fewruns.campaign.durations import seconds
from fewruns.campaign.external.command import Command
from fewruns.campaign.external.deck import Deck
from fewruns.campaign.external.reading import Reading
from fewruns.campaign.external.run import ProgramRun
from fewruns.campaign.external.settings import Settings
from fewruns.campaign.external.sources import Source, source_of
from fewruns.campaign.external.success import Success
from fewruns.campaign.external.templates import Text
from fewruns.campaign.model import Job, Outcome
from fewruns.campaign.record import Record, RunFolder
from fewruns.errors import InputError, check_choice, did_you_mean, listing
from fewruns.inputs.joint import Inputs
from fewruns.tables.meshes import Mesh
from fewruns.tables.table import Account
from fewruns.traces.timeline import Trace

Paths = Sequence[str | os.PathLike[str]]

_SCRIPTS = (".py", ".sh", ".jl", ".pl", ".r", ".m")
_LONGEST_PREVIEW = 1 << 20


class Program:
    """An external program as a model. Each run has a folder of its own, in which `command` starts.

    `outputs` maps names to a `Source`, or to its keywords. The inputs reach the program as `{{ name }}` in
    `templates`, `command` and `environment`; in `namelists`; or through a `writer`, which takes them and
    `folder` by keyword. `files` are copied into each folder; runs `share` one read-only copy of a large one.
    Paths are relative to `directory`.

    `prepare` runs once before the command and `finish` once after the run, both without the launcher.
    `success` is a pattern that a run's standard output must show, or `{"file": …, "pattern": …}`.

    When the stop rule is met, the program is ended by making its `stop_file` or else by `stop_signal`,
    and killed if it has not gone after `stop_timeout`. `restart` goes on from its checkpoint; with
    `live=False` the rule is checked only between launches. `launcher` goes before both commands, and
    `timeout` limits each launch.
    """

    def __init__(
        self,
        command: str | Sequence[str],
        *,
        outputs: Mapping[str, Source | Mapping[str, Any]],
        templates: Paths = (),
        namelists: Paths | Mapping[str, Mapping[str, str]] = (),
        files: Paths = (),
        writer: Callable[..., Any] | None = None,
        environment: Mapping[str, Any] | None = None,
        prepare: str | Sequence[str] | None = None,
        finish: str | Sequence[str] | None = None,
        success: str | Mapping[str, str] | None = None,
        share: bool = True,
        restart: str | Sequence[str] | None = None,
        launcher: str | Sequence[str] | None = None,
        timeout: str | float | None = None,
        retries: int = 0,
        live: bool = True,
        stop_file: str | None = None,
        stop_signal: str = "TERM",
        stop_timeout: str | float | None = None,
        directory: str | os.PathLike[str] = ".",
    ) -> None:
        if not outputs:
            raise InputError(
                'a program needs outputs that say where its results are, such as y = { file = "out.json", '
                'key = "y" }.'
            )
        sources = {name: source_of(name, given) for name, given in outputs.items()}
        self.formulas = {name: each.formula for name, each in sources.items() if each.formula is not None}
        sources = {name: each for name, each in sources.items() if name not in self.formulas}
        if not sources:
            raise InputError("all outputs are formulas, so nothing would be read from the program.")
        self._directory = Path(directory).resolve()
        signal_name = stop_signal.upper().removeprefix("SIG")
        check_choice(
            "stop_signal", signal_name, ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2", "XCPU", "KILL")
        )
        self.retries = check_count("retries", retries, least=0)
        self.name = command if isinstance(command, str) else shlex.join(map(str, command))
        self.seeded = False
        self.outputs = list(sources)
        self.traces = any(s.time is not None for s in sources.values()) or (
            None if any(s.reader for s in sources.values()) else False
        )
        sign = None if success is None else Success.of(success)
        files_read = {source.file for source in sources.values()} | ({sign.file} if sign else set())
        deck = Deck(
            self._directory,
            _listed(templates),
            _listed(namelists),
            _listed(files),
            writer,
            files_read,
            share=share,
        )
        variables = {
            key: Text(str(value), f"environment.{key}") for key, value in (environment or {}).items()
        }
        self._settings = Settings(
            deck=deck,
            command=Command(command, "command"),
            restart=None if restart is None else Command(restart, "restart"),
            steps={
                step: Command(given, step)
                for step, given in (("prepare", prepare), ("finish", finish))
                if given
            },
            launcher=[
                os.path.expandvars(word)
                for word in (shlex.split(launcher) if isinstance(launcher, str) else launcher or ())
            ],
            environment=variables,
            reading=Reading(sources, {*deck.fixed, *deck.filled}, sign),
            timeout=None if timeout is None else seconds("timeout", timeout),
            live=live and self.traces is not False,
            stop_file=stop_file,
            stop_signal=signal.Signals[f"SIG{signal_name}"],
            stop_timeout=(60.0 if stop_file else 10.0)
            if stop_timeout is None
            else seconds("stop_timeout", stop_timeout),
        )

    def _used(self, names: Sequence[str]) -> dict[str, set[str]]:
        settings = self._settings
        used = settings.deck.names(names) | {"command": settings.command.names}
        used |= {step: command.names for step, command in settings.steps.items()}
        return used | {text.what: set(text.names) for text in settings.environment.values()}

    def uses(self, names: Sequence[str]) -> list[str]:
        everywhere = set().union(*self._used(names).values())
        return [name for name in names if name in everywhere]

    def check(self, inputs: Inputs) -> None:
        settings, used = self._settings, self._used(list(inputs))
        everywhere = set().union(*used.values())
        for what, names in (
            used | {"restart": settings.restart.names if settings.restart else set()}
        ).items():
            for name in sorted(names - {*inputs, "seed"}):
                raise InputError(
                    f'{what} uses "{name}", which is not an input.{did_you_mean(name, inputs)} The inputs '
                    f"are {listing(inputs)}."
                )
        if unused := [name for name in inputs if name not in everywhere]:
            raise InputError(
                f"no template, namelist, command or writer uses {listing(unused)}, so it could have no "
                f"effect. Write {{{{ {unused[0]} }}}} where its value belongs, spell it as the namelist "
                "does, or remove the input."
            )
        self.seeded = "seed" in everywhere
        for command in filter(None, (settings.command, settings.restart, *settings.steps.values())):
            self._check_can_start(command)
        first = inputs.medians() | {"seed": 1}
        for each in settings.deck.filled.values():
            each.render(first)
        settings.command.argv(first)

    def _check_can_start(self, command: Command) -> None:
        deck, program = self._settings.deck, command.program
        given = {*deck.fixed, *deck.filled}
        outputs = {source.file for source in self._settings.reading.sources.values()}
        for word in command.words:
            name = os.path.normpath(word)
            is_code = (word == program and "/" in word) or name.lower().endswith(_SCRIPTS)
            if (
                is_code
                and not Path(name).is_absolute()
                and name not in given | outputs
                and (self._directory / name).is_file()
            ):
                raise InputError(
                    f"the command needs {name}, but each run has a folder of its own. "
                    f'Add "{Path(name).name if ".." in name else name}" to files.'
                )
        if (
            program
            and (source := deck.fixed.get(os.path.normpath(program)))
            and "/" in program
            and not os.access(source, os.X_OK)
        ):
            raise InputError(f"{source} is not executable. Run: chmod +x {shlex.quote(str(source))}")

    def identity(self) -> dict[str, str]:
        settings = self._settings
        parts = {"the command": digest(settings.command.words), **settings.deck.identity()}
        parts |= {
            f"environment.{key}": digest(text.source)
            for key, text in settings.environment.items()
            if not key.endswith(("_NUM_THREADS", "PATH"))
        }
        for index, path in enumerate(map(Path, settings.command.words)):
            is_code = path.suffix.lower() in _SCRIPTS or (index == 0 and not shutil.which(path.name))
            if path.is_absolute() and is_code and path.is_file():
                parts[f"the file {path}"] = file_digest(path)
        parts |= {f"the {step} step": digest(command.words) for step, command in settings.steps.items()}
        if settings.restart:
            parts[RESTART] = digest(settings.restart.words)
        return parts

    @property
    def read_by(self) -> Mapping[str, str]:
        return self._settings.reading.digests

    def digest_of(self, place: str) -> str:
        return usage.digest_of(place) if (usage := self._settings.deck.usage) else ""

    def reread(self, folder: RunFolder, record: Record, kept: dict[str, Any]) -> Record:
        settings, reading = self._settings, self._settings.reading
        if record.ending == "failed":
            found = reading.revived(folder, record, settings.fingerprint)
        else:
            found = reading.judged(folder, reading.reread(folder, record, kept), kept)
        if found is record or not (found.reason or found.missing):
            return found
        values = {**record.inputs, "seed": record.seed}
        return found.but(**settings.discreet_remarks(found.reason, found.missing, values))

    def read_traces(self, folder: RunFolder, record: Record) -> dict[str, Trace]:
        return self._settings.reading.traces(folder, record)

    def accounts(self, folder: RunFolder) -> dict[str, Account]:
        return self._settings.reading.accounts(folder)

    def meshes(self, folder: RunFolder) -> dict[str, Mesh]:
        return self._settings.reading.meshes(folder)

    def preview(self, arguments: Mapping[str, Any], seed: int) -> tuple[str, dict[str, str]]:
        settings = self._settings
        with tempfile.TemporaryDirectory() as results:
            (folder := Path(results, "runs", "0001")).mkdir(parents=True)
            if settings.deck.usage:  # a writer may start from the fixed files
                settings.deck.provide(folder)
            given = {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}
            settings.deck.write(folder, arguments, seed)
            written = [
                path
                for path in sorted(folder.rglob("*"))
                if path.is_file() and path.lstat().st_mtime_ns != given.get(path)
            ]
            files = {
                str(path.relative_to(folder)): path.read_bytes()[:_LONGEST_PREVIEW].decode(errors="replace")
                for path in written
            }
        values = {**arguments, "seed": seed}
        lines = {step: command.argv(values) for step, command in settings.steps.items()}
        lines["command"] = [*settings.launcher, *settings.command.argv(values)]
        return "\n".join(
            shlex.join(lines[each]) for each in ("prepare", "command", "finish") if each in lines
        ), files

    def execute(self, job: Job, *, afresh: bool) -> Outcome:
        return ProgramRun(self._settings, job, seeded=self.seeded).carry_out(afresh=afresh)


def _listed(paths: Any) -> Any:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
