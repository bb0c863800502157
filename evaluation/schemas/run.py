"""JSONSchemaBench: which schemas Foreword and llguidance accept, and whether their values are valid."""

import json
import random
import re
import statistics
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from jsonschema.validators import validator_for
from referencing import Registry

from ...constraints import check, json_schema
from ...constraints.schemas.validation import FORMAT_CHECKER
from ...decoding.generator import Generator
from ...decoding.loading import load_model
from ...decoding.model import Model
from ...decoding.telling import told_prompt
from ...errors import ForewordError, InvalidFile
from ...guidance.compiled import least_tokens
from ...lm.language_model import HuggingFaceModel
from ...store import store
from ...utils import caches
from ...utils.progress import Progress
from ...utils.records import Record, json_records
from ..results import Results, writer_identity
from .baseline import INSTALL, Llguidance

BUDGETS = ("generous", "least")
_PROMPT = "Make up a realistic example."
_WARM_UP = {"properties": {"a": {"pattern": "a", "maxLength": 3}, "b": {"minimum": 1}}}  # loads the kernels
Line = dict[str, Any]  # of `--out`


class Row(NamedTuple):
    number: int
    set: str
    schema: Any


class Run(NamedTuple):
    model: store.StoredModel
    limit: int | None  # schemas of each set for which values are written
    max_tokens: int
    seed: int
    device: torch.device


def evaluate(records: list[Record], digest: str, run: Run, out: Path | None, progress: Progress) -> Line:
    rows = [_read_row(*record, number) for number, record in enumerate(records, 1)]
    sets = {name: [row for row in rows if row.set == name] for name in dict.fromkeys(row.set for row in rows)}
    model = load_model(run.model, run.device)
    lm = model.lm
    baseline = Llguidance(lm) if isinstance(lm, HuggingFaceModel) and find_spec("llguidance") else None
    settings: Line = {"data": digest, "model": writer_identity(run.model), "max_tokens": run.max_tokens}
    settings["llguidance"] = bool(baseline)
    results = Results(out, settings, _read_lines, lambda _, line: line)
    lines, order = results.texts, [str(row.number) for row in rows]

    least_tokens(model.lm.vocabulary, json_schema(_WARM_UP))
    for done, row in enumerate(rows):
        progress("compiling", done, len(rows), "")
        if (key := str(row.number)) not in lines:
            results.add(key, {"id": key, "set": row.set, **_compiled(row, model, baseline)})

    chosen = []
    for its in sets.values():  # a wider limit only adds
        shuffled = random.Random(run.seed).sample(its, len(its))
        chosen += [row for row in shuffled if "least" in lines[str(row.number)]][: run.limit]
    for done, row in enumerate(chosen):
        progress("writing", done, len(chosen), "")
        compiled = lines[str(row.number)]
        for budget, tokens in zip(
            BUDGETS, (max(run.max_tokens, compiled["least"]), compiled["least"]), strict=True
        ):
            for side, writer in (("foreword", None), ("llguidance", baseline)):
                if compiled.get(side) == "accepted":
                    order.append(key := f"{row.number}/{budget}/{side}")
                    if key not in lines:
                        results.add(
                            key, {"id": key, "max_tokens": tokens, **_written(row, model, writer, tokens)}
                        )

    sides = ["foreword", "llguidance"][: 1 + bool(baseline)]
    scored = {key: lines[key] for key in order}
    report = {
        "sets": {name: _score(its, scored, sides) for name, its in sets.items()},
        "all": _score(rows, scored, sides),
        "not_run": {} if baseline else {"llguidance": INSTALL},
    }
    results.finish(report, order)
    return report | {"settings": results.settings}


def _compiled(row: Row, model: Model, baseline: Llguidance | None) -> Line:
    """The time is this process's, with nothing cached, from the schema to the fewest tokens that will do."""
    caches.clear_all()
    started = time.process_time()
    try:
        line: Line = {
            "foreword": "accepted",
            "least": least_tokens(model.lm.vocabulary, json_schema(row.schema)),
        }
        line["compile_ms"] = round(1000 * (time.process_time() - started), 1)
    except ForewordError as error:
        line = {"foreword": f"{error.code}: {error}"}
    return line | ({"llguidance": baseline.refusal(row.schema) or "accepted"} if baseline else {})


def _written(row: Row, model: Model, baseline: Llguidance | None, max_tokens: int) -> Line:
    """Both sides read the same tokens. The schema is left out where it would not fit the context."""
    constraint, chat = json_schema(row.schema), model.lm.has_chat_template
    for asked in (told_prompt(_PROMPT, constraint), _PROMPT):
        prompt = model.lm.encode(asked := asked if chat else asked + "\n", chat)[1]
        if not model.lm.context or len(prompt) + max_tokens <= model.lm.context:
            break
    if baseline:
        text, tokens = baseline.write(
            row.schema, prompt, min(max_tokens, (model.lm.context or 10**9) - len(prompt))
        )
    else:
        fields = {"chat": chat, "tell": False, "decoding": "greedy", "max_tokens": max_tokens}
        try:
            [choice] = Generator(model).generate(asked, constraint, **fields).choices
        except ForewordError as error:
            return {"error": f"{error.code}: {error}", "complete": False, "valid": False}
        text, tokens = choice.text, len(choice.token_ids)
    return {"text": text, "tokens": tokens, **judged(row.schema, text)}


def judged(schema: Any, text: str) -> dict[str, bool]:
    """By `jsonschema` as it comes, with formats checked."""
    try:
        value = json.loads(text)
    except ValueError:
        return {"complete": False, "valid": False}
    validator = validator_for(schema)(schema, format_checker=FORMAT_CHECKER, registry=Registry())
    try:
        return {"complete": True, "valid": validator.is_valid(value)}
    except re.error:  # it reads patterns with `re`, which has no Unicode classes
        return {"complete": True, "valid": check(text, json_schema(schema)).satisfied}


def _score(rows: list[Row], lines: dict[str, Line], sides: list[str]) -> Line:
    compiled = [lines[str(row.number)] for row in rows]
    times = [line["compile_ms"] for line in compiled if "compile_ms" in line]
    score: Line = {"schemas": len(rows), "compile_ms": round(statistics.median(times), 1) if times else None}
    for side in sides:
        score[side] = {"accepted": sum(line[side] == "accepted" for line in compiled)}
        for budget in BUDGETS:
            written = [line for row in rows if (line := lines.get(f"{row.number}/{budget}/{side}"))]
            counts = {name: sum(line[name] for line in written) for name in ("complete", "valid")}
            score[side][budget] = {"written": len(written), **counts}
    return score


def _read_row(place: str, record: object, number: int) -> Row:
    match record:
        case {"name": str(name), "schema": dict() | bool() as schema}:
            return Row(number, name.rpartition("/")[0] or "other", schema)
    raise InvalidFile(f"{place}: needs 'name' and 'schema', or as in the JSON Schema Test Suite, 'tests'")


def _read_lines(path: Path, numbered: list[tuple[int, str]]) -> dict[str, Line]:
    lines = {}
    for place, line in json_records(path, numbered):
        match line:
            case {"id": str(key), "foreword": str()} | {"id": str(key), "complete": bool(), "valid": bool()}:
                lines[key] = line
            case _:
                raise InvalidFile(f"{place}: is not a line that `eval schemas` wrote")
    return lines
