"""The official `openai` client, against real servers."""

import inspect

import openai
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
        (complete, {"prompt": ["a", "word " * 1100]}, "prompt"),
        (complete, {"extra_body": {"include": ["a"]}}, "include"),
        (chat, {"presence_penalty": 0.5}, "presence_penalty"),
        (chat, {"logit_bias": {"1": 2}}, "logit_bias"),
        (chat, {"top_logprobs": 2}, "top_logprobs"),
        (chat, {"tools": [{"type": "custom"}]}, "tools[0].type"),
        (chat, {"tool_choice": "required"}, "tool_choice"),
        (chat, {"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        (chat, {"max_completion_tokens": 9}, "max_completion_tokens"),
        (chat, {"max_tokens": None, "max_completion_tokens": 2000}, "max_completion_tokens"),
        (chat, {"messages": []}, "messages"),
        (chat, {"messages": [{"role": "tool", "content": "1"}]}, "messages[0].tool_call_id"),
        (
            chat,
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content[0].type",
        ),
        (chat, {"messages": [{"role": "user", "content": "word " * 1100}], "stream": True}, "messages"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, ask, fields, param):
    with pytest.raises(openai.BadRequestError) as caught:
        ask(client, **fields)
    assert (caught.value.code, caught.value.param) == ("invalid_request", param)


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
