"""A conversation, as the text that a language model continues."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import TemplateError

from ..errors import InvalidRequest, cause_of

NEXT_TURNS = ("\nUser:", "\nAssistant:")  # in a transcript, where the model would go on past its reply
BEGUN = "begun"  # the role of a reply's beginning, which the model continues
THINK, END_THINK = "<think>", "</think>"


class Message(NamedTuple):
    role: str  # system, user or assistant; or, in the last message, `BEGUN`
    content: str


Prompt = str | Sequence[Message]
Variables = Mapping[str, Any] | None  # for a chat template: a request's `chat_template_kwargs`


def has_thinking(tokenizer: Any) -> bool:
    """Whether the chat template knows of reasoning before a reply."""
    return any(tag in str(tokenizer.chat_template) for tag in (THINK, END_THINK))


def templated(tokenizer: Any, messages: Sequence[Message], variables: Variables = None) -> str:
    turns, variables = [message._asdict() for message in messages if message.role != BEGUN], variables or {}
    _refuse_arguments(variables)
    try:
        text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False, **variables)
    except (TemplateError, TypeError, ValueError) as error:  # a variable may be of the wrong type
        param = "chat_template_kwargs" if variables else "prompt"
        raise InvalidRequest(f"the model's chat template refuses this: {cause_of(error)}", param) from error
    return text + begun(messages)


def _refuse_arguments(variables: Mapping[str, Any]) -> None:
    """`transformers` takes variables beside its own arguments, one of which would replace the template."""
    from transformers import PreTrainedTokenizerBase  # the server listens before this is loaded

    own = {*inspect.signature(PreTrainedTokenizerBase.apply_chat_template).parameters} - {"documents"}
    if taken := sorted(variables.keys() & {*own, "messages", "conversations"}):
        raise InvalidRequest("is not a variable that a request may set", f"chat_template_kwargs.{taken[0]}")


def transcript(messages: Sequence[Message]) -> str:
    """For a model that has no chat template."""
    turns = (f"{role.capitalize()}: {content.strip()}\n" for role, content in messages if role != BEGUN)
    return "".join(turns) + f"Assistant: {begun(messages)}".rstrip()


def begun(messages: Sequence[Message]) -> str:
    return "".join(content for role, content in messages if role == BEGUN)
