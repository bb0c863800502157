"""Sudoku puzzles: generated with one solution each, or read. Digits count from 0, and PAD is a blank."""

import random
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch

from ...errors import InvalidFile
from ...logic import PAD
from ...utils.files import read_lines
from .problem import Examples, Splits

Board = list[int]
UNITS_OF = [(cell // 9, 9 + cell % 9, 18 + cell // 27 * 3 + cell % 9 // 3) for cell in range(81)]
UNITS = [[cell for cell in range(81) if unit in UNITS_OF[cell]] for unit in range(27)]  # rows, columns, boxes
_HELD_OUT, _TEST = 500, 1_000
_BOARD = re.compile(r"(?<![\w.])[0-9._]{81}(?![\w.])")


def generated(train: int, blanks: int) -> Splits:
    """The held-out and test puzzles do not depend on how many are trained on."""
    rngs = [(random.Random(seed), count) for seed, count in enumerate((train, _HELD_OUT, _TEST))]
    return Splits(*(_examples([_puzzle(rng, blanks) for _ in range(count)]) for rng, count in rngs))


def is_solved(board: Board) -> bool:
    return PAD not in board and all(len({board[cell] for cell in unit}) == 9 for unit in UNITS)


def solutions(puzzle: Board, rng: random.Random | None = None) -> Iterator[Board]:
    """By backtracking. With `rng`, the digits are tried in a random order."""
    board, used = list(puzzle), [0] * 27
    for cell, digit in enumerate(board):
        for unit in UNITS_OF[cell] if digit != PAD else ():
            used[unit] |= 1 << digit
    blanks = [cell for cell in range(81) if board[cell] == PAD]
    orders = [rng.sample(range(9), 9) if rng else range(9) for _ in blanks]

    def filled(at: int) -> Iterator[Board]:
        if at == len(blanks):
            yield list(board)
            return
        a, b, c = UNITS_OF[blanks[at]]
        before = used[a], used[b], used[c]
        taken = before[0] | before[1] | before[2]
        for digit in orders[at]:
            if not taken & (bit := 1 << digit):
                board[blanks[at]] = digit
                used[a], used[b], used[c] = used[a] | bit, used[b] | bit, used[c] | bit
                yield from filled(at + 1)
                used[a], used[b], used[c] = before

    return filled(0)


def _puzzle(rng: random.Random, blanks: int) -> tuple[Board, Board]:
    while True:
        solution = next(solutions([PAD] * 81, rng))
        for _ in range(100):
            gone = set(rng.sample(range(81), blanks))
            puzzle = [PAD if cell in gone else digit for cell, digit in enumerate(solution)]
            if len(list(islice(solutions(puzzle), 2))) == 1:
                return puzzle, solution


def read_puzzles(path: Path) -> Splits:
    """Below any title and header, a line has a puzzle and then its solution, each as 81 characters."""
    pairs, known = [], dict[tuple[int, ...], int]()
    for number, line in read_lines(path):
        boards = [[int(it) - 1 if it.isdigit() else PAD for it in text] for text in _BOARD.findall(line)]
        if not line.strip(",;") or not (pairs or len(re.findall("[0-9.]", line)) > 20):
            continue
        if len(boards) != 2:
            form = "a puzzle and its solution, each of 81 digits, with 0 or . for a blank"
            raise InvalidFile(f"{path}, line {number}: must be {form}")
        if PAD not in boards[0]:
            raise InvalidFile(f"{path}, line {number}: the puzzle, which comes first, has no blank")
        agrees = all(clue in (PAD, digit) for clue, digit in zip(*boards, strict=True))
        if not (agrees and is_solved(boards[1])):
            raise InvalidFile(f"{path}, line {number}: the solution does not solve the puzzle")
        pairs.append((boards[0], boards[1]))
    groups = [known.setdefault(tuple(solution), len(known)) for _, solution in pairs]
    return Splits.of(_examples(pairs), groups, str(path))


def _examples(pairs: list[tuple[Board, Board]]) -> Examples:
    given, targets = torch.tensor(pairs).view(-1, 2, 81).unbind(1)
    return Examples(given, targets, given, torch.full(given.shape, torch.nan))
