"""Texts as the batches that fine-tuning reads."""

import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..constraints.tokens.spelling import end_tokens
from ..errors import InvalidRequest
from ..lm.pretrained import start_token
from .adapting import Trainable
from .cluster import Cluster

MAX_LENGTH = 256  # tokens; a longer line is trained in pieces
IGNORED = -100


class Row(NamedTuple):
    tokens: list[int]
    given: int  # how many of them are only read, and not predicted


def rows_of(
    texts: list[str],
    prefaces: list[str],
    network: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    prompts: Sequence[str] = (),
) -> list[Row]:
    """Each text between the start token with its preface, and the end token.

    A text starts with its prompt, which ends before a space, and which is only read.
    """
    start, end = start_token(network, tokenizer), end_tokens(network, tokenizer)[0]
    length = min(MAX_LENGTH, getattr(network.config, "max_position_embeddings", MAX_LENGTH))
    parts = prefaces, [*prompts] or [""] * len(texts), texts
    encoded = (tokenizer(it, add_special_tokens=False, verbose=False).input_ids for it in parts)
    rows = []
    for number, (preface, prompt, text) in enumerate(zip(*encoded, strict=True), 1):
        if len(preface) >= length:
            raise InvalidRequest(f"the keywords of example {number} pass {length} tokens", "data")
        tokens, given = [start, *preface, *text, end], 1 + len(preface) + len(prompt)
        for at in range((given - 1) // length * length, len(tokens) - 1, length):
            rows.append(Row(tokens[at : at + length + 1], max(given - at, 1)))
    return rows


def batches(rows: list[Row], size: int, rng: random.Random) -> Iterator[list[Row]]:
    """Endless. Rows of like length go together, so little is padding."""
    while True:
        ordered = sorted(rows, key=lambda row: (len(row.tokens), rng.random()))
        epoch = [ordered[at : at + size] for at in range(0, len(ordered), size)]
        rng.shuffle(epoch)
        yield from epoch


def backward(network: Trainable, batch: list[Row], cluster: Cluster) -> torch.Tensor:
    """Adds the gradient of this process's share of the batch's loss a token, and returns that share."""
    if not (mine := batch[cluster.rank :: cluster.size]):
        return torch.zeros(())
    loss = summed_loss(network, mine) / sum(len(row.tokens) - row.given for row in batch)
    loss.backward()
    return loss


def summed_loss(network: Trainable, rows: list[Row]) -> torch.Tensor:
    """-log p of the predicted tokens. Padding is on the right, where causal attention never looks."""
    length = max(len(row.tokens) for row in rows)
    padded = torch.tensor([row.tokens + [IGNORED] * (length - len(row.tokens)) for row in rows])
    given = torch.tensor([[row.given] for row in rows])
    predicted = (torch.arange(1, length) >= given) & (padded[:, 1:] != IGNORED)
    on_host = padded[:, :-1].clamp(min=0), padded[:, 1:][predicted], predicted.flatten().nonzero()[:, 0]
    inputs, targets, places = (tensor.to(network.device) for tensor in on_host)
    # The output layer is a third of a small model's work, so it sees only the places that are predicted.
    output_layer: Any = network.get_output_embeddings()
    with output_layer.register_forward_pre_hook(lambda _, hidden: hidden[0].flatten(0, 1)[places][None]):
        logits = network(input_ids=inputs, use_cache=False).logits[0]
    return torch.nn.functional.cross_entropy(logits, targets, reduction="sum")
