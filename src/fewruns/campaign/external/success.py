"""What a good run must show, such as a steady solver's word that it has converged."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from fewruns.campaign.external.launch import Leftovers
from fewruns.campaign.external.patterns import matches
from fewruns.campaign.external.sources import checked_file
from fewruns.campaign.record import STDOUT
from fewruns.errors import InputError, check_choice
from fewruns.tables.decoding import from_the_end


@dataclass(frozen=True)
class Success:
    """A regular expression that must match somewhere in a file."""

    pattern: str
    file: str = STDOUT

    @classmethod
    def of(cls, given: str | Mapping[str, str]) -> Success:
        """Accept a pattern, or a table with a "pattern" and perhaps a "file"."""
        table = {"pattern": given} if isinstance(given, str) else dict(given)
        for key in table:
            check_choice("a key of success", key, ("pattern", "file"))
        try:
            re.compile(table["pattern"])
        except (KeyError, re.error) as error:
            raise InputError(f"success needs a pattern that is a regular expression ({error}).") from error
        return cls(table["pattern"], checked_file(table.get("file", STDOUT)))

    def lack(self, folder: Path, leftovers: Leftovers, given: Collection[str]) -> str:
        """Return why a run's last launch does not show the pattern, or nothing if it does."""
        files = [each for each in matches(folder, self.file, given) if (folder / each).is_file()]
        if not files or files[-1] in leftovers.files:
            return f"it wrote no {self.file}, in which success is looked for."
        stretches = from_the_end(str(folder / files[-1]), leftovers.logs.get(files[-1], 0))
        if any(re.search(self.pattern, text, re.MULTILINE) for text in stretches):
            return ""
        return f'{files[-1]} does not show "{self.pattern}", the sign of success.'
