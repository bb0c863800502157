"""Times plain `transformers` on replies as long as Foreword's."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ...decoding.request import Request
from ...lm.chat import Message, templated
from ...lm.pretrained import load_pretrained, start_token
from ...store import store


def transformers_seconds(
    stored: store.StoredModel, device: torch.device, replies: Iterable[tuple[Request, int]]
) -> Iterator[float]:
    """Of one greedy reply of so many tokens to each request's prompt, without the constraint."""
    network: Any
    network, tokenizer = load_pretrained(stored, device)
    start = start_token(network, tokenizer)
    for request, count in replies:
        text = templated(tokenizer, [Message("user", request.prompt)]) if request.chat else request.prompt
        tokens = torch.tensor([tokenizer.encode(text, add_special_tokens=False) or [start]], device=device)
        length, started = (
            dict.fromkeys(("min_new_tokens", "max_new_tokens"), max(count, 1)),
            time.perf_counter(),
        )
        network.generate(
            tokens, attention_mask=torch.ones_like(tokens), do_sample=False, pad_token_id=start, **length
        )
        yield round(time.perf_counter() - started, 3)
