"""A model with its results folder, ready to be opened as a campaign."""

from __future__ import annotations

import errno
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from fewruns.campaign.campaign import Campaign
from fewruns.campaign.engines import Compute
from fewruns.campaign.external.program import Program
from fewruns.campaign.external.sources import source_of
from fewruns.campaign.formulas import Formulas
from fewruns.campaign.ledger import Ledger
from fewruns.campaign.model import Model
from fewruns.campaign.provenance import Provenance
from fewruns.campaign.python.function import PythonModel
from fewruns.campaign.store import Store
from fewruns.errors import InputError, RunError
from fewruns.inputs.joint import Inputs


class Session:
    """Without a `folder`, the runs last only as long as this object."""

    def __init__(
        self,
        model: Program | Callable[..., Any],
        folder: str | PathLike[str] | None,
        compute: Compute,
        *,
        retries: int = 0,
        outputs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(model, Program) and not callable(model):
            raise InputError(
                f"the model must be a function, a generator function or a Program, not {model!r:.60}."
            )
        if isinstance(model, Program) and (retries or compute.timeout):
            raise InputError("give a program's timeout and retries to Program itself.")
        self.model: Model = model if isinstance(model, Program) else PythonModel(model, retries=retries)
        sources = {name: source_of(name, given) for name, given in (outputs or {}).items()}
        for name in (name for name, source in sources.items() if source.formula is None):
            raise InputError(
                f"outputs.{name} needs a formula. A Python model returns its other outputs itself, and a "
                "Program has its own."
            )
        own = model.formulas if isinstance(model, Program) else {}
        self.formulas = Formulas(own | {name: str(source.formula) for name, source in sources.items()})
        self.compute = compute
        self.folder = None if folder is None else Path(folder).resolve()
        self._scratch: Path | None = None
        self._identity: dict[str, str] | None = None

    @property
    def identity(self) -> dict[str, str]:
        """The model's digests. A folder that dies with this object has only one model."""
        if self._identity is None:
            self._identity = self.model.identity() if self.folder else {}
        return self._identity

    def store(self) -> Store:
        """Return the store, not yet loaded."""
        if self.folder is None and self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="fewruns-"))
            weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        return Store(self.folder or self._scratch, durable=self.folder is not None)  # type: ignore[arg-type]

    def check(self, inputs: Inputs) -> None:
        """Refuse a model, or a formula, that does not fit these inputs."""
        self.model.check(inputs)
        self.formulas.check(inputs, self.model.outputs)

    def read(self, inputs: Inputs, **options: Any) -> Ledger:
        """Return what the store holds, without disturbing it. The options are those of `Ledger`."""
        (store := self.store()).load()
        store.check_inputs(inputs)
        return self._ledger(Provenance(store, self.model, self.identity), store, inputs, options)

    def _ledger(
        self, provenance: Provenance, store: Store, inputs: Inputs, options: dict[str, Any]
    ) -> Ledger:
        ledger = Ledger(store, provenance, self.model, inputs, formulas=self.formulas, **options)
        if self.formulas.texts and self.model.outputs is None and ledger.has_result:
            self.formulas.check(inputs, {name: None for run in ledger.rows.values() for name in run.outputs})
        return ledger

    @contextmanager
    def claimed(self, inputs: Inputs, *, accept_change: bool = False, **options: Any) -> Iterator[Ledger]:
        """Hold the store for this model. The options are those of `Ledger`."""
        store = self.store()
        try:
            with store.claimed():
                store.check_inputs(inputs)
                provenance = Provenance(store, self.model, self.identity)
                provenance.adopt(list(inputs.names), accept_change=accept_change)
                (ledger := self._ledger(provenance, store, inputs, options)).keep()
                yield ledger
        except OSError as error:
            remedy = "Make room" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Mend that"
            where = error.filename or store.path
            raise RunError(
                f"{where}: {error.strerror or error}. {remedy} and run again; the finished runs are kept."
            ) from error

    @contextmanager
    def campaign(self, ledger: Ledger, **options: Any) -> Iterator[Campaign]:
        """Run a campaign in a claimed store. The options are those of `Campaign`."""
        with self.compute.engine(self.model, ledger.store) as engine:
            campaign = Campaign(ledger, engine, **options)
            with campaign.active():
                yield campaign
