"""A command line, with the inputs filled in. Input values never pass through a shell."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from fewruns.campaign.external.templates import Text
from fewruns.errors import InputError

_PLACEHOLDER = re.compile(r"\{\{.*?\}\}")
_SHELL_SYNTAX = re.compile(r"[|&;<>`$*?~\n(]|^\s*\w+=")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh")


class Command:
    """A string or a list of words. A string with shell syntax and no inputs in it runs under /bin/sh."""

    def __init__(self, given: str | Sequence[str], what: str) -> None:
        if isinstance(given, str):
            # A placeholder is one word, whatever blanks and quotes it has inside.
            placeholders = _PLACEHOLDER.findall(given)
            masked = _PLACEHOLDER.sub("\0", given)
            try:
                words = shlex.split(masked)
            except ValueError as error:
                raise InputError(f"{what} cannot be split into words ({error}): {given}") from error
            in_shell = bool(_SHELL_SYNTAX.search(re.sub(r"'[^']*'|\"[^\"$`]*\"", "", masked)))
            self.words = [re.sub("\0", lambda _: placeholders.pop(0), word) for word in words]
        else:
            self.words, in_shell = [str(word) for word in given], False
        if not self.words:
            raise InputError(f"{what} is empty.")
        self._shell = ["/bin/sh", "-c", str(given)] if in_shell else None
        self._texts = [Text(word, what) for word in self.words]
        self.names = {name for text in self._texts for name in text.names}
        script = (
            self._texts[2:3]
            if self.words[0].rpartition("/")[2] in _SHELLS and self.words[1:2] == ["-c"]
            else []
        )
        if (in_shell and self.names) or any(text.names for text in script):
            raise InputError(
                f"{what} mixes inputs with shell syntax, but input values never pass through a shell. "
                'Put the shell part in a script and give it the inputs as arguments: "./run.sh {{ Te }}".'
            )

    @property
    def program(self) -> str | None:
        """The program that is started, unless a shell decides that."""
        return None if self._shell or self._texts[0].names else self.words[0]

    def argv(self, values: Mapping[str, Any]) -> list[str]:
        """Return the words for one run."""
        return self._shell or [text.render(values) for text in self._texts]
