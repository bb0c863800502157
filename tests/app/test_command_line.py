import gzip
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from foreword.app.cli.constraint_flags import word_list
from foreword.app.cli.generate_command import generate
from foreword.constraints.parse import field_names
from foreword.decoding.request import Request

INPUTS = Path(__file__).parents[1] / "utils/inputs"


def test_the_first_sentence(run):
    status, out, _ = run(
        "generate", "--model", "gpt2-commongen", "-i", "snow", "-i", "drive", "-i", "car", "--inflect"
    )
    assert status == 0 and re.fullmatch(r"[A-Z][a-z ,]+\.\n", out)
    assert all(re.search(word, out, re.I) for word in (r"\bsnow", r"\bdr[io]v", r"\bcars?\b"))


def test_help_does_not_import_torch():
    for command in ([], ["generate"], ["distill"]):
        arguments = [sys.executable, "-X", "importtime", "-m", "foreword", *command, "--help"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=True)
        assert "Usage" in done.stdout and " typer" in done.stderr and "torch" not in done.stderr


def test_every_request_field_has_a_flag():
    flags = {name.removesuffix("_") for name in inspect.signature(generate).parameters}
    assert {*Request.model_fields, *field_names()} - flags == set()


def test_stream_prints_the_same_text(run, tiny_folder):
    for mode in (["--seed", 1], ["--beams", 2]):
        flags = ["generate", "The dog", "-i", "é", "--model", tiny_folder, "--max-tokens", 8, *mode]
        assert run(*flags, "--stream")[:2] == run(*flags)[:2] and "é" in run(*flags)[1]
    assert "--stream" in run("generate", "--stream", "--json")[2]


def test_flags_build_the_constraint(run, tiny_folder):
    flags = [
        "-i",
        "boat|map",
        "-i",
        "dog",
        "--ordered",
        "--words",
        "4-5",
        "--ends-with",
        " end.",
        "--seed",
        "1",
    ]
    status, out, _ = run("generate", "A child", "-m", tiny_folder, *flags, "--not", '{"include": ["map"]}')
    assert status == 0 and re.fullmatch(r"A child.*boat.*dog.* end\.\n", out, re.S | re.I)
    body = json.loads(run("generate", "A child", "-m", tiny_folder, *flags, "--explain", "-n", "2")[1])
    assert [c["text"] for c in body["choices"]] == [
        "".join(t["text"] for t in c["explain"]) for c in body["choices"]
    ]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["generate", "--bogus"], "--bogus"),
        (["generate", "--max-tokens", "many"], "--max-tokens"),
        (["generate", "-i", "a|"], "include[0][1]: is blank"),
        (["generate", "--words", "lots"], "--words"),
        (["generate", "--beams", "4", "--top-p", "0.5"], "top_p"),
        (["generate", "--model", "gtp2"], "installed: gpt2"),
        (["generate", "--device", "abacus"], "abacus"),
        (["generate", "--constraints", "{"], "not valid JSON"),
        (["generate", "--constraints", '{"include": "a"}', "-i", "b"], "include: must be a list"),
        (["generate", "--exclude-file", "absent.txt"], "absent.txt"),
        (["generate", "--out", "a.csv"], "only with --batch"),
        (["generate", "--json-schema", "absent.json"], "absent.json"),
        (["generate", "--sequence", '["a", {'], "--sequence: not valid JSON"),
        (["generate", "--column", "a"], "only with a list's file"),
        (["check", "A dog."], "give a constraint"),
        (["check", "-i", "dog"], "give the text"),
        (["distill", "--name", "gpt2"], "exists already"),
        (["distill", "--name", "../up"], "name"),
        (["finetune", "--name", "new", "--data", "absent.txt"], "absent.txt"),
    ],
)
def test_a_mistake_exits_2_with_one_line(run, arguments, says):
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and says in err


