"""`foreword generate --batch` with tables, and with `--out`."""

import codecs
import csv
import io
import json

import pytest
from foreword.app.cli.batch_output import Output, Sheet, form_of
from foreword.constraints import check
from foreword.errors import InvalidFile
from foreword.evaluation.request_files import read_requests

HEADER = ["SKU", "Prompt", "include", "words"]
ROWS = [
    ["007", "The dog", "boat;map", "3-6"],
    ["=1+1", "A child, “é”", "ball", ""],
    ["c", "A", "dog", "lots"],
]


def written(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def rows_of(path, delimiter=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.fixture
def batch(run, tiny_folder, tmp_path):
    def batch(rows, *flags):
        path = written(tmp_path / "in.csv", rows) if isinstance(rows, list) else rows
        return run("generate", "--batch", path, "-m", tiny_folder, "--max-tokens", 20, "--seed", 0, *flags)

    return batch


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_a_table_keeps_its_columns_and_gains_text_and_error(batch, tmp_path, name, delimiter):
    source, out = written(tmp_path / name, [HEADER, *ROWS], delimiter, "cp1252"), tmp_path / f"out-{name}"
    status, printed, err = batch(source, "--out", out, "--words", "2-9")
    header, first, second, third = rows_of(out, delimiter)
    assert (status, printed) == (2, "") and "1 of 3 requests failed; line 4: words" in err
    assert header == [*HEADER, "text", "error"] and out.read_bytes().startswith(codecs.BOM_UTF8)
    assert first[:4] == ROWS[0] and second[:4] == ["'=1+1", *ROWS[1][1:]] and first[5] == second[5] == ""
    assert check(first[4], {"include": ["boat", "map"], "words": {"min": 3, "max": 6}}, "The dog").satisfied
    assert check(second[4], {"include": ["ball"], "words": {"min": 2, "max": 9}}, ROWS[1][1]).satisfied
    assert third[4] == "" and third[5].startswith("invalid_request: words: 'lots'")


def test_a_text_that_is_a_formula_stays_text_and_no_column_is_overwritten(batch):
    status, out, _ = batch([["regex", "text", "n"], [r"=1\+2", "mine", "2"], ["-5", "@me", ""]])
    assert status == 0 and list(csv.reader(io.StringIO(out))) == [
        ["regex", "text", "n", "text_2", "text_3", "error"],
        [r"'=1\+2", "mine", "2", "'=1+2", "'=1+2", ""],
        ["-5", "'@me", "", "-5", "", ""],
    ]


def test_probabilities_and_pieces_get_columns(batch):
    status, out, _ = batch([["choice", "sequence"], ["yes;no", ""], ["", '["a", {"regex": "b"}]']])
    first, second = csv.DictReader(io.StringIO(out))
    assert status == 0 and set(json.loads(first["probabilities"])) == {"yes", "no"} and not first["pieces"]
    assert (second["text"], json.loads(second["pieces"]), second["probabilities"]) == ("ab", ["a", "b"], "")


def test_a_table_resumes_and_runs_only_what_failed_or_changed(batch, tmp_path):
    out = tmp_path / "out.csv"
    batch([HEADER, *ROWS], "--out", out)
    header, *rows = rows_of(out)
    written(out, [header, *([*row[:4], " Kept,\n“so”.", row[5]] for row in rows)])
    changed = [["new", "The", "dog", ""], ROWS[0], [*ROWS[1][:2], "snow", ""], [*ROWS[2][:3], "2"]]
    assert batch([HEADER, *changed], "--out", out)[0] == 0
    now = rows_of(out)[1:]
    assert [row[1:4] for row in now] == [row[1:] for row in changed] and "snow" in now[2][4].lower()
    assert [row[4] == " Kept,\n“so”." for row in now] == [False, True, False, False]
    whole = out.read_bytes()
    assert batch([HEADER, *changed], "--out", out)[0] == 0 and out.read_bytes() == whole
    assert "other flags" in batch([HEADER, *changed], "--out", out, "-x", "map")[2]
    assert "other requests" in batch([HEADER, ["z", "Z", "z", ""]], "--out", out)[2]
    assert "other columns" in batch([HEADER, *changed], "--out", tmp_path / "in.csv")[2]
    assert out.read_bytes() == whole and rows_of(tmp_path / "in.csv") == [HEADER, *changed]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_file_that_is_cut_at_any_byte_keeps_its_whole_rows(tmp_path, name):
    requests = read_requests(written(tmp_path / "in.csv", [HEADER, *ROWS[:2]]))
    form = form_of(requests, out := tmp_path / name, [])
    output, ends = Output(out, form, requests.rows, {}), []
    start = out.stat().st_size
    for at in range(2):
        output.add(at, {"model": "m", "choices": [{"text": '- "é",\n\ufeff\0\r\r\n"b"\n'}]})
        ends.append(out.stat().st_size)
    whole = out.read_bytes()
    for size in range(start, len(whole) + 1, 1 if isinstance(form, Sheet) else 9):
        out.write_bytes(whole[:size])
        kept = {at: output.lines[at] for at in range(2) if ends[at] <= size}
        assert Output(out, form, requests.rows, {}).lines == kept


def test_json_lines_resume_and_either_form_gives_the_other(batch, tmp_path):
    (source := tmp_path / "in.jsonl").write_text('{"prompt": "A"}\n{"constraints": {"include": ["dog"]}}\n')
    out = tmp_path / "out.jsonl"
    assert batch(source, "--out", out)[0] == 0
    first, second = map(json.loads, out.read_text().splitlines())
    out.write_text(json.dumps(second | {"model": "kept"}) + "\n")
    assert batch(source, "--out", out)[0] == 0 and first["request"] == {"prompt": "A"}
    assert [json.loads(it)["model"] == "kept" for it in out.read_text().splitlines()] == [False, True]
    assert "not the output of a batch" in batch(source, "--out", source)[2]
    assert batch(source, "--out", tmp_path / "out.csv")[0] == 0
    assert rows_of(tmp_path / "out.csv")[2][:2] == ["", '{"include": ["dog"]}']
    out = tmp_path / "table.jsonl"
    assert batch([HEADER, ROWS[0]], "--out", out)[0] == 0
    assert json.loads(out.read_text())["request"]["constraints"]["include"] == ["boat", "map"]


@pytest.mark.parametrize(
    ("cells", "body"),
    [
        (
            {"Max Tokens": "30.0", "temperature": "0,7", "chat": "TRUE"},
            {"max_tokens": 30, "temperature": 0.7, "chat": True},
        ),
        (
            {"prompt": " 12 ", "decoding": "Beam", "stop": ".;!"},
            {"prompt": "12", "decoding": "beam", "stop": [".", "!"]},
        ),
        ({"include": "car|truck; ice cream;"}, {"constraints": {"include": [["car", "truck"], "ice cream"]}}),
        (
            {"exclude": "['a;b', 'c']", "inflect": "yes"},
            {"constraints": {"exclude": ["a;b", "c"], "inflect": True}},
        ),
        (
            {"include": '[{"text": "a"}]', "regex": " (a|b)"},
            {"constraints": {"include": [{"text": "a"}], "regex": " (a|b)"}},
        ),
        ({"min_words": "8", "max words": "14"}, {"constraints": {"words": {"min": 8, "max": 14}}}),
        (
            {"words": "8 to 14", "constraints": '{"case": "any"}'},
            {"constraints": {"words": {"min": 8, "max": 14}, "case": "any"}},
        ),
        (
            {"choice": "yes;no|maybe", "starts_with": "'=A"},
            {"constraints": {"choice": ["yes", "no|maybe"], "starts_with": "=A"}},
        ),
        ({"json_schema": '{"type": "null"}'}, {"constraints": {"json_schema": {"type": "null"}}}),
    ],
)
def test_cells_become_fields(tmp_path, cells, body):
    [row] = read_requests(written(tmp_path / "a.csv", [cells, cells.values()])).rows
    assert row.body == {"constraints": {}} | body


@pytest.mark.parametrize(
    ("header", "says"),
    [
        (["prompt", "exlude"], "no field is named 'exlude'; rename it, to 'exclude'"),
        (["include", "Include"], "two columns are named 'include'"),
        (["a", "b"], "a table with a header"),
    ],
)
def test_a_doubtful_header_is_refused(tmp_path, header, says):
    with pytest.raises(InvalidFile, match=says):
        read_requests(written(tmp_path / "a.csv", [header, ["x", "y"]]))


def test_a_doubtful_cell_or_an_empty_request_is_its_rows_error(tmp_path):
    rows = [["sku", "exclude"], ["a", "time, dragon"], ["b", "well, actually;"], ["c", "1,000"], ["d", ""]]
    commas, phrase, number, empty = (
        row.body for row in read_requests(written(tmp_path / "a.csv", rows)).rows
    )
    assert str(commas).startswith("exclude: could be one entry or several") and "no prompt" in str(empty)
    assert [it["constraints"]["exclude"] for it in (phrase, number)] == [["well, actually"], ["1,000"]]


def test_a_usual_name_for_a_field_is_not_passed_over(tmp_path):
    with pytest.raises(InvalidFile, match="'banned'; rename it, to 'exclude'"):
        read_requests(written(tmp_path / "a.csv", [["prompt", "banned"], ["A", "dog"]]))
