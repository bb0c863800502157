import json
import math
import os
import sys
from pathlib import Path

import pytest
from foreword.evaluation.commongen import metrics
from foreword.evaluation.commongen.data import Example
from foreword.evaluation.commongen.run import System, _stored
from foreword.store import store
from foreword.utils.files import sha256_of

INPUTS = [["dog", "ball"], ["child", "map"], ["snow", "boat"], ["sailor", "paint"]]
EXAMPLES = [
    Example(("dog", "catch"), ["The dog catches the red ball.", "A dog caught it."], [0]),
    Example(("cat", "sit", "mat"), ["A cat sits on a mat."], [1]),
]


@pytest.fixture
def evaluate(run, home, tiny_folder, tmp_path):
    data = tmp_path / "data.jsonl"
    data.write_text("\n".join(json.dumps({"concepts": c, "target": " and ".join(c)}) for c in INPUTS))

    def evaluate(*flags, model=("-m", tiny_folder)):
        status, out, err = run("eval", "commongen", "--data", data, *model, "--json", *flags)
        return json.loads(out) if status == 0 else err

    return evaluate


def test_scores_equal_a_count_by_hand():
    scores = metrics.score(EXAMPLES, ["The dog catches the ball.", "a cat sits on a doormat."])
    # 6 and 7 tokens, against references of 5 and 7; "a" is not "A", and "doormat" is not "mat".
    precisions = [(6 + 5) / 13, (4 + 3) / 11, (2 + 2) / 9, (1 + 1) / 7]
    assert scores["bleu_4"] == pytest.approx(100 * math.prod(precisions) ** 0.25, abs=0.01)
    assert scores["rouge_l"] == pytest.approx(100 * ((10 / 11 + 2 / 9) / 2 + 5 / 6) / 2, abs=0.01)
    assert (scores["coverage"], scores["success"]) == (83.33, 50)
    assert (
        metrics.score([EXAMPLES[1], Example(("x",), ["w x y z"], [2])], ["A cat sits on a mat.", "w x y z"])[
            "cider"
        ]
        == 100
    )


def test_inputs_without_references_get_coverage_alone():
    scores = metrics.score([Example(("dog",), [], [0])], ["Dogs."])
    assert scores["bleu_4"] == scores["spice"] == "not measured" and scores["success"] == 100


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for Java is a script")
def test_spice_runs_only_with_java_and_its_models(tmp_path, monkeypatch, capfd):
    def spice():
        return metrics.score(EXAMPLES, ["A dog.", "A cat."])["spice"]

    java = tmp_path / "java"
    java.write_text(
        f"#!{sys.executable}\nimport json, sys\nprint('chatter')\n"
        "scores = [{'image_id': i, 'scores': {'All': {'f': i / 2}}} for i in (0, 1)]\n"
        "json.dump(scores, open(sys.argv[sys.argv.index('-out') + 1], 'w'))"
    )
    java.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(metrics.get_stanford_models, "SPICEDIR", str(tmp_path))
    monkeypatch.setattr(metrics.spice, "__file__", str(tmp_path / "spice.py"))
    assert spice() == "not measured"
    (tmp_path / "lib").mkdir()
    for end in ("", "-models"):
        (tmp_path / f"lib/stanford-corenlp-3.6.0{end}.jar").touch()
    assert spice() == 25 and not capfd.readouterr().out
    java.write_text(f"#!{sys.executable}\nraise SystemExit(1)")
    assert spice() == "not measured"


def test_a_run_resumes_and_never_mixes_settings(evaluate, tmp_path):
    out = tmp_path / "new/out.jsonl"
    first = evaluate("--out", out, "--beams", 2)
    whole = out.read_text()
    assert [json.loads(line)["concepts"] for line in whole.splitlines()] == INPUTS
    assert (first["success"], first["inputs"], first["settings"]["beams"]) == (100, 4, 2)
    assert json.loads(Path(f"{out}.report.json").read_text()) == first | {"format": 1}
    assert evaluate("--predictions", out, model=())["rouge_l"] == first["rouge_l"]

    kept = json.dumps({"concepts": INPUTS[2], "text": "Snow on a boat."}) + "\n"
    out.write_text(kept + whole[:30])
    assert "beams 2, not 3" in evaluate("--out", out, "--beams", 3) and out.read_text() == kept + whole[:30]
    evaluate("--out", out, "--beams", 2, "--limit", 1)
    assert out.read_text() == whole.splitlines(True)[0] + kept
    evaluate("--out", out, "--beams", 2)
    assert out.read_text() == whole.replace(whole.splitlines(True)[2], kept)


