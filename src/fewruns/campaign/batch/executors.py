"""PSI/J's executors, mended where they depart from the manuals of their systems."""

from __future__ import annotations

import importlib
import io
import re
from pathlib import Path
from typing import Any

from fewruns.campaign.batch.settings import Batch
from fewruns.campaign.durations import seconds

# When a job is ended, the shells around it must wait for it, or it is killed before its checkpoint.
# LSF begins with INT, and with USR2 at the time limit.
TRAP = "trap : TERM INT USR2"
NAME_OPTION = {"slurm": "job-name", "pbs": "N", "lsf": "J"}
_CLASSES = {"slurm": "Slurm", "pbs": "PBS", "lsf": "Lsf"}
_GONE = re.compile(r"Job has finished|Unknown Job Id")


def _mended(script: str, batch: Batch) -> str:
    """Return a job script that asks for threads and GPUs under PBS, and for nodes as any LSF knows them."""
    ranks, threads = batch.tasks // batch.nodes, batch.threads or 1
    gpus = f":ngpus={ranks * batch.gpus}" if batch.gpus else ""
    cores = f" affinity[core({threads})]" * (threads > 1)
    for line, new in {
        r"(?=exec &>>)": f"{TRAP}\n",
        r"#PBS -l select=.*": f"#PBS -l select={batch.nodes}:ncpus={ranks * threads}:mpiprocs={ranks}"
        f":ompthreads={threads}{gpus}",
        r"#BSUB -nnodes .*": f'#BSUB -R "span[ptile={ranks}]{cores}"',
        r"#BSUB -G .*": "",  # a user group, which is no account
    }.items():
        script = re.sub(f"(?m)^{line}", new, script, count=1)
    return script


def executor_for(batch: Batch, work: Path) -> Any:
    """Return an executor whose jobs run their command as it is, with no launcher of PSI/J's."""
    module, name = importlib.import_module(f"psij.executors.batch.{batch.system}"), _CLASSES[batch.system]

    class Executor(getattr(module, f"{name}JobExecutor")):  # type: ignore[misc]
        _NAME_ = batch.system

        def generate_submit_script(self, job: Any, context: Any, file: Any) -> None:
            context["psij"]["launch_command"] = [job.spec.executable, *job.spec.arguments]
            super().generate_submit_script(job, context, text := io.StringIO())
            file.write(_mended(text.getvalue(), batch))

        def get_submit_command(self, job: Any, script: Path) -> list[str]:
            """LSF reads the directives only of a script that comes on its standard input."""
            words: list[str] = super().get_submit_command(job, script)
            return ["sh", "-c", '"$0" < "$1"', *words] if batch.system == "lsf" else words

        def get_status_command(self, ids: Any) -> list[str]:
            """PSI/J fails on many of the reasons for a job's state, so we keep them from it."""
            return [word.replace(",Reason", ",JobID") for word in super().get_status_command(ids)]

        def parse_status_output(self, status: int, text: str) -> Any:
            return super().parse_status_output(status, re.sub(r'(_REASON"\s*:\s*)"[^"]*"', r'\1""', text))

        def _get_message(self, reason: str) -> str:
            return reason

        def process_cancel_command_output(self, status: int, text: str) -> None:
            if not _GONE.search(text):
                super().process_cancel_command_output(status, text)

    poll = seconds("poll", batch.poll)
    config = getattr(module, f"{name}ExecutorConfig")(
        work_directory=work,
        queue_polling_interval=poll,
        initial_queue_polling_delay=min(poll, 0.2),
        queue_polling_error_threshold=10**9,  # a queue that does not answer has not lost our jobs
    )
    return Executor(url=None, config=config)
