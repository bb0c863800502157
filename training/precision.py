"""Mixed precision for an adapter: products in bfloat16 or int8, and the adapter and the loss in float32."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from ..lm.int8 import Int8Linear, weight_of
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


def round_frozen_layers(network: Trainable) -> None:
    """To int8, but for the output layer: its gradient is nearly all in a few tokens of each row."""
    output_layer = network.get_output_embeddings()
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        for name, layer in parent.named_children():
            if not isinstance(layer, torch.nn.Linear | Conv1D) or layer is output_layer:
                continue
            if not layer.weight.requires_grad:
                setattr(parent, name, Int8Linear(weight_of(layer), layer.bias, gradients=True))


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
