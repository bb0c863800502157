"""Each way to state a constraint on outputs, and the compiler's limits and cache."""

import math
import random
import re
import time
from pathlib import Path

import psutil
import pytest
import torch
from foreword.errors import InvalidFile, InvalidRequest, TooComplex, Unsatisfiable
from foreword.logic import (
    PAD,
    Augmented,
    Neuron,
    OutputConstraint,
    Rule,
    ValidOutputs,
    Y,
    all_different,
    at_most,
    exactly,
    grid_path,
    hierarchy,
    monotone_path,
    read_dimacs,
    semantic_loss,
)
from foreword.logic.outputs import compiler, sdd_process
from random_formulas import every_output


def count_valid(constraint, total, given=None):
    return round(total * math.exp(-semantic_loss(torch.zeros(constraint.shape).double(), constraint, given)))


def agrees(constraint, check, count, values=2):
    outputs = every_output(count, values)
    return constraint.holds(outputs).tolist() == [bool(check(y)) for y in outputs.tolist()]


def test_the_rule_language_states_constraints_too():
    text = "forall t: Y[t+1,I] -> ~Y[t,O]\n~Y[0,I]  # a chunk starts with B\nexists t: Y[t,B]"
    tags = OutputConstraint(text, (4, 3), "softmax", labels=["O", "B", "I"])
    assert agrees(tags, lambda y: 1 in y and "02" not in "0" + "".join(map(str, y)), 4, 3)


