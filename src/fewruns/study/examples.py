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
    files = (path.relative_to(known[name]) for path in sorted(known[name].rglob("*")) if path.is_file())
    own = [path for path in files if not {"results", "__pycache__"} & {*path.parts}]
    for path in own:
        if (target / path).exists():
            raise InputError(f"{target / path} exists already. Name another folder.")
    for path in own:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copyfile(known[name] / path, target / path)) for path in own]
