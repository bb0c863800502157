"""How many tokens a request gets, and whether they fit."""

from ..constraints import limits
from ..constraints.tree import Constraint, conjuncts
from ..errors import InvalidRequest
from ..lm.language_model import LanguageModel
from .request import Request

SUFFIX_READ = 80  # characters of a suffix; later ones hardly depend on the text
# Tokens in each unit of length: the usual number in English prose, and one that is seldom passed.
USUAL_TOKENS = {"words": 1.25, "sentences": 22.0, "characters": 0.23}
_AMPLE_TOKENS = {"words": 1.5, "sentences": 40.0, "characters": 0.3}
_CONTINUATION, _WITH_KEYWORDS, _REPLY, _SPARE, _MOST = 32, 48, 256, 8, 4096
_UNBINDING = 1024  # a limit that allows more tokens than this is no request for so many


def budgeted(
    request: Request, constraint: Constraint, chat: bool, prompt_tokens: int, lm: LanguageModel
) -> Request:
    """Left out, `max_tokens` is as many as the constraint calls for, but no more than fit."""
    by = "beams" if request.decoding == "beam" else "particles" if request.particles else "n"
    rows = request.beams if by == "beams" else request.n * (request.particles or 1)
    suffix = len(request.suffix[:SUFFIX_READ].encode())  # no fewer than its tokens
    length, most, context = prompt_tokens + suffix, request.max_tokens, lm.context
    if "max_tokens" not in request.model_fields_set:
        fitting = min(context or lm.cache_tokens, lm.cache_tokens // rows) - length
        wanted = default_max_tokens(constraint, request.min_tokens, chat)
        most = max(min(wanted, fitting), request.min_tokens, 1)
    if context and length + most > context:
        advice = f"max_tokens can be at most {context - length}" if context > length else "shorten the prompt"
        sizes = f"the prompt ({prompt_tokens} tokens){', the suffix' * bool(suffix)} and max_tokens ({most})"
        param = "max_tokens" if most >= context else "prompt"
        raise InvalidRequest(f"{sizes} pass the model's context of {context} tokens; {advice}", param)
    held = f"tokens held at once: {by} × (prompt + max_tokens); FOREWORD_CACHE_TOKENS sets it"
    limits.check(rows * (length + most), lm.cache_tokens, held, by)
    return request.model_copy(update={"max_tokens": most})


def default_max_tokens(constraint: Constraint, min_tokens: int, chat: bool) -> int:
    least, bounds = _least(constraint), list[float]()
    for part in conjuncts(constraint):
        if (length := part.hints().length) and length.max is not None:
            bounds.append(length.max * _AMPLE_TOKENS[part.json_field.name] + _SPARE)
    limit = min(bounds, default=_UNBINDING + 1)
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
        elif part.json_field.name == "sequence":
            holes = sum(default_max_tokens(hole, 0, chat=False) for hole in part.children())
            longest = max(longest, hints.tokens + holes)
        elif part.json_field.name == "any_of":
            longest = max(longest, *map(_least, part.children()))
    return max(written, longest)
