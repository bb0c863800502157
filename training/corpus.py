"""Training text: lines, a table or JSON records, or the sentences of a data set in CommonGen's forms."""

import hashlib
import re
from pathlib import Path

from ..errors import InvalidFile
from ..evaluation.commongen.data import holds_concepts, read_examples, references_of
from ..utils.columns import ANY_COLUMN, Column
from ..utils.records import read_texts, text_of

_PAIR = '{"concepts": ["dog", "ball"], "text": "A dog has a ball."}'


def read_corpus(
    path: Path, tidy: bool = False, field: str = "text", column: Column = ANY_COLUMN
) -> list[str]:
    """A record gives its `field`, or else its references; a file of concepts gives their sentences."""
    if field == "text" and not column.name and holds_concepts(path):
        texts = [text for example in read_examples(path) for text in example.references]
    else:
        texts = [
            text for place, record in read_texts(path, column) for text in texts_of(record, place, field)
        ]
    if not texts:
        raise InvalidFile(f"{path} holds no text")
    return [tidied(text) if tidy else text for text in texts]


def read_prompts(path: Path, column: str | None) -> list[str]:
    return read_corpus(path, field="prompt", column=Column(column, "--prompts-column "))


def texts_of(record: object, place: str, field: str = "text") -> list[str]:
    text = text_of(record, place, field, "text")
    if text is None and (references := references_of(record, place)):
        return references
    if text is None:
        raise InvalidFile(f"{place}: needs {field!r}, a string")
    return [text] if text else []


def read_keyworded(
    path: Path, tidy: bool, column: Column = ANY_COLUMN
) -> tuple[list[tuple[str, ...]], list[str]]:
    """Keywords, and the sentence that goes with each set of them."""
    if path.is_dir():  # that would mean the dev split
        raise InvalidFile(f"{path} is a folder; name the training split's file")
    examples = read_examples(path, column)
    pairs = [(example.concepts, text) for example in examples for text in example.references]
    if not pairs:
        raise InvalidFile(f"{path} holds no sentences with keywords, as in {_PAIR}")
    return [keywords for keywords, _ in pairs], [tidied(text) if tidy else text for _, text in pairs]


def tidied(line: str) -> str:
    """A caption as a sentence: a capital first, no space before punctuation, a stop last."""
    line = re.sub(r" (?=[.,;:?!](?: |$)|'s\b|n't\b)", "", " ".join(line.split()))
    if not re.search(r"[.?!][\"'”’)]*$", line):
        line = line.rstrip(",;:") + "."
    return line[0].upper() + line[1:]


def describe(path: Path, texts: list[str]) -> dict[str, object]:
    """What a model records of its data: enough to recognise it, and no path."""
    return {"file": path.name, **fingerprint(texts)}


def fingerprint(texts: list[str]) -> dict[str, object]:
    return {"lines": len(texts), "text_sha256": hashlib.sha256("\n".join(texts).encode()).hexdigest()}
