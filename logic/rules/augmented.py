"""A network with first-order rules compiled into it, after Li and Srikumar (2019)."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import InternalError, InvalidRequest
from ..syntax import Rule, parse_rules
from .cycles import acyclic
from .grounding import Grounding
from .layers import constrained
from .neurons import Given, Neuron, settled, truth_of
from .pushes import Push, compile_rules
from .tracing import Call


class Augmented(nn.Module):
    """Call it as you would `network`, and add each `Given` as a keyword. It has no parameters of its own.

    `network` is not changed: called directly, it follows no rules. A hard rule acts where its antecedent's
    truth is above `threshold`.
    """

    def __init__(
        self,
        network: nn.Module,
        rules: str | Sequence[Rule],
        predicates: Mapping[str, Neuron | Given],
        *,
        threshold: float = 0.5,
    ) -> None:
        super().__init__()
        if not 0 <= threshold < 1:
            raise InvalidRequest("must be at least 0, and under 1", "threshold")
        for name, binding in predicates.items():
            if not isinstance(binding, Neuron | Given):
                raise InvalidRequest("must be a Neuron, or a Given whose tensor comes with each call", name)
        self.network, self.training, self._threshold = network, network.training, threshold
        self._bindings = {
            name: settled(it, network, name) if isinstance(it, Neuron) else it
            for name, it in predicates.items()
        }
        self._written = compile_rules(parse_rules(rules) if isinstance(rules, str) else rules, self._bindings)
        self._pushes = acyclic(self._written, self._bindings, {})
        self._downstream: dict[str, list[str]] | None = None  # found only if a rule reads what runs later
        self._one_pass = False
        self._used = {atom.name for push in self._written for atom in (*push.reads(), push.target)}
        parameters = inspect.signature(network.forward).parameters.values()
        self._positional = [it.name for it in parameters if it.kind < it.VAR_POSITIONAL]
        ours = {it.argument or name for name, it in self._bindings.items() if isinstance(it, Given)}
        self._ours = (ours | {it.mask for it in self._bindings.values()}) - {it.name for it in parameters}
        self._neurons = {
            name: it for name, it in self._bindings.items() if name in self._used and isinstance(it, Neuron)
        }

    def forward(self, *inputs: object, **keywords: object) -> Any:
        arguments = dict(zip(self._positional, inputs, strict=False)) | keywords
        theirs = {name: value for name, value in keywords.items() if name not in self._ours}
        call = Call(self.network, self._neurons, lambda: self.network(*inputs, **theirs), not self._one_pass)
        grounding = self._given(arguments)
        for attempt in range(len(self._neurons) + 2):
            output, complete = self._pass(call, grounding, arguments)
            if complete:
                self._one_pass = attempt == 0
                return output
            if self._downstream is None:
                downstream = call.downstream()
                self._pushes = acyclic(self._written, self._bindings, downstream)
                self._downstream = downstream
                grounding = self._given(arguments)
        raise InternalError("the rules' neurons found no order")

    def _pass(self, call: Call, grounding: Grounding, arguments: Mapping[str, object]) -> tuple[object, bool]:
        """A neuron waits for a further pass if its rules read one that runs later, on another branch."""
        waiting, by_target = set[str](), dict[str, list[Push]]()
        for push in self._pushes:
            by_target.setdefault(push.target.name, []).append(push)
        reads = {
            name: {(atom.name, atom.primed) for push in pushes for atom in push.reads()}
            for name, pushes in by_target.items()
        }

        def visit(name: str, scores: Tensor) -> Tensor:
            neuron = self._neurons[name]
            self._note_shape(name, scores, grounding, arguments)
            if any(self._downstream is None or name in self._downstream.get(it, ()) for it in waiting):
                waiting.add(name)
                return scores
            for primed in (False, True):
                if primed and name in by_target:
                    if not reads[name] <= grounding.truths.keys():
                        waiting.add(name)
                        break
                    scores = constrained(scores, neuron, by_target[name], grounding, self._threshold)
                if any((name, primed) in nodes for nodes in reads.values()):
                    grounding.truths[name, primed] = truth_of(neuron, scores, grounding.masks.get(name))
            return scores

        return call.run(visit), not waiting

    def _given(self, arguments: Mapping[str, object]) -> Grounding:
        grounding = Grounding(self._bindings)
        for name, binding in self._bindings.items():
            if name in self._used and isinstance(binding, Given):
                tensor = _argument(arguments, binding.argument or name)
                if tensor.dtype != torch.bool and not ((tensor >= 0) & (tensor <= 1)).all():
                    raise InvalidRequest("is a truth value, so it must be from 0 to 1", name)
                grounding.truths[name, False] = tensor
                self._note_shape(name, tensor, grounding, arguments)
        return grounding

    def _note_shape(
        self, name: str, tensor: Tensor, grounding: Grounding, arguments: Mapping[str, object]
    ) -> None:
        if not tensor.ndim or not tensor.numel():
            shape = list(tensor.shape)
            raise InvalidRequest(f"needs a batch axis and no empty one, not the shape {shape}", name)
        grounding.shapes[name] = tensor.shape
        if argument := self._bindings[name].mask:
            mask = _argument(arguments, argument)
            sizes = zip(mask.shape, tensor.shape, strict=False)
            if mask.ndim > tensor.ndim or any(its not in (1, size) for its, size in sizes):
                shapes = f"{list(mask.shape)}, and {name} {list(tensor.shape)}"
                raise InvalidRequest(
                    f"must match the first axes of {name}; it has the shape {shapes}", argument
                )
            mask = mask.reshape(*mask.shape, *[1] * (tensor.ndim - mask.ndim))
            grounding.masks[name] = (mask != 0).to(tensor.device).expand(tensor.shape)


def _argument(arguments: Mapping[str, object], name: str) -> Tensor:
    if arguments.get(name) is None:
        raise InvalidRequest(f"the rules need it, so pass {name}=… with each call", name)
    try:
        return torch.as_tensor(arguments[name])
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidRequest(f"must be a tensor: {error}", name) from error
