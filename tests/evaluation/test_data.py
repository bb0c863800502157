import gzip
import json

import pyarrow
import pytest
from foreword.errors import InvalidFile, NotFound
from foreword.evaluation.commongen.data import public_dev_set, read_examples
from foreword.evaluation.commongen.predictions import read_predictions
from foreword.training.corpus import read_corpus
from pyarrow.parquet import write_table

ROWS = [(["dog", "run"], "A dog runs."), (["dog", "run"], "Dogs ran."), (["run", "dog"], "Run, dog!")]
RECORDS = [{"concept_set_idx": 0, "concepts": concepts, "target": text} for concepts, text in ROWS]
EXPECTED = [(("dog", "run"), ["A dog runs.", "Dogs ran."]), (("run", "dog"), ["Run, dog!"])]
FILES = {
    "x.dev.src_alpha.txt": "dog run\ndog run\nrun dog",
    "x.dev.cs_str.txt": "dog_N#run_V\ndog_N#run_V\nrun_V#dog_N\n",
    "x.dev.tgt.txt.gz": "\ufeffA dog runs.\r\nDogs ran.\r\nRun, dog!\r\n",
    "list.json": json.dumps(RECORDS, indent=1),
    "unnamed": json.dumps(RECORDS),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "scenes.jsonl": "\n".join(json.dumps({"concept_set": "#".join(c), "scene": r}) for c, r in EXPECTED),
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return tmp_path


@pytest.mark.parametrize("name", [*FILES, "."])
def test_every_form_gives_the_same_inputs(folder, name):
    assert [(e.concepts, e.references) for e in read_examples(folder / name)] == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("x.dev.src_alpha.txt", "dog run\n\nrun dog", "not aligned: only one of them has a line 2"),
        ("y.tgt.txt", "A dog.", "no .src_alpha.txt"),
        ("a.jsonl", '{"concepts": ["a"]}\n\n{"concepts": ', "line 3: not JSON"),
        ("a.json", '[\n\n{"concepts": ["a"]},\n}', "line 4: not JSON"),
        ("a.json", '[{"concepts": ["a"]}, {"concepts": []}]', "item 2: needs 'concepts'"),
        ("a.jsonl", '{"concepts": ["a"], "target": 3}', "'target' must be a sentence"),
        ("a.json", "[]", "holds no examples"),
    ],
)
def test_a_fault_is_located(folder, name, text, says):
    (folder / name).write_text(text)
    with pytest.raises(InvalidFile, match=says):
        read_examples(folder / name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one\nignored\ntwo", ["one", "two"]),
        ("one\ntwo\n", ["one", "two"]),
        ("\nignored\ntwo\n\n", ["", "two"]),
        (
            '{"concepts": ["run", "dog"], "text": "two"}\n{"concepts": ["dog", "run"], "text": " one"}',
            ["one", "two"],
        ),
        ("1\n2\n3\n4", "has 4 lines, and the data has 2 inputs in 3 rows"),
        ('{"concepts": ["run", "dog"], "text": "two"}', "lacks 1 of the 2 inputs, such as 'dog run'"),
    ],
)
def test_predictions_are_matched_to_their_inputs(folder, text, expected):
    (folder / "out").write_text(text)
    examples = read_examples(folder)
    if isinstance(expected, list):
        assert read_predictions(folder / "out", examples, examples) == expected
    else:
        with pytest.raises(InvalidFile, match=expected):
            read_predictions(folder / "out", examples, examples)


def test_tags_keep_inputs_apart_and_a_corpus_is_the_sentences(folder):
    (folder / "x.dev.cs_str.txt").write_text("dog_N#run_V\ndog_N#run_N\nrun_V#dog_N")
    (folder / "out").write_text("1\n2\n3")
    examples = read_examples(folder / "x.dev.cs_str.txt")
    assert read_predictions(folder / "out", examples, examples) == ["1", "2", "3"]
    for name in ("x.dev.src_alpha.txt", "lines.jsonl"):
        assert read_corpus(folder / name) == [text for _, text in ROWS]


def test_the_public_set_is_read_from_the_hubs_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *arguments, **options: str(tmp_path))
    with pytest.raises(NotFound, match="--data"):
        public_dev_set()
    (tmp_path / "data").mkdir()
    write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "data/validation-00000-of-00001.parquet")
    assert [(e.concepts, e.references) for e in public_dev_set()] == EXPECTED
