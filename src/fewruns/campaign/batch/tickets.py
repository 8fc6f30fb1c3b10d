"""What a batch job is to do, as plain data in its run's folder. It is there from submission to collection."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from fewruns.campaign.record import RunFolder
from fewruns.files import Damaged, read_json, write_json

_NAME, _BEGAN = "job.json", "job.began"
_TYPES = {"token": str, "serial": int, "model": str, "earlier": list}
LOG = "job.log"


def read(folder: RunFolder) -> dict[str, Any] | None:
    """Return a run's ticket. Its "id" is the batch system's, once that has taken the job."""
    with contextlib.suppress(FileNotFoundError, Damaged):
        return read_json(folder.own / _NAME, _TYPES)
    return None


def write(folder: RunFolder, ticket: dict[str, Any]) -> None:
    """Give a run a ticket. A job whose token is another ends at once."""
    write_json(folder.own / _NAME, ticket)


def remove(folder: RunFolder) -> None:
    """Take a run's ticket away."""
    (folder.own / _NAME).unlink(missing_ok=True)


def begin(folder: RunFolder, ticket: Mapping[str, Any]) -> None:
    """Note that a ticket's job has come to its run."""
    (folder.own / _BEGAN).write_text(ticket["token"])


def has_begun(folder: RunFolder, ticket: Mapping[str, Any]) -> bool:
    """Say whether a ticket's job has come to its run."""
    return (folder.own / _BEGAN).exists() and (folder.own / _BEGAN).read_text() == ticket.get("token")
