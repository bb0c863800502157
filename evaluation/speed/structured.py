"""Times JSON requests, beside llguidance's masks on the same network, kernels and KV cache."""

import itertools
import time
from functools import partial
from typing import Any, cast

from ...decoding.generator import Generator
from ...lm.language_model import HuggingFaceModel
from ...utils import caches
from ...utils.schemas import INTEGER, TEXT, array, record
from ..schemas.baseline import Llguidance
from .work import Report, counted, summary

_MAX_TOKENS = 96
_SHORT, _YES_NO = TEXT | {"maxLength": 40}, {"type": "boolean"}
_CASES = {
    "Person": (
        "Maria Lopez is a 34-year-old nurse who lives in Denver.",
        record(name=TEXT, age=INTEGER | {"minimum": 0}, occupation=TEXT, city=TEXT),
    ),
    "Review": (
        "The battery died after two days, and support never answered. One star.",
        record(
            sentiment={"enum": ["positive", "neutral", "negative"]}, stars=INTEGER, would_buy_again=_YES_NO
        ),
    ),
    "Event": (
        "The budget meeting is on 2025-03-14 in Room 4, with Ann and Raj.",
        record(title=_SHORT, date=TEXT | {"format": "date"}, room=_SHORT, people=array(_SHORT, maxItems=3)),
    ),
    "Order": (
        "Order 1182 holds two pens at 1.50 each and one notebook at 4.25.",
        record(
            id=INTEGER,
            items=array(record(product=TEXT, quantity=INTEGER, price={"type": "number"}), maxItems=2),
        ),
    ),
}


def measure(
    generator: Generator, lm: HuggingFaceModel, rounds: int, with_baseline: bool, report: Report
) -> dict[str, Any]:
    """Greedy decoding from the same prompt, with no schema cached. The sides take turns at going first."""
    baseline, chat = Llguidance(lm) if with_baseline else None, lm.has_chat_template

    def foreword(prompt: str, schema: object) -> int:
        caches.clear_all()
        fields = {"chat": chat, "tell": False, "decoding": "greedy", "max_tokens": _MAX_TOKENS}
        return len(generator.generate(prompt, {"json_schema": schema}, **fields).choices[0].token_ids)

    def llguidance(prompt: str, schema: object, fast_forward: bool = False) -> int:
        tokens = lm.encode(prompt, chat)[1]
        return cast(Llguidance, baseline).write(schema, tokens, _MAX_TOKENS, fast_forward)[1]

    others = (
        {"llguidance": llguidance, "fast_forward": partial(llguidance, fast_forward=True)} if baseline else {}
    )
    sides = {"foreword": foreword, **others}
    times = {(case, side): list[float]() for case in _CASES for side in sides}
    rows: dict[str, dict[str, Any]] = {case: {"schema": case} for case in _CASES}
    for round_, case in counted(itertools.product(range(-1, rounds), _CASES), report):  # the first warms up
        text, schema = _CASES[case]
        for side in list(sides)[:: 1 if round_ % 2 else -1]:
            started = time.perf_counter()
            rows[case][f"{side}_tokens"] = sides[side](f"{text}\nThe same as JSON:\n", schema)
            times[case, side] += [1000 * (time.perf_counter() - started)] * (round_ >= 0)
    for (case, side), its in times.items():
        rows[case][f"{side}_ms"] = summary(its)

    def ratio(side: str) -> dict[str, float]:
        pairs = (zip(times[case, "foreword"], times[case, side], strict=True) for case in _CASES)
        return summary(ours / theirs for its in pairs for ours, theirs in its)

    return {"rows": list(rows.values()), "foreword_over": {side: ratio(side) for side in others}}
