"""Word lists and tables, as people, Windows and spreadsheets save them."""

import csv
import io
import random
from pathlib import Path

import pytest
from foreword.app.cli.constraint_flags import word_list
from foreword.constraints.parse import parse
from foreword.errors import InvalidFile
from foreword.evaluation.commongen.data import read_examples
from foreword.evaluation.commongen.predictions import read_predictions
from foreword.evaluation.toxicity.word_lists import read_words
from foreword.training.augment.relatedness import read_pairs
from foreword.training.corpus import read_corpus, read_keyworded, read_prompts
from foreword.utils.cells import guarded, unguarded
from foreword.utils.columns import Column
from foreword.utils.files import with_code_page
from foreword.utils.tables import table_in

INPUTS = Path(__file__).parent / "inputs"
WORDS = ["time", "dragon", "castle"]
SOUP, HOUR = "The soup was warm and the bread was fresh.", "We waited an hour, and nobody came."
REVIEWS = [SOUP, HOUR, "A friendly waiter brought us tea.", "The room smelled of old socks."]
ROWS = f'{SOUP},1\n"{HOUR}",2\n'


@pytest.fixture
def saved(tmp_path):
    def saved(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return saved


@pytest.mark.parametrize("read", [word_list, read_words])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bans-header.csv", WORDS),
        ("bans-quoted.csv", ["time", "dragon", "ice cream"]),
        ("bans-one-line.txt", WORDS),
        ("bans-array.json", WORDS),
    ],
)
def test_every_command_reads_a_list_alike(read, name, expected):
    assert read(INPUTS / name) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "time; dragon; castle"),
        ("a.txt", "time\tdragon\tcastle\n"),
        ("a.csv", "time,dragon,castle\r\n"),
        ("a.txt", '"time", "dragon", "castle"'),
        ("a.txt", '"time",\n"dragon",\n"castle"'),
        ("a.txt", "time,\ndragon,\ncastle,\n"),
        ("a.txt", "# bans\n- time\n- dragon\n- castle"),
        ("a.txt", "Banned words\ntime\ndragon # too scary\ncastle"),
        ("a.csv", "category,word\nvague,time\ndull,dragon\ndull,castle"),
        ("a.txt", "1. time\n2. dragon\n3. castle"),
        ("a.txt", "```\ntime\ndragon\ncastle\n```\n"),
        ("a.txt", '["time", "dragon", "castle"]'),
        ("a.txt", "['time', 'dragon', 'castle']"),
        ("a.txt", "'time', 'dragon', 'castle'"),
        ("a.txt", "“time”\n“dragon”\n“castle”"),
        ("a.txt", "time，dragon、castle"),
        ("a.yaml", "words:\n  - time\n  - dragon\n  - castle"),
        ("a.txt", "time\t3\ndragon\t2\ncastle\t1"),
        ("a.txt", "Word\tWhy\ntime\tvague\ndragon\tdull\ncastle\tdull"),
        ("a.csv", "id;Banned Words;note\n1;time;a\n2;dragon;b\n3;castle;c"),
        ("a.csv", "Our list\n\nterm,count\ntime,1\ndragon,2\ncastle,3\nTotal,6"),
        ("a.csv", "# Exported: 2024-01-26\nbanned\ntime\ndragon\ncastle"),
        ("a.csv", "time,\ndragon,\ncastle,\n,\n"),
        ("a.json", '{\n "version": 2,\n "words": ["time", "dragon", "castle"]\n}'),
        ("a.jsonl", '{"word": "time"}\n{"word": "dragon"}\n{"word": "castle"}'),
    ],
)
def test_other_forms_of_a_list(saved, name, text):
    assert word_list(saved(name, text)) == WORDS


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "word\ntext", ["word", "text"]),
        ("a.txt", "word, term", ["word", "term"]),
        ("a.txt", "1,000 dollars", ["1,000 dollars"]),
        ("a.txt", "1,000 dollars, free", ["1,000 dollars", "free"]),
        ("a.txt", '"well, actually"', ["well, actually"]),
        (
            "a.txt",
            "well, actually\nhowever,\n#ad\n- so\n,",
            ["well, actually", "however,", "#ad", "- so", ","],
        ),
        ("a.txt", ",", [","]),
        ("a.txt", '"\n5" nail', ['"', '5" nail']),
        ("a.csv", "car|truck\nbike|cycle", [["car", "truck"], ["bike", "cycle"]]),
        ("a.csv", "dog\nword\ncat", ["dog", "word", "cat"]),
        (
            "a.csv",
            "darn\nat the end of the day\nwhen all is said",
            ["darn", "at the end of the day", "when all is said"],
        ),
        ("a.csv", "word,count\nsum,1\nall,2\ntotal,9", ["sum", "all", "total"]),
        ("a.json", '["a|b", ["car", "truck"]]', ["a|b", ["car", "truck"]]),
    ],
)
def test_entries_that_only_look_like_a_layout(saved, name, text, expected):
    assert word_list(saved(name, text)) == expected


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("a.txt", "time, dragon\ncastle, moat, keep", "line 1: could be one entry or several"),
        ("a.csv", "en,fr\ndog,chien", "found 'en', 'fr'. Choose one with --column NAME"),
        ("a.csv", "word,count\n", "holds no words"),
        ("a.csv", "category,expression\nanimal,dog\nfood,pie", "several columns could hold the words"),
        ("a.rtf", r"{\rtf1\ansi time}", "save it as plain text"),
        ("a.json", '["a", 3]', "item 2: needs a word"),
    ],
)
def test_a_doubtful_list_is_refused(saved, name, text, says):
    with pytest.raises(InvalidFile, match=says):
        word_list(saved(name, text))


