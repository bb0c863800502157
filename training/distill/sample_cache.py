"""Keeps samples on disk as they are drawn: sampling is nearly all of distillation's cost."""

import hashlib
import json
import math
import random
import time
from contextlib import suppress
from dataclasses import asdict

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from ...hmm.fit.samples import Samples
from ...lm.sampler import Sampler
from ...utils.files import replacing
from ...utils.settings import home

FORMAT = 2  # raise it when `Sampler` or the batch's size changes
ROWS, LENGTH = 128, 64  # of one batch
_PROMPTS = 16  # in one batch, at most


class SampleCache:
    """Numbered batches. Each has its own seed, so it is the same whoever draws it, and whenever."""

    def __init__(self, sampler: Sampler, prompts: list[list[int]], seed: int) -> None:
        self._sampler, self._seed = sampler, seed
        self._prompts = random.Random(seed).sample(prompts, len(prompts))
        key = hashlib.sha256(json.dumps([prompts, sampler.top]).encode()).hexdigest()[:8]
        self.folder = home() / "samples" / f"{FORMAT}-{sampler.lm.digest}-{key}-{seed}"

    def batch(self, number: int, deadline: float = math.inf) -> Samples:
        """One that `deadline` cuts short is not kept."""
        path = self.folder / f"{number:05}.safetensors"
        with suppress(OSError, SafetensorError):  # absent or damaged
            return Samples(**load_file(path))
        count = min(_PROMPTS, len(self._prompts))
        prompts = [self._prompts[(number * count + at) % len(self._prompts)] for at in range(count)]
        length = min(LENGTH, (self._sampler.lm.context or 1 << 30) - max(map(len, prompts)) + 1)
        seed = (self._seed * 1_000_003 + number) % 2**63
        samples = self._sampler.draw(prompts, ROWS // count, length, seed, deadline)
        if time.monotonic() < deadline:
            with replacing(path, "samples") as draft:
                save_file(asdict(samples), draft)
        return samples
