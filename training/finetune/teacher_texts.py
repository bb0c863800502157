"""Has a teacher write short texts of many kinds, for a keyword adapter to learn from."""

import math
from itertools import cycle

import numpy as np
import regex

from ...decoding.loading import template_of
from ...errors import InvalidRequest
from ...lm.backends import load_language_model
from ...lm.chat import Message
from ...lm.language_model import LoadedModel
from ...lm.sampler import Sampler
from ...lm.template import Template
from ...store import store
from ...utils.progress import Progress
from ..augment.words import forms_of, is_noun
from ..cluster import Cluster
from ..distill.sample_cache import SampleCache
from ..distill.teacher_samples import draw_batches
from .openings import OPENINGS

_TEMPERATURE, _TOP_K = 0.75, 40
# In place of a template's own system message, after which a model writes about being an assistant.
_SYSTEM, _REQUEST = "Use plain sentences and simple words.", "Write about {}."
_TOPIC = regex.compile(r" [a-z]{4,}")
_FEWEST_TOPICS = 500  # fewer would make the texts alike


def teacher_texts(
    name: str, tokens: int, seed: int, cluster: Cluster, progress: Progress, int8: bool
) -> list[str]:
    """Each with its opening. The teacher goes out of scope here, before the student is trained."""
    lm = load_language_model(teacher := store.find(name, "teacher"), cluster.device, "int8" if int8 else None)
    opened = prompts_of(lm, template_of(teacher, lm))
    # An unfinished sentence makes no example, so a text stops before it would begin one.
    stops = [token for token, text in enumerate(lm.vocabulary.texts) if text in (".", "!", "?")]
    sampler = Sampler(lm, 0, _TEMPERATURE, _TOP_K, stops)
    cache = SampleCache(sampler, [prompt for prompt, _ in opened], seed, cluster.size)
    openings = {tuple(prompt): opening for prompt, opening in opened}

    def report(drawn: int) -> None:
        progress("sampling", min(drawn, tokens), tokens, "tokens")

    mine: dict[int, list[str]] = {}
    for at, batch in enumerate(draw_batches(cache, tokens, math.inf, cluster, report)[0]):
        number = cluster.rank + at * cluster.size
        its = [openings[tuple(prompt)] for prompt in cache.prompts(number)]
        rows = np.split(batch.tokens, batch.lengths.cumsum()[:-1])
        whole = ([*its[row * len(its) // len(rows)], *drawn] for row, drawn in enumerate(rows))
        mine[number] = [lm.vocabulary.spell(it).decode(errors="replace").strip() for it in whole]
    gathered = {number: texts for part in cluster.gather(mine) for number, texts in part.items()}
    return [text for number in sorted(gathered) for text in gathered[number]]


def prompts_of(lm: LoadedModel, template: Template | None) -> list[tuple[list[int], list[int]]]:
    """What the teacher reads, and the opening with which that ends.

    A chat model is also asked for a topic: each noun of its vocabulary in turn.
    """
    openings = [lm.tokenize(text) for text in OPENINGS]
    if lm.has_chat_template and not template and len(topics := _topics(lm)) >= _FEWEST_TOPICS:
        return [(_asked(lm, topic) + opening, opening) for topic, opening in zip(topics, cycle(openings))]
    # As a request has them. A chat model's start token would open a turn, and make them a speaker's name.
    prompts = (lm.encode(text, False)[1] for text in OPENINGS)
    return [*zip((template.before(it, []) if template else it for it in prompts), openings, strict=True)]


def _topics(lm: LoadedModel) -> list[str]:
    words = (text.strip() for text in lm.vocabulary.texts if _TOPIC.fullmatch(text))
    return [word for word in words if is_noun(word, None) and forms_of(word) == {word}]


def _asked(lm: LoadedModel, topic: str) -> list[int]:
    request, variables = Message("user", _REQUEST.format(topic)), {"enable_thinking": False}
    try:
        return lm.encode([Message("system", _SYSTEM), request], True, variables)[1]
    except InvalidRequest:  # some templates have no system role
        return lm.encode([request], True, variables)[1]
