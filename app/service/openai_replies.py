"""Answers in OpenAI's protocol. `matches` is the one addition to its replies."""

import time
from dataclasses import asdict
from itertools import accumulate

from ...decoding import Choice, Response
from ...errors import ContextOverflow, ForewordError
from .engine import Engine
from .exchange import Call
from .openai_requests import ParsedRequest

Json = dict[str, object]


async def answer(engine: Engine, parsed: ParsedRequest, call: Call) -> Json | None:
    reply = _Reply(engine, parsed, call)
    try:
        responses = await reply.write()
    except ForewordError as error:
        if isinstance(error, ContextOverflow):
            # LangChain looks for the code in the message, which is all that OpenAI's client shows.
            error.code, error.message = error.OPENAI_CODE, f"{error.message} ({error.OPENAI_CODE})"
        param = error.param or ""
        for own, theirs in reply.names.items():
            error.param = theirs + param.removeprefix(own) if param.startswith(own) else error.param
        raise
    usage = {name: call.record.details[name] for name in ("prompt_tokens", "completion_tokens")}
    usage["total_tokens"] = sum(usage.values())
    if reasoned := responses[0].usage.reasoning_tokens:
        usage["completion_tokens_details"] = {"reasoning_tokens": reasoned}
    choices = [
        (place * parsed.requests[0].n + index, choice)
        for place, response in enumerate(responses)
        for index, choice in enumerate(response.choices)
    ]
    if not parsed.requests[0].stream:
        whole = [reply.whole(*pair, responses[0].reasoning) for pair in choices]
        return reply.head | {"choices": whole, "usage": usage}
    for index, choice in choices:
        if rest := choice.text[reply.sent.get(index, 0) :]:  # all of it, after beam search
            await reply.send(index, rest)
        await reply.send(index, "", choice)
    if parsed.include_usage:
        await call.events.send(reply.head | {"choices": [], "usage": usage})
    return None


class _Reply:
    def __init__(self, engine: Engine, parsed: ParsedRequest, call: Call) -> None:
        self._engine, self._parsed, self._call = engine, parsed, call
        first, self._chat, self._tool = parsed.requests[0], bool(parsed.messages), None
        self.names, self.sent = dict(parsed.names), dict[int, int]()  # characters, by a choice's index
        self._opened = set[int]()  # the choices whose role has been sent
        self.head: Json = {
            "id": f"{'chatcmpl' if self._chat else 'cmpl'}-{call.record.id}",
            "object": "chat.completion" + ".chunk" * first.stream if self._chat else "text_completion",
            "created": int(time.time()),
            "model": engine.model if first.model is None else first.model,
        }

    async def write(self) -> list[Response]:
        """One response for each prompt."""
        requests, messages, tools = self._parsed.requests, self._parsed.messages, self._parsed.tools
        picks = list[Response]()
        if tools and tools.required and len(tools.offered) == 1:
            [self._tool] = tools.offered
        elif tools:
            picking = tools.picking(messages)
            picks = await self._engine.write(picking.requests(requests[0].model), self.send)
            self._tool = picking.picked(picks)
        if tools and self._tool:
            request, begun = tools.calling(self._tool, requests[0])
            requests, messages = [request], [*tools.told(messages), begun]
            self.names["constraints.json_schema"] = tools.offered[self._tool].path
        responses = await self._engine.write(requests, self.send, messages)
        self._call.record.count(picks + responses)
        return responses

    async def send(self, index: int | None, text: str, ended: Choice | None = None) -> None:
        if index is None:
            for each in range(self._parsed.requests[0].n):
                await self._send(each, {"content": None if self._tool else "", "reasoning_content": text})
            return
        first, delta = index not in self.sent, dict[str, object](content=text)
        self.sent[index] = self.sent.get(index, 0) + len(text)
        if self._tool:
            piece = self._tool_call(index, text) if first else {"function": {"arguments": text}}
            delta = {"content": None, "tool_calls": [{"index": 0, **piece}]}
        await self._send(index, delta, ended)

    async def _send(self, index: int, delta: Json, ended: Choice | None = None) -> None:
        if index not in self._opened:
            delta = {"role": "assistant", **delta}
            self._opened.add(index)
        choice = self._choice(index, {"delta": delta} if self._chat else {"text": delta["content"]}, ended)
        usage = {"usage": None} if self._parsed.include_usage else {}
        await self._call.events.send(self.head | {"choices": [choice]} | usage)

    def whole(self, index: int, choice: Choice, reasoning: str | None) -> Json:
        message: Json = {"role": "assistant", "content": choice.text, "refusal": None}
        if reasoning:
            message["reasoning_content"] = reasoning
        if self._tool:
            message |= {"content": None, "tool_calls": [self._tool_call(index, choice.text)]}
        return self._choice(index, {"message": message} if self._chat else {"text": choice.text}, choice)

    def _tool_call(self, index: int, arguments: str) -> Json:
        function = {"name": self._tool, "arguments": arguments.lstrip()}
        return {"id": f"call_{self._call.record.id}_{index}", "type": "function", "function": function}

    def _choice(self, index: int, content: Json, ended: Choice | None) -> Json:
        if not ended:
            return {"index": index, **content, "logprobs": None, "finish_reason": None}
        return {
            "index": index,
            **content,
            "logprobs": self._logprobs(index, ended),
            "finish_reason": "tool_calls" if self._tool else ended.finish_reason,
            "matches": [asdict(match) for match in ended.matches],
        }

    def _logprobs(self, index: int, choice: Choice) -> Json | None:
        if (steps := choice.logprobs) is None:
            return None
        if self._chat:
            return {"content": list(map(asdict, steps)), "refusal": None}
        requests = self._parsed.requests
        # Each byte but a continuation byte of UTF-8 begins a character.
        sizes = (sum(byte >> 6 != 0b10 for byte in step.bytes) for step in steps)
        return {
            "tokens": [step.token for step in steps],
            "token_logprobs": [step.logprob for step in steps],
            "top_logprobs": [{it.token: it.logprob for it in (*step.top_logprobs, step)} for step in steps],
            "text_offset": [*accumulate(sizes, initial=len(requests[index // requests[0].n].prompt))][:-1],
        }
