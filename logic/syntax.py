"""Reads rules from text."""

import itertools
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from lark.exceptions import VisitError
from lark.tree import Meta
from lark.visitors import Transformer_NonRecursive, v_args

from ..errors import InvalidRequest, TooComplex
from .formulas import And, Atom, Formula, Iff, Implies, Index, Not, Or, Quantified, Range, Variable
from .traversal import MOST_ATOMS, atoms, substituted

_GRAMMAR = r"""
start: rule*
rule: [NAME ":"] formula ["@" (NUMBER | INFINITY)]
?formula: implication | implication "<->" implication -> iff
?implication: disjunction | disjunction "->" implication -> implies
?disjunction: conjunction ("|" conjunction)*
?conjunction: unary ("&" unary)*
?unary: "~" unary -> negation | "(" formula ")" | atom | (FORALL | EXISTS) ranges ":" formula -> quantified
ranges: NAME [domain] ("," NAME [domain])*
?domain: "in" NAME | "in" "{" constant ("," constant)* "}" -> constants
atom: NAME [PRIME] ("[" index ("," index)* "]")?
?index: NAME [OFFSET] -> variable | LABEL -> constant | STRING -> constant | INTEGER -> constant
constant: NAME | LABEL | STRING | INTEGER

FORALL: "forall"
EXISTS: "exists"
PRIME: "'"
INFINITY: "inf"
NAME: /[^\W\d]\w*/
LABEL.2: /[^\W\d]\w*(-[^\W\d]\w*)+/
STRING: /"[^"\n]*"/
OFFSET: /[+-] *[0-9]{1,9}/
INTEGER: /[0-9]{1,9}/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
%ignore /\s+|#.*/
"""
_CALLED = {"NAME": "a name", "LABEL": "a label", "STRING": "a label", "OFFSET": "an offset"}
_CALLED |= {"INTEGER": "a number", "NUMBER": "a number", "$END": "the end"}
_MOST_DEPTH = 60  # of the parse tree; far inside Python's own limit
_Group = tuple[list[Token], Token | list[Index] | None]  # quantified names, and their set or constants
_numbers = itertools.count()


@dataclass(frozen=True)
class Rule:
    """`rho` is how hard it pushes: 0 not at all, and infinity without fail."""

    name: str
    formula: Formula
    rho: float = 1.0

    def __post_init__(self) -> None:
        if not self.rho >= 0:
            raise InvalidRequest(f"ρ of {self.name} must be 0 or more, not {self.rho}", "rules")


def parse_rules(text: str) -> list[Rule]:
    """A rule with no name is called by its line, as `line 3`."""
    text = re.sub(r"\r\n?", "\n", text).replace("\ufeff", "")
    try:
        tree = _parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise _explained(error) from None
    _check_layout(tree)
    try:
        return _Builder().transform(tree).children
    except VisitError as error:
        raise error.orig_exc from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def _at(where: Token | Meta | UnexpectedInput) -> str:
    return f"line {where.line}, column {where.column}"


def _explained(error: UnexpectedCharacters | UnexpectedToken) -> InvalidRequest:
    names = error.interactive_parser.accepts()  # type: ignore[attr-defined]
    called = {_CALLED.get(name) or repr(_parser().get_terminal(name).pattern.value) for name in names}
    if isinstance(error, UnexpectedCharacters):
        place, found = _at(error), repr(error.char)
    elif error.token.type == "$END":
        place, found = f"line {error.token.end_line}, column {error.token.end_column}", "the end"
    else:
        place, found = _at(error), repr(str(error.token)[:30])
    # At the end of a rule, the start of a further one would be accepted too, which is no help here.
    expected = ["an operator", "the end of the rule"] if "$END" in names else sorted(called)
    return InvalidRequest(f"{place}: expected {' or '.join(expected)}, but found {found}", "rules")


def _check_layout(tree: Any) -> None:
    """The grammar ignores line breaks, so that a rule may span several. Two may not share one."""
    for first, second in itertools.pairwise(tree.children):
        if first.meta.end_line == second.meta.line:
            raise InvalidRequest(f"{_at(second.meta)}: expected an operator or the end of the line", "rules")
    level = tree.children
    for _ in range(_MOST_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise TooComplex(f"{_at(level[0].meta)}: nested more than {_MOST_DEPTH} deep", "rules")


@v_args(inline=True)
class _Builder(Transformer_NonRecursive):
    iff, implies, negation = Iff, Implies, Not

    def __init__(self) -> None:
        super().__init__()
        self._names = set[str]()

    @v_args(inline=True, meta=True)
    def rule(self, meta: Meta, name: Token | None, formula: Formula, rho: Token | None) -> Rule:
        if name and name in self._names:
            raise InvalidRequest(f"{_at(name)}: an earlier rule is named {name} too", "rules")
        self._names.add(str(name))
        variables = (i.name for atom in atoms(formula) for i in atom.indices if isinstance(i, Variable))
        labels = {variable: variable for variable in variables if "#" not in variable}  # none bound these
        return Rule(str(name or f"line {meta.line}"), substituted(formula, labels), float(rho or 1))

    def disjunction(self, *parts: Formula) -> Formula:
        return Or(parts)

    def conjunction(self, *parts: Formula) -> Formula:
        return And(parts)

    def ranges(self, *items: Any) -> list[_Group]:
        """In `i, j in C, k`, C is the domain of both i and j."""
        groups, waiting, seen = [], [], set[str]()
        for name, domain in zip(items[::2], items[1::2], strict=True):
            if name in seen:
                raise InvalidRequest(f"{_at(name)}: {name} is quantified twice", "rules")
            seen.add(name)
            waiting.append(name)
            if domain:
                groups.append((waiting, domain))
                waiting = []
        return [*groups, (waiting, None)] if waiting else groups

    def quantified(self, word: Token, groups: list[_Group], body: Formula) -> Formula:
        for names, domain in reversed(groups):
            used = {i.name for atom in atoms(body) for i in atom.indices if isinstance(i, Variable)}
            for name in names:
                if name not in used:
                    raise InvalidRequest(f"{_at(name)}: {name} is quantified, but indexes nothing", "rules")
            if isinstance(domain, list):
                if len(domain) ** len(names) * sum(1 for _ in atoms(body)) > MOST_ATOMS:
                    raise TooComplex(f"{_at(word)}: its sets make over {MOST_ATOMS:,} atoms", "rules")
                cases = itertools.product(domain, repeat=len(names))
                parts = tuple(substituted(body, dict(zip(names, case, strict=True))) for case in cases)
                body = And(parts) if word == "forall" else Or(parts)
                continue
            unique = {str(name): Variable(f"{name}#{next(_numbers)}") for name in names}
            indices = tuple(unique.values())
            within = Atom(str(domain), indices, is_set=True, place=_at(domain)) if domain else None
            over = Range(tuple(variable.name for variable in indices), within)
            body = Quantified(word == "forall", over, substituted(body, unique))
        return body

    def constants(self, *values: Index) -> list[Index]:
        return list(dict.fromkeys(values))

    def atom(self, name: Token, prime: Token | None, *indices: Index) -> Atom:
        return Atom(str(name), indices, bool(prime), place=_at(name))

    def variable(self, name: Token, offset: Token | None) -> Variable:
        return Variable(str(name), int(offset.replace(" ", "")) if offset else 0)

    def constant(self, token: Token) -> Index:
        return int(token) if token.type == "INTEGER" else str(token).strip('"')
