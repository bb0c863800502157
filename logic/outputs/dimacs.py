"""Reads a formula in conjunctive normal form from a DIMACS file."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...errors import InvalidFile, InvalidRequest
from ...utils.files import read_lines
from ..formulas import And, Atom, Formula, Or
from .space import sizes_of

_HEADER = re.compile(r"p\s+cnf\s+([0-9]{1,9})\s+([0-9]{1,9})")


def read_dimacs(path: str | os.PathLike[str], shape: int | Sequence[int] | None = None) -> Formula:
    """Variable v is `Y[v - 1]`. With a `shape`, the variables count through its entries row by row."""
    lines = [(number, line) for number, line in read_lines(Path(path)) if not line.startswith("c")]
    if not lines or not (header := _HEADER.fullmatch(lines[0][1])):
        place = f"{path}, line {lines[0][0]}" if lines else path
        raise InvalidFile(f"{place}: DIMACS starts with `p cnf VARIABLES CLAUSES`")
    variables, promised = int(header[1]), int(header[2])
    sizes = (variables,) if shape is None else sizes_of(shape)
    if math.prod(sizes) < variables:
        raise InvalidRequest(f"has {math.prod(sizes)} entries, and {path} {variables} variables", "shape")
    clauses, clause = list[Formula](), list[Formula]()
    for number, line in lines[1:]:
        if line == "%":  # as SATLIB's files end
            break
        place = f"{path}, line {number}"
        for word in line.split():
            if not re.fullmatch("[+-]?[0-9]{1,9}", word) or abs(literal := int(word)) > variables:
                raise InvalidFile(f"{place}: {word[:30]!r} is not a number from -{variables} to {variables}")
            if literal:
                atom = Atom("Y", tuple(map(int, np.unravel_index(abs(literal) - 1, sizes))), place=place)
                clause.append(atom if literal > 0 else ~atom)
            else:
                clauses.append(Or(tuple(clause)))
                clause = []
    if clause:
        raise InvalidFile(f"{path}: the last clause has no closing 0; is the file cut short?")
    if len(clauses) != promised:
        raise InvalidFile(f"{path} holds {len(clauses):,} clauses, but its header says {promised:,}")
    return And(tuple(clauses))
