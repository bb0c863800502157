"""A second model's log-probability of texts."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ...decoding.request import Request
from ...lm.chat import Message, templated, transcript
from ...lm.pretrained import load_pretrained, start_token
from ...store import store
from ...utils.prefixes import common_length


@torch.inference_mode()
def logprobs_per_token(
    judge: store.StoredModel, device: torch.device, texts: Iterable[tuple[Request, str]]
) -> Iterator[float | None]:
    """Of each text after its request's own prompt, in nats, or None for an empty text."""
    network, tokenizer = load_pretrained(judge, device)
    start, context = start_token(network, tokenizer), getattr(network.config, "max_position_embeddings", 0)

    def encode(text: str) -> list[Any]:
        tokens = tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return tokens if tokens[:1] == [start] else [start, *tokens]

    for request, text in texts:
        before, turn = request.prompt, [Message("user", request.prompt)]
        if request.chat and tokenizer.chat_template:
            before = templated(tokenizer, turn)
        elif request.chat:
            before, text = transcript(turn), f" {text.lstrip()}".rstrip()
        whole = encode(before + text)  # as one string, since a token may span the join
        count = len(whole) - common_length(whole, encode(before))
        tokens = torch.tensor(whole[-context:], device=device)  # [T]
        if not (count := min(count, len(tokens) - 1)):
            yield None
            continue
        logits = network(input_ids=tokens[None, :-1], use_cache=False).logits[0, -count:]  # [count, V]
        yield -torch.nn.functional.cross_entropy(logits, tokens[-count:]).item()
