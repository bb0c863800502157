"""Mixed precision for an adapter: matrix products in bfloat16, and the adapter and the loss in float32."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from .adapting import Trainable


def mix_precision(network: Trainable) -> None:
    """Frozen layers are rounded once, here, and not by autocast in every step."""
    model: Any = network
    model.set_output_embeddings(_CentredOutput(model.get_output_embeddings()))
    for module in network.modules():
        if isinstance(module, torch.nn.Linear | Conv1D) and not module.weight.requires_grad:
            module.bfloat16()
    if model.device.type == "cpu":  # where the fused attention's gradient is slow in bfloat16
        model.set_attn_implementation("eager")
    model.forward = torch.autocast(model.device.type, torch.bfloat16)(model.forward)


class _CentredOutput(torch.nn.Module):
    """GPT-2's logits lie near -100, where bfloat16 has steps of 0.5, so their mean is kept in float32."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        mean = layer.weight.mean(0)  # [hidden]
        self.mean = torch.nn.Parameter(mean, requires_grad=False)
        self.weight = torch.nn.Parameter((layer.weight - mean).bfloat16(), requires_grad=False)
        self.bias = layer.bias

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        """[..., hidden] to float32 logits [..., vocabulary]."""
        shift = (hidden.float() * self.mean).sum(-1, keepdim=True)  # autocast would round a matrix product
        return torch.nn.functional.linear(hidden, self.weight, self.bias) + shift
