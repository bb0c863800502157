"""What rule text means, against truth tables and a plain evaluator that loops over every grounding."""

import itertools
import random

import pytest
import torch
from foreword.errors import InvalidRequest, TooComplex
from foreword.logic import Augmented, Given, Neuron, Rule, parse_rules
from torch import nn


def pushed(rules, shape, labels=(), mask=None, **given):
    """What the rules add to scores of this shape."""
    predicates = {name: Given(mask=mask and "real") for name in given if name != "real"}
    predicates["Y"] = Neuron("", "sigmoid", labels=labels, mask=mask and "real")
    return Augmented(nn.Identity(), rules, predicates)(torch.zeros(shape), **given)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("operator", "negated", "boolean", "distance"),
    [
        ("&", "", all, lambda z: (z.sum(1) - z.shape[1] + 1).clamp_min(0)),
        ("|", "", any, lambda z: z.sum(1).clamp_max(1)),
        ("|", "~", lambda row: not any(row), lambda z: (1 - z.sum(1)).clamp_min(0)),
        ("&", "~", lambda row: not all(row), lambda z: (z.shape[1] - z.sum(1)).clamp_max(1)),
    ],
)
def test_each_distance_is_its_truth_table_and_the_papers_formula(count, operator, negated, boolean, distance):
    antecedent = f"{negated}({operator.join(f'Z[{at}]' for at in range(count))})"
    rows = list(itertools.product([0, 1], repeat=count))
    assert pushed(f"{antecedent} -> Y'", len(rows), Z=rows).tolist() == [boolean(row) for row in rows]
    soft = torch.rand(50, count, generator=torch.Generator().manual_seed(count))
    torch.testing.assert_close(pushed(f"{antecedent} -> ~Y' @ 2.5", 50, Z=soft), -2.5 * distance(soft))


def random_formula(rng, variables, depth):
    """(its text, its value given the facts and the variables' values)."""
    kind = rng.choice(["~", "&", "|", "->", "<->", "forall", "exists"]) if depth else None
    if kind is None:
        a, b = rng.choice([*variables, 0]), rng.choice([*variables, 2])
        return f"R[{a},{b}]", lambda facts, at: facts["R"][at.get(a, a)][at.get(b, b)]
    if kind == "~":
        text, value = random_formula(rng, variables, depth - 1)
        return f"~{text}", lambda *world: not value(*world)
    if kind in ("forall", "exists"):
        name, domain = rng.choice("ijk"), rng.choice(["", " in C", " in {0, 2}"])
        text, value = random_formula(rng, [*variables, name], depth - 1)

        def quantified(facts, at):
            places = [i for i in range(3) if not domain or (facts["C"][i] if "C" in domain else i != 1)]
            return (all if kind == "forall" else any)(
                facts["R"][i][i] or value(facts, at | {name: i}) for i in places
            )

        return f"({kind} {name}{domain}: R[{name},{name}] | {text})", quantified
    (left, first), (right, second) = (random_formula(rng, variables, rng.randrange(depth)) for _ in "ab")
    table = {"&": (0, 0, 0, 1), "|": (0, 1, 1, 1), "->": (1, 1, 0, 1), "<->": (1, 0, 0, 1)}[kind]
    return f"({left} {kind} {right})", lambda *world: table[2 * first(*world) + second(*world)]


@pytest.mark.parametrize("seed", range(4))
def test_random_nested_formulas_have_their_boolean_value(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    relation, members = torch.rand(24, 3, 3) < 0.5, torch.rand(24, 3) < 0.6
    worlds = [{"R": r, "C": c} for r, c in zip(relation.tolist(), members.tolist(), strict=True)]
    for _ in range(40):
        text, value = random_formula(rng, ["t"], 4)
        expected = [[value(facts, {"t": t}) for t in range(3)] for facts in worlds]
        for rules in (f"forall t: {text} -> Y'[t]", f"forall t: {text} <-> Z[t]\nforall s: Z[s] -> Y'[s]"):
            assert pushed(rules, (24, 3), R=relation, C=members).tolist() == expected, rules


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("forall t: K[t] -> Y'[t+1]", [0, 1, 1, 0]),
        ("forall t: ~K[t-1] -> Y'[t]", [0, 0, 0, 1]),
        ("forall t: K[t + 1] -> Y[t] & ~Y[t+2]", [1, 0, 0, 0]),
        ("forall t: K[t] -> Y'[0]", [3, 0, 0, 0]),
        ("a: forall t: K[t] -> Y'[t] @ 3\nb: forall t: K[t] -> ~Y'[t+1] @ .5", [3, 2.5, -0.5, 3]),
        ("forall t: K[t] <-> Y'[t]", [1, 1, -1, 1]),
        ("forall t: Y'[t] <-> K[t]", [1, 1, -1, 1]),
        ("K[0] -> ~(Y'[B-NP] | Y'[\"a b\"])", [0, -1, 0, -1]),
        ("K[0] -> forall l in {O, I-NP}: Y'[l]  # a comment", [1, 0, 1, 0]),
        ("K[0] ->\r\n   K[2] -> Y'[0]\r\nK[0] | K[2] & K[2] -> Y'[1]", [0, 1, 0, 0]),
        ("forall t in K: Y'[t]", [1, 1, 0, 1]),
        ("forall t in K: K[t+1] <-> Z[t]\nforall t: Z[t-1] -> Y'[t]", [0, 1, 0, 0]),
        ("forall t: Y[t] -> K[t] @ 2", [0, 0, -2, 0]),
        ("", [0, 0, 0, 0]),
    ],
)
def test_what_rules_add(rules, expected):
    assert pushed(rules, (1, 4), ["O", "B-NP", "I-NP", "a b"], K=[[1, 1, 0, 1]])[0].tolist() == expected


