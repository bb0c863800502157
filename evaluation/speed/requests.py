"""Times whole requests: side against side, long against short, and large constraints against small."""

import itertools
from collections.abc import Mapping
from typing import Any

from ...decoding.generator import Generator
from .sides import Side, timed_request
from .work import BEAMS, KEYWORDS, STEPS, Keywords, Report, banning, counted, request, summary

SLOW_SIDES = ("dense", "ctrlg")  # minutes a request on a CPU, so they run in the first round alone
LONG_STEPS = 320
GROWTH = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30)
BANS = (2_000, 10_000)
_SET_UP = ("compile_ms", "tables_ms", "guidance_ms")


def compare(sides: Mapping[str, Side], keywords: Keywords, rounds: int, report: Report) -> dict[str, Any]:
    """All sides answer a request before the next is asked, in an order that rotates."""
    take, runs = keywords.supply(), list[dict[str, Any]]()
    for side in sides.values():  # not timed; Ctrl-G compiles until it has seen each size vary
        for count, beams, steps in ((1, 1, 3), (2, 2, 4), (2, 1, 5), (3, 4, 6)):
            side(take(count), beams, steps)
    cells = itertools.product(range(rounds), KEYWORDS, BEAMS)
    for round_, count, beams in counted(cells, report):
        words, names = take(count), [name for name in sides if not round_ or name not in SLOW_SIDES]
        turn = (len(runs) + round_) % len(names)
        times = {name: sides[name](words, beams, STEPS) for name in names[turn:] + names[:turn]}
        runs.append({"keywords": count, "beams": beams, **times})

    def cell(count: int, beams: int) -> dict[str, Any]:
        its = [run for run in runs if (run["keywords"], run["beams"]) == (count, beams)]
        ours = [run["foreword"] for run in its]
        totals = {name: summary(run[name]["total_ms"] for run in its if name in run) for name in sides}
        return {
            "keywords": count,
            "beams": beams,
            "total_ms": totals,
            **{stage: summary(times[stage] for times in ours) for stage in (*_SET_UP, "model_ms")},
            "guided_share": summary(sum(map(times.get, _SET_UP)) / times["total_ms"] for times in ours),
        }

    def ratios(above: str, below: str) -> dict[str, Any]:
        both = [run for run in runs if above in run and below in run]
        ratios = [(run["beams"], run[above]["total_ms"] / run[below]["total_ms"]) for run in both]
        return {str(beams): summary(r for b, r in ratios if b == beams) for beams in BEAMS if both}

    return {
        "cells": [cell(count, beams) for beams in BEAMS for count in KEYWORDS],
        "foreword_over_transformers": ratios("foreword", "transformers"),
        "ctrlg_over_foreword": ratios("ctrlg", "foreword"),
    }


def length(generator: Generator, keywords: Keywords, report: Report) -> list[dict[str, Any]]:
    """A request's time over its tokens. Each set of keywords is asked for at both lengths."""
    take, pairs = keywords.supply(), {beams: list[list[float]]() for beams in BEAMS}
    for count, beams in counted(itertools.product(KEYWORDS, BEAMS), report):
        words = take(count)
        bodies = (request(words, steps, beams=beams) for steps in (STEPS, LONG_STEPS))
        pairs[beams].append([timed_request(generator, b)[0]["total_ms"] / b["max_tokens"] for b in bodies])
    return [
        {
            "beams": beams,
            "short_token_ms": summary(short for short, _ in its),
            "long_token_ms": summary(long for _, long in its),
            "ratio": summary(long / short for short, long in its),
        }
        for beams, its in pairs.items()
    ]


def growth(generator: Generator, keywords: Keywords, rounds: int, report: Report) -> list[dict[str, Any]]:
    """Sampling, with four tokens for each keyword once that is more than the usual number."""
    take, runs, kinds = keywords.supply(), {count: list[dict[str, float]]() for count in GROWTH}, {}
    steps = {count: max(STEPS, 4 * count) for count in GROWTH}
    timed_request(generator, request(take(12), 48, seed=0))  # approximate guidance has kernels of its own
    for seed, count in counted(itertools.product(range(rounds), GROWTH), report):
        times, response = timed_request(generator, request(take(count), steps[count], seed=seed))
        runs[count].append(times)
        kinds.setdefault(count, set()).add(response.guidance)
    return [
        {"keywords": count, "tokens": steps[count], "guidance": " or ".join(sorted(kinds[count]))}
        | {stage: summary(times[stage] for times in its) for stage in its[0]}
        for count, its in runs.items()
    ]


def bans(generator: Generator, keywords: Keywords, rounds: int, report: Report) -> list[dict[str, Any]]:
    """Sampling with five keywords and a list of banned words: new, and then the same list again."""
    take, runs = keywords.supply(), {count: list[tuple[float, float, float]]() for count in BANS}
    timed_request(generator, banning(keywords, take(5), BANS[0], rounds))  # long lists have their own kernels
    for seed, count in counted(itertools.product(range(rounds), BANS), report):
        body = banning(keywords, take(5), count, seed)
        times, again = timed_request(generator, body)[0], generator.generate(**body).timings
        token_ms = (times["model_ms"] + times["guidance_ms"]) / STEPS
        runs[count].append((times["compile_ms"], again.compile_ms, token_ms))
    names = "compile_ms", "cached_compile_ms", "token_ms"
    columns = {count: map(summary, zip(*its, strict=True)) for count, its in runs.items()}
    return [{"bans": count, **dict(zip(names, its, strict=True))} for count, its in columns.items()]
