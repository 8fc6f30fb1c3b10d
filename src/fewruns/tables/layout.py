"""How a text table is laid out: what parts its cells, where its names stand, and where its rows begin."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from fewruns.errors import InputError
from fewruns.tables.cells import SPREADSHEET_ERROR, decimal_mark, looks_numeric, number
from fewruns.tables.header import Header

COMMENTS = ("#", "%", "!", "@", "//", "&")
BLANKS = " "
_DELIMITERS = ("\t", ";", ",", "|", BLANKS)  # the first wins a tie
_SAMPLE = 60  # lines that decide the layout
_SAMPLE_CELLS = 4000  # and fewer lines of a wide table
_BARE = re.compile(r" *[-+]?\.?\d[-+.,\deE ]*")
_IN_BARE_ROWS = b"0123456789-+.,eE \n"
_BRACKETS = str.maketrans("()", "  ")
_NAME_AND_UNIT = re.compile(r'"[^"]*"|\S+(?:\s(?:\[[^\]]*\]|\([^)]*\)))?')
_UNIT_ALONE = re.compile(r"|-|\[.*\]|\(.*\)")
_XVG_NAME = re.compile(r'@\s*(?:xaxis\s+label|s(\d+)\s+legend)\s+"(.*)"')


@dataclass(frozen=True)
class Layout:
    """`first` counts the lines before the rows. `numeric` lists the columns that mostly hold numbers."""

    header: Header
    delimiter: str
    decimal: str
    first: int
    numeric: frozenset[int]
    rows_seen: int


def is_comment(line: str) -> bool:
    """Say whether a line is a comment. A spreadsheet's #VALUE! is a cell."""
    text = line.lstrip(' \t"')
    return text.startswith(COMMENTS) and not SPREADSHEET_ERROR.match(text)


