"""A data file's records, whether it is plain text, CSV, TSV, JSON or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, Literal

from ..errors import InvalidFile
from .fields import check_text
from .files import lines_of, read_text

__all__: list[str] = []

Record = tuple[str, Any]  # the words that locate it, and its fields
# What people call the field that holds the text. The first one present counts.
TEXT_NAMES = (
    *("text", "sentence", "target", "prompt", "content", "comment_text"),
    *("comment", "tweet", "review", "message", "body", "word"),
)
COMPLETION_NAMES = ("completion", "continuation", "response")  # which follow a `prompt`
_DELIMITERS, _TITLE_LINES = "\t,;", 5  # a table's header may come after a few lines of title


def read_records(path: Path) -> Iterator[Record]:
    return records_in(read_text(path), str(path))


def records_in(text: str, name: str, column: str | None = None) -> Iterator[Record]:
    """A plain line is the field `text`, and so is `column`: a name, or a number in a headless table."""
    if not (lines := lines_of(text)):
        return iter(())
    if is_json(name, lines):
        return (_with_text(*record, column) for record in json_records(name, lines))
    is_table = bool(column or {".csv", ".tsv"} & _suffixes(name))
    if not (column and column.isdecimal()) and (table := _header(lines, column, is_table)):
        return _rows(text, name, *table, chosen=bool(column))
    if not is_table:
        return ((f"{name}, line {number}", {"text": line}) for number, line in lines)
    delimiter = "\t" if ".tsv" in _suffixes(name) else max(",\t;", key=lines[0][1].count)
    cells = _cells(lines[0][1], delimiter)
    if column.isdecimal() and 1 <= int(column[:9]) <= len(cells) if column else len(cells) == 1:
        return _rows(text, name, delimiter, 0, int(column or 1) - 1, len(cells), chosen=True)
    found = ", ".join(repr(cell[:30]) for cell in cells[:8])
    advice = (
        "" if column else ". Name one so, or upload it with column=NAME, or column=NUMBER if it has no header"
    )
    raise InvalidFile(f"{name}, line {lines[0][0]}: no column is {column or 'text'!r}; found {found}{advice}")


def text_of(record: object, place: str, *names: str) -> str | None:
    """The first of these fields that holds a text, or an object with a `text`. A bare string is itself."""
    if isinstance(record, str):
        return check_text(record, place).strip()
    fields = {key.lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    for value in (fields.get(name.lower()) for name in names):
        if isinstance(value := value.get("text") if isinstance(value, dict) else value, str):
            return check_text(value, place).strip()
    return None


def is_json(path: Path | str, lines: list[tuple[int, str]]) -> bool:
    named = {".json", ".jsonl", ".ndjson"} & _suffixes(path)
    return bool(named or re.match(r'\[?\s*(\{\s*("|$)|$)', lines[0][1]))


def json_records(path: Path | str, lines: list[tuple[int, str]]) -> list[Record]:
    """The items of a JSON list or the lines of JSON Lines."""
    whole, records = lines[0][1].startswith("["), []
    for at, text in [(0, "\n".join(line for _, line in lines))] if whole else enumerate(t for _, t in lines):
        try:
            records.append((f"{path}, line {lines[at][0]}", json.loads(text)))
        except (ValueError, RecursionError) as error:
            number, why = lines[at + getattr(error, "lineno", 1) - 1][0], getattr(error, "msg", "too large")
            raise InvalidFile(f"{path}, line {number}: not JSON ({why})") from error
    return [(f"{path}, item {at}", item) for at, item in enumerate(records[0][1], 1)] if whole else records


def _with_text(place: str, record: object, field: str | None) -> Record:
    if not field or not isinstance(record, dict):
        return place, record
    if (text := text_of(record, place, field)) is None:
        raise InvalidFile(f"{place}: needs {field!r}, a string")
    return place, {**record, "text": text}


def _suffixes(path: Path | str) -> set[str]:
    return {suffix.lower() for suffix in PurePath(path).suffixes[-2:]}


def _cells(line: str, delimiter: str) -> list[str]:
    row = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _header(
    lines: list[tuple[int, str]], column: str | None, is_table: bool
) -> tuple[str, int, int, int] | None:
    """(delimiter, the header's line number, the text's column, 0), if some line names the text's column."""
    wanted = [column.lower()] if column else TEXT_NAMES
    for number, line in lines[: _TITLE_LINES if is_table else 1]:
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = [cell.lower() for cell in _cells(line, delimiter)]
            # Prose with commas is no table, and nor is a text whose first line is one word.
            spaced = any(" " in cell for cell in line.split(delimiter))
            plausible = is_table or (len(cells) > 1 and not spaced)
            if plausible and (name := next((name for name in wanted if name in cells), None)):
                delimiter = delimiter if len(cells) > 1 else "\t"  # a lone column's commas may be unquoted
                return delimiter, number, cells.index(name), 0
    return None


def _rows(
    text: str, name: str, delimiter: str, header: int, column: int, width: int, chosen: bool
) -> Iterator[Record]:
    """`header` is its line's number, or 0 if there is none, and then rows have `width` cells."""
    try:
        rows = list(split_rows(text, name, delimiter, max(header - 1, 0), csv.QUOTE_MINIMAL))
    except InvalidFile:
        if delimiter != "\t" or ".csv" in _suffixes(name):
            raise
        rows = list(split_rows(text, name, delimiter, max(header - 1, 0), csv.QUOTE_NONE))  # as in most TSV
    names = [cell.strip().lower() for cell in rows.pop(0)[1]] if header else [""] * width
    if header:  # found in a stripped line, which had lost any empty cells at its start
        column += next(at for at, cell in enumerate(names) if cell) if delimiter == "\t" else 0
    is_pair = not chosen and names[column] == "prompt" and not set(names).isdisjoint(COMPLETION_NAMES)
    for number, cells in rows:
        if header and [cell.lstrip("\ufeff").strip().lower() for cell in cells] == names:
            continue  # files joined with `cat`
        if len(cells) <= column or any(cell.strip() for cell in cells[len(names) :]):
            raise InvalidFile(
                f"{name}, line {number}: has {len(cells)} column{'s' * (len(cells) > 1)}, not {len(names)}"
            )
        fields = dict(zip(names, cells, strict=False))
        yield f"{name}, line {number}", fields if is_pair else fields | {"text": cells[column]}


def split_rows(
    text: str, name: str, delimiter: str, skip: int, quoting: Literal[0, 3]
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its first line. `quoting` is csv's."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    lines = (line.lstrip("\ufeff") for line in islice(io.StringIO(text, newline=None), skip, None))
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True)
    first = skip + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield first, cells
            first = skip + reader.line_num + 1
    except csv.Error as error:
        raise InvalidFile(f"{name}, line {first}: a quotation mark is out of place ({error})") from error
