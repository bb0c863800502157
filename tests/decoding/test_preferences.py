"""What is told, how many tokens are allowed, and when a text is written again, on tiny models."""

import numpy as np
import pytest
import tiny
from foreword.constraints import characters, ends_with, exclude, include, regex, sentences, words
from foreword.constraints.parse import parse
from foreword.decoding.budget import default_max_tokens
from foreword.decoding.engine import batch
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import read_request
from foreword.decoding.search.endings import unclosed
from foreword.decoding.search.flaws import Flaws
from foreword.decoding.search.hypothesis import Hypothesis
from foreword.decoding.telling import description, told_messages
from foreword.errors import InvalidRequest
from foreword.lm.chat import Message


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (include("kite") & words(max=9), 'use "kite" and be at most 9 words long'),
        (sentences(2, 3) & exclude("cold"), "be 2 to 3 sentences long"),
        (ends_with(" Bye."), 'end with the exact words "Bye."'),
        (exclude("cold") & regex("a+"), None),
    ],
)
def test_a_constraint_in_words(rule, said):
    assert description(rule) == (f"Your answer must {said}." if said else "")


def test_the_description_joins_the_users_last_message():
    chat = [Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "A poem")]
    assert told_messages(chat, words(max=9)) == [
        *chat[:2],
        Message("user", "A poem\n\nYour answer must be at most 9 words long."),
    ]


def test_a_model_that_cannot_be_told_says_so():
    with pytest.raises(InvalidRequest, match="needs a chat"):
        tiny.generator().generate("", include("a"), tell=True)


@pytest.mark.parametrize(
    ("rule", "chat", "tokens"),
    [
        (None, False, 32),
        (None, True, 256),
        (include("kite"), False, 48),
        (words(60, 80), False, 128),
        (words(min=300), True, 458),
        (characters(max=100_000), False, 32),
    ],
)
def test_max_tokens_follows_from_the_constraint(rule, chat, tokens):
    assert default_max_tokens(parse(rule), 0, chat) == tokens


@pytest.mark.parametrize(
    ("text", "depth"), [('He said, "go (now', 2), ('"Go," he said.', 0), ('a 12" disc', 0), ("1) one", 0)]
)
def test_open_quotes_and_brackets_are_counted(text, depth):
    assert unclosed(text) == depth


@pytest.mark.parametrize(
    ("text", "chat", "flawed"),
    [
        ("Dog owners throw a frisbee.", False, False),
        ("They live in Dog River.", False, True),
        ("A frisbee.\n\nA dog.", False, True),
        ("Dear Ann,\n\nMy Dog has a frisbee.", True, False),
        ("We saw frisbee, dog.", True, True),
        ("The frisbee is a toy.", True, True),
        ('It has the word "dog" in it.', True, True),
    ],
)
def test_flaws(text, chat, flawed):
    flaws = Flaws(include("dog", "frisbee"), "", told=chat, chat=chat)
    assert bool(flaws(Hypothesis(None, spelled=text.encode()))) == flawed


@pytest.mark.parametrize(
    ("text", "flawed"),
    [
        (" the dog and the cat were in the park, and they were wet.", False),
        (" the dog saw two more dogs.", True),
        (" Friday is near, so walk the dog by Friday.", True),
        (" the dog ran," + " and" * 30 + " the dog sat.", False),
    ],
)
def test_a_model_that_read_the_keywords_should_not_reuse_a_content_word(text, flawed):
    trained, plain = (Flaws(include("dog"), "I know", False, False, it) for it in (True, False))
    written = Hypothesis(None, spelled=text.encode())
    assert bool(trained(written)) == flawed and not plain(written)


def generation(logits_of, **fields):
    model = tiny.generator(["a", " b", " a", "."], logits_of)._model
    model.lm.has_chat_template, model.lm.encode = True, lambda *_: ("", [])
    body = {"constraints": include("b"), "chat": True, "seed": 0, "max_tokens": 8} | fields
    return Generation(model, read_request(body))


def scripted(tokens):
    return 30.0 * (np.arange(5) == (1, 2, 4, 0)[min(len(tokens), 3)])


def reluctant(tokens):
    return np.array([0, 0, -40.0, 0, 0])


def test_only_a_forced_text_is_written_again():
    willing, forced = generation(scripted), generation(reluctant)
    outcomes = dict(batch.run_all([willing, forced]))
    assert outcomes[0].choices[0].text == "a b." and (willing.rows, forced.rows) == (4, 12)


def test_wider_attempts_wait_for_room_in_the_batch():
    together, generations = batch.Batch(), [generation(reluctant, seed=seed) for seed in range(16)]
    for tag, each in enumerate(generations):
        assert together.has_room_for(each)
        together.add(tag, each)
    outcomes = {}
    while together:
        outcomes |= together.step()
        assert sum(each.rows for each in generations if each.searching and not each.response) <= batch.ROWS
    [(_, alone)] = batch.run_all([generation(reluctant, seed=15)])
    assert len(outcomes) == 16 and outcomes[15].choices == alone.choices


def test_under_a_vocabulary_an_unlisted_word_is_not_finished_as_another():
    def logits_of(tokens):  # it wants " rainy", and would settle for " wet"
        after = {(): [0, 12, 0, 0, 0, 9, 0], (1,): [0, 0, 12, 3, 0, 0, 0]}
        return np.array(after.get(tokens, [12, 0, 0, 0, 0, 0, 0]), float)

    generator = tiny.generator([" ra", "iny", "ther", " rather", " wet", "."], logits_of)
    fields = {"decoding": "greedy", "strength": 0.0, "finish": "anywhere", "max_tokens": 3}
    assert generator.generate("", {"vocabulary": ["rather", "wet"]}, **fields).choices[0].text == " wet"


def test_a_dictated_token_is_spared_every_penalty(gpt2):
    rule = {"starts_with": "Hello, my dear friend", "words": {"max": 9}}
    generation = Generation(gpt2._model, read_request({"constraints": rule}))
    generation.compile()
    expander, [hello, comma] = generation._expander, gpt2._model.lm.tokenize("Hello,")
    text = Hypothesis(expander.start.state.advance([hello]), spelled=b"Hello", last=hello)
    logits = np.zeros((1, len(gpt2._model.lm.vocabulary)), np.float32)
    logits[0, gpt2._model.lm.vocabulary.end_tokens] = 20  # the model wants to end
    [bias] = expander.preferences.steer([text], logits).bias
    assert bias[comma] == 0 and np.delete(bias, comma).max() < -20
