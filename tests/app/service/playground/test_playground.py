"""The pages of `foreword serve` itself, with real models and a key."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import servers
from browsing import copied, error_beside, finished, paste, unfold
from playwright.sync_api import expect
from task_data import NLI


def test_the_examples(visit, server, shoot):
    page = visit(server, servers.KEY)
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


def test_every_constraint_is_in_the_curl_command_and_it_runs(visit, server):
    page = visit(server, servers.KEY)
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
    command = copied(page)
    described = server.get("/openapi.json").json()["components"]["schemas"]["Constraints"]["properties"]
    assert set(rule) == set(described) and servers.KEY not in command
    owl = {"text": "owl", "pos": "noun", "whole_word": False, "count": {"max": 1}, "position": {"max": 4}}
    assert rule["include"] == [owl, ["fox", "elk"]]
    shell = {"PATH": str(Path(servers.program("curl")).parent), "FOREWORD_API_KEY": servers.KEY}
    *_, reply, _ = subprocess.check_output(command, shell=True, env=shell, text=True).split("data: ")
    page.get_by_role("button", name="Generate").click()
    finished(page)
    assert page.text_content("#guided") == typed["prompt"] + json.loads(reply)["choices"][0]["text"]


def test_options_a_schema_and_a_suffix(visit, server):
    page = visit(server, servers.KEY)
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
        page = visit(server, servers.KEY)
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

        paste(page, "words", '["a", "the"]')
        expect(page.get_by_label("Words to avoid")).to_have_value("a\nthe")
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