@pytest.mark.parametrize(
    "name", ["bans-header.csv", "bans-quoted.csv", "bans-one-line.txt", "bans-array.json"]
)
def test_a_list_of_bans_bans_its_words_and_not_its_header(run, tiny_folder, name):
    flags = ["-m", tiny_folder, "--exclude-file", INPUTS / name, "-i", "banned", "--max-tokens", 20]
    assert (
        run("generate", "Once upon a", "--regex", " (time|hill) banned", *flags)[1]
        == "Once upon a hill banned\n"
    )


def test_structured_flags_show_their_results(run, tiny_folder, tmp_path):
    def response(*flags):
        status, out, err = run("generate", "The dog", "-m", tiny_folder, "--json", "--seed", 0, *flags)
        assert status == 0, err
        return (body := json.loads(out)) | body["choices"][0]

    (options := tmp_path / "options.csv").write_text('en,fr\n"runs, fast",court\nsits,assis')
    chosen = response("--choice", "barks", "--choice-file", options, "--column", "en")
    assert set(chosen["probabilities"]) == {"barks", "runs, fast", "sits"}
    assert chosen["text"].strip() in chosen["probabilities"]
    (schema := tmp_path / "schema.json").write_text('{\n"const": [1, "a"]\n}', "utf-16")
    assert response("--json-schema", schema)["parsed"] == [1, "a"]
    assert response("--json-schema", '{"const": 7}')["parsed"] == 7
    whole = response("--sequence", '[" {a}", {"regex": "[0-9]"}]')
    assert whole["pieces"][0] == " {a}" and whole["pieces"][1].isdigit()
    assert response("--sequence", " {a}", "--sequence", '{"regex": "[0-9]"}')["pieces"] == whole["pieces"]
    text = response("--vocabulary", "finds, a ball", "--starts-with", "finds", "--suffix", " Then.")["text"]
    assert text.lstrip().startswith("finds") and set(re.findall(r"\w+", text.lower())) <= {
        "finds",
        "a",
        "ball",
    }


def test_check_takes_the_same_flags(run, tmp_path):
    (words := tmp_path / "words").write_text("a\ndog\nhas")
    flags = ["--vocabulary-file", words, "--vocabulary", "ball", "--starts-with", "A dog"]
    assert run("check", "A dog has a ball.", *flags)[:2] == (0, "satisfied\n")
    status, out, _ = run("check", "The dog has a cat.", *flags, "--json")
    assert status == 1 and {it["path"] for it in json.loads(out)["violations"]} == {
        "vocabulary",
        "starts_with",
    }
    assert run("check", "s run", "--prompt", "The dog", "-x", "dogs")[0] == 1
    for text, status in (("[1]\r\n", 0), ("```\n[1]\n```", 1)):
        (tmp_path / "text").write_bytes(text.encode())
        assert run("check", "--file", tmp_path / "text", "--json-schema", '{"type": "array"}')[0] == status


def test_a_batch_answers_line_for_line(run, tiny_folder, tmp_path):
    lines = ['{"constraints": {"include": ["dog"]}}', "{oops", '{"promt": "x"}', '{"max_tokens": 9, "n": 2}']
    (tmp_path / "batch").write_text("\n".join(lines))
    status, out, err = run("generate", "--batch", tmp_path / "batch", "-m", tiny_folder, "-i", "map")
    first, second, third, fourth = map(json.loads, out.split("\n")[:-1])
    assert status == 2 and "2 of 4 requests failed; line 2" in err
    assert {match["text"].lower() for match in first["choices"][0]["matches"]} == {"dog", "map"}
    assert "JSON" in second["error"]["message"] and "'prompt'" in third["error"]["message"]
    assert len(fourth["choices"]) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_word_lists_as_people_save_them(tmp_path, encoding, newline):
    data = newline.join([" dog\t", "", "cafe\u0301", "it’s", "ice\u00a0 cream", "car | truck"]).encode(
        encoding
    )
    for name, content in (("plain", data), ("zipped", gzip.compress(data))):
        (tmp_path / name).write_bytes(content)
        assert word_list(tmp_path / name) == ["dog", "café", "it's", "ice cream", ["car", "truck"]]
