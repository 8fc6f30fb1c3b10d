"""How a plain table is laid out: what parts its cells, where its names stand, and where its rows begin."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from fewruns.errors import InputError
from fewruns.tables.cells import Cell, as_text, is_number, is_word
from fewruns.tables.clocks import is_date
from fewruns.tables.dialect import BLANKS, DELIMITERS, is_comment, option, split
from fewruns.tables.header import Header

_SAMPLE = 60  # lines that decide the layout
_SAMPLE_CHARACTERS = 32_000  # and fewer lines of a wide table
_NAME_AND_UNIT = re.compile(r'"[^"]*"|\S+(?:\s(?:\[[^\]]*\]|\([^)]*\)))?')
_UNIT_ALONE = re.compile(r"|-|\[.*\]|\(.*\)")
_PAIR = re.compile(r"\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?\s*")  # two whole numbers, or one with a decimal comma
_FIRST_BARE_ROW = re.compile(r"(?m)^ *[-+]?\.?\d[-+.,\deE ]*$")
_LABEL = re.compile(r'"?#\w*\d')  # such as "#3", which may begin a row
_DIGITS = str.maketrans("123456789", "0" * 9, "-+")

Row = Sequence[Cell]


@dataclass(frozen=True)
class Layout:
    """`first` counts the lines `above` the rows, and `titles` lists those that are no names or comments.

    Most rows have so many `cells`, which may be fewer than the header has names.
    """

    header: Header
    delimiter: str = BLANKS
    first: int = 0
    rows_seen: int = 0
    titles: Sequence[int] = ()
    above: frozenset[str] = frozenset()
    cells: int = 0


def find_layout(text: str, source: str, delimiter: str | None = None) -> Layout | None:
    """Work out the layout from a file's first whole lines. Return None if they hold no numbers."""
    # A study's runs all write the same names over bare numbers, so that layout is found only once.
    if (row := _FIRST_BARE_ROW.search(text, 0, 4000)) and "." in row[0]:
        body, mark = text[row.start() :], "," if "," in row[0] else BLANKS
        count, width = body.count("\n"), len(split(row[0], mark))
        cells = body.count(",") + count if mark == "," else len(body.split())
        if cells == count * width and not body.encode().translate(None, b"0123456789-+.,eE \n"):
            layout = _of_bare_rows(text[: row.start()], row[0].translate(_DIGITS), delimiter)
            return layout and replace(layout, header=replace(layout.header, source=source), rows_seen=count)
    return _best(text.split("\n")[:-1], source, delimiter)


@lru_cache(maxsize=256)
def _of_bare_rows(above: str, row: str, delimiter: str | None) -> Layout | None:
    return _best([*above.split("\n")[:-1], *[row] * (2 * above.count("\n") + 1)][:1000], "", delimiter)


