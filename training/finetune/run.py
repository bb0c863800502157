"""Fine-tunes a language model: on a domain's text, or to write a sentence from its keywords."""

import math
import random
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

import torch

from ...lm.pretrained import load_pretrained, pinned, weights_digest
from ...lm.template import fill
from ...store import store
from ...utils.columns import Column
from ...utils.progress import Progress, silent
from ..adapting import save_trained, trainable
from ..checkpoint import Checkpoint
from ..cluster import Cluster
from ..corpus import describe, read_corpus, read_keyworded
from ..descent import Schedule, descend
from ..examples import backward, batches, rows_of
from ..flags import Tuning, settings_of
from ..record import record


def finetune(flags: Tuning, cluster: Cluster, progress: Progress = silent) -> None:
    """Stores the result as `flags.name`. It keeps its parent's HMM until `distill` makes it its own."""
    store.check_name_is_free(flags.name)
    flags, parent = flags.settled(), store.find(flags.model)
    if flags.template:
        keywords, texts = read_keyworded(flags.data, flags.tidy, column=Column(flags.column))
        prefaces = [fill(flags.template, words) for words in keywords]
    else:
        texts = read_corpus(flags.data, flags.tidy, column=Column(flags.column))
        prefaces = [""] * len(texts)
    network, tokenizer = load_pretrained(parent, cluster.device, adapted=flags.full)
    rows = rows_of(texts, prefaces, network, tokenizer)
    data = describe(flags.data, [preface + text for preface, text in zip(prefaces, texts, strict=True)])
    checkpoint = Checkpoint(
        flags.name, [settings_of(flags), data, weights_digest(network), parent.card.made_by]
    )
    torch.manual_seed(flags.seed)
    network = trainable(network, parent, flags.rank)

    def gradients(first: int) -> Iterator[dict[str, torch.Tensor]]:
        for batch in islice(batches(rows, flags.batch_size, random.Random(flags.seed)), first, None):
            yield {"loss": backward(network, batch, cluster)}

    steps = math.ceil(flags.epochs * math.ceil(len(rows) / flags.batch_size)) if flags.epochs else flags.steps
    schedule = Schedule(flags.learning_rate or 0, steps, flags.minutes)
    metrics = descend(network, gradients, schedule, checkpoint, cluster, progress)
    if not cluster.leads:
        return

    made = record(["finetune"], asdict(flags), data, cluster.device, metrics)
    changes = {"starts_with_bos": True, "template": flags.template, "made_by": [*parent.card.made_by, made]}
    changes["reranker"] = flags.reranker
    changes["defaults"] = _defaults(parent.card, flags.keywords)
    with store.new_model(flags.name, pinned(parent.card).model_copy(update=changes)) as folder:
        save_trained(network, tokenizer, parent, folder)
    checkpoint.remove()


def _defaults(parent: store.Card, supervised: bool) -> dict[str, object]:
    """A model that has read the keywords wants them already, and Bayes' rule would count them twice."""
    if supervised == bool(parent.template):
        return parent.defaults
    return {"decoding": "beam", "combine": "geometric" if supervised else "bayes"}
