"""How many tokens a request gets when it leaves `max_tokens` out."""

from ..constraints.tree import Constraint, conjuncts

# Tokens in each unit of length: the usual number in English prose, and one that is seldom passed.
USUAL_TOKENS = {"words": 1.25, "sentences": 22.0, "characters": 0.23}
_AMPLE_TOKENS = {"words": 1.5, "sentences": 40.0, "characters": 0.3}
_CONTINUATION, _WITH_KEYWORDS, _REPLY, _SPARE, _MOST = 32, 48, 256, 8, 4096
_UNBINDING = 1024  # a limit that allows more tokens than this is no request for so many


def default_max_tokens(constraint: Constraint, min_tokens: int, chat: bool) -> int:
    least, limits = _least(constraint), list[float]()
    for part in conjuncts(constraint):
        if (length := part.hints().length) and length.max is not None:
            limits.append(length.max * _AMPLE_TOKENS[part.json_field.name] + _SPARE)
    limit = min(limits, default=_UNBINDING + 1)
    if limit > _UNBINDING:
        keywords = any(part.hints().literal for part in conjuncts(constraint))
        limit = _REPLY if chat else _WITH_KEYWORDS if least > _SPARE or keywords else _CONTINUATION
    return int(min(max(limit, _CONTINUATION, least, min_tokens + _SPARE), max(_MOST, min_tokens)))


def _least(constraint: Constraint) -> float:
    """Room for all that the constraint asks to be written, with some prose around each keyword."""
    written, longest = 0.0, 0.0
    for part in conjuncts(constraint):
        hints = part.hints()
        longest = max(longest, hints.tokens)
        if hints.length:
            longest = max(longest, hints.length.min * _AMPLE_TOKENS[part.json_field.name] + _SPARE)
        elif hints.literal:
            written += 4 + len(hints.literal.encode()) / 4
        elif part.json_field.name == "any_of":
            longest = max(longest, *map(_least, part.children()))
    return max(written, longest)
