import pytest
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.parse import parse
from foreword.errors import InvalidRequest, TooComplex


@pytest.mark.parametrize(
    ("source", "param", "says"),
    [
        ({"exlude": ["dog"]}, "exlude", "'exclude'"),
        ({"exclude": ["a", " "]}, "exclude[1]", "blank"),
        ({"include": [[]]}, "include[0]", "at least one"),
        ({"include": "dog"}, "include", "list"),
        ({"include": [["a", 3]]}, "include[0][1]", "string"),
        ({"include": ["\ud800"]}, "include[0]", "surrogate"),
        ({"include": [{"txt": "a"}]}, "include[0].txt", "'text'"),
        ({"include": [{"text": "a", "position": {"min": 0}}]}, "include[0].position", "from 1"),
        ({"include": [{"text": "a", "pos": "verb", "inflect": False}]}, "include[0].pos", "no effect"),
        ({"exclude": [{"text": "a", "count": {"max": 1}}]}, "exclude[0].count", "no count"),
        ({"words": {"min": 5, "max": 2}}, "words", "above max"),
        ({"words": 5}, "words", "object"),
        ({"words": {"min": True}}, "words.min", "integer"),
        ({"inflect": "yes"}, "inflect", "boolean"),
        ({"ends_with": ""}, "ends_with", "empty"),
        ({"starts_with": " "}, "starts_with", "blank"),
        ({"choice": []}, "choice", "at least one"),
        ({"choice": "yes"}, "choice", "list"),
        ({"choice": ["a", ""]}, "choice[1]", "empty"),
        ({"choice": ["a", 1]}, "choice[1]", "string"),
        ({"choice": ["a", " a"]}, "choice[1]", "leading space"),
        ({"sequence": []}, "sequence", "at least one"),
        ({"sequence": ["a", None]}, "sequence[1]", "string or a constraint"),
        ({"sequence": ["a", {"words": 2}]}, "sequence[1].words", "object"),
        ({"vocabulary": "a b"}, "vocabulary", "list"),
        ({"vocabulary": ["-", "!"]}, "vocabulary", "no word"),
        ({"regex": r"\p{Nope}"}, "regex", "unknown Unicode class"),
        ({"regex": r"[a-\p{L}]"}, "regex", "range"),
        ({"any_of": []}, "any_of", "at least one"),
        ({"not": {"any_of": [{"regex": "("}]}}, "not.any_of[0].regex", "not a valid regex"),
        ({"regex": r"(a)\1"}, "regex", "backreference"),
        ({"regex": "(?=a)a"}, "regex", "lookahead"),
        ({"regex": "a*+"}, "regex", "possessive"),
        ({"regex": "(?u)a"}, "regex", "UNICODE"),
    ],
)
def test_a_fault_is_named_with_its_path(source, param, says):
    with pytest.raises(InvalidRequest) as caught:
        parse(source)
    assert caught.value.param == f"constraints.{param}" and says in caught.value.message


def nested(depth):
    return {"not": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ({"include": [f"w{i}" for i in range(101)]}, "100 clauses"),
        ({"exclude": [f"w{i}" for i in range(20_001)]}, "20,000 bans"),
        ({"include": ["x" * 201]}, "in a phrase"),
        ({"exclude": [f"{i:0200}" for i in range(1001)]}, "in all keywords"),
        ({"choice": [f"w{i}" for i in range(20_001)]}, "20,000 options"),
        ({"vocabulary": [f"w{i}" for i in range(20_001)]}, "20,000 words"),
        ({"sequence": ["a"] * 201}, "200 pieces"),
        ({"sequence": ["a" * 10_001]}, "sequence's strings"),
        (nested(9), "nesting"),
        ({"regex": "a" * 20_001}, "in a regex"),
        ({"regex": "(a{200}){101}"}, "repeats"),
        ({"regex": "(" * 400 + ")" * 400}, "groups"),
        ({"regex": "[ab]*a[ab]{30}"}, "steps"),
        ({"characters": {"max": 10**9}}, "steps"),
        ({"not": {"include": [f"word{i}" for i in range(24)]}}, "automat"),
    ],
)
def test_a_limit_is_named(source, says):
    with pytest.raises(TooComplex, match=says):
        compile_parts(parse(source), "")
