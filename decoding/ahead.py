"""A program that compiles half of the first request's kernels into the cache, while a command starts.

They are those that a request reaches last, in the shapes of the shipped models. A wrong signature would only
waste the work, and a test finds it.
"""

from collections.abc import Iterator
from typing import Any

from numba import types

from ..cpu import attention, linear, softmax
from ..cpu.threads import Team
from ..hmm.sparse import flow, kernels, plan, scores

_GROUP, _HEAD = 4, 64  # hidden states in a group, and the size of an attention head
_ARRAYS = {
    plan.Plan: "int32:2 uint32:1 uint32:1 uint32:1 uint32:1 float32:2 uint32:1 uint32:1 uint32:1 uint32:1 "
    "uint32:1 int32:2 int64:1 uint32:2 uint32:2 boolean:2 uint32:1 uint32:2 float32:2",
    kernels.Table: "int64:1 int8:2 float32:1 float32:2 float32:3 float32:2",
    flow.Flow: "int64:2 int64:1 uint32:2 uint16:1 float32:1 float32:2 float32:2",
    flow.Tiles: "int64:1 int64:1 int64:1 boolean:2 boolean:1 float32:1 float32:2",
}


def _arrays(listed: str) -> list[Any]:
    """Each is its element's type and its number of dimensions."""
    pairs = (each.split(":") for each in listed.split())
    return [types.Array(getattr(types, element), int(dimensions), "C") for element, dimensions in pairs]


def _record(kind: Any, *first: Any) -> Any:
    return types.NamedTuple([*first, *_arrays(_ARRAYS[kind])], kind)


def signatures() -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Kernels with the types of their arguments, in the order that they are needed."""
    whole, real = types.int64, types.float64
    team, width = types.NamedUniTuple(whole, 2, Team), types.UniTuple(whole, _GROUP)
    row, matrix, stack, blocks = _arrays("float32:1 float32:2 float32:3 float32:4")
    numbers, pairs, doubles, panels = _arrays("int64:1 int64:2 float64:1 int16:3")
    planned = _record(plan.Plan)
    table = _record(kernels.Table, planned)
    yield kernels._list_of, (table,)
    yield kernels._fill, (team, types.ListType(table), _record(flow.Flow), _record(flow.Tiles), blocks, width)
    yield softmax._log_sums, (team, matrix, doubles)
    if linear.available():
        yield linear.multiply, (team, matrix, panels, row, matrix)
    heads, size = types.UniTuple(stack, 4), types.UniTuple(whole, _HEAD)
    yield attention._attend, (team, types.Tuple((heads, numbers, pairs, pairs, numbers, real, size, matrix)))
    yield scores.best_tokens, (planned, matrix, matrix, numbers, matrix, row, matrix, doubles, real, whole)


if __name__ == "__main__":
    for kernel, signature in signatures():
        kernel.compile(signature)
