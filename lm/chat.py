"""A conversation, as the text that a language model continues."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jinja2 import TemplateError

from ..errors import InvalidRequest, cause_of

NEXT_TURNS = ("\nUser:", "\nAssistant:")  # in a transcript, where the model would go on past its reply


class Message(NamedTuple):
    role: str  # system, user or assistant
    content: str


Prompt = str | Sequence[Message]


def templated(tokenizer: Any, messages: Sequence[Message]) -> str:
    turns = [message._asdict() for message in messages]
    try:
        return tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    except TemplateError as error:
        cause = cause_of(error)
        raise InvalidRequest(f"the model's chat template refuses this: {cause}", "prompt") from error


def transcript(messages: Sequence[Message]) -> str:
    """For a model that has no chat template."""
    return "".join(f"{role.capitalize()}: {content.strip()}\n" for role, content in messages) + "Assistant:"
