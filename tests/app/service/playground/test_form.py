"""Filling in the playground's form."""

import json
import re
import shlex

from browsing import button, chips, copied, error_beside, fill, finished, generate, paste, sent, unfold
from playwright.sync_api import expect

BANS = ["time", "1,000 dollars", "yes, please"]


def test_a_pasted_list_becomes_a_chip_for_each_entry(page):
    forms = [
        "time\r\n1,000 dollars\r\nyes, please\r\n",
        'time, 1,000 dollars, "yes, please"',
        "time\t1,000 dollars\tyes, please",
        "- time\n- 1,000 dollars\n- yes, please",
        'id\tword\n1\ttime\n2\t1,000 dollars\n3\t"yes, please"',
        json.dumps(BANS),
    ]
    for count, text in enumerate(forms, 1):
        paste(page, "exclude", text)
        expect(chips(page, "exclude")).to_have_text(BANS * count)
    button(page, "Remove all").click()

    many = [f"ban{number}" for number in range(500)]
    paste(page, "exclude", "\n".join(many))
    assert generate(page)["constraints"] == {"exclude": many}
    expect(chips(page, "exclude").filter(visible=True)).to_have_text(many[-12:])
    expect(page.locator(".field:has(#exclude) .note")).to_have_text("Read 500 entries.")

    paste(page, "include", unclear := "one, two\nthree, four, five")
    page.locator("#generate").click()
    expect(page.get_by_role("status")).to_have_text("The request failed.")
    expect(error_beside(page, "include")).to_contain_text("line 1: could be one entry or several")
    expect(page.locator("#include")).to_have_value(unclear)


def test_a_typed_comma_ends_an_entry_but_not_in_a_number_or_quotation_marks(page):
    page.locator("#exclude").press_sequentially('1,000 dollars, "yes, please",7,8,a|b, 12,345,678')
    expect(chips(page, "exclude")).to_have_text(["1,000 dollars", "yes, please", "7", "8", "a | b"])
    assert generate(page)["constraints"]["exclude"][-2:] == [["a", "b"], "12,345,678"]


def test_a_double_click_removes_one_chip(page):
    fill(page, include="1a, 2a, 3a, 4a,")  # as wide as each other, so the next button lands under the pointer
    page.get_by_label("Remove 1a").dblclick()
    expect(chips(page, "include")).to_have_text(["2a", "3a", "4a"])
    page.get_by_label("Remove 2a").click()
    expect(chips(page, "include")).to_have_text(["3a", "4a"])


def test_an_example_says_that_it_switches_the_model_and_the_next_switches_back(page):
    model, note = page.locator("#model"), page.locator("#model-note")
    model.select_option("smollm2")
    assert sent(page, button(page, "frisbee, caught, dog").click).post_data_json["model"] == "gpt2-commongen"
    expect(note).to_contain_text("This example switched the model to gpt2-commongen")
    expect(note).to_be_in_viewport()
    expect(model).to_have_value("gpt2-commongen")
    assert sent(page, button(page, "A pattern").click).post_data_json["model"] == "smollm2"
    expect(note).to_have_text("This example switched the model back to smollm2.")


def test_back_restores_the_whole_form_and_its_result(page):
    unfold(page)
    fill(
        page,
        prompt="We saw",
        include="owl, fox|elk,",
        exclude="yak,",
        words__max="9",
        ends_with=".",
        seed="3",
    )
    page.locator("#ordered").check()
    page.locator("#case").select_option("any")
    page.locator("#model").select_option("smollm2")
    page.get_by_label("Options for owl").click()
    page.get_by_label("Most times").fill("1")
    button(page, "Save").click()
    expect(page.get_by_label("Options for owl")).to_have_text("owl …")
    body, text = generate(page), page.text_content("#guided")
    fill(page, exclude="half typed")

    page.get_by_role("link", name="Training jobs").click()
    page.wait_for_url("**/jobs")
    page.go_back()
    expect(page.locator("#guided")).to_have_text(text)
    expect(page.locator("#ends_with")).to_be_visible()
    expect(page.locator("#exclude")).to_have_value("half typed")
    body["constraints"]["exclude"].append("half typed")
    assert generate(page) == body


def test_the_curl_command_is_the_request_that_the_page_sends(page):
    unfold(page)
    fill(page, prompt='It\'s "$HOME"\n\\ `x` 🙂', include="owl, fox", seed="12345678901234567891")
    curl = shlex.split(copied(page))
    request = sent(page, page.locator("#generate").click)
    assert request.url in curl and curl[-1] == request.post_data
    assert request.post_data_json["seed"] == 12345678901234567891
    copied(page)
    page.get_by_label("Remove owl").click()
    expect(page.locator("#curl")).to_be_hidden()


def test_errors_appear_beside_their_fields(page, shoot):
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


def test_errors_call_fields_by_their_labels(page):
    unfold(page)
    for values, says in [
        ({"words__max": "many"}, "^Most words: must be a valid integer"),
        ({"ends_with": "the end", "max_tokens": "2"}, "in 2 tokens; “Most tokens” of 7 would do"),
        ({"starts_with": "a", "regex": "[0-9]+"}, "^No text meets “Starts with” and “Regular expression”"),
        ({"beams": "2", "seed": "1"}, "^Seed: applies only when “Decoding” is"),
        ({"vocabulary": "a " + "b" * 300}, "^Allowed words, “b+…?”: .*characters in a phrase"),
        ({"vocabulary": "-"}, "^Allowed words: holds no word"),
        ({"sequence": '["a", {"words": {"max": -1}}]'}, "^Template, item 2, at words.max: must be"),
        (
            {"include": "max_tokens", "exclude": "max_tokens"},
            r"“Must include” \('max_tokens'\) and “Must not",
        ),
    ]:
        fill(page, **values)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_have_text(re.compile(says))
        expect(page.get_by_role("alert")).to_be_in_viewport()
        fill(page, **dict.fromkeys(values, ""))
    expect(page.locator("#exclude")).to_have_attribute("aria-invalid", "true")


def tab_to(page, id):
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.id") == id:
            return
    raise AssertionError(f"Tab does not reach {id}")


def test_keyboard_alone_on_a_dark_phone(visit, shoot):
    page = visit(size=(360, 740), color_scheme="dark")
    tab_to(page, "prompt")
    page.keyboard.type("We saw a")
    page.keyboard.press("Tab")  # past the switch for a chat
    page.keyboard.press("Tab")
    page.keyboard.type("owl\nfox|elk,yak\n")
    page.keyboard.press("Backspace")
    page.keyboard.press("Tab")
    page.keyboard.type("the")
    tab_to(page, "generate")
    page.keyboard.press("Space")
    finished(page)
    marks = {mark.lower() for mark in page.locator("#guided mark").all_inner_texts()}
    assert "owl" in marks and marks & {"fox", "elk"} and "yak" not in marks
    expect(page.locator("#guided")).to_be_in_viewport()
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    shoot(page, "phone")


def test_text_stays_text(page):
    markup = "<img src=x onerror=boom()>"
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
