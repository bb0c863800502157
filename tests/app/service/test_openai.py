"""The official `openai` client, against real servers."""

import inspect
import json
from typing import Literal

import numpy as np
import openai
import pydantic
import pytest
import servers
import tiny
from foreword.app.service.openai_fields import ChatRequest, CompletionRequest
from foreword.decoding import Generator

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # OpenAI says so of /v1/completions
RULE = {"constraints": {"include": ["winter"], "exclude": ["cold"]}}
HELLO = [{"role": "user", "content": "How is the weather?"}]


def client_for(server, key=servers.KEY):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=str(server.base_url.join("/v1")), api_key=key, max_retries=0, http_client=http
    )


@pytest.fixture(scope="module")
def client(server):
    return client_for(server)


def complete(client, **fields):
    return client.completions.create(
        **{"model": "gpt2", "prompt": "The weather is", "max_tokens": 8} | fields
    )


def chat(client, **fields):
    return client.chat.completions.create(**{"model": "gpt2", "messages": HELLO, "max_tokens": 8} | fields)


def test_a_completion_is_what_generate_writes(client, server):
    reply = complete(client, seed=1, extra_body=RULE)
    own = server.post(
        "/generate", json={"prompt": "The weather is", "max_tokens": 8, "seed": 1, **RULE}
    ).json()
    [choice], usage = reply.choices, reply.usage
    assert (choice.text, choice.matches) == (own["choices"][0]["text"], own["choices"][0]["matches"])
    assert (reply.object, reply.model, usage.prompt_tokens) == ("text_completion", "gpt2", 3)
    assert usage.total_tokens == 3 + own["usage"]["completion_tokens"] and reply._request_id in reply.id


@pytest.mark.parametrize("mode", [{"seed": 2}, {"beams": 3}])
def test_several_prompts_stream_to_their_own_choices(client, mode):
    fields = {"prompt": ["It is", "We had a"], "n": 2, "extra_body": RULE | mode}
    whole = complete(client, **fields)
    *chunks, last = complete(client, **fields, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], whole.usage) and [c.index for c in whole.choices] == [
        0,
        1,
        2,
        3,
    ]
    for choice in whole.choices:
        its = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert "".join(piece.text for piece in its) == choice.text and "winter" in choice.text.lower()
        assert [piece.finish_reason for piece in its] == [None] * (len(its) - 1) + [choice.finish_reason]
    assert whole.choices[2].text == complete(client, **fields | {"prompt": "We had a"}).choices[0].text


def test_chat_streams_and_takes_its_own_reply_back(client):
    message = chat(client, seed=3, extra_body=RULE).choices[0].message
    assert message.role == "assistant" and "winter" in message.content.lower()
    fields = {"model": "gpt2", "messages": HELLO, "max_completion_tokens": 8, "seed": 3, "extra_body": RULE}
    with client.chat.completions.stream(**fields) as stream:
        assert sum(event.type == "content.delta" for event in stream) > 2
        streamed = stream.current_completion_snapshot.choices[0].message
    assert (streamed.role, streamed.content) == ("assistant", message.content)
    assert chat(client, messages=[*HELLO, message, streamed, message.model_dump(), *HELLO]).choices


def test_without_a_template_a_chat_is_a_transcript(client):
    written = complete(client, prompt="User: How is the weather?\nAssistant:", temperature=0, max_tokens=30)
    answer = chat(client, temperature=0, max_tokens=30).choices[0].message.content
    assert written.choices[0].text.startswith(answer + "\nAssistant:")


def test_a_chat_uses_the_models_template(tiny_folder):
    llama = Generator.load(tiny_folder)
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}]},
    ]
    wanted = "<s>system: Be brief.<|end|><s>user: A\nB<|end|><s>assistant:"
    with servers.app_around(llama) as server:
        reply = chat(client_for(server), model=tiny_folder, messages=messages)
        assert reply.usage.prompt_tokens == len(llama._model.lm.tokenize(wanted))
        llama._model.lm.tokenizer.chat_template = "{{ raise_exception('no system role') }}"
        with pytest.raises(openai.BadRequestError, match="no system role") as caught:
            chat(client_for(server), model=tiny_folder, messages=messages)
        assert caught.value.param == "messages"


def test_defaults_and_idle_settings_are_accepted(client):
    shared = {"frequency_penalty": 0.0, "presence_penalty": 0, "logit_bias": {}, "user": "u1", "stop": None}
    greedy = complete(
        client, temperature=0, top_p=0.9, seed=1, best_of=1, echo=False, logprobs=None, **shared
    )
    assert [choice.text for choice in complete(client, temperature=0, n=2).choices] == [
        greedy.choices[0].text
    ] * 2
    assert complete(client, temperature=1, top_p=1, extra_body={"beams": 2}).choices
    assert chat(
        client, logprobs=False, response_format={"type": "text"}, store=False, tools=[], **shared
    ).choices


