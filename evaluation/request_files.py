"""A file of requests: JSON, or a table with a request in each row and columns named as its fields."""

import json
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from ..constraints.parse import json_fields
from ..decoding.request import Request
from ..errors import InvalidFile, InvalidRequest
from ..utils.cells import composed, list_in, unguarded
from ..utils.fields import parse_json
from ..utils.files import lines_of, read_text
from ..utils.records import is_json, is_one_value, json_records
from ..utils.tables import Table, table_in
from ..utils.word_lists import clause

log = logging.getLogger(__name__)
RANGES = ("words", "sentences", "characters")
# A spreadsheet turns 8-14 into a date, so each bound may have a column of its own.
_BOUNDS = {f"{bound}_{name}": (name, bound) for name in RANGES for bound in ("min", "max")}
_LISTS = ("include", "exclude", "choice", "vocabulary", "stop")
_SYNONYMS = {"include": ("keywords", "must_include"), "exclude": ("ban", "bans", "banned", "banned_words")}
_EXACT = ("suffix", "regex", "starts_with", "ends_with")  # their spaces count


class Row(NamedTuple):
    place: str  # such as "line 3"
    cells: list[str]  # one for each column
    body: object  # the request, or the `InvalidRequest` that reading it raised


class RequestFile(NamedTuple):
    header: list[str]  # of JSON, the fields that it uses
    delimiter: str | None  # None for JSON
    rows: list[Row]


def read_requests(path: Path) -> RequestFile:
    """A fault in one request leaves the others readable."""
    text, name = read_text(path), str(path)
    if not (lines := lines_of(text)):
        raise InvalidFile(f"{path} holds no requests")
    names = [*_annotations(), *_BOUNDS]
    if is_json(name, lines) or lines[0][1].startswith(("{", "//")):
        found = _json_file(name, lines)
    elif (table := table_in(text, name, names, certain=True, verbatim=True)) and set(table.keys) & set(names):
        found = _table_file(table, names)
    else:
        raise InvalidFile(f"{path} must be JSON Lines, or a table with a header such as prompt,include,words")
    if not found.rows:
        raise InvalidFile(f"{path} holds no requests")
    return found


def range_in(text: str, param: str) -> dict[str, int]:
    """`9`, `8-14`, `8 to 14`, `8-` or `-14`."""
    found = re.fullmatch(r"(?:([0-9]{1,9})(?:\.0)?)?\s*((?:-|–|to)\s*([0-9]{1,9})?)?", text.strip())
    if not found or not (found[1] or found[3]):
        raise InvalidRequest(f"{text!r} is not a number or a range such as 8-14, 8 to 14, 8- or -14", param)
    low, high = found[1], found[3] if found[2] else found[1]
    return {name: int(value) for name, value in (("min", low), ("max", high)) if value}


def _annotations() -> dict[str, object]:
    own = {name: field.annotation for name, field in Request.model_fields.items()}
    return own | {field.name: field.annotation for field in json_fields()}


def _attempt(read: Callable[..., object], *arguments: object) -> object:
    try:
        return read(*arguments)
    except InvalidRequest as error:
        return error


def _json_file(name: str, lines: list[tuple[int, str]]) -> RequestFile:
    if is_one_value(lines):
        json_records(name, lines)  # names the line of a fault
        whole = parse_json("\n".join(line for _, line in lines), name)  # refuses a field given twice
        items = whole if isinstance(whole, list) else [whole]
        bodies = {f"item {at}": body for at, body in enumerate(items, 1)}
    else:
        bodies = {f"line {number}": _attempt(parse_json, line) for number, line in lines}
    header = list(dict.fromkeys(key for body in bodies.values() if isinstance(body, dict) for key in body))
    rows = []
    for place, body in bodies.items():
        values = [body.get(key, "") if isinstance(body, dict) else "" for key in header]
        cells = [it if isinstance(it, str) else json.dumps(it, ensure_ascii=False) for it in values]
        rows.append(Row(place, cells, body))
    return RequestFile(header, None, rows)


