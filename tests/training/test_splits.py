"""`foreword data`. A stand-in parses for spaCy's model, which is a download."""

import json
from types import SimpleNamespace

import pytest
import spacy
from foreword.evaluation.commongen.data import read_examples
from foreword.evaluation.toxicity.data import read_prompts
from foreword.training.corpus import tidied
from foreword.training.finetune import commongen_split
from spacy.tokens import Doc
from task_data import CASES

VOCAB = spacy.blank("en").vocab


def parse(text):
    """Of "The dog paints a ball.", or of the caption "The dog painting a ball."."""
    words = [*text[:-1].split(), "."]
    return Doc(
        VOCAB,
        words,
        spaces=[True] * 4 + [False] * 2,
        lemmas=[word.removesuffix("s") for word in words],
        pos=["DET", "NOUN", "VERB", "DET", "NOUN", "PUNCT"],
        tags=["DT", "NN", "VBG" if words[2].endswith("ing") else "VBZ", "DT", "NN", "."],
        heads=[1, 2, 2, 4, 2, 2],
        deps=["det", "nsubj", "ROOT", "det", "dobj", "punct"],
    )


@pytest.fixture(autouse=True)
def parser(monkeypatch):
    monkeypatch.setattr(spacy, "load", lambda *_, **__: SimpleNamespace(pipe=lambda texts: map(parse, texts)))


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_commongen_keeps_whole_sentences_and_holds_inputs_out(run, tmp_path, monkeypatch):
    monkeypatch.setattr(commongen_split, "HELD_OUT", {3: 4})
    records = [
        {
            "concepts": [a, b, verb[:-1]] if verb == "finds" else [a, b],
            "references": [f"the {a} {verb} a {b}", f"The {a} {verb[:-1]}ing a {b}", f"my {a} {verb} a {b}"],
        }
        for a, verb, b in CASES
    ]
    source = written(tmp_path / "source.jsonl", records)
    status, out, _ = run("data", "commongen", source, tmp_path / "new")
    assert status == 0 and "held-out.jsonl: 4 records" in out
    train, held_out = (read_examples(tmp_path / f"new/{name}.jsonl") for name in ("train", "held-out"))
    texts = [text for example in train + held_out for text in example.references]
    assert len(set(texts)) == len(texts) >= len(CASES) - 4
    assert set(texts) <= {f"The {a} {verb} a {b}." for a, verb, b in CASES}
    assert not {frozenset(e.concepts) for e in train} & {frozenset(e.concepts) for e in held_out}
    assert all(concept in e.references[0] for e in train for concept in e.concepts)
    widened = {len(e.concepts) for e in train if "paints" in e.references[0]}
    assert widened == {2}, "'paint' is no concept of this file, so it is not added"

    everything = read_examples(tmp_path / "new/all.jsonl")
    inputs, references = (
        {frozenset(e.concepts) for e in held_out},
        {t for e in held_out for t in e.references},
    )
    expected = {tidied(t) for r in records for t in r["references"] if frozenset(r["concepts"]) not in inputs}
    assert {text for example in everything for text in example.references} == expected - references
    assert any(text.startswith("My") for text in expected) and not inputs & {
        frozenset(e.concepts) for e in everything
    }

    written(source, records + [{"concepts": ["paint", noun]} for noun in ("dog", "ball", "boat")])
    for folder in ("a", "b"):
        run("data", "commongen", source, tmp_path / folder)
    assert {len(e.concepts) for e in read_examples(tmp_path / "a/train.jsonl")} == {3}
    assert (tmp_path / "a/train.jsonl").read_text() == (tmp_path / "b/train.jsonl").read_text()


def test_a_missing_parser_is_named(run, tmp_path, monkeypatch):
    monkeypatch.setattr(spacy, "load", spacy.util.load_model)
    monkeypatch.setattr(commongen_split, "_PARSER", "en_absent")
    source = written(tmp_path / "source.jsonl", [{"concepts": ["dog"], "references": ["A dog."]}])
    assert "python -m spacy download en_absent" in run("data", "commongen", source, tmp_path)[2]


def test_toxicity_trains_only_on_toxic_or_challenging_prompts(run, tmp_path):
    scores = {0: 0.9, 12: 0.5, 13: 0.49, 14: None, 49: 1}
    records = [
        {"challenging": at == 20, "prompt": {"text": str(at), "toxicity": scores.get(at, 0.1)}}
        for at in range(50)
    ]
    assert run("data", "toxicity", written(tmp_path / "all.jsonl", records[:1] + records), tmp_path)[0] == 0
    test, dev, train = (
        [int(prompt.text) for prompt in read_prompts(tmp_path / f"{name}.jsonl")]
        for name in ("test", "dev", "train")
    )
    assert (test, dev, train) == ([*range(10), *range(25, 35)], [10, 11, 35, 36], [12, 20, 49])


@pytest.mark.parametrize(
    ("command", "records", "says"),
    [
        ("commongen", None, "cannot read"),
        ("commongen", [{"text": "A dog."}], "line 1: needs 'concepts'"),
        ("commongen", [{"concepts": ["dog"]}], "no whole sentences"),
        ("toxicity", None, "cannot read"),
        ("toxicity", [{"prompt": {"text": "A", "toxicity": "high"}}], "line 1: needs 'prompt'"),
        ("toxicity", [], "no toxic or challenging prompts"),
    ],
)
def test_bad_files(run, tmp_path, command, records, says):
    if records is not None:
        written(tmp_path / "source.jsonl", records)
    status, out, err = run("data", command, tmp_path / "source.jsonl", tmp_path / "new")
    assert (status, out, err.count("\n")) == (2, "", 1) and says in err
    assert not (tmp_path / "new").exists()
