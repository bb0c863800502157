"""Runs a file of requests, and sums up the faults, forcing, time and likelihood of the texts."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import torch

from ...constraints import check
from ...constraints.checker import Match, is_word
from ...decoding.loading import load_model
from ...decoding.model import Model
from ...decoding.request import Request, checked
from ...errors import ForewordError, InvalidFile
from ...store import store
from ...utils.progress import Progress
from ..request_files import read_requests
from ..results import Results, digest_of, writer_identity
from . import closeness
from .faults import FAULTS, find_faults
from .judge import logprobs_per_token
from .timing import transformers_seconds
from .writing import Case, Record, write


@dataclass(frozen=True)
class Writers:
    model: str  # for a request that names none
    chat_model: str  # the same, with `chat`
    seed: int
    unconstrained: bool
    device: torch.device
    with_transformers: bool = False  # to time it too
    closeness: int = 0  # requests on which to measure that of `model`


def evaluate(
    data: Path | None, writers: Writers, judge: store.StoredModel | None, out: Path | None, progress: Progress
) -> tuple[dict[str, Any], list[Record]]:
    """The report, and a record for each request of `data`."""
    bodies = [(f"{data}, {row.place}", row.body) for row in read_requests(data).rows] if data else []
    requests = {str(row): _request(*body, writers) for row, body in enumerate(bodies, 1)}
    results = _write(requests, writers, digest_of(bodies), out, progress)
    records = [results.texts[key] for key in requests]
    written = [(requests[record["id"]], record) for record in records if "text" in record]
    for request, record in written:
        text, before = record["text"], "" if request.chat else request.prompt
        checked_text = check(text, request.constraints, before)
        record["satisfied"], record["words"] = checked_text.satisfied, sum(map(is_word, text.split()))
        record["first_matches"] = _first_matches(checked_text.matches, len(text))
        record["faults"] = find_faults(text, request.constraints, request.prompt, request.chat)
        record["judge_logprob"] = None
    for name in dict.fromkeys(request.model for request, _ in written) if writers.with_transformers else ():
        its = [(request, record) for request, record in written if request.model == name]
        replies = [(request, record["tokens"]) for request, record in its]
        times = transformers_seconds(store.find(name or ""), writers.device, replies)
        for done, ((_, record), seconds) in enumerate(zip(its, times, strict=True), 1):
            record["transformers_seconds"] = seconds
            progress("timing transformers", done, len(its), "")
    if judge and written:
        scores = logprobs_per_token(judge, writers.device, [(r, record["text"]) for r, record in written])
        for done, ((_, record), score) in enumerate(zip(written, scores, strict=True), 1):
            record["judge_logprob"] = score
            progress("judging", done, len(written), "")
    chats = [record for record in records if requests[record["id"]].chat]
    groups = {"all": records, "chat": chats, "plain": [record for record in records if record not in chats]}
    report: dict[str, Any] = {name: _summary(group) for name, group in groups.items()}
    report["judge"] = judge and judge.name
    if keys := _closeness_keys(writers):
        report["closeness"] = closeness.summary([results.texts[key] for key in keys])
    results.finish(report, list(requests))
    return report | {"settings": results.settings}, records


def _request(place: str, body: object, writers: Writers) -> Request:
    try:
        if isinstance(body, ForewordError):
            raise body
        request = checked(body)
    except ForewordError as error:
        raise InvalidFile(f"{place}: {error}") from error
    model = request.model or (writers.chat_model if request.chat else writers.model)
    return request.model_copy(update={"model": model})


def _write(
    requests: dict[str, Request], writers: Writers, digest: str, out: Path | None, progress: Progress
) -> Results[str, Record]:
    """The models go out of scope here, before the judge is loaded."""
    names = [request.model for request in requests.values()] + [writers.model] * bool(writers.closeness)
    stored = {name: store.find(name or "") for name in names}
    models = {name: load_model(model, writers.device) for name, model in stored.items()}
    settings = {"data": digest, "model": list(map(writer_identity, stored.values()))}
    settings |= {"seed": writers.seed, "unconstrained": writers.unconstrained}
    cases = {
        row: Case(models[request.model], request, writers.unconstrained, writers.seed * 1_000_000 + int(row))
        for row, request in requests.items()
    }
    results = write(cases, out, settings, progress, timed=True)
    if not set(_closeness_keys(writers)) <= results.texts.keys():
        _measure_closeness(models[writers.model], writers, results, progress)
    return results


def _closeness_keys(writers: Writers) -> list[str]:
    return [f"closeness {number}" for number in range(1, writers.closeness + 1)]


def _measure_closeness(
    model: Model, writers: Writers, results: Results[str, Record], progress: Progress
) -> None:
    """A request depends on the seed and its number alone, so a run can be resumed or made longer."""
    requests = closeness.held_out_requests(model, writers.seed)
    for done, (key, request) in enumerate(zip(_closeness_keys(writers), requests, strict=False), 1):
        if key not in results.texts:
            rng = np.random.default_rng([writers.seed, done])
            results.add(key, {"id": key} | closeness.measure(model, request, rng))
        progress("closeness", done, writers.closeness, "requests")


def _first_matches(matches: list[Match], length: int) -> list[float]:
    """The middle of each keyword's first match, as a share of the text."""
    firsts = {match.path: match for match in reversed(matches)}
    return sorted((match.start + match.end) / 2 / length for match in firsts.values())


def _summary(records: list[Record]) -> dict[str, float | None]:
    written = [record for record in records if "text" in record]
    summary: dict[str, float | None] = {
        "requests": len(records),
        "refused": len(records) - len(written),
        "satisfied": sum(record["satisfied"] for record in written),
        "well_formed": sum(not record["faults"] for record in written),
        "both": sum(record["satisfied"] and not record["faults"] for record in written),
        **{fault: sum(fault in record["faults"] for record in written) for fault in FAULTS},
    }
    averages = dict.fromkeys(("forcing", "seconds", "transformers_seconds"), median) | {
        "words": fmean,
        "judge_logprob": fmean,
    }
    for name, average in averages.items():
        values = [record[name] for record in written if record.get(name) is not None]
        summary[name] = round(float(average(values)), 3) if values else None
    quarters = [int(4 * place) for record in written for place in record["first_matches"]]
    for quarter in range(4):
        share = round(100 * quarters.count(quarter) / len(quarters), 1) if quarters else None
        summary[f"quarter_{quarter + 1}"] = share
    return summary
