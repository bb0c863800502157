"""Text that a constraint spells out: the space that parts it from the prompt, and the room that it takes."""

import math
import string

import regex

from .spellings import UNSPACED

_UNSPACED = rf"{UNSPACED.pattern}\u3000-\u303f\uff01-\uff60"  # with the punctuation of those scripts
# "\0" stands for a special token. A straight quote opens unless it follows a word or a stop.
_OPEN_END = regex.compile(
    rf"""(?r)(?:[\s\0\p{{Ps}}\p{{Pi}}\p{{Sc}}/\\_@#<¿¡{_UNSPACED}]|\w[-=]|(?<![\w.,?!)\]])["'`])\Z""",
    regex.V1,
)
_ATTACHED_START = regex.compile(
    rf"[\s{_UNSPACED}]|[.,;:?!%\p{{Pe}}]+(?!\w)|['’](?:s|t|d|m|ll|re|ve)\b", regex.V1
)
_PLAIN = frozenset(string.ascii_letters + " ")


class TemplateText(str):
    """The prompt of a JSON string or of a sequence's later pieces. No space is added after it."""


def spaced(prompt: str, texts: tuple[str, ...]) -> list[str]:
    """Each text as the completion of `prompt`, with a space before it where one is needed."""
    if not prompt or isinstance(prompt, TemplateText) or _OPEN_END.search(prompt[-2:]):
        return list(texts)
    return [text if _ATTACHED_START.match(text) else " " + text for text in texts]


def ample_tokens(text: str) -> int:
    """Seldom passed: letters come a few to a token, and any other byte may need its own."""
    return math.ceil(len(text.encode()) - 0.6 * sum(char in _PLAIN for char in text)) + 1
