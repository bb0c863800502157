"""A linear layer on float16 weights with float32 arithmetic, for the few rows of a decoding step.

The next weights are fetched while these are multiplied, so a step takes the longer of the two times.
Libraries that are tuned for many rows take nearly their sum.
"""

from typing import Any

import numpy as np
import torch
from numba.core.registry import cpu_target

from .simd import exp, inner, kernel, load, maximum, prefetch, store
from .threads import Team, in_parallel, pool_address

PANEL = 16  # outputs whose weights lie together
_TILE = 6  # rows at a time: their sums fill 12 of AVX2's 16 registers
_ROWS = 48  # whose inputs stay in cache while the weights go by
_TASKS = 8  # for each thread
_AHEAD = 1024  # weights


def available() -> bool:
    """Whether the processor widens float16 itself, and the kernel can have torch's threads."""
    context: Any = cpu_target.target_context
    target, _, features = context.codegen().magic_tuple()
    widens = {"+f16c", "+fma"} <= set(features.split(",")) or target.startswith(("aarch64", "arm64"))
    return widens and bool(pool_address())


def panels(weight: torch.Tensor) -> np.ndarray:
    """From [outputs, inputs] to float16 bits [panels, inputs, PANEL]. The last two panels may overlap."""
    (outputs, inputs), whole = weight.shape, len(weight) // PANEL
    packed = np.empty((-(-outputs // PANEL), inputs, PANEL), np.int16)  # numpy asks for huge pages
    halves = torch.from_numpy(packed).view(torch.float16).transpose(1, 2)
    halves[:whole], halves[-1] = weight[: whole * PANEL].unflatten(0, (whole, PANEL)), weight[-PANEL:]
    return packed


def rows_of(packed: np.ndarray, rows: np.ndarray, outputs: int) -> np.ndarray:
    """`weight[rows]` as float32, from the `panels` of a weight with so many `outputs`."""
    panel = rows // PANEL
    return packed.view(np.float16)[panel, :, rows - np.minimum(panel * PANEL, outputs - PANEL)].astype(
        np.float32
    )


@inner
def _tile(x: Any, weights: Any, bias: Any, out: Any, panel: int, row: int, rows: Any, fetch: Any) -> None:
    """`rows` is a tuple, so that each height compiles to a loop with no test in it."""
    height, inputs, width = len(rows), x.shape[1], out.shape[1]
    first = min(panel * PANEL, width - PANEL)
    a = b = c = d = e = f = load(bias, first, PANEL)
    for k in range(inputs):
        column = load(weights, (panel * inputs + k) * PANEL, PANEL)
        prefetch(weights, fetch[0] + k * fetch[1])
        a += column * x[row, k]
        b += column * x[row + 1, k] if height > 1 else column
        c += column * x[row + 2, k] if height > 2 else column
        d += column * x[row + 3, k] if height > 3 else column
        e += column * x[row + 4, k] if height > 4 else column
        f += column * x[row + 5, k] if height > 5 else column
    sums = a, b, c, d, e, f
    for i in range(height):
        store(out, (row + i) * width + first, sums[i])


@inner
def _multiply_panels(task: int, tasks: int, x: Any, weights: Any, bias: Any, out: Any) -> None:
    size, blocks = x.shape[1] * PANEL, -(-len(x) // _ROWS)
    for block in range(blocks):
        low, high = block * len(x) // blocks, (block + 1) * len(x) // blocks
        tiles = -(-(high - low) // _TILE)
        step = -(-PANEL // tiles)
        for panel in range(task * len(weights) // tasks, (task + 1) * len(weights) // tasks):
            for tile in range(tiles):
                row = max(low + tile * (high - low) // tiles, 0)  # spares the test for a negative index
                height = low + (tile + 1) * (high - low) // tiles - row
                # Each tile fetches its share of the next panel.
                fetch = panel * size + (size + tile * x.shape[1] * step if tiles > 1 else _AHEAD), step
                if height == 6:
                    _tile(x, weights, bias, out, panel, row, (0, 0, 0, 0, 0, 0), fetch)
                elif height == 5:
                    _tile(x, weights, bias, out, panel, row, (0, 0, 0, 0, 0), fetch)
                elif height == 4:
                    _tile(x, weights, bias, out, panel, row, (0, 0, 0, 0), fetch)
                elif height == 3:
                    _tile(x, weights, bias, out, panel, row, (0, 0, 0), fetch)
                elif height == 2:
                    _tile(x, weights, bias, out, panel, row, (0, 0), fetch)
                else:
                    _tile(x, weights, bias, out, panel, row, (0,), fetch)


_all_panels = in_parallel(_multiply_panels)


@kernel
def multiply(team: Team, x: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """`out` [rows, outputs] = `x` [rows, inputs] @ `weights`ᵀ + `bias` [outputs]."""
    tasks = min(_TASKS * team.size, len(weights))
    _all_panels(team, tasks, (tasks, x, weights, bias, out))


@kernel
def gelu(x: np.ndarray, out: np.ndarray) -> None:
    """The tanh form, as x · sigmoid(·). `x` holds a multiple of PANEL numbers."""
    for at in range(0, x.size, PANEL):
        value = load(x, at, PANEL)
        argument = maximum(-80.0, (value * value * 0.044715 + 1.0) * value * 1.5957691216057308)
        store(out, at, value / (exp(0.0 - argument) + 1.0))
