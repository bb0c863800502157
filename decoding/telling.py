"""Puts a constraint into words for a chat model, so that it mostly complies by itself."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ..constraints.tree import Constraint, conjuncts
from ..errors import InvalidRequest
from ..lm.chat import Message
from ..lm.language_model import LanguageModel

_LONGEST = 1_000  # characters; a longer description would crowd out the request
_LONGEST_FORMAT = 8_000  # a model that does not know the fields or the options cannot choose well
# Without it, a small model tends to describe the text that it was asked for, or to sign it with its own name.
_WRITER = (
    "You are a professional writer. "
    "Reply with the finished text only, written so that the user can send it as it is."
)


def description(constraint: Constraint) -> str:
    """Empty if no part has a wording. Bans have none: naming them made no clear difference."""
    keywords, others = list[str](), list[str]()
    for part in conjuncts(constraint):
        if said := part.describe():
            (keywords if part.role == "keyword" else others).append(said)
    if keywords:
        others.insert(0, "use " + _listed([said.removeprefix("use ") for said in keywords]))
    text = f"Your answer must {_listed(others)}." if others else ""
    formatted = any(part.hints().format for part in conjuncts(constraint))
    return text if len(text) <= (_LONGEST_FORMAT if formatted else _LONGEST) else ""


def told_prompt(prompt: str, constraint: Constraint) -> str:
    return "\n\n".join(filter(None, [prompt, description(constraint)]))


def told_messages(messages: Sequence[Message], constraint: Constraint) -> list[Message]:
    """The description joins the user's last message."""
    last = max((at for at, message in enumerate(messages) if message.role == "user"), default=None)
    if last is None:
        return [*messages, Message("user", said)] if (said := description(constraint)) else list(messages)
    return [
        *messages[:last],
        Message("user", told_prompt(messages[last].content, constraint)),
        *messages[last + 1 :],
    ]


def with_system(
    lm: LanguageModel, messages: list[Message], constraint: Constraint, room: int
) -> list[Message]:
    """Adds a system message to a chat for prose, if the template takes one and `room` tokens still fit."""
    parts = [part for part in conjuncts(constraint) if part.role != "ending"]
    prose = all(part.hints().prose for part in parts) and description(constraint)
    if prose and all(message.role != "system" for message in messages):
        with suppress(InvalidRequest):
            longer = [Message("system", _WRITER), *messages]
            if len(lm.encode(longer, True)[1]) + room <= (lm.context or math.inf):
                return longer
    return messages


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