def test_a_hierarchy():
    labels = ["animal", "pet", "dog", "puppy", "stone"]
    parents = {"puppy": "dog", "dog": ["animal", "pet"], "stone": None}
    assert agrees(
        OutputConstraint(hierarchy(parents), 5, labels=labels), lambda y: y[3] <= y[2] <= min(y[:2]), 5
    )
    tree = OutputConstraint(hierarchy({child: (child - 1) // 3 for child in range(1, 1_000)}), 1_000)
    drawn = ValidOutputs(torch.randn(8, 1_000) + 1, tree).sample()
    assert tree.size < 30_000 and (drawn[:, 1:] <= drawn[:, torch.arange(999) // 3]).all()


def test_all_different_counts_permutations():
    assert count_valid(OutputConstraint(all_different(range(9)), (9, 9), "softmax"), 9**9) == math.factorial(
        9
    )
    lines = [[(row, column) for column in range(4)] for row in range(4)]
    lines += [[cell[::-1] for cell in line] for line in lines]
    assert count_valid(OutputConstraint(map(all_different, lines), (4, 4, 4), "softmax"), 4**16) == 576


def simple_paths(rows, columns):
    """Each as (first node, last node, its edges' outputs), by search."""
    edges = [(n, n + 1) for n in range(rows * columns) if (n + 1) % columns]
    edges += [(n, n + columns) for n in range((rows - 1) * columns)]
    waiting = [([node], set()) for node in range(rows * columns)]
    while waiting:
        nodes, used = waiting.pop()
        if nodes[0] < nodes[-1]:
            yield nodes[0], nodes[-1], [int(at in used) for at in range(len(edges))]
        for at, edge in enumerate(edges):
            if nodes[-1] in edge and (onward := sum(edge) - nodes[-1]) not in nodes:
                waiting.append(([*nodes, onward], used | {at}))


@pytest.mark.parametrize(("rows", "columns"), [(1, 3), (3, 1), (2, 2), (3, 4), (4, 4)])
def test_grid_paths_are_exactly_those_that_a_search_finds(rows, columns):
    paths, nodes = list(simple_paths(rows, columns)), rows * columns
    edges = len(paths[0][2])
    free = OutputConstraint(grid_path(rows, columns), edges + nodes)
    assert free.holds([[*used, *(node in ends for node in range(nodes))] for *ends, used in paths]).all()
    assert count_valid(free, 2 ** (edges + nodes)) == len(paths)
    between = [used for *ends, used in paths if ends == [1, nodes - 1]]
    fixed = OutputConstraint(grid_path(rows, columns, (nodes - 1, 1)), edges)
    assert fixed.holds(between).all() and count_valid(fixed, 2**edges) == len(between)
    given = torch.tensor([PAD] * edges + [node in (1, nodes - 1) for node in range(nodes)])
    assert count_valid(free, 2**edges, given) == len(between)


def test_monotone_paths_are_counted_by_delannoy_numbers():
    for rows, columns in ((1, 1), (1, 4), (3, 5), (12, 12)):
        paths = sum(math.comb(rows - 1, k) * math.comb(columns - 1, k) * 2**k for k in range(rows))
        constraint = OutputConstraint(monotone_path(rows, columns), (rows, columns))
        assert count_valid(constraint, 2 ** (rows * columns)) == paths
    for path in ValidOutputs(torch.zeros(12, 12), constraint).sample(50):
        steps = path.nonzero().diff(dim=0).tolist()
        assert path[0, 0] and path[-1, -1] and all(step in ([0, 1], [1, 0], [1, 1]) for step in steps)


def random_clauses(count, clauses):
    rng = random.Random(0)
    return [[rng.choice([-1, 1]) * v for v in rng.sample(range(1, count + 1), 3)] for _ in range(clauses)]


def dimacs(folder, count, clauses):
    lines = [f"p cnf {count} {len(clauses)}", *(" ".join(map(str, [*clause, 0])) for clause in clauses)]
    (folder / "f.cnf").write_text("\n".join(lines))
    return read_dimacs(folder / "f.cnf")


def test_dimacs(tmp_path):
    clauses = random_clauses(10, 25)
    constraint = OutputConstraint(dimacs(tmp_path, 10, clauses), 10)
    assert agrees(constraint, lambda y: all(any(y[abs(v) - 1] == (v > 0) for v in c) for c in clauses), 10)
    (path := tmp_path / "odd.cnf").write_bytes(
        b"\xef\xbb\xbfc hi\r\np  cnf 4 2\r\n 1\r\nc\r\n-4 0 3 0\r\n%\r\n0\r\n"
    )
    assert agrees(OutputConstraint(read_dimacs(str(path)), 4), lambda y: y[2] and y[0] >= y[3], 4)
    square = OutputConstraint(read_dimacs(path, (2, 2)), (2, 2), "softmax")
    assert agrees(square, lambda y: y[1] == 0, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "starts with `p cnf"),
        ("1 2 0", "line 1: DIMACS starts"),
        ("p cnf 2 1\n1 3 0", "line 2: '3' is not a number from -2 to 2"),
        ("p cnf 2 1\n1 x 0", "line 2: 'x'"),
        ("p cnf 2 1\n1 2", "cut short"),
        ("p cnf 2 2\n1 2 0", "holds 1 clauses, but its header says 2"),
    ],
)
def test_bad_dimacs_is_located(tmp_path, text, message):
    (tmp_path / "f.cnf").write_text(text)
    with pytest.raises(InvalidFile, match=message):
        read_dimacs(tmp_path / "f.cnf")


@pytest.mark.parametrize("kind", ["right", "balanced", "search"])
def test_every_kind_of_vtree_gives_the_same_models(kind):
    clauses, gates = random_clauses(12, 20), [["or"], ["and"], *(["entry", at] for at in range(12))]
    gates += [["if", 2 + at, 0, 1] for at in range(12)]
    gates += [["or", *(1 + abs(v) + 12 * (v < 0) for v in clause)] for clause in clauses]
    gates.append(["and", *range(26, len(gates))])
    valid = sum(
        all(any(y[abs(v) - 1] == (v > 0) for v in c) for c in clauses) for y in every_output(12).tolist()
    )
    assert sdd_process._attempt(gates, list(range(12)), kind, 10_000).global_model_count() == valid


@pytest.mark.parametrize(
    "arguments",
    [
        (Y[0] & ~Y[0], 1),
        (exactly(4, range(3)), 3),
        (all_different(range(3)), (3, 2), "softmax"),
        (Y[0] & Y[1], 2, "softmax"),
        (lambda y: False, 3),
    ],
)
def test_an_unsatisfiable_constraint_is_refused(arguments):
    with pytest.raises(Unsatisfiable, match="no output meets"):
        OutputConstraint(*arguments)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OutputConstraint(Y[3], 3), "3 is outside an axis of 3"),
        (lambda: OutputConstraint(Y[0], (3, 2)), r"needs an index for each axis of the shape \[3, 2\]"),
        (lambda: OutputConstraint("Y[dog]", 3), "line 1, column 1: .*'dog' is neither"),
        (lambda: OutputConstraint("X[0]", 3), "the outputs are called Y"),
        (lambda: OutputConstraint("Y[0] &", 3), "condition: line 1, column 7: expected"),
        (lambda: OutputConstraint("Y[0] @ 4", 3), "has a ρ"),
        (lambda: OutputConstraint("forall i in C: Y[i]", 3), "no set C"),
        (lambda: OutputConstraint("forall i: Y[i,i]", (2, 3)), "axes of different sizes"),
        (lambda: OutputConstraint(lambda y: None, 3), "must return True or False, not None"),
        (lambda: OutputConstraint(lambda y: y > 0, 3), "must return True or False"),
        (lambda: OutputConstraint(7, 3), "must be a formula"),
        (lambda: OutputConstraint(Y[0], 0), "shape: must be"),
        (lambda: OutputConstraint(Y[0], 2, "tanh"), "activation: must be"),
        (lambda: OutputConstraint(Y[0], 2, labels=["a"]), "labels: must be 2"),
        (lambda: Y[0] and Y[1], "write &"),
        (lambda: Y[0:2], "whole number or a label"),
        (lambda: at_most(-1, range(3)), "k: must be"),
        (lambda: at_most(1, 3), "must be several"),
        (lambda: hierarchy({"a": "b", "b": "a"}), "cycle: a -> b -> a"),
        (lambda: grid_path(2, 2, (0, 4)), "ends: must be"),
        (
            lambda: Augmented(torch.nn.Sigmoid(), [Rule("r", at_most(1, [0, 1]))], {"Y": Neuron("")}),
            "cannot be part of a rule",
        ),
    ],
)
def test_a_wrong_condition_is_explained(make, message):
    with pytest.raises(InvalidRequest, match=message):
        make()


