import json

import pytest
import torch
from foreword.constraints import exclude, include
from foreword.decoding.request import read_request
from foreword.evaluation.quality.faults import find_faults
from foreword.evaluation.quality.judge import logprobs_per_token
from foreword.store import store
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationMixin

RULE = include("frisbee", "dog", "catch", inflect=True) & exclude("proven")
REQUESTS = [
    {"prompt": "A child", "constraints": {"include": ["café"]}, "max_tokens": 10},
    {"prompt": "Hi", "chat": True, "constraints": {"include": ["dog"]}, "max_tokens": 10},
    {"constraints": {"include": ["dog"], "exclude": ["dog"]}},
]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("It hit my face Frisbee Dog catch.", "dumped"),
        ("We ensure you alwayshaveaccesstoclean water.", "glued"),
        ("It is clinically provenly safe.", "glued"),
        ("It is done.¡¡¡¡ Yes.", "junk"),
        ("We love the aroma of freshly-?", "chopped"),
        ("We walked to the", "chopped"),
        ('She said, "Come in.', "unclosed"),
        ("It was late and it was late and it was late.", "repetition"),
    ],
)
def test_each_fault_is_found(text, fault):
    assert fault in find_faults(text, RULE)


@pytest.mark.parametrize(
    "text",
    [
        "The dog catches frisbees in the park.",
        'It costs 8.5 euros in the U.S. (or so "they" say).',
        "Our smartphone stand is waterproof. See www.example.com! #sale",
        "It affects the timeline.",
        "Fresh Bread Every Morning",
        "Pack these:\n- a tent\n- warm socks",
    ],
)
def test_ordinary_text_has_none(text):
    assert find_faults(text, RULE) == {}


@pytest.fixture
def evaluate(run, home, tiny_folder, tmp_path):
    def evaluate(*flags, requests=REQUESTS):
        (data := tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, requests)))
        models = "-m", tiny_folder, "--chat-model", tiny_folder, "--judge", tiny_folder
        status, out, err = run("eval", "quality", "--data", data, *models, *flags)
        return out if status == 0 else err

    return evaluate


def test_a_run_is_reported_and_resumes(evaluate, tmp_path):
    out = tmp_path / "texts.jsonl"
    report = json.loads(evaluate("--json", "--out", out))
    assert [report["all"][name] for name in ("requests", "refused", "satisfied")] == [3, 1, 2]
    assert report["chat"]["requests"] == 1 and report["all"]["judge_logprob"] < 0 < report["all"]["forcing"]
    assert json.loads(evaluate("--json", "--out", out))["texts"] == report["texts"]  # even their seconds
    assert "Request 3: unsatisfiable" in evaluate("--out", out)
    assert "seed 0, not 1" in evaluate("--out", out, "--seed", 1)


def test_words_are_counted_and_each_keyword_is_placed_by_its_first_match(evaluate):
    rule = {"choice": ["dog dog dog - a dog cat"], "include": ["dog", "cat"]}
    report = json.loads(evaluate("--json", requests=[{"constraints": rule}]))["all"]
    assert report["words"] == 6 and [report[f"quarter_{at}"] for at in range(1, 5)] == [50, 0, 0, 50]


def test_the_model_alone_is_held_to_nothing(evaluate):
    report = json.loads(evaluate("--json", "--unconstrained"))["all"]
    assert report["refused"] == 0 and report["satisfied"] == 0


def test_transformers_is_timed_on_replies_of_the_same_length(evaluate, monkeypatch):
    lengths, generate = [], GenerationMixin.generate

    def counted(network, tokens, **options):
        lengths.append(generate(network, tokens, **options).shape[1] - tokens.shape[1])

    monkeypatch.setattr(GenerationMixin, "generate", counted)
    report = json.loads(evaluate("--json", "--transformers"))
    assert lengths == [text["tokens"] for text in report["texts"][:2]]
    assert report["chat"]["transformers_seconds"] > 0


def test_a_bad_request_is_named_by_its_line(evaluate):
    assert "line 2" in evaluate(requests=[{}, {"promt": "x"}])


def test_the_judge_gives_the_mean_log_probability(tiny_folder):
    network, tokenizer = (kind.from_pretrained(tiny_folder) for kind in (AutoModelForCausalLM, AutoTokenizer))
    before, whole = (
        [tokenizer.bos_token_id, *tokenizer.encode(text, add_special_tokens=False)]
        for text in ("A child", "A child and a dog")
    )
    logs = network(torch.tensor([whole])).logits[0].log_softmax(-1)
    expected = [logs[at - 1, whole[at]].item() for at in range(len(before), len(whole))]
    texts = [(read_request({"prompt": "A child"}), text) for text in (" and a dog", "")]
    found = list(logprobs_per_token(store.find(tiny_folder), torch.device("cpu"), texts))
    assert found == [pytest.approx(sum(expected) / len(expected), abs=1e-3), None]
