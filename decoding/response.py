"""What a request returns. `Response.to_json` is the body of `POST /generate`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Literal

from ..constraints import Match


@dataclass(frozen=True)
class TokenExplanation:
    token_id: int
    text: str  # the characters that this token completes
    lm_probability: float
    constraint_probability: float  # p_hmm(α | the text up to and including this token)
    guided_probability: float  # before temperature, top_k and top_p


@dataclass(frozen=True)
class Alternative:
    token: str  # empty for an end token
    logprob: float  # under the unguided model
    bytes: list[int]  # a token may hold part of a character


@dataclass(frozen=True)
class TokenLogprob(Alternative):
    top_logprobs: list[Alternative]


@dataclass(frozen=True)
class Choice:
    text: str
    finish_reason: Literal["stop", "length"]
    logprob: float  # of `token_ids` under the unguided model
    token_ids: list[int]
    matches: list[Match]
    explain: list[TokenExplanation] | None = None
    forcing: float = 0.0  # Σ log q(token) − log p_lm(token), with q the guided distribution
    parsed: Any = None  # with `json_schema`: the value
    pieces: list[str] | None = None  # with `sequence`: each piece's text
    logprobs: list[TokenLogprob] | None = None


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    reasoning_tokens: int | None = None  # of those, if the model reasoned


@dataclass
class Timings:
    compile_ms: float = 0.0
    tables_ms: float = 0.0
    model_ms: float = 0.0
    guidance_ms: float = 0.0

    def add(self, name: str, seconds: float) -> None:
        setattr(self, name, round(getattr(self, name) + 1000 * seconds, 3))


@contextmanager
def timed(timings: Timings, name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings.add(name, time.perf_counter() - start)


@dataclass(frozen=True)
class Response:
    model: str
    guidance: Literal["exact", "approximate", "mask"]
    constraint_logprob: float  # log p_hmm(α | prompt)
    choices: list[Choice]
    usage: Usage
    timings: Timings
    told: str | None = None  # with `explain`: what the language model read of the constraint
    probabilities: dict[str, float] | None = None  # with `choice`: by option, the likeliest first
    reasoning: str | None = None  # what a thinking model wrote before all the choices

    def to_json(self) -> dict[str, Any]:
        body = asdict(self)
        for choice in body["choices"]:
            for name in ("explain", "parsed", "pieces", "logprobs"):
                if choice[name] is None and not (name == "parsed" and choice["text"].strip() == "null"):
                    del choice[name]
        body["usage"] = {name: count for name, count in body["usage"].items() if count is not None}
        return {name: value for name, value in body.items() if value is not None}
