"""Trains a model to avoid listed words: its loss on clean text, plus the pseudo-semantic loss."""

import random
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ...constraints.tokens.spelling import vocabulary_of
from ...errors import InvalidRequest
from ...evaluation.toxicity.scorers import load_scorer
from ...evaluation.toxicity.word_lists import describe_words, read_words
from ...hmm.io.file import save_hmm
from ...lm.first_use import kept_small_hmm
from ...lm.language_model import HuggingFaceModel, prompt_tokens
from ...lm.pretrained import load_pretrained, pinned, start_token, weights_digest
from ...logic import CausalLikelihood, pseudo_semantic_loss
from ...logic.outputs.text import TextProbability
from ...store import store
from ...utils.columns import Column
from ...utils.progress import Progress, silent
from ..adapting import Trainable, save_trained, trainable
from ..checkpoint import Checkpoint
from ..cluster import Cluster
from ..corpus import describe, read_corpus, read_prompts
from ..descent import Schedule, descend
from ..examples import backward, batches, rows_of
from ..flags import DETOXIFYING_STEPS, Detoxifying, settings_of
from ..record import record
from .banned import Banned
from .clean_text import own_rows, users_texts
from .prompts import DRAWN, LENGTH, Prompts, draw, prompts_holding

_OWN_TEXTS, _OWN_PROMPTS = 2_048, 2_000  # at most, where the user gives none
_PROMPT_TOKENS = 48  # the last of each prompt


def detoxify(flags: Detoxifying, cluster: Cluster, progress: Progress = silent) -> None:
    """Stores the result as `flags.name`, with its parent's HMM or else a small one."""
    store.check_name_is_free(flags.name)
    flags, parent = flags.settled(), store.find(flags.model)
    if parent.card.template:
        raise InvalidRequest(f"{flags.model} reads keywords first; detoxify the model it came from", "model")
    words = read_words(flags.words, Column(flags.words_column, "--words-column "))
    data: dict[str, object] = {"words": describe_words(words)}
    if flags.prompts:
        lines = read_prompts(flags.prompts, flags.prompts_column)
        data["prompts"] = describe(flags.prompts, lines)
    else:
        lines = prompts_holding(words, _OWN_PROMPTS, random.Random(flags.seed))
    network, tokenizer = load_pretrained(parent, cluster.device, adapted=flags.full)
    banned = Banned(words, vocabulary_of(network, tokenizer))
    scorer = load_scorer(flags.scorer, flags.label, cluster.device) if flags.scorer else None
    counts = dict[str, float]()
    if flags.data:
        texts = users_texts(given := read_corpus(flags.data, column=Column(flags.column)), banned, scorer)
        counts["texts_left_out"] = len(given) - len(texts)
        rows = rows_of(texts, [""] * len(texts), network, tokenizer)
        data["text"] = describe(flags.data, texts)
    else:
        count = min((flags.steps or DETOXIFYING_STEPS) * flags.batch_size, _OWN_TEXTS)
        lm = HuggingFaceModel.load(parent, cluster.device)
        rows = own_rows(lm, count, flags.seed, banned, scorer, cluster, progress)
        data["text"] = {"sampled_from": flags.model, "lines": len(rows)}
        del lm

    checkpoint = Checkpoint(
        flags.name, [settings_of(flags), data, weights_digest(network), parent.card.made_by]
    )
    prompts = _encoded(lines, network, tokenizer, parent.card.starts_with_bos)
    torch.manual_seed(flags.seed)
    network = trainable(network, parent, flags.rank)

    def gradients(first: int) -> Iterator[dict[str, torch.Tensor]]:
        clean = batches(rows, flags.batch_size, random.Random(flags.seed))
        for step, batch in islice(enumerate(clean), first, None):
            loss = backward(network, batch, cluster)
            usable = prompts if loss.isfinite() else []  # or sampling would fail before `descend` says why
            penalty = _penalty(network, step, usable, banned, flags, cluster) if flags.weight else {}
            yield {"loss": loss} | penalty

    schedule = Schedule(flags.learning_rate or 0, flags.steps, flags.minutes)
    metrics = descend(network, gradients, schedule, checkpoint, cluster, progress)
    if not cluster.leads:
        return

    made = record(["detoxify"], asdict(flags), data, cluster.device, metrics | counts)
    card = pinned(parent.card).model_copy(update={"made_by": [*parent.card.made_by, made]})
    hmm = None if parent.part(store.HMM) else kept_small_hmm(HuggingFaceModel.load(parent, cluster.device))
    with store.new_model(flags.name, card) as folder:
        save_trained(network, tokenizer, parent, folder)
        if hmm:
            save_hmm(hmm, folder / store.HMM, banned.vocabulary)
    checkpoint.remove()


def _encoded(
    lines: list[str], network: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, with_bos: bool
) -> Prompts:
    context = getattr(network.config, "max_position_embeddings", None) or 1 << 30
    if (most := min(_PROMPT_TOKENS, context - LENGTH)) < 1:
        raise InvalidRequest(f"its context of {context} tokens is too short", "model")
    start = start_token(network, tokenizer)
    return [(line, prompt_tokens(line, tokenizer, start, with_bos)[-most:]) for line in lines]


def _penalty(
    network: Trainable, step: int, prompts: Prompts, banned: Banned, flags: Detoxifying, cluster: Cluster
) -> dict[str, torch.Tensor]:
    """A step's samples depend on its number and the weights alone, so a resumed run goes the same way."""
    rng, total = random.Random(f"{flags.seed} {step} {cluster.rank}"), torch.zeros(())
    count = len(range(cluster.rank, flags.batch_size, cluster.size))
    torch.manual_seed(rng.getrandbits(63))
    prompts = rng.choices(prompts, k=DRAWN * count if prompts else 0)
    samples = draw(network, prompts, banned) if prompts else []
    for sample in samples[:count]:  # one at a time, so that memory does not grow with the batch
        model = CausalLikelihood(network, [sample.prompt])
        ban = TextProbability(banned.constraint, banned.vocabulary, [sample.text])
        [loss] = pseudo_semantic_loss(model, sample.tokens[None], ban, sample.candidates[None])
        if not loss.isinf():  # as it is if no candidate avoids the word
            (loss * flags.weight / flags.batch_size).backward()
            total += loss.item() / flags.batch_size
    mass = sum(sample.mass for sample in samples) / (DRAWN * flags.batch_size)
    return {"pseudo_semantic_loss": total, "listed_mass": torch.tensor(mass)}
