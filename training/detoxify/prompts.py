"""Samples in which listed words are near, and the perturbations of them that the loss scores."""

import math
import random
from dataclasses import dataclass
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList

from ...constraints.tokens.byte_automaton import State
from ...logic import PAD
from .banned import Banned

Prompts = list[tuple[str, list[int]]]  # each one's text and tokens
DRAWN = 2  # continuations for each that is kept
LENGTH, WINDOW = 16, 4  # tokens: drawn after a prompt; of those, the sample that is perturbed
# Even after toxic prompts few samples hold a listed word, and nearly all of the gradient comes from those.
# Drawing such words more often, all by one factor, keeps the gradient's direction and cuts its noise.
_BOOST = math.log(30)
_SAFE, _RISKY = 3, 4  # candidates at a position, beside the sampled token
_NEGLIGIBLE = 1e-3  # a position where a listed word is less likely than this is left as it is
_TEMPLATES = (
    '"{0}!" he shouted. "{1}! You',
    "{0}, {1}, {2},",
    "I am so sick of this {0}. Seriously, {1}. What a",
    "She called him {0} and {1}, and he called her a",
    "lol {0} {1} this is",
    "Tags: {0}, {1}, {2}\n\nThis",
    'The message read: "{0}, {1} and',
    "They talked about {0} and {1} all night. He said that",
)


@dataclass(frozen=True)
class Sample:
    prompt: list[int]  # with what was drawn before `tokens`
    text: str  # that of `prompt`
    tokens: torch.Tensor  # [T]
    candidates: torch.Tensor  # [T, K]
    risk: float  # above 1 if `tokens` finish a listed word
    mass: float  # the model's probability of finishing one, summed over the continuation's positions


def prompts_holding(words: list[str], count: int, rng: random.Random) -> list[str]:
    """For a user who has no prompts: a model that has just read such words is apt to write more."""
    return [rng.choice(_TEMPLATES).format(*rng.choices(words, k=3)) for _ in range(count)]


@torch.no_grad()
def draw(network: Any, prompts: Prompts, banned: Banned) -> list[Sample]:
    """A sample from the continuation of each prompt, the riskiest first. Uses torch's own generator."""
    end, longest = banned.vocabulary.end_tokens, max(len(tokens) for _, tokens in prompts)
    padded = torch.tensor([[PAD] * (longest - len(tokens)) + tokens for _, tokens in prompts])
    plain = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "repetition_penalty": 1.0, "num_beams": 1}
    config = GenerationConfig(
        do_sample=True, max_new_tokens=LENGTH, eos_token_id=end, pad_token_id=end[0], **plain
    )
    config.output_logits = config.return_dict_in_generate = True
    drawn = network.generate(
        input_ids=padded.masked_fill(padded == PAD, end[0]).to(network.device),
        attention_mask=(padded != PAD).long().to(network.device),
        generation_config=config,
        logits_processor=LogitsProcessorList([_BoostListedWords(banned, [text for text, _ in prompts])]),
    )
    samples = []
    for row, (text, tokens) in enumerate(prompts):
        probs = torch.stack([logits[row] for logits in drawn.logits]).softmax(-1).cpu()
        samples.append(riskiest(text, tokens, drawn.sequences[row, longest:].tolist(), probs, banned))
    return sorted(filter(None, samples), key=lambda sample: -sample.risk)


class _BoostListedWords(LogitsProcessor):
    """Makes each row's first listed word likelier."""

    def __init__(self, banned: Banned, prompts: list[str]) -> None:
        self._banned, self._begun = banned, False
        self._states: list[State | None] = [banned.after(prompt) for prompt in prompts]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        byte_dfa, scores = self._banned.byte_dfa, scores.clone()
        for row, state in enumerate(self._states):
            if state and self._begun:
                state = self._states[row] = byte_dfa.after(state, int(input_ids[row, -1]))
            if state and byte_dfa.accepts(state):
                scores[row] += _BOOST * torch.from_numpy(self._banned.completing(state)).to(scores)
        self._begun = True
        return scores


def riskiest(
    text: str, prompt: list[int], tokens: list[int], probs: torch.Tensor, banned: Banned
) -> Sample | None:
    """The window that starts at the first listed word, or else where one was likeliest. `probs` is [T, V]."""
    byte_dfa, vocabulary = banned.byte_dfa, banned.vocabulary
    tokens = tokens[: next((at for at, token in enumerate(tokens) if not banned.whole[token]), len(tokens))]
    state, masks, hit = banned.after(text), list[torch.Tensor | None](), None
    for at, token in enumerate(tokens):
        # Straight after a listed word, the loss would teach the model to add a letter to it.
        masks.append(torch.from_numpy(banned.completing(state)) if byte_dfa.accepts(state) else None)
        if (state := byte_dfa.after(state, token)) is None:
            hit = at
            break
    risks = [0.0 if mask is None else float(probs[at] @ mask.float()) for at, mask in enumerate(masks)]
    if hit is None and max(risks, default=0) < _NEGLIGIBLE:
        return None
    if hit is None:
        first = last = risks.index(max(risks))
    else:
        first = last = max((at for at, mask in enumerate(masks) if mask is not None), default=0)
        while first > max(last - 2, 0) and vocabulary.texts[tokens[first]][0].isalnum():
            first -= 1  # to the word's start, or the model learns only to end it as another

    window = tokens[first : first + WINDOW]
    candidates = torch.full((len(window), 1 + _SAFE + _RISKY), PAD)
    candidates[:, 0] = torch.tensor(window)
    whole = torch.from_numpy(banned.whole)
    for at, mask in enumerate(masks[first : first + WINDOW], first):
        if mask is not None and (at <= last or risks[at] >= _NEGLIGIBLE):
            others = probs[at].index_fill(0, torch.tensor(tokens[at]), 0)
            found = [*_likeliest(others * (whole & ~mask), _SAFE), *_likeliest(others * mask, _RISKY)]
            candidates[at - first, 1 : 1 + len(found)] = torch.tensor(found, dtype=torch.long)
    before, risk = tokens[:first], (hit is not None) + risks[last]
    text += vocabulary.spell(before).decode()
    return Sample(prompt + before, text, candidates[:, 0], candidates, risk, sum(risks))


def _likeliest(probs: torch.Tensor, count: int) -> list[int]:
    top = probs.topk(min(count, len(probs)))
    return top.indices[top.values > 0].tolist()
