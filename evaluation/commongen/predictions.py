"""Reads any system's outputs for CommonGen's inputs."""

from pathlib import Path

from ...errors import InvalidFile
from ...utils.cells import composed
from ...utils.files import lines_of, read_text
from ...utils.records import Record, json_records, records_in
from .data import CONCEPT_NAMES, Example, concepts_of

_TEXT = ("text", "sentence", "prediction")


def read_predictions(path: Path, examples: list[Example], chosen: list[Example]) -> list[str]:
    """A text for each of `chosen`. Plain lines go with the data's rows, its inputs, or the chosen inputs."""
    lines = lines_of(text := read_text(path), keep_blank=True)
    filled = [(number, line) for number, line in lines if line]
    if not filled:
        raise InvalidFile(f"{path} holds no predictions")
    if (records := records_in(text, str(path), (*CONCEPT_NAMES, *_TEXT))) is not None:
        texts = _by_concepts(records)
        if missing := [example for example in chosen if example.concepts not in texts]:
            first = " ".join(missing[0].concepts)
            raise InvalidFile(f"{path} lacks {len(missing)} of the {len(chosen)} inputs, such as {first!r}")
        return [texts[example.concepts] for example in chosen]

    rows = sum(len(example.rows) for example in examples)
    layouts = [(len(some), {e.rows[0]: at for at, e in enumerate(some)}) for some in (examples, chosen)]
    for count, places in [(rows, range(rows)), *layouts]:
        if filled[-1][0] <= count <= len(lines):  # blank lines at the end may be empty texts, or nothing
            return [lines[places[example.rows[0]]][1] for example in chosen]
    sizes = f"{len(examples)} inputs" + (f" in {rows} rows" if rows != len(examples) else "")
    raise InvalidFile(f"{path} has {filled[-1][0]} lines, and the data has {sizes}")


def texts_by_concepts(path: Path, lines: list[tuple[int, str]]) -> dict[tuple[str, ...], str]:
    return _by_concepts(json_records(path, lines))


def _by_concepts(records: list[Record]) -> dict[tuple[str, ...], str]:
    """Where an input comes twice, its first text counts."""
    texts: dict[tuple[str, ...], str] = {}
    for place, record in records:
        concepts = concepts_of(record, place)
        text = next((record[name] for name in _TEXT if name in record), None)
        if not isinstance(text, str):
            raise InvalidFile(f"{place}: needs 'text', a string")
        texts.setdefault(concepts, composed(text).strip())
    return texts
