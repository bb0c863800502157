"""A decision diagram as an arithmetic circuit, evaluated in log space, a layer and a batch at a time.

A node is a sum of products of two children. The products of one node exclude each other, and the two
children share no output. So a pass upward sums or maximises over all valid outputs, and a pass downward
gives the gradient, the best output, or a sample. A branch may skip an output, since its values sum to 1.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from .first_order import final
from .space import Space

# Values lie in slots: the two constants, then the table's N · K, then the nodes layer by layer.
_ZERO, _ONE, _LEAVES = 0, 1, 2
_AT_ONCE = 2**24  # products in one pass; a larger batch is split
Products = list[tuple[int, int]]
Node = bool | dict[str, int] | list[list[int]]  # as `sdd_process.py` exports it
Way = Literal["sum", "max", "sample"]


class Circuit:
    """A layer is [2, nodes, products]: the slots of each product's children, padded with _ZERO."""

    def __init__(self, diagram: Sequence[Node], space: Space) -> None:
        self._first = _LEAVES + space.count * space.values
        nodes, root = _simplified(diagram, space, self._first)
        self.size = sum(map(len, nodes.values()))
        self._layers, self._root = _layered(nodes, root, self._first)
        self._slots, self._on_device = self._first + len(nodes), dict[torch.device, list[Tensor]]()

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_on_device": {}}

    def log_probability(self, table: Tensor) -> Tensor:
        """[B, N, K], each row of K normalised → [B]. Where it is −∞ the gradient is 0."""
        return torch.cat([_Sum.apply(part, self) for part in self._split(table)])  # type: ignore[misc]

    @torch.no_grad()
    def choose(self, table: Tensor, way: Way) -> tuple[Tensor, Tensor]:
        """The likeliest valid outputs [B, N] or a sample of them, and whether a row has any [B]."""
        found = []
        for part in self._split(table):
            if way == "max":
                part = part - part.amax(2, keepdim=True)  # so a skipped output counts as its best value
            value, shares = self.upward(part, way)
            taken = self.downward(shares, torch.ones_like(value)).view(part.shape) > 0
            skipped = (part if way == "max" else _raced(part.exp())).argmax(2)
            found.append((torch.where(taken.any(2), taken.int().argmax(2), skipped), value > -torch.inf))
        outputs, possible = zip(*found, strict=True)
        return torch.cat(outputs), torch.cat(possible)

    def upward(self, table: Tensor, way: Way) -> tuple[Tensor, list[Tensor]]:
        """The root's value [B], and each layer's products' shares of their node [nodes, products, B]."""
        values, start, shares = table.new_empty(self._slots, len(table)), self._first, []
        values[_ZERO], values[_ONE], values[_LEAVES:start] = -torch.inf, 0, table.flatten(1).T
        for layer in self._on(table.device):
            left, right = (values.index_select(0, side.flatten()) for side in layer)
            products = left.add_(right).view(*layer.shape[1:], len(table))
            top = products.amax(1, keepdim=True)
            if way == "max":
                share = _winners(products)
            else:
                share = products.sub_(top.clamp_min(torch.finfo(top.dtype).min)).exp_()
                total = share.sum(1, keepdim=True)  # at least 1, unless the node is impossible
                top += total.log()
                share = share.div_(total.clamp_min_(1)) if way == "sum" else _winners(_raced(share))
            values[start : start + len(top)] = top[:, 0]
            start += len(top)
            shares.append(share)
        return values[self._root].clone(), shares

    def downward(self, shares: Sequence[Tensor], flow: Tensor) -> Tensor:
        """[B, N · K]: how much of the root's `flow` [B] reaches each of the table's entries."""
        flows, end = flow.new_zeros(self._slots, len(flow)), self._slots
        flows[self._root] = flow
        for layer, share in zip(reversed(self._on(flow.device)), reversed(shares), strict=True):
            passed = (share * flows[end - len(share) : end, None]).flatten(0, 1)
            for side in layer:
                flows.index_add_(0, side.flatten(), passed)
            end -= len(share)
        return flows[_LEAVES : self._first].T.contiguous()

    def _split(self, table: Tensor) -> tuple[Tensor, ...]:
        return table.split(max(_AT_ONCE // (self.size + self._first), 1))

    def _on(self, device: torch.device) -> list[Tensor]:
        if device not in self._on_device:
            self._on_device[device] = [torch.from_numpy(layer).to(device) for layer in self._layers]
        return self._on_device[device]


class _Sum(torch.autograd.Function):
    """Autograd would copy every slot at every layer, and give NaN at an impossible node."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, circuit: Circuit) -> Tensor:
        value, shares = circuit.upward(table, "sum")
        ctx.circuit, ctx.shape = circuit, table.shape
        ctx.save_for_backward(value, *shares)
        return value

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        value, *shares = ctx.saved_tensors
        with torch.no_grad():
            slope = ctx.circuit.downward(shares, gradients[0].masked_fill(value.isinf(), 0)).view(ctx.shape)
        return final(slope, value, *gradients), None


def _raced(chances: Tensor) -> Tensor:
    """The largest of these along any axis is a sample by `chances`."""
    return chances / torch.empty_like(chances).exponential_().clamp_min_(1e-30)


def _winners(scores: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter_(1, scores.max(1, keepdim=True).indices, 1)


def _simplified(diagram: Sequence[Node], space: Space, first: int) -> tuple[dict[int, Products], int]:
    """(nodes with children first, root). A softmax's negative literals count as 1, and drop out."""
    slots, nodes = list[int](), dict[int, Products]()
    for node in diagram:
        if isinstance(node, bool):
            slots.append(_ONE if node else _ZERO)
        elif isinstance(node, dict) and space.categorical:
            slots.append(_LEAVES + node["entry"] if node["positive"] else _ONE)
        elif isinstance(node, dict):
            slots.append(_LEAVES + 2 * node["entry"] + node["positive"])
        else:
            pairs = [(slots[prime], slots[sub]) for prime, sub in node]
            products = [(min(pair), max(pair)) for pair in pairs]
            if len(products) == 1 and products[0][0] == _ONE:
                slots.append(products[0][1])
            else:
                slots.append(first + len(nodes))
                nodes[slots[-1]] = products
    readers = Counter(child for products in nodes.values() for pair in products for child in pair)
    for slot in list(nodes):  # a sum that only one other sum reads becomes a part of it
        merged: Products = []
        for left, right in nodes[slot]:
            inner = left == _ONE and right >= first and readers[right] == 1
            merged += nodes.pop(right) if inner else [(left, right)]
        nodes[slot] = merged
    return nodes, slots[-1]


def _layered(nodes: dict[int, Products], root: int, first: int) -> tuple[list[np.ndarray], int]:
    """A layer's nodes have one height, and within a factor of two as many products."""
    heights, groups = dict[int, int](), defaultdict[tuple[int, int], list[int]](list)
    for slot, products in nodes.items():
        heights[slot] = 1 + max(heights.get(child, 0) for pair in products for child in pair)
        groups[heights[slot], max(len(products) - 1, 1).bit_length()].append(slot)
    ordered = [groups[key] for key in sorted(groups)]
    moved = {slot: at for at, slot in enumerate((slot for group in ordered for slot in group), first)}
    layers = []
    for group in ordered:
        width = max(len(nodes[slot]) for slot in group)
        rows = [nodes[slot] + [(_ZERO, _ZERO)] * (width - len(nodes[slot])) for slot in group]
        slots = [[[moved.get(pair[side], pair[side]) for pair in row] for row in rows] for side in (0, 1)]
        layers.append(np.array(slots, np.int64))
    return layers, moved.get(root, root)
