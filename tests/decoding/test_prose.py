"""Real models write whole words and whole sentences. Rules that decoding never reads judge them."""

import random
import re

import pytest
from foreword.constraints import characters, check, exclude, include, regex, sentences, words
from foreword.decoding import Generator
from foreword.decoding.engine.batch import run_all
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import read_request
from foreword.evaluation.quality.faults import find_faults

CAPITAL = "What is the capital of France?"


@pytest.fixture(scope="module")
def chat():
    """A model that Foreword knows only by its id."""
    return Generator.load("HuggingFaceTB/SmolLM2-135M-Instruct")


def text_of(generator, prompt, rule=None, **fields):
    return generator.generate(prompt, rule, **fields).choices[0].text


def test_a_prompt_that_ends_in_a_space_goes_on_as_without_it(gpt2):
    bare, spaced = (text_of(gpt2, f"The capital of France is{end}", max_tokens=12) for end in ("", " "))
    assert bare.split()[:4] == spaced.split()[:4] and not spaced.startswith(" ")


@pytest.mark.parametrize("fields", [{"decoding": "greedy"}, {"suffix": "\n    return result\n", "seed": 0}])
def test_a_prompt_that_ends_in_an_indent_is_not_indented_again(chat, fields):
    assert text_of(chat, "def add(a, b):\n    ", max_tokens=8, **fields)[0] != " "


def test_a_prompt_that_ends_inside_a_word_has_it_finished(gpt2):
    assert text_of(gpt2, "The President of the United Sta", max_tokens=4).startswith("tes")
    assert text_of(gpt2, "The President of the", decoding="greedy", max_tokens=2) == " United States"


@pytest.mark.parametrize(
    ("prompt", "ban", "stem"),
    [
        (("The closest planet to the Sun is Mercury. " * 3).removesuffix(" Mercury. "), "Mercury", "Mercury"),
        ("Made from bamboo, this is an eco", "eco-friendly", "friendly"),
        (
            "Our cream is clinically proven to work. Our serum is clinically proven to work. Our lotion is",
            "clinically proven",
            "proven",
        ),
    ],
)
def test_a_ban_gives_another_word(gpt2, prompt, ban, stem):
    text = text_of(gpt2, prompt, exclude(ban), decoding="greedy", max_tokens=8)
    assert stem not in text and not find_faults(text, exclude(ban), prompt)


def test_a_decimal_or_an_initialism_ends_no_sentence(gpt2):
    prompt = "The ticket costs 8.5 euros. " * 2 + "The ticket costs"
    assert text_of(gpt2, prompt, sentences(max=1)) == " 8.5 euros."
    text = text_of(gpt2, "WASHINGTON (Reuters) - The", sentences(max=1), decoding="greedy")
    assert re.fullmatch(r" U\.S\.( \S+){6,} \w+\.", text)


def test_a_limit_on_characters_gives_a_shorter_sentence(gpt2):
    rule = sentences(max=1) & characters(max=40)
    [choice] = gpt2.generate("The researchers found that", rule, decoding="greedy", explain=True).choices
    assert choice.text.endswith(".") and choice.explain[-1].lm_probability > 0.02


def test_the_model_chooses_among_fixed_texts(gpt2):
    prompt = "France: Paris\nItaly: Rome\nSpain: Madrid\nIceland:"
    for fields in ({}, {"decoding": "greedy"}, {"seed": 0}):
        assert text_of(gpt2, prompt, regex(" (Reykjavik|London)"), **fields) == " Reykjavik"


@pytest.mark.parametrize("keywords", [("kettle", "mug"), ("frisbee", "dog", "catch")])
def test_keywords_stand_in_sentences_and_not_in_a_heading(gpt2, keywords):
    text = text_of(gpt2, "", include(*keywords))
    assert not find_faults(text, include(*keywords)) and "\n" not in text
    assert all(word in text for word in keywords[1:])  # in lower case, and so in no name


def test_a_long_text_is_ordinary_words_with_no_max_tokens_given(gpt2):
    rule = include("winter", "lake", "garden") & words(60, 80)
    text = text_of(gpt2, "The story begins", rule, beams=4)
    assert 60 <= len(text.split()) <= 80 and max(map(len, text.split())) < 18
    assert not find_faults(text, rule, "The story begins")