def test_limits_stop_the_compiler_and_leave_no_process(tmp_path):
    hard, started, before = dimacs(tmp_path, 200, random_clauses(200, 600)), time.monotonic(), children()
    with pytest.raises(TooComplex, match="seconds: the constraint does not compile in 1 seconds"):
        OutputConstraint(hard, 200, seconds=1)
    assert time.monotonic() - started < 5 and children() == before
    for formula in (hard, grid_path(10, 10, (0, 99))):
        with pytest.raises(TooComplex, match="within a size of 2,000"):
            OutputConstraint(formula, 200, size=2_000)


def children():
    return {child.pid for child in psutil.Process().children()}


def test_a_circuit_is_cached_and_a_damaged_one_is_compiled_again(home, monkeypatch, caplog):
    calls, real = [], compiler._compiled
    monkeypatch.setattr(compiler, "_compiled", lambda *arguments: calls.append(1) or real(*arguments))

    def works():
        return agrees(OutputConstraint(at_most(2, range(5)), 5), lambda y: sum(y) <= 2, 5)

    assert works() and works() and len(calls) == 1
    (path,) = (home / "circuits").iterdir()
    path.write_bytes(path.read_bytes().replace(b"false", b"true", 1))
    assert works() and works() and len(calls) == 2
    monkeypatch.setenv("FOREWORD_HOME", str(path))
    assert works() and "not cached" in caplog.text


def test_the_cache_tells_sigmoids_from_a_softmax():
    assert count_valid(OutputConstraint(~Y[0], 3), 8) == 4
    assert count_valid(OutputConstraint(~Y[0], 3, "softmax"), 3) == 2
    assert count_valid(OutputConstraint(~Y[0], 4), 16) == 8


def test_the_docs_examples(capsys):
    page = (Path(__file__).parents[2] / "docs/guides/structured-outputs.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert capsys.readouterr().out == "tensor(2.3026)\n"
    outputs = torch.tensor([[1, 2] + [0] * 18, [0, 2] + [0] * 18, [2] * 20])
    assert names["tags"].holds(outputs).tolist() == [True, False, False]


def test_a_second_derivative_is_refused():
    constraint, logits = OutputConstraint(at_most(1, range(2)), 2), torch.zeros(2, requires_grad=True)
    [slope] = torch.autograd.grad(semantic_loss(logits, constraint), logits, create_graph=True)
    assert slope.tolist() == pytest.approx([1 / 6, 1 / 6])
    with pytest.raises(InvalidRequest, match="first derivatives only"):
        torch.autograd.grad(slope.sum(), logits)
    sampled, logits = OutputConstraint(lambda y: y[0] == 1, 20), torch.zeros(20, requires_grad=True)
    [slope] = torch.autograd.grad(semantic_loss(logits, sampled), logits, create_graph=True)
    with pytest.raises(InvalidRequest, match="first derivatives only"):
        torch.autograd.grad(slope.sum(), logits)
