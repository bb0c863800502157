"""LangChain's and LiteLLM's own clients, against a real server around a tiny thinking model."""

import json
import os

import pydantic
import pytest
import servers
import thinking
from thinking import REASONING, REPLY

RULE = {"constraints": {"include": ["wet"], "exclude": ["cold"]}, "tell": False}
HELLO = [{"role": "user", "content": "Hi"}]
CONTEXT = 8192
# With these they reach only our server. LiteLLM brings the vocabulary that tiktoken would download.
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it reads .env files
    "LANGSMITH_TRACING_V2": "false",  # which comes before the other names for it
    "NO_PROXY": "127.0.0.1",
}


class Forecast(pydantic.BaseModel):
    """Gives the forecast."""

    rain: bool


@pytest.fixture(scope="module")
def server():
    generator, before = thinking.generator(context=CONTEXT), dict(os.environ)
    os.environ.update(OFFLINE)
    with servers.app_around(generator, servers.KEY) as client:
        client.lm, client.v1 = generator._model.lm, str(client.base_url.join("/v1"))
        yield client
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="module")
def langchain(server):
    from langchain_openai import ChatOpenAI

    own = {"model": "thinker", "base_url": server.v1, "api_key": servers.KEY, "temperature": 0}
    return lambda **fields: ChatOpenAI(**own | fields, max_retries=0)


@pytest.fixture(scope="module")
def litellm(server):
    import litellm

    litellm.telemetry, litellm.disable_hf_tokenizer_download = False, True
    return litellm


@pytest.fixture
def complete(server, litellm):
    own = {"model": "openai/thinker", "api_base": server.v1, "api_key": servers.KEY, "messages": HELLO}
    return lambda **fields: litellm.completion(**own | fields, temperature=0, max_retries=0)


def test_langchain_sends_names_penalties_and_a_long_limit(server, langchain):
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

    chat = langchain(presence_penalty=0.5, frequency_penalty=0.5, max_tokens=5000, extra_body=RULE)
    turns = [SystemMessage("A", name="boss"), HumanMessage("B", name="ann"), AIMessage("C", name="bot")]
    reply = chat.invoke([*turns, HumanMessage("D")])
    assert server.lm.read[-1].startswith("system: A<|end|>user: B<|end|>assistant: C<|end|>")
    chat.invoke([*turns, HumanMessage("D", name="raj")])
    assert server.lm.read[-1].startswith("system: A<|end|>user: ann: B<|end|>assistant: C<|end|>user: raj: D")
    assert reply.content == REPLY and reply.usage_metadata["output_token_details"]["reasoning"] > 20
    assert "".join(chunk.content for chunk in chat.stream([*HELLO, reply, *HELLO])) == REPLY
    [capital] = server.lm.tokenize("I")
    assert "I" not in langchain(logit_bias={capital: -100}, max_tokens=12).invoke("Hi").content


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain_gets_structured_output(langchain, method):
    assert isinstance(langchain().with_structured_output(Forecast, method=method).invoke("Hi"), Forecast)


def test_langchain_streams_a_call_and_sends_its_result(server, langchain):
    from langchain_core.messages import ToolMessage

    first, *rest = langchain().bind_tools([Forecast], tool_choice="any").stream("Hi")
    [call] = (message := sum(rest, first)).tool_calls
    assert call["name"] == "Forecast" and Forecast(**call["args"])
    assert server.lm.read[-1].endswith(f'{REASONING}\n</think>\n\n{{"name": "Forecast", "arguments":')
    result = ToolMessage("Drizzle", tool_call_id=call["id"], name="Forecast")
    assert langchain().invoke([*HELLO, message, result]).content == REPLY
    assert "returned: Drizzle" in server.lm.read[-1]


def test_langchain_knows_the_errors(langchain):
    from langchain_core.exceptions import ContextOverflowError, ModelNotFoundError

    with pytest.raises(ContextOverflowError):
        langchain().invoke("a" * CONTEXT)
    with pytest.raises(ContextOverflowError):
        list(langchain(max_tokens=CONTEXT).stream("Hi"))
    with pytest.raises(ModelNotFoundError, match="this server has thinker, gpt2"):
        langchain(model="gpt-4").invoke("Hi")


def test_litellm_gets_the_reasoning_apart_whole_and_streamed(server, litellm, complete):
    fields = {"presence_penalty": 1, "frequency_penalty": 1, "logit_bias": {"1": -5}, "extra_body": RULE}
    whole = complete(**fields, max_tokens=5000)
    chunks = list(complete(**fields, stream=True, stream_options={"include_usage": True}))
    for reply in (whole, litellm.stream_chunk_builder(chunks)):
        message = reply.choices[0].message
        assert (message.reasoning_content, message.content) == (REASONING, REPLY)
        assert reply.usage.completion_tokens - reply.usage.completion_tokens_details.reasoning_tokens == 10
        assert complete(messages=[*HELLO, message, message.model_dump(), *HELLO]).choices
        assert REASONING not in server.lm.read[-2]


def test_litellm_can_switch_the_reasoning_off(complete):
    for fields in ({"chat_template_kwargs": {"enable_thinking": False}}, {"reasoning_effort": "none"}):
        message = complete(extra_body=fields).choices[0].message
        assert (getattr(message, "reasoning_content", None), message.content) == (None, REPLY)


def test_litellm_calls_a_tool_and_sends_its_result(server, complete):
    tools = [{"type": "function", "function": {"name": "see", "parameters": Forecast.model_json_schema()}}]
    message = complete(tools=tools, tool_choice="required").choices[0].message
    [call] = message.tool_calls
    assert Forecast(**json.loads(call.function.arguments)) and message.reasoning_content == REASONING
    result = {"role": "tool", "tool_call_id": call.id, "name": "see", "content": "Drizzle"}
    assert complete(messages=[*HELLO, message, result]).choices[0].message.content == REPLY
    assert "returned: Drizzle" in server.lm.read[-1]


def test_litellm_knows_the_errors(litellm, complete):
    with pytest.raises(litellm.ContextWindowExceededError):
        complete(messages=[{"role": "user", "content": "a" * CONTEXT}])
    with pytest.raises(litellm.ContextWindowExceededError):
        list(complete(max_tokens=CONTEXT, stream=True))
    with pytest.raises(litellm.NotFoundError, match="this server has thinker, gpt2"):
        complete(model="openai/gpt-4")


def test_each_streamed_choice_has_the_reasoning_and_one_role(server):
    body = {"messages": HELLO, "n": 2, "seed": 0, "stream": True, "max_tokens": 12}
    *chunks, _ = servers.events(server.post("/v1/chat/completions", json=body))
    for index in range(2):
        deltas = [it["delta"] for chunk in chunks for it in chunk["choices"] if it["index"] == index]
        assert "".join(delta.get("reasoning_content", "") for delta in deltas) == REASONING
        assert ["role" in delta for delta in deltas] == [True] + [False] * (len(deltas) - 1)


def test_generate_streams_the_reasoning_as_events_of_its_own(server):
    body = {"prompt": "Hi", "chat": True, "seed": 0, "stream": True, **RULE}
    *pieces, whole, _ = servers.events(server.post("/generate", json=body))
    assert "".join(piece.get("reasoning", "") for piece in pieces) == whole["reasoning"] == REASONING
    assert "".join(piece.get("text", "") for piece in pieces) == whole["choices"][0]["text"] == REPLY
