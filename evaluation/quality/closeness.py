"""Closeness: how near an HMM brings guided sampling to the language model's own conditional.

With q the guided distribution at temperature 1, and α the event that the constraint is met:

    E_q[log p_lm(x) − log q(x)] = log p_lm(α) − KL(q ‖ p_lm(· | α))

The first term is the same for every HMM, so on the same requests, higher is nearer. No search and no
preference takes part, so the figure is the HMM's alone.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
import regex

from ...decoding.model import Model
from ...errors import InvalidRequest
from ...guidance import ConstraintState
from ...guidance.combining import log_sum, restrict
from ...hmm.base import Hmm
from ...hmm.sparse.hmm import SparseHmm
from ...lm.language_model import LanguageModel
from .writing import Record

PROMPT_TOKENS, TOKENS, KEYWORDS, SAMPLES = 12, 32, 3, 8
_AT_ONCE, _PATIENCE = 16, 8  # texts drawn together for requests; such batches in a row that may give none
_WORD = regex.compile(r"(?<=[^\w'’-])\p{L}{4,}(?=[^\w'’-])")


class KeywordRequest(NamedTuple):
    prompt: str
    keywords: list[str]


@dataclass
class Sample:
    state: ConstraintState  # of one row
    stream: int  # samples with the same one share their random numbers
    tokens: list[int] = field(default_factory=list)  # with the end token, if it wrote one
    log_weight: float = 0.0  # log p_lm − log q


def held_out_requests(model: Model, seed: int) -> Iterator[KeywordRequest]:
    """Endless: the start of a new text by the model, and three of the words that followed it."""
    lm, barren = model.lm, 0
    _, read = _encoded(model, KeywordRequest("", []))
    length = min(PROMPT_TOKENS + TOKENS, (lm.context or 1 << 30) - len(read))
    free = ConstraintState.start(lm.vocabulary, one_state(model.hmm), None, max_tokens=length)
    for batch in count():
        rng, barren = np.random.default_rng([seed, 0, batch]), barren + 1
        for sample in draw(lm, read, [free], _AT_ONCE, rng)[0]:
            cut = min(PROMPT_TOKENS, len(sample.tokens) // 3)  # some models write one short sentence
            parts = sample.tokens[:cut], sample.tokens[cut : cut + TOKENS]
            prompt, rest = (lm.vocabulary.spell(part).decode(errors="ignore") for part in parts)
            words = list({word.lower(): word for word in _WORD.findall(rest)}.values())
            if len(words) >= KEYWORDS:
                barren = 0
                yield KeywordRequest(prompt, rng.choice(words, KEYWORDS, replace=False).tolist())
        if barren == _PATIENCE:
            texts = f"{_AT_ONCE * _PATIENCE} texts by {model.name} in a row"
            raise InvalidRequest(f"{texts} had too few words to take {KEYWORDS} keywords from", "closeness")


def measure(model: Model, request: KeywordRequest, rng: np.random.Generator) -> Record:
    """One request's closeness with the model's HMM and with its unigram, and a text by the former."""
    lm, rule = model.lm, {"include": request.keywords}
    tokens, read = _encoded(model, request)
    most = min(TOKENS, (lm.context or 1 << 30) - len(read))
    starts = [
        ConstraintState.start(lm.vocabulary, hmm, rule, tokens, max_tokens=most)
        for hmm in (model.hmm, one_state(model.hmm))
    ]
    sides = draw(lm, read, starts, SAMPLES, rng)
    own, unigram = (round(fmean(sample.log_weight for sample in side), 4) for side in sides)
    text = lm.vocabulary.spell(sides[0][0].tokens).decode()
    return request._asdict() | {"text": text, "hmm": own, "unigram": unigram}


def summary(records: list[Record]) -> dict[str, float | None]:
    """In nats a request. The standard error is that of the paired differences."""
    gains = [record["hmm"] - record["unigram"] for record in records]
    means = {side: round(fmean(record[side] for record in records), 3) for side in ("hmm", "unigram")}
    error = round(stdev(gains) / math.sqrt(len(gains)), 3) if len(gains) > 1 else None
    return {"requests": len(gains), **means, "gain": round(fmean(gains), 3), "standard_error": error}


def one_state(hmm: Hmm) -> SparseHmm:
    return SparseHmm.of_unigram(hmm.unigram())


def draw(
    lm: LanguageModel, read: list[int], starts: Sequence[ConstraintState], each: int, rng: np.random.Generator
) -> list[list[Sample]]:
    """`each` texts after `read` from each start. Shared random numbers steady a difference."""
    sides = [[Sample(start, stream) for stream in range(each)] for start in starts]
    running = [(0, sample) for side in sides for sample in side]  # with its row of the logits
    sequences = lm.begin(read)
    while True:
        logits = sequences.logits
        clocks = rng.standard_exponential((each, logits.shape[1]))  # float32 would too often be 0
        for row, sample in running:
            _extend(sample, logits[row] - np.float32(log_sum(logits[row])), clocks[sample.stream])
        going = [(row, sample) for row, sample in running if not sample.state.finished[0]]
        if not going:
            return sides
        sequences.advance([row for row, _ in going], [sample.tokens[-1] for _, sample in going])
        running = list(enumerate(sample for _, sample in going))


def _extend(sample: Sample, log_lm: np.ndarray, clocks: np.ndarray) -> None:
    """The Gumbel-max trick, with `clocks` [V] exponential: like distributions mostly give the same token."""
    guided, allowed = log_lm + sample.state.lookahead().log_met[0], sample.state.candidates().copy()
    while True:
        log_q = restrict(guided, log_lm, allowed)
        log_q -= np.float32(log_sum(log_q))
        token = int((np.exp(log_q) / clocks).argmax())
        if state := sample.state.try_advance(token):
            break
        allowed[token] = False
    sample.state, sample.tokens = state, [*sample.tokens, token]
    sample.log_weight += float(log_lm[token] - log_q[token])


def _encoded(model: Model, request: KeywordRequest) -> tuple[list[int], list[int]]:
    """The prompt's tokens, and all that the language model reads."""
    tokens = model.lm.encode(request.prompt, False)[1]
    return tokens, model.template.before(tokens, request.keywords) if model.template else tokens
