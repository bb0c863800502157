"""Reads CommonGen, or any keywords with sentences, in the forms in which it is published."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from ...errors import InvalidFile
from ...utils.fields import check_text
from ...utils.files import read_lines
from ...utils.records import is_json, json_records
from ..hub import download

HUB_DATA_SET, _HUB_FILES = "allenai/common_gen", "*validation*.parquet"
_ALIGNED = re.compile(r"(.*)\.(src_alpha|cs_str|src|tgt)\.txt(\.gz)?")
_REFERENCES = ("references", "scene", "target", "text")  # the first one present counts


@dataclass
class Example:
    concepts: tuple[str, ...]
    references: list[str]
    rows: list[int]  # where it stands in its file, from 0: a line-aligned file has a row for each reference


Row = tuple[str, tuple[str, ...], list[str]]  # the concepts as written, the concepts, references


def read_examples(path: Path) -> list[Example]:
    """`path` is a JSON or JSON Lines file, either of two line-aligned files, or their folder (for dev)."""
    if path.is_dir():
        path = _dev_split(path)
    lines = read_lines(path)
    if not lines:
        rows = []
    elif is_json(path, lines):
        rows = [_row(record, place) for place, record in json_records(path, lines)]
    else:
        rows = list(_aligned_rows(path))
    if not rows:
        raise InvalidFile(f"{path} holds no examples")
    return _grouped(rows)


def public_dev_set() -> list[Example]:
    from pyarrow.parquet import read_table

    files = download(HUB_DATA_SET, _HUB_FILES, "--data")
    records = [record for file in files for record in read_table(file).to_pylist()]
    return _grouped(_row(record, HUB_DATA_SET) for record in records)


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
    found = record.get("concepts", record.get("concept_set")) if isinstance(record, dict) else None
    concepts = _split(found) if isinstance(found, str) else found
    concepts = [_untagged(concept) for concept in concepts] if _are_texts(concepts) else []
    if not concepts or not all(concept.strip() for concept in concepts):
        raise InvalidFile(f"{place}: needs 'concepts', a list of words")
    return tuple(check_text(concept, place).strip() for concept in concepts)


def references_of(record: object, place: str) -> list[str]:
    if not isinstance(record, dict):
        raise InvalidFile(f"{place}: must be a JSON object")
    name = next((name for name in _REFERENCES if record.get(name)), None)
    references = [] if name is None else [record[name]] if isinstance(record[name], str) else record[name]
    if not _are_texts(references):
        raise InvalidFile(f"{place}: {name!r} must be a sentence or a list of sentences")
    return [check_text(text, place).strip() for text in references if text.strip()]


def _row(record: Any, place: str) -> Row:
    concepts = concepts_of(record, place)
    return str(record.get("concepts", record.get("concept_set"))), concepts, references_of(record, place)


def _are_texts(value: object) -> TypeGuard[Sequence[str]]:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _split(line: str) -> tuple[str, ...]:
    """`field look stand`, or `field_N#look_V#stand_V`."""
    return tuple(re.findall(r"[^#,\s]+", line))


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
