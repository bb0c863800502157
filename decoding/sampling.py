"""Sampling and greedy decoding."""

from collections.abc import Generator

import numpy as np

from .request import Request
from .stepper import MAX_REFUSALS, Options, Stepper, Text

# A decoder yields (parents, tokens) for the model to read, is sent the logits [rows, V], and returns texts.
Decoder = Generator[tuple[list[int], list[int]], np.ndarray, list[Text]]


def sample(stepper: Stepper, logits: np.ndarray) -> Decoder:
    request = stepper.request
    seeds = np.random.SeedSequence(None if request.seed is None else request.seed % 2**64).spawn(request.n)
    rngs = [np.random.default_rng(seed) for seed in seeds]
    texts = [stepper.start] * request.n
    rows = dict.fromkeys(range(request.n), 0)  # the model's row for each running text
    options = stepper.options([stepper.start], logits)
    while True:
        for index, row in rows.items():
            texts[index] = _step(stepper, texts[index], options[row], rngs[index])
        running = [index for index in rows if not texts[index].finish]
        if not running:
            return texts
        logits = yield [rows[index] for index in running], [texts[index].taken[-1].token for index in running]
        rows = {index: row for row, index in enumerate(running)}
        options = stepper.options([texts[index] for index in running], logits)


def _step(stepper: Stepper, text: Text, options: Options, rng: np.random.Generator) -> Text:
    """A refused token is struck out before the next draw, so `top_k` and `top_p` see only possible ones."""
    scores = options.scores.copy()
    for _ in range(MAX_REFUSALS):
        token = (
            int(scores.argmax())
            if stepper.request.decoding == "greedy"
            else draw(scores, stepper.request, rng)
        )
        if longer := stepper.extend(text, options, token):
            return longer
        scores[token] = -np.inf
        if scores.max() == -np.inf:
            break
    return stepper.extend_safely(text, options)


def draw(scores: np.ndarray, request: Request, rng: np.random.Generator) -> int:
    weights = np.exp((scores - scores.max()).astype(np.float64) / max(request.temperature, 1e-6))
    tokens = np.flatnonzero(weights)
    if 0 < request.top_k < len(tokens):
        tokens = tokens[np.argpartition(-weights[tokens], request.top_k - 1)[: request.top_k]]
    if request.top_p < 1:
        wanted = request.top_p * weights[tokens].sum()
        # Tokens this light sum to less than the mass that is cut, so they need no sorting.
        tokens = tokens[weights[tokens] >= wanted * (1 / request.top_p - 1) / len(tokens)]
        tokens = tokens[np.argsort(-weights[tokens], kind="stable")]
        tokens = tokens[: np.searchsorted(np.cumsum(weights[tokens]), wanted) + 1]
    cumulative = np.cumsum(weights[tokens])
    return int(tokens[np.searchsorted(cumulative, rng.random() * cumulative[-1])])