def _best(lines: Sequence[str], source: str, given: str | None) -> Layout | None:
    """Take the delimiter that parts the names as it does the rows, or else that which leaves most numbers."""
    sample = [
        line for line in lines if re.search(r"\d", line) and (not is_comment(line) or _LABEL.match(line))
    ]
    if not sample:
        return None
    sample = sample[
        -min(_SAMPLE, max(4, _SAMPLE_CHARACTERS // len(sample[-1]))) :
    ]  # these are past any title
    found = []
    for mark in DELIMITERS if given is None else [given]:
        if mark in (BLANKS, given) or 2 * sum(mark in line for line in sample) >= len(sample):
            rows = [row for line in sample if any(map(is_number, row := split(line, mark)))]
            if rows and (layout := _of_lines(lines, rows, mark, source)):
                width, last = layout.header.width, rows[-1]
                is_named = (
                    bool(layout.header.rows)
                    and not all(_is_packed(row, mark) for row in rows)
                    and 2 * len(rows) >= len(sample)
                )
                numeric = sum(map(is_number, last)) / max(sum(bool(cell.strip()) for cell in last), 1)
                found.append(((is_named and mark != BLANKS and width > 1, is_named, numeric), layout))
    if not found:
        return None
    best = max(found, key=lambda each: each[0])[1]
    names = next((lines[at] for at in range(best.first)[::-1] if lines[at].strip()), "")
    is_loose = not best.header.rows or ", " in names
    if (
        given is None
        and best.delimiter == ","
        and is_loose
        and all(map(_PAIR.fullmatch, sample[-best.rows_seen :]))
    ):
        raise InputError(
            f'in {source}, "{sample[-1].strip()}" could be two numbers, or one with a decimal comma. For '
            f'two, give {option("delimiter", "comma")}; for one, give "semicolon" instead.'
        )
    return best


def _is_packed(cells: Sequence[str], delimiter: str) -> bool:
    """Say whether cells hold numbers that blanks part, so that the delimiter is not the table's own."""
    parted = [words for cell in cells if len(words := cell.split()) > 1]
    if delimiter == "\t":
        return any(all(map(is_number, words)) for words in parted)
    return delimiter == "," and 2 * sum(
        is_number(words[0]) or is_number(words[-1]) for words in parted
    ) > len(cells)


def _of_lines(lines: Sequence[str], rows: Sequence[Row], delimiter: str, source: str) -> Layout | None:
    def cells(at: int) -> Row:
        line = lines[at]
        return () if is_comment(line) and not _LABEL.match(line) else split(line, delimiter)

    quoted = any(re.fullmatch(r'"\d+"[^"]+', line) for line in lines[-3:])
    layout = arrange(
        len(lines), cells, lambda at: readings(lines[at], delimiter), rows, source, delimiter, quoted=quoted
    )
    if layout is None:
        return None
    above = frozenset(line.strip() for line in lines[: layout.first])
    return replace(layout, above=above, titles=[at for at in layout.titles if not is_comment(lines[at - 1])])


def arrange(
    count: int,
    cells: Callable[[int], Row],
    names: Callable[[int], Iterable[list[str]]],
    sample: Sequence[Row],
    source: str,
    delimiter: str,
    *,
    quoted: bool = False,
) -> Layout | None:
    """Find the first row and the header among `count` lines, given their `cells` and possible `names`.

    The rows in `sample` say how wide the table is, and which columns hold numbers.
    In a `quoted` table, the rows' first cells alone stand in quotes.
    """
    weights: Counter[int] = Counter()
    for row in sample:
        weights[len(row)] += sum(map(is_number, row))
    width = max(weights, key=lambda each: (weights[each], each))
    columns = list(zip(*(row for row in sample if len(row) == width), strict=True))
    numeric = {
        at for at, own in enumerate(columns) if sum(map(is_number, own)) >= max(sum(map(is_word, own)), 1)
    }
    worded = frozenset(at for at, own in enumerate(columns) if at not in numeric and any(map(is_word, own)))

    def is_row(row: Row) -> bool:
        inside = [cell for at, cell in enumerate(row) if at in numeric]
        fits = len(row) == width or (delimiter != BLANKS and len(row) > 1)
        return fits and any(map(is_number, inside)) and not any(map(is_word, inside))

    first = next((at for at in range(count) if is_row(cells(at))), None)
    if first is None:
        return None
    ways = {at: [way for way in names(at) if cells(at) or len(way) <= width] for at in range(first)}
    found = _headers(ways, columns, numeric, delimiter, quoted)
    bare = [at for at in found if cells(at) and not is_comment(as_text(cells(at)[0]))]
    order = sorted(found, key=lambda at: (all(map(_UNIT_ALONE.fullmatch, found[at])), at not in bare, -at))
    rows = [found[at] for at in order[:3]]
    first = max(bare) + 1 if bare else first
    titles = [at + 1 for at in range(first) if at not in order[:3] and any(map(as_text, cells(at)))]
    last = next((" ".join(each).strip() for at in range(first)[::-1] for each in names(at) if any(each)), "")
    remark = f'Its rows have {width} cells, and "{last[:80]}" above them does not part into as many names.'
    header = Header(
        source, max([_used(columns), *map(len, rows)]), rows, remark if last else "", worded=worded
    )
    dated = [at for at in sorted(worded) if is_date(columns[at][0])]
    if dated and not header.clock():
        header = replace(header, time=next((at for at in dated if ":" in str(columns[at][0])), dated[0]))
    return Layout(
        header, delimiter, first, len(sample), titles, cells=_used(columns) if delimiter == BLANKS else width
    )


def _used(columns: Sequence[Row]) -> int:
    return max(at + 1 for at, own in enumerate(columns) if any(map(as_text, own)))


def _headers(
    above: dict[int, list[list[str]]], columns: Sequence[Row], numeric: set[int], delimiter: str, quoted: bool
) -> dict[int, list[str]]:
    """Return, by line, the names of each line that could be the header."""
    width = len(columns)
    used = _used(columns)

    def fitting(fits: Callable[[list[str]], bool], share: float, lead: int = 0) -> dict[int, list[str]]:
        found = {}
        for at, ways in above.items():
            for names in ([""] * lead + way for way in ways):
                over = [
                    name for index, name in enumerate(names) if index in numeric and re.search(r"\w", name)
                ]
                if (
                    fits(names)
                    and sum(map(is_word, over)) > share * len(over)
                    and 2 * len(over) >= len(numeric)
                ):
                    found[at] = names
                    break
        return found

    def is_whole(names: list[str]) -> bool:
        return len(names) == width or (delimiter != BLANKS and len(names) >= max(used, 2))

    # R writes no name over its rows' labels, which count from 1 unless they are words.
    counted = all(map(is_number, columns[0])) and all(
        re.fullmatch(r"[1-9]\d*", as_text(c)) for c in columns[0]
    )
    rises = counted and all(int(a) < int(b) for a, b in zip(columns[0], columns[0][1:], strict=False))

    def is_r(names: list[str]) -> bool:
        own = Header("", 1, [names[1:2]]).clock() or re.fullmatch(
            r"(?i)run|id|case|index|n|i|no\.?|#", names[1]
        )
        return quoted or (not own and (rises or 0 not in numeric) and used - 1 in numeric)

    return (
        fitting(is_whole, 0.5)
        or fitting(lambda names: len(names) == used > 2 and is_r(names), 0.5, lead=1)
        or fitting(lambda names: max(numeric) < len(names) < width and len(names) > 1, 0.5)  # over no notes
        or fitting(is_whole, 0.0)  # names such as "t, 1, 2, 3"
    )


def readings(line: str, delimiter: str) -> Iterator[list[str]]:
    """Yield the ways in which a line may part into names."""
    text = line.lstrip(" #%!/") if is_comment(line) else line
    if delimiter != BLANKS:
        yield [cell.strip(" #") for cell in split(text, delimiter)]
    if delimiter == BLANKS or is_comment(line):
        text = re.sub(r"^\s*[A-Za-z]+\s*[:=]\s", "", text).strip()  # as in "columns: t Q"
        for cells in (_NAME_AND_UNIT.findall(text), re.split(r"\s*\t\s*|\s{2,}", text), split(text, BLANKS)):
            yield [cell.strip(' ",') for cell in cells]
        if is_comment(line):
            yield [cell.strip(' "') for cell in text.split(",")]
