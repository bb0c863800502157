"""Keeps samples on disk as they are drawn: sampling is nearly all of distillation's cost."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from ..decoding.pretrained import end_tokens, start_token, weights_digest
from ..decoding.sampler import draw
from ..hmm.samples import Samples
from ..settings import home
from .record import Progress

FORMAT = 1  # raise it when `draw` or the batch's size changes
ROWS, LENGTH = 128, 64  # of one batch


def cached_samples(network: Any, tokenizer: Any, tokens: int, seed: int, progress: Progress) -> Samples:
    """At least `tokens` tokens. Each batch has its own seed, so a stopped run resumes to the same result."""
    folder = home() / "samples" / f"{FORMAT}-{weights_digest(network)}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    start, ends = start_token(network, tokenizer), end_tokens(network, tokenizer)
    length = min(LENGTH, getattr(network.config, "max_position_embeddings", LENGTH))
    batches: list[Samples] = []
    drawn = 0
    while drawn < tokens:
        progress("sampling", drawn, tokens, "")
        path = folder / f"{len(batches):05}.safetensors"
        if (batch := _read(path)) is None:
            batch = draw(network, start, ends, ROWS, length, (seed * 1_000_003 + len(batches)) % 2**63)
            save_file(asdict(batch), path)
        batches.append(batch)
        drawn += len(batch.tokens)
    progress("sampling", tokens, tokens, "")
    return Samples.join(batches)


def _read(path: Path) -> Samples | None:
    try:
        return Samples(**load_file(path))
    except (OSError, SafetensorError):  # absent, or cut short by a kill
        return None
