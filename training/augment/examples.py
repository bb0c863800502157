"""Each task's examples, from the files in which such data is published, as plain records.

chunking: words, tags, and perhaps pos.  nli: premise, hypothesis, label.  qa: context, question, answers.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...errors import InvalidFile, InvalidRequest
from ...store.card import TaskName
from ...utils.cells import composed
from ...utils.fields import check_text
from ...utils.files import lines_of
from ...utils.records import Record, is_json, json_records
from ...utils.tables import Table, table_in

Example = dict[str, Any]
LABELS = ("entailment", "neutral", "contradiction")  # Hugging Face's copies number them so
MOST_WORDS = 1_000  # of a text, counted by white space
_TAG = re.compile(r"O|[BIESLU]-\S+")
_HEADER = ("hypothesis", "sentence2", "question")
_NAMES = {"tokens": "words", "chunk_tags": "tags", "ner_tags": "tags", "pos_tags": "pos"}
_NAMES |= {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}
_FIELDS: dict[TaskName, set[str]] = {
    "chunking": {"words", "tags"},
    "nli": {"premise", "hypothesis"},
    "qa": {"context", "question"},
}
_FORMS = {
    "chunking": "CoNLL's lines of `word POS tag`, or JSON Lines with words and tags",
    "nli": "JSON Lines, CSV or TSV with premise, hypothesis and label, or SNLI's own names",
    "qa": "SQuAD's JSON, or JSON Lines with context, question and answers",
}


def task_of(text: str, name: str) -> TaskName | None:
    """The task whose labelled data this looks like, by its first record."""
    with suppress(InvalidRequest):
        for _, record in _records(text, name, sniffing=True):
            fields = set(record) if isinstance(record, dict) else set()
            tagged = "tags" in fields and isinstance(record.get("words"), list)
            labelled = tagged or fields & {"label", "answers"}
            return next((task for task, its in _FIELDS.items() if labelled and its <= fields), None)
    return None


def examples_in(task: TaskName, text: str, name: str) -> list[Example]:
    """Labelled ones. A pair on which SNLI's annotators did not agree is left out, as is usual."""
    if (found := task_of(text, name)) not in (task, None):
        raise InvalidFile(f"{name} holds data for {found}; {task} needs {_FORMS[task]}")
    examples = []
    for place, record in _records(text, name, columns=task == "chunking"):
        try:
            example = input_of(task, record)
            if gold := _GOLD[task](record, example):
                examples.append(example | gold)
        except InvalidRequest as error:
            raise InvalidFile(f"{place}: {error}") from None
    if not examples:
        raise InvalidFile(f"{name} holds no example; {task} needs {_FORMS[task]}")
    return examples


def inputs_in(task: TaskName, text: str, name: str) -> list[Record]:
    """For prediction, unchecked. A chunker takes plain lines too."""
    if (lines := lines_of(text)) and not is_json(name, lines) and not task_of(text, name):
        if task == "chunking":
            return [(f"{name}, line {number}", line) for number, line in lines]
        if not _table(text, name):
            wanted = " and ".join(sorted(_FIELDS[task]))
            raise InvalidFile(f"{name} must be JSON Lines, or a table whose first line names {wanted}")
    return list(_records(text, name, columns=task == "chunking"))


def input_of(task: TaskName, record: object) -> Example:
    """What a model reads of a record."""
    record = {"text": record} if isinstance(record, str) and task == "chunking" else record
    if not isinstance(record, dict):
        raise InvalidRequest(f"must be an object with {' and '.join(sorted(_FIELDS[task]))}")
    fields = _renamed(record)
    if task != "chunking":
        return {name: _text(fields, name) for name in sorted(_FIELDS[task])}
    if "words" not in fields:
        return {"text": _text(fields, "text")}
    words = _strings(fields, "words", None)
    return {"words": words} | ({"pos": _strings(fields, "pos", len(words))} if fields.get("pos") else {})


def _text(record: Example, name: str) -> str:
    if record.get(name) is None:
        raise InvalidRequest("is required", name)
    text = check_text(record[name], name)
    if not 0 < len(text.split()) <= MOST_WORDS or len(text) > 20 * MOST_WORDS:
        raise InvalidRequest(
            f"must have from 1 to {MOST_WORDS:,} words, in {20 * MOST_WORDS:,} characters", name
        )
    return text


def _strings(record: Example, name: str, count: int | None) -> list[str]:
    items = record.get(name)
    if not isinstance(items, list) or not all(check_text(item, name).strip() for item in items):
        raise InvalidRequest("must be a list of strings, none of them blank", name)
    if len(items) != count if count else not 0 < len(items) <= MOST_WORDS:
        raise InvalidRequest(f"has {len(items)} entries, not {count or f'from 1 to {MOST_WORDS:,}'}", name)
    return items


def _tags(record: Example, example: Example) -> Example:
    return {"tags": _strings(record, "tags", len(_strings(record, "words", None)))}


