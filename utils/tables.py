"""The one reader of tables, as spreadsheets, databases and people write them."""

import csv
import io
import math
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ..errors import InvalidFile
from .cells import Kind, key_of
from .files import suffixes_of
from .layout import DELIMITERS, ONE_COLUMN, kinds_of, layout_of

__all__: list[str] = []

SAMPLE = 100  # lines or rows from which a table is judged
_LINE_LENGTH = 20_000  # and how much of each
Row = tuple[int, list[str]]  # the number of its first line, and its cells


@dataclass(frozen=True)
class Table:
    name: str
    delimiter: str
    line: int  # of the header, or else of the first row
    header: list[str]  # empty if there is none
    rows: list[Row]  # none is blank or wider than the header, but one may be narrower

    @property
    def keys(self) -> list[str]:
        """Without a header, columns go by their numbers."""
        widest = max((len(cells) for _, cells in self.rows[:SAMPLE]), default=0)
        return [key_of(name) for name in self.header] or [str(at + 1) for at in range(widest)]

    @property
    def shown(self) -> list[str]:
        """The first row, by which a user can tell the columns."""
        return self.header or [cell for _, cells in self.rows[:1] for cell in cells]

    def name_of(self, key: str) -> str:
        return self.header[self.keys.index(key)].strip() if self.header else key

    def kinds(self) -> dict[str, Kind]:
        found = kinds_of(cells for _, cells in self.rows[:SAMPLE])
        return {key: found[at] if at < len(found) else "empty" for at, key in enumerate(self.keys)}

    def records(self, needed: str | None = None) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place and fields. A row that stops short of the column `needed` is an error."""
        keys = self.keys
        if needed and keys.count(needed) > 1:
            raise InvalidFile(f"{self.name}, line {self.line}: two columns are named {needed!r}")
        for number, cells in self.rows:
            if needed is not None and len(cells) <= keys.index(needed):
                raise _wrong_width(self.name, number, cells, len(keys))
            yield f"{self.name}, line {number}", dict(zip(keys, cells, strict=False))


def table_in(
    text: str,
    name: str,
    names: Container[str] | None,
    *,
    certain: bool = False,
    delimiters: str = DELIMITERS,
    quoted: bool = True,
    verbatim: bool = False,
) -> Table | None:
    """None for plain text. A file is a table if its name, its layout or `certain` says so.

    A header is known by holding one of `names`, or else by differing in kind from the rows below it. With
    None for `names` there is no header. `verbatim` keeps the spaces at the start of a cell.
    """
    certain = certain or bool({".csv", ".tsv"} & suffixes_of(name))
    text = re.sub(r'\A"?sep=.?"?(?=[\r\n])', "", text, flags=re.IGNORECASE)  # Excel's hint
    head = [line[:_LINE_LENGTH] for line in islice(_lines(text), SAMPLE)]
    if not (found := layout_of(head, names, certain, delimiters)):
        return None
    top, delimiter, headed = found
    spaced = not verbatim or f"{delimiter} " in head[top]
    try:
        rows = list(_split(text, name, top, delimiter, quoted, spaced))
    except InvalidFile:
        if ".csv" in suffixes_of(name) or delimiter not in ("\t", "|", ONE_COLUMN):
            raise
        rows = list(_split(text, name, top, delimiter, False, spaced))  # most TSV quotes nothing
    header = rows.pop(0)[1] if headed and rows else []
    width = len(header) or max((len(cells) for _, cells in rows[:1]), default=0)
    for number, cells in rows:
        if any(cell.strip() for cell in cells[width:]):
            raise _wrong_width(name, number, cells, width)
    rows = [row for row in rows if row[1] != header]  # files joined with `cat` repeat it
    if delimiter == "|" and rows and re.fullmatch(r"[\s:]*---[-\s:]*", "".join(rows[0][1])):
        rows.pop(0)  # Markdown's line below the header
    if _is_total(rows):
        rows.pop()
    return Table(name, delimiter, top + 1, header, rows)


def _lines(text: str) -> Iterator[str]:
    return (line.lstrip("\ufeff") for line in io.StringIO(text, newline=None))


def _split(text: str, name: str, skip: int, delimiter: str, quoted: bool, spaced: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    lines = islice(_lines(text), skip, None)
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=spaced)
    first = skip + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield first, cells
            first = skip + reader.line_num + 1
    except csv.Error as error:
        raise InvalidFile(f"{name}, line {first}: a quotation mark is out of place") from error


def _is_total(rows: list[Row]) -> bool:
    """Whether the last row is a spreadsheet's sum of the others."""
    if len(rows) < 3 or key_of(rows[-1][1][0]).rstrip(":") not in ("total", "totals", "grand_total", "sum"):
        return False
    for at in range(1, len(rows[-1][1])):
        with suppress(ValueError, IndexError):
            *parts, total = (float(cells[at].replace(",", ".")) for _, cells in rows)
            if math.isclose(sum(parts), total):
                return True
    return False


def _wrong_width(name: str, number: int, cells: list[str], width: int) -> InvalidFile:
    return InvalidFile(f"{name}, line {number}: has {len(cells)} column{'s' * (len(cells) > 1)}, not {width}")
