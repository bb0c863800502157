"""Beam search. Length is not normalised away: the lookahead already prices what a text has left to do."""

from collections import Counter

import numpy as np

from .sampling import Decoder
from .stepper import MAX_REFUSALS, Options, Stepper, Text


def beam_search(stepper: Stepper, logits: np.ndarray, wanted: int) -> Decoder:
    """The best `wanted` different texts, or all that were found if those are fewer."""
    beams, finished = [stepper.start], dict[bytes, Text]()
    while True:
        extended = _best_extensions(stepper, beams, stepper.options(beams, logits))
        for _, text in extended:
            if text.finish and (text.spelled not in finished or finished[text.spelled].score < text.score):
                finished[text.spelled] = text
        best = sorted(finished.values(), key=lambda text: -text.score)[:wanted]
        running = [(parent, text) for parent, text in extended if not text.finish]
        if len(best) == wanted:  # `history` only falls, so these could never be among the best
            running = [(parent, text) for parent, text in running if text.history >= best[-1].score]
        # A running beam's score estimates the sum over all its endings, so no single one should beat it.
        if not running or (len(best) == wanted and running[0][1].score < best[-1].score):
            return best
        beams = [text for _, text in running]
        logits = yield [parent for parent, _ in running], [text.taken[-1].token for text in beams]


def _best_extensions(stepper: Stepper, beams: list[Text], options: list[Options]) -> list[tuple[int, Text]]:
    """(parent, text), best first: up to `beams` running texts, and the finished ones that rank among them."""
    width = stepper.request.beams
    candidates: list[tuple[float, int, int]] = []
    for parent, (text, its_options) in enumerate(zip(beams, options, strict=True)):
        ranks = stepper.rank(text, its_options)
        count = min(2 * width + MAX_REFUSALS, len(ranks))
        tokens = np.argpartition(-ranks, count - 1)[:count]
        candidates += [
            (-float(ranks[token]), parent, int(token)) for token in tokens if ranks[token] > -np.inf
        ]

    kept: dict[tuple[bytes, bool], tuple[int, Text]] = {}  # another tokenisation of a text would waste a beam
    refusals, counts = Counter[int](), Counter[bool]()
    for _, parent, token in sorted(candidates):
        if refusals[parent] == MAX_REFUSALS or refusals.total() == MAX_REFUSALS + 2 * width:
            continue
        text = stepper.extend(beams[parent], options[parent], token)
        if text is None:
            refusals[parent] += 1
        elif (key := (text.spelled, bool(text.finish))) not in kept:
            kept[key] = parent, text
            counts[bool(text.finish)] += 1
            if counts[False] == width or counts[True] == width:
                break
    return list(kept.values()) or [(0, stepper.extend_safely(beams[0], options[0]))]
