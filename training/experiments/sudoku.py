"""Sudoku: a ConvNet with the semantic loss, and an RNN with the pseudo-semantic loss."""

import torch
from torch import Tensor, nn

from ...logic import PAD, OutputConstraint, all_different, pseudo_semantic_loss, semantic_loss
from .problem import Examples, Method, Problem, Recipe, Splits
from .sudoku_data import UNITS, UNITS_OF, is_solved

_WIDTH = 64
_LAYERS = 2


class Sudoku(Problem):
    NAME, METHODS = "sudoku", ("independent", "semantic_loss", "rnn", "pseudo_semantic_loss")
    RECIPE = Recipe(epochs=40, batch_size=16, learning_rate=1e-2, weight=0.3, labelled=100)

    def __init__(self, splits: Splits) -> None:
        self.splits, self._unit = splits, OutputConstraint(all_different(range(9)), (9, 9), "softmax")

    def method(self, name: str) -> Method:
        network = _ConvNet if name in ("independent", "semantic_loss") else _Rnn
        return network(self._unit if name.endswith("semantic_loss") else None)

    def valid(self, outputs: Tensor, given: Tensor) -> bool:
        return is_solved(outputs.tolist()) and bool(((outputs == given) | (given == PAD)).all())


def _board_loss(logits: Tensor, given: Tensor, unit: OutputConstraint) -> Tensor:
    """[B, 81, 9] → [B]. A whole board does not compile, so the loss is summed over its 27 units."""
    return semantic_loss(logits[:, UNITS], unit, given[:, UNITS]).sum(1)


class _Reader(nn.Module):
    """Puzzles [B, 81] → [B, 81, width]. A layer convolves each cell's row, column and box."""

    def __init__(self) -> None:
        super().__init__()
        self.digits = nn.Embedding(10, _WIDTH)
        self.units = nn.ModuleList(nn.Linear(_WIDTH, _WIDTH) for _ in range(_LAYERS))
        self.cells = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH)
            )
            for _ in range(_LAYERS)
        )
        self.register_buffer("members", torch.zeros(81, 27).scatter(1, torch.tensor(UNITS_OF), 1 / 3), False)

    def forward(self, puzzles: Tensor) -> Tensor:
        features, members = self.digits(puzzles - PAD), self.get_buffer("members")
        for units, cells in zip(self.units, self.cells, strict=True):
            features = features + cells(features + members @ units(members.T @ features).relu())
        return features


class _ConvNet(Method):
    def __init__(self, unit: OutputConstraint | None) -> None:
        super().__init__()
        self.network, self._unit = nn.Sequential(_Reader(), nn.Linear(_WIDTH, 9)), unit

    def loss(self, batch: Examples) -> Tensor:
        losses = nn.functional.cross_entropy(self.network(batch.inputs).mT, batch.targets, reduction="none")
        return (losses * (batch.given == PAD)).sum(1)

    def violation(self, inputs: Tensor, given: Tensor) -> Tensor | None:
        return self._unit and _board_loss(self.network(inputs), given, self._unit)

    def predict(self, batch: Examples) -> Tensor:
        return torch.where(batch.given == PAD, self.network(batch.inputs).argmax(2), batch.given)


class _Rnn(Method):
    """It writes the blanks row by row, each after those before it."""

    def __init__(self, unit: OutputConstraint | None) -> None:
        super().__init__()
        self.reader, self.previous, self._unit = _Reader(), nn.Embedding(10, _WIDTH), unit
        self.rnn, self.digit = nn.GRU(_WIDTH, _WIDTH, batch_first=True), nn.Linear(_WIDTH, 9)

    def loss(self, batch: Examples) -> Tensor:
        cells, real, features = self._blanks(batch.given)
        return -self._likelihood(features, real, batch.targets.gather(1, cells))

    def predict(self, batch: Examples) -> Tensor:
        cells, _, features = self._blanks(batch.given)
        board = batch.given.scatter(1, cells, self._written(features, greedy=True))
        return torch.where(batch.given == PAD, board, batch.given)

    def _blanks(self, puzzles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Cells [B, T], whether each is a blank and not padding, and their features [B, T, width]."""
        blank = puzzles == PAD
        cells = (~blank).int().argsort(dim=1, stable=True)[:, : int(blank.sum(1).max())]
        return cells, blank.gather(1, cells), self.reader(puzzles).take_along_dim(cells[..., None], 1)

    def _step(self, features: Tensor, previous: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        hidden, state = self.rnn(features + self.previous(previous - PAD), state)
        return self.digit(hidden + features).log_softmax(2), state  # type: ignore[return-value]

    def _likelihood(self, features: Tensor, real: Tensor, digits: Tensor) -> Tensor:
        chances, _ = self._step(features, nn.functional.pad(digits[:, :-1], (1, 0), value=PAD), None)
        return (chances.gather(2, digits[..., None])[..., 0] * real).sum(1)

    @torch.no_grad()
    def _written(self, features: Tensor, greedy: bool) -> Tensor:
        digits, state = [features.new_full((len(features), 1), PAD, dtype=torch.long)], None
        for here in features.split(1, 1):
            chances, state = self._step(here, digits[-1], state)
            digits.append(chances.argmax(2) if greedy else torch.multinomial(chances[:, 0].exp(), 1))
        return torch.cat(digits[1:], 1)

    def violation(self, inputs: Tensor, given: Tensor) -> Tensor | None:
        """A blank's candidates are its sampled digit and those that no clue rules out."""
        if (unit := self._unit) is None:
            return None
        cells, real, features = self._blanks(given)
        samples, digits = self._written(features, greedy=False), torch.arange(9, device=given.device)
        in_unit = (given[:, UNITS, None] == digits).any(2)  # [B, 27, 9]
        legal = ~in_unit[:, UNITS_OF].any(2).take_along_dim(cells[..., None], 1) & real[..., None]
        candidates = torch.where(legal | (samples[..., None] == digits), digits, PAD)

        def likelihood(sequences: Tensor) -> Tensor:
            """Most of them equal the sample, which is scored once."""
            rows, places = (sequences != samples[:, None]).any(2).nonzero(as_tuple=True)
            own = torch.cat([torch.arange(len(samples), device=rows.device), rows])
            scores = self._likelihood(features[own], real[own], torch.cat([samples, sequences[rows, places]]))
            whole = scores[: len(samples), None].expand(sequences.shape[:2])
            return whole.index_put((rows, places), scores[len(samples) :])

        def constraint(local: Tensor, _: Tensor) -> Tensor:
            board = local.new_zeros(len(local), 81, 9).scatter(1, cells[..., None].expand_as(local), local)
            return -_board_loss(board, given, unit)

        return pseudo_semantic_loss(likelihood, samples, constraint, candidates)
