"""Draws unconstrained text from a language model, for an HMM to learn from."""

from typing import Any

import numpy as np
import torch

from ..hmm.samples import Samples

TOP = 128  # next-token probabilities kept at each position


@torch.inference_mode()
def draw(network: Any, start: int, ends: list[int], rows: int, length: int, seed: int) -> Samples:
    """`rows` texts at temperature 1, each up to and including its end token, or cut at `length`."""
    device = network.device
    rng = torch.Generator().manual_seed(seed)
    top = min(TOP, network.get_output_embeddings().weight.shape[0])
    tokens = torch.full((rows, length), -1)
    top_tokens, top_probs = torch.zeros(rows, length, top, dtype=torch.int32), torch.zeros(rows, length, top)
    running, last, cache = torch.arange(rows), torch.full((rows, 1), start, device=device), None
    for step in range(length):
        output = network(input_ids=last, cache=cache, use_cache=True)
        probs, cache = output.logits[:, -1].float().softmax(-1), output.cache  # [running, V]
        # Inverting the cumulative sum is several times faster than torch.multinomial on a CPU.
        cumulative = probs.cumsum(-1)
        points = torch.rand(len(running), 1, generator=rng).to(device) * cumulative[:, -1:]
        last = torch.searchsorted(cumulative, points)
        likeliest = probs.topk(top)
        tokens[running, step] = last[:, 0].cpu()
        top_tokens[running, step], top_probs[running, step] = (
            likeliest.indices.int().cpu(),
            likeliest.values.cpu(),
        )
        going = (~torch.isin(last[:, 0], torch.tensor(ends, device=device))).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(running):
            cache.reorder_cache(going)
            running, last = running[going.cpu()], last[going]
    kept = tokens >= 0
    return Samples(
        tokens[kept].numpy().astype(np.int32),
        kept.sum(1).numpy().astype(np.int32),
        top_tokens[kept].numpy(),
        top_probs[kept].numpy().astype(np.float16),
    )
