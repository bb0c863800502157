"""A thinking model's reasoning stays apart from its reply, and `chat_template_kwargs` reach its template."""

import pytest
import thinking
from foreword.constraints import check, choice, exclude, include, json_schema
from foreword.decoding import Generator
from foreword.decoding.engine.batch import run_all
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import in_effect, read_request
from foreword.errors import ForewordError
from sentencepiece_model import TEMPLATE
from thinking import REASONING, REPLY

RULE = include("wet") & exclude("cold")  # the reasoning breaks both
CHAT = {"chat": True, "tell": False, "max_tokens": 24}
TAGS = ["added", "special", "spelled"]


def streamed(generator, **fields):
    heard, body = [], {"prompt": "Hi", "constraints": RULE, "stream": True} | CHAT | fields
    made = Generation(generator._model, read_request(body), lambda *piece: heard.append(piece))
    [(_, response)] = run_all([made])
    return response, heard


@pytest.mark.parametrize("opens", [False, True])
@pytest.mark.parametrize("tags", TAGS)
def test_the_constraint_holds_for_the_reply_alone(tags, opens):
    generator = thinking.generator(tags, opens)
    response, heard = streamed(generator, decoding="greedy")
    assert (response.reasoning, response.choices[0].text) == (REASONING, REPLY)
    pieces = [text for index, text in heard if index is None]
    assert "".join(pieces) == REASONING and len(pieces) > 10
    assert "".join(text for _, text in heard[len(pieces) :]) == REPLY
    lm, usage = generator._model.lm, response.usage
    assert lm.read[-1] == f"user: Hi<|end|>assistant:\n<think>\n{REASONING}\n</think>\n\n"
    assert usage.prompt_tokens == len(lm.tokenize(lm.read[0]))
    assert usage.prompt_tokens + usage.reasoning_tokens == len(lm.tokenize(lm.read[-1]))
    assert usage.completion_tokens == usage.reasoning_tokens + len(REPLY)


@pytest.mark.parametrize(
    ("rule", "fields"),
    [
        (RULE, {"seed": 0}),
        (include("owl"), {"seed": 0, "max_tokens": 8}),  # which is forced, and so tried again
        (RULE, {"decoding": "sample", "n": 2, "seed": 0}),
        (RULE, {"beams": 2, "logprobs": 1}),
        (RULE, {"suffix": " So", "particles": 2, "seed": 0}),
        (choice("Dry.", REPLY), {}),
        (json_schema({"type": "boolean"}), {}),
    ],
    ids=str,
)
def test_every_search_follows_one_reasoning(rule, fields):
    generator = thinking.generator()
    response = generator.generate("Hi", rule, **CHAT | fields)
    assert response.to_json()["reasoning"] == REASONING
    assert all(check(written.text, rule).satisfied for written in response.choices)
    first, *later = generator._model.lm.read
    assert set(later) == {f"{first}<think>\n{REASONING}\n</think>\n\n"}


@pytest.mark.parametrize("tags", TAGS)
@pytest.mark.parametrize(("most", "kept"), [(0, None), (4, "The"), (15, "The café is <")])
def test_a_reasoning_that_runs_out_is_closed(tags, most, kept):
    generator = thinking.generator(tags)
    response, heard = streamed(generator, decoding="greedy", max_reasoning_tokens=most)
    assert (response.reasoning, response.choices[0].text) == (kept, REPLY)
    assert "".join(text for index, text in heard if index is None) == (kept or "")
    assert generator._model.lm.read[-1].endswith(f"{kept or '<think>'}\n</think>\n\n")


def test_a_model_that_ends_while_it_reasons_still_replies():
    response = thinking.generator(script="<think>\nHm").generate("Hi", RULE, **CHAT, decoding="greedy")
    assert (response.reasoning, response.choices[0].text) == ("Hm", REPLY)


