"""How many tokens a schema's value gets when the request leaves `max_tokens` out."""

from ..literals import ample_tokens
from ..tree import conjuncts
from .document import TEXT_CONSTRAINTS, Node, beside

_FEWEST, _MOST_UNASKED = 256, 768
_SCALAR, _ITEMS = 24, 3  # tokens for a string or a number, and items in an array
_TOKENS = {"words": 1.5, "sentences": 40, "characters": 0.3}  # in each unit of `x-constraints`


def usual_tokens(root: Node) -> int:
    """Room for every property and a few items, and however much is required."""
    return int(max(_FEWEST, min(_tokens(root, True, {}), _MOST_UNASKED), _tokens(root, False, {})))


def _tokens(node: Node, optional: bool, known: dict[Node, float]) -> float:
    if node in known:
        return known[node]
    known[node], keywords = 0, node.keywords  # a schema inside itself counts for nothing

    def inner(node: Node) -> float:
        return _tokens(node, optional, known)

    properties = keywords.get("properties", {})
    names = dict.fromkeys([*keywords.get("required", ()), *(properties if optional else ())])
    members = sum(
        ample_tokens(name) + 2 + (inner(properties[name]) if name in properties else _SCALAR)
        for name in names
    )
    listed = [keywords.get("prefixItems", []), keywords.get("items", [])]
    items = [item for it in listed for item in (it if isinstance(it, list) else [it])]
    count = max(keywords.get("minItems", 0), _ITEMS * optional * bool(items))
    array = min(count, 10**6) * (2 + max(map(inner, items), default=_SCALAR))
    text = _SCALAR + min(keywords.get("minLength", 0), 10**6)
    for part in conjuncts(keywords[TEXT_CONSTRAINTS]) if TEXT_CONSTRAINTS in keywords else ():
        hints = part.hints()
        text += hints.tokens + (ample_tokens(hints.literal) + 8 if hints.literal else 0)
        if length := hints.length:
            text += min((length.max if optional else 0) or length.min, 10**6) * _TOKENS[part.json_field.name]
    if values := keywords.get("enum", [keywords["const"]] if "const" in keywords else None):
        text = max(ample_tokens(repr(value)) for value in values)
    joined = sum(map(inner, keywords.get("allOf", ())))
    known[node] = min(members + array + max([text, joined, *map(inner, beside(node))]), 10**6)
    return known[node]
