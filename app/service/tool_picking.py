"""Decides which tool a chat calls for, if any, by the model's probabilities after a few-shot prompt.

A small model follows examples better than an instruction. It cannot tell that no tool fits, but it can tell
that another fits better, so each kind of answer in words is listed as a tool too.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...decoding import Response
from ...decoding.request import Request, checked
from ...lm.chat import Message
from .openai_messages import USE_RESULTS, result_text

# The tools' joint probability past which one is called. The answers in words have more examples, so the model
# leans towards them. Earlier turns and results name tools, and so make it lean the other way.
_LIKELY, _SURE = 0.15, 0.7
_TURNS, _EARLIER, _LAST = 2, 500, 1500  # earlier messages; characters of those, and of the last
_ANSWERS = {
    "knowledge": "Explain a fact or an idea.",
    "advice": "Give advice.",
    "writing": "Write, edit or translate a text.",
    "chat": "Make small talk.",
}
_EXAMPLE_TOOLS = {
    "play_music": "Play a song.",
    "get_traffic": "Get the traffic on a road.",
    "count_steps": "Get the number of steps that the user has walked.",
}
_EXAMPLES = {
    "Put on some jazz.": "play_music",
    "Who composed The Magic Flute?": "knowledge",
    "Write a slogan for my shop.": "writing",
    "Is the M4 busy?": "get_traffic",
    "What causes traffic jams?": "knowledge",
    "Nice to meet you.": "chat",
    "How can I save money?": "advice",
    "How far have I walked today?": "count_steps",
    "How many metres make a mile?": "knowledge",
}
_RESULT = result_text("play_music", '{"style": "calm"}', "playing")
_AFTER_A_RESULT = {f"Play something calm.\n{_RESULT}\n{USE_RESULTS}": "chat"}  # or the calls would never end


class _Question(NamedTuple):
    prompt: str
    enough: float  # of the tools' joint probability


class Picking:
    """It asks about the last message alone, and with the turns before it, in case it only answers those."""

    def __init__(self, tools: Mapping[str, str], required: bool, messages: Sequence[Message]) -> None:
        """`tools` has each one's description, by name."""
        self._tools = tools
        self._others = {name: it for name, it in (_ANSWERS | _EXAMPLE_TOOLS).items() if name not in tools}
        answers = [name for name in _ANSWERS if name not in tools] or ["none needed"]  # no tool's name
        self._options = [*tools, *answers * (not required)]
        *earlier, last = [content for role, content in messages if role != "system"] or [""]
        asked = f"Request: {last[-_LAST:]}"
        if last.endswith(USE_RESULTS):
            self._questions = [_Question(self._prompt(_EXAMPLES | _AFTER_A_RESULT, asked), _SURE)]
            return
        self._questions = [_Question(self._prompt(_EXAMPLES, asked), _LIKELY)]
        if before := " ".join(" ".join(earlier[-_TURNS:])[-_EARLIER:].split()):
            self._questions.append(_Question(self._prompt(_EXAMPLES, f"Earlier: {before}\n{asked}"), _SURE))

    def requests(self, model: str | None) -> list[Request]:
        shared = {"model": model, "constraints": {"choice": self._options}}
        return [checked(shared | {"prompt": question.prompt}) for question in self._questions]

    def picked(self, responses: Sequence[Response]) -> str | None:
        """The likeliest tool in the answers to `requests`, or None for a reply in words."""
        found = list[tuple[float, str]]()
        for question, response in zip(self._questions, responses, strict=True):
            chances = {name: (response.probabilities or {})[name] for name in self._tools}
            if sum(chances.values()) > question.enough:
                found += [(chance, name) for name, chance in chances.items()]
        return max(found)[1] if found else None

    def _prompt(self, examples: Mapping[str, str], asked: str) -> str:
        listed = "\n".join(f"- {name}: {it}".strip() for name, it in {**self._tools, **self._others}.items())
        shown = (f"Request: {text}\nTool: {it}\n\n" for text, it in examples.items() if it in self._others)
        task = "Each request goes to the tool that fits it best."
        return f"{task}\n\nTools:\n{listed}\n\n{''.join(shown)}{asked}\nTool:"
