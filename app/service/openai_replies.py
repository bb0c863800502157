"""Answers in OpenAI's protocol. `matches` is the one addition to its replies."""

import time
from collections import defaultdict
from dataclasses import asdict

from ...decoding import Choice
from ...errors import ForewordError
from .engine import Engine
from .exchange import Call
from .openai_requests import ParsedRequest


async def answer(engine: Engine, parsed: ParsedRequest, call: Call) -> dict[str, object] | None:
    first, chat, sent = parsed.requests[0], bool(parsed.messages), defaultdict[int, int](int)  # characters
    head = {
        "id": f"{'chatcmpl' if chat else 'cmpl'}-{call.record.id}",
        "object": "chat.completion" + ".chunk" * first.stream if chat else "text_completion",
        "created": int(time.time()),
        "model": engine.model if first.model is None else first.model,
    }

    async def send(index: int, text: str, ended: Choice | None = None) -> None:
        role = {} if index in sent else {"role": "assistant"}
        sent[index] += len(text)
        choice = _choice(index, {"delta": role | {"content": text}} if chat else {"text": text}, ended)
        await call.events.send(
            head | {"choices": [choice]} | ({"usage": None} if parsed.include_usage else {})
        )

    try:
        responses = await engine.write(parsed.requests, send, parsed.messages)
    except ForewordError as error:
        error.param = parsed.names.get(error.param or "", error.param)
        raise
    call.record.count(responses)
    usage = {name: call.record.details[name] for name in ("prompt_tokens", "completion_tokens")}
    usage["total_tokens"] = sum(usage.values())
    choices = [
        (place * first.n + index, choice)
        for place, response in enumerate(responses)
        for index, choice in enumerate(response.choices)
    ]
    if not first.stream:
        whole = [_choice(index, _whole(choice.text, chat), choice) for index, choice in choices]
        return head | {"choices": whole, "usage": usage}
    for index, choice in choices:
        if rest := choice.text[sent.get(index, 0) :]:  # all of it, after beam search
            await send(index, rest)
        await send(index, "", choice)
    if parsed.include_usage:
        await call.events.send(head | {"choices": [], "usage": usage})
    return None


def _whole(text: str, chat: bool) -> dict[str, object]:
    return {"message": {"role": "assistant", "content": text, "refusal": None}} if chat else {"text": text}


def _choice(index: int, content: dict[str, object], ended: Choice | None) -> dict[str, object]:
    choice = {"index": index, **content, "logprobs": None, "finish_reason": ended and ended.finish_reason}
    return {**choice, "matches": [asdict(match) for match in ended.matches]} if ended else choice
