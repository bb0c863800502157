"""Uploaded data. Whatever form it came in, it is kept as JSON Lines, and named by its contents."""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import InvalidFile, NotFound, TooLarge
from ...evaluation.commongen.data import concepts_of
from ...training.augment.examples import Example, TaskName, examples_in, task_of
from ...training.corpus import texts_of
from ...utils.columns import Column
from ...utils.files import replacing, unfenced, with_code_page
from ...utils.records import Record, Texts, text_of, texts_in
from ...utils.settings import home
from . import stored

MOST_LINES = 1_000_000
_ID = re.compile(r"data-[0-9a-f]{20}")


def add(data: bytes, filename: str, column: str | None, limit: int) -> dict[str, Any]:
    """`filename` only hints at the form, and locates errors. `limit` is on the bytes, unpacked."""
    text, code_page = with_code_page(data, filename, limit)
    text = unfenced(text)
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise TooLarge(f"{filename} has more than the limit of {MOST_LINES:,} lines")
    lines, size, first, keyworded = list[bytes](), 0, "", True
    task = None if column else task_of(text, filename)
    records, taken = Texts([]) if task else texts_in(text, filename, Column(column, "the form field column="))
    for example in _labelled(task, text, filename) if task else _examples(records):
        lines.append(json.dumps(example, ensure_ascii=False).encode() + b"\n")
        first, keyworded = first or example["text"], keyworded and "concepts" in example
        if (size := size + len(lines[-1])) > 4 * limit or len(lines) > MOST_LINES:  # a line can hold many
            raise TooLarge(f"{filename} holds too many examples")
    if not lines:
        raise InvalidFile(f"{filename} holds no text")
    content = b"".join(lines)
    id = "data-" + hashlib.sha256(content).hexdigest()[:20]
    with replacing(_root() / f"{id}.jsonl", "the data set") as draft:
        draft.write_bytes(content)
    card = {"id": id, "filename": filename, "examples": len(lines), "keywords": keyworded}
    card |= {"first": first[:200], "created": int(time.time())} | ({"task": task} if task else {})
    card |= {name: value for name, value in (("column", taken), ("encoding", code_page)) if value}
    stored.write(_root() / f"{id}.json", card, "the data set")  # last, since it is what makes the set exist
    return card


def find(id: str, param: str = "id") -> dict[str, Any]:
    with suppress(FileNotFoundError):
        if _ID.fullmatch(id):
            return stored.read(_root() / f"{id}.json", f"the data set {id}", "id", "keywords", "created")
    raise NotFound(f"no data set has the id {id[:100]!r}; POST /training/datasets gives one", param)


def path_of(id: str, param: str) -> Path:
    return _root() / f"{find(id, param)['id']}.jsonl"


def listed() -> list[dict[str, Any]]:
    """The newest first. One that cannot be read hides none of the others."""
    cards = []
    for path in _root().glob("data-*.json"):
        with suppress(NotFound, InvalidFile):
            cards.append(find(path.stem))
    return sorted(cards, key=lambda card: -card["created"])


def remove(id: str) -> dict[str, Any]:
    card = find(id)
    for suffix in (".json", ".jsonl"):
        (_root() / f"{id}{suffix}").unlink(missing_ok=True)
    return card


def _root() -> Path:
    return home() / "datasets"


def _labelled(task: TaskName, text: str, filename: str) -> Iterator[Example]:
    """Each gets a `text` too, so that the set serves any kind of job."""
    for example in examples_in(task, text, filename):
        texts = [example[name] for name in ("premise", "hypothesis", "question") if name in example]
        yield example | {"text": " ".join(example.get("words") or texts)}


def _examples(records: Iterable[Record]) -> Iterator[Example]:
    for place, record in records:
        more: dict[str, object] = {}
        if isinstance(record, dict) and (record.get("concepts") or record.get("concept_set")):
            more["concepts"] = concepts_of(record, place)
        prompt = text_of(record, place, "prompt")
        for its in texts_of(record, place):
            yield {"text": its, **more} | ({"prompt": prompt} if prompt and prompt != its else {})