@pytest.mark.parametrize(
    ("ask", "fields", "param"),
    [
        (complete, {"logprobs": 21}, "logprobs"),
        (complete, {"echo": True}, "echo"),
        (complete, {"best_of": 2}, "best_of"),
        (complete, {"prompt": [1, 2]}, "prompt"),
        (complete, {"prompt": ["a"] * 257}, "prompt"),
        (complete, {"extra_body": {"include": ["a"]}}, "include"),
        (chat, {"presence_penalty": 2.5}, "presence_penalty"),
        (chat, {"logit_bias": {"60000": 2}}, "logit_bias"),
        (chat, {"top_logprobs": 2}, "top_logprobs"),
        (chat, {"tools": [{"type": "custom"}]}, "tools[0].type"),
        (chat, {"tool_choice": "required"}, "tool_choice"),
        (
            chat,
            {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"city": "string"}}}]},
            "tools[0].function.parameters",
        ),
        (chat, {"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        (chat, {"max_completion_tokens": 9}, "max_completion_tokens"),
        (chat, {"messages": []}, "messages"),
        (chat, {"messages": [{"role": "tool", "content": "1"}]}, "messages[0].tool_call_id"),
        (
            chat,
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content[0].type",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, ask, fields, param):
    with pytest.raises(openai.BadRequestError) as caught:
        ask(client, **fields)
    assert (caught.value.code, caught.value.param) == ("invalid_request", param)


def test_too_many_logprobs_are_told_the_limit(client):
    with pytest.raises(openai.BadRequestError, match="less than or equal to 20"):
        complete(client, logprobs=21)


@pytest.mark.parametrize(
    ("ask", "fields", "param"),
    [
        (complete, {"prompt": ["a", "word " * 1100]}, "prompt"),
        (complete, {"prompt": "word " * 50_000}, "prompt"),
        (
            complete,
            {
                "prompt": "a " * 1020,
                "max_tokens": 1,
                "extra_body": {"constraints": {"choice": ["b", "b c d e f g"]}},
            },
            "prompt",
        ),
        (chat, {"max_tokens": None, "max_completion_tokens": 2000}, "max_completion_tokens"),
        (chat, {"messages": [{"role": "user", "content": "word " * 1100}], "stream": True}, "messages"),
    ],
)
def test_a_context_overflow_has_openais_code(client, ask, fields, param):
    with pytest.raises(openai.BadRequestError, match="maximum context length is 1024 tokens") as caught:
        ask(client, **fields)
    assert (caught.value.code, caught.value.param) == ("context_length_exceeded", param)


class Place(pydantic.BaseModel):
    city: str = pydantic.Field(max_length=12)
    days: int = pydantic.Field(ge=1, le=9)


class Forecast(pydantic.BaseModel):
    place: Place
    unit: Literal["celsius", "fahrenheit"]


TOOLS = [openai.pydantic_function_tool(Forecast), {"type": "function", "function": {"name": "now"}}]


def test_response_format_gives_a_parsed_value_whole_and_streamed(client):
    fields = {"model": "gpt2", "messages": HELLO, "response_format": Forecast, "max_tokens": 30}
    message = client.chat.completions.parse(**fields).choices[0].message
    assert isinstance(message.parsed, Forecast)
    with client.chat.completions.stream(**fields) as stream:
        assert sum(event.type == "content.delta" for event in stream) > 2
        assert stream.get_final_completion().choices[0].message.parsed == message.parsed
    reply = chat(client, messages=[*HELLO, message, *HELLO], response_format={"type": "json_object"})
    assert isinstance(json.loads(reply.choices[0].message.content), dict)
    assert reply.choices[0].finish_reason == "stop"


def test_a_tool_is_called_whole_and_streamed_and_its_result_is_read(client):
    named = {"type": "function", "function": {"name": "Forecast"}}
    fields = {"model": "gpt2", "messages": HELLO, "tools": TOOLS[:1], "tool_choice": named, "max_tokens": 30}
    [choice] = client.chat.completions.parse(**fields).choices
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == (
        "tool_calls",
        None,
        "Forecast",
    )
    with client.chat.completions.stream(**fields) as stream:
        [streamed] = stream.get_final_completion().choices[0].message.tool_calls
    assert streamed.function.parsed_arguments == Forecast.model_validate_json(call.function.arguments)
    history = [*HELLO, choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Snow."}]
    reply = chat(client, messages=history, tools=TOOLS, tool_choice="none", extra_body=RULE)
    assert "winter" in reply.choices[0].message.content.lower() and not reply.choices[0].message.tool_calls
    assert reply.usage.prompt_tokens > 30
    [any_call] = (
        chat(client, tools=TOOLS, tool_choice="required", max_tokens=30).choices[0].message.tool_calls
    )
    assert (
        set(json.loads(any_call.function.arguments))
        == {"Forecast": {"place", "unit"}, "now": set()}[any_call.function.name]
    )


@pytest.mark.parametrize("calls", [True, False])
def test_a_model_that_is_free_to_call_a_tool_does_as_it_would(calls):
    pieces = [" now", " chat", " advice", " Forecast", "{", "}", " ", " Hi", ".", "Tool:", "Assistant:"]

    def logits_of(tokens):
        wanted = {10: 1 if calls else 2, 11: 8, 8: 9}.get(tokens[-1], 0)  # by the last token
        return np.eye(12)[wanted] * 20

    with servers.app_around(tiny.generator(pieces, logits_of)) as server:
        message = chat(client_for(server), model="tiny", tools=TOOLS).choices[0].message
    if calls:
        assert [(it.function.name, it.function.arguments) for it in message.tool_calls] == [("now", "{}")]
    else:
        assert (message.content, message.tool_calls) == (" Hi.", None)


def test_a_schema_is_refused_where_the_client_put_it(client):
    schema = {"type": "object", "properties": {"a": {"$ref": "#/$defs/missing"}}}
    for fields, param in [
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}, "response_format"),
        (
            {"tools": [TOOLS[1], {"type": "function", "function": {"name": "f", "parameters": schema}}]},
            "tools[1]",
        ),
    ]:
        with pytest.raises(openai.BadRequestError) as caught:
            chat(client, **fields)
        assert caught.value.param.startswith(param) and ".properties.a" in caught.value.param


def test_logprobs_whole_and_streamed(client, server):
    [own] = server.post(
        "/generate", json={"prompt": "The weather is", "max_tokens": 8, "seed": 1, **RULE}
    ).json()["choices"]
    found = complete(client, seed=1, logprobs=2, extra_body=RULE).choices[0].logprobs
    assert "".join(found.tokens) == own["text"] and found.text_offset[:2] == [14, 14 + len(found.tokens[0])]
    assert sum(found.token_logprobs) == pytest.approx(own["logprob"], abs=1e-2)
    assert all(
        len(top) in (2, 3) and token in top
        for token, top in zip(found.tokens, found.top_logprobs, strict=True)
    )
    [choice] = chat(client, seed=1, logprobs=True, top_logprobs=3).choices
    assert "".join(step.token for step in choice.logprobs.content) == choice.message.content
    assert {len(step.top_logprobs) for step in choice.logprobs.content} == {3}
    *_, last = chat(client, seed=1, logprobs=True, top_logprobs=3, stream=True)
    assert last.choices[0].logprobs.content == choice.logprobs.content


def test_a_completion_leads_into_its_suffix(client):
    fields = {"prompt": "He moved to the", "suffix": " of America in 1990."}
    text = complete(client, **fields).choices[0].text
    assert text.endswith("United States")
    streamed = complete(client, **fields, stream=True, temperature=0)
    assert "".join(chunk.choices[0].text for chunk in streamed) == text


def test_every_field_of_the_client_is_known(client):
    for resource, fields in ((client.completions, CompletionRequest), (client.chat.completions, ChatRequest)):
        sent = {
            name for name in inspect.signature(resource.create).parameters if not name.startswith("extra_")
        }
        assert sent - {*fields.model_fields, *fields.INERT} == {"timeout"}


def test_models_and_exceptions(client, server):
    assert client.models.retrieve("gpt2").hmm_states == client.models.list().data[0].hmm_states == 4096
    with pytest.raises(openai.NotFoundError):
        complete(client, model="gpt-4")
    with pytest.raises(openai.AuthenticationError):
        complete(client_for(server, "wrong"))
    with pytest.raises(openai.PermissionDeniedError):
        complete(client, extra_headers={"Origin": "https://example.com"})
    with pytest.raises(openai.BadRequestError, match="max_tokens of 2 would do") as caught:
        complete(client, max_tokens=1, extra_body={"constraints": {"include": ["owl", "fox"]}})
    assert caught.value.code == "unsatisfiable"


def test_a_full_server_a_deadline_and_a_fault_raise_too(gate):
    long = {"model": "tiny", "prompt": "", "seed": 0, "extra_body": {"min_tokens": 8}}
    with servers.app_around(gate.generator, max_requests=1, timeout=2) as server:
        stream = complete(client_for(server), **long, stream=True)
        with pytest.raises(openai.RateLimitError):
            complete(client_for(server), **long)
        with pytest.raises(openai.APIError, match="deadline"):
            list(stream)
    broken = tiny.generator(logits_of=lambda tokens: 1 / 0)
    with servers.app_around(broken) as server, pytest.raises(openai.InternalServerError):
        complete(client_for(server), **long)
