"""Reads CommonGen, or any keywords with sentences, in the forms in which it is published."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from ...errors import InvalidFile
from ...utils.cells import composed, key_of, list_in
from ...utils.columns import ANY_COLUMN, Column, text_column
from ...utils.fields import check_text
from ...utils.files import lines_of, read_lines, read_text
from ...utils.records import Record, is_json, json_records
from ...utils.tables import table_in
from ..hub import download

HUB_DATA_SET, _HUB_FILES = "allenai/common_gen", "*validation*.parquet"
_ALIGNED = re.compile(r"(.*)\.(src_alpha|cs_str|src|tgt)\.txt(\.gz)?")
CONCEPT_NAMES = ("concepts", "concept_set")
_REFERENCES = ("references", "scene", "target", "text", "sentence", "reference")  # the first one counts


@dataclass
class Example:
    concepts: tuple[str, ...]
    references: list[str]
    rows: list[int]  # where it stands in its file, from 0: a line-aligned file has a row for each reference


Row = tuple[str, tuple[str, ...], list[str]]  # the concepts as written, the concepts, references


def read_examples(path: Path, column: Column = ANY_COLUMN) -> list[Example]:
    """`path` is JSON, a table, either of two line-aligned files, or their folder (for dev).

    `column` holds the sentences.
    """
    if path.is_dir():
        path = _dev_split(path)
    records = None if _ALIGNED.fullmatch(path.name) else _records(path, column)
    rows = list(_aligned_rows(path)) if records is None else [_row(*it, column) for it in records]
    if not rows:
        raise InvalidFile(f"{path} holds no examples")
    return _grouped(rows)


def public_dev_set() -> list[Example]:
    from pyarrow.parquet import read_table

    files = download(HUB_DATA_SET, _HUB_FILES, "--data")
    records = [record for file in files for record in read_table(file).to_pylist()]
    return _grouped(_row(HUB_DATA_SET, record) for record in records)


def describe(path: Path | None, examples: list[Example]) -> dict[str, Any]:
    """Enough to recognise the inputs that were scored: the hash is of those alone."""
    digest = hashlib.sha256(json.dumps([(e.concepts, e.references) for e in examples]).encode()).hexdigest()
    return {
        "inputs": len(examples),
        "data": {"source": path.name if path else HUB_DATA_SET, "sha256": digest},
    }


def holds_concepts(path: Path) -> bool:
    """Whether it is the first of two line-aligned files."""
    return bool((name := _ALIGNED.fullmatch(path.name)) and name[2] != "tgt")


def concepts_of(record: object, place: str) -> tuple[str, ...]:
    found = _written(record)
    concepts = _split(found) if isinstance(found, str) else found
    concepts = [_untagged(concept) for concept in concepts] if _are_texts(concepts) else []
    if not concepts or not all(concept.strip() for concept in concepts):
        raise InvalidFile(f"{place}: needs 'concepts', a list of words")
    return tuple(composed(check_text(concept, place)).strip() for concept in concepts)


def references_of(record: object, place: str) -> list[str]:
    if not isinstance(record, dict):
        raise InvalidFile(f"{place}: must be a JSON object")
    name = next((name for name in _REFERENCES if record.get(name)), None)
    references = [] if name is None else record[name]
    if isinstance(references, str):
        references = list_in(references) or [references]
    if not _are_texts(references):
        raise InvalidFile(f"{place}: {name!r} must be a sentence or a list of sentences")
    return [composed(check_text(text, place)).strip() for text in references if text.strip()]


def _records(path: Path, column: Column) -> list[Record] | None:
    """None for lines of concepts alone."""
    name, lines = str(path), lines_of(text := read_text(path))
    if not lines or is_json(name, lines):
        return json_records(name, lines) if lines else []
    if not (table := table_in(text, name, CONCEPT_NAMES)):
        return None
    kinds, place = table.kinds(), f"{name}, line {table.line}"
    prose = [key for key, kind in kinds.items() if kind == "prose" and key not in CONCEPT_NAMES]
    if kinds.keys().isdisjoint(CONCEPT_NAMES):
        if table.header or (len(kinds) > 1 and prose):
            raise InvalidFile(f"{place}: needs a header with 'concepts' and 'target'")
        return None
    if column.name or not prose or kinds.keys() & set(_REFERENCES):
        return list(table.records())
    key = text_column({key: kinds[key] for key in prose}, table.shown, place, column)
    return [(where, fields | {"target": fields[key]}) for where, fields in table.records(key)]


def _written(record: object) -> object:
    return record.get("concepts", record.get("concept_set")) if isinstance(record, dict) else None


def _row(place: str, record: Any, column: Column = ANY_COLUMN) -> Row:
    concepts, written = concepts_of(record, place), _written(record)
    if column.name:
        fields = {key_of(name): value for name, value in record.items()}
        record = {"references": fields[column.among(list(fields), list(record), place)]}
    written = " ".join(written.split()) if isinstance(written, str) else str(written)
    return written, concepts, references_of(record, place)


def _are_texts(value: object) -> TypeGuard[Sequence[str]]:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _split(line: str) -> tuple[str, ...]:
    """`field look stand`, `field_N#look_V#stand_V`, `ice cream; eat` or `['field', 'look']`."""
    if (listed := list_in(line)) is not None:
        return tuple(listed)
    return tuple(filter(str.strip, line.split(";")) if ";" in line else re.findall(r'[^#,"\s]+', line))


def _untagged(concept: str) -> str:
    return re.sub(r"_[NV]$", "", concept)


def _dev_split(folder: Path) -> Path:
    for pattern in ("*dev.src_alpha.txt*", "*dev.src.txt*", "*validation*.json*", "*dev*.json*"):
        if found := sorted(folder.glob(pattern)):
            return found[0]
    raise InvalidFile(f"{folder} holds no dev split, such as commongen.dev.src_alpha.txt; name a file")


def _aligned_rows(path: Path) -> Iterator[Row]:
    """A file of concepts with no partner is read as inputs without references."""
    name = _ALIGNED.fullmatch(path.name)
    source, target = path, None
    if name and name[2] == "tgt":
        source, target = _partner(path, name[1], "src_alpha", "src", "cs_str"), path
    elif name:
        target = _partner(path, name[1], "tgt")
    if source is None:
        raise InvalidFile(f"{path} holds sentences, and no .src_alpha.txt with their concepts is beside it")
    concepts, sentences = read_lines(source), read_lines(target) if target else []
    if target and (odd := {number for number, _ in concepts} ^ {number for number, _ in sentences}):
        raise InvalidFile(f"{source} and {target} are not aligned: only one of them has a line {min(odd)}")
    for at, (number, line) in enumerate(concepts):
        words = concepts_of({"concepts": line}, f"{source}, line {number}")
        yield " ".join(line.split()), words, [sentences[at][1]] if target else []


def _partner(path: Path, stem: str, *kinds: str) -> Path | None:
    names = (f"{stem}.{kind}.txt{packed}" for kind in kinds for packed in ("", ".gz"))
    return next((path.with_name(name) for name in names if path.with_name(name).is_file()), None)


def _grouped(rows: Iterable[Row]) -> list[Example]:
    """Concepts in another order, or with other tags, are another input, as in the published counts."""
    examples: dict[str, Example] = {}
    for at, (written, concepts, references) in enumerate(rows):
        example = examples.setdefault(written, Example(concepts, [], []))
        example.references += references
        example.rows.append(at)
    return list(examples.values())
