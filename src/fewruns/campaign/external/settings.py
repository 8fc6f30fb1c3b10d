"""How a program is run."""

from __future__ import annotations

import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fewruns.campaign.digests import digest
from fewruns.campaign.external.command import Command
from fewruns.campaign.external.deck import Deck
from fewruns.campaign.external.reading import Reading
from fewruns.campaign.external.templates import Text

HIDDEN = "…"  # in place of a value of the environment, which may be a secret
_SHORTEST_SECRET = 4  # characters; a shorter value would be found in any text
_SHORTEST_START = 16


@dataclass(frozen=True)
class Settings:
    """A checked `Program`. `steps` holds the commands "prepare" and "finish", if it has them."""

    deck: Deck
    command: Command
    restart: Command | None
    steps: Mapping[str, Command]
    launcher: Sequence[str]
    environment: Mapping[str, Text]
    reading: Reading
    timeout: float | None
    live: bool
    stop_file: str | None
    stop_signal: signal.Signals
    stop_timeout: float

    @cached_property
    def fingerprint(self) -> str:
        """A digest of what makes a run's files, without how they are read."""
        variables = {key: text.source for key, text in self.environment.items()}
        prepare = [self.steps["prepare"].words] if "prepare" in self.steps else []
        return digest(self.command.words, self.deck.identity(), variables, *prepare)

    def variables(self, values: Mapping[str, Any]) -> dict[str, str]:
        """Return the environment of the run with these inputs and seed."""
        return {key: text.render(values) for key, text in self.environment.items()}

    def discreet(self, words: str, values: Mapping[str, Any]) -> str:
        """Return words that may quote a program, without any value of its environment."""
        inputs = {str(each) for each in values.values()}
        for secret in sorted(self.variables(values).values(), key=len, reverse=True) if words else ():
            if len(secret) >= _SHORTEST_SECRET and secret not in inputs:
                # A message may quote only the start of a long one.
                for length in range(len(secret), min(len(secret), _SHORTEST_START) - 1, -1):
                    words = words.replace(secret[:length], HIDDEN)
        return words

    def discreet_remarks(
        self, reason: str, missing: Mapping[str, str], values: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Return a run's "reason" and why its outputs are "missing", each made `discreet`."""
        gaps = {name: self.discreet(why, values) for name, why in missing.items()}
        return {"reason": self.discreet(reason, values), "missing": gaps}
