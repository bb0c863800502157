"""An HMM as full torch matrices, on any device, and the dynamic program of `base.py` for it."""

from collections.abc import Sequence

import numpy as np
import torch

from ..constraints.automata.tables import distinct_rows
from ..constraints.tokens.automaton import TokenAutomaton
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.vocabulary import Vocabulary
from ..utils.transfers import Array, upload
from .base import Hmm, Lookahead
from .sparse.hmm import SparseHmm

_HOST = torch.device("cpu")
_CHUNK = 1 << 22  # floats in a temporary
_MANY = 256  # a target that more than one token in so many leads to is scored by a matrix product


class DenseHmm(Hmm):
    def __init__(self, initial: np.ndarray, transitions: torch.Tensor, emissions: torch.Tensor) -> None:
        self.initial = initial
        self.transitions = transitions  # [H, H]
        self.emissions = emissions  # [V, H]: p(token | state), a token to a row

    @staticmethod
    def of(hmm: "AnyHmm", device: torch.device) -> "DenseHmm":
        if isinstance(hmm, DenseHmm):
            return DenseHmm(hmm.initial, hmm.transitions.to(device), hmm.emissions.to(device))
        size, tokens = len(hmm.width), len(hmm.groups)
        emissions = torch.zeros(tokens, hmm.states // size, size, device=device)
        groups, own = torch.from_numpy(hmm.groups), torch.from_numpy(hmm.emissions).to(device)
        emissions[torch.arange(tokens), groups] = own
        return DenseHmm(hmm.initial, torch.from_numpy(hmm.transitions()).to(device), emissions.flatten(1))

    def tensor(self, array: Array) -> torch.Tensor:
        return array if isinstance(array, torch.Tensor) else upload(array, self.transitions.device)

    def advance(self, beliefs: np.ndarray, tokens: Sequence[int]) -> np.ndarray:
        return self._advanced(self.tensor(beliefs) * self.emissions[list(tokens)]).cpu().numpy()

    def after(self, belief: Array, token: int) -> torch.Tensor:
        return self._advanced(self.tensor(belief) * self.emissions[token])

    def stack(self, beliefs: Sequence[Array]) -> torch.Tensor:
        return torch.stack([*map(self.tensor, beliefs)])

    def _advanced(self, joint: torch.Tensor) -> torch.Tensor:
        return joint / joint.sum(-1, keepdim=True) @ self.transitions

    def log_next(self, beliefs: np.ndarray) -> np.ndarray:
        return self.log_next_on(_HOST, beliefs).numpy()

    def log_next_on(self, device: torch.device, beliefs: Array) -> torch.Tensor:
        return (self.tensor(beliefs) @ self.emissions.T).log().to(device)

    def chance_of_second(self, tokens: np.ndarray) -> np.ndarray:
        initial = self.tensor(self.initial)
        ahead = self.transitions @ self.emissions[self.tensor(tokens)].sum(0)
        return (self.emissions @ (initial * ahead) / (self.emissions @ initial)).cpu().numpy()

    def lookahead(
        self, automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> Lookahead:
        return DenseLookahead(self, automata, horizon)

    def unigram(self) -> np.ndarray:
        beliefs = [self.tensor(self.initial)]
        for _ in range(31):
            beliefs.append(beliefs[-1] @ self.transitions)
        return (self.emissions @ torch.stack(beliefs).mean(0)).cpu().numpy()


AnyHmm = SparseHmm | DenseHmm


class DenseLookahead(Lookahead):
    def __init__(self, hmm: DenseHmm, automata: Sequence[TokenAutomaton], horizon: Horizon) -> None:
        self.hmm, self.automata = hmm, automata
        self.tables = [self._fill(automaton, horizon) for automaton in automata]
        self.nbytes = sum(values.nbytes for tables in self.tables for values, _ in tables)

    def log_joint(self, index: int, beliefs: np.ndarray, states: Sequence[int], steps: int) -> np.ndarray:
        return self.log_joint_on(_HOST, index, beliefs, states, steps).numpy()

    def log_joint_on(
        self, device: torch.device, index: int, beliefs: Array, states: Sequence[int], steps: int
    ) -> torch.Tensor:
        automaton, (values, scales) = self.automata[index], self.tables[index][steps]
        hmm, given = self.hmm, self.hmm.tensor(beliefs)
        targets = automaton.table[list(states)][:, automaton.classes]  # [B, V]
        counts = np.stack([np.bincount(row, minlength=len(values)) for row in targets])
        rows, usual = np.nonzero(counts * _MANY > targets.shape[1])
        columns = np.full(counts.shape, -1)
        columns[rows, usual] = np.arange(len(rows))
        columns = np.take_along_axis(columns, targets, 1)
        # One pass over the emissions serves the few targets that take nearly all tokens, in every row.
        joint = given.new_empty(targets.shape)
        if len(rows):
            products = (given[hmm.tensor(rows)] * values[hmm.tensor(usual)]) @ hmm.emissions.T
            joint = products.gather(0, hmm.tensor(columns.clip(0)))
        reached = hmm.tensor(targets)
        for rest in hmm.tensor(np.argwhere(columns < 0)).split(max(_CHUNK // hmm.states, 1)):
            row, token = rest.T
            joint[row, token] = values[reached[row, token]].mul_(hmm.emissions[token]).mul_(given[row]).sum(1)
        return (joint.log() + scales[reached]).to(device)

    def _fill(self, automaton: TokenAutomaton, horizon: Horizon) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """(values [Q, H], log scales [Q]) of W_1 to W_n."""
        hmm, count = self.hmm, len(automaton.table)
        sources, targets, labels, label_classes = map(hmm.tensor, _edges(automaton.table))
        by_class = hmm.emissions.new_zeros(automaton.table.shape[1], hmm.states)
        by_class.index_add_(0, hmm.tensor(automaton.classes), hmm.emissions)
        by_label = label_classes.float() @ by_class
        values, scales = by_class.new_zeros(count, hmm.states), by_class.new_full((count,), -torch.inf)
        size, tables = max(_CHUNK // hmm.states, 1), []
        for steps in range(horizon.max_tokens, 0, -1):
            if tables:
                top = torch.full_like(scales, -torch.inf).scatter_reduce_(0, sources, scales[targets], "amax")
                factors = (scales[targets] - top[sources]).exp().nan_to_num(0)[:, None]  # [E, 1]
                emitted = torch.zeros_like(values)
                for edges in (slice(at, at + size) for at in range(0, len(sources), size)):
                    terms = values[targets[edges]].mul_(by_label[labels[edges]]).mul_(factors[edges])
                    emitted.index_add_(0, sources[edges], terms)
                values = emitted @ hmm.transitions.T
                peaks = values.amax(1)
                values, scales = values / peaks.clamp(min=1e-37)[:, None], top + peaks.log()
            stops = hmm.tensor(horizon.stops(automaton, steps))
            values[stops], scales[stops] = 1, 0
            tables.append((values, scales))
        return tables[::-1]


def _edges(table: np.ndarray) -> tuple[np.ndarray, ...]:
    """(sources [E], targets [E], labels [E], the classes of each label [L, C]). Many edges share a label."""
    sources, targets, packed = [], [], []
    for state, row in enumerate(table):
        reached = np.setdiff1d(row, [0])
        sources.append(np.full(len(reached), state))
        targets.append(reached.astype(np.int64))
        packed.append(np.packbits(row == reached[:, None], axis=1))
    bits = np.concatenate(packed)
    labels, firsts = distinct_rows(bits)
    classes = np.unpackbits(bits[firsts], axis=1, count=table.shape[1])
    return np.concatenate(sources), np.concatenate(targets), labels, classes
