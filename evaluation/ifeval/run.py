"""Answers IFEval's prompts twice, by the model alone and with Foreword, and scores both."""

import random
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ...constraints import Constraint
from ...constraints.parse import parse
from ...decoding.loading import load_model
from ...decoding.request import read_request
from ...errors import ForewordError, InvalidFile, InvalidRequest
from ...store import store
from ...utils.cells import value_in
from ...utils.fields import check_text
from ...utils.progress import Progress
from ..quality.writing import Case, Record, write
from ..results import read_data, writer_identity
from .checker import follows
from .instructions import STATEMENTS, Given, statements_of

_LISTS = ("instruction_id_list", "kwargs")
SIDES = ("alone", "foreword")
_ROOM = 1280  # tokens for the model alone, since a reply that is cut short fails any check of its ending


class Prompt(NamedTuple):
    row: int
    text: str
    instructions: list[tuple[str, Given]]
    constraint: Constraint | None  # None unless every instruction can be stated


class Run(NamedTuple):
    model: store.StoredModel
    fields: dict[str, Any]  # of each request
    limit: int | None
    seed: int
    device: torch.device


def evaluate(data: Path, run: Run, out: Path | None, progress: Progress) -> dict[str, Any]:
    records, digest = read_data(data, "prompts", _LISTS)
    prompts = [read_prompt(*record, row) for row, record in enumerate(records, 1)]
    if not (covered := [prompt for prompt in prompts if prompt.constraint is not None]):
        raise InvalidFile(f"{data} has no prompt all of whose instructions can be stated as constraints")
    chosen = random.Random(run.seed).sample(covered, len(covered))[: run.limit]  # a wider limit only adds
    request = read_request(run.fields | {"chat": True, "tell": False})
    model = load_model(run.model, run.device)
    if not model.lm.has_chat_template:
        raise InvalidRequest(f"{run.model.name} has no chat template, and IFEval needs one", "model")
    cases = {}
    for prompt in chosen:
        own = request.model_copy(update={"prompt": prompt.text, "constraints": prompt.constraint})
        for side in SIDES:
            cases[f"{prompt.row}/{side}"] = Case(model, own, side == "alone", run.seed + prompt.row, _ROOM)
    settings = {"data": digest, "model": writer_identity(run.model), "seed": run.seed, **run.fields}
    results = write(cases, out, settings, progress, timed=False)

    names = [name for prompt in prompts for name, _ in prompt.instructions]
    report: dict[str, Any] = {
        "kinds": {"total": len(set(names)), "covered": len(STATEMENTS.keys() & names)},
        "instructions": {"total": len(names), "covered": sum(name in STATEMENTS for name in names)},
        "prompts": {"total": len(prompts), "covered": len(covered)},
        "scored": {"prompts": len(chosen), "instructions": sum(len(p.instructions) for p in chosen)},
    }
    for side in SIDES:
        report[side] = _score(chosen, [results.texts[f"{prompt.row}/{side}"] for prompt in chosen])
    results.finish(report, list(cases))
    return report | {"settings": results.settings}


def read_prompt(place: str, record: object, row: int) -> Prompt:
    match _with_lists(record):
        case {"prompt": str(text), "instruction_id_list": [_, *_] as names, "kwargs": [*kwargs]}:
            if len(names) != len(kwargs):
                raise InvalidFile(f"{place}: needs one item of 'kwargs' for each instruction")
        case _:
            raise InvalidFile(f"{place}: needs 'prompt', 'instruction_id_list' and 'kwargs', as in IFEval")
    instructions, constraint = [_instruction(*it) for it in zip(names, kwargs, strict=True)], None
    if all(name in STATEMENTS for name, _ in instructions):
        try:
            constraint = reduce(and_, map(parse, statements_of(instructions)))
            for name, given in instructions:  # a value of the wrong type fails now, and not after the run
                follows("x", name, given)
        except (LookupError, TypeError, AttributeError, ForewordError) as error:
            why = f"it lacks or misnames {error}" if isinstance(error, KeyError) else error
            raise InvalidFile(f"{place}: 'kwargs' does not fit {', '.join(names)}: {why}") from error
    return Prompt(row, check_text(text, place), instructions, constraint)


def _instruction(name: object, given: Any) -> tuple[str, Any]:
    """pandas writes 30 as 30.0, in a column that has gaps."""
    if isinstance(given, dict):
        given = {
            key: int(it) if isinstance(it, float) and it.is_integer() else it for key, it in given.items()
        }
    return str(name).strip().lower(), given


def _with_lists(record: object) -> object:
    """In a table they are strings, as JSON or Python writes them."""
    if not isinstance(record, dict):
        return record
    return record | {name: value_in(record[name]) for name in _LISTS if isinstance(record.get(name), str)}


def _score(prompts: list[Prompt], records: list[Record]) -> dict[str, Any]:
    """Strict accuracy, in percent. A refused prompt follows none of its instructions."""
    for prompt, record in zip(prompts, records, strict=True):
        reply = record.get("text", "")
        record["followed"] = [[name, follows(reply, name, given)] for name, given in prompt.instructions]
    marks = [[mark for _, mark in record["followed"]] for record in records]
    return {
        "prompt_accuracy": round(100 * sum(map(all, marks)) / len(marks), 2),
        "instruction_accuracy": round(100 * sum(map(sum, marks)) / sum(map(len, marks)), 2),
        "refused": sum("error" in record for record in records),
    }
