"""Lengths of wall time, as people and Slurm write them."""

from __future__ import annotations

import re

from fewruns.arrays import check_number
from fewruns.errors import InputError

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0}
_PART = re.compile(r"(\d+(?:\.\d*)?)\s*(d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?\s*")
# With days, Slurm's fields count from the hours; without, from the seconds.
_SLURM = re.compile(r"(?:(\d+)-(\d+)(?::(\d\d?))?|(?:(\d+):)?(\d+)(?=:))(?::(\d\d?))?")
_SLURM_UNITS = (86400, 3600, 60, 3600, 60, 1)


def seconds(what: str, given: str | float) -> float:
    """Return the seconds in a plain number, in "23h30m", or in Slurm's "90:00", "2-00" or "1-12:00:00"."""
    if isinstance(given, str):
        text = given.strip().lower()
        if clock := _SLURM.fullmatch(text):
            given = sum(
                int(part or 0) * unit for part, unit in zip(clock.groups(), _SLURM_UNITS, strict=True)
            )
        elif re.fullmatch(r"\d+(\.\d*)?", text):
            given = float(text)
        elif text and not _PART.sub("", text):
            given = sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(text))
        else:
            raise InputError(
                f'{what} is "{given}", but must be a time such as "90s", "6h", "23h30m" or "1-12:00:00".'
            )
    return check_number(what, given, above=0)


def working_time(walltime: float) -> float:
    """Return the seconds after which runs are ended: a minute before the wall time, or a tenth of it."""
    return walltime - min(walltime / 10, 60.0)
