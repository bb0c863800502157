"""Mixed precision for an adapter: products in bfloat16 or int8, and the adapter and the loss in float32."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from ..lm.int8 import Int8Linear, weight_of
from .adapting import Trainable

_DRAWS = 256  # tokens that stand for a row of the output layer's gradient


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
    """To int8, the output layer too."""
    output_layer = network.get_output_embeddings()
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        for name, layer in parent.named_children():
            if not isinstance(layer, torch.nn.Linear | Conv1D) or layer.weight.requires_grad:
                continue
            if layer is output_layer:
                setattr(parent, name, _RoundedOutput(layer.weight, layer.bias))
            else:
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


class _RoundedOutput(Int8Linear):
    """Its gradient is sampled. A few tokens hold most of each row, and int8 would lose the others."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__(weight, bias)
        self.weight = weight.detach()  # [vocabulary, hidden]
        self.mean = self.weight.mean(0)

    def forward(self, inputs: torch.Tensor) -> Any:
        return _SampledGradient.apply(inputs, super().forward(inputs), self.weight, self.mean)


class _SampledGradient(torch.autograd.Function):
    """A systematic sample of each row, in proportion to size. The embeddings' large mean stays exact."""

    @staticmethod
    def forward(ctx: Any, hidden: Any, logits: Any, weight: torch.Tensor, mean: torch.Tensor) -> Any:
        ctx.weight, ctx.mean = weight, mean
        return logits

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        rows = gradients[0].flatten(0, -2)  # [rows, vocabulary]
        cumulative = rows.abs().cumsum_(1)
        share = cumulative[:, -1:] / _DRAWS
        tokens = torch.searchsorted(cumulative, (torch.arange(_DRAWS) + 0.5) * share)
        tokens.clamp_(max=rows.shape[1] - 1)  # past the end, in a row that is not finite
        weights = rows.gather(1, tokens).sign() * share  # [rows, draws]
        sums = torch.nn.functional.embedding_bag(tokens, ctx.weight, mode="sum", per_sample_weights=weights)
        sums += (rows.sum(1) - weights.sum(1))[:, None] * ctx.mean
        return sums.view(*gradients[0].shape[:-1], -1), None, None, None
