"""Numbers in a program's log or JSON file, by a key or a pattern. The last one counts."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from fewruns.errors import RunError, did_you_mean, listing
from fewruns.tables.cells import EITHER, number
from fewruns.tables.decoding import read_text

_FORTRAN_IN_JSON = re.compile(r'("(?:\\.|[^"\\])*")|([-+]?[\d.][\w.+-]*)')
# What may stand before a label: nothing; a mark; or an earlier value, which two blanks part from its unit.
_BEFORE_LABEL = re.compile(
    r"(?:^\s*|[^\w\s.\-/()\[\]]\s*|(?:[)\]\-]|\W\.|\d\.)\s+|(?:^|\s)[(\[]"
    r"|(?<![\w.])\.?\d[-+.\w]*\s+|\d.*(?:\t|  )\s*)$"
)
_POWER_OF_TEN = re.compile(r"(?<=\d)(?: ?[x×*] ?10(?:\^|\*\*)[({]?([-+]?\d+)[)}]?| [eE]([-+]\d+))")
_LABEL = re.compile(r"(?:[^\W\d][\w.-]* )*[^\W\d][\w.-]*(?=[ \t]*[=:])")
_LONGEST_JSON = 1 << 28  # bytes


def numbers(text: str, path: str, decimal: str | None) -> Any:
    """Return the number or the vector that a piece of text is."""
    text = text.strip().strip("[](),").strip()
    if decimal is None and "," in text and EITHER.fullmatch(text):
        raise RunError(
            f'{path} has "{text}", whose comma could mark decimals or thousands. Set decimal = "," for '
            'decimals, or decimal = "." for thousands.'
        )
    cells = re.split(r"[\s;]+|,\s+", text)
    if decimal != ",":
        cells = [part for cell in cells for part in (cell.split(",") if _is_list(cell) else [cell])]
    values = [number(cell, decimal or ".") for cell in cells]
    if None in values:
        hint = ' For a decimal comma, set decimal = ",".' * (number(text, ",") is not None)
        raise RunError(f'{path} has "{text[:60]}" where a number is expected.{hint}')
    return values[0] if len(values) == 1 else values


def _is_list(cell: str) -> bool:
    return "," in cell and ("." in cell or cell.count(",") > 1) and number(cell) is None


def last_match(stretches: Iterable[str], pattern: str, path: str, decimal: str | None) -> Any:
    """Return what the group of a pattern's last match holds. A file's `stretches` come last one first."""
    for text in stretches:
        if matches := re.findall(pattern, text, re.MULTILINE):
            return numbers(matches[-1], path, decimal)
    raise RunError(f"nothing in {path} matches the pattern {pattern}")


def look_up(stretches: Callable[[], Iterable[str]], key: str, *, path: str, decimal: str | None) -> Any:
    """Return a key's value in a JSON file, in the last JSON line of a log, or in a line like `key = 1.5`."""
    labels: list[str] = []
    lacking = None
    for index, text in enumerate(stretches()):
        text = text.strip()
        is_json = not index and (path.endswith(".json") or text.startswith("{"))
        try:
            for content in _objects(text, path, is_json):
                return _descend(content, key, path, decimal)
        except RunError as error:
            if is_json:
                raise
            lacking = lacking or error
        if (value := _assigned(text, key)) is not None:
            return numbers(_leading_numbers(value, decimal), path, decimal)
        labels = labels or list(dict.fromkeys(_LABEL.findall(text[-10_000:])))
    longer = [label for label in labels if label.endswith(f" {key}")]
    hint = f' A key is a whole label, such as "{longer[-1]}".' if longer else did_you_mean(key, labels)
    raise lacking or RunError(f'{path} has no line like "{key} = 1.5".{hint}')


def _objects(text: str, path: str, is_json: bool) -> Iterator[Any]:
    """Yield the text as JSON, or else its last line in braces, also with Fortran's numbers mended."""

    def candidates() -> Iterator[str]:
        yield from [text, _FORTRAN_IN_JSON.sub(_as_json, text)] if is_json and text[:1] in "{[" else ()
        for line in re.findall(r"(?m)^\{.*\}[ \t]*$", text)[-1:] if "{" in text else ():
            yield _FORTRAN_IN_JSON.sub(_as_json, line)
        if is_json and len(text) < Path(path).stat().st_size < _LONGEST_JSON:
            yield read_text(Path(path))

    fault: object = "it is empty"
    for candidate in candidates():
        try:
            yield json.loads(candidate)
        except ValueError as error:
            fault = error
    if is_json:
        raise RunError(f"{path} is not whole JSON of under {_LONGEST_JSON >> 20} MB ({fault}).")


def _as_json(match: re.Match[str]) -> str:
    value = None if match[1] else number(match[2])
    return match[0] if value is None else json.dumps(value)


def _descend(content: Any, key: str, path: str, decimal: str | None) -> Any:
    for part in [key] if isinstance(content, dict) and key in content else key.split("."):
        if (
            isinstance(content, list)
            and re.fullmatch(r"-?\d+", part)
            and -len(content) <= int(part) < len(content)
        ):
            content = content[int(part)]
        elif isinstance(content, dict) and part in content:
            content = content[part]
        else:
            known = list(content) if isinstance(content, dict) else []
            raise RunError(
                f'{path} has no key "{key}". Its keys there are {listing(known) or "none"}.'
                + did_you_mean(part, known)
            )
    return numbers(content, path, decimal) if isinstance(content, str) else content


def _assigned(text: str, key: str) -> str | None:
    """Return the rest of the last line on which the key is a whole label: "viscous drag" is not "drag"."""
    bare, at = None, len(text)
    while (at := text.rfind(key, 0, at)) >= 0:
        end = text.find("\n", at) % (len(text) + 1)
        before, after = text[text.rfind("\n", 0, at) + 1 : at], text[at + len(key) : end]
        if after.lstrip(" \t")[:1] in ("=", ":") and _BEFORE_LABEL.search(before[-200:]):
            if not before.lstrip().startswith("#"):
                return after.lstrip(" \t")[1:]
            bare = after.lstrip(" \t")[1:] if bare is None else bare  # a comment counts if nothing else does
        if bare is None and not before.strip() and re.match(r"[ \t]+[-+(\[]?(\.?\d|(?i:nan|inf))", after):
            bare = after
    return bare


def _leading_numbers(text: str, decimal: str | None) -> str:
    """Return the numbers at the start of a text, without a unit, a remark in brackets or the next label."""
    cells = _POWER_OF_TEN.sub(r"e\1\2", text).split()
    for index, cell in enumerate(cells[1:], 1):
        value = number(cell.strip("[](),;"), decimal or ".")
        is_dash = value is not None and math.isnan(value) and "nan" not in cell.lower()
        if value is None or is_dash or (cell[0] in "([" and cells[0] not in ("(", "[")):
            cells = cells[:index]
            break
        if cells[index - 1][-1] in ")]":
            cells = cells[:index]
            break
    return " ".join(cells).rstrip(";") or "nothing"