def test_a_column_is_chosen_by_name_or_number(saved):
    assert word_list(saved("a.csv", "en,fr\ndog,chien"), Column("FR")) == ["chien"]
    assert word_list(saved("a.csv", "text\ndog"), Column("1")) == ["text", "dog"]
    path = saved("b.csv", f"asked,answered,n\n{SOUP},{REVIEWS[2]},1")
    with pytest.raises(InvalidFile, match=r"several columns could be the text.*'answered'.*--column NAME"):
        read_corpus(path)
    with pytest.raises(InvalidFile, match="--prompts-column NAME"):
        read_prompts(path, None)
    with pytest.raises(InvalidFile, match="no column is 'said'; found 'asked'"):
        read_corpus(path, column=Column("said"))
    assert read_corpus(path, column=Column("answered")) == read_prompts(path, "answered") == [REVIEWS[2]]


def test_a_target_of_labels_is_not_taken_for_short_texts(saved):
    rows = "1,so good,pos\n2,bad,neg"
    assert read_corpus(saved("a.csv", f"id,comment,target\n{rows}")) == ["so good", "bad"]
    with pytest.raises(InvalidFile, match="--column NAME"):
        read_corpus(saved("a.csv", f"id,said,target\n{rows}"))


def test_any_file_is_read_or_refused_with_its_name(saved):
    rng, pieces = random.Random(0), [*",;\t|\"\n\n '[]{}#-1\r", "word", "text", "total", SOUP, "sep=;"]
    for _ in range(200):
        path = saved(rng.choice(["a.csv", "a.txt"]), "".join(rng.choices(pieces, k=rng.randint(1, 14))))
        for read in (read_corpus, read_words):
            try:
                assert all(text and text == text.strip() for text in read(path))
            except InvalidFile as error:
                assert str(path) in error.message


@pytest.mark.parametrize(
    ("text", "expected", "says"),
    [
        ("• time\n• dragon\n\nAnimals\n• cat", ["time", "dragon", "Animals", "cat"], "line 4 has no bullet"),
        ("time\ndragon\n• cat", ["time", "dragon", "• cat"], "line 3 is read with its bullet"),
        ("time dragon castle", ["time dragon castle"], "is read as one entry"),
        ("time, dragon and castle", ["time", "dragon and castle"], "'dragon and castle' is read as one"),
        ("Bad words\ntime", ["time"], "is read as a heading"),
    ],
)
def test_a_doubtful_line_is_named(saved, caplog, text, expected, says):
    assert word_list(saved("a.txt", text)) == expected and says in caplog.text


def test_a_guess_is_announced(saved, caplog):
    read_corpus(INPUTS / "unfamiliar-target.csv"), read_corpus(INPUTS / "windows-1252.csv")
    word_list(INPUTS / "bans-header.csv"), word_list(saved("a.txt", "a\nb\nc, d"))
    said = ["column 'question_text'", "read as cp1252", "column 'banned'", "line 3 is read as one entry"]
    assert [it in message for it, message in zip(said, caplog.messages, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    "name",
    [
        *("comment-target.csv", "unfamiliar-target.csv", "unfamiliar-header.csv", "pipes.csv"),
        *("tabs-unfamiliar.txt", "tabs-spaced-header.txt", "tabs-no-header.txt"),
    ],
)
def test_the_text_column_is_found(name):
    assert read_corpus(INPUTS / name) == [it.replace(",", "") if "pipes" in name else it for it in REVIEWS]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"Report\n\nsaid,stars\n{ROWS}"),
        ("a.csv", f"# Exported: 2024-01-26\n# Source: the shop's own form\nsaid,stars\n{ROWS}"),
        ("a.csv", f"Details,Values\nsaid,stars\n{ROWS}Total,3"),
        ("a.csv", f"How was your meal today?,stars\n{ROWS}"),
        ("a.csv", f'# of stars,text\n1,{SOUP}\n2,"{HOUR}"'),
        ("a.csv", f'text,n\n{SOUP},1\ntext,n\n"{HOUR}",2'),
        ("a.csv", ROWS.replace(",1", ",n/a") + ",3\n"),
        ("a.csv", f"{SOUP}\n{HOUR}"),
        ("a.md", f"| n | text |\n|---|:---|\n| 1 | {SOUP} |\n| 2 | {HOUR} |"),
        ("a.json", f'{{"version": 1, "data": [{{"text": "{SOUP}"}}, "{HOUR}"]}}'),
        ("a.csv", f"said;target\n{SOUP};good\n{HOUR};bad"),
        ("a.txt", f"said,stars\n{ROWS}"),
        ("a.txt", f"```csv\ntext,stars\n{ROWS}```"),
        ("a.txt", f"{SOUP}\n{HOUR}".replace(" ", "\xa0")),
        ("a.jsonl", f'{{"said": "{SOUP}", "target": 1}}\n{{"said": "{HOUR}", "target": "0"}}'),
    ],
)
def test_other_forms_of_a_table(saved, name, text):
    assert read_corpus(saved(name, text)) == [SOUP, HOUR]


