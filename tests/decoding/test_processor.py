import pytest
import torch
from foreword.constraints import check, ends_with, exclude, include
from foreword.decoding import ConstraintLogitsProcessor, Generator
from foreword.errors import InvalidRequest, Unsatisfiable
from foreword.lm.pretrained import load_pretrained
from foreword.store import store
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = ["The old sailor finds a", "A", "My sister paints the bo"]
MODES = [
    {"do_sample": False},
    {"do_sample": True, "top_k": 3, "temperature": 2.0, "num_return_sequences": 2},
    {"num_beams": 4, "num_return_sequences": 3},
    {"num_beams": 3, "do_sample": True},
]
RULES = [
    include("dog", "é") & exclude("boat", "a map"),
    include("snow") & ends_with(" ball."),
    include(*"abcdefghijkl"),  # too large for one table
]


@pytest.fixture(scope="module")
def parts(tiny_folder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder, padding_side="left", pad_token="</s>")
    return Generator.load(tiny_folder), AutoModelForCausalLM.from_pretrained(tiny_folder), tokenizer


def completions(network, tokenizer, prompts, processor, steps, **mode):
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    torch.manual_seed(0)
    options = {
        "max_new_tokens": steps,
        "logits_processor": [processor],
        "pad_token_id": tokenizer.pad_token_id,
    }
    rows = network.generate(**inputs, **options, **mode)
    for index, row in enumerate(rows):
        prompt = prompts[index * len(prompts) // len(rows)]
        whole = tokenizer.decode(row, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        assert whole.startswith(prompt)
        yield prompt, whole[len(prompt) :]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rule", RULES)
def test_the_guarantee_holds_in_left_padded_batches(parts, rule, mode):
    generator, network, tokenizer = parts
    processor = ConstraintLogitsProcessor(generator, rule, 24)
    for prompt, text in completions(network, tokenizer, PROMPTS, processor, 24, **mode):
        assert check(text, rule, prompt).satisfied, text


def test_more_beams_than_texts_still_returns_a_good_one(parts):
    generator, network, tokenizer = parts
    processor = ConstraintLogitsProcessor(generator, {"regex": " dog"}, 2)
    assert list(completions(network, tokenizer, ["A"], processor, 2, num_beams=8)) == [("A", " dog")]


def test_one_processor_serves_calls_in_turn_even_on_its_own_output(parts):
    generator, network, tokenizer = parts
    processor, prompt = ConstraintLogitsProcessor(generator, {"regex": " dog snow"}, 6), "A"
    for _ in range(3):
        [(_, text)] = completions(network, tokenizer, [prompt], processor, 6, do_sample=False)
        assert text == " dog snow"
        prompt += text


def test_it_agrees_with_the_generator_on_real_gpt2(gpt2):
    rule = include("winter", "lake") & exclude("cold")
    network, tokenizer = load_pretrained(store.find("gpt2"), torch.device("cpu"))
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    processor = ConstraintLogitsProcessor(gpt2, rule, 12, strength=1)
    found = dict(completions(network, tokenizer, ["The weather is", "We"], processor, 12, do_sample=False))
    assert all(check(text, rule, prompt).satisfied for prompt, text in found.items())
    fields = {"decoding": "greedy", "max_tokens": 12, "strength": 1, "finish": "anywhere"}
    assert found["We"] == gpt2.generate("We", rule, **fields).choices[0].text


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_is_made_from_the_users_own_model_and_leaves_that_as_it_was(parts, tiny_folder, home, dtype):
    network, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_folder, dtype=dtype), parts[2]
    modules, logits = list(network.modules()), network(torch.tensor([[1, 5, 9]])).logits
    processor = ConstraintLogitsProcessor.from_model(network, tokenizer, RULES[0], 24, min_new_tokens=9)
    assert list(network.modules()) == modules and network(torch.tensor([[1, 5, 9]])).logits.equal(logits)
    for prompt, text in completions(network, tokenizer, PROMPTS, processor, 24, do_sample=True):
        assert check(text, RULES[0], prompt).satisfied, text
    with pytest.raises(InvalidRequest, match="tokenizer"):
        ConstraintLogitsProcessor.from_model(network, tokenizer, RULES[0], 24, hmm="gpt2")


def test_faults_are_named(parts):
    generator, network, tokenizer = parts
    with pytest.raises(Unsatisfiable):
        list(completions(network, tokenizer, ["A"], ConstraintLogitsProcessor(generator, RULES[0], 1), 1))
    with pytest.raises(InvalidRequest, match="vocabulary has 9 tokens"):
        ConstraintLogitsProcessor(generator, RULES[0], 8)(torch.tensor([[1]]), torch.zeros(1, 9))