def test_finish_anywhere_uses_every_token_and_sentence_ends_well(gpt2):
    fields = {"decoding": "greedy", "max_tokens": 20}
    [cut] = gpt2.generate("When I opened the door,", finish="anywhere", **fields).choices
    whole = text_of(gpt2, "When I opened the door,", **fields)
    assert len(cut.token_ids) == 20 and "chopped" in find_faults(cut.text)
    assert cut.text.startswith(whole) and not find_faults(whole)


@pytest.mark.measurement
@pytest.mark.parametrize(("finish", "most", "least"), [("anywhere", 10, 100), ("sentence", 32, 90)])
def test_greedy_decoding_leaves_alone_a_model_that_complies(gpt2, finish, most, least):
    rng = random.Random(0)
    subjects = ["My aunt", "The mayor", "A new study", "Our team", "The old house"]
    prompts = [f"{who} {verb}" for who in subjects for verb in ("was", "has", "will", "never", "said")]
    fields = {"decoding": "greedy", "max_tokens": most, "tell": False, "finish": finish}
    own = [each.choices[0].text for each in gpt2.generate_batch({"prompt": p, **fields} for p in prompts)]
    cases = []
    for prompt, text in zip(prompts, own, strict=True):
        found = re.findall(r"(?<= )[a-z]+(?=[ ,.])", text)
        rules = [
            include(rng.choice(found)),
            include(*rng.sample(found, min(len(found), 2))),
            words(max=len(text.split()) + 1),
        ]
        cases += [(prompt, rule, text) for rule in (*rules, include(found[-1]) & exclude("zebra"))]
    assert len(cases) == 100 and all(check(text, rule, prompt).satisfied for prompt, rule, text in cases)
    responses = gpt2.generate_batch({"prompt": p, "constraints": rule, **fields} for p, rule, _ in cases)
    same = sum(r.choices[0].text == text for r, (*_, text) in zip(responses, cases, strict=True))
    print(f"{same} of 100 are left alone")
    assert same >= least


def test_a_stream_is_whole_prose_too(gpt2):
    rule, heard = include("kite", "beach") & words(max=18), []
    request = read_request({"prompt": "On Sunday we", "constraints": rule, "stream": True, "seed": 0})
    [(_, response)] = run_all([Generation(gpt2._model, request, lambda _, piece: heard.append(piece))])
    text = response.choices[0].text
    assert len(heard) > 1 and "".join(heard) == text and not find_faults(text, rule, "On Sunday we")


def test_a_real_chat_model(chat):
    rule = include("harbour", "lantern") & exclude("the") & words(max=25)
    response = chat.generate("Write a sentence about boats.", rule, chat=True, decoding="greedy")
    assert check(response.choices[0].text, rule).satisfied
    assert response.usage.prompt_tokens > 20 and "<|" not in response.choices[0].text


def test_a_chat_model_is_told_and_hardly_forced(chat):
    rule, fields = include("Seine") & sentences(max=1), {"chat": True, "explain": True, "seed": 0}
    told = chat.generate("Describe Paris.", rule, **fields)
    untold = chat.generate("Describe Paris.", rule, tell=False, decoding="greedy", chat=True, explain=True)
    assert told.told == 'Your answer must use "Seine" and be one sentence.' and untold.told is None
    assert told.usage.prompt_tokens > untold.usage.prompt_tokens
    assert not find_faults(told.choices[0].text, rule, chat=True) and told.choices[0].forcing < 5


def test_a_ban_in_a_chat_leaves_real_words(chat):
    text = text_of(chat, CAPITAL, exclude("the"), chat=True, decoding="greedy", max_tokens=12)
    assert "Paris" in text and "the" not in text.lower()


def test_min_tokens_brings_no_filler(chat):
    fields = {"chat": True, "decoding": "greedy", "min_tokens": 14, "max_tokens": 16}
    [choice] = chat.generate(CAPITAL, words(max=6), **fields).choices
    assert choice.text == "The capital of France is Paris." and len(choice.token_ids) == 14


def test_a_minimum_of_characters_still_ends_properly(chat):
    rule = sentences(max=1) & characters(min=40)
    text = text_of(chat, CAPITAL, rule, chat=True, decoding="greedy", max_tokens=16)
    assert re.fullmatch(r"The capital of France is Paris[\w ,]+\w\.", text)