@pytest.mark.parametrize(
    "lines",
    [
        ["Well, it rained all day.", "Oh, it snowed all night."],
        ["Chapter One", SOUP, HOUR],
        ["The fine for it was 1,000", "The fee for it was 2,000"],
        ["It opened on May 3, 1990", "It closed on June 4, 1995"],
        ["Hello,world", HOUR, SOUP],
        ['"Go," he said.', '"No," she said.'],
    ],
)
def test_prose_is_no_table(saved, lines):
    assert read_corpus(saved("a.txt", "\n".join(lines))) == lines


@pytest.mark.parametrize("name", ["commongen.csv", "commongen-lists.csv"])
def test_commongen_as_a_table(name, saved):
    concepts = [("dog", "frisbee", "catch"), ("kettle", "mug", "pour")]
    sentences = ["A dog catches a frisbee.", "She pours water from the kettle into a mug."]
    assert read_keyworded(INPUTS / name, False) == (concepts, sentences)
    examples = read_examples(INPUTS / name)
    assert [(it.concepts, *it.references) for it in examples] == list(zip(concepts, sentences, strict=True))
    texts = saved("a.csv", "concepts,text\nkettle;mug;pour,Two\n['dog' 'frisbee' 'catch'],One")
    assert read_predictions(texts, examples, examples) == ["One", "Two"]
    assert read_keyworded(saved("b.csv", f"concepts,said\nsoup,{SOUP}"), False) == ([("soup",)], [SOUP])
    both = saved("b.csv", f'concepts,said,heard\nsoup,{SOUP},"{HOUR}"')
    assert read_examples(both, Column("heard"))[0].references == [HOUR]
    with pytest.raises(InvalidFile, match="--column NAME"):
        read_examples(both)
    with pytest.raises(InvalidFile, match="needs a header with 'concepts'"):
        read_examples(saved("b.csv", f"dog ball,{SOUP}\ncat mat,{SOUP}"))


def test_ifeval_as_pandas_saves_it(saved):
    from foreword.evaluation.ifeval.run import read_prompt
    from foreword.evaluation.results import read_data

    given = "[{'relation': 'at least', 'num_words': 30.0, 'keyword': None}]"
    text = f"prompt,instruction_id_list,kwargs\nHi,['length_constraints:number_words'],\"{given}\""
    [record], _ = read_data(saved("a.csv", text), "prompts", ["kwargs"])
    assert read_prompt(*record, 1).constraint == parse({"words": {"min": 30}})


@pytest.mark.parametrize(
    "text",
    [
        'sep=;\n"dog";"pet"\nhot;cold',
        "Pairs\n\nWord 1,Word 2,note\ndog,pet,\nhot,cold,sure",
        "relation,from,to\nIsA,dog,pet\nAntonym,hot,cold",
    ],
)
def test_related_words_from_a_spreadsheet(saved, text):
    assert read_pairs(saved("a.csv", text)) == [("dog", "pet"), ("hot", "cold")]


def test_excels_code_page():
    expected = ["The café opens at nine.", "It’s “fresh” every day – only €3."]
    assert read_corpus(INPUTS / "windows-1252.csv") == expected


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(
            ("cp1252", it)
            for it in ("dog\ncafé\n", "it’s\n", "£5\ndog\n", "São Paulo\nnão\n", "crème brûlée")
        ),
        *(
            ("utf-8", it)
            for it in ("👩‍🔬 ✅\n", "Taë Sümä-Deçfîvö", "# coding: latin-1\ncafé", "cafÃ©", "", "dog")
        ),
        ("cp932", "スープは温かく、パンは新鮮でした。\n"),
        ("gb18030", "汤很热，面包很新鲜。\n我们等了一个小时，没有人来。\n"),
        ("cp949", "수프는 따뜻했고 빵은 신선했다.\n"),
    ],
)
def test_short_texts_are_decoded(encoding, text):
    assert with_code_page(text.encode(encoding), "a") == (text, None if encoding == "utf-8" else encoding)


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_whatever_csv_writes_under_a_known_header_is_read_back(delimiter):
    rng, pieces = random.Random(0), [*",;|\t\"'\n =-", "word", "text", "12", "é"]
    for _ in range(60):
        rows = [[f"r{at}", *("".join(rng.choices(pieces, k=4)) for _ in "ab")] for at in range(4)]
        csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([["id", "text", "x"], *rows])
        table = table_in(file.getvalue(), "a.csv", ["text"], verbatim=True)
        assert [cells for _, cells in table.rows] == rows
        assert all(unguarded(guarded(cell)) == cell for cells in rows for cell in cells)
