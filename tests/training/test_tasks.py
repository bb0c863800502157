"""The tasks' parts: readers, relatedness, vectors, the CRF, and the paper's rules."""

import gzip
import itertools
import json
from dataclasses import replace

import pytest
import torch
from foreword.errors import InvalidFile, InvalidRequest
from foreword.logic import Augmented
from foreword.training.augment.base import Shape
from foreword.training.augment.crf import Crf
from foreword.training.augment.examples import examples_in, inputs_in, task_of
from foreword.training.augment.model import NETWORKS, Lexicon, TaskModel
from foreword.training.augment.relatedness import Relatedness, read_pairs
from foreword.training.augment.rulebook import PAPERS_TAGS, Rulebook
from foreword.training.augment.splits import read_data
from foreword.training.augment.vectors import Vectors, read_vectors
from task_data import NLI, NOUNS, QA

PAIR = {"premise": 'He said "hi", twice.', "hypothesis": "He spoke.", "label": "entailment"}
ASKED = {"context": "A dog ran.", "question": "Who?", "answers": [{"text": "dog", "answer_start": 2}]}


@pytest.mark.parametrize(
    ("task", "text", "expected"),
    [
        (
            "chunking",
            "-DOCSTART- O\n\n# id 1\n#\tB-NP\r\nruns\tO",
            {"words": ["#", "runs"], "tags": ["B-NP", "O"]},
        ),
        ("chunking", "dogs NNS B-NP\n\n\n", {"words": ["dogs"], "pos": ["NNS"], "tags": ["B-NP"]}),
        ("chunking", '{"tokens": ["a"], "chunk_tags": ["O"]}', {"words": ["a"], "tags": ["O"]}),
        ("nli", 'My pairs\n\nPremise;Hypothesis;Label\n"He said ""hi"", twice.";He spoke.;0\nx;y;-1\n', PAIR),
        ("nli", 'gold_label\tsentence1\tsentence2\nentailment\tHe said "hi", twice.\tHe spoke.', PAIR),
        ("nli", json.dumps([PAIR], indent=2), PAIR),
        ("qa", json.dumps(ASKED | {"answers": {"text": ["dog"], "answer_start": [2]}}), ASKED),
        ("qa", json.dumps(ASKED | {"answers": ["dog"]}), ASKED),
    ],
)
def test_each_form_is_read_and_recognised(task, text, expected):
    assert (task_of(text, "data"), examples_in(task, text, "data")) == (task, [expected])


@pytest.mark.parametrize(
    "text", ["A dog ran.\nSo did O\n", "text,label\nhi,0", '{"text": "a", "words": 1, "tags": []}']
)
def test_plain_text_is_no_task(text):
    assert task_of(text, "data") is None


@pytest.mark.parametrize(
    ("task", "text", "message"),
    [
        ("chunking", "a DT B-NP\ndog I-NP", "line 2: has 2 columns, not 3"),
        ("chunking", "A dog ran", "line 1: 'ran' is no tag"),
        ("chunking", NLI, "holds data for nli"),
        ("nli", "premise,hypothesis,label\na,b,0\na,b,maybe", "line 3: label: must be"),
        ("nli", "premise,hypothesis,label\na, b,c,0", "line 2: has 4 columns"),
        ("qa", json.dumps(ASKED | {"answers": ["cat"]}), "line 1: answers: 'cat' is not in the context"),
        ("qa", QA[:400], r"line \d+: not JSON"),
        ("qa", "", "holds no example"),
    ],
)
def test_a_bad_file_is_located(task, text, message):
    with pytest.raises(InvalidFile, match=message):
        examples_in(task, text, "data")


def test_fractions_are_of_the_published_set_and_the_splits_are_apart(tmp_path):
    (tmp_path / "train-v1.1.subset.json.gz").write_bytes(gzip.compress(QA.encode()))
    data = read_data("qa", tmp_path, None, None, None)
    parts = [*data.sample(0.0005, 3), data.test]
    assert [len(part) for part in parts] == [40, 14, 6]  # 44 are drawn, and the other 10 held out too
    assert len({example["context"] for part in parts for example in part}) == 60
    with pytest.raises(InvalidRequest, match=r"0\.1 of 87,599 is 8,760 examples, and the data has 54"):
        data.sample(0.1, 0)


def test_related_words_from_each_source(tmp_path):
    (edges := tmp_path / "edges").mkdir()
    (edges / "a").write_text("author /r/RelatedTo write\ndog /r/AtLocation kennel\n")
    (edges / "b").write_text(
        "IsA\tPoodle\tdog\nIsA\tdog\tgood boy\n/a/x\t/r/Synonym\t/c/en/big/a\t/c/en/large\t{}\n"
    )
    (edges / "c").write_text("# mine\nsea, lake,\n/a/x\t/r/Synonym\t/c/fr/chat\t/c/en/cat\t{}\n")
    (wordnet := tmp_path / "dict").mkdir()
    for part in ("verb", "adj", "adv"):
        (wordnet / f"data.{part}").touch()
    (wordnet / "data.noun").write_text(
        "  1 licence\n00000001 03 n 02 kid 0 child 0 002 @ 00000002 n 0000 + 00000003 v 0101 | young\n"
        "00000002 03 n 02 person 0 human_being 0 000 | one\n"
    )
    related = Relatedness([*read_pairs(edges), *read_pairs(wordnet)])
    assert [" ".join(pair) for pair in related.pairs()] == [
        *("author write", "big large", "child kid", "child person", "dog poodle", "kid person", "lake sea")
    ]
    found = related.between(["Authors", "ran", "kennel"], ["writing", "runs", "dog"])
    assert found.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]
    (edges / "d").write_text("sea lake\nsea lake pond\n")
    with pytest.raises(InvalidFile, match="line 2"):
        read_pairs(edges)


