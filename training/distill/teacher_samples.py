"""What an HMM learns from: the language model's samples and the user's corpus, shared among processes."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import InvalidFile
from ...hmm.fit.samples import Samples
from ...lm.language_model import LoadedModel
from ...lm.template import Template
from ..cluster import Cluster
from .sample_cache import LENGTH, SampleCache

HELD_OUT = 25  # one text in so many
_PROMPT_TOKENS = 256


@dataclass(frozen=True)
class Shard:
    """One process's texts. It has a part for each source, since they differ in what they hold."""

    train: list[Samples]
    held_out: list[Samples]

    @staticmethod
    def of(*sources: list[Samples]) -> "Shard":
        """Each batch is split by itself, so the same texts are held out with any number of processes."""
        halves = [[batch.split(HELD_OUT) for batch in batches] for batches in sources if batches]
        held_out = [Samples.join([part for part, _ in pairs]) for pairs in halves]
        train = [Samples.join([part for _, part in pairs]) for pairs in halves]
        return Shard(train, held_out)


def encode_prompts(
    lines: list[str], chat: bool, lm: LoadedModel, template: Template | None
) -> list[list[int]]:
    """Each as a request would give it to the model. For a model with a template, a line holds keywords."""
    if template:
        prompts = [template.before([lm.start], line.split()) for line in lines]
    else:
        prompts = [lm.encode(line, chat)[1] for line in lines]
    most = min(_PROMPT_TOKENS, (lm.context or 1 << 30) // 2)
    return [tokens[-most:] for tokens in prompts]


def corpus_batches(texts: list[str], path: Path, lm: LoadedModel) -> list[Samples]:
    """Each text with its end token, in pieces no longer than a sample."""
    vocabulary, pieces = lm.vocabulary, []
    for ids in map(lm.tokenize, texts):
        tokens = [*(token for token in ids if token < len(vocabulary)), vocabulary.end_tokens[0]]
        pieces += [tokens[at : at + LENGTH] for at in range(0, len(tokens), LENGTH)]
    if len(pieces) < 2:
        raise InvalidFile(f"{path} holds too little text: some must be held out")
    size = 40 * HELD_OUT
    return [Samples.of_text(pieces[at : at + size]) for at in range(0, len(pieces), size)]


def draw_batches(
    cache: SampleCache, tokens: float, deadline: float, cluster: Cluster, report: Callable[[int], None]
) -> tuple[list[Samples], list[int]]:
    """This process's batches, and the size of everyone's: number i is with process i mod their count."""
    mine, sizes = list[Samples](), list[int]()
    while sum(sizes) < tokens and not cluster.agree(bool(sizes) and time.monotonic() > deadline):
        report(sum(sizes))
        batch = cache.batch(len(sizes) + cluster.rank, deadline)
        for rank, size in enumerate(cluster.gather(len(batch.tokens))):
            if sum(sizes) < tokens:
                sizes.append(size)
                mine += [batch] * (rank == cluster.rank)
    report(sum(sizes))
    return mine, sizes


def last_texts(mine: list[Samples], sizes: list[int], tokens: int, cluster: Cluster) -> Samples:
    """About the last `tokens` tokens of all processes, in order, without soft targets or held-out texts."""
    first = len(sizes) - min(math.ceil(tokens * len(sizes) / sum(sizes)), len(sizes))
    numbered = zip(range(cluster.rank, len(sizes), cluster.size), mine, strict=True)
    chosen = {number: _bare(batch).split(HELD_OUT)[1] for number, batch in numbered if number >= first}
    gathered = {number: batch for part in cluster.gather(chosen) for number, batch in part.items()}
    return Samples.join([gathered[number] for number in sorted(gathered)])


def _bare(batch: Samples) -> Samples:
    return replace(batch, top_tokens=batch.top_tokens[:, :0], top_probs=batch.top_probs[:, :0])
