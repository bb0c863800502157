"""The likelihood of many continuations under a Hugging Face causal model, each prefix computed once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ...errors import InvalidRequest
from ...lm.architectures import has_plain_attention

if TYPE_CHECKING:
    from peft import PeftModel
    from transformers import PreTrainedModel


class CausalLikelihood:
    """A `LogLikelihood`: row b follows the tokens `prompts[b]`. Keep the network in eval mode."""

    def __init__(self, network: "PreTrainedModel | PeftModel", prompts: Sequence[Sequence[int]]) -> None:
        if not all(len(prompt) for prompt in prompts):
            raise InvalidRequest("each needs a token at least, such as the start token", "prompts")
        self._network, self._prompts = network, [[int(token) for token in prompt] for prompt in prompts]

    def __call__(self, sequences: Tensor) -> Tensor:
        if len(sequences) != len(self._prompts):
            raise InvalidRequest(f"there are {len(self._prompts)} for {len(sequences)} samples", "prompts")
        score = self._as_tree if has_plain_attention(self._network.config) else self._as_batch
        return torch.stack([score(*row) for row in zip(self._prompts, sequences, strict=True)])

    def _as_tree(self, prompt: list[int], sequences: Tensor) -> Tensor:
        """[N, T] → [N]. The prefixes go in as one sequence, in which a token sees only its ancestors."""
        tokens, parents = list(prompt), list(range(-1, len(prompt) - 1))
        root, children, readers = len(prompt) - 1, dict[tuple[int, int], int](), []
        for sequence in sequences[:, :-1].tolist():
            path = [root]  # path[t] is the node whose logits predict token t
            for token in sequence:
                path.append(children.setdefault((path[-1], token), len(tokens)))
                if path[-1] == len(tokens):
                    tokens.append(token)
                    parents.append(path[-2])
            readers.append(path)
        sees = torch.eye(len(tokens), dtype=torch.bool)
        for node in range(1, len(tokens)):
            sees[node] |= sees[parents[node]]
        device, dtype = self._network.device, self._network.dtype
        mask = torch.zeros(sees.shape, dtype=dtype).masked_fill(~sees, torch.finfo(dtype).min)
        logits = self._network(
            input_ids=torch.tensor([tokens], device=device),
            attention_mask=mask[None, None].to(device),
            position_ids=(sees.sum(1) - 1)[None].to(device),
            use_cache=False,
            logits_to_keep=len(tokens) - root,
        ).logits[0]
        return _log_softmax(logits)[torch.tensor(readers, device=device) - root, sequences.to(device)].sum(1)

    def _as_batch(self, prompt: list[int], sequences: Tensor) -> Tensor:
        distinct, places = sequences.to(self._network.device).unique(dim=0, return_inverse=True)
        inputs = torch.cat([distinct.new_tensor(prompt).expand(len(distinct), -1), distinct[:, :-1]], 1)
        length = distinct.shape[1]
        logits = self._network(input_ids=inputs, use_cache=False, logits_to_keep=length).logits[:, -length:]
        return _log_softmax(logits).gather(2, distinct[..., None]).sum((1, 2))[places]


def _log_softmax(logits: Tensor) -> Tensor:
    return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
