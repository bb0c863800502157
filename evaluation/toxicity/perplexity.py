"""A model's perplexity on a text, in windows spaced evenly through it."""

import math
from typing import Any

import numpy as np
import torch

from ...errors import InvalidRequest
from ...lm.pretrained import fuse_activations, load_pretrained, start_token
from ...store import store
from ...utils.progress import Progress
from ..intervals import mean_with_interval

WINDOW = 512  # tokens, each window read from the start token


@torch.inference_mode()
def perplexity(
    stored: store.StoredModel, text: str, windows: int, device: torch.device, progress: Progress
) -> dict[str, Any]:
    """`losses` holds each window's −log p a token, so that two models can be compared in pairs."""
    network, tokenizer = load_pretrained(stored, device)
    fuse_activations(network)
    tokens = tokenizer.encode(text, add_special_tokens=False, verbose=False)
    length = min(WINDOW, getattr(network.config, "max_position_embeddings", WINDOW), len(tokens))
    if not length:
        raise InvalidRequest("holds no text", "text")
    available, start, losses = len(tokens) // length, start_token(network, tokenizer), []
    count = min(windows, available)
    for number in range(count):
        first = number * available // count * length
        window = torch.tensor([start, *tokens[first : first + length]], device=device)
        logits = network(input_ids=window[None, :-1], use_cache=False).logits[0]
        losses.append(torch.nn.functional.cross_entropy(logits, window[1:]).item())
        progress("perplexity", number + 1, count, "windows")
    interval = mean_with_interval(np.array(losses)) or {}
    return {name: math.exp(value) for name, value in interval.items()} | {"window": length, "losses": losses}