def split(line: str, delimiter: str) -> list[str]:
    """Return a line's cells, without blank ones at its end. OpenFOAM's vectors lose their brackets."""
    if delimiter == BLANKS and '"' not in line:
        return line.partition(" #")[0].translate(_BRACKETS).split()
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def find_layout(lines: Sequence[str], source: str) -> Layout | None:
    """Work out the layout from a file's first lines. Return None if they hold no numbers."""
    if layout := _plain_layout(lines, source):
        return layout
    candidates = [line for line in lines if not is_comment(line) and re.search(r"\d", line)]
    if not candidates:
        return None
    count = min(_SAMPLE, max(4, _SAMPLE_CELLS * 8 // len(candidates[-1])))
    sample = candidates[-count:]  # the last ones are past any title
    delimiter = _delimiter(sample, lines, source)
    rows = [cells for line in sample if any(map(looks_numeric, cells := split(line, delimiter)))]
    if not rows:
        return None
    width = _usual_width(rows)
    numeric = _numeric_columns([row for row in rows if len(row) == width])
    first = next((i for i, line in enumerate(lines) if _is_row(line, delimiter, width, numeric)), None)
    if first is None:
        return None
    header, first = _header(lines[:first], delimiter, width, numeric, source)
    cells = [cell for row in rows for cell in row]
    decimal = decimal_mark(cells, usual="," if delimiter == ";" else None)
    if decimal is None:
        example = next(cell for cell in cells if "," in cell and looks_numeric(cell))
        raise InputError(
            f'in {source}, the comma in "{example.strip()}" could mark decimals or thousands. '
            "Save the numbers with a decimal point and no separator of thousands."
        )
    return Layout(header, delimiter, decimal, first, numeric, len(rows))


def _plain_layout(lines: Sequence[str], source: str) -> Layout | None:
    """Return the layout of what most programs write: lines of names, and then rows of bare numbers alone."""
    first = next((index for index, line in enumerate(lines[:_SAMPLE]) if _BARE.fullmatch(line)), None)
    body = "" if first is None else "\n".join(lines[first:]).rstrip("\n")
    if first is None or "." not in body or body.encode().translate(None, _IN_BARE_ROWS):
        return None
    delimiter = "," if "," in body else BLANKS
    width, count = len(split(lines[first], delimiter)), body.count("\n") + 1
    if (body.count(",") + count if delimiter == "," else len(body.split())) != count * width:
        return None
    ends = (cell for line in (lines[first], body.rpartition("\n")[2]) for cell in split(line, delimiter))
    if any(number(cell) is None for cell in ends):  # a date, or a decimal comma
        return None
    header, above = _header_above(tuple(lines[:first]), delimiter, width)
    if header is None:
        return None
    return Layout(replace(header, source=source), delimiter, ".", above, frozenset(range(width)), count)


@lru_cache(maxsize=64)
def _header_above(above: tuple[str, ...], delimiter: str, width: int) -> tuple[Header | None, int]:
    """A study's runs all write the same header. One that hides a row with gaps is no plain one."""
    numeric = frozenset(range(width))
    if any(_is_row(line, delimiter, width, numeric) for line in above):
        return None, 0
    return _header(above, delimiter, width, numeric, "")


def _delimiter(sample: Sequence[str], lines: Sequence[str], source: str) -> str:
    """Choose the delimiter that leaves most digits inside numbers."""

    def digits(delimiter: str) -> int:
        cells = (cell for line in sample for cell in split(line, delimiter))
        return sum(len(re.sub(r"\D", "", cell)) for cell in cells if looks_numeric(cell))

    present = [d for d in _DELIMITERS if d == BLANKS or 2 * sum(d in line for line in sample) >= len(sample)]
    # Blanks also part a label such as "run 12", so they must win clearly.
    best = max(present, key=lambda each: digits(each) * (0.7 if each == BLANKS else 1))
    if best != "," or not all(re.fullmatch(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*", line) for line in sample):
        return best
    names = [line for line in lines[: lines.index(sample[0])] if re.search(r"[^\W\deE]", line)]
    if not names:
        raise InputError(
            f'in {source}, "{sample[0].strip()}" could be two numbers, or one with a decimal comma. '
            "Put a line of column names above the numbers."
        )
    return "," if "," in names[-1] else ";"


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    """Return the width of the rows that hold most of the numbers."""
    numbers: Counter[int] = Counter()
    for row in rows:
        numbers[len(row)] += sum(map(looks_numeric, row))
    return max(numbers, key=lambda width: (numbers[width], width))


def _numeric_columns(rows: Sequence[Sequence[str]]) -> frozenset[int]:
    def words(column: Sequence[str]) -> int:
        return sum(number(cell) is None and not looks_numeric(cell) for cell in column)

    columns = enumerate(zip(*rows, strict=True))
    return frozenset(i for i, cells in columns if sum(map(looks_numeric, cells)) >= max(words(cells), 1))


def _is_row(line: str, delimiter: str, width: int, numeric: frozenset[int]) -> bool:
    cells = [] if is_comment(line) else split(line, delimiter)
    inside = [cell for index, cell in enumerate(cells) if index in numeric]
    fits = len(cells) == width or (delimiter != BLANKS and len(cells) > 1)
    return (
        fits
        and any(map(looks_numeric, inside))
        and all(looks_numeric(c) or number(c) is not None for c in inside)
    )


def readings(line: str, delimiter: str) -> Iterator[list[str]]:
    """Yield the ways in which a line may part into names."""
    text = line.strip("\r\n").lstrip(" #%!/") if is_comment(line) else line
    if delimiter != BLANKS:
        yield [cell.strip(" #") for cell in split(text, delimiter)]
    if delimiter == BLANKS or is_comment(line):
        text = re.sub(r"^\s*[A-Za-z]+\s*[:=]\s", "", text).strip()  # as in "columns: t Q"
        for cells in (
            _NAME_AND_UNIT.findall(text),
            re.split(r"\s*\t\s*|\s{2,}", text),
            split(text, BLANKS),
            text.split(","),
        ):
            yield [cell.strip(' ",') for cell in cells]


def _header(
    above: Sequence[str], delimiter: str, width: int, numeric: frozenset[int], source: str
) -> tuple[Header, int]:
    """Find the names among the lines above the first row, and the line after a bare header."""
    if legends := [match for line in above if (match := _XVG_NAME.match(line))]:
        return Header(source, width, [_xvg_names(above, legends, width)]), len(above)
    found: list[tuple[int, list[str]]] = []
    for index, line in enumerate(above):
        for cells in readings(line, delimiter):
            fits = len(cells) == width or (delimiter != BLANKS and delimiter in line and len(cells) > width)
            named = [
                cell for position, cell in enumerate(cells) if position in numeric and re.search(r"\w", cell)
            ]
            if fits and 2 * sum(map(looks_numeric, named)) < len(named):
                found.append((index, cells))
                break
    if not found:
        last = next((line.strip() for line in reversed(above) if line.strip()), "")
        remark = (
            f'Its rows have {width} cells, and "{last[:80]}" above them does not part into as many names.'
        )
        return Header(source, width, remark=remark if last else ""), len(above)
    bare = [index for index, _ in found if not is_comment(above[index])]
    found.sort(key=lambda entry: (all(map(_UNIT_ALONE.fullmatch, entry[1])), entry[0] not in bare, -entry[0]))
    rows = [cells for _, cells in found[:3]]
    return Header(source, max(map(len, rows)), rows), max(bare) + 1 if bare else len(above)


def _xvg_names(above: Sequence[str], legends: Sequence[re.Match[str]], width: int) -> list[str]:
    names = [""] * width
    for line in above:
        if width == 2 and (label := re.match(r'@\s*yaxis\s+label\s+"(.*)"', line)):
            names[1] = label[1]
    for legend in legends:
        if (index := 0 if legend[1] is None else int(legend[1]) + 1) < width:
            names[index] = legend[2]
    return names
