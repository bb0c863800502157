"""The llama.cpp back end, against the same models as `transformers` runs them."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import servers
import torch
from foreword.constraints import check
from foreword.decoding import Generator
from foreword.decoding.loading import load_model
from foreword.errors import ForewordError, InvalidRequest
from foreword.lm.backends import load_language_model
from foreword.lm.chat import Message
from foreword.lm.sampler import Sampler
from foreword.lm.sequence_group import forward
from foreword.store import store
from gguf_models import convert, write_mamba
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

pytestmark = pytest.mark.skipif(
    not find_spec("llama_cpp") and not os.environ.get("CI"), reason="needs llama-cpp-python"
)
CPU = torch.device("cpu")


def language_model(path):
    return load_language_model(store.find(str(path)), CPU)


@pytest.fixture(scope="module")
def tiny_file(tiny_folder, tmp_path_factory):
    return convert(tiny_folder, tmp_path_factory.mktemp("gguf") / "tiny.gguf")


@pytest.fixture(scope="module")
def tiny(tiny_file):
    return Generator.load(tiny_file)


@pytest.fixture(scope="module")
def smol_folder():
    return snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )


@pytest.fixture(scope="module")
def smol(smol_folder, tmp_path_factory):
    """In eight bits, with the shipped HMM: it has the vocabulary of its larger sibling."""
    path = convert(smol_folder, tmp_path_factory.mktemp("gguf") / "smol.gguf", "Q8_0")
    yield Generator(load_model(store.find(str(path)), CPU, None, store.find("smollm2").part(store.HMM)))
    path.unlink()


@pytest.mark.parametrize("room", ["ample", "few sequences", "few cells"])
@pytest.mark.parametrize("kind", ["llama", "mamba"])
def test_groups_that_branch_guess_and_rewind_equal_full_passes(
    kind, room, tiny_file, tiny_folder, tmp_path, monkeypatch
):
    path = tiny_file if kind == "llama" else write_mamba(tiny_folder, tmp_path / "mamba.gguf")
    if kind == "llama":
        network = AutoModelForCausalLM.from_pretrained(tiny_folder).requires_grad_(False)
    else:
        alone = language_model(path)

    def expected(row):
        return network(torch.tensor([row])).logits[0, -1] if kind == "llama" else alone.begin(row).logits[0]

    if room == "few sequences":
        monkeypatch.setattr("llama_cpp.llama_max_parallel_sequences", lambda: 3)
    if room == "few cells":
        monkeypatch.setenv("FOREWORD_CACHE_TOKENS", "256")
        monkeypatch.setattr("foreword.lm.gguf.context._SPARE", 0)
    lm, rng, groups = language_model(path), np.random.default_rng(0), {}
    for step in range(24):
        if step in (0, 3, 5, 7, 9):
            prompt = rng.integers(384, size=1 + 5 * step).tolist()
            groups[lm.begin(prompt)] = prompt, [prompt], [[]]
        if step % 4 != 2 and (room != "few cells" or step < 10):  # or else each has a pass to itself
            forward(groups)
        for group, (prompt, rows, guesses) in groups.items():
            np.testing.assert_allclose(group.logits, [expected(row) for row in rows], atol=0.05)
            if rng.random() < 0.1:
                group.rewind()
                rows, guesses = [prompt], [[]]
            parents = rng.integers(len(rows), size=rng.integers(1, 4)).tolist()
            if all(guesses) and rng.random() < 0.7:
                tokens, guesses = [guesses[at][0] for at in parents], [guesses[at][1:] for at in parents]
            else:
                tokens = rng.integers(384, size=len(parents)).tolist()
                guesses = rng.integers(384, size=(len(parents), rng.integers(4))).tolist()
            group.advance(parents, tokens, guesses)
            rows = [[*rows[parent], token] for parent, token in zip(parents, tokens, strict=True)]
            groups[group] = prompt, rows, guesses


def test_requests_share_passes_and_no_token_is_read_twice(tiny, monkeypatch):
    context, passes = tiny._model.lm._context, []
    run = context._run
    monkeypatch.setattr(context, "_run", lambda entries: passes.append(len(entries)) or run(entries))
    body = {"prompt": "A child", "min_tokens": 8, "max_tokens": 8, "beams": 4, "finish": "anywhere"}
    responses = tiny.generate_batch([body, body])
    assert passes == [2 * responses[0].usage.prompt_tokens] + [8] * 7


def test_a_seed_gives_the_same_text_again_and_threads_may_share_a_model(tiny):
    def text(seed):
        return tiny.generate("A", {"include": ["dog"]}, seed=seed, max_tokens=12, n=2).choices[0].text

    first = [text(seed) for seed in range(4)]
    assert [text(seed) for seed in reversed(range(4))] == first[::-1] and len(set(first)) > 1
    with ThreadPoolExecutor(4) as pool:
        assert all(check(it, {"include": ["dog"]}, "A").satisfied for it in pool.map(text, range(4)))


def test_sentencepiece_tokens_spell_what_they_do_in_transformers(tiny, tiny_folder):
    theirs = language_model(tiny_folder)
    assert tiny.vocabulary.spellings == theirs.vocabulary.spellings
    assert tiny.vocabulary.end_tokens == theirs.vocabulary.end_tokens
    text, tokens = tiny._model.lm.encode("Hi", True)
    assert text == theirs.encode("Hi", True)[0] and tokens[0] == theirs.start != tokens[1]
    assert tiny._model.lm.encode("", False)[1] == [theirs.start]


@pytest.mark.parametrize(
    "rule",
    [
        {"include": ["dog", "café", "🎉"], "ordered": True, "exclude": ["the"]},
        {"starts_with": "The", "ends_with": "map.", "words": {"max": 6}, "characters": {"max": 60}},
        {"regex": r" \d{3}-[a-c]+"},
        {"choice": ["a red ball", "a red map", "snow"]},
        {"sequence": ["The ", {"include": ["dog"]}, " finds ", {"words": {"max": 2}}, "."]},
        {"vocabulary": ["the", "dog", "boat"], "sentences": {"max": 1}},
        {"any_of": [{"include": ["dog"]}, {"include": ["boat"]}], "not": {"include": ["a"]}},
        {"json_schema": {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}},
    ],
)
def test_every_constraint_with_every_search(tiny, rule):
    searches = [{"decoding": "greedy"}, {"seed": 0, "n": 2}, {"beams": 3}, {"particles": 3, "seed": 0}]
    for fields in [*searches, {"suffix": " and more", "particles": 2}, {"seed": 0, "logprobs": 2}]:
        for choice in tiny.generate("", rule, max_tokens=24, **fields).choices:
            assert check(choice.text, rule).satisfied, fields


def test_more_beams_than_llama_cpp_has_sequences(tiny):
    choices = tiny.generate("A", {"include": ["dog"]}, beams=80, n=80, max_tokens=5).choices
    assert len({tuple(choice.token_ids) for choice in choices}) == 80


def test_smollm2_reads_and_predicts_as_it_does_in_transformers(smol, smol_folder):
    lm, tokenizer = smol._model.lm, AutoTokenizer.from_pretrained(smol_folder)
    turns = [{"role": "user", "content": "Naïve cafés in 京都 cost $1,250 🎉. Name one."}]
    text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
    tokens = tokenizer.encode(text)
    assert lm.encode([Message(**turns[0])], True) == (text, tokens)
    network = AutoModelForCausalLM.from_pretrained(smol_folder, dtype=torch.float32).requires_grad_(False)
    theirs = network(torch.tensor([tokens]), logits_to_keep=1).logits[0, -1].log_softmax(0)
    ours = torch.from_numpy(lm.begin(tokens).logits[0]).log_softmax(0)
    assert theirs.exp() @ (theirs - ours) < 0.02


def test_smollm2_answers_in_the_service(smol):
    def reply(question, **fields):
        body = {"messages": [{"role": "user", "content": question}], "max_tokens": 24, "seed": 0, **fields}
        return client.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]

    with servers.app_around(smol) as client:
        cities = {"choice": ["It is Rome.", "It is Paris.", "It is Oslo."]}
        assert reply("What is the capital of France?", constraints=cities, tell=False) == "It is Paris."
        rule = {"include": ["harbour"], "exclude": ["the"]}
        assert check(reply("Write a sentence about boats.", constraints=rule, particles=2), rule).satisfied
        body = {"prompt": "One, two, three,", "decoding": "greedy", "max_tokens": 4, "stream": True}
        with client.stream("POST", "/generate", json=body | {"finish": "anywhere"}) as stream:
            events = [event for event in servers.events(stream) if "text" in event]
        assert "".join(event["text"] for event in events) == " four, five,"


def test_the_benchmark_gives_both_sides_the_same_work(smol, monkeypatch, run):
    from foreword.evaluation.speed import quantised

    monkeypatch.setattr(quantised, "_CASES", [(8, 40)])
    monkeypatch.setattr("foreword.evaluation.speed.run.load_model", lambda *_: smol._model)
    status, printed, _ = run("bench", "--model", smol.name, "--only", "gguf", "--rounds", 1)
    assert status == 0 and "÷ llama.cpp's own" in printed and "| 8      | 40    |" in printed
    with quantised.sampling(lm := smol._model.lm) as sample:
        group = lm.begin([lm.start])
        for token in sample(3, 1, 0):
            assert group.logits[0].argmax() == token
            group.advance([0], [token])
    assert "must be a GGUF file" in run("bench", "--only", "gguf")[2]


def test_the_command_needs_only_the_file(tiny_file, tmp_path, run):
    (blob := tmp_path / "sha256-0a1b").symlink_to(tiny_file)  # as Ollama names it
    status, printed, _ = run("generate", "--model", blob, "A", "-i", "dog", "--json")
    assert status == 0 and "dog" in json.loads(printed)["choices"][0]["text"].lower()


def test_llama_cpp_prints_nothing(tiny_file, capfd):
    assert language_model(tiny_file).begin([1]).logits.shape == (1, 384) and capfd.readouterr() == ("", "")


def test_samples_are_drawn_no_more_at_once_than_there_are_sequences(tiny_file, monkeypatch):
    monkeypatch.setattr("llama_cpp.llama_max_parallel_sequences", lambda: 3)
    sampler, passes = Sampler(lm := language_model(tiny_file), top=1), []
    run, prompts = lm._context._run, [[1, 5], [1, 7]]
    monkeypatch.setattr(lm._context, "_run", lambda entries: passes.append(len(entries)) or run(entries))
    samples = sampler.draw(prompts, 5, 6, seed=0)
    assert len(samples.lengths) == 10 and max(passes) == 3 and samples.hidden.std(0).any()
    likeliest = [lm.begin(prompt).logits[0].argmax() for prompt in prompts]
    assert samples.top_tokens[samples.firsts, 0].tolist() == np.repeat(likeliest, 5).tolist()


def test_it_can_be_given_an_hmm_but_cannot_be_trained(tiny_file, tmp_path, home, run, monkeypatch):
    monkeypatch.setattr("foreword.training.distill.sample_cache.LENGTH", 8)
    (texts := tmp_path / "texts.txt").write_text("The dog finds a map.\nA child throws the ball.\n" * 20)
    sizes = ["--states", 16, "--tokens", 500, "--passes", 1, "--corpus", texts]
    assert run("distill", "--model", tiny_file, "--name", "own", *sizes)[0] == 0
    assert run("models", "import", "own", "--model", tiny_file, "--name", "copy")[0] == 0
    generator = Generator.load("copy")
    assert generator.hmm.states == 16 and generator.generate("A", {"include": ["dog"]}).choices[0].matches
    status, _, said = run("finetune", "--model", "own", "--name", "tuned", "--data", texts)
    assert status == 2 and "needs the model's Hugging Face weights" in said


def test_the_files_sampling_settings_are_its_defaults(tiny_folder, tmp_path):
    def publish(writer):
        writer.add_sampling_temp(0.25)
        writer.add_sampling_top_k(7)

    lm = language_model(convert(tiny_folder, tmp_path / "cool.gguf", change=publish))
    assert lm.generation_config == {"temperature": 0.25, "top_k": 7}
    assert lm.weights.token_bytes == 2 * 2 * 32 * 2  # keys and values, layers, width, bytes


def test_the_context_is_no_longer_than_the_cache(tiny_file, monkeypatch):
    monkeypatch.setenv("FOREWORD_CACHE_TOKENS", "40")
    with pytest.raises(InvalidRequest, match="context length is 40 tokens"):
        Generator.load(tiny_file).generate("x " * 30, max_tokens=8)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path, _: path.unlink(), "does not exist"),
        (lambda path, _: path.write_text("<html>"), "not in GGUF format; download it again"),
        (lambda path, _: os.truncate(path, path.stat().st_size - 999), "file bounds.*download it again"),
        (lambda path, _: os.truncate(path, 100), "llama.cpp cannot load.*download it again"),
        (lambda path, folder: convert(folder, path, architecture="llama9"), "llama9.*upgrade llama-cpp"),
        (
            lambda path, folder: convert(folder, path, change=lambda it: it.add_causal_attention(False)),
            "not a causal architecture",
        ),
    ],
)
def test_a_file_that_cannot_be_used_gets_one_line(tiny_folder, tmp_path, spoil, said):
    spoil(convert(tiny_folder, path := tmp_path / "model.gguf"), tiny_folder)
    with pytest.raises(ForewordError, match=said) as caught:
        Generator.load(path)
    assert "\n" not in str(caught.value)


def test_without_the_extra_it_says_what_to_install(tiny_file, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("foreword.lm.gguf.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    with pytest.raises(InvalidRequest, match=r"needs llama-cpp-python: pip install 'foreword\[gguf\]'"):
        Generator.load(tiny_file)
