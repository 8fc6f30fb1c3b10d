"""The files that a run's folder needs before its program starts."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from fewruns.campaign.digests import Unchanged, digest
from fewruns.campaign.external.copies import SHARED, is_intact, place
from fewruns.campaign.external.namelists import Namelist
from fewruns.campaign.external.templates import Text
from fewruns.campaign.python.reference import summary
from fewruns.campaign.python.signature import Signature
from fewruns.campaign.python.usage import Usage, Used
from fewruns.errors import InputError, RunError, did_you_mean
from fewruns.tables.decoding import read_text

_TEMPLATE_SUFFIXES = (".j2", ".jinja", ".template", ".tmpl")
_MOST_FILES = 20_000


class Deck:
    """Filled-in files, copies of fixed ones, and a `writer`'s work. Paths are relative to `directory`."""

    def __init__(
        self,
        directory: Path,
        templates: Sequence[str | os.PathLike[str]],
        namelists: Sequence[str | os.PathLike[str]] | Mapping[str, Mapping[str, str]],
        files: Sequence[str | os.PathLike[str]],
        writer: Callable[..., Any] | None,
        outputs: Collection[str],
        *,
        share: bool = True,
    ) -> None:
        self._directory, self._share = directory, share
        self.filled: dict[str, Text | Namelist] = {}
        self._modes: dict[str, int] = {}
        for given in templates:
            source, target = self._locate(given, "template")
            target = target.removesuffix(source.suffix) if source.suffix in _TEMPLATE_SUFFIXES else target
            self.filled[target], self._modes[target] = (
                Text(read_text(source), f"the template {given}"),
                source.stat().st_mode,
            )
        for given in namelists:
            source, target = self._locate(given, "namelist")
            places = namelists[str(given)] if isinstance(namelists, Mapping) else None
            self.filled[target] = Namelist(source, places, f"the namelist {given}")
        self.fixed: dict[str, Path] = {}
        for target, source in (each for given in files for each in self._fixed(given, outputs)):
            if target not in self.filled and self.fixed.setdefault(target, source) != source:
                raise InputError(
                    f"{self.fixed[target]} and {source} would both be {target} in a run's folder."
                )
        for name in set(outputs) & {*self.filled, *self.fixed}:
            raise InputError(
                f"{name} is an output, and also a file that each run is given, so an old result could pass "
                "for new. Remove it from files and templates."
            )
        self._unchanged = Unchanged(self.fixed.values())
        self._writer, self._signature = writer, writer and Signature(writer)
        self.usage = writer and Usage(writer)

    def _locate(self, given: str | os.PathLike[str], what: str) -> tuple[Path, str]:
        """Return a file, and its name in a run's folder: the same, or its last part if it lies elsewhere."""
        path = PurePath(given)
        source = Path(os.path.normpath(self._directory / path))
        if not source.exists() or (what != "file" and not source.is_file()):
            near = [each.name for each in source.parent.iterdir()] if source.parent.is_dir() else []
            raise InputError(f"the {what} {source} is not there.{did_you_mean(source.name, near)}")
        return source, source.name if path.is_absolute() or ".." in path.parts else str(path)

    def _fixed(self, given: str | os.PathLike[str], outputs: Collection[str]) -> Iterator[tuple[str, Path]]:
        """Yield a file, or each one in a folder, with its name in a run's folder."""
        source, target = self._locate(given, "file")
        if source.is_file():
            yield target, source
        count = 0
        for inside, folders, names in os.walk(source, followlinks=True):
            if (count := count + len(folders) + len(names)) > _MOST_FILES:
                raise InputError(
                    f"{source} holds over {_MOST_FILES:,} files. List only those that a run needs."
                )
            folders[:] = [
                each for each in folders if each != "__pycache__" and not _is_store(Path(inside, each))
            ]
            for path in (Path(inside, each) for each in names):
                if path.is_file() and (name := str(target / path.relative_to(source))) not in outputs:
                    yield name, path

    def names(self, inputs: Sequence[str]) -> dict[str, set[str]]:
        """Return the names that each part uses."""
        for each in self.filled.values():
            if isinstance(each, Namelist):
                each.place([*inputs, "seed"])
        used = {each.what: set(each.names) for each in self.filled.values()}
        if self._signature:
            self._signature.check(inputs, takes_all=False)
            taken = set(self._signature.names) & {*inputs, "seed"}
            used["the writer"] = taken | set(inputs) if self._signature.takes_any else taken
        return used

    def identity(self) -> dict[str, str]:
        """Return a digest of each part."""
        parts = {
            f"the template {name}": digest(each.source, sorted(each.names), *getattr(each, "moved", ()))
            for name, each in self.filled.items()
        }
        parts |= {f"the file {name}": self._unchanged[source] for name, source in self.fixed.items()}
        return parts | (self.usage.code.identity("the writer") if self.usage else {})

    def provide(self, folder: Path) -> None:
        """Give a run the fixed files that it lacks. A link, as format version 1 had, gives way to a copy."""
        self._unchanged.check()
        for name, source in self.fixed.items():
            if (target := _with_parent(folder, name)).is_symlink():
                target.unlink()
            if not target.exists():
                shared = folder.parents[1] / SHARED / self._unchanged[source]
                place(source, target, shared if self._share else None)

    def spoilt(self, folder: Path) -> str:
        """Return why a run cannot count, if it has used a shared file that some run has written to."""
        for name in self.fixed:
            shared = (folder / name).resolve()
            if (folder.parents[1] / SHARED).resolve() in shared.parents and not is_intact(shared):
                return (
                    f"a run wrote to {name}, which is so large that all runs share one copy of it. Yours is "
                    "unchanged. Set share = false, so that each run gets its own."
                )
        return ""

    def write(self, folder: Path, arguments: Mapping[str, Any], seed: int) -> Used:
        """Write the files that depend on the inputs, and return what the writer used for that."""
        for name, each in self.filled.items():
            path = _with_parent(folder, name)
            path.write_text(each.render({**arguments, "seed": seed}), encoding="utf-8")
            if self._modes.get(name, 0) & 0o100:
                path.chmod(0o755)
        if not (self._writer and self._signature and self.usage):
            return Used()
        try:
            with self.usage.watching(folder.parents[1]) as used:
                written = self._writer(**self._signature.keywords(arguments, seed, folder))
        except (OSError, InputError):
            raise
        except Exception as error:
            raise RunError(f"the writer raised {summary(error)}.") from error
        for name, text in written.items() if isinstance(written, Mapping) else ():
            (path := _with_parent(folder, name)).unlink(missing_ok=True)  # it may be a shared file
            path.write_text(text, encoding="utf-8")
        return used


def _with_parent(folder: Path, name: str) -> Path:
    path = folder / name
    if path.parent != folder:
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _is_store(folder: Path) -> bool:
    return (folder / "study.json").is_file() and (folder / "runs").is_dir()
