"""What the playground shows while a text is written and afterwards, in both of its modes."""

import json
import re
import shlex

import servers
from browsing import PHONE, button, copied, error_beside, fill, finished, generate, paste, sent, unfold
from playwright.sync_api import expect


def test_a_long_run_shows_its_progress_and_stop_stays_in_view_on_a_phone(visit, hold, tiny_server, shoot):
    page, release = visit(**PHONE), hold("one two thr")
    unfold(page)
    fill(page, regex="one two three [a-z]{9}")
    page.locator("#generate").tap()
    expect(page.locator("#guided .unfinished")).to_contain_text("one two")
    expect(page.locator("#guided")).to_be_in_viewport()
    expect(page.get_by_role("status")).to_have_text("Writing…")
    expect(page.get_by_role("progressbar", name="3 words so far")).to_be_in_viewport()
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"^[1-9]\d* s"))
    for height in (100_000, 0):
        page.evaluate("height => scrollTo(0, height)", height)
        expect(button(page, "Stop")).to_be_in_viewport(ratio=1)
    shoot(page, "progress")
    button(page, "Stop").tap()
    expect(page.get_by_role("status")).to_contain_text("Stopped")
    expect(button(page, "Stop")).to_be_hidden()
    servers.wait_for(lambda: servers.metric(tiny_server, "requests_in_flight") == 0)

    page.locator("#decoding").select_option("beam")  # which sends no text before its end
    page.locator("#generate").tap()
    expect(page.get_by_role("progressbar", name="Comparing texts")).to_be_in_viewport()
    release()
    finished(page)


def test_each_structured_kind_is_written_and_shown(visit, tiny_server):
    page = visit()
    unfold(page)

    def written(**values):
        fill(page, **values)
        body = generate(page)
        fill(page, **dict.fromkeys(values, ""))
        return body, page.text_content("#guided")

    paste(page, "choice", '["a", "b", "c, d"]')
    expect(page.locator("#choice")).to_have_value("a\nb\nc, d")
    body, text = written(choice="a\nb\nc, d")
    chances = tiny_server.post("/generate", json=body | {"stream": False}).json()["probabilities"]
    assert page.locator("#probabilities th").all_inner_texts() == list(chances)
    assert page.inner_text("#probabilities .picked td") == f"{chances[text.strip()]:.1%}"

    schema = {"properties": {"n": {"const": 10**19 + 1}}, "required": ["n"], "additionalProperties": False}
    _, text = written(json_schema=json.dumps(schema | {"type": "object"}))
    assert json.loads(page.inner_text("#parsed")) == json.loads(text) == {"n": 10**19 + 1}
    expect(page.locator("#options")).to_be_hidden()

    _, text = written(sequence='["🙂 is ", {"regex": "[0-9]{3}"}, "!"]')
    assert page.locator("#pieces .piece").all_text_contents() == ["🙂 is ", text[5:8], "!"]
    assert page.locator("#guided u").all_text_contents() == ["🙂 is ", "!"] and text[5:8].isdigit()

    written(starts_with="Sadly,")
    expect(page.locator("#guided u")).to_have_text("Sadly,")

    body, text = written(vocabulary="ox, 1,000\nelk yak", words__min="2")
    assert body["constraints"]["vocabulary"] == ["ox", "1,000", "elk", "yak"]
    assert set() < set(re.findall("[a-z0-9]+", text.lower())) <= {"ox", "1", "000", "elk", "yak"}

    _, text = written(prompt="From ", regex="[0-9]{2}", suffix=" to here.")
    assert re.fullmatch(r"From \d\d to here\.", text)


def say(page, message):
    fill(page, message=message)
    return sent(page, lambda: page.keyboard.press("Enter"))


def turns(page):
    return page.locator("#turns .text")


def test_a_chat_keeps_its_history_and_each_reply_meets_the_form(visit, shoot):
    page = visit()
    page.get_by_role("radio", name="Chat").check()
    expect(page.locator("#model-note")).to_contain_text("The chat switched the model to smollm2")
    fill(page, system="Be brief.", include="owl")
    say(page, "<b>Hello</b>")
    page.get_by_label("Remove owl").click()
    fill(page, include="fox")
    request = say(page, "And then?")
    shown = turns(page).all_text_contents()
    assert [mark.lower() for mark in page.locator("#turns mark").all_inner_texts()] == ["owl", "fox"]
    history = [
        ("system", "Be brief."),
        ("user", "<b>Hello</b>"),
        ("assistant", shown[1]),
        ("user", "And then?"),
    ]
    body = request.post_data_json
    assert [(it["role"], it["content"]) for it in body["messages"]] == history
    assert (body["model"], body["constraints"]) == ("smollm2", {"include": ["fox"]})
    curl = shlex.split(copied(page))
    assert request.url in curl and curl[-1] == request.post_data
    shoot(page, "chat")

    page.reload()
    assert turns(page).all_text_contents() == shown
    assert sent(page, button(page, "Reply again").click).post_data_json == body
    expect(turns(page)).to_have_count(4)
    button(page, "New chat").click()
    expect(turns(page)).to_have_count(0)
    page.get_by_role("radio", name="Continue a text").check()
    expect(page.locator("#model-note")).to_contain_text("switched the model back to gpt2")


def test_a_message_without_a_whole_reply_goes_back_in_its_box(visit, hold):
    page, release = visit(**PHONE), hold("Assistant:abc")
    page.get_by_role("radio", name="Chat").check()
    unfold(page)
    fill(page, regex="abc[a-z]{9}", message="Hello")
    for interrupt in (button(page, "Stop").tap, page.reload):
        button(page, "Send").tap()
        expect(page.locator("#message")).to_be_empty()
        interrupt()
        expect(page.locator("#message")).to_have_value("Hello")
        expect(turns(page)).to_have_count(0)
    release()

    say(page, "Hello")
    fill(page, message=(long := "word " * 300))
    button(page, "Send").tap()
    expect(error_beside(page, "message")).to_contain_text(re.compile("context.*“New chat” makes room"))
    expect(page.locator("#message")).to_have_value(long)
    expect(turns(page)).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_examples_of_the_chat(visit):
    page = visit()
    page.get_by_role("radio", name="Chat").check()
    examples = page.get_by_role("navigation").get_by_role("button")
    expect(examples.first).to_have_text("Shop copy")
    for example in examples.all():
        asked = sent(page, example.click).post_data_json["messages"][-1]["content"]
        assert turns(page).all_text_contents()[:-1] == [asked]
