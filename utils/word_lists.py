"""The one reader of word lists: keywords, bans, vocabularies and options."""

import logging
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from ..errors import InvalidFile
from .cells import composed, key_of, list_in
from .columns import ANY_COLUMN, TEXT_NAMES, Column
from .fields import check_text
from .files import lines_of, read_text, suffixes_of
from .layout import ONE_COLUMN, cells_of, delimiter_of
from .records import Record, is_json, json_records
from .tables import table_in

__all__: list[str] = []

log = logging.getLogger(__name__)
Entry = list[str]  # its alternatives, of which most entries have one
Warn = Callable[[str], None]
_HEADING = (
    "word|term|phrase|keyword|text|entry|entries|ban|banned|block(ed|list)?|blacklist|deny(list)?|stopword"
    "|forbidden|prohibited|excluded?|included?|allowed|vocabulary|vocab|lemma|headword|choice|option|label"
    "|category|categories|intent"
)
_HEADER = re.compile(rf"((key|bad|stop|required)_)?({_HEADING})s?(_(list|to_avoid|({_HEADING})s?))?")
_BULLET = re.compile(r"([-*•]|\d{1,5}[.)])\s+(?=\S)")
_JOINED = re.compile(r"(^| )(and|or) ")  # in a list's last entry
_SPACED = re.compile(r" \S+ ")  # in its only one
_KINDS = ("label", "labels", "category", "categories", "intent", "intents")  # as often beside the words
_SEPARATOR = re.compile(r"\t|;|(?<!\d),|,(?!\d{3}\b)")  # not the comma of 1,000


class _Headers:
    def __contains__(self, key: object) -> bool:
        return bool(_HEADER.fullmatch(str(key)))


def read_entries(path: Path, column: Column = ANY_COLUMN) -> list[Entry]:
    return entries_in(read_text(path), str(path), column)


def entries_in(text: str, name: str, column: Column = ANY_COLUMN, warn: Warn = log.warning) -> list[Entry]:
    """`name` is for messages, and its suffix may tell the format. `warn` hears of each guess."""
    if not (lines := lines_of(text)):
        entries = []
    elif (printed := list_in(text)) is not None and "'" in lines[0][1][:2]:
        entries = [[word] for word in printed]
    elif is_json(name, lines):
        entries = _json_entries(json_records(name, lines), column)
    else:
        entries = [_alternatives(cell) for cell in _cells(text, name, lines, column, warn)]
    entries = [[composed(" ".join(word.split())) for word in entry] for entry in entries]
    if not (entries := [entry for entry in entries if any(entry)]):
        raise InvalidFile(f"{name} holds no words")
    return entries


def read_word_list(path: Path, column: Column = ANY_COLUMN) -> list[str]:
    """Each word or phrase once, for a use in which alternatives are entries like any other."""
    return list(dict.fromkeys(word for entry in read_entries(path, column) for word in entry if word))


def clause(text: str) -> str | list[str]:
    """An entry of `include` or `exclude`, in its JSON form."""
    return found if len(found := _alternatives(text)) > 1 else found[0]


def _alternatives(text: str) -> Entry:
    r"""`car|truck` has two; `\|` is a bar itself."""
    return [part.replace(r"\|", "|") for part in re.split(r"(?<!\\)\|", text)]


def _cells(text: str, name: str, lines: list[tuple[int, str]], column: Column, warn: Warn) -> list[str]:
    named = bool({".csv", ".tsv"} & suffixes_of(name))
    names = None if column.is_number else [key_of(column.name)] if column.name else _Headers()
    headed = named and any(key_of(cell) in (names or ()) for cell in re.split("[\t|;,]", lines[0][1]))
    if len(lines) == 1 and not column.name and not headed:
        entries = _in_one_line(lines[0][1])
        if '"' not in lines[0][1] and (_JOINED if entries[1:] else _SPACED).search(entries[-1]):
            warn(f"{name}: {entries[-1][:80]!r} is read as one entry; if it is several, put one on each line")
        return entries
    barred = headed and "|" in lines[0][1]  # in any other list, a bar separates alternatives
    read = partial(table_in, text, name, certain=bool(column.name), delimiters="\t|;," if barred else "\t;,")
    table = read(names)
    if table and len(table.header) == 1 and table.keys[0] not in (names or ()):
        table = read(None)  # a short entry above long ones is no header, and dropping it would lose a ban
    if table is None or (table.delimiter == ONE_COLUMN and not table.header and _is_bare(text)):
        return _plain(name, lines, warn)
    if not table.rows:
        return []
    key = _chosen(table.kinds(), table.shown, f"{name}, line {table.line}", column)
    if not column.name and (table.header or len(table.keys) > 1):
        advice = "" if column.option is None else f"; {column.option}NAME chooses another"
        warn(f"{name}: reading the column {table.name_of(key)!r}{advice}")
    return [fields.get(key, "") for _, fields in table.records()]


def _is_bare(text: str) -> bool:
    """Whether no line begins with a quotation mark, as one with a comma would if a spreadsheet wrote it."""
    return not re.search(r'(^|[\r\n]) *"', text)


