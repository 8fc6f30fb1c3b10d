"""Consistent Physical Objects, the files that the codes of the Multiscale Fusion Workflow exchange."""

from fewruns.tokamak.cpo.hooks import reader, writer
from fewruns.tokamak.cpo.parsing import Cpo, read
from fewruns.tokamak.cpo.writing import write

__all__ = ["Cpo", "read", "reader", "write", "writer"]