def _label(record: Example, example: Example) -> Example:
    if record.get("label") is None:
        raise InvalidRequest("is required", "label")
    label = str(record["label"]).strip().lower().removesuffix(".0")
    label = {"0": LABELS[0], "1": LABELS[1], "2": LABELS[2]}.get(label, label)
    if label not in (*LABELS, "-", "-1"):
        raise InvalidRequest(f"must be {', '.join(LABELS)}, or 0, 1, 2, not {label[:30]!r}", "label")
    return {"label": label} if label in LABELS else {}


def _answers(record: Example, example: Example) -> Example:
    answers, context, found = record.get("answers"), example["context"], []
    if isinstance(answers, dict) and all(isinstance(column, list) for column in answers.values()):
        answers = [dict(zip(answers, row, strict=False)) for row in zip(*answers.values(), strict=False)]
    if not isinstance(answers, list) or not answers:
        raise InvalidRequest(
            "must list at least one; SQuAD 2's unanswerable questions are not read", "answers"
        )
    for answer in answers:
        answer = answer if isinstance(answer, dict) else {"text": answer}
        text, start = check_text(answer.get("text"), "answers"), answer.get("answer_start")
        if not isinstance(start, int) or start < 0 or not context.startswith(text, start):
            start = context.find(text)
        if start < 0 or not text.strip():
            raise InvalidRequest(f"{text[:40]!r} is not in the context", "answers")
        found.append({"text": text, "answer_start": start})
    return {"answers": found}


_GOLD = {"chunking": _tags, "nli": _label, "qa": _answers}


def _renamed(record: object) -> Any:
    if not isinstance(record, dict):
        return record
    fields = {name.strip().lower(): value for name, value in record.items() if isinstance(name, str)}
    return fields | {new: fields[old] for old, new in _NAMES.items() if old in fields and new not in fields}


def _records(text: str, name: str, columns: bool = False, sniffing: bool = False) -> Iterator[Record]:
    if not (lines := lines_of(text)):
        return
    if re.match(r'\s*\{\s*"(data|version)"', text.lstrip("\ufeff")[:1000]) and '"paragraphs"' in text:
        yield from _squad(text, name)
    elif is_json(name, lines):
        records = json_records(name, lines[:1] if sniffing and lines[0][1][0] != "[" else lines)
        yield from ((place, _renamed(record)) for place, record in records)
    elif columns or (sniffing and _has_tags(lines)):
        yield from _conll(text, name)
    elif table := _table(text, name):
        for place, cells in table.records():
            yield place, _renamed({key: composed(cell).strip() for key, cell in cells.items()})


def _has_tags(lines: list[tuple[int, str]]) -> bool:
    rows = [line.split() for _, line in lines[:200] if not line.startswith(("-DOCSTART-", "# "))]
    tagged = all(1 < len(row) < 6 and _TAG.fullmatch(row[-1]) for row in rows)
    return tagged and any(row[-1] != "O" for row in rows)


def _conll(text: str, name: str) -> Iterator[Record]:
    """The word is the first column, the tag the last, and any second one of three the part of speech."""
    rows, first, width = list[list[str]](), 0, 0
    for number, line in [*lines_of(text, keep_blank=True), (0, "")]:
        cells = line.split()
        if line.startswith("-DOCSTART-") or (line.startswith("# ") and not _TAG.fullmatch(cells[-1])):
            continue
        if cells:
            width = width or max(len(cells), 2)
            if len(cells) != width:
                raise InvalidFile(f"{name}, line {number}: has {len(cells)} columns, not {width}")
            if not _TAG.fullmatch(cells[-1]):
                raise InvalidFile(f"{name}, line {number}: {cells[-1][:30]!r} is no tag like B-NP, I-NP or O")
            first = first if rows else number
            rows.append(cells)
        elif rows:
            words, *middle, tags = map(list, zip(*rows, strict=True))
            pos = {"pos": middle[0]} if middle else {}
            yield f"{name}, line {first}", {"words": words, "tags": tags} | pos
            rows = []


def _table(text: str, name: str) -> Table | None:
    quoted = "\tsentence1_parse" not in text[:1000]  # in SNLI's own files, quotation marks are text
    table = table_in(text, name, _HEADER, quoted=quoted)
    return table if table and any(key in _HEADER for key in table.keys) else None


def _squad(text: str, name: str) -> Iterator[Record]:
    try:
        articles = json.loads(text.lstrip("\ufeff"))["data"]
        paragraphs = (paragraph for article in articles for paragraph in article["paragraphs"])
        pairs = [(it["context"], qa) for it in paragraphs for qa in it["qas"]]
        records = [{**qa, "context": context} for context, qa in pairs]
    except json.JSONDecodeError as error:
        raise InvalidFile(f"{name}, line {error.lineno}: not JSON ({error.msg})") from error
    except (KeyError, TypeError, RecursionError) as error:
        raise InvalidFile(f"{name} is not laid out as SQuAD is: {error!r}") from error
    yield from ((f"{name}, question {number}", record) for number, record in enumerate(records, 1))
