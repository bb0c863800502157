"""Writes the texts of an evaluation, with Foreword or by the model prompted alone."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...constraints.parse import parse
from ...decoding.engine.batch import run_all
from ...decoding.engine.generation import Generation
from ...decoding.model import Model
from ...decoding.request import Request
from ...decoding.telling import told_prompt, with_system
from ...errors import ForewordError, InvalidFile
from ...lm.chat import Message
from ...lm.template import fill, keywords_of
from ...utils.progress import Progress
from ...utils.records import json_records
from ..results import Results

Record = dict[str, Any]  # a line of `--out`: `id`, and `text` or `error`


class Case(NamedTuple):
    model: Model
    request: Request
    unconstrained: bool = False
    seed: int | None = None  # for a request that has none
    room: int = 0  # the fewest tokens that an unconstrained text is allowed, if they fit and none are named


def generation_of(case: Case) -> Generation:
    model, request, messages = _alone(case) if case.unconstrained else (case.model, case.request, [])
    generation = Generation(model, request, messages=messages)
    if case.seed is None or request.seed is not None or generation.request.decoding in ("beam", "greedy"):
        return generation
    # A seed alone could ask for another way of sampling than the model's own.
    seeded = {"seed": case.seed, "decoding": generation.request.decoding}
    return Generation(model, request.model_copy(update=seeded), messages=messages)


def _alone(case: Case) -> tuple[Model, Request, list[Message]]:
    """The model reads the words that Foreword would give it, and nothing is enforced."""
    model, request = case.model, case.request
    constraint, prompt, messages = parse(request.constraints), request.prompt, list[Message]()
    if request.tell is not False and model.template:
        prompt = fill(model.template.text, keywords_of(constraint)) + prompt
        model = replace(model, template=None, reranker=None)
    elif request.tell is not False and request.chat:
        prompt = told_prompt(prompt, constraint)
        if model.lm.has_chat_template:
            messages = with_system(model.lm, [Message("user", prompt)], constraint, request.max_tokens)
    changes = {"prompt": prompt, "constraints": None, "tell": False, "finish": "anywhere"}
    alone = request.model_copy(update=changes)
    if "max_tokens" in request.model_fields_set:
        return model, alone, messages
    # A text that is cut short would count against the model, so it gets no less room than Foreword.
    plain = Generation(model, alone, messages=messages)
    room = max(case.room, Generation(case.model, request).request.max_tokens)
    held = model.lm.cache_tokens
    fitting = min(model.lm.context or held, held // plain.rows) - plain.prompt_tokens
    most = max(plain.request.max_tokens, min(room, fitting))
    return model, alone.model_copy(update={"max_tokens": most}), messages


def write(
    cases: dict[str, Case], out: Path | None, settings: dict[str, object], progress: Progress, timed: bool
) -> Results[str, Record]:
    """A refusal is recorded as an `error`. Cases that are `timed` run one at a time, and others together."""
    results = Results(out, settings, _read, lambda _, record: record)
    waiting = [key for key in cases if key not in results.texts]

    def generations(keys: list[str]) -> Iterator[Generation | Exception]:
        for key in keys:
            try:
                yield generation_of(cases[key])
            except ForewordError as error:
                yield error

    done = len(cases) - len(waiting)
    if cases:
        progress("writing", done, len(cases), "")
    for keys in [[key] for key in waiting] if timed else [waiting]:
        started = time.perf_counter()
        for place, outcome in run_all(generations(keys)):
            record: Record = {"id": keys[place], "prompt": cases[keys[place]].request.prompt}
            if isinstance(outcome, ForewordError) and outcome.status < 500:
                record["error"] = f"{outcome.code}: {outcome}"
            elif isinstance(outcome, Exception):
                raise outcome
            else:
                choice = outcome.choices[0]
                record |= {"text": choice.text, "tokens": len(choice.token_ids), "forcing": choice.forcing}
                record |= {"seconds": round(time.perf_counter() - started, 3)} if timed else {}
            results.add(keys[place], record)
            progress("writing", done := done + 1, len(cases), "")
    return results


def _read(path: Path, lines: list[tuple[int, str]]) -> dict[str, Record]:
    records = {}
    for place, record in json_records(path, lines):
        match record:
            case {"id": str(key), "text": str()} | {"id": str(key), "error": str()}:
                records[key] = record
            case _:
                raise InvalidFile(f"{place}: needs 'id', and 'text' or 'error'")
    return records