def test_a_file_that_no_run_made_is_left_alone(evaluate, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "choose another --out" in evaluate("--out", tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_settings_and_hashes_are_recorded(evaluate, run, tiny_folder):
    assert run("distill", "-m", tiny_folder, "--name", "small", "--states", 8, "--tokens", 1)[0] == 0
    flags = ["--preset", "gelato", "--limit", 1, "--max-tokens", 8]
    settings = evaluate(*flags, "--hmm", "small", "--rerank", "small")["settings"]
    assert (settings["beams"], settings["max_tokens"], settings["combine"], settings["strength"]) == (
        128,
        8,
        "bayes",
        1,
    )
    assert settings["hmm"] == {"states": 8, "sha256": sha256_of(store.find("small").part(store.HMM))}
    assert list(settings["reranker"]["sha256"].values()) == [
        sha256_of(Path(tiny_folder, "model.safetensors"))
    ]
    settings = evaluate(*flags, "--seed", 1, "--weight", 0.5)["settings"]
    assert (settings["decoding"], settings["combine"]) == ("sample", "geometric") and "beams" not in settings


def test_the_best_preset_is_the_models_defaults_with_more_beams_and_mbr(evaluate, run, home, tiny_folder):
    assert run("distill", "-m", tiny_folder, "--name", "own", "--states", 8, "--tokens", 1)[0] == 0
    card = home / "models/own" / store.CARD
    defaults = {"strength": 1.05, "beam": {"beams": 2, "repetition_penalty": 1.1}}
    card.write_text(json.dumps(json.loads(card.read_text()) | {"defaults": defaults}))

    def settings(*flags):
        report = evaluate("--preset", "best", "--limit", 1, "--max-tokens", 8, *flags, model=("-m", "own"))
        return [report["settings"].get(it) for it in ("beams", "mbr", "strength", "repetition_penalty")]

    assert settings() == [64, True, 1.05, 1.1]
    assert settings("--rerank", "own") == [16, True, 1.05, 1.1]
    assert settings("--beams", 3, "--no-mbr") == [3, None, 1.05, 1.1]
    card.write_text(json.dumps(json.loads(card.read_text()) | {"best": {"beams": 5}}))
    assert settings() == [5, None, 1.05, 1.1]
    assert settings("--rerank", "own") == [16, True, 1.05, 1.1], "its own were chosen without a reranker"


@pytest.mark.parametrize(
    "name", [f"gpt2{size}-commongen{kind}" for size in ("", "-large") for kind in ("", "-supervised")]
)
def test_the_best_preset_has_the_settings_of_each_documented_row(home, name):
    docs = Path(__file__).parents[2] / "docs"
    [row] = [it for it in (docs / "benchmarks.md").read_text("utf-8").splitlines() if f"/{name}.txt)" in it]
    stored = _stored(System(name, {}, preset="best"))
    beam = stored.card.defaults["beam"]
    said = [
        f"{beam['beams']} beams",
        *["MBR"] * beam.get("mbr", 0),
        *["reranked"] * bool(stored.card.reranker),
    ]
    assert row.split(" | ")[2].removesuffix(", int8") == ", ".join(said)
    assert len((docs / f"results/commongen/{name}.txt").read_text("utf-8").splitlines()) == 993


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--predictions", "out.txt"], "--predictions runs none"),
        (["--spread"], "only with --limit"),
        (["--hmm", "nothing"], "no installed model, file or folder"),
        (["--hmm", "gpt2"], "belongs to the tokenizer"),
        (["--rerank", "gpt2", "--seed", 1], "only when decoding is 'beam'"),
        (["--max-tokens", 1], "for 'dog ball'"),
    ],
)
def test_mistakes_are_named(evaluate, flags, says):
    assert says in evaluate(*flags)


def test_a_chat_model_is_told_the_tagged_concepts_of_commongen_lite(run, home, tiny_folder, tmp_path):
    (data := tmp_path / "lite.jsonl").write_text(json.dumps({"concept_set": ["dog_N", "paint_V"]}))
    flags = (
        "eval",
        "commongen",
        "--data",
        data,
        "-m",
        tiny_folder,
        "--chat",
        "--prompt",
        "Hi",
        "--tell",
        "--max-tokens",
        16,
    )
    runs = [run(*flags, "--json", *more) for more in ([], ["--unconstrained"])]
    assert [status for status, *_ in runs] == [0, 0], runs
    guided, alone = (json.loads(out) for _, out, _ in runs)
    assert guided["coverage"] == 100 > alone["coverage"]