def test_a_set_holds_pairs_or_single_places():
    rule, related = "forall i, j in C: K[i,j] -> Y'[i,j]", torch.ones(1, 2, 2)
    assert pushed(rule, (1, 2, 2), K=related, C=[[0, 1]]).tolist() == [[[0, 0], [0, 1]]]
    assert pushed(rule, (1, 2, 2), K=related, C=[[[0, 1], [0, 0]]]).tolist() == [[[0, 1], [0, 0]]]


@pytest.mark.parametrize(
    "rules",
    [
        "forall i, j: ~K[i+1,j] -> Y'[i,j-1]",
        "forall i, j: (exists a: ~(exists b: K[a,b])) -> Y'[i,j]",
        "forall i, j: (forall a: K[a,j] | K[a,i]) -> Y'[i,j]",
        "forall i, j, k: K[i,k] & ~K[k,j] -> Y'[i,j]",
    ],
)
def test_a_padded_batch_equals_its_rows_alone(rules):
    torch.manual_seed(0)
    lengths, values = torch.tensor([5, 1, 3, 2]), torch.rand(4, 5, 5) ** 0.3
    real = torch.arange(5) < lengths[:, None]
    together = pushed(rules, (4, 5, 5), mask=True, K=values, real=real[:, :, None] & real[:, None])
    for row, n in enumerate(lengths.tolist()):
        alone = pushed(rules, (1, n, n), K=values[row : row + 1, :n, :n])[0]
        torch.testing.assert_close(together[row], nn.functional.pad(alone, (0, 5 - n, 0, 5 - n)))
    assert together.any()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("forall t: K[t & Y[t]", "line 1, column 15: expected ',' or ']' or an offset, but found '&'"),
        ("# fine\nK[0] -> Y[0]\nK[0] => Y[1]", "line 3, column 6: expected an operator"),
        ("K[0] ->", "line 1, column 8: .* found the end"),
        ("K[0] Y[0]", "line 1, column 6: expected an operator or the end of the line"),
        ("K[0] -> Y[0] @ -1", "column 16: expected 'inf' or a number"),
        ("__import__('os').getcwd()", "column 12"),
        ("a: Y[0]\na: Y[1]", "line 2, column 1: an earlier rule is named a"),
        ("forall t, s: Y[t]", "column 11: s is quantified, but indexes nothing"),
        ("K[t] -> Y[0]", "column 1: 't' is neither a quantified variable nor a label of K"),
        ("K[0] -> Y[t+1]", r"column 9: t\+1 has an offset"),
        ("K[0] -> Y[B-VP]", "column 9: 'B-VP' is neither .* its labels are O, B-NP"),
        ("K[0] -> X'[0]", "column 9: X is not bound; the predicates are K, Y"),
        ("K'[0] -> Y[0]", "K is given from outside"),
        ("K[0] -> K[1]", "K has no score to push"),
        ("K[0] -> Y[0] | Y[1]", "column 9: line 1 concludes a choice"),
        ("exists t: K[t] -> Y[0]", "parentheses"),
        ("P <-> ~Q\nQ <-> K[0] & P\nP -> Y[0]", "cyclic: P -> Q -> P"),
        ("forall s, t: K[s,t] -> Y[t]", r"K has the shape \[1, 3\], so it takes 1 ind"),
        ("forall t: K[t] -> Y[t]", r"t runs over 3 places in K\[t\], but 2 in Y\[t\]"),
        ("K[3] -> Y[0]", "3 is outside an axis of 3"),
    ],
)
def test_a_mistake_is_located(rules, message):
    with pytest.raises(InvalidRequest, match=message):
        pushed(rules, (1, 2), ["O", "B-NP"], K=[[1, 0, 1]])


def test_limits_are_named():
    digits = "{0,1,2,3,4,5,6,7,8,9}"
    doubling = "\n".join(f"Z{n} <-> {' & '.join([f'Z{n + 1}'] * 20)}" for n in range(5))
    for rules in (
        "~" * 5000 + "Y",
        f"forall a, b, c, d, e, f in {digits}: K[a] & K[b] & K[c] & K[d] & K[e] -> Y[f]",
        "forall a, b, c, d, e, f: K[a] & K[b] & K[c] & K[d] & K[e] -> Y[f]",
        f"{doubling}\nZ5 <-> K[0]\nZ0 -> Y[0]",
    ):
        with pytest.raises(TooComplex):
            pushed(rules, (1, 100), K=torch.ones(1, 100))


def test_rules_have_names_and_strengths():
    rules = parse_rules("first: A -> B @ inf\n\nA -> C")
    assert [(rule.name, rule.rho) for rule in rules] == [("first", float("inf")), ("line 3", 1)]
    with pytest.raises(InvalidRequest, match="0 or more"):
        Rule("x", rules[0].formula, float("nan"))
