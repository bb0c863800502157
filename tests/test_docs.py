"""The pages link to files and headings that exist, and the guides' examples run."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import tiny
from foreword.constraints import check, kinds
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub names headings, with a number on each repeat."""
    parsed, seen = tokens(page), Counter()
    for opening, heading in pairwise(parsed):
        if opening.type == "heading_open":
            title = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def links(page):
    """The file and the anchor of each relative link and image."""
    for child in (child for token in tokens(page) for child in token.children or []):
        if child.type in ("link_open", "image"):
            url = urlsplit(child.attrs["src" if child.type == "image" else "href"])
            if not url.scheme:
                yield (page.parent / unquote(url.path or page.name)).resolve(), unquote(url.fragment)


def broken(page):
    return [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    assert broken(page) == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# It's `so`\n```sh\n# no\n```\n[a](#its-so) [b](page.md#no) ![c](gone.png) `[d](code)`")
    assert broken(page) == [("page.md", "no"), ("gone.png", "")]


def run_examples(page):
    names = {}
    for token in tokens(ROOT / page):
        if token.type == "fence" and token.info == "python":
            exec(token.content, names)
    return names


def test_the_examples_of_generating(capsys):
    names = run_examples("docs/guides/generate.md")
    text = names["response"].choices[0].text
    assert "garden" in text and f'"{text}"' in (ROOT / "docs/guides/generate.md").read_text(encoding="utf-8")
    assert {"owl", "fox", "elk"} <= set(re.findall(r"\w+", capsys.readouterr().out.lower()))


def test_the_example_inside_transformers():
    names, prompt = run_examples("docs/guides/transformers.md"), "The weather is"
    assert check(names["text"].removeprefix(prompt), names["rule"], prompt).satisfied


def test_the_examples_of_the_architecture(monkeypatch):
    page = "docs/architecture.md"
    names, loop = run_examples(page), next(token for token in tokens(ROOT / page) if token.info == "python")
    assert len(loop.content.splitlines()) < 30 and len(names["texts"]) == 4
    assert all(check(text, names["rule"], "The weather is").satisfied for text in names["texts"])
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, names["Commas"]))
    [choice] = tiny.generator([*tiny.ASCII, ","]).generate("", {"commas": 2}, seed=0).choices
    assert choice.text.count(",") == 2