def _in_one_line(line: str) -> list[str]:
    line = line if '"' in line else re.sub("[，、]", ", ", line)
    unquoted = re.sub(r'"[^"]*"', "x", line)
    delimiter = delimiter_of(["x".join(_SEPARATOR.findall(unquoted)) + "x"], "\t;,")
    if delimiter == ONE_COLUMN:
        return [_unquoted(line)]
    # A comma within a number is hidden from the split.
    [cells] = cells_of([re.sub(r"(?<=\d),(?=\d{3}\b)", ONE_COLUMN, line)], delimiter) or [[line]]
    return [_unquoted(cell.replace(ONE_COLUMN, ",").strip()) for cell in cells]


def _plain(name: str, lines: list[tuple[int, str]], warn: Warn) -> list[str]:
    """An entry on each line. A last comma is dropped only where every line has one."""
    lines = [
        (number, line.partition(" # ")[0].rstrip()) for number, line in lines if not line.startswith("# ")
    ]
    lines = _without_bullets(name, _without_heading(name, lines, warn), warn)
    if len(lines) > 1 and all(len(line) > 1 and line[-1] in ",;" for _, line in lines[:-1]):
        lines = [(number, line.rstrip(",;")) for number, line in lines]
    counts = [
        (number, len(_SEPARATOR.findall(line.strip(",;"))))
        for number, line in lines
        if line == _unquoted(line)
    ]
    if crowded := [(number, count) for number, count in counts if count]:
        place, advice = (
            f"{name}, line {crowded[0][0]}",
            "put one on each line, and quote one that has a comma",
        )
        if 2 * len(crowded) > len(lines):
            raise InvalidFile(f"{place}: could be one entry or several; {advice}")
        warn(f"{place} is read as one entry; if it is several, {advice}")
    return [_unquoted(line) for _, line in lines]


def _without_heading(name: str, lines: list[tuple[int, str]], warn: Warn) -> list[tuple[int, str]]:
    """A single word without a colon may well be an entry."""
    if len(lines) < 2 or key_of((first := lines[0][1]).removesuffix(":")) not in _Headers():
        return lines
    if " " in first and not first.endswith(":"):
        warn(f"{name}: {first!r} is read as a heading; if it is an entry, put it in quotation marks")
    return lines[1:] if " " in first or first.endswith(":") else lines


def _without_bullets(name: str, lines: list[tuple[int, str]], warn: Warn) -> list[tuple[int, str]]:
    """If half of the lines have one. The others may be headings, but dropping one could lose a ban."""
    marked = [number for number, line in lines if _BULLET.match(line)]
    if 2 * len(marked) < len(lines):
        if marked:
            warn(f"{name}, line {marked[0]} is read with its bullet, since most lines have none")
        return lines
    if bare := [number for number, line in lines if not _BULLET.match(line)]:
        warn(f"{name}, line {bare[0]} has no bullet, and is read as an entry; if it is a heading, delete it")
    return [(number, _BULLET.sub("", line, 1) if _BULLET.match(line) else line) for number, line in lines]


def _unquoted(line: str) -> str:
    if re.fullmatch("“[^“”]+”|‘[^‘’]+’|'[^']{2,}'", line):  # 'n' is a word
        return line[1:-1]
    return found[1].replace('""', '"') if (found := re.fullmatch(r'"((?:[^"]|"")+)"', line)) else line


def _chosen(kinds: Mapping[str, str], shown: list[str], place: str, column: Column) -> str:
    if column.name:
        return column.among(list(kinds), shown, place)
    wordy = [key for key, kind in kinds.items() if kind in ("label", "prose")]
    named = [key for key in kinds if key in _Headers() and (key in wordy or kinds[key] == "empty")]
    sure = [key for key in named if key not in _KINDS] or [key for key in wordy if key in TEXT_NAMES]
    rivals = [key for key in wordy if key not in named and kinds[key] == "label"]
    named = sure or (named and named + rivals)
    if len(found := named or wordy or list(kinds)) != 1:
        raise column.unknown("several columns could hold the words", shown, place)
    return found[0]


def _json_entries(records: list[Record], column: Column) -> list[Entry]:
    """Strings, lists of alternatives, or objects. A lone object may hold the whole list in a field."""
    if records and isinstance(first := records[0][1], dict):
        kinds = {key_of(key): "label" for key, value in first.items() if isinstance(value, str | list)}
        key = _chosen(kinds, list(first), records[0][0], column)
        records = [(place, _field(record, key)) for place, record in records]
        if len(records) == 1 and isinstance(items := records[0][1], list):
            records = [(records[0][0], item) for item in items]
    entries = [(place, value if isinstance(value, list) else [value]) for place, value in records]
    for place, entry in entries:
        if not all(isinstance(word, str) for word in entry):
            raise InvalidFile(f"{place}: needs a word or a phrase")
    return [[check_text(word, place) for word in entry] for place, entry in entries]


def _field(record: object, key: str) -> object:
    return {key_of(name): it for name, it in record.items()}.get(key) if isinstance(record, dict) else record
