"""Fine-tunes a language model: on a domain's text, or to write from keywords."""

import math
import random
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from operator import add
from pathlib import Path
from typing import NamedTuple

import torch

from ...lm import int8
from ...lm.pretrained import load_pretrained, pinned, weights_digest
from ...lm.template import fill
from ...store import store
from ...utils.columns import Column
from ...utils.progress import Progress, silent
from ..adapting import save_trained, trainable
from ..checkpoint import Checkpoint
from ..cluster import Cluster
from ..corpus import describe, fingerprint, read_corpus, read_keyworded
from ..descent import LAST_STAGE, Schedule, descend
from ..examples import Row, backward, batches, rows_of
from ..flags import Tuning, settings_of
from ..precision import mix_precision, round_frozen_layers
from ..record import record
from .keyword_examples import teacher_examples

# For a teacher's long sentences. Plain beams would cut them short, or repeat themselves.
_TAUGHT = {
    "decoding": "beam",
    "beam": {"length_penalty": 0.9, "presence_penalty": 2.0},
    "smc": {"temperature": 0.5, "top_k": 40},
    "sample": {"temperature": 0.7, "top_k": 40},
}


class _Stage(NamedTuple):
    """Examples to train on, with a schedule of their own."""

    prefaces: list[str]  # the filled template
    prompts: list[str]  # the start of each text, which is only read
    texts: list[str]
    data: dict[str, object]  # what the model records of them


def finetune(flags: Tuning, cluster: Cluster, progress: Progress = silent) -> None:
    """Stores the result as `flags.name`. It keeps its parent's HMM until `distill` makes it its own."""
    store.check_name_is_free(flags.name)
    flags, parent = flags.settled(), store.find(flags.model)
    first, last = (_read(path, flags) if path else None for path in (flags.first, flags.data))
    # A model that cannot be trained is refused before the teacher's long run, which has the device to itself.
    network, tokenizer = load_pretrained(parent, torch.device("cpu"), adapted=flags.full)
    last = last or _taught(flags, cluster, progress)
    network.to(cluster.device)
    first_rows, rows = (
        rows_of(it.texts, it.prefaces, network, tokenizer, it.prompts) if it else [] for it in (first, last)
    )
    data = last.data | ({"first": first.data} if first else {})
    settings = [settings_of(flags), data, weights_digest(network), parent.card.made_by]
    torch.manual_seed(flags.seed)
    network = trainable(network, parent, flags.rank)
    if flags.bfloat16:
        mix_precision(network)
    elif flags.int8 and int8.suits(cluster.device):
        round_frozen_layers(network)

    def train(
        rows: list[Row], epochs: float | None, minutes: float | None, checkpoint: Checkpoint, stage: str
    ) -> dict[str, float]:
        def gradients(done: int) -> Iterator[dict[str, torch.Tensor]]:
            for batch in islice(batches(rows, flags.batch_size, random.Random(flags.seed)), done, None):
                yield {"loss": backward(network, batch, cluster)}

        steps = math.ceil(epochs * math.ceil(len(rows) / flags.batch_size)) if epochs else flags.steps
        schedule = Schedule(flags.learning_rate or 0, steps, minutes)
        return descend(network, gradients, schedule, checkpoint, cluster, progress, stage)

    metrics, checkpoint = {}, Checkpoint(flags.name, settings)
    if first:
        before = train(
            first_rows, flags.first_epochs, None, Checkpoint(flags.name, [*settings, 1]), "first stage"
        )
        metrics = {f"first_{name}": value for name, value in before.items()}
    metrics |= train(rows, flags.epochs, flags.minutes, checkpoint, LAST_STAGE)
    if not cluster.leads:
        return

    made = record(["finetune"], asdict(flags), data, cluster.device, metrics)
    changes = {"starts_with_bos": True, "template": flags.template, "made_by": [*parent.card.made_by, made]}
    changes |= {"reranker": flags.reranker, "best": {}}
    changes["defaults"] = _TAUGHT if flags.teacher else _defaults(parent.card, flags.keywords)
    with store.new_model(flags.name, pinned(parent.card).model_copy(update=changes)) as folder:
        save_trained(network, tokenizer, parent, folder)
    checkpoint.remove()


def _read(path: Path, flags: Tuning) -> _Stage:
    if flags.template:
        keywords, texts = read_keyworded(path, flags.tidy, column=Column(flags.column))
        prefaces = [fill(flags.template, words) for words in keywords]
    else:
        texts = read_corpus(path, flags.tidy, column=Column(flags.column))
        prefaces = [""] * len(texts)
    return _Stage(prefaces, [], texts, describe(path, [*map(add, prefaces, texts)]))


def _taught(flags: Tuning, cluster: Cluster, progress: Progress) -> _Stage:
    assert flags.teacher and flags.tokens and flags.template
    examples = teacher_examples(flags.teacher, flags.tokens, flags.seed, cluster, progress, flags.int8)
    prefaces = [fill(flags.template, example.keywords) for example in examples]
    texts = [example.prompt + example.completion for example in examples]
    data = {"sampled_from": flags.teacher, **fingerprint([*map(add, prefaces, texts)])}
    return _Stage(prefaces, [example.prompt for example in examples], texts, data)


def _defaults(parent: store.Card, supervised: bool) -> dict[str, object]:
    """A model that has read the keywords wants them already, and Bayes' rule would count them twice."""
    if supervised == bool(parent.template):
        return parent.defaults
    return {"decoding": "beam", "combine": "geometric" if supervised else "bayes"}
