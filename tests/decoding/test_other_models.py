"""Models that are not GPT-2, and that come with no HMM."""

import pytest
import torch
from foreword.constraints import check, exclude, include
from foreword.decoding import Generator
from foreword.decoding.prompting import prompted
from foreword.decoding.request import read_request
from foreword.errors import InvalidRequest, NotFound
from foreword.lm import first_use
from foreword.lm.chat import Message
from transformers import AutoModelForCausalLM, AutoTokenizer

RULE = include("dog", "café", "🎉") & exclude("the")


@pytest.fixture(scope="module")
def llama(tiny_folder):
    return Generator.load(tiny_folder)


@pytest.mark.parametrize("fields", [{"decoding": "greedy"}, {"beams": 4}, {"seed": 0, "n": 8}])
def test_sentencepiece_text_is_what_the_tokenizer_decodes(llama, tiny_folder, fields):
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)
    prompt = tokenizer.encode("A child", add_special_tokens=False)
    for choice in llama.generate("A child", RULE, **fields).choices:
        assert check(choice.text, RULE, "A child").satisfied
        assert max(choice.token_ids) < len(tokenizer)
        assert tokenizer.decode(prompt + choice.token_ids) == "A child" + choice.text


def test_a_chat_completion_follows_the_template_not_the_prompt(llama):
    assert llama._model.lm.encode("Hi", True)[0] == "<s>user: Hi<|end|><s>assistant:"
    assert llama.generate("Hi", {"regex": "dog", "include": ["dog"]}, chat=True).choices[0].text == "dog"


def test_every_end_token_ends_a_text_and_padding_is_never_written(llama):
    vocabulary = llama._model.lm.vocabulary
    assert len(vocabulary) == 384 and vocabulary.end_tokens == [2, 350]
    assert not any(vocabulary.spellings[350:]) and not any(vocabulary.spellings[:3])


def test_logprob_over_the_cache_equals_one_full_pass(llama, tiny_folder):
    network, prompt = (
        AutoModelForCausalLM.from_pretrained(tiny_folder),
        llama._model.lm.encode("A child", False)[1],
    )
    for choice in llama.generate("A child", RULE, beams=5, n=5).choices:
        with torch.no_grad():
            logits = network(torch.tensor([prompt + choice.token_ids])).logits[0, len(prompt) - 1 : -1]
        expected = logits.log_softmax(-1)[range(len(logits)), choice.token_ids].sum().item()
        assert choice.logprob == pytest.approx(expected, abs=1e-2)


def test_the_dense_back_end_writes_the_same_text(llama, tiny_folder):
    dense = Generator.load(tiny_folder, backend="dense").generate("A", RULE, beams=3)
    sparse = llama.generate("A", RULE, beams=3)
    assert dense.choices[0].text == sparse.choices[0].text
    assert dense.constraint_logprob == pytest.approx(sparse.constraint_logprob, abs=1e-3)


def test_the_first_use_makes_an_hmm_once_and_says_how_to_get_a_better_one(
    tiny_folder, home, caplog, monkeypatch
):
    Generator.load(tiny_folder)
    assert "foreword distill" in caplog.text and len(list(home.glob("first-use/*"))) == 1
    monkeypatch.delattr(first_use, "Sampler")
    assert Generator.load(tiny_folder).generate("", include("dog")).choices[0].matches


def test_a_prompt_past_the_context_is_refused(llama):
    with pytest.raises(InvalidRequest, match="context length is 96 tokens") as caught:
        llama.generate("x " * 200)
    assert caught.value.param == "prompt"


def test_an_unknown_model_lists_the_known():
    with pytest.raises(NotFound, match="gpt2-commongen"):
        Generator.load("gtp2")


def test_a_description_gives_way_to_a_reply_that_just_fits(llama):
    fields = {"chat": True, "explain": True, "decoding": "greedy", "stop": " "}
    room = llama._model.lm.context - len(llama._model.lm.encode("Hi", True)[1])
    assert llama.generate("Hi", include("dog"), max_tokens=4, **fields).told
    assert llama.generate("Hi", include("dog"), max_tokens=room, **fields).told is None
    with pytest.raises(InvalidRequest, match="context"):
        llama.generate("Hi", include("dog"), max_tokens=room, tell=True, **fields)


def test_a_told_chat_gets_a_system_message_unless_it_has_one_or_its_template_takes_none(tiny_folder):
    model, rule = Generator.load(tiny_folder)._model, include("dog")
    model.lm.context = 512

    def read(*messages, **fields):
        return prompted(model, read_request({"chat": True, **fields}), rule, messages).text

    assert read().startswith("<s>system: You are a professional writer.") and "system" not in read(tell=False)
    assert "writer" not in read(Message("system", "Be brief."), Message("user", "Hi"))
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    model.lm.tokenizer.chat_template = refusal + model.lm.tokenizer.chat_template
    assert read().startswith("<s>user: Your answer must")
