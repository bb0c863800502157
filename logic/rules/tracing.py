"""Runs a network with its named neurons in view, more than once if need be."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from ...errors import InvalidRequest
from .neurons import Neuron, intercept

Visit = Callable[[str, Tensor], Tensor]  # (a neuron's name, its scores) → the scores to go on with


class Call:
    """One call of a network. If `repeatable`, each run has the same dropout and the same buffers."""

    def __init__(
        self, network: nn.Module, neurons: Mapping[str, Neuron], call: Callable[[], object], repeatable: bool
    ) -> None:
        self._network, self._neurons, self._call, self._runs = network, neurons, call, 0
        self._rewind = _rewinder(network) if repeatable else lambda: None

    def run(self, visit: Visit) -> object:
        thread, seen = threading.get_ident(), set[str]()

        def once(name: str, scores: Tensor) -> Tensor:
            if threading.get_ident() != thread:  # another call, which has hooks of its own
                return scores
            if name in seen:
                module = self._neurons[name].module
                raise InvalidRequest(f"{module} runs twice in a pass, so it is ambiguous", name)
            seen.add(name)
            return visit(name, scores)

        if self._runs:
            self._rewind()
        self._runs += 1
        with ExitStack() as hooks:
            for name, neuron in self._neurons.items():
                hooks.enter_context(intercept(neuron, self._network, name, partial(once, name)))
            output = self._call()
        for name in self._neurons.keys() - seen:
            raise InvalidRequest(f"the network's forward pass never calls {self._neurons[name].module}", name)
        return output

    @torch.no_grad()
    def downstream(self) -> dict[str, list[str]]:
        """For each neuron, those that change when it is disturbed. Autograd would not see past an argmax."""

        def scores_when(disturbed: str | None) -> dict[str, Tensor]:
            seen, noise = dict[str, Tensor](), torch.Generator().manual_seed(0)

            def visit(name: str, scores: Tensor) -> Tensor:
                seen[name] = scores.clone()
                change = 10 * torch.randn(scores.shape, generator=noise).to(scores)
                return scores + change * (name == disturbed)

            self.run(visit)
            return seen

        plain = scores_when(None)
        return {
            name: [other for other, scores in scores_when(name).items() if _differ(scores, plain[other])]
            for name, neuron in self._neurons.items()
            if neuron.activation != "identity"
        }


def _differ(first: Tensor, second: Tensor) -> bool:
    return first.shape != second.shape or not first.allclose(second, 1e-4, 1e-6, equal_nan=True)


def _rewinder(network: nn.Module) -> Callable[[], None]:
    cpu, gpus = torch.get_rng_state(), torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    buffers = [(buffer, buffer.clone()) for buffer in network.buffers()] if network.training else []

    def rewind() -> None:
        torch.set_rng_state(cpu)
        torch.cuda.set_rng_state_all(gpus)
        for buffer, saved in buffers:
            buffer.data.copy_(saved)  # past autograd, which still holds the earlier run

    return rewind
