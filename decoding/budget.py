"""How many tokens a request gets, and whether they fit."""

from ..constraints import limits
from ..constraints.tree import Constraint, conjuncts
from ..errors import ContextOverflow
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
    (by, rows), most, context = _rows(request), request.max_tokens, lm.context
    length = around(request, prompt_tokens)
    if "max_tokens" not in request.model_fields_set:
        fitting = _longest_row(request, lm) - length
        wanted = default_max_tokens(constraint, request.min_tokens, chat)
        most = max(min(wanted, fitting), request.min_tokens, 1)
    if context and length + most > context:
        advice = f"max_tokens can be at most {context - length}" if context > length else "shorten the prompt"
        suffix = ", the suffix" * bool(request.suffix)
        fault = f"the prompt ({prompt_tokens} tokens){suffix} and max_tokens ({most}) pass it; {advice}"
        raise ContextOverflow.of(context, fault, "max_tokens" if most >= context else "prompt")
    held = f"tokens held at once: {by} × (prompt + max_tokens); FOREWORD_CACHE_TOKENS sets it"
    limits.check(rows * (length + most), lm.cache_tokens, held, by)
    return request.model_copy(update={"max_tokens": most})


def reasoning_room(request: Request, row_tokens: int, lm: LanguageModel) -> int:
    """The reasoning gets what the reply leaves, so that it can never crowd the reply out."""
    return min(request.max_reasoning_tokens, _longest_row(request, lm) - row_tokens)


def around(request: Request, prompt_tokens: int) -> int:
    """The most tokens that a row holds beside the completion. A suffix has no more tokens than bytes."""
    return prompt_tokens + len(request.suffix[:SUFFIX_READ].encode())


def _longest_row(request: Request, lm: LanguageModel) -> int:
    return min(lm.context or lm.cache_tokens, lm.cache_tokens // _rows(request)[1])


def _rows(request: Request) -> tuple[str, int]:
    """The field that sets the fewest rows of its search, and their number."""
    if request.decoding == "beam":
        return "beams", request.beams
    return "particles" if request.particles else "n", request.n * (request.particles or 1)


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