def _table_file(table: Table, names: list[str]) -> RequestFile:
    keys, place, rows = table.keys, f"{table.name}, line {table.line}", []
    for key in keys:
        if key in names and keys.count(key) > 1:
            raise InvalidFile(f"{place}: two columns are named {key!r}")
        near = [] if key in names or f"{key}s" in RANGES else get_close_matches(key, names, 1, 0.9)
        near = near or [field for field, others in _SYNONYMS.items() if key in others]
        if near and near[0] not in keys:  # a misspelt `exclude` would ban nothing
            raise InvalidFile(f"{place}: no field is named {key!r}; rename it, to {near[0]!r} if it is that")
    if others := [repr(table.name_of(key)) for key in keys if key and key not in names]:
        log.warning("%s: these columns name no field, and change no text: %s", table.name, ", ".join(others))
    for number, cells in table.rows:
        cells = [unguarded(cell) for cell in (cells + [""] * len(keys))[: len(keys)]]
        fields = {key: cell for key, cell in zip(keys, cells, strict=True) if key in names}
        rows.append(Row(f"line {number}", cells, _attempt(_body, fields)))
    return RequestFile(table.header, table.delimiter, rows)


def _body(cells: dict[str, str]) -> dict[str, Any]:
    """An empty cell is a field left out."""
    if not any(cell.strip() for cell in cells.values()):
        raise InvalidRequest("the row has no prompt, and no other field")
    body, rule, annotations = dict[str, Any](), dict[str, Any](), _annotations()
    for name, cell in cells.items():
        if not cell.strip():
            continue
        if name in _BOUNDS:
            field, bound = _BOUNDS[name]
            if cells.get(field, "").strip():
                raise InvalidRequest(f"give either this or {field}", name)
            rule.setdefault(field, {})[bound] = _scalar(cell, int)
        else:
            (body if name in Request.model_fields else rule)[name] = _value(name, cell, annotations[name])
    if not isinstance(base := body.get("constraints", {}), dict):
        raise InvalidRequest("must be a JSON object", "constraints")
    if twice := sorted(base.keys() & rule.keys()):
        raise InvalidRequest("is given both in JSON and in its own column", f"constraints.{twice[0]}")
    return body | {"constraints": base | rule}


def _value(name: str, cell: str, annotation: object) -> object:
    if name in _EXACT:
        return cell
    cell = composed(cell)
    if name == "prompt":
        return cell.strip(" ")
    if name in RANGES:
        return parse_json(cell, name) if cell.lstrip().startswith("{") else range_in(cell, name)
    if name in _LISTS:
        return _list(name, cell)
    if name in ("constraints", "any_of", "not", "json_schema", "sequence") or cell.lstrip()[0] in "[{":
        return parse_json(cell, name)
    return _scalar(cell, annotation)


def _list(name: str, cell: str) -> object:
    """Split at semicolons and line breaks, unless it is written as JSON or as pandas prints a list."""
    if re.match(r'\s*\[\s*["{[]', cell):
        with suppress(InvalidRequest):
            return parse_json(cell)
        return list_in(cell) or parse_json(cell, name)
    if (entries := list_in(cell)) is not None:
        return entries
    if name != "stop" and re.fullmatch(r"[^;\n]+,\D[^;\n]*", cell.strip()):  # as one, it would ban nothing
        raise InvalidRequest(
            "could be one entry or several; separate entries with ; or end the only one with it", name
        )
    entries = [" ".join(entry.split()) for entry in re.split("[;\n]", cell) if entry.strip()]
    return list(map(clause, entries)) if name in ("include", "exclude") else entries


def _scalar(cell: str, annotation: Any) -> object:
    """What does not convert stays a string, and the request's own check then says what is wrong."""
    cell = cell.strip()
    number = re.fullmatch(r"-?\d+,\d{1,2}", cell)  # with a decimal comma
    for spelling in (cell, cell.lower(), *([cell.replace(",", ".")] if number else [])):
        with suppress(ValidationError):
            return TypeAdapter(annotation).validate_python(spelling)
    return cell