def test_the_reasoning_gets_only_the_context_that_the_reply_leaves():
    fields = CHAT | {"decoding": "greedy", "min_tokens": 24}
    response = thinking.generator(context=56).generate("Hi", RULE, **fields)
    assert response.reasoning == "The ca"  # 7 tokens, after 20 of prompt, 5 around the tags and 24 of reply
    assert response.usage.prompt_tokens + response.usage.completion_tokens == 56


def test_the_reply_does_not_close_the_reasoning_again():
    generator = thinking.generator(script="<think>\nHm\n</think>\n\nA</think>b.")
    assert "think" not in generator.generate("Hi", **CHAT, decoding="greedy").choices[0].text


@pytest.mark.parametrize(("tags", "script", "passes"), [("added", REPLY, 1), ("spelled", "<to> wet.", 2)])
def test_a_model_may_choose_not_to_reason(tags, script, passes):
    generator = thinking.generator(tags, script=script)
    body = generator.generate("Hi", RULE, **CHAT, decoding="greedy").to_json()
    assert body["choices"][0]["text"] == script and "reasoning" not in str(body)
    assert generator._model.lm.read == ["user: Hi<|end|>assistant:\n"] * passes


def test_a_variable_switches_the_reasoning_off():
    generator, off = thinking.generator(opens=True), {"enable_thinking": False, "unread": 1}
    response = generator.generate("Hi", RULE, **CHAT, decoding="greedy", chat_template_kwargs=off)
    assert (response.reasoning, response.usage.reasoning_tokens) == (None, None)
    assert generator._model.lm.read == ["user: Hi<|end|>assistant:\n<think>\n\n</think>\n\n"]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"chat_template_kwargs": {"chat_template": "Hello"}}, "chat_template_kwargs.chat_template"),
        ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs.messages"),
        ({"chat_template_kwargs": {"tokenize": True}}, "chat_template_kwargs.tokenize"),
        ({"chat_template_kwargs": {"suffix": 1}}, "chat_template_kwargs"),
        ({"chat_template_kwargs": {"suffix": "\ud800"}}, "chat_template_kwargs"),
        ({"chat_template_kwargs": {"suffix": "a" * 100_000}}, "chat_template_kwargs"),
        ({"chat_template_kwargs": "off"}, "chat_template_kwargs"),
        ({"chat_template_kwargs": {"a": 1}, "chat": False}, "chat_template_kwargs"),
        ({"max_reasoning_tokens": -1}, "max_reasoning_tokens"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_value_is_refused(fields, param):
    with pytest.raises(ForewordError) as caught:
        thinking.generator().generate("Hi", **CHAT | fields)
    assert (caught.value.status, caught.value.param) == (400, param)


def test_stored_runs_keep_their_settings():
    assert not {"chat_template_kwargs", "max_reasoning_tokens"} & in_effect(read_request({})).keys()


def test_a_real_network_reads_its_reasoning_before_the_reply(tiny_folder):
    """A random Llama, whose tokenizer is SentencePiece. It never closes its reasoning by itself."""
    llama = Generator.load(tiny_folder)
    llama._model.lm.tokenizer.chat_template = TEMPLATE + "{{ ' <think>' if enable_thinking }}"
    fields = CHAT | {"decoding": "greedy", "chat_template_kwargs": {"enable_thinking": True}}
    short, long = (llama.generate("Hi", include("dog"), **fields, max_reasoning_tokens=n) for n in (3, 12))
    assert long.reasoning.startswith(short.reasoning) and long.reasoning != short.reasoning
    assert short.choices[0].matches and long.choices[0].matches
    assert short.choices[0].logprob != long.choices[0].logprob


def test_the_command_streams_the_reasoning_to_standard_error(run, monkeypatch):
    monkeypatch.setattr("foreword.app.cli.generate_command._load", lambda *_: thinking.generator()._model)
    flags = ["generate", "Hi", "--chat", "--stream", "--temperature", 0, "--logit-bias", '{"1": -100}']
    status, out, error = run(*flags, "--max-reasoning-tokens", 4)
    assert (status, out) == (0, REPLY + "\n") and error.endswith("The\n\n")
    assert "The" not in run(*flags, "--chat-template-kwargs", '{"enable_thinking": false}')[2]
