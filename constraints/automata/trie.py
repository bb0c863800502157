"""Spellings as a trie, with the word edges that each one needs."""

from collections.abc import Iterable

from ..tree import Range
from .alphabet import DIGIT, LETTER, MARK, SPACE, Symbol, kind_of

ROOT = 0
WordCount = tuple[int, bool]  # words that are complete, and whether the present run is one


def joins_word(kind: int) -> bool:
    """Whether this kind is part of a word in a script that has spaces."""
    return kind in (MARK, LETTER, DIGIT)


class Trie:
    def __init__(self, forms: Iterable[str], whole_word: bool) -> None:
        self.children: list[dict[str, int]] = [{}]
        self.ends: dict[int, bool] = {}  # where a spelling ends: does it need an edge on its right?
        for form in forms:
            node = ROOT
            for char in form:
                if char not in self.children[node]:
                    self.children[node][char] = len(self.children)
                    self.children.append({})
                node = self.children[node][char]
            bases = (kind for kind in map(kind_of, reversed(form)) if kind != MARK)
            self.ends[node] = whole_word and joins_word(next(bases, SPACE))
        self.needs_left_edge = {c for c in self.children[ROOT] if whole_word and joins_word(kind_of(c))}

    def chars(self) -> set[str]:
        return {char for children in self.children for char in children}


def count_words(count: WordCount, symbol: Symbol, cap: int) -> WordCount:
    done, in_word = count
    if symbol.kind == SPACE:
        done, in_word = done + in_word, False
    return (cap, False) if done >= cap else (done, in_word or symbol.kind >= LETTER)


def words_worth_counting(position: Range | None) -> int:
    if position is None:
        return 0
    return position.min - 1 if position.max is None else position.max


def may_start(count: WordCount, position: Range | None) -> bool:
    return position is None or count[0] + 1 in position
