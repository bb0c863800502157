"""Examples of writing from keywords, made from a teacher's own texts.

A text is cut, from the start of one of its sentences, into a prompt and a completion. The completion ends
with a sentence, and some of its words are the keywords.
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
_CUTS, _TRIES = 3, 8  # examples from each text, and attempts at them
# Each entry of these is as likely as the others.
_PROMPT_WORDS = 0, 4, 4, 4, 12, 12, 12  # at most
_COMPLETION_WORDS = 3, 8, 12, 12, 16, 24  # at least
_KEYWORDS = 0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 8  # `distill` and a request with no `include` give none
# The shares of prompts that are whole sentences, of examples with lemmas, and of those that may have phrases.
_SENTENCE_PROMPTS, _LEMMAS, _PHRASES = 0.25, 0.2, 0.25
_SPACE = regex.compile(r"(?<=\S) (?=\S)")
_STOP = regex.compile(r"(?<!\b\p{Lu}\p{Ll}?|\bMrs)[.!?][\"”’)]*(?= +[\p{Lu}\"“]| *$)", regex.MULTILINE)
_START = regex.compile(r"\s+(?=[\p{Lu}\"“])")
_WORD = regex.compile(r"(?<![\w'’-]|\d[.,])(?:\p{L}{3,}|\d{2,})(?![\w'’-]|[.,]\d)")
_MARKUP = regex.compile(r"[*#{}<>=|_`\[\]\\\ufffd]|://")  # or bytes that are no text
_SENTENCES = sentences(1)


class Example(NamedTuple):
    keywords: list[str]
    prompt: str
    completion: str


def teacher_examples(
    name: str, tokens: int, seed: int, cluster: Cluster, progress: Progress, int8: bool
) -> list[Example]:
    """From about `tokens` tokens by the model `name`. Every process gets them all."""
    texts, rng = _texts(name, tokens, seed, cluster, progress, int8), random.Random(seed)
    examples = [example for text in texts for example in _cuts(text, rng)]
    if not examples:
        message = f"{name} wrote no whole sentence in {len(texts):,} texts; choose another, or give --data"
        raise InvalidRequest(message, "teacher")
    return examples


def _cuts(text: str, rng: random.Random) -> list[Example]:
    tried = (cut(text, rng) for _ in range(_TRIES))
    return list({example.completion: example for example in tried if example}.values())[:_CUTS]


def cut(text: str, rng: random.Random) -> Example | None:
    """None if the line has no prose that is long enough, and ends a sentence, after the place drawn."""
    starts = [gap.end() for stop in _STOP.finditer(text) if (gap := _START.match(text, stop.end()))]
    text = text[rng.choice([0, 0, *starts]) :]
    places = [match.start() for match in _SPACE.finditer(text)][: rng.choice(_PROMPT_WORDS)]
    if rng.random() < _SENTENCE_PROMPTS:
        places = [stop.end() for stop in _STOP.finditer(text) if _SPACE.match(text, stop.end())][:2] or places
    start, least = rng.choice(places or [0]), rng.choice(_COMPLETION_WORDS)
    line = text[start:].partition("\n")[0]
    ends = (line[: stop.end()] for stop in _STOP.finditer(line))
    completion = next((it for it in ends if len(it.split()) >= least and check(it, _SENTENCES).satisfied), "")
    terms = _terms(text[:start], completion, phrases=rng.random() < _PHRASES)
    if not terms or _MARKUP.search(text[:start] + completion):
        return None
    # People ask for telling words, and those tend to be long.
    keywords = sorted(terms, key=lambda term: -rng.random() * len(term) ** 0.5)[: rng.choice(_KEYWORDS)]
    rng.shuffle(keywords)
    if rng.random() < _LEMMAS:  # as a request with `inflect` gives them
        keywords = [_lemma(word) for word in keywords]
    return Example(keywords, text[:start], completion)


def _terms(prompt: str, completion: str, phrases: bool) -> list[str]:
    """The completion's content words, each once. With `phrases`, two neighbours make one term."""
    terms, joins_at = list[str](), -1
    for word in (it for it in _WORD.finditer(completion) if is_content(it[0])):
        before = (prompt + completion[: word.start()]).rstrip(' "“')
        stopped = any(stop.end() == len(before) for stop in _STOP.finditer(before))
        opens = word[0].istitle() and (stopped or before[-1:] in ("", "\n"))
        if phrases and word.start() == joins_at and completion[joins_at - 1] == " ":
            terms[-1] += " " + word[0]
        else:
            terms.append(word[0].lower() if opens else word[0])
            joins_at = word.end() + 1
    return list({term.lower(): term for term in terms}.values())


def _lemma(word: str) -> str:
    return min(sorted(forms_of(word) - {word}), key=len, default=word) if word.islower() else word


def _texts(name: str, tokens: int, seed: int, cluster: Cluster, progress: Progress, int8: bool) -> list[str]:
    """Each with its opening. The teacher goes out of scope here, before the student is trained."""
    lm = load_language_model(teacher := store.find(name, "teacher"), cluster.device, "int8" if int8 else None)
    # As a request has them. A chat model's start token would open a turn, and make them a speaker's name.
    template, openings = template_of(teacher, lm), [lm.encode(text, False)[1] for text in OPENINGS]
    prompts = [template.before(opening, []) for opening in openings] if template else openings
    unread = len(prompts[0]) - len(lm.tokenize(OPENINGS[0]))  # any start token and template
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
