"""Chromium drives the playground. SCREENSHOTS names a folder that keeps its pictures."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import servers
from playwright.sync_api import expect, sync_playwright
from task_data import NLI

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = servers.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def visit(browser, server):
    """Opens the page. No script may fail, and nothing may be asked of another server."""
    contexts, faults = [], []

    def visit(server=server, key=servers.KEY, size=(1240, 690), **options):
        viewport, permissions = {"width": size[0], "height": size[1]}, ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(viewport=viewport, permissions=permissions, **options))
        page, address = contexts[-1].new_page(), str(server.base_url)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        if key:
            expect(error_beside(page, "key")).to_contain_text("needs its API key")
            page.keyboard.type(key)
            expect(page.get_by_role("alert")).to_have_count(0)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def shoot(tmp_path):
    folder = Path(os.environ.get("SCREENSHOTS", tmp_path))
    return lambda page, name: page.screenshot(path=folder / f"{name}.png", full_page=True)


def error_beside(page, field):
    return page.locator(f".field:has(#{field})").get_by_role("alert")


def finished(page):
    expect(page.get_by_role("status")).not_to_have_text("Writing…")
    assert page.get_by_role("status").inner_text().startswith("Constraints met"), page.inner_text("#request")


def unfold(page):
    for summary in page.locator("#request details:not([open]) summary").element_handles():
        summary.click()


def copied(page):
    page.get_by_role("button", name="Copy as curl").click()
    expect(page.get_by_role("status")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_examples(visit, shoot):
    page = visit()
    first, *others = page.get_by_role("navigation").get_by_role("button").all()
    first.click()
    finished(page)
    assert page.locator("#guided mark").all_inner_texts() == ["frisbee", "caught", "dog"]
    assert page.inner_text("#plain") and "frisbee" not in page.inner_text("#plain")
    heights = [float(circle.get_attribute("cy")) for circle in page.locator("#plot circle").all()]
    assert len(heights) == page.locator("#tokens tr").count() + 1 and heights[0] > heights[-1] + 100
    shoot(page, "desktop")
    for example in others:
        example.click()
        finished(page)


def test_text_appears_while_it_is_written_and_can_be_stopped(visit, gate):
    with servers.app_around(gate.generator) as server:
        page = visit(server, key=None)
        unfold(page)
        page.get_by_label("Fewest characters").fill("30")
        page.get_by_role("button", name="Generate").click()
        expect(page.locator(".unfinished").filter(has_text=re.compile(".")).first).to_be_attached()
        expect(page.get_by_role("status")).to_have_text("Writing…")
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_contain_text("Stopped")
        servers.wait_for(lambda: servers.metric(server, "requests_in_flight") == 0)


def test_keyboard_alone_on_a_dark_phone(visit, shoot):
    page = visit(size=(360, 740), color_scheme="dark")
    page.keyboard.press("Tab")
    page.keyboard.type("We saw a")
    page.keyboard.press("Tab")  # past the switch for a chat
    page.keyboard.press("Tab")
    page.keyboard.type("owl\nfox|elk,yak\n")
    page.keyboard.press("Backspace")
    page.keyboard.press("Tab")
    page.keyboard.type("the")
    for _ in range(12):
        if page.evaluate("document.activeElement.id") != "generate":
            page.keyboard.press("Tab")
    page.keyboard.press("Space")
    finished(page)
    marks = {mark.lower() for mark in page.locator("#guided mark").all_inner_texts()}
    assert "owl" in marks and marks & {"fox", "elk"} and "yak" not in marks
    expect(page.locator("#guided")).to_be_in_viewport()
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    shoot(page, "phone")


def test_text_stays_text(visit):
    page, markup = visit(), "<img src=x onerror=boom()>"
    page.get_by_label("Prompt").fill(markup)
    page.get_by_label("Must include").fill("🙂, <b>owl</b>")
    page.get_by_label("In this order").check()
    page.get_by_role("button", name="Generate").click()
    finished(page)
    marked = "".join(page.locator("#guided mark").all_inner_texts())
    assert (
        page.inner_text("#guided").startswith(markup) and marked.startswith("🙂") and "<b>owl</b>" in marked
    )
    page.get_by_label("In this order").uncheck()
    page.get_by_label("Must not include").fill("<b>owl</b>")
    page.get_by_role("button", name="Generate").click()
    expect(page.get_by_role("alert")).to_contain_text("<b>owl</b>")
    assert page.locator("img, b").count() == 0


def test_errors_appear_beside_their_fields(visit, shoot):
    page = visit()
    unfold(page)
    for field, value, says in [
        ("regex", "(a", "missing"),
        ("words-max", "many", "integer"),
        ("not", "{", "not valid JSON"),
        ("any_of", '[{"includ": []}]', "did you mean"),
        ("temperature", "-1", "greater than"),
        ("prompt", "word " * 1100, "context"),
    ]:
        page.locator(f"#{field}").fill(value)
        page.keyboard.press("Control+Enter")
        expect(error_beside(page, field)).to_contain_text(says)
        expect(page.get_by_role("alert")).to_have_count(1)
        page.locator(f"#{field}").fill("")
    page.get_by_label("Must include").fill("owl, " + "x" * 201)
    page.get_by_role("button", name="Generate").click()
    expect(error_beside(page, "include")).to_contain_text("limit")
    assert page.locator(".faulty").inner_text().startswith("xxx")
    shoot(page, "error")


def test_every_constraint_is_in_the_curl_command_and_it_runs(visit, server):
    page = visit()
    unfold(page)
    typed = {
        "prompt": "It's $HOME",
        "include": "owl, fox|elk",
        "exclude": "the",
        "regex": "[^#]*",
        "ends_with": ".",
    }
    typed |= {"words-min": "3", "sentences-max": "1", "characters-max": "90", "max_tokens": "20", "seed": "1"}
    for field, value in (typed | {"any_of": '[{"include": ["a"]}]', "not": '{"include": ["yak"]}'}).items():
        page.locator(f"#{field}").fill(value)
    page.locator("#ordered").check()
    page.locator("#inflect").check()
    page.locator("#case").select_option("any")
    page.locator("#include").press("Enter")
    page.get_by_label("Options for owl").click()
    page.get_by_label("Most times").fill("1")
    page.get_by_label("Latest word").fill("4")
    page.get_by_label("Inflections").select_option("noun")
    page.get_by_label("Whole words only").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Options for owl")).to_have_text("owl …")

    formats = {"choice": "a b\n\nc\n", "vocabulary": "a, b c", "json_schema": "{}", "sequence": '["a"]'}
    formats["starts_with"] = "a"  # no text meets these beside the others, so they are only copied
    for field, value in formats.items():
        page.locator(f"#{field}").fill(value)
    rule = json.loads(shlex.split(copied(page))[-1])["constraints"]
    assert (rule["choice"], rule["vocabulary"], rule["sequence"]) == (["a b", "c"], ["a", "b", "c"], ["a"])
    for field in formats:
        page.locator(f"#{field}").fill("")
    page.get_by_role("button", name="Copy as curl").click()
    command = page.text_content("#curl")
    described = server.get("/openapi.json").json()["components"]["schemas"]["Constraints"]["properties"]
    assert set(rule) == set(described) and servers.KEY not in command
    owl = {"text": "owl", "pos": "noun", "whole_word": False, "count": {"max": 1}, "position": {"max": 4}}
    assert rule["include"] == [owl, ["fox", "elk"]]
    shell = {"PATH": str(Path(servers.program("curl")).parent), "FOREWORD_API_KEY": servers.KEY}
    reply = json.loads(subprocess.run(command, shell=True, env=shell, capture_output=True).stdout)
    page.get_by_role("button", name="Generate").click()
    finished(page)
    assert page.text_content("#guided") == typed["prompt"] + reply["choices"][0]["text"]


def test_options_a_schema_and_a_suffix(visit):
    page = visit()
    page.get_by_role("button", name="One of three").click()
    finished(page)
    expect(page.locator("#probabilities tr").first).to_contain_text("Reykjavik")
    unfold(page)
    page.get_by_label("Options, one a line").fill("")
    page.get_by_label("JSON Schema").fill('{"type": "integer", "minimum": 7, "maximum": 7}')
    page.get_by_label("Leads into").fill(" is the answer.")
    page.get_by_role("button", name="Generate").click()
    finished(page)
    expect(page.locator("#guided")).to_contain_text("Iceland: 7 is the answer.")
    expect(page.locator("#options")).to_be_hidden()


def test_the_jobs_page_starts_draws_and_cancels_a_job(visit, shoot, home, tiny_folder, tmp_path):
    with servers.command("--model", tiny_folder, FOREWORD_API_KEY=servers.KEY) as server:
        page = visit(server)
        page.get_by_role("link", name="Training jobs").click()
        expect(error_beside(page, "key")).to_contain_text("needs its API key")
        page.keyboard.type(servers.KEY)
        expect(page.get_by_role("status")).to_have_text("No jobs yet.")

        def start(name, content, steps):
            file = {"name": "<b>a.jsonl", "mimeType": "text/plain", "buffer": content}
            page.get_by_label("Text to learn from").set_input_files(file)
            page.get_by_label("The new model's name").fill(name)
            page.get_by_label("Steps").fill(steps)
            page.get_by_role("button", name="Start").click()

        page.get_by_label("Words to avoid").fill("a\nthe")
        start("mild", b'{"text": "One dog."}\n{"text"', "12")
        expect(error_beside(page, "dataset")).to_contain_text("<b>a.jsonl, line 2")
        start("mild", b'{"text": "One dog."}', "12")
        mild = page.get_by_role("region", name="mild")
        expect(mild).to_contain_text("succeeded", timeout=400_000)
        expect(mild.get_by_role("img", name=re.compile("^pseudo semantic loss.*step 12"))).to_be_visible()
        page.get_by_label("Job", exact=True).select_option("finetune")
        start("endless", b'{"text": "One dog."}', "1000000")
        endless = page.get_by_role("region", name="endless")
        expect(endless.get_by_role("img", name="loss")).to_be_visible(timeout=400_000)
        shoot(page, "jobs")
        page.get_by_label("Job", exact=True).select_option("augment")
        page.get_by_label("Rules", exact=True).fill("K[0,0] ->")
        start("reader", NLI.encode(), "2")
        expect(error_beside(page, "rules")).to_contain_text("column")
        page.get_by_label("Rules", exact=True).fill("forall i, j: K[i,j] -> A'[i,j]")
        start("reader", NLI.encode(), "2")
        expect(page.get_by_role("region", name="reader")).to_contain_text("queued")
        page.get_by_role("button", name="Cancel reader").click()
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("button", name="Cancel endless").click()
        expect(endless).to_contain_text("cancelled")
        mild.get_by_role("link", name="Write with it").click()
        expect(page.locator("#model")).to_have_value("mild")
