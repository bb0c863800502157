"""Tells from a file's first lines whether it is a table, where that begins, and what separates its cells."""

import csv
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from itertools import takewhile, zip_longest
from typing import NamedTuple

from .cells import Kind, key_of, kind_of, kind_of_column

__all__: list[str] = []

DELIMITERS = "\t|;,"  # of two that fit, the one that is rarer in prose counts
ONE_COLUMN = "\x1f"  # the delimiter of a table that has none, so that its commas may be unquoted
_TITLE_LINES = 10
_NOTE = "# "  # begins a line of an export's details
_QUOTED = re.compile(r"""(?<![^\s,;|])"[^"]*(?:""[^"]*)*"|["']""")
_Start = tuple[int, str, list[str]]  # a line from 0, its delimiter, and its cells that are not empty


class Layout(NamedTuple):
    top: int  # the table's first line, from 0
    delimiter: str
    headed: bool


def layout_of(head: list[str], names: Container[str] | None, certain: bool, delimiters: str) -> Layout | None:
    """The arguments are those of `tables.table_in`."""
    if names is not None and (named := _named_header(head, names, certain, delimiters)):
        return named
    notes = len(list(takewhile(lambda line: line.startswith(_NOTE) or not line.strip(), head)))
    return _guessed_layout(["\n"] * notes + head[notes:], names is not None, certain, delimiters)


def delimiter_of(lines: list[str], delimiters: str = DELIMITERS) -> str:
    """The one that all these lines have equally often."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(delimiters)
    with suppress(csv.Error):  # quotations are hidden, since the sniffer takes any sign beside one
        return sniffer.sniff(_QUOTED.sub("x", "".join(filter(_is_filled, lines))), delimiters).delimiter
    return ONE_COLUMN


def cells_of(lines: list[str], delimiter: str) -> list[list[str]]:
    """The rows that are not blank, read leniently."""
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [cells for cells in rows if "".join(cells).strip()]


def _is_filled(line: str) -> bool:
    return bool(line.strip(' "\n' + DELIMITERS))


def kinds_of(rows: Iterable[list[str]]) -> list[Kind]:
    return [kind_of_column(column) for column in zip_longest(*rows, fillvalue="")]


def _starts(head: list[str], delimiters: str) -> list[_Start]:
    """Where a table may begin below a title: after a gap, or where the number of cells changes."""
    starts, above = [], list[str]()
    for at, line in enumerate(head):
        if starts and at > starts[0][0] + _TITLE_LINES:
            break
        delimiter = delimiter_of([line], delimiters)
        cells = [cell for row in cells_of([line], delimiter) for cell in row if cell.strip()]
        grouped = len(starts) == 1 and starts[0][0] == at - 1 and _is_header(cells, head[at + 1 :], delimiter)
        if cells and (not above or len(above) != len(cells) > 1 or grouped):
            starts.append((at, delimiter, cells))
        above = [] if line.startswith(_NOTE) else cells
    return starts


def _is_header(cells: list[str], below: list[str], delimiter: str) -> bool:
    """Labels above numbers, as where the row before only names groups of columns."""
    kinds = kinds_of(cells_of(below, delimiter))
    return len(cells) == len(kinds) > 1 and "number" in kinds and set(map(kind_of, cells)) == {"label"}


def _named_header(head: list[str], names: Container[str], certain: bool, delimiters: str) -> Layout | None:
    """The line that has the most of `names`."""
    best, most, starts = None, (0, 0), _starts(head, delimiters)
    for at, delimiter, cells in starts:
        first = at == starts[0][0]
        rank = sum(key_of(cell) in names for cell in cells), len(cells)
        if not rank[0] or rank <= most or not (first or "number" not in map(kind_of, cells)):
            continue
        # Prose with commas is no table, and nor is a text whose first line is one word.
        tight = first and f"{delimiter} " not in head[at]
        if certain or (delimiter in head[at] and (tight or delimiter_of(head[at:], delimiters) == delimiter)):
            best, most = Layout(at, delimiter, True), rank
    return best


def _guessed_layout(head: list[str], headed: bool, certain: bool, delimiters: str) -> Layout | None:
    """Where no line has a known name, a header is a row of labels above numbers or prose."""
    if not (starts := _starts(head, delimiters)):
        return None
    for at, own, cells in reversed(starts) if headed else ():
        delimiter = own if certain else delimiter_of(head[at:], delimiters)
        below, above = cells_of(head[at + 1 :], delimiter), cells_of(head[:at], delimiter)
        top, kinds = kinds_of(cells_of([head[at]], delimiter)), kinds_of(below)
        if "number" in top or any([kind_of(cell) for cell in row] == kinds for row in above):
            continue
        sentences = [it for it in cells if kind_of(it) == "prose" and not it.endswith("?")]  # a survey asks
        heads = ("label", "number") in zip(top, kinds, strict=False) and not sentences
        heads = heads or ("prose" in kinds and "prose" not in top)
        tabular = len(cells) > 1 and delimiter == own and ", " not in head[at]
        if heads and (certain or tabular):
            return Layout(at, delimiter, True)
    at, own, _ = starts[0]
    delimiter = delimiter_of(head, delimiters)
    if certain and delimiter == ONE_COLUMN and f"{own} " not in head[at]:
        delimiter = own  # rows differ in length
    kinds = kinds_of(rows := cells_of(head, delimiter))
    if delimiter != "\t" and f"{delimiter} " in head[at] and "number" not in kinds:
        return Layout(at, ONE_COLUMN, False) if certain else None  # each line happens to have as many commas
    tabular = len(rows) > 1 and len(kinds) - kinds.count("empty") > 1
    if delimiter != "\t":  # "in 1984, 1,000" has a column of numbers too
        tabular = tabular and "number" in kinds and not re.search(r"\d,\d{3}\b|[,;] \d", head[at])
    return Layout(at, delimiter, False) if certain or tabular else None
