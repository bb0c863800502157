"""Examples of writing from keywords, made from a teacher's own texts.

A text is cut, from the start of one of its sentences, into a prompt and a completion. The completion ends
with a sentence, and some of its words are the keywords. Beams exaggerate an adapter's habits, so the examples
teach it to say a keyword once, to repeat little else, and to stop after the last keyword's sentence.
"""

import math
import random
from collections import Counter
from typing import NamedTuple

import regex

from ...constraints import check, sentences
from ...errors import InvalidRequest
from ...utils.english import is_content
from ...utils.progress import Progress
from ..augment.words import forms_of
from ..cluster import Cluster
from .teacher_texts import teacher_texts

_CUTS, _TRIES = 2, 8  # examples from each text, and attempts at them
# Each entry of these is as likely as the others.
_PROMPT_WORDS = 0, 4, 4, 4, 12, 12, 12  # at most
_COMPLETION_WORDS = 3, 8, 12, 14, 16, 18, 20, 24  # at least
_KEYWORDS = 0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 8  # `distill` and a request with no `include` give none
# The shares of prompts that are whole sentences, of examples with lemmas, and of those that may have phrases.
_SENTENCE_PROMPTS, _LEMMAS, _PHRASES = 0.4, 0.2, 0.25
_RUN_ON = 0.1  # the share that may go on after the keywords, as a request for a long text must
_REPEATS = 1  # content words that a completion may say again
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
    texts, rng = teacher_texts(name, tokens, seed, cluster, progress, int8), random.Random(seed)
    if not (examples := examples_of(texts, rng)):
        message = f"{name} wrote no whole sentence in {len(texts):,} texts; choose another, or give --data"
        raise InvalidRequest(message, "teacher")
    return examples


def examples_of(texts: list[str], rng: random.Random) -> list[Example]:
    counts = Counter(word for text in texts for word in set(_WORD.findall(text.lower())))
    surprisals = {word: math.log((len(texts) + 1) / count) for word, count in counts.items()}
    examples: list[Example] = []
    for text in texts:
        tried = filter(None, (cut(text, rng, surprisals) for _ in range(_TRIES)))
        examples += [*{example.completion: example for example in tried}.values()][:_CUTS]
    return examples


def cut(text: str, rng: random.Random, surprisals: dict[str, float]) -> Example | None:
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
    prompt, said = text[:start], _lemmas(completion)
    terms = _terms(prompt, completion, phrases=rng.random() < _PHRASES)
    terms = {term: at for term, at in terms.items() if all(said[it] == 1 for it in _lemmas(term))}
    if not terms or said.total() - len(said) > _REPEATS or _MARKUP.search(prompt + completion):
        return None

    def weight(term: str) -> float:  # people ask for telling words, and those tend to be rare
        return rng.random() * max(surprisals.get(word, 1) for word in term.lower().split()) ** 2

    keywords = sorted(terms, key=weight, reverse=True)[: rng.choice(_KEYWORDS)]
    if keywords and rng.random() >= _RUN_ON:
        last = max(terms[keyword] for keyword in keywords)
        completion = completion[: next(stop.end() for stop in _STOP.finditer(line) if stop.end() > last)]
        if len(completion.split()) < least:
            return None
    rng.shuffle(keywords)
    if rng.random() < _LEMMAS:  # as a request with `inflect` gives them
        keywords = [_lemma(word) for word in keywords]
    return Example(keywords, prompt, completion)


def _terms(prompt: str, completion: str, phrases: bool) -> dict[str, int]:
    """The completion's content words, and where they start. With `phrases`, two neighbours make one term."""
    terms, joins_at = dict[int, str](), -1
    for word in (it for it in _WORD.finditer(completion) if is_content(it[0])):
        before = (prompt + completion[: word.start()]).rstrip(' "“')
        stopped = any(stop.end() == len(before) for stop in _STOP.finditer(before))
        opens = word[0].istitle() and (stopped or before[-1:] in ("", "\n"))
        if phrases and word.start() == joins_at and completion[joins_at - 1] == " ":
            terms[max(terms)] += " " + word[0]
        else:
            terms[word.start()] = word[0].lower() if opens else word[0]
            joins_at = word.end() + 1
    return {term: at for at, term in terms.items()}


def _lemmas(text: str) -> Counter[str]:
    """Of the content words."""
    return Counter(_lemma(word) for word in _WORD.findall(text.lower()) if is_content(word))


def _lemma(word: str) -> str:
    return min(sorted(forms_of(word) - {word}), key=len, default=word) if word.islower() else word
