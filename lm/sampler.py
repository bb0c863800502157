"""Draws unconstrained text from a language model, for an HMM to learn from."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from ..hmm.fit.samples import Samples
from .language_model import HuggingFaceModel, LoadedModel
from .logits import checked
from .memory import free_bytes
from .sampling_rows import rows_of
from .sequence_group import takes_cpu_kernels
from .soft_targets import soft_targets

TOP = 128  # soft targets kept at each position
_FEATURES, _COMMON = 64, 8_192  # of a hidden state; the tokens whose embeddings choose them
_MOST_ROWS, _BYTES_A_LOGIT = 4_096, 32  # logits and their float32 copies take up to half of the latter


class Sampler:
    """It records `top` soft targets at each position. A `top_k` of 0 draws from all.

    The tokens `stops` end a text that has reached half of its length.
    """

    def __init__(
        self,
        lm: LoadedModel,
        top: int = TOP,
        temperature: float = 1,
        top_k: int = 0,
        stops: Sequence[int] = (),
    ) -> None:
        self.lm, self.temperature, self.stops = lm, temperature, [*stops]
        self.top, self.top_k = (min(count, len(lm.vocabulary)) for count in (top, top_k))
        # A hidden state is kept along the axes on which it moves the logits most. Low ids are common tokens.
        embeddings = lm.embeddings[:_COMMON].float().cpu()
        centred = embeddings - embeddings.mean(0)
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors[:, -_FEATURES:]
        self._axes = (axes * axes.sum(0).sign()).float()
        if isinstance(lm, HuggingFaceModel):
            self._axes = self._axes.to(lm.network.device)
        else:  # llama.cpp shows only logits, so these are the same axes among those
            self._axes = torch.nn.functional.normalize(centred @ self._axes, dim=0)

    def most_rows(self, length: int) -> int:
        """That the device should draw at once, with `length` tokens each. A CPU gains nothing from many."""
        if (device := self._axes.device).type == "cpu":
            return 1
        logits = free_bytes(device) // (_BYTES_A_LOGIT * len(self.lm.vocabulary))
        return min(self.lm.cache_tokens // length, logits, _MOST_ROWS)

    @torch.inference_mode()
    def draw(
        self,
        prompts: Sequence[list[int]],
        each: int,
        length: int,
        seed: int | Sequence[int],
        deadline: float = math.inf,
    ) -> Samples:
        """`each` texts after each prompt, up to and including an end token or cut short.

        Several seeds divide the prompts evenly, and each part is as if it had been drawn by itself.
        A step reads only its tokens back from the device.
        """
        seeds = [seed] if isinstance(seed, int) else seed
        if len(seeds) == 1 and len(prompts) * each > self.lm.cached_rows:
            return self._draw_in_halves(prompts, each, length, seeds[0], deadline)
        rngs = [torch.Generator().manual_seed(it) for it in seeds]
        count, device = len(prompts) * each, self._axes.device
        tokens, ends = torch.full((count, length), -1), [*self.lm.vocabulary.end_tokens]
        widths = (self.top, torch.int32), (self.top, torch.half), (self._axes.shape[1], torch.half)
        records = [torch.zeros(count, length, width, dtype=kind, device=device) for width, kind in widths]
        running, parents = torch.arange(count), torch.arange(count) // each  # texts, and their rows of logits
        with self._features() as features, rows_of(self.lm, prompts) as rows:
            for step in range(length):
                logits, there = rows.logits, torch.stack([running, parents]).to(device)
                probs = self._probabilities(logits)
                probs = probs if step else probs[there[1]]
                hidden = torch.cat(features or [logits[:, :_COMMON].nan_to_num(neginf=0) @ self._axes])
                features.clear()

                shares = torch.bincount(running * len(rngs) // count).tolist()
                uniform = torch.cat(
                    [torch.rand(n, generator=it) for n, it in zip(shares, rngs, strict=False)]
                ).to(device)
                picked = _pick(probs, uniform)
                new = *soft_targets(probs, picked, uniform, self.top), hidden[there[1]]
                for record, values in zip(records, new, strict=True):
                    record[there[0], step] = values.to(record.dtype)
                drawn, peaks = torch.stack([picked.float(), logits.amax(1).float()[there[1]]]).cpu()
                checked(peaks[:, None].numpy())
                tokens[running, step] = drawn = drawn.long()
                going = ~torch.isin(drawn, torch.tensor(ends + self.stops if 2 * step >= length else ends))
                if not going.any() or step + 1 == length or (step and time.monotonic() > deadline):
                    break
                rows.advance(parents[going], drawn[going])
                running, parents = running[going], torch.arange(int(going.sum()))
        kept = tokens >= 0
        whole = tokens[kept].int(), kept.sum(1).int(), *(record.cpu()[kept] for record in records)
        return Samples(*(tensor.numpy() for tensor in whole))

    def _draw_in_halves(
        self, prompts: Sequence[list[int]], each: int, length: int, seed: int, deadline: float
    ) -> Samples:
        halves = [(prompts, each // 2), (prompts, each - each // 2)]
        if half := len(prompts) // 2:
            halves = [(prompts[:half], each), (prompts[half:], each)]
        seeds = ((2 * seed + at) % 2**63 for at in range(2))
        return Samples.join([self.draw(*it, length, next(seeds), deadline) for it in halves])

    def _probabilities(self, logits: torch.Tensor) -> torch.Tensor:
        logits = logits.float()
        if self.top_k:
            best, tokens = logits.topk(self.top_k)
            return torch.zeros_like(logits).scatter_(1, tokens, (best / self.temperature).softmax(-1))
        return (logits if self.temperature == 1 else logits / self.temperature).softmax(-1)

    @contextmanager
    def _features(self) -> Iterator[list[torch.Tensor]]:
        """Collects [rows, features] of the hidden states from which each pass computes its logits."""
        collected: list[torch.Tensor] = []
        if not isinstance(lm := self.lm, HuggingFaceModel):
            yield collected
            return

        def collect(module: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
            end_to_end = lm.shares_passes and takes_cpu_kernels(lm.network)
            hidden = inputs[0][0] if end_to_end else inputs[0][:, -1]
            collected.append(hidden.float() @ self._axes)

        with lm.output_layer.register_forward_pre_hook(collect):
            yield collected


def _pick(probs: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    """Inverting the cumulative sum is several times faster than torch.multinomial on a CPU."""
    cumulative = probs.cumsum(-1)
    return torch.searchsorted(cumulative, uniform[:, None] * cumulative[:, -1:])[:, 0]
