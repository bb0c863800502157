"""Half-width weights. A decoding step is bound by reading them, so half the bytes is nearly half the time."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..cpu import linear
from ..cpu.threads import team
from .int8 import Int8Linear, Int8Output, weight_of
from .pretrained import fuse_activations

log = logging.getLogger("foreword")
_SMALL = 1 << 16  # weights; a smaller layer gains nothing
_LARGEST_HALF = 65_504
_MANY_ROWS, _BLOCK = 8, 512


class PackedLinear(nn.Module):
    """float16 weights, laid out once for `cpu.linear`. The arithmetic stays float32."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        self._inputs, self._panels = weight.shape[1], linear.panels(weight)
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias.float().numpy().copy()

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
    """Widens only the rows that it reads. They may be those of an output layer with the same weights."""

    def __init__(self, rows: Callable[[np.ndarray], torch.Tensor]) -> None:
        super().__init__()
        self._rows = rows

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._rows(tokens.numpy()).float()


class TorchPackedLinear(nn.Module):
    """The same by torch's private operators: a third slower at 16 rows, and seconds slower to load."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        bias = None if bias is None else bias.float()
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.float().contiguous(), bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        result: Any = torch.ops.quantized.linear_dynamic_fp16(inputs, self._packed)
        return result

    @property
    def weight(self) -> torch.Tensor:
        return torch.ops.quantized.linear_unpack_fp16(self._packed)[0]


class _WideningLinear(nn.Linear):
    """Most CPUs multiply many rows several times faster in float32, so it widens a block at a time."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.numel() < _MANY_ROWS * self.in_features:
            return super().forward(input)
        wide = input.float()
        result = torch.cat([wide @ block.float().T for block in self.weight.split(_BLOCK)], -1)
        return (result if self.bias is None else result + self.bias).to(input.dtype)


class _Gelu(nn.Module):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.numel() % linear.PANEL:
            return nn.functional.gelu(inputs, approximate="tanh")
        result = np.empty(inputs.shape, np.float32)
        linear.gelu(np.ascontiguousarray(inputs.numpy()), result)
        return torch.from_numpy(result)


def pack(network: Any, in_int8: bool = False) -> None:
    """In place, and for inference alone: afterwards a layer's `weight` is a copy, slow to make."""
    fuse_activations(network)
    if network.device.type == "cuda":
        halve(network)
    elif network.device.type == "cpu":
        if in_int8:
            _pack_layers(network, Int8Linear, Int8Output)
        elif packed := _packed_kind():
            _pack_layers(network, packed, packed)
        # Weights are mapped from their file, and all of it stays in memory while any of them does.
        for tensor in [*network.parameters(), *network.buffers()]:
            tensor.data = tensor.data.to(torch.float32 if tensor.is_floating_point() else None, copy=True)


def halve(network: Any) -> None:
    """float32 weights become float16, but for the output layer's: GPT-2's logits lie near -100, where float16
    has steps of 0.06. Buffers stay too, since rounded rotary frequencies blur far positions.
    """
    if network.dtype == torch.float32:
        output_layer = network.get_output_embeddings()
        kept = {name: weights.data for name, weights in output_layer.named_parameters()}
        for weights in network.parameters():
            weights.data = weights.data.half()
        for name, values in kept.items():  # which unties them from the embeddings
            setattr(output_layer, name, nn.Parameter(values, requires_grad=False))
        output_layer.register_forward_pre_hook(lambda _, inputs: inputs[0].float())


def widen_products(network: Any) -> None:
    """For a half-width network on a CPU that is not packed. Its layers keep their weights as they are."""
    if network.device.type == "cpu" and network.dtype.itemsize == 2:
        for layer in network.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = _WideningLinear


def _pack_layers(network: Any, packed: type[nn.Module], packed_output: type[nn.Module]) -> None:
    inputs, output_layer = network.get_input_embeddings(), network.get_output_embeddings()
    tied = inputs.weight is output_layer.weight
    for parent in [module for module in network.modules() if next(module.children(), None) is not None]:
        for name, layer in parent.named_children():
            if type(layer) in (nn.Linear, Conv1D) and _suits(layer.weight):
                kind = packed_output if layer is output_layer else packed
                setattr(parent, name, kind(weight_of(layer), layer.bias))
            elif isinstance(layer, nn.GELU) and layer.approximate == "tanh":
                setattr(parent, name, _Gelu())
    if type(inputs) is nn.Embedding and isinstance(outputs := network.get_output_embeddings(), PackedLinear):
        rows = outputs.rows if tied else inputs.weight.data.clone().__getitem__
        network.set_input_embeddings(PackedEmbedding(rows))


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