def test_a_glove_file(tmp_path):
    (path := tmp_path / "vectors.gz").write_bytes(
        gzip.compress(b"3 2\r\ndog 2 -2 \r\n. . . 0 0\r\ncat 2 2\r\n")
    )
    read_vectors(path, {"dog"}).save(tmp_path)
    assert Vectors.load(tmp_path)(["Dog", "cat", "owl"]).tolist() == [[1, -1, 1], [1, 1, 0], [0, 0, 0]]
    for last in ("cat 1", "cat 1 2 3", "cat 1 nan"):
        path.write_text(f"dog 1 2\n{last}")
        with pytest.raises(InvalidFile, match="line 2: must be a word and 2 numbers"):
            read_vectors(path, {"dog"})


def test_the_crf_equals_enumeration():
    torch.manual_seed(0)
    crf, scores = Crf(3).requires_grad_(False), torch.randn(1, 4, 3)
    for weights in crf.parameters():
        weights.normal_()
    for length in range(1, 5):
        paths = list(itertools.product(range(3), repeat=length))
        totals = [
            crf.first[path[0]]
            + crf.last[path[-1]]
            + sum(scores[0, at, tag] for at, tag in enumerate(path))
            + sum(crf.transitions[step] for step in itertools.pairwise(path))
            for path in paths
        ]
        tags = torch.tensor([[*path, *[0] * (4 - length)] for path in paths])
        real = (torch.arange(4) < length).expand(len(paths), 4)
        found = crf.log_likelihood(scores.expand(len(paths), 4, 3), tags, real)
        torch.testing.assert_close(found, torch.stack(totals).log_softmax(0))
        assert tuple(crf.best(scores, real[:1])[0, :length].tolist()) == paths[found.argmax()]


def toy_model(task, use):
    torch.manual_seed(0)
    vectors = Vectors(torch.randn(len(NOUNS), 5), {word: at for at, word in enumerate(NOUNS)})
    rules = Rulebook.of(task, None, use).rules(1) if use else []
    lexicon = Lexicon(vectors, None, Relatedness([("boat", "sailor")]))
    return TaskModel(task, Shape(6, 4, PAPERS_TAGS), rules, lexicon, torch.device("cpu"))


@pytest.mark.parametrize("rule", ["C1", "C2", "C3", "C4", "C5", "N1", "N2", "N3", "R1", "R2"])
def test_each_rule_acts_and_padding_does_not(rule):
    task = {"C": "chunking", "N": "nli", "R": "qa"}[rule[0]]
    model, plain = toy_model(task, [rule]), toy_model(task, [])
    texts = [("The dog finds a boat", "A sailor paints"), ("sailor ball", "Is the boat in the child or not?")]
    fields = [dict(text=a, premise=a, context=a, hypothesis=b, question=b) for a, b in texts]
    rows = [model.network.row(example, model.lexicon.related) for example in fields]
    model.network.eval(), plain.network.eval()
    for row, together in zip(rows, model.scores(rows), strict=True):
        alone = model.scores([row])[0]
        torch.testing.assert_close(together[tuple(map(slice, alone.shape))], alone)
    assert not model.scores(rows).equal(plain.scores(rows))


def test_no_chunking_rule_is_against_a_valid_tagging():
    tags = ["B-NP", "I-NP", "I-NP", "B-VP", "I-VP", "I-VP", "B-PP", "I-PP", "B-NP"]
    tags += ["B-ADJP", "I-ADJP", "B-ADVP", "I-ADVP"]
    gold = torch.nn.functional.one_hot(torch.tensor([[PAPERS_TAGS.index(tag) for tag in tags]])) == 1
    network = torch.nn.Sequential()
    network.add_module("tags", torch.nn.Identity())
    predicates = toy_model("chunking", []).network.predicates()
    predicates["Y"] = replace(predicates["Y"], labels=PAPERS_TAGS)
    model = Augmented(network, Rulebook.of("chunking", None, []).rules(1), predicates)
    pushes = model(50.0 * gold, real=torch.ones(1, 13), N=[[tag.endswith("NP") for tag in tags]]) - 50 * gold
    assert (pushes[gold] >= 0).all() and pushes[0, 4, PAPERS_TAGS.index("I-NP")] == -4


def test_squads_f1():
    example = {"answers": [{"text": "the red ball"}, {"text": "a toy"}]}
    marks = [
        NETWORKS["qa"].marks({"answer": answer}, example)[0] for answer in ("Toy.", "big red ball", "the")
    ]
    assert marks == [1, 0.8, 0]


def test_a_table_to_predict_needs_its_header():
    rows = "A dog runs.\tIt moves.\n"
    with pytest.raises(InvalidFile, match="first line names hypothesis and premise"):
        inputs_in("nli", rows, "data")
    [(_, record)] = inputs_in("nli", "premise\thypothesis\n" + rows, "data")
    assert record == {"premise": "A dog runs.", "hypothesis": "It moves."}
    assert len(inputs_in("qa", QA, "data")) == 60
