"""Examples of writing from keywords, made from a teacher's own texts.

A text is cut at a space into a prompt and a completion. The completion ends with a sentence, and some of its
words are the keywords.
"""

import math
import random
from typing import NamedTuple

import numpy as np
import regex

from ...constraints import check, sentences
from ...decoding.loading import template_of
from ...errors import InvalidRequest
from ...lm.backends import load_language_model
from ...lm.sampler import Sampler
from ...store import store
from ...utils.progress import Progress
from ..augment.words import forms_of, is_content
from ..cluster import Cluster
from ..distill.sample_cache import SampleCache
from ..distill.teacher_samples import draw_batches
from .openings import OPENINGS

_TEMPERATURE, _TOP_K = 0.9, 50
_CUTS = 2  # of each text
_PROMPT_WORDS = 0, 4, 4, 4, 12, 12, 12, 40, 40, 40  # at most; each of these is as likely
_KEYWORDS = 0, 1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8  # `distill` and a request with no `include` give none
_FEWEST_WORDS, _LEMMAS = 3, 0.3  # of a completion; the share of examples whose keywords are lemmas
_SPACE = regex.compile(r"(?<=\S) (?=\S)")
_STOP = regex.compile(r"[.!?][\"”’)]*(?= +[\p{Lu}\"“]| *$)")
_WORD = regex.compile(r"(?<![\w'’-])\p{L}{3,}(?![\w'’-])")
_SENTENCES = sentences(1)


class Example(NamedTuple):
    keywords: list[str]
    prompt: str
    completion: str


def teacher_examples(
    name: str, tokens: int, seed: int, cluster: Cluster, progress: Progress
) -> list[Example]:
    """From about `tokens` tokens by the model `name`. Every process gets them all."""
    texts, rng = _texts(name, tokens, seed, cluster, progress), random.Random(seed)
    examples = [example for text in texts for _ in range(_CUTS) if (example := cut(text, rng))]
    if not examples:
        message = f"{name} wrote no whole sentence in {len(texts):,} texts; choose another, or give --data"
        raise InvalidRequest(message, "teacher")
    return examples


def cut(text: str, rng: random.Random) -> Example | None:
    """None if no sentence ends on the line after the place that was drawn."""
    spaces = [match.start() for match in _SPACE.finditer(text)]
    start = rng.choice(spaces[: rng.choice(_PROMPT_WORDS)] or [0])
    line = text[start:].partition("\n")[0]
    ends = (line[: match.end()] for match in _STOP.finditer(line))
    whole = [it for it in ends if len(it.split()) >= _FEWEST_WORDS and check(it, _SENTENCES).satisfied]
    if not whole:
        return None
    completion = rng.choice([whole[0], whole[0], whole[-1]])
    words = list({word.lower(): word for word in _WORD.findall(completion) if is_content(word)}.values())
    if not words or "\ufffd" in text[:start] + completion:
        return None
    keywords = rng.sample(words, min(rng.choice(_KEYWORDS), len(words)))
    if rng.random() < _LEMMAS:  # as a request with `inflect` gives them
        keywords = [_lemma(word) for word in keywords]
    return Example(keywords, text[:start], completion)


def _lemma(word: str) -> str:
    return min(sorted(forms_of(word) - {word}), key=len, default=word) if word.islower() else word


def _texts(name: str, tokens: int, seed: int, cluster: Cluster, progress: Progress) -> list[str]:
    """Each with its opening. The teacher goes out of scope here, before the student is trained."""
    lm = load_language_model(teacher := store.find(name, "teacher"), cluster.device)
    template, openings = template_of(teacher, lm), [[lm.start, *lm.tokenize(text)] for text in OPENINGS]
    prompts = [template.before(opening, []) for opening in openings] if template else openings
    unread = len(prompts[0]) - len(openings[0]) + 1  # the start token and the template
    cache = SampleCache(Sampler(lm, 0, _TEMPERATURE, _TOP_K), prompts, seed, cluster.size)

    def report(drawn: int) -> None:
        progress("sampling", min(drawn, tokens), tokens, "tokens")

    mine: dict[int, list[str]] = {}
    for at, batch in enumerate(draw_batches(cache, tokens, math.inf, cluster, report)[0]):
        its = cache.prompts(number := cluster.rank + at * cluster.size)
        rows = np.split(batch.tokens, batch.lengths.cumsum()[:-1])
        whole = ([*its[row * len(its) // len(rows)][unread:], *drawn] for row, drawn in enumerate(rows))
        mine[number] = [lm.vocabulary.spell(it).decode(errors="replace").strip() for it in whole]
    gathered = {number: texts for part in cluster.gather(mine) for number, texts in part.items()}
    return [text for number in sorted(gathered) for text in gathered[number]]
