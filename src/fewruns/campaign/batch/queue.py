"""Slurm, PBS and LSF, through PSI/J."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from fewruns.campaign.batch.executors import NAME_OPTION, TRAP, executor_for
from fewruns.campaign.batch.settings import Batch
from fewruns.campaign.durations import seconds
from fewruns.errors import InputError, RunError, import_extra

_SHELL_SIGNS = re.compile(r"""[$`"'\\\n]""")  # PSI/J puts paths into its scripts as they are


class Queue:
    """Submits, follows and cancels jobs. One question in each `poll` seconds serves them all."""

    def __init__(self, batch: Batch, work: Path) -> None:
        self._psij, self._batch, self._work = import_extra("psij", extra="batch"), batch, work
        if sign := _SHELL_SIGNS.search(str(work)):
            raise InputError(f"batch jobs need a results folder whose path has no {sign[0]!r}: {work.parent}")
        self._executor = executor_for(batch, work)

    def submit(self, name: str, words: Sequence[str], log: Path) -> Any:
        """Return a new job that runs a command."""
        psij, batch = self._psij, self._batch
        self._work.mkdir(exist_ok=True)
        lines = [
            f"exec > {shlex.quote(str(log))} 2>&1",
            TRAP,
            f"cd {shlex.quote(str(batch.study.parent))}",
            batch.setup,
            f"exec {shlex.join(words)}\n",
        ]
        (script := log.with_suffix(".sh")).write_text("\n".join(lines), encoding="utf-8")
        options = {NAME_OPTION[batch.system]: name, **batch.options}
        spec = psij.JobSpec(
            executable="/bin/bash",
            arguments=[str(script)],
            resources=psij.ResourceSpecV1(
                node_count=batch.nodes,
                processes_per_node=batch.tasks // batch.nodes,
                cpu_cores_per_process=batch.threads,
                gpu_cores_per_process=batch.gpus,
            ),
            attributes=psij.JobAttributes(
                duration=timedelta(seconds=seconds("time", batch.time)),
                queue_name=batch.queue,
                account=batch.account,
                custom_attributes={f"{batch.system}.{key}": value for key, value in options.items()},
            ),
        )
        try:
            self._executor.submit(job := psij.Job(spec))
        except (psij.SubmitException, OSError) as error:
            raise RunError(
                f"{batch.system} did not take the job {name}: {str(error).strip()}\n"
                "Mend [batch] and run again; the jobs that it has taken go on."
            ) from error
        return job

    def attach(self, native_id: str) -> Any:
        """Return a job that an earlier driver has submitted."""
        self._executor.attach(job := self._psij.Job(), native_id)
        return job

    def cancel(self, native_id: str) -> None:
        """End a job, whether it waits or runs."""
        try:
            self._executor.cancel(self.attach(native_id))
        except (self._psij.SubmitException, OSError) as error:
            raise RunError(
                f"{self._batch.system} did not cancel job {native_id}: {str(error).strip()}"
            ) from error
