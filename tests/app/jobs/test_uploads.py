import gzip
import json
from pathlib import Path

import pytest
from foreword.app.jobs import datasets
from foreword.training.corpus import read_corpus, read_keyworded
from servers import refusal, upload

INPUTS = Path(__file__).parents[2] / "utils/inputs"
TEXTS = ['Café, "au lait".', "Two\tdogs."]
CSV = 'id,Text\r\n1,"Café, ""au lait""."\r\n\r\n2,Two\tdogs.\r\n'
JSONL = "".join(json.dumps({"text": text, "n": 1}) + "\n" for text in TEXTS)


def stored(reply, field="text"):
    assert reply.status_code == 200, reply.text
    return read_corpus(datasets.path_of(reply.json()["id"], "id"), field=field)


@pytest.mark.parametrize(
    ("name", "content", "form"),
    [
        ("a.txt", "\r".join(TEXTS).encode("utf-16"), {}),
        ("a.csv", CSV.encode("utf-8-sig"), {}),
        ("A.CSV.gz", gzip.compress(CSV.encode()), {}),
        ("blob", CSV, {}),
        ("a.csv", "sep=;\nid;tweet;\n" + '1;"Café, ""au lait"".";\n2;Two\tdogs.;\n;;\n', {}),
        ("a.tsv", '\tsentence\n0\tCafé, "au lait".\n1\t"Two\tdogs."', {}),
        ("a.csv", CSV.replace("Text", "said"), {"column": "said"}),
        ("a.csv", CSV.partition("\n")[2], {"column": "2"}),
        ("a.jsonl", JSONL, {}),
        ("data", gzip.compress(JSONL.encode()), {}),
        ("a.jsonl", JSONL.replace("text", "said"), {"column": "said"}),
        ("a.json", json.dumps(TEXTS, indent=2), {}),
    ],
)
def test_every_form_gives_the_same_texts(api, name, content, form):
    assert stored(upload(api, content, name, **form)) == TEXTS


def test_line_breaks_stray_quotes_prompts_and_keywords_survive(api):
    assert stored(upload(api, 'text,n\n"One\ntwo",1\n', "a.csv")) == ["One\ntwo"]
    assert stored(upload(api, 'n\ttext\n1\t"Hi," he said\n2\t"Oh\n', "a.tsv")) == ['"Hi," he said', '"Oh']
    assert stored(upload(api, "text\nYes, and no\n", "a.csv")) == ["Yes, and no"]
    assert stored(upload(api, "Text, at last\nmore\n")) == ["Text, at last", "more"]
    reply = upload(api, '{"prompt": {"text": "So"}, "continuation": {"text": " on."}}')
    assert (stored(reply), stored(reply, "prompt")) == (["So on."], ["So"])
    assert upload(api, "prompt,completion\nSo,on.", "a.csv").json()["id"] == reply.json()["id"]
    assert stored(upload(api, "prompt,completion\nSo,on.", "a.csv", column="prompt")) == ["So"]
    card = upload(api, "concepts,target\ndog ball,A dog has a ball.", "a.csv").json()
    assert card["keywords"] and card["first"] == "A dog has a ball."
    assert read_keyworded(datasets.path_of(card["id"], "id"), False)[0] == [("dog", "ball")]


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("a.jsonl", JSONL + '\n{"text": ', "a.jsonl, line 4: not JSON"),
        ("a.jsonl", JSONL + '{"label": 1}', "line 3: needs 'text'"),
        ("a.jsonl", JSONL + '{"text": "\\ud800"}', "line 3: is not valid Unicode"),
        ("a.jsonl", '{"text": ' + "[" * 100_000, "line 1: not JSON"),
        ("a.csv", CSV + "3,one,two\n", "line 5: has 3 columns, not 2"),
        ("a.csv", CSV + '3,"open\n4,b\n', "line 5: a quotation mark"),
        (
            "a.csv",
            "x,y\n1,2",
            "line 1: no column is 'text'; found 'x', 'y'. Choose one with the form field column=",
        ),
        ("../../a.txt", "déjà\ncaf".encode() + b"\xe9", "a.txt, line 2: not UTF-8"),
        ("a.gz", gzip.compress(JSONL.encode())[:-9], "cannot read a.gz"),
        ("a.xlsx", b"PK\x03\x04\x00", "save it as CSV"),
        ("a.csv", "id,text\n", "holds no text"),
        ("a.txt", "", "holds no text"),
    ],
    ids=range(12),
)
def test_a_fault_is_named_and_nothing_is_kept(api, name, content, says):
    reply = upload(api, content, name)
    assert refusal(reply) == (400, "invalid_request") and says in reply.json()["error"]["message"]
    assert [card["id"] for card in api.get("/training/datasets").json()["data"]] == [api.corpus]


@pytest.mark.parametrize(
    ("name", "column", "count", "encoding"),
    [
        ("comment-target.csv", "comment_text", 4, None),
        ("unfamiliar-target.csv", "question_text", 4, None),
        ("unfamiliar-header.csv", "Feedback", 4, None),
        ("tabs-unfamiliar.txt", "utterance", 4, None),
        ("tabs-spaced-header.txt", "Text", 4, None),
        ("tabs-no-header.txt", "1", 4, None),
        ("pipes.csv", "text", 4, None),
        ("commongen.csv", "target", 2, None),
        ("commongen-lists.csv", "target", 2, None),
        ("windows-1252.csv", "text", 2, "cp1252"),
    ],
)
def test_an_upload_reads_as_the_commands_do_and_shows_its_column(api, name, column, count, encoding):
    card = (reply := upload(api, (INPUTS / name).read_bytes(), name)).json()
    assert (card["column"], card["examples"], card.get("encoding")) == (column, count, encoding)
    assert stored(reply) == read_corpus(INPUTS / name) and card["keywords"] == ("commongen" in name)
    if card["keywords"]:
        assert read_keyworded(datasets.path_of(card["id"], "id"), False) == read_keyworded(
            INPUTS / name, False
        )


def test_sizes_are_limited_packed_and_unpacked(api):
    assert upload(api, gzip.compress(b"word\n" * 40_000)).json()["examples"] == 40_000
    for content in (b"word\n" * 40_001, gzip.compress(b"word\n" * 40_001), gzip.compress(bytes(10**8))):
        assert refusal(upload(api, content)) == (413, "too_large")


def test_a_body_that_is_no_whole_form_is_refused(api):
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nsome te'
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    for request in (
        {"json": {"file": "/etc/hostname"}},
        {"files": {"data": ("a.txt", "one")}},
        {"files": [("file", ("a.txt", "one")), ("file", ("b.txt", "two"))]},
        {"content": head, "headers": form},
        {"content": b"nonsense", "headers": form},
        {"content": head, "headers": {"Content-Type": "multipart/form-data"}},
    ):
        assert refusal(api.post("/training/datasets", **request)) == (400, "invalid_request")


def test_a_home_that_cannot_be_written_is_named(api, home):
    home.rename(home.with_name("moved"))
    home.write_text("a file, below which not even root can write")
    reply = upload(api, "One line.")
    assert refusal(reply) == (507, "no_space") and "FOREWORD_HOME" in reply.text
    assert api.post("/generate", json={"max_tokens": 2}).status_code == 200
