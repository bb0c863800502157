"""What the engine asks of a search in each step."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from ...utils.transfers import Array
from .hypothesis import Hypothesis

AHEAD = 48  # the most tokens in a step that reads ahead
Scores = TypeVar("Scores")
Watcher = Callable[
    [int, bytes, bool], None
]  # hears a text's index, what is settled of it, and if that is all


class Step(NamedTuple):
    """What the model reads next: the new row i is the old row `parents[i]` followed by `tokens[i]`."""

    parents: list[int]
    tokens: list[int]
    ahead: Sequence[Sequence[int]] = ()  # by new row: the tokens that will probably follow
    rewind: bool = False  # the only old row is the prompt's


class Search(Protocol[Scores]):
    results: list[Hypothesis]  # best first, once `choose` has returned None
    needs_host: bool  # whether logits that lie on a device must be fetched for it

    def score(self, logits: Array) -> Scores:
        """`logits` is [rows, V]. The first step has one row, the prompt's."""
        ...

    def choose(self, scores: Scores) -> Step | None:
        """None when the search is over."""
        ...
