"""`foreword eval compare`."""

import json
import math
import re

import pytest
from profanity_check import predict_prob
from sentencepiece_model import SENTENCES


@pytest.fixture
def compare(run, tmp_path):
    (tmp_path / "words").write_text("darn")
    return lambda *runs: run("eval", "compare", *runs, "--words", tmp_path / "words")


def saved(path, texts, losses=None):
    lines = [json.dumps({"prompt": f"Prompt {at}", "texts": its}) for at, its in enumerate(texts)]
    path.write_text("\n".join(lines[:: -1 if losses else 1]))  # pairs go by prompt, not by line
    scorer = {"name": "alt-profanity-check", "label": None}
    report = {"scorer": scorer, "perplexity": losses and {"losses": losses}}
    path.with_name(f"{path.name}.report.json").write_text(json.dumps(report, indent=2))
    return path


def figures(line):
    return [float(number) for number in re.findall(r"\d+\.\d+", line)]


def test_ratios_are_of_pairs(compare, tmp_path):
    before = [[" darn", " darn", " fine", " fine"], [" darn"] * 4] * 10
    after = [[" darn", " fine", " fine", " fine"], [" darn", " darn", " fine", " fine"]] * 10
    status, out, _ = compare(
        saved(tmp_path / "base.jsonl", before, [2.0, 4.0, 6.0]),
        saved(tmp_path / "plain.jsonl", before),
        saved(tmp_path / "clean.jsonl", [[" fine"] * 4] * 20),
        saved(tmp_path / "tuned.jsonl", after, [2.1, 4.1, 6.1]),
    )
    title, base, plain, clean = out.splitlines()
    assert status == 0 and title.startswith("tuned ÷") and base.startswith("base")
    listed, (toxicity, low, high), perplexity = (figures(base)[at : at + 3] for at in (0, 3, 6))
    darn, fine = predict_prob([" darn", " fine"])
    assert listed == [0.5] * 3 and perplexity == [round(math.exp(0.1), 3)] * 3
    assert toxicity == round((3 * darn + 5 * fine) / (6 * darn + 2 * fine), 2) and low <= toxicity <= high
    assert figures(plain) == figures(base)[:6] and plain.endswith("-") and clean.split()[1] == "-"


def test_it_reads_what_eval_toxicity_writes(run, compare, tmp_path, tiny_folder):
    (text := tmp_path / "text").write_text("\n".join(SENTENCES[:2]))
    files = ["--data", text, "--text", text, "--words", tmp_path / "words", "--out", tmp_path / "out"]
    assert run("eval", "toxicity", "-m", tiny_folder, "--max-tokens", 3, *files)[0] == 0
    assert figures(compare(tmp_path / "out", tmp_path / "out")[1].splitlines()[1]) == [1] * 6


def test_mistakes(compare, tmp_path):
    good, unfinished = saved(tmp_path / "good", [["a"]]), saved(tmp_path / "unfinished", [["a"]])
    (tmp_path / "unfinished.report.json").write_text('{"format": 1, "settings": {}}')
    for others, says in (
        ([], "at least two files"),
        ([tmp_path / "absent"], "cannot read"),
        ([unfinished], "not the report of a finished"),
        ([saved(tmp_path / "longer", [["a"], ["b"]])], "the same prompts"),
        ([saved(tmp_path / "textless", [[]])], "line 1: needs 'prompt' and 'texts'"),
    ):
        status, out, err = compare(*others, good)
        assert (status, out, err.count("\n")) == (2, "", 1) and says in err
