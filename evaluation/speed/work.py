"""What the benchmark asks for, and how it sums up what it measures."""

import itertools
import random
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from ...constraints.kinds.include import Clause
from ...constraints.spellings import spellings
from ...constraints.tokens.vocabulary import Vocabulary
from ...errors import InvalidRequest

STEPS = 32
KEYWORDS, BEAMS = (3, 4, 5), (1, 4, 16)
_BLOCK = 2_000  # words that are shuffled together
T = TypeVar("T")
Report = Callable[[int, int], None]  # progress: how much is done, of how much


class Keywords:
    """Nouns and verbs that are tokens of the model, common ones first. None comes twice until all have."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        from lemminflect import getAllInflections

        words = [text[1:] for text in vocabulary.texts if re.fullmatch(" [a-z]{3,}", text)]
        words = [word for word in words if {"NN", "VB"} & getAllInflections(word).keys()]
        if len(words) < 100:
            count = len(words)
            raise InvalidRequest(f"the benchmark needs 100 English words as tokens, not {count}", "model")
        blocks, rng = [words[at : at + _BLOCK] for at in range(0, len(words), _BLOCK)], random.Random(0)
        self.words = [word for block in blocks for word in rng.sample(block, len(block))]

    def supply(self) -> Callable[[int], list[str]]:
        """Gives as many as it is asked for, from the start of the list."""
        words = itertools.cycle(self.words)
        return lambda count: list(itertools.islice(words, count))


def forms_of(word: str) -> tuple[str, ...]:
    return spellings(Clause((word,), inflect=True))


def request(keywords: list[str], steps: int = STEPS, **fields: Any) -> dict[str, Any]:
    rule = {"include": keywords, "inflect": True}
    fields |= {"decoding": "sample"} if "seed" in fields else {}
    return {"constraints": rule, "min_tokens": steps, "max_tokens": steps, **fields}


def banning(keywords: Keywords, words: list[str], count: int, seed: int) -> dict[str, Any]:
    """A request for `words`, with `count` other words banned if the model has so many."""
    body = request(words, seed=seed)
    kept = {form.lower() for word in words for form in forms_of(word)}
    others = sorted({word + ending for word in keywords.words for ending in ("", "s")} - kept)
    banned = random.Random(seed).sample(others, min(count, len(others)))
    body["constraints"]["exclude"] = [{"text": word, "inflect": False} for word in banned]
    return body


def counted(items: Iterable[T], report: Report) -> Iterator[T]:
    items = list(items)
    for done, item in enumerate(items):
        report(done, len(items))
        yield item
    report(len(items), len(items))


def summary(values: Iterable[float]) -> dict[str, float]:
    values = list(values)
    figures = {"median": statistics.median(values), "min": min(values), "max": max(values)}
    return {name: float(f"{value:.5g}") for name, value in figures.items()} | {"runs": len(values)}
