"""Lengths of wall time, as people and Slurm write them."""

from __future__ import annotations

import re

from fewruns.arrays import check_number
from fewruns.errors import InputError

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0}
_PART = re.compile(r"(\d+(?:\.\d*)?)\s*(d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?\s*")
_SLURM = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")


def seconds(what: str, given: str | float) -> float:
    """Return the seconds in a number of seconds, "23h30m" or "1-12:00:00"."""
    if isinstance(given, str):
        text = given.strip().lower()
        if clock := _SLURM.fullmatch(text):
            given = sum(
                int(part or 0) * unit for part, unit in zip(clock.groups(), _UNITS.values(), strict=True)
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
