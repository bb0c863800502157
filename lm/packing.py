"""Half-width weights. A decoding step is bound by reading them, so half the bytes is nearly half the time."""

import logging
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..cpu import linear
from ..cpu.threads import team
from .pretrained import fuse_activations

log = logging.getLogger("foreword")
_SMALL = 1 << 16  # weights; a smaller layer gains nothing
_LARGEST_HALF = 65_504


class PackedLinear(nn.Module):
    """float16 weights, laid out once for `cpu.linear`. The arithmetic stays float32."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._inputs, self._panels = weight.shape[1], linear.panels(weight)
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.numpy().copy()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = np.ascontiguousarray(inputs.numpy()).reshape(-1, self._inputs)
        result = np.empty((len(rows), len(self._bias)), np.float32)
        linear.multiply(team(), rows, self._panels, self._bias, result)
        return torch.from_numpy(result.reshape(*inputs.shape[:-1], -1))

    @property
    def weight(self) -> torch.Tensor:
        return self.rows(np.arange(len(self._bias)))

    def rows(self, outputs: np.ndarray) -> torch.Tensor:
        """`weight[outputs]`"""
        return torch.from_numpy(linear.rows_of(self._panels, outputs, len(self._bias)))


class PackedEmbedding(nn.Module):
    """For a network whose output layer has the same weights: it reads that layer's, and keeps none."""

    def __init__(self, output: PackedLinear) -> None:
        super().__init__()
        self._rows = output.rows

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._rows(tokens.numpy())


class TorchPackedLinear(nn.Module):
    """The same by torch's private operators: a third slower at 16 rows, and seconds slower to load."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.contiguous(), bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        result: Any = torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)
        return result

    @property
    def weight(self) -> torch.Tensor:
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0]


class _Gelu(nn.Module):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.numel() % linear.PANEL:
            return nn.functional.gelu(inputs, approximate="tanh")
        result = np.empty(inputs.shape, np.float32)
        linear.gelu(np.ascontiguousarray(inputs.numpy()), result)
        return torch.from_numpy(result)


def pack(network: Any) -> None:
    """In place, and for inference alone: afterwards a layer's `weight` is a copy, slow to make."""
    fuse_activations(network)
    if network.device.type == "cuda":
        network.half()
    elif network.device.type == "cpu" and (packed := _packed_kind()):
        inputs, outputs = network.get_input_embeddings(), network.get_output_embeddings()
        tied = type(inputs) is nn.Embedding and inputs.weight is outputs.weight
        for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
            for name, layer in parent.named_children():
                if type(layer) in (nn.Linear, Conv1D) and _suits(layer.weight):
                    weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
                    setattr(parent, name, packed(weight, layer.bias))
                elif isinstance(layer, nn.GELU) and layer.approximate == "tanh":
                    setattr(parent, name, _Gelu())
        if tied and isinstance(network.get_output_embeddings(), PackedLinear):
            network.set_input_embeddings(PackedEmbedding(network.get_output_embeddings()))
        # Weights are mapped from their file, and all of it stays in memory while any of them does.
        for tensor in [*network.parameters(), *network.buffers()]:
            tensor.data = tensor.data.clone()


def _suits(weight: torch.Tensor) -> bool:
    large = weight.numel() >= _SMALL and min(weight.shape) >= linear.PANEL
    return large and max(abs(float(bound)) for bound in weight.aminmax()) < _LARGEST_HALF


def _packed_kind() -> type[nn.Module] | None:
    if linear.available():
        return PackedLinear
    try:
        TorchPackedLinear(torch.eye(2), None)(torch.ones(1, 2))
    except (RuntimeError, AttributeError) as error:  # some builds and processors lack the operators
        log.info("weights stay float32: %s", error)
        return None
    return TorchPackedLinear
