"""Sampling and greedy decoding."""

from collections.abc import Callable, Generator
from functools import cached_property

import numpy as np

from ..request import Request
from .candidates import Options
from .expansion import MAX_REFUSALS, Stepper
from .hypothesis import Text

# A decoder yields (parents, tokens) for the model to read, is sent the logits [rows, V], and returns texts.
Decoder = Generator[tuple[list[int], list[int]], np.ndarray, list[Text]]
_LONGEST_SHORTLIST = 500  # past this `top_k`, scoring every token is quicker


def sample(
    stepper: Stepper, logits: np.ndarray, watch: Callable[[list[Text]], None] | None = None
) -> Decoder:
    """`watch` sees all the texts after each step."""
    request = stepper.request
    seeds = np.random.SeedSequence(None if request.seed is None else request.seed % 2**64).spawn(request.n)
    rngs = [np.random.default_rng(seed) for seed in seeds]
    texts = [stepper.start] * request.n
    rows = [list(range(request.n))]  # the texts at each of the model's rows; they all begin at one
    while True:
        for indices, its_logits in zip(rows, logits, strict=True):
            choices = _Choices(stepper, texts[indices[0]], its_logits)
            for index in indices:
                texts[index] = choices.take(rngs[index])
        if watch:
            watch(texts)
        running = [
            (row, index) for row, indices in enumerate(rows) for index in indices if not texts[index].finish
        ]
        if not running:
            return texts
        logits = yield [row for row, _ in running], [texts[index].taken[-1].token for _, index in running]
        rows = [[index] for _, index in running]


class _Choices:
    """The next tokens of one text. The whole vocabulary is scored only if a shortlist will not do."""

    def __init__(self, stepper: Stepper, text: Text, logits: np.ndarray) -> None:
        self._stepper, self._text, self._logits = stepper, text, logits[None]
        wanted = 1 if stepper.request.decoding == "greedy" else stepper.request.top_k
        useful = 0 < wanted <= _LONGEST_SHORTLIST
        self._short = stepper.scorer.shortlist([text], self._logits, wanted + 8).get(0) if useful else None
        # Exact tables leave a shortlist unfilled only if it has every token that could do.
        complete = self._short and stepper.guide.kind == "exact" and len(self._short.tokens) < wanted + 8
        self._needed = 1 if complete else wanted

    @cached_property
    def _all(self) -> Options:
        return self._stepper.scorer.all([self._text], self._logits)[0]

    def take(self, rng: np.random.Generator) -> Text:
        """A refused token is struck out before the next draw, so `top_k` and `top_p` count none."""
        request, refused = self._stepper.request, list[int]()
        for _ in range(MAX_REFUSALS):
            options = self._short
            if options is None or np.count_nonzero(options.scores > -np.inf) - len(refused) < self._needed:
                options = self._all
            scores = options.scores
            if refused:
                scores = scores.copy()
                scores[options.tokens.searchsorted(refused)] = -np.inf
            if scores.max() == -np.inf:
                break
            at = int(scores.argmax()) if request.decoding == "greedy" else draw(scores, request, rng)
            if longer := self._stepper.extend(self._text, options, at):
                return longer
            refused.append(int(options.tokens[at]))
        return self._stepper.extend_safely(self._text, self._all)


def draw(scores: np.ndarray, request: Request, rng: np.random.Generator) -> int:
    tokens = (scores > -np.inf).nonzero()[0]
    if 0 < request.top_k < len(tokens):
        tokens = tokens[scores[tokens].argpartition(-request.top_k)[-request.top_k :]]
        tokens.sort()  # so that a seed draws the same from a shortlist
    weights = scores[tokens].astype(np.float64)
    weights = np.exp((weights - weights.max()) / max(request.temperature, 1e-6))
    if request.top_p < 1:
        wanted = request.top_p * weights.sum()
        # Tokens this light sum to less than the mass that is cut, so they need no sorting.
        kept = np.flatnonzero(weights >= min((weights.sum() - wanted) / len(tokens), 1))
        kept = kept[np.argsort(-weights[kept], kind="stable")]
        kept = kept[: np.searchsorted(np.cumsum(weights[kept]), wanted) + 1]
        tokens, weights = tokens[kept], weights[kept]
    cumulative = weights.cumsum()
    return tokens.item(cumulative.searchsorted(rng.random() * cumulative.item(-1), "right"))
