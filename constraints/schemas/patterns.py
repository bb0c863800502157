"""A schema's `pattern`, which matches anywhere in a string, as a regex for the whole string."""

import re
from functools import lru_cache

from ...errors import InvalidRequest
from ..regex_matching import fullmatch
from ..regex_syntax import Node, parse_regex

_NAMED_GROUP = re.compile(r"(\\.|\[(?:\\.|[^\]\\])*\])|\(\?<\w+>", re.DOTALL)  # ECMAScript's spelling
_FLAGS = re.compile(r"\(\?([ims]+)\)")


def check_pattern(pattern: str, path: str) -> None:
    try:
        parse_regex(_plain(pattern), path)  # alone, or the group around it could balance a stray bracket
        parse_regex(anywhere(pattern), path)
    except InvalidRequest as error:
        raise InvalidRequest(f"the pattern {pattern[:80]!r} {error.message}", path) from None


def anywhere(pattern: str) -> str:
    pattern = _plain(pattern)
    group = (
        f"(?{flags[1]}:{pattern[flags.end() :]})" if (flags := _FLAGS.match(pattern)) else f"(?:{pattern})"
    )
    return f"(?s:.*){group}(?s:.*)"


def matches(pattern: str, text: str) -> bool:
    """In linear time, where `jsonschema`'s own matching may backtrack for ever."""
    return fullmatch(_tree(pattern), text)


@lru_cache(maxsize=32)
def _tree(pattern: str) -> Node:
    return parse_regex(anywhere(pattern))


def _plain(pattern: str) -> str:
    return _NAMED_GROUP.sub(lambda found: found[1] or "(?:", pattern)
