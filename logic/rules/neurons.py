"""What a rule's predicates stand for: a submodule's output, or a tensor from outside."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from ...errors import InvalidRequest

Labels = Sequence[str] | Mapping[int, str]  # in the order of their axis, or by position as in `id2label`
_ACTIVATIONS = {
    nn.Softmax: "softmax",
    nn.LogSoftmax: "softmax",
    nn.Sigmoid: "sigmoid",
    nn.LogSigmoid: "sigmoid",
}


@dataclass(frozen=True)
class Given:
    """A tensor [B, …] of values from 0 to 1, which comes with each call as the argument `argument`."""

    argument: str | None = None  # by default, the predicate's own name
    _: KW_ONLY
    labels: Labels = ()
    dim: int = -1  # the labels' axis
    mask: str | None = None  # the argument that is 0 at padding; its axes are this tensor's first ones


@dataclass(frozen=True)
class Neuron:
    """A submodule that gives scores [B, …], which `activation` turns into truth values.

    For a softmax or sigmoid module, the scores are its input, and `activation` and `dim` are its own.
    `identity` says that the output is a truth value already: rules can read it, but not push it.
    """

    module: str | nn.Module
    activation: Literal["softmax", "sigmoid", "identity"] | None = None
    _: KW_ONLY
    labels: Labels = ()
    dim: int = -1  # the softmax's axis, and the labels'
    mask: str | None = None
    item: int | str | None = None  # where the module returns a tuple or a dict


def settled(neuron: Neuron, network: nn.Module, name: str) -> Neuron:
    """Checked, with its module named and its activation filled in."""
    modules = dict(network.named_modules(remove_duplicate=False))
    paths = [path for path, module in modules.items() if neuron.module in (path, module)]
    if not paths:
        known = ", ".join([path for path in modules if path][-8:])
        raise InvalidRequest(f"the network has no submodule {neuron.module!r}; its last are {known}", name)
    module = modules[paths[0]]
    if own := _ACTIVATIONS.get(type(module)):
        dim = getattr(module, "dim", None)
        return replace(neuron, module=paths[0], activation=own, dim=neuron.dim if dim is None else dim)
    if neuron.activation not in ("softmax", "sigmoid", "identity"):
        raise InvalidRequest("say what makes its output a truth value: softmax, sigmoid or identity", name)
    return replace(neuron, module=paths[0])


def intercept(
    neuron: Neuron, network: nn.Module, name: str, visit: Callable[[Tensor], Tensor]
) -> RemovableHandle:
    """Until the handle is removed, the network goes on with `visit(scores)` in the scores' place."""
    module = network.get_submodule(str(neuron.module))
    if type(module) in _ACTIVATIONS:
        return module.register_forward_pre_hook(lambda _, inputs: (visit(inputs[0]),))

    def after(_: nn.Module, __: object, output: Any) -> object:
        try:
            scores = output if neuron.item is None else output[neuron.item]
        except (IndexError, KeyError, TypeError):
            scores = None
        if not isinstance(scores, Tensor) or (neuron.item is not None and isinstance(output, Tensor)):
            advice = "`item` picks a tensor from a tuple or a dict"
            raise InvalidRequest(f"{neuron.module} gives a {type(output).__name__}; {advice}", name)
        if neuron.item is None:
            return visit(scores)
        if isinstance(output, tuple):
            items = list(output)
            items[int(neuron.item)] = visit(scores)
            return getattr(output, "_make", tuple)(items)
        output[_key(output, neuron.item)] = visit(scores)
        return output

    return module.register_forward_hook(after)


def _key(output: object, item: Any) -> object:
    """A Hugging Face output is read by position too, but written by name alone."""
    return list(output)[item] if isinstance(output, Mapping) and item not in output else item


def truth_of(neuron: Neuron, scores: Tensor, mask: Tensor | None) -> Tensor:
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    if neuron.activation != "softmax":
        return scores.sigmoid() if neuron.activation == "sigmoid" else scores
    least = torch.finfo(scores.dtype).min  # a row that is all padding must not give NaN
    return (scores if mask is None else scores.masked_fill(~mask, least)).clamp_min(least).softmax(neuron.dim)


def position_of(label: str, labels: Labels) -> int | None:
    pairs = labels.items() if isinstance(labels, Mapping) else enumerate(labels)
    return next((int(position) for position, its in pairs if its == label), None)
