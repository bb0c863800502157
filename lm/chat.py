"""A conversation, as the text that a language model continues."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jinja2 import TemplateError

from ..errors import InvalidRequest, cause_of

NEXT_TURNS = ("\nUser:", "\nAssistant:")  # in a transcript, where the model would go on past its reply
BEGUN = "begun"  # the role of a reply's beginning, which the model continues


class Message(NamedTuple):
    role: str  # system, user or assistant; or, in the last message, `BEGUN`
    content: str


Prompt = str | Sequence[Message]


def templated(tokenizer: Any, messages: Sequence[Message]) -> str:
    turns = [message._asdict() for message in messages if message.role != BEGUN]
    try:
        return tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False) + _begun(
            messages
        )
    except TemplateError as error:
        cause = cause_of(error)
        raise InvalidRequest(f"the model's chat template refuses this: {cause}", "prompt") from error


def transcript(messages: Sequence[Message]) -> str:
    """For a model that has no chat template."""
    turns = (f"{role.capitalize()}: {content.strip()}\n" for role, content in messages if role != BEGUN)
    return "".join(turns) + f"Assistant: {_begun(messages)}".rstrip()


def _begun(messages: Sequence[Message]) -> str:
    return "".join(content for role, content in messages if role == BEGUN)
