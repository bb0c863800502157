"""Matrix products in 8-bit integers, which an x86 processor does faster than floats if there are many rows.

A transformer's activations have a few huge columns, and rounding a row by its largest value would lose all
the others. Two changes leave x · w as it is, and even the columns out first: each is divided in the weights
and multiplied in the inputs (SmoothQuant, Xiao et al., 2023), and both are turned by a Hadamard transform
(QuaRot, Ashkboos et al., 2024). Each row is rounded by itself, so its result does not depend on the batch.
"""

import numpy as np
import torch

from .jit import jit

_STAGES = 6  # of the transform, which then mixes 64 columns
_ZERO = 128  # an input's byte has no sign


def is_quick() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))


class Int8Matrix:
    """Weights [outputs, inputs], rounded once."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        weight = weight.detach().float().contiguous()
        self._mean = weight.mean(0)  # stays exact, since GPT-2's logits all lie near -100
        weight = weight - self._mean
        columns = weight.square().sum(0).pow(0.25).numpy()  # the square root of each one's norm
        self._columns = np.where(columns > 0, columns, 1)
        rounded, steps = _round(weight.numpy(), 1 / self._columns, True)
        self._packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(rounded.view(np.int8)), None)
        self._steps, self._zeros = torch.from_numpy(steps), torch.zeros(len(steps), dtype=torch.long)
        self._bias = (
            np.zeros(len(weight), np.float32) if bias is None else bias.detach().float().numpy().copy()
        )

    def times(self, inputs: torch.Tensor) -> torch.Tensor:
        """`inputs` [..., inputs] @ weight.T + bias, in float32."""
        rows = inputs.detach().reshape(-1, len(self._columns)).contiguous()
        rounded, steps = _round(rows.numpy(), self._columns, False)
        operands = (torch.from_numpy(rounded), 1.0, _ZERO, self._packed, self._steps, self._zeros)
        sums = torch.ops.onednn.qlinear_pointwise(*operands, None, 1.0, 0, torch.float32, "none", [], "")
        _scale(sums.numpy(), steps, _dots(rows.numpy(), self._mean.numpy()), self._bias)
        return torch.from_numpy(sums.numpy().reshape(*inputs.shape[:-1], len(self._bias)))


@jit(fastmath={"reassoc", "contract", "nsz", "arcp"})
def _round(rows: np.ndarray, columns: np.ndarray, weights: bool) -> tuple[np.ndarray, np.ndarray]:
    """`rows` [N, D] × `columns` [D], transformed: bytes [N, D], and what 1 is worth in each row [N]."""
    count, width = rows.shape
    zero = 0 if weights else _ZERO
    rounded, steps = np.empty((count, width), np.uint8), np.empty(count, np.float32)
    row = np.empty(width, np.float32)
    bits = row.view(np.int32)
    for number in range(count):
        for at in range(width):
            row[at] = rows[number, at] * columns[at]
        span = width
        while span % 2 == 0 and span > width >> _STAGES:
            span //= 2
            for first in range(0, width, 2 * span):
                for at in range(np.uint64(first), np.uint64(first + span)):
                    other = at + np.uint64(span)
                    row[at], row[other] = row[at] + row[other], row[at] - row[other]
        # Floats order as their bits do, and a NaN comes last, so it survives.
        most = np.int32(27 << 23)  # 2⁻¹⁰⁰
        for at in range(width):
            most = max(most, np.int32(bits[at] & 0x7FFFFFFF))
        largest = np.int32(most).view(np.float32)
        if weights:  # without VNNI, two neighbours' products are added in 16 bits, which must not overflow
            for at in range(1, width, 2):
                largest = max(largest, abs(row[at - 1] + row[at]))
        steps[number] = largest / (127 * np.sqrt(width / span))
        for at in range(width):
            rounded[number, at] = np.int32(np.rint(row[at] / largest * np.float32(127))) + zero
    return rounded, steps


@jit(fastmath={"reassoc", "contract"})
def _dots(rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """`rows @ vector`, which BLAS would round differently for each number of rows."""
    dots = np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        total = np.float32(0)
        for at in range(len(vector)):
            total += rows[row, at] * vector[at]
        dots[row] = total
    return dots


@jit(fastmath={"contract"})
def _scale(sums: np.ndarray, steps: np.ndarray, shifts: np.ndarray, bias: np.ndarray) -> None:
    """In place: `sums` [N, outputs] × `steps` [N] + `shifts` [N] + `bias` [outputs]."""
    for row in range(len(sums)):
        step, shift = steps[row], shifts[row]
        for at in range(len(bias)):
            sums[row, at] = sums[row, at] * step + bias[at] + shift
