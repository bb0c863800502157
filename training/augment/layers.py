"""Parts that the tasks' networks share. Padding changes none of their results."""

import torch
from torch import Tensor, nn


class BiLSTM(nn.Module):
    """Two LSTMs over a padded batch. The second reads each row mirrored, so nothing need be packed."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.onward, self.backward = (nn.LSTM(inputs, hidden, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        """[B, T, inputs], [B, T] → [B, T, 2 · hidden]."""
        rows, length = real.shape
        mirror = (real.sum(1, keepdim=True) - 1 - torch.arange(length, device=x.device)) % length
        mirror = (mirror + length * torch.arange(rows, device=x.device)[:, None]).flatten()

        def mirrored(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(rows, length, -1)

        return torch.cat([self.onward(x)[0], mirrored(self.backward(mirrored(x))[0])], 2)


class Dropout(nn.Dropout):
    """One mask for all of a text's words, which draws far fewer numbers."""

    def forward(self, input: Tensor) -> Tensor:
        shape = len(input), *[1] * (input.ndim - 2), input.shape[-1]
        return input * super().forward(input.new_ones(shape)) if self.training else input


def masked(scores: Tensor, real: Tensor) -> Tensor:
    """Finite, so that a row of padding gives no NaN, and far beyond what any rule adds."""
    return scores.masked_fill(~real, torch.finfo(scores.dtype).min * 0.75)
