"""The studies that `fewruns init` writes."""

from __future__ import annotations

import shutil
from pathlib import Path

from fewruns.errors import InputError, check_choice

_PACKAGE = Path(__file__).parents[1]


def examples() -> dict[str, Path]:
    """Return each example's folder: inside the installed package, or beside the source."""
    home = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"
    return {file.parent.name: file.parent for file in sorted(home.glob("*/study.toml"))}


def describe(folder: Path) -> str:
    """Return the first line of an example's study file."""
    return (folder / "study.toml").read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


def copy_example(name: str, target: Path) -> list[Path]:
    """Write an example's files, and overwrite none."""
    check_choice("the example", name, known := examples())
    sources = [path for path in sorted(known[name].iterdir()) if path.is_file()]
    for source in sources:
        if (target / source.name).exists():
            raise InputError(f"{target / source.name} exists already. Name another folder.")
    target.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copyfile(source, target / source.name)) for source in sources]
