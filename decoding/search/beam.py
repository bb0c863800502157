"""Beam search. Length is not normalised away: the lookahead already prices what a text has left to do."""

import numpy as np

from .candidates import Options
from .expansion import MAX_REFUSALS, Stepper
from .hypothesis import Text
from .sampling import Decoder


def beam_search(stepper: Stepper, logits: np.ndarray, wanted: int) -> Decoder:
    """The best `wanted` different texts, or all that were found if those are fewer."""
    beams, finished = [stepper.start], dict[bytes, Text]()
    while True:
        extended = _step(stepper, beams, logits)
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


def _step(stepper: Stepper, beams: list[Text], logits: np.ndarray) -> list[tuple[int, Text]]:
    shortlist = stepper.scorer.shortlist(beams, logits, 2 * stepper.request.beams + 8)
    extended, enough = _best_extensions(stepper, beams, shortlist)
    if enough:
        return extended
    options = stepper.scorer.all(beams, logits)
    extended, _ = _best_extensions(stepper, beams, dict(enumerate(options)))
    return extended or [(0, stepper.extend_safely(beams[0], options[0]))]


def _best_extensions(
    stepper: Stepper, beams: list[Text], options: dict[int, Options]
) -> tuple[list[tuple[int, Text]], bool]:
    """(parent, text), best first: up to `beams` running texts, and the finished ones that rank among them.

    Also whether there were that many.
    """
    width = stepper.request.beams
    candidates, most = list[tuple[float, int, int]](), 2 * width + MAX_REFUSALS
    for parent, its_options in options.items():
        ranks = stepper.rank(beams[parent], its_options)
        places = range(len(ranks))
        if len(ranks) > most:
            best = np.argpartition(-ranks, most - 1)[:most]
            ranks, places = ranks[best], best.tolist()
        candidates += [
            (-rank, parent, at) for rank, at in zip(ranks.tolist(), places, strict=True) if rank > -np.inf
        ]

    kept: dict[tuple[bytes, bool], tuple[int, Text]] = {}  # another tokenisation of a text would waste a beam
    refusals, refused, counts = [0] * len(beams), 0, [0, 0]  # by parent, in all; running and finished
    for _, parent, at in sorted(candidates):
        if refusals[parent] == MAX_REFUSALS or refused == most:
            continue
        text = stepper.extend(beams[parent], options[parent], at)
        if text is None:
            refusals[parent], refused = refusals[parent] + 1, refused + 1
        elif (key := (text.spelled, bool(text.finish))) not in kept:
            kept[key] = parent, text
            counts[bool(text.finish)] += 1
            if width in counts:
                return list(kept.values()), True
    return list(kept.values()), False
