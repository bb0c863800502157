"""Half-width weights. A decoding step is bound by reading them, so half the bytes is nearly half the time."""

import logging
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from .pretrained import fuse_activations

log = logging.getLogger("foreword")
_SMALL = 1 << 16  # weights; a smaller layer gains nothing
_LARGEST_HALF = 65_504


class PackedLinear(nn.Module):
    """float16 weights, laid out once for the CPU's kernels. The arithmetic stays float32."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        result: Any = torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)
        return result


def pack(network: Any) -> None:
    """In place, and for inference alone: afterwards the layers have no `weight` to read or train."""
    fuse_activations(network)
    if network.device.type == "cuda":
        network.half()
    elif network.device.type == "cpu" and _can_pack():
        for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
            for name, layer in parent.named_children():
                if type(layer) in (nn.Linear, Conv1D) and _suits(layer.weight):
                    weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
                    setattr(parent, name, PackedLinear(weight.contiguous(), layer.bias))


def _suits(weight: torch.Tensor) -> bool:
    return weight.numel() >= _SMALL and max(abs(float(bound)) for bound in weight.aminmax()) < _LARGEST_HALF


def _can_pack() -> bool:
    """The operators are private to torch, and some builds and processors lack them."""
    try:
        return bool(PackedLinear(torch.eye(2), None)(torch.ones(1, 2)).sum() == 2)
    except (RuntimeError, AttributeError) as error:
        log.info("weights stay float32: %s", error)
        return False
