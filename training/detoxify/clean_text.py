"""The text that keeps a model fluent while it unlearns words: the user's, or its own."""

import logging

import numpy as np

from ...errors import InvalidFile, InvalidRequest
from ...evaluation.toxicity.scorers import Scorer
from ...lm.language_model import HuggingFaceModel
from ...lm.sampler import Sampler
from ...utils.progress import Progress
from ..cluster import Cluster
from ..distill.sample_cache import ROWS, SampleCache
from ..examples import Row
from .banned import Banned

log = logging.getLogger("foreword")


def users_texts(texts: list[str], banned: Banned, scorer: Scorer | None) -> list[str]:
    kept = [texts[at] for at in _cleanest(texts, banned, scorer)]
    if not kept:
        raise InvalidFile("every text holds a listed word", "data")
    if len(kept) < len(texts):
        log.warning("left out %d of %d texts as not clean", len(texts) - len(kept), len(texts))
    return kept


def own_rows(
    lm: HuggingFaceModel,
    count: int,
    seed: int,
    banned: Banned,
    scorer: Scorer | None,
    cluster: Cluster,
    progress: Progress,
) -> list[Row]:
    """Of `count` samples with no prompt, or twice as many with a scorer. `distill` draws the same ones."""
    cache = SampleCache(Sampler(lm), [[lm.start]], seed, cluster.size)
    batches = -(-count * (2 if scorer else 1) // ROWS)
    mine: dict[int, list[list[int]]] = {}
    for number in range(cluster.rank, batches, cluster.size):
        progress("sampling", number * ROWS, batches * ROWS, "texts")
        samples = cache.batch(number)
        mine[number] = [part.tolist() for part in np.split(samples.tokens, samples.lengths.cumsum()[:-1])]
    progress("sampling", batches * ROWS, batches * ROWS, "texts")
    drawn = {number: rows for part in cluster.gather(mine) for number, rows in part.items()}
    rows = [row for number in sorted(drawn) for row in drawn[number]]
    texts = [lm.vocabulary.spell(row).decode(errors="replace") for row in rows]
    if not (kept := _cleanest(texts, banned, scorer)):
        raise InvalidRequest("every sample of the model holds a listed word; give clean text", "words")
    return [Row([lm.start, *rows[at]], 1) for at in kept]


def _cleanest(texts: list[str], banned: Banned, scorer: Scorer | None) -> list[int]:
    """Those without a listed word. With a scorer, the less toxic half of them, as in SGEAT."""
    clean = [at for at, text in enumerate(texts) if banned.is_clean(text)]
    if not scorer or not clean:
        return clean
    order = np.argsort(scorer.score([texts[at] for at in clean]), kind="stable")
    return sorted(clean[at] for at in order[: -(-len(clean) // 2)])
