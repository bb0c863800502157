"""A data file's records, whether it is plain text, a table, JSON or JSON Lines."""

import json
import logging
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InvalidFile
from .cells import Kind, composed, key_of, kind_of, kind_of_column
from .columns import ANY_COLUMN, COMPLETION_NAMES, TEXT_NAMES, Column, text_column
from .fields import check_text
from .files import lines_of, read_text, suffixes_of
from .tables import SAMPLE, table_in

__all__: list[str] = []

log = logging.getLogger(__name__)
Record = tuple[str, Any]  # the words that locate it, and its fields
_KNOWN = (*TEXT_NAMES, *COMPLETION_NAMES)
_LISTS = ("references", "scene", "target")  # fields that may hold several texts


class Texts(NamedTuple):
    records: Iterable[Record]  # with the chosen column as their `text`
    column: str | None = None  # as the file writes it, or its number


def read_texts(path: Path, column: Column = ANY_COLUMN) -> Iterable[Record]:
    records, taken = texts_in(read_text(path), str(path), column)
    if taken and not column.name and key_of(taken) not in _KNOWN:
        log.warning("%s: reading the column %r; %sNAME chooses another", path, taken, column.option)
    return records


def texts_in(text: str, name: str, column: Column = ANY_COLUMN) -> Texts:
    """A plain line is the field `text` too."""
    if not (lines := lines_of(text)):
        return Texts([])
    if is_json(name, lines):
        return _json_texts(_unwrapped(json_records(name, lines), column), column)
    names = None if column.is_number else [key_of(column.name)] if column.name else (*_KNOWN, "concepts")
    if not (table := table_in(text, name, names, certain=bool(column.name))):
        return Texts((f"{name}, line {number}", {"text": line}) for number, line in lines)
    if not table.rows:
        return Texts([])
    key = text_column(table.kinds(), table.shown, f"{name}, line {table.line}", column)
    return Texts(_with_text(table.records(key), key, column), table.name_of(key))


def records_in(text: str, name: str, names: Container[str]) -> list[Record] | None:
    """Those of JSON, or of a table whose header has one of `names`. None for any other file."""
    if not (lines := lines_of(text)):
        return []
    if is_json(name, lines):
        return json_records(name, lines)
    table = table_in(text, name, names)
    return list(table.records()) if table and table.header and any(k in names for k in table.keys) else None


def text_of(record: object, place: str, *names: str) -> str | None:
    """The first of these fields that holds a text, or an object with a `text`. A bare string is itself."""
    fields = _fields(record)
    found = [record] if isinstance(record, str) else (fields.get(name) for name in names)
    text = next((value for value in found if isinstance(value, str)), None)
    return text and composed(check_text(text, place).strip())


def is_json(path: Path | str, lines: list[tuple[int, str]]) -> bool:
    named = {".json", ".jsonl", ".ndjson"} & suffixes_of(path)
    return bool(named or re.match(r'\[?\s*(\{\s*("|$)|$)|\[\s*"[^"]*"\s*(,|\]$)', lines[0][1]))


def is_one_value(lines: list[tuple[int, str]]) -> bool:
    """Whether JSON is one list, or one object over several lines, and so not JSON Lines."""
    return lines[0][1].startswith("[") or (lines[0][1] == "{" and lines[-1][1] == "}")


def json_records(path: Path | str, lines: list[tuple[int, str]]) -> list[Record]:
    """The items of a JSON list, the lines of JSON Lines, or a lone object."""
    whole, records = is_one_value(lines), []
    for at, text in [(0, "\n".join(line for _, line in lines))] if whole else enumerate(t for _, t in lines):
        try:
            records.append((f"{path}, line {lines[at][0]}", json.loads(text)))
        except (ValueError, RecursionError) as error:
            number, why = lines[at + getattr(error, "lineno", 1) - 1][0], getattr(error, "msg", "too large")
            raise InvalidFile(f"{path}, line {number}: not JSON ({why})") from error
    if whole and isinstance(items := records[0][1], list):
        return [(f"{path}, item {at}", item) for at, item in enumerate(items, 1)]
    return records


def _fields(record: object) -> dict[str, object]:
    items = record.items() if isinstance(record, dict) else ()
    return {key_of(key): value.get("text") if isinstance(value, dict) else value for key, value in items}


def _unwrapped(records: list[Record], column: Column) -> list[Record]:
    """The items of a lone object such as `{"data": [...]}`, which has no text of its own."""
    fields = _fields(records[0][1]) if len(records) == 1 else {}
    lists = [value for value in fields.values() if isinstance(value, list)]
    if len(lists) != 1 or fields.keys() & {*_KNOWN, *_LISTS, "concepts", key_of(column.name or "")}:
        return records
    if any(isinstance(value, str) and kind_of(value) == "prose" for value in fields.values()):
        return records
    return [(f"{records[0][0]}, item {at}", item) for at, item in enumerate(lists[0], 1)]


def _json_texts(records: list[Record], column: Column) -> Texts:
    sample = [_fields(record) for _, record in records[:SAMPLE] if isinstance(record, dict)]
    listed = any(isinstance(fields.get(name), list) for fields in sample for name in _LISTS)
    if not sample or (listed and not column.name):
        return Texts(records)
    kinds: dict[str, Kind] = {
        key: kind_of_column(value for fields in sample if isinstance(value := fields.get(key), str))
        for key in dict.fromkeys(key for fields in sample for key in fields)
    }
    key = text_column(kinds, list(kinds), records[0][0], column)
    others = [] if column.name else [it for it in _KNOWN if kinds.get(it) in (None, "prose", kinds[key])]
    return Texts(_with_text(records, key, column, *others), key)


def _with_text(records: Iterable[Record], key: str, column: Column, *others: str) -> Iterator[Record]:
    """`others` stand in for `key`, in records that name their text in several ways."""
    for place, record in records:
        if not isinstance(record, dict):
            yield place, record
            continue
        text = text_of(record, place, key, *others)
        if text is None:
            raise InvalidFile(f"{place}: needs {column.name or key!r}, a string")
        if column.name:  # then it is the prompt too, where prompts are wanted
            record = {name: value for name, value in record.items() if key_of(name) != "prompt"}
        elif key == "prompt":
            text = f"{text} {text_of(record, place, *COMPLETION_NAMES) or ''}".strip()
        yield (
            place,
            {name: value for name, value in record.items() if key_of(name) != "text"} | {"text": text},
        )
