"""Times JSON requests, beside llguidance's masks on the same network, kernels and KV cache."""

import itertools
import time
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

    def llguidance(prompt: str, schema: object) -> int:
        return cast(Llguidance, baseline).write(schema, lm.encode(prompt, chat)[1], _MAX_TOKENS)[1]

    sides = [foreword, llguidance][: 1 + with_baseline]
    times = {(case, side): list[float]() for case in _CASES for side in sides}
    tokens = {}
    for round_, case in counted(itertools.product(range(-1, rounds), _CASES), report):  # the first warms up
        text, schema = _CASES[case]
        for side in sides[:: 1 if round_ % 2 else -1]:
            started = time.perf_counter()
            tokens[case, side] = side(f"{text}\nThe same as JSON:\n", schema)
            times[case, side] += [1000 * (time.perf_counter() - started)] * (round_ >= 0)

    rows: list[dict[str, Any]] = [{"schema": case} for case in _CASES]
    for row, side in itertools.product(rows, sides):
        row[f"{side.__name__}_ms"] = summary(times[row["schema"], side])
        row[f"{side.__name__}_tokens"] = tokens[row["schema"], side]
    pairs = [pair for case in _CASES for pair in zip(*(times[case, side] for side in sides), strict=True)]
    return {"rows": rows} | ({"ratio": summary(ours / theirs for ours, theirs in pairs)} if baseline else {})
