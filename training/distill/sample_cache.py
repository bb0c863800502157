"""Keeps samples on disk as they are drawn: sampling is nearly all of distillation's cost."""

import hashlib
import json
import math
import random
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from ...hmm.fit.samples import Samples
from ...lm.sampler import Sampler
from ...utils.files import replacing
from ...utils.settings import home

FORMAT = 3  # raise it when `Sampler` or the batch's size changes
ROWS, LENGTH = 128, 64  # of one batch
_PROMPTS = 16  # in one batch, at most


class SampleCache:
    """Numbered batches. Each has its own seed, so it is the same whoever draws it, and whenever.

    A GPU draws many at once: the one that is asked for, and the next ones at intervals of `stride`.
    """

    def __init__(self, sampler: Sampler, prompts: list[list[int]], seed: int, stride: int = 1) -> None:
        self._sampler, self._seed, self._stride = sampler, seed, stride
        self._prompts, longest = random.Random(seed).sample(prompts, len(prompts)), max(map(len, prompts))
        self._length = min(LENGTH, (sampler.lm.context or 1 << 30) - longest + 1)
        self._together = max(sampler.most_rows(longest + self._length) // ROWS, 1)
        warping = (
            [] if (sampler.temperature, sampler.top_k) == (1, 0) else [sampler.temperature, sampler.top_k]
        )
        settings = [prompts, sampler.top, *warping, *sampler.stops]
        key = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:8]
        self.folder = home() / "samples" / f"{FORMAT}-{sampler.lm.digest}-{key}-{seed}"

    def prompts(self, number: int) -> list[list[int]]:
        """Those of a batch, whose texts follow each of them in turn, as many for each."""
        count = min(_PROMPTS, len(self._prompts))
        return [self._prompts[(number * count + at) % len(self._prompts)] for at in range(count)]

    def batch(self, number: int, deadline: float = math.inf) -> Samples:
        """One that `deadline` cuts short is not kept."""
        with suppress(OSError, SafetensorError):  # absent or damaged
            return Samples(**load_file(self._path(number)))
        ahead = (number + self._stride * at for at in range(1, self._together))
        numbers = [number, *(it for it in ahead if not self._path(it).exists())]
        prompts = [prompt for it in numbers for prompt in self.prompts(it)]
        seeds = [(self._seed * 1_000_003 + it) % 2**63 for it in numbers]
        each = ROWS // len(self.prompts(number))
        samples = self._sampler.draw(prompts, each, self._length, seeds, deadline)
        rows = len(samples.lengths) // len(numbers)
        batches = [samples.between(at * rows, (at + 1) * rows) for at in range(len(numbers))]
        for it, batch in zip(numbers, batches, strict=True) if time.monotonic() < deadline else ():
            with replacing(self._path(it), "samples") as draft:
                save_file(asdict(batch), draft)
        return Samples.join(batches[:1])  # a copy, so that the others are freed

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:05}.safetensors"
