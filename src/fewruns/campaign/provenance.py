"""One model to a folder: whether the stored runs are of the present model, and if not, what has changed."""

from __future__ import annotations

from collections.abc import Mapping

from fewruns.campaign.digests import RESTART, model_digest
from fewruns.campaign.model import Model
from fewruns.campaign.python.usage import ABSENT, name_of
from fewruns.campaign.record import Record
from fewruns.campaign.store import Replica, Store
from fewruns.errors import InputError, listing

_MODEL = "the model"  # its key among the accepted digests; the other keys are files


class Provenance:
    """Compares a model, whose parts have the digests in `identity`, with those in a store's records.

    study.json names the parts, and lists the digests that the user has accepted as one. Each record has its
    own digests, so the loss of that file lets no other model in.
    """

    def __init__(self, store: Store, model: Model, identity: Mapping[str, str]) -> None:
        self._store, self._model, self._identity = store, model, identity
        self.digest = model_digest(identity)
        self._used: dict[str, set[str]] = {}
        self._written: set[str] = set()
        self._latest: set[str] = set()
        for each in store.replicas:
            self.take_in(each.stored)

    def take_in(self, record: Record) -> None:
        """Note the files that a run has read and written. One that any run writes is no part of the model."""
        self._written.update(record.wrote)
        for key, value in record.used.items() if record.has_result else ():
            self._used.setdefault(key, set()).add(value)
        self._latest = (
            {key for key, value in record.used.items() if value != ABSENT}
            if record.has_result
            else self._latest
        )

    def _same(self, key: str, now: str) -> set[str]:
        accepted = self._store.about["accepted"].get(key, ())
        return {now, *accepted} if now in accepted else {now}

    def is_present(self, record: Record) -> bool:
        """Say whether a run was made by this model, as far as its digest tells."""
        return record.model in self._same(_MODEL, self.digest)

    def changed_files(self, among: set[str] | None = None) -> dict[str, str]:
        """Return the present digest of each file that a run has read with other content."""
        now = {
            key: self._model.digest_of(key)
            for key in (self._used.keys() if among is None else among) - self._written
        }
        return {
            key: value for key, value in now.items() if value and self._used[key] - self._same(key, value)
        }

    def _made(self) -> list[Replica]:
        return [
            each
            for each in self._store.replicas
            if each.stored.has_result and each.stored.ending != "imported"
        ]

    def changes(self) -> list[str]:
        """Return the parts in which the model differs from the one whose results are here."""
        made, before, now = self._made(), self._store.about["model"], self._identity
        if not made:
            return []
        parts = [part for part in {**before, **now} if before and before.get(part) != now.get(part)]
        # Gaining or losing a way to go on does not change what a run computes.
        parts = [part for part in parts if part != RESTART or (part in before and part in now)]
        same = self._same(_MODEL, self.digest)
        if not parts and (others := [each.folder.name for each in made if each.stored.model not in same]):
            parts = [f"the model of the runs {listing(others)}"]
        for key, value in sorted(self.changed_files().items()):
            readers = [each for each in made if key in each.stored.used]
            odd = [each.folder.name for each in readers if each.stored.used[key] != value]
            parts.append(name_of(key) + f" (for the runs {listing(odd)})" * (len(odd) < len(readers)))
        return list(dict.fromkeys(parts))

    def refusal(self) -> str:
        """Return why the model may not add to the store, or nothing."""
        store = self._store
        if not (changed := self.changes()):
            return ""
        accept = "(--accept-change, or accept_change=True)"
        if store.fault and not self.changed_files():
            return (
                f"{store.fault} Without it, the runs in {store.path} cannot be shown to be of this model. "
                f"Restore it, use a new folder (--folder DIR) or, if the model is the same, say so {accept}."
            )
        return (
            f"the model has changed since the runs in {store.path} were made: {listing(changed)}. "
            "Runs of two models must not mix. Use a new folder (--folder DIR) or, if the change cannot "
            f"affect the results, accept it {accept}."
        )

    def adopt(self, names: list[str], *, accept_change: bool) -> None:
        """Make the folder this model's, unless it holds the results of another."""
        store, about = self._store, self._store.about
        facts = {"inputs": names, "model": dict(self._identity)}
        if refusal := self.refusal():
            if not accept_change:
                raise InputError(refusal)
            same = {key: self._used[key] | {value} for key, value in self.changed_files().items()}
            same[_MODEL] = {self.digest, *(each.stored.model for each in self._made())}
            facts["accepted"] = about["accepted"] | {key: sorted(each) for key, each in same.items()}
        if store.fault or any(about[key] != value for key, value in facts.items()):
            store.update(**facts)

    def check_files(self) -> None:
        """Refuse to go on if a file that the latest runs have read has been edited under the study."""
        if changed := self.changed_files(self._latest):
            raise InputError(
                f"{listing(map(name_of, sorted(changed)))} changed while the study ran, and later runs would "
                "be of another model. Put it back and run again."
            )
