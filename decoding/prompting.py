"""What the language model reads for a request."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..constraints.tree import Constraint
from ..errors import ContextOverflow, InvalidRequest
from ..lm.chat import BEGUN, END_THINK, Message, Prompt, begun, transcript
from ..lm.language_model import LanguageModel
from ..lm.template import fill, keywords_of
from .model import Model
from .request import Request
from .search.healing import Healing, healing_for, last_space_apart
from .search.reasoning import GAP, Frame, frame_after
from .telling import description, told_messages, with_system


class Prompted(NamedTuple):
    text: str  # that the completion follows
    tokens: list[int]  # of that text
    read: list[int]  # by the language model: those, after any keyword template
    told: str  # what it reads of the constraint
    healing: Healing | None  # if so, it does not read the last token
    frame: Frame | None  # if so, it may reason between `read` and the completion

    @property
    def size(self) -> int:
        return len(self.read) + (self.frame.size if self.frame else 0)


def is_chat(model: Model, request: Request, messages: Sequence[Message]) -> bool:
    return (request.chat or bool(messages)) and model.lm.has_chat_template


def prompted(model: Model, request: Request, constraint: Constraint, messages: Sequence[Message]) -> Prompted:
    """`messages` stand in for the request's prompt."""
    asked, told, chat = messages or request.prompt, "", is_chat(model, request, messages)
    if request.tell and not (chat or model.template):
        raise InvalidRequest(
            "needs a chat, or a model with a keyword template, to read the constraint", "tell"
        )
    if request.chat_template_kwargs and not (request.chat or messages):
        raise InvalidRequest("applies only in a chat", "chat_template_kwargs")
    _refuse_endless(model.lm, asked)
    most = max(request.max_tokens, request.min_tokens)
    if chat and request.tell is not False:
        turns = messages or [Message("user", request.prompt)]
        asked = with_system(model.lm, told_messages(turns, constraint), constraint, most)
        told = description(constraint)
    text, tokens, read, frame = _encoded(model.lm, asked, request, chat)
    if heals := not (request.chat or messages):
        read = tokens = last_space_apart(model.lm.vocabulary, tokens)
    if model.template:
        keywords = [] if request.tell is False else keywords_of(constraint)
        read, told = (
            model.template.before(read, keywords),
            fill(model.template.text, keywords) * bool(keywords),
        )
    healing = healing_for(model.lm.vocabulary, tokens) if heals else None
    prompt = Prompted(text, tokens, read, told, healing, frame)
    if chat and told and request.tell is None and prompt.size + most > (model.lm.context or math.inf):
        return prompted(model, request.model_copy(update={"tell": False}), constraint, messages)
    return prompt


def _encoded(
    lm: LanguageModel, asked: Prompt, request: Request, chat: bool
) -> tuple[str, list[int], list[int], Frame | None]:
    """`text`, `tokens`, `read` and `frame`. The constraint is compiled first, so it sees no reasoning."""
    if chat and lm.may_think:
        turns = [Message("user", asked)] if isinstance(asked, str) else asked
        before = [turn for turn in turns if turn.role != BEGUN]
        text, read = lm.encode(before, True, request.chat_template_kwargs)
        if frame := frame_after(lm, text, begun(turns)):
            text += (END_THINK + GAP) * (not frame.opening) + begun(turns)
            return text, lm.tokenize(text), read, frame
    text, tokens = lm.encode(asked, request.chat, request.chat_template_kwargs)
    return text, tokens, tokens, None


def _refuse_endless(lm: LanguageModel, asked: Prompt) -> None:
    """Megabytes would take seconds to tokenise, and their start shows that they cannot fit."""
    text = asked if isinstance(asked, str) else transcript(asked)
    start = text[: 32 * lm.context] if lm.context else text
    if lm.context and start != text and len(lm.encode(start, False)[1]) > 2 * lm.context:
        raise ContextOverflow.of(lm.context, "the prompt is far past it; shorten it", "prompt")
