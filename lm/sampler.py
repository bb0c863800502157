"""Draws unconstrained text from a language model, for an HMM to learn from."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from ..hmm.fit.samples import Samples
from .language_model import HuggingFaceModel
from .logits import checked
from .sequence_group import forward

TOP = 128  # next-token probabilities kept at each position
_FEATURES, _COMMON = 64, 8_192  # of a hidden state; the tokens whose embeddings choose them


class Sampler:
    def __init__(self, lm: HuggingFaceModel, top: int = TOP) -> None:
        self.lm, self.top = lm, min(top, len(lm.vocabulary))
        # A hidden state is kept along the axes on which it moves the logits most. Low ids are common tokens.
        embeddings = lm.embeddings[:_COMMON].float().cpu()
        centred = embeddings - embeddings.mean(0)
        axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors[:, -_FEATURES:]
        self._axes = (axes * axes.sum(0).sign()).float().to(lm.network.device)

    @torch.inference_mode()
    def draw(
        self, prompts: Sequence[list[int]], each: int, length: int, seed: int, deadline: float = math.inf
    ) -> Samples:
        """`each` texts after each prompt, at temperature 1, up to and including an end token or cut short."""
        rng, rows = torch.Generator().manual_seed(seed), len(prompts) * each
        tokens, hidden = torch.full((rows, length), -1), torch.zeros(rows, length, self._axes.shape[1])
        top_tokens, top_probs = torch.zeros(rows, length, self.top).int(), torch.zeros(rows, length, self.top)
        running, parents = torch.arange(rows), torch.arange(rows) // each  # texts, and their rows of logits
        ends = torch.tensor(self.lm.vocabulary.end_tokens)
        with self._features() as features:
            groups = {at: self.lm.begin(prompt) for at, prompt in enumerate(prompts)}
            for step in range(length):
                forward(groups.values())
                logits = torch.cat([torch.from_numpy(checked(group.logits)) for group in groups.values()])
                probs = logits.to(self._axes.device).softmax(-1)
                likeliest = probs.topk(self.top)
                drawn = _pick(probs if step else probs[parents], torch.rand(len(running), 1, generator=rng))
                tokens[running, step], hidden[running, step] = drawn, torch.cat(features).cpu()[parents]
                top_tokens[running, step] = likeliest.indices.int().cpu()[parents]
                top_probs[running, step] = likeliest.values.cpu()[parents]
                features.clear()

                going, first = ~torch.isin(drawn, ends), 0
                if not going.any() or step + 1 == length or (step and time.monotonic() > deadline):
                    break
                for at, group in list(groups.items()):
                    its, count = going & (running // each == at), len(group.logits)
                    if its.any():
                        group.advance((parents[its] - first).tolist(), drawn[its].tolist())
                    else:
                        del groups[at]
                    first += count
                running, parents = running[going], torch.arange(int(going.sum()))
        kept = tokens >= 0
        whole, half = (tokens[kept], kept.sum(1), top_tokens[kept]), (top_probs[kept], hidden[kept])
        return Samples(*(t.numpy().astype(np.int32) for t in whole), *(t.half().numpy() for t in half))

    @contextmanager
    def _features(self) -> Iterator[list[torch.Tensor]]:
        """Collects [rows, features] of the hidden states from which each pass computes its logits."""
        collected: list[torch.Tensor] = []

        def collect(module: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
            hidden = inputs[0][0] if self.lm.shares_passes else inputs[0][:, -1]
            collected.append(hidden.float() @ self._axes)

        with self.lm.output_layer.register_forward_pre_hook(collect):
            yield collected


def _pick(probs: torch.Tensor, uniform: torch.Tensor) -> torch.Tensor:
    """Inverting the cumulative sum is several times faster than torch.multinomial on a CPU."""
    cumulative = probs.cumsum(-1)
    return torch.searchsorted(cumulative, uniform.to(probs.device) * cumulative[:, -1:])[:, 0].cpu()
